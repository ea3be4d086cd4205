"""What autograd adds to Array. Importing this installs it."""

from collections.abc import Callable, Sequence
from typing import Any

from xtensor._namespace.array.conversion import beside
from xtensor._namespace.array.methods import add_members
from xtensor._namespace.array.printing import describe, to_text
from xtensor._namespace.common.types import ArrayLike
from xtensor._native import Array, as_constant
from xtensor.autograd import _leaves
from xtensor.autograd._backward import backward
from xtensor.autograd._batching import Batching
from xtensor.autograd._layers import is_tracked, layers_of
from xtensor.autograd._tape import TAPE


def _grad(self: Array) -> Any:
    """What backward passes have added up for this array, or None. It can be set."""
    return getattr(TAPE.get(self), "grad", None)


def _set_grad(self: Array, value: ArrayLike | None) -> None:
    node = TAPE.get(self)
    if value is not None:
        value = beside(self, value, self.dtype)
        if node is None:
            raise RuntimeError("only a leaf, or an array that retains its gradient, has a grad")
        own, given = ((x.dtype, x.shape, x.device) for x in (self, value))
        if own != given:
            raise ValueError(
                "a grad of {} {} on {} does not fit an array of {} {} on {}".format(*given, *own)
            )
    if node is not None:
        node.grad = value


def _detach(self: Array) -> Array:
    """An untracked array on the same memory."""
    return as_constant(self)


def _backward(
    self: Array,
    gradient: ArrayLike | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Array | Sequence[Array] | None = None,
) -> None:
    """The function `autograd.backward`."""
    backward(self, gradient, retain_graph, create_graph, inputs)


def _retain_grad(self: Array) -> None:
    """The function `autograd.retain_grad`."""
    _leaves.retain_grad(self)


def _as_batch(self: Array, show: Callable[[Array], str]) -> str | None:
    """The text of all the examples that an array stands for under `vmap`."""
    for layer in layers_of(self):
        if isinstance(layer, Batching):
            return f"<each of {show(layer.expanded(self))}>"
    return None


def _to_text(self: Array) -> str:
    return _as_batch(self, str) or to_text(self)


def _represent(self: Array) -> str:
    if text := _as_batch(self, repr):
        return text
    return describe(self, "requires_grad=True") if is_tracked(self) else describe(self)


def _deep_copy(self: Array, memo: object, /) -> Array:
    if not self.is_leaf:
        raise RuntimeError("an array with a recorded history has no deep copy; detach it first")
    result = as_constant(self).copy()
    result.requires_grad = is_tracked(self)
    return result


add_members(
    {
        "__deepcopy__": _deep_copy,
        "__repr__": _represent,
        "__str__": _to_text,
        "backward": _backward,
        "detach": _detach,
        "grad": property(_grad, _set_grad),
        "is_leaf": property(_leaves.is_leaf, doc="Whether this array has no recorded history."),
        "requires_grad": property(
            is_tracked,
            _leaves.set_requires_grad,
            doc="Whether operations on this array are recorded. Set it to make the array a leaf.",
        ),
        "retain_grad": _retain_grad,
    }
)
