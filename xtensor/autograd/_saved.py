"""Values that the backward pass will need, safe from later writes."""

from collections.abc import Callable, MutableSequence
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._native import Array, Layer, Node
from xtensor.autograd._mode import RECORDING
from xtensor.autograd._snapshots import Snapshot, compact_copy, snapshot
from xtensor.autograd._tape import TAPE
from xtensor.autograd._trees import tree_map


class Saved(_native.Saved):
    """An array that a derivative will need. Its storage calls this before a write, to be copied.

    `_native.save_on(layer, x)` makes one, and tells any layer that is switched on and has a method
    `note_saved`. Its `value` has only the slots of lower layers, so that the graph has no cycles.
    """

    __slots__ = ("recompute", "snapshot")
    snapshot: Snapshot | None
    recompute: Callable[[], None]  # brings the value back, if a checkpoint has deleted it

    def __call__(self, written: Array) -> bool:
        if hasattr(self, "value"):
            self.copy(_native.version(written))
        return True  # no need to be told again

    def copy(self, version: int | None) -> None:
        if _native.has_layers(self.value):
            with RECORDING:
                self.value = compact_copy(self.value)
        else:
            self.value, self.snapshot = snapshot(self.value, version)
            if not self.snapshot:
                return
        _native.watch(self.value, self)  # a custom backward function may write to it


def _save_leaf(layer: Layer, value: Any) -> Any:
    return _native.save_on(layer, value) if isinstance(value, Array) else frozen(value)


def frozen(value: Any) -> Any:
    """A value that is no Array, as it is now."""
    return deepcopy(value) if isinstance(value, np.ndarray | MutableSequence) else value


def save(layer: Layer, tree: Any) -> Any:
    """A stand-in for a value, or for those in containers, that no later change reaches."""
    return tree_map(partial(_save_leaf, layer), tree)


def restore(saved: Any) -> Any:
    return tree_map(_restore_leaf, saved)


def _restore_leaf(saved: Any) -> Any:
    if type(saved) is not Saved:
        return saved
    if not hasattr(saved, "value"):
        saved.recompute()
    return saved.value


def with_history(value: Array, node: Node) -> Array:
    """A restored value with its history on the leaves' tape again, for higher derivatives."""
    x = _native.alias(value) if value.is_contiguous else value.copy()
    TAPE.set(x, node)
    return x


def freed_graph_error() -> RuntimeError:
    return RuntimeError(
        "backward: this part of the graph was freed by an earlier backward pass; compute it "
        "again, or give that pass retain_graph=True"
    )
