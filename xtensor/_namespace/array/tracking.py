"""The Array's members for autograd. They forward to its slot, or to autograd's callbacks."""

from collections.abc import Callable
from typing import Any

from xtensor import _native
from xtensor._namespace.array.conversion import beside
from xtensor._namespace.common.dtypes import is_floating
from xtensor._namespace.common.types import ArrayLike
from xtensor._native import Array

UNTRACKED = "this array is not tracked: it depends on nothing that requires a gradient"

callbacks: dict[str, Callable[..., None]] = {}


def register(
    set_requires_grad: Callable[..., None],
    backward: Callable[..., None],
    retain_grad: Callable[..., None],
) -> None:
    callbacks.update(
        set_requires_grad=set_requires_grad, backward=backward, retain_grad=retain_grad
    )


def _requires_grad(self: Array) -> bool:
    """Whether operations on this array are recorded. Set it to make the array a leaf."""
    return _native.get_hook(_native.root(self)) is not None and is_floating(self.dtype)


def _set_requires_grad(self: Array, required: bool) -> None:
    callbacks["set_requires_grad"](self, bool(required))


def _is_leaf(self: Array) -> bool:
    """Whether this array has no recorded history."""
    return not _requires_grad(self) or getattr(_native.get_hook(self), "is_leaf", False)


def _grad(self: Array) -> Any:
    """What backward passes have added up for this array, or None. It can be set."""
    return getattr(_native.get_hook(self), "grad", None)


def _set_grad(self: Array, value: ArrayLike | None) -> None:
    slot = _native.get_hook(self)
    if value is not None:
        value = beside(self, value, self.dtype)
        if slot is None:
            raise RuntimeError("only a leaf, or an array that retains its gradient, has a grad")
        own, given = ((x.dtype, x.shape, x.device) for x in (self, value))
        if own != given:
            raise ValueError(
                "a grad of {} {} on {} does not fit an array of {} {} on {}".format(*given, *own)
            )
    if slot is not None:
        slot.grad = value


def detach(self: Array) -> Array:
    """An untracked array on the same memory."""
    return _native.alias(self)


def backward(
    self: Array,
    gradient: ArrayLike | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
) -> None:
    """The function `autograd.backward`."""
    if not _requires_grad(self):
        raise RuntimeError(UNTRACKED)
    callbacks["backward"](self, gradient, retain_graph, create_graph)


def retain_grad(self: Array) -> None:
    """The function `autograd.retain_grad`."""
    if not _requires_grad(self):
        raise RuntimeError(UNTRACKED)
    callbacks["retain_grad"](self)


METHODS = detach, backward, retain_grad
PROPERTIES = {
    "requires_grad": property(_requires_grad, _set_requires_grad),
    "is_leaf": property(_is_leaf),
    "grad": property(_grad, _set_grad),
}
