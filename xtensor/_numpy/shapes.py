"""Views of an array under another shape, or with its axes moved or reversed."""

from collections.abc import Sequence
from operator import index
from typing import Any

import numpy as np
from numpy.exceptions import AxisError

from xtensor import _native
from xtensor._namespace.array.conversion import as_result
from xtensor._namespace.common.arguments import distinct_axes, integers, one_axis
from xtensor._namespace.common.types import Axes, ShapeLike
from xtensor._namespace.extra import sliding_windows, split_and_stack
from xtensor._namespace.standard import manipulation_functions as standard
from xtensor._native import Array
from xtensor._numpy.calls import native, native_in
from xtensor._numpy.elements import memory_order, read_only, viewable
from xtensor._numpy.operands import device_among, movable
from xtensor._numpy.results import is_fortran, order_letter

__all__ = [
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "broadcast_arrays",
    "broadcast_to",
    "expand_dims",
    "flip",
    "fliplr",
    "flipud",
    "matrix_transpose",
    "moveaxis",
    "permute_dims",
    "ravel",
    "reshape",
    "rollaxis",
    "rot90",
    "squeeze",
    "swapaxes",
    "transpose",
]


def _array_unless_typed(value: Any) -> Array:
    """Of scalars, only those with a dtype stay scalars under an empty shape."""
    return movable(value) if hasattr(value, "dtype") else viewable(value)


def _reads_columns_first(x: Array, letter: str) -> bool:
    return letter == "F" or (letter == "A" and is_fortran(x) and not x.is_contiguous)


@native
def reshape(a: Any, /, shape: ShapeLike, order: Any = "C", *, copy: bool | None = None) -> Array:
    """The elements under a new shape, in which one extent may be -1. It is a view if it can be.

    With the order "F" both arrays are read with the first axis fastest.
    """
    x = a if type(a) is Array else _array_unless_typed(a)
    if _native.is_scalar(x):
        copy = True
    if order != "C":
        letter = order_letter(order)
        if letter == "K":
            raise ValueError("reshape: order 'K' is not permitted for reshaping")
        if _reads_columns_first(x, letter):
            return _native.reshape(x.T, shape=integers("reshape", shape)[::-1], copy=copy).T
    return _native.reshape(x, shape=x.shape if shape is None else shape, copy=copy)


@native
def ravel(a: Any, order: Any = "C") -> Array:
    """The elements as a contiguous vector, which is a view if they already lie in that order."""
    x = viewable(a)
    if order != "C":
        letter = order_letter(order)
        if letter == "K":
            x = _native.permute_dims(x, axes=memory_order([x]))
        elif _reads_columns_first(x, letter):
            x = x.T
    return _native.reshape(x, shape=-1, copy=not x.is_contiguous)


@native
def transpose(a: Any, axes: Axes | None = None) -> Array:
    """A view whose axis `i` is the array's axis `axes[i]`. By default the axes are reversed."""
    x = a if type(a) is Array else movable(a)
    return x.T if axes is None else _native.permute_dims(x, axes=axes)


permute_dims = transpose


def _with_dimensions(name: str, value: Any, least: int) -> Array:
    x = movable(value)
    if x.ndim < least:
        raise ValueError(f"{name}: the array must be at least {least}-dimensional, not {x.shape}")
    return x


@native
def matrix_transpose(x: Any, /) -> Array:
    """A view with the last two axes exchanged."""
    return _with_dimensions("matrix_transpose", x, 2).mT


@native
def swapaxes(a: Any, axis1: int, axis2: int) -> Array:
    """A view with two axes exchanged."""
    return split_and_stack.swapaxes(movable(a), axis1, axis2)


def _named_axes(argument: str, axes: Axes, ndim: int) -> list[int]:
    given = integers("moveaxis", axes)
    found = [one_axis(f"moveaxis: {argument}", axis, ndim) for axis in given]
    if len(set(found)) < len(found):
        raise ValueError(f"moveaxis: repeated axis in `{argument}` argument {given}")
    return found


@native
def moveaxis(a: Any, source: Axes, destination: Axes) -> Array:
    """A view with some axes at new positions, and the others in their old order."""
    x = movable(a)
    moved = _named_axes("source", source, x.ndim)
    places = _named_axes("destination", destination, x.ndim)
    if len(moved) != len(places):
        raise ValueError("moveaxis: source and destination must have the same number of elements")
    return standard.moveaxis(x, moved, places)


