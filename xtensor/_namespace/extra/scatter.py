"""Sending values to positions: the converse of `take` and `take_along_axis`."""

import math
from operator import index
from typing import Literal

from xtensor import _native
from xtensor._namespace.array.conversion import as_array, beside, convert
from xtensor._namespace.common.arguments import one_axis, require_choice
from xtensor._namespace.common.conditions import holds_anywhere
from xtensor._namespace.common.defaults import default_float
from xtensor._namespace.common.dtypes import floating_dtype, widened
from xtensor._namespace.common.types import PYTHON_SCALARS, ArrayLike, DType, Scalar
from xtensor._namespace.standard.creation_functions import arange, broadcast_scalar
from xtensor._namespace.standard.data_type_functions import iinfo
from xtensor._namespace.standard.data_types import float64, int64
from xtensor._namespace.standard.manipulation_functions import flat
from xtensor._native import Array, ops, reductions

# As in `x += values`, values may be of x's kind or an earlier one.
_KIND_RANKS = {"b": 0, "u": 1, "i": 1, "f": 2, "V": 2, "c": 3}


def _positions(name: str, x: Array, indices: ArrayLike) -> Array:
    positions = beside(x, indices)
    if positions.size == 0 and isinstance(indices, list | tuple | range):
        return _native.astype(positions, dtype=int64)
    if positions.dtype.kind not in "iu":
        raise IndexError(f"{name}: indices must be integers, not {positions.dtype}")
    return positions


def key_along_axis(name: str, x: Array, indices: ArrayLike, axis: int) -> tuple[Array, ...]:
    """Positions for every axis of `x`, of which only those on `axis` are given."""
    positions, axis = _positions(name, x, indices), one_axis(name, axis, x.ndim)
    if positions.ndim != x.ndim:
        raise ValueError(f"{name}: shapes {x.shape} and {positions.shape} differ in length")
    key = []
    for i, (extent, given) in enumerate(zip(x.shape, positions.shape, strict=True)):
        if i == axis:
            key.append(positions)
        elif given == extent or 1 in (given, extent):
            key.append(arange(extent, device=x.device)[(..., *[None] * (x.ndim - 1 - i))])
        else:
            raise IndexError(
                f"{name}: shapes {x.shape} and {positions.shape} cannot be broadcast together on "
                f"the axes other than {axis}"
            )
    return tuple(key)


def _addends(name: str, x: Array, values: ArrayLike) -> Array:
    """`values` as an Array, unless x's dtype would lose their kind."""
    weak = type(values) in PYTHON_SCALARS
    array = beside(x, values, _native.result_type((x, values)) if weak else None)
    if array.size and _KIND_RANKS[array.dtype.kind] > _KIND_RANKS[x.dtype.kind]:
        raise TypeError(f"{name}: {array.dtype} values do not fit an array of dtype {x.dtype}")
    # A list's integers are checked against the range of the dtype.
    return beside(x, values, x.dtype) if isinstance(values, list | tuple | range) else array


def put_along_axis(
    x: Array, /, indices: ArrayLike, values: ArrayLike, axis: int | None = -1
) -> None:
    """Write `values` into `x`, in place, where `take_along_axis(x, indices)` would read.

    Of several values for one place, the last stays. With `axis=None`, the vector `indices` counts
    the elements in row-major order.
    """
    if not isinstance(x, Array):
        raise TypeError(f"put_along_axis: writes to an xtensor array, not a {type(x).__name__}")
    if type(values) not in PYTHON_SCALARS:
        values = beside(x, values, x.dtype if isinstance(values, list | tuple | range) else None)
    if axis is not None:
        key = key_along_axis("put_along_axis", x, indices, axis)
    elif x.is_contiguous:
        x = flat(x)
        key = key_along_axis("put_along_axis", x, indices, 0)
    else:
        # Flattening would copy, so each position is taken apart into one for each axis.
        rest = _positions("put_along_axis", x, indices)
        if rest.ndim != 1:
            raise ValueError(f"put_along_axis: needs a vector of indices, not shape {rest.shape}")
        if holds_anywhere((rest < -x.size) | (rest >= x.size)):
            raise IndexError(f"put_along_axis: an index is out of bounds for size {x.size}")
        rest, key = _native.astype(rest, dtype=int64), ()
        for extent in reversed(x.shape):
            rest, key = rest // extent, (rest % extent, *key)
    _native.scatter(x, values, *key, axis=0)


