"""Values that the backward pass will need, safe from later writes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._native import Array
from xtensor.autograd._graph import Node
from xtensor.autograd._snapshots import snapshot


class Saved:
    """An alias without a slot, so that the graph has no cycles. It is copied before any write."""

    __slots__ = ("__weakref__", "snapshot", "value")

    def __init__(self, x: Array) -> None:
        self.value = _native.alias(x)
        if _native.is_shared(x):
            self._copy(None)
        else:
            _native.watch(x, self)

    def __call__(self, written: Array) -> bool:
        self._copy(_native.version(written))
        return True  # no need to be told again

    def _copy(self, version: int | None) -> None:
        self.value, self.snapshot = snapshot(self.value, version)
        if self.snapshot:  # others have it too, and a custom backward function may write to it
            _native.watch(self.value, self)


def _each(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: function(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return getattr(value, "_make", type(value))([function(item) for item in value])
    return value


def save(value: Any) -> Any:
    """A stand-in for a value, or for those in a container, that no later change reaches."""
    if isinstance(value, Array):
        return Saved(value)
    return value.copy() if isinstance(value, np.ndarray) else _each(save, value)


def restore(saved: Any) -> Any:
    if type(saved) is Saved:
        return saved.value
    return _each(restore, saved) if isinstance(saved, (tuple, list, dict)) else saved


def attached(value: Array, node: Node) -> Array:
    """A restored value with its history again, for higher derivatives."""
    x = _native.alias(value) if value.is_contiguous else value.copy()
    _native.set_hook(x, node)
    return x


def fail_freed() -> RuntimeError:
    return RuntimeError(
        "backward: this part of the graph was freed by an earlier backward pass; compute it "
        "again, or give that pass retain_graph=True"
    )