@native
def rollaxis(a: Any, axis: int, start: int = 0) -> Array:
    """A view in which `axis` lies just before the axis that was at `start`."""
    x = movable(a)
    axis, start = one_axis("rollaxis", axis, x.ndim), index(start)
    if abs(start) > x.ndim:
        raise AxisError(f"rollaxis: start {start} is out of bounds for {x.ndim} dimensions")
    start += x.ndim * (start < 0)
    return standard.moveaxis(x, axis, start - (axis < start))


@native
def squeeze(a: Any, axis: Axes | None = None) -> Array:
    """A view without these axes, which must have size 1. None drops all such axes."""
    x = _array_unless_typed(a)
    if x.ndim == 0 and axis in (None, 0, -1):
        return x
    return standard.squeeze(x, axis)


@native
def expand_dims(a: Any, axis: Axes) -> Array:
    """A view with axes of size 1 at these positions of the result."""
    return standard.expand_dims(viewable(a), axis)


# For each least number of dimensions, the keys that give it to arrays of 0, 1 and 2.
_RAISING_KEYS: dict[int, list[Any]] = {
    1: [None],
    2: [(None, None), None],
    3: [(None, None, None), (None, ..., None), (..., None)],
}


def at_least(ndim: int, x: Array) -> Array:
    """`x` itself, or a view with axes of size 1 where NumPy's `atleast_` functions put them."""
    return x if x.ndim >= ndim else _native.index(x, key=_RAISING_KEYS[ndim][x.ndim])


def _each_at_least(ndim: int, values: Sequence[Any]) -> Any:
    if len(values) == 1:
        return at_least(ndim, viewable(values[0]))
    device = device_among(values)
    return tuple([at_least(ndim, viewable(value, device)) for value in values])


@native
def atleast_1d(*arys: Any) -> Any:
    """Each argument as an array, of shape (1,) if it is a number. Several make a tuple."""
    return _each_at_least(1, arys)


@native
def atleast_2d(*arys: Any) -> Any:
    """Each argument with two axes or more: a vector becomes a row. Several make a tuple."""
    return _each_at_least(2, arys)


@native
def atleast_3d(*arys: Any) -> Any:
    """Each argument with three axes or more: (n,) becomes (1, n, 1), and (m, n) (m, n, 1)."""
    return _each_at_least(3, arys)


@native
def broadcast_to(array: Any, shape: ShapeLike, subok: bool = False) -> Array:
    """A read-only view that repeats the array to fill `shape`."""
    return read_only(_native.broadcast_to(viewable(array), shape=shape))


@native
def broadcast_arrays(*args: Any, subok: bool = False) -> tuple[Array, ...]:
    """The arrays with one shape. Those that had to grow are read-only views."""
    device = device_among(args)
    arrays = [viewable(value, device) for value in args]
    shape = np.broadcast_shapes(*{x.shape for x in arrays})
    return tuple([x if x.shape == shape else _native.broadcast_to(x, shape=shape) for x in arrays])


@native_in(np.lib.stride_tricks)
def sliding_window_view(
    x: Any,
    window_shape: ShapeLike,
    axis: Axes | None = None,
    *,
    subok: bool = False,
    writeable: bool = False,
) -> Array:
    """A view of every window of this shape. Windows that overlap are always read-only."""
    windows = sliding_windows.sliding_window_view(viewable(x), window_shape, axis)
    return windows if writeable else read_only(windows)


@native
def flip(m: Any, axis: Axes | None = None) -> Array:
    """A view with the order reversed along these axes, by default all."""
    x = movable(m)
    flipped = standard.flip(x, axis=axis)
    return flipped if x.ndim else as_result(flipped.copy())


@native
def fliplr(m: Any) -> Array:
    """A view with the second axis reversed."""
    return _with_dimensions("fliplr", m, 2)[:, ::-1]


@native
def flipud(m: Any) -> Array:
    """A view with the first axis reversed."""
    return _with_dimensions("flipud", m, 1)[::-1]


@native
def rot90(m: Any, k: int = 1, axes: Sequence[int] = (0, 1)) -> Array:
    """A view turned by `k` right angles, from the first of the two axes towards the second."""
    x, plane = movable(m), integers("rot90", axes)
    if len(plane) != 2:
        raise ValueError(f"rot90: needs 2 axes, not {plane}")
    first, second = distinct_axes("rot90", plane, x.ndim)
    turns = int(k % 4)
    flipped = standard.flip(x, axis=[[], [second], [first, second], [first]][turns])
    return split_and_stack.swapaxes(flipped, first, second) if turns % 2 else flipped