def index_add(
    x: ArrayLike, indices: ArrayLike, values: ArrayLike, /, *, axis: int = 0, alpha: Scalar = 1
) -> Array:
    """A copy of `x` with `alpha * values` added where `take(x, indices, axis=axis)` would read.

    Values are cast to x's dtype, which must be of their kind or a wider one, and every repeat of an
    index counts. On a GPU, the order of the additions may differ between runs.
    """
    x = as_array(x)
    positions, axis = _positions("index_add", x, indices), one_axis("index_add", axis, x.ndim)
    values = _addends("index_add", x, values)
    if type(alpha) is not int or alpha != 1:
        factor = _addends("index_add", x, alpha)
        # A Python number stays one, or it would be rounded to x's dtype before it multiplies.
        multiplier = alpha if type(alpha) in PYTHON_SCALARS else factor
        values = convert(values, widened(x.dtype)) * multiplier
    return _native.accumulate(x, values, positions, axis=axis, op="sum")


def _identity(op: str, dtype: DType) -> Scalar:
    if op in ("sum", "prod") or dtype.kind == "b":
        return op in ("prod", "min")
    if dtype.kind in "iu":
        return iinfo(dtype).max if op == "min" else iinfo(dtype).min
    limit = math.inf if op == "min" else -math.inf
    return complex(limit, limit) if dtype.kind == "c" else limit


def scatter_reduce(
    x: ArrayLike,
    indices: ArrayLike,
    values: ArrayLike,
    /,
    reduce: Literal["sum", "prod", "mean", "min", "max"],
    *,
    axis: int = -1,
    include_self: bool = True,
) -> Array:
    """A copy of `x` in which each place is reduced with all the `values` that are sent to it.

    Values are cast as by `index_add`, and go where `take_along_axis(x, indices, axis=axis)` would
    read. A place that gets none stays as it is; in the others, x's own element counts only if
    `include_self`. NaN propagates, and the mean of integers is a float. On a GPU, the order may
    differ between runs.
    """
    require_choice("scatter_reduce", "reduce", reduce, "sum", "prod", "mean", "min", "max")
    x = as_array(x)
    key, op = key_along_axis("scatter_reduce", x, indices, axis), reduce.replace("mean", "sum")
    dtype = floating_dtype(x.dtype) if reduce == "mean" else x.dtype
    values = _addends("scatter_reduce", x, values)
    if reduce != "mean" and include_self:
        return _native.accumulate(x, values, *key, axis=0, op=op)
    zeros = broadcast_scalar(0, x.shape, int64, x.device)
    counts = _native.accumulate(zeros, 1, *key, axis=0, op="sum")
    # The sum behind a mean may overflow a narrower type.
    wide = _native.result_type((dtype, float64)) if reduce == "mean" else widened(dtype)
    start = convert(x, wide)
    if not include_self:
        start = ops.where(counts == 0, start, _identity(op, start.dtype))
    result = _native.accumulate(start, convert(values, dtype), *key, axis=0, op=op, trusted=True)
    if reduce == "mean":
        terms = counts + 1 if include_self else ops.maximum(counts, 1)
        result = result / _native.astype(terms, dtype=result.dtype)
    return convert(result, dtype)


def bincount(x: ArrayLike, /, weights: ArrayLike | None = None, minlength: int = 0) -> Array:
    """How often each of 0, 1, ... occurs in a vector of integers, in at least `minlength` bins.

    With `weights`, each occurrence adds its weight, and the sums have at least the precision of
    the default dtype.
    """
    positions = as_array(x)
    if positions.dtype.kind == "b" or (positions.size == 0 and isinstance(x, list | tuple | range)):
        positions = _native.astype(positions, dtype=int64)
    if positions.dtype.kind not in "iu":
        raise TypeError(f"bincount: counts integers, not {positions.dtype}")
    if positions.ndim != 1:
        raise ValueError(f"bincount: needs a vector, but the shape is {positions.shape}")
    if (length := index(minlength)) < 0:
        raise ValueError(f"bincount: minlength must not be negative, but is {length}")
    if positions.size:
        if (least := int(reductions.min(positions))) < 0:
            raise ValueError(f"bincount: cannot count the negative integer {least}")
        length = max(length, int(reductions.max(positions)) + 1)
    dtype = int64
    if weights is not None:
        weights = beside(positions, weights)
        if weights.shape != positions.shape:
            raise ValueError(f"bincount: weights have shape {weights.shape}, not {positions.shape}")
        dtype = _native.result_type((weights, float64))
    bins = broadcast_scalar(0, length, dtype, positions.device)
    addends = 1 if weights is None else weights
    totals = _native.accumulate(bins, addends, positions, axis=0, op="sum", trusted=True)
    if weights is None:
        return totals
    return convert(totals, _native.result_type((weights, default_float())))
