"""Values that the backward pass will need, safe from later writes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._native import Array
from xtensor.autograd._graph import Node


class Saved:
    """An alias without a slot, so that the graph has no cycles. It is copied before any write."""

    __slots__ = ("__weakref__", "value")

    def __init__(self, x: Array) -> None:
        self.value = _native.alias(x)
        if _native.is_shared(x):
            self(x)
        else:
            _native.watch(x, self)

    def __call__(self, written: Array) -> bool:
        x = self.value
        if 0 in x.strides:
            distinct = x[tuple([slice(None if stride else 1) for stride in x.strides])]
            self.value = _native.broadcast_to(distinct.copy(), x.shape)
        else:
            self.value = _native.ops.copy(x)
        return True  # no need to be told again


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
    return saved.value if type(saved) is Saved else _each(restore, saved)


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
