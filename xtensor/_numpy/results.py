"""Giving a result the dtype, the order in memory and the place that NumPy's options ask for."""

from collections.abc import Sequence
from typing import Any

from xtensor import _native
from xtensor._namespace.array.conversion import convert
from xtensor._native import Array
from xtensor._numpy.casting import cast
from xtensor._numpy.operands import destination


def into(out: Any, result: Array, casting: Any = "unsafe") -> Any:
    """`result` if `out` is None, and else `out` with the result written to it."""
    if out is None:
        return result
    target = destination(out)
    if target.shape != result.shape:
        raise ValueError(f"out has shape {target.shape}, but the result has shape {result.shape}")
    _native.assign(target, convert(cast(result, target.dtype, casting), device=target.device))
    return out


def is_fortran(x: Array) -> bool:
    """Whether the elements lie in column-major order without gaps."""
    return x.T.is_contiguous


def order_letter(order: Any, default: str = "C") -> str:
    """One of "C", "F", "A" and "K"."""
    if order is None:
        return default
    if not isinstance(order, str | bytes):
        raise TypeError(f"order must be str, not {type(order).__name__}")
    letter = (order if isinstance(order, str) else order.decode()).upper()
    if letter not in ("C", "F", "A", "K"):
        raise ValueError(f"order must be one of 'C', 'F', 'A', or 'K' (got {order!r})")
    return letter


def axis_order(x: Array, order: Any) -> Sequence[int]:
    """The axes of a copy of `x` in that order, from the slowest to the fastest."""
    letter, axes = order_letter(order, "K"), range(x.ndim)
    if letter == "C" or (letter != "F" and x.is_contiguous):
        return axes
    if letter == "F" or is_fortran(x):
        return axes[::-1]
    return axes if letter == "A" else sorted(axes, key=lambda axis: -abs(x.strides[axis]))


def with_axes_restored(x: Array, axes: Sequence[int]) -> Array:
    """A new array whose axes were put in this order, with them back in place."""
    if list(axes) == sorted(axes):
        return x
    result = _native.permute_dims(x, axes=sorted(range(len(axes)), key=axes.__getitem__))
    if not _native.has_layers(result):  # which a new root would lose
        _native.make_root(result)
    return result


def copied(x: Array, order: Any = "K") -> Array:
    """A copy in that order."""
    if order == "C" or x.ndim < 2:
        order_letter(order)
        return _native.reshape(x, shape=x.shape, copy=True)
    axes = axis_order(x, order)
    turned = _native.permute_dims(x, axes=axes)
    return with_axes_restored(_native.reshape(turned, shape=turned.shape, copy=True), axes)
