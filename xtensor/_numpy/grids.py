"""Grids of coordinates, and the objects that build arrays from subscripts."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._namespace.common.arguments import integers
from xtensor._namespace.common.types import PYTHON_SCALARS, DeviceLike, DType
from xtensor._namespace.standard.data_types import int64
from xtensor._namespace.standard.manipulation_functions import flat, moveaxis
from xtensor._native import Array, ops
from xtensor._numpy.calls import native, or_in_numpy
from xtensor._numpy.casting import cast
from xtensor._numpy.elements import as_elements, device_like, viewable
from xtensor._numpy.operands import Declined, device_among, held_dtype, operand
from xtensor._numpy.ranges import arange, counting, linspace, number

__all__ = ["c_", "fromfunction", "indices", "ix_", "meshgrid", "mgrid", "ogrid", "r_"]


def _crossed(lines: Sequence[Array]) -> tuple[Array, ...]:
    """Views of vectors, each along an axis of its own."""
    last = len(lines) - 1
    return tuple([x[(None,) * i + (...,) + (None,) * (last - i)] for i, x in enumerate(lines)])


def _dense(lines: Sequence[Array], dtype: DType, device: DeviceLike | None) -> Array:
    """The grid that the vectors span, with a first axis for the coordinates."""
    shape = len(lines), *[line.size for line in lines]
    result = _native.empty(shape=shape, dtype=dtype, device=device)
    for i, line in enumerate(_crossed(lines)):
        result[i] = line
    return result


@native
def meshgrid(
    *xi: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy"
) -> tuple[Array, ...]:
    """Coordinate arrays of the grid that the vectors span. "xy" swaps the first two axes.

    With `sparse` they only broadcast to the grid. Without `copy` they are views.
    """
    if indexing not in ("xy", "ij"):
        raise ValueError(f"meshgrid: indexing must be 'xy' or 'ij', not {indexing!r}")
    device = device_among(xi)
    lines = [flat(viewable(x, device)) for x in xi]
    swap = slice(1, None, -1) if indexing == "xy" else slice(2)
    lines[:2] = lines[swap]
    grids = list(_crossed(lines))
    grids[:2] = grids[swap]
    if not sparse:
        grids = [_native.broadcast_to(x, shape=[line.size for line in lines]) for x in grids]
    return tuple([_native.reshape(x, shape=x.shape, copy=True) for x in grids] if copy else grids)


def _indices(dimensions: Any, dtype: Any, sparse: bool, device: DeviceLike | None) -> Any:
    dtype, shape = held_dtype(dtype), integers("indices", tuple(dimensions))
    if not sparse and min(shape, default=0) < 0:
        raise ValueError(f"indices: shape {shape} has a negative extent")
    lines = [cast(counting(max(extent, 0), device), dtype) for extent in shape]
    return _crossed(lines) if sparse else _dense(lines, dtype, device)


@native
def indices(dimensions: Sequence[int], dtype: Any = int, sparse: bool = False) -> Any:
    """For each axis of a shape, every element's subscript: stacked, or `sparse` and in a tuple."""
    return _indices(dimensions, dtype, sparse, None)


@native
def fromfunction(
    function: Callable[..., Any],
    shape: Sequence[int],
    *,
    dtype: Any = float,
    like: Any = None,
    **kwargs: Any,
) -> Any:
    """What `function` makes of the subscripts of a shape, given as an array for each axis."""
    return function(*_indices(shape, dtype, False, device_like(None, like)), **kwargs)


@native
def ix_(*args: Any) -> tuple[Array, ...]:
    """The subscript that selects every combination of these indices or masks, one for each axis."""
    device, lines = device_among(args), []
    for value in args:
        x = operand(value, device)
        if x.ndim != 1:
            raise ValueError(f"ix_: Cross index must be 1 dimensional, not of shape {x.shape}")
        if x.size == 0 and not isinstance(value, Array | np.ndarray):
            x = cast(x, int64)
        lines.append(_native.flatnonzero(x) if x.dtype.kind == "b" else x)
    return _crossed(lines)


