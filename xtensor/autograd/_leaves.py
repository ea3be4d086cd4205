"""Tracked leaves."""

from collections.abc import Callable, Iterable
from functools import partial

import xtensor as xt
from xtensor import _native
from xtensor._namespace.array.conversion import as_array
from xtensor._namespace.common.dtypes import is_floating
from xtensor._namespace.common.types import ArrayLike
from xtensor._native import Array
from xtensor.autograd._batching import Batching
from xtensor.autograd._graph import Leaf
from xtensor.autograd._implicit_detach import detach_for_leaf, is_transformed
from xtensor.autograd._layers import is_tracked, layers_of
from xtensor.autograd._tape import TAPE
from xtensor.autograd._view_layouts import require_trackable
from xtensor.autograd._views import View

UNTRACKED = "this array is not tracked: it depends on nothing that requires a gradient"


def variable(x: ArrayLike, /) -> Array:
    """A tracked leaf that holds a copy of `x`."""
    leaf = detach_for_leaf("variable", as_array(x)).copy()
    set_requires_grad(leaf, True)
    return leaf


def detach(x: ArrayLike, /) -> Array:
    """An untracked array on the same memory."""
    return _native.as_constant(as_array(x))


def is_leaf(x: Array, /) -> bool:
    """Whether `x` has no recorded history: it is untracked, or tracking began with it."""
    return not is_tracked(x := as_array(x)) or isinstance(TAPE.get(x), Leaf)


def require_differentiable(name: str, x: Array) -> None:
    if not is_floating(x.dtype) or x.itemsize == 1:
        raise TypeError(f"{name}: an array of dtype {x.dtype} has no gradient; cast it to a float")


def refuse_batched(name: str, x: object) -> None:
    if any(isinstance(layer, Batching) for layer in layers_of(x)):
        raise RuntimeError(
            f"{name}: this array differs between the examples of vmap; use grad there"
        )


def set_requires_grad(x: Array, required: bool) -> None:
    if bool(required) == is_tracked(x):
        return
    if not required:
        if not x.is_leaf:
            raise RuntimeError("only a leaf can stop requiring a gradient; use x.detach()")
        TAPE.set(x, None)
        return
    require_differentiable("requires_grad", x)
    refuse_batched("requires_grad", x)
    require_trackable(x)
    leaf = Leaf(x)
    leaf.keeps_grad = True
    _native.make_root(x)
    TAPE.set(x, leaf)


def replace_contents(leaf: Array, values: Array) -> None:
    """Give a leaf the memory of other values, of any dtype and device. It stays the same object.

    It loses its gradient, and a backward pass from a result of the old values raises.
    """
    if tracked := is_tracked(leaf):
        TAPE.get(leaf).retire()
    set_requires_grad(leaf, False)
    _native.swap_contents(leaf, detach(values))
    set_requires_grad(leaf, tracked)


def clear_grads(leaves: Iterable[Array], set_to_none: bool) -> None:
    """Drop the gradients that there are, or replace them with zeros."""
    for x in leaves:
        node = TAPE.get(x)
        if node is not None and node.grad is not None:
            node.grad = None if set_to_none else xt.zeros_like(x)


class _RetainedView(View):
    """A view that was made a root, to have a slot. Neither root would see a write to the other."""

    __slots__ = ("guard",)
    guard: Callable[[Array], None]  # the storage holds it weakly, so it lasts as long as this node


def _refuse_write(written: Array) -> None:
    if TAPE.records:
        raise RuntimeError("cannot write to an array while a view of it retains its gradient")


def retain_grad(x: Array, /) -> None:
    """Have backward passes fill `x.grad` though `x` is no leaf. On a view, call it before use."""
    refuse_batched("retain_grad", x)
    if not is_tracked(x):
        raise RuntimeError(f"retain_grad: {UNTRACKED}")
    node, root = TAPE.node_of(x), _native.root(x)
    if node is None:  # only a transform follows it, which fills no `grad`
        return
    if root is not x:
        if is_transformed(x):
            raise RuntimeError("retain_grad: within a transform, a view cannot retain its gradient")
        require_trackable(x)
        node = _RetainedView(x, root, TAPE.get(root))
        node.guard = partial(_refuse_write)  # an object of its own, which can die
        _native.watch(x, node.guard)
        _native.make_root(x)
        TAPE.set(x, node)
    node.keeps_grad = True
