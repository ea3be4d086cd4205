"""Values that the backward pass will need, safe from later writes."""

from collections.abc import MutableSequence
from copy import deepcopy
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._native import Array
from xtensor.autograd._graph import Node
from xtensor.autograd._snapshots import snapshot
from xtensor.autograd._tape import TAPE, forward
from xtensor.autograd._trees import tree_map


class Saved:
    """An array that a derivative will need. Its storage calls this before a write, to be copied.

    It holds an alias without a node, so that the graph has no reference cycles.
    """

    __slots__ = ("__weakref__", "snapshot", "value")

    def __init__(self, x: Array) -> None:
        self.value = forward(_native.alias, x)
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


_IMMUTABLE = frozenset([int, float, bool, str, type(None)])


def _save_leaf(value: Any) -> Any:
    if isinstance(value, Array):
        return Saved(value)
    return deepcopy(value) if isinstance(value, np.ndarray | MutableSequence) else value


def _is_immutable(tree: Any) -> bool:
    """A quick test for what most options are: a plain value, or a tuple of them."""
    return type(tree) in _IMMUTABLE or (
        isinstance(tree, tuple) and _IMMUTABLE.issuperset(map(type, tree))
    )


def save(tree: Any) -> Any:
    """A stand-in for a value, or for those in containers, that no later change reaches."""
    return tree if _is_immutable(tree) else tree_map(_save_leaf, tree)


def restore(saved: Any) -> Any:
    if type(saved) is Saved:
        return saved.value
    return saved if _is_immutable(saved) else tree_map(_restore_leaf, saved)


def _restore_leaf(saved: Any) -> Any:
    return saved.value if type(saved) is Saved else saved


def with_history(value: Array, node: Node) -> Array:
    """A restored value with its history again, for higher derivatives."""
    x = _native.alias(value) if value.is_contiguous else value.copy()
    TAPE.set(x, node)
    return x


def freed_graph_error() -> RuntimeError:
    return RuntimeError(
        "backward: this part of the graph was freed by an earlier backward pass; compute it "
        "again, or give that pass retain_graph=True"
    )