def _bounds(key: slice) -> tuple[Any, Any, Any, int | None]:
    """Start, stop and step, and the count of points if the step is imaginary."""
    start = 0 if key.start is None else number("a slice", key.start)
    step = 1 if key.step is None else number("a slice", key.step)
    stop = None if key.stop is None else number("a slice", key.stop)
    if isinstance(step, complex | np.complexfloating):
        points: Any = abs(step)
        return start, stop, points, int(points)
    return start, stop, step, None


def _grid_line(key: slice, dtype: DType | None, sparse: bool) -> Array:
    """Unlike `linspace`, this does not put the last point exactly at `stop`."""
    start, stop, step, count = _bounds(key)
    if count is None:
        if dtype is None:
            return arange(start, stop, step)
        count = math.ceil((stop - start) / step)
    else:
        dtype = held_dtype(np.result_type(start, stop, step)) if dtype is None else dtype
        step = (stop - start) / float(count - 1) if count != 1 else 1
    if count < 0 and not sparse:
        raise ValueError(f"mgrid: {key} has a negative length")
    return ops.add(counting(max(count, 0), None, dtype) * step, start)


def _grid(key: Any, sparse: bool) -> Any:
    if isinstance(key, slice):
        return _grid_line(key, None, sparse)
    dtype = held_dtype(np.result_type(0, *[n for item in key for n in _bounds(item)[:3]]))
    lines = [_grid_line(item, dtype, sparse) for item in key]
    return _crossed(lines) if sparse else _dense(lines, dtype, None)


def _directive(text: str, axis: int, ndim: int, place: int) -> tuple[int, int, int]:
    """The axis to join along, the least number of dimensions, and where an array's own axes go."""
    if text in ("r", "c"):  # these ask for a matrix
        raise Declined
    try:
        given = [int(part) for part in text.split(",")]
    except ValueError:
        raise ValueError(f"unknown special directive {text!r}") from None
    axis, ndim, place = (given + [axis, ndim, place][len(given) :])[:3]
    return axis, ndim, place


def _raised(x: Array, ndim: int, place: int) -> Array:
    """`x` with at least `ndim` axes, of which its own start at `place`."""
    added = ndim - x.ndim
    if added <= 0:
        return x
    own = range(added, ndim)
    first = place + added + 1 if place < 0 else place
    x = x[(None,) * added + (...,)]
    return moveaxis(x, own, range(first, first + len(own))) if own else x


def _concatenation(key: Any, axis: int, ndim: int, place: int) -> Array:
    if isinstance(key, str):  # a matrix that is spelt with the caller's variables
        raise Declined
    items = list(key) if isinstance(key, tuple) else [key]
    if items and isinstance(items[0], str):
        axis, ndim, place = _directive(items.pop(0), axis, ndim, place)
    device = device_among(items)
    for i, item in enumerate(items):
        if isinstance(item, slice):
            start, stop, step, count = _bounds(item)
            if count is None:
                items[i] = arange(start, stop, step, device=device)
            else:
                items[i] = linspace(start, stop, count, device=device)
        elif isinstance(item, str):
            raise ValueError("special directives must be the first entry.")
        elif type(item) not in PYTHON_SCALARS:
            items[i] = operand(item, device)
    dtype = held_dtype(np.result_type(*[getattr(item, "dtype", item) for item in items]))
    parts = [_raised(as_elements(item, dtype, device), ndim, place) for item in items]
    return _native.concat(*parts, axis=axis)


class Subscriptable:
    """Stands for one of NumPy's objects that build an array from the subscript they are given."""

    def __init__(self, theirs: Any, build: Callable[[Any], Any]) -> None:
        self._build = or_in_numpy(build, theirs.__getitem__)

    def __getitem__(self, key: Any) -> Any:
        return self._build(key)

    def __len__(self) -> int:
        return 0


mgrid = Subscriptable(np.mgrid, lambda key: _grid(key, sparse=False))
ogrid = Subscriptable(np.ogrid, lambda key: _grid(key, sparse=True))
r_ = Subscriptable(np.r_, lambda key: _concatenation(key, 0, 1, -1))
c_ = Subscriptable(np.c_, lambda key: _concatenation(key, -1, 2, 0))
