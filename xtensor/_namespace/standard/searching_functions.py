"""Finding elements."""

import math
from typing import Literal, Never, overload

from xtensor import _native
from xtensor._namespace.array.conversion import among, as_array, as_result, beside, convert
from xtensor._namespace.common.arguments import require_choice
from xtensor._namespace.common.conditions import holds_anywhere
from xtensor._namespace.common.dtypes import is_floating
from xtensor._namespace.common.hints import hides_misplaced, misplaced_error
from xtensor._namespace.common.types import PYTHON_SCALARS, ArrayLike, Axes
from xtensor._namespace.standard.data_type_functions import iinfo
from xtensor._namespace.standard.data_types import float64
from xtensor._native import Array, ops, reductions


@hides_misplaced
def argmax(
    x: ArrayLike, /, *misplaced: Never, axis: int | None = None, keepdims: bool = False
) -> Array:
    """The position of the first NaN, or else of the first largest element."""
    if misplaced:
        raise misplaced_error("argmax", misplaced)
    return reductions.argmax(x, axis=axis, keepdims=keepdims)


@hides_misplaced
def argmin(
    x: ArrayLike, /, *misplaced: Never, axis: int | None = None, keepdims: bool = False
) -> Array:
    """The position of the first NaN, or else of the first smallest element."""
    if misplaced:
        raise misplaced_error("argmin", misplaced)
    return reductions.argmin(x, axis=axis, keepdims=keepdims)


@hides_misplaced
def count_nonzero(
    x: ArrayLike, /, *misplaced: Never, axis: Axes | None = None, keepdims: bool = False
) -> Array:
    """How many elements are not zero."""
    if misplaced:
        raise misplaced_error("count_nonzero", misplaced)
    return reductions.sum(convert(as_array(x), bool), axis=axis, keepdims=keepdims)


def nonzero(x: ArrayLike, /) -> tuple[Array, ...]:
    """For each axis, the positions of the nonzero elements in row-major order."""
    x = as_array(x)
    if x.ndim == 0:
        raise ValueError("nonzero: a 0-d array has no positions")
    remaining = _native.flatnonzero(x)
    positions = []
    for extent in x.shape[:0:-1]:
        outer = remaining // extent
        remaining -= outer * extent
        positions.append(remaining)
        remaining = outer
    return (remaining, *positions[::-1])


def searchsorted(
    x1: ArrayLike,
    x2: ArrayLike,
    /,
    *,
    side: Literal["left", "right"] = "left",
    sorter: ArrayLike | None = None,
) -> Array:
    """Where each of `x2` would go in the ascending vector `x1`, to this side of its equals.

    If `x1` is not sorted, `sorter` gives the positions that sort it.
    """
    require_choice("searchsorted", "side", side, "left", "right")
    x1 = among((x2,), x1)
    if sorter is not None:
        sorter = beside(x1, sorter)
        if sorter.shape != x1.shape:
            raise ValueError(f"searchsorted: sorter has shape {sorter.shape}, not {x1.shape}")
        if sorter.dtype.kind not in "iu":
            raise TypeError(f"searchsorted: sorter must hold integers, not {sorter.dtype}")
        if holds_anywhere((sorter < 0) | (sorter >= x1.size)):
            raise ValueError(f"searchsorted: sorter has a position outside 0 to {x1.size - 1}")
        x1 = _native.gather(x1, sorter, axis=0)
    x2 = as_comparable(x1, x2)
    if x1.ndim == 1 and "c" in (x1.dtype.kind, x2.dtype.kind):
        return as_result(_search_complex(x1, x2, side == "right"))
    if not promotion_rounds(x1, x2):
        return _native.searchsorted(x1, x2, right=side == "right")
    search = _search_floats if is_floating(x1.dtype) else _search_integers
    return search(x1, x2, side == "right")


def promotion_rounds(x1: Array, x2: Array) -> bool:
    """Whether one holds 64-bit integers that would be compared with the other's as float64."""
    long = any(x.dtype.kind in "iu" and x.itemsize == 8 for x in (x1, x2))
    return long and _native.common_dtype((x1, x2)) == float64


def _search_integers(ordered: Array, values: Array, right: bool) -> Array:
    """Each value becomes the integer of that dtype which has the same place, if there is one."""
    if is_floating(values.dtype):
        to_whole = ops.floor if right else ops.ceil
        values = to_whole(convert(_native.as_constant(values), float64))
    limits = iinfo(ordered.dtype)
    first, last = values < limits.min, ~(values < limits.max + 1)  # NaN is last
    keys = _native.astype(ops.where(first | last, 0, values), dtype=ordered.dtype)
    found = _native.searchsorted(ordered, keys, right=right)
    return ops.where(last, ordered.size, ops.where(first, 0, found))


def _search_floats(ordered: Array, values: Array, right: bool) -> Array:
    """Each integer is rounded down for the right side, and up for the left."""
    keys = _native.astype(values, dtype=float64)
    beyond = keys >= iinfo(values.dtype).max + 1
    rounded = _native.astype(ops.where(beyond, 0, keys), dtype=values.dtype)
    crossed = beyond | (rounded > values) if right else ~beyond & (rounded < values)
    keys = ops.where(crossed, ops.nextafter(keys, -math.inf if right else math.inf), keys)
    return _native.searchsorted(ordered, keys, right=right)


def complex_keys(x: Array) -> tuple[Array, Array, Array]:
    """The real keys that order complex numbers, the least significant first."""
    real, imag = _native.component(x, imaginary=False), _native.component(x, imaginary=True)
    return imag, real, ops.isnan(real) * 2 + ops.isnan(imag)


def _precedes(x1: Array, x2: Array) -> Array:
    result: Array | bool = False
    for first, second in zip(complex_keys(x1), complex_keys(x2), strict=True):
        result = (first < second) | (~(second < first) & result)
    return as_array(result)


def _search_complex(ordered: Array, values: Array, right: bool) -> Array:
    """A binary search for all the values at once."""
    dtype = _native.common_dtype((ordered, values))
    ordered, values = convert(ordered, dtype), convert(values, dtype)
    found = _native.full(shape=values.shape, value=0, device=values.device)
    remaining = ordered.size + 1
    while half := remaining // 2:
        probes = _native.gather(ordered, found + (half - 1), axis=0, trusted=True)
        found += half * (~_precedes(values, probes) if right else _precedes(probes, values))
        remaining -= half
    return found


def as_comparable(x: Array, other: ArrayLike) -> Array:
    """`other` as an Array. A Python scalar takes the dtype that a comparison with `x` would use."""
    if type(other) not in PYTHON_SCALARS:
        return beside(x, other)
    dtype = _native.common_dtype((x, other))
    if dtype.kind in "iu" and isinstance(other, int):
        limits = iinfo(dtype)
        if not limits.min <= other <= limits.max:
            return beside(x, float("inf" if other > 0 else "-inf"))
    return beside(x, other, dtype)


@overload
def where(condition: ArrayLike, /) -> tuple[Array, ...]: ...
@overload
def where(
    condition: ArrayLike, x1: ArrayLike, x2: ArrayLike, /, *, out: Array | None = None
) -> Array: ...
def where(
    condition: ArrayLike,
    x1: ArrayLike | None = None,
    x2: ArrayLike | None = None,
    /,
    *,
    out: Array | None = None,
) -> Array | tuple[Array, ...]:
    """`x1` where the condition holds, and `x2` elsewhere. Without the two, it is `nonzero`."""
    if x1 is None and x2 is None and out is None:
        return nonzero(condition)
    return ops.where(condition, x1, x2, out=out)
