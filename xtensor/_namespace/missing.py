"""Reductions that skip NaN."""

import math

from xtensor import _native
from xtensor._namespace import statistics
from xtensor._namespace.conversion import as_array, convert
from xtensor._namespace.data_types import finfo, is_floating
from xtensor._namespace.library import for_library
from xtensor._namespace.statistics import corrected, mean_dtype, safe_sqrt
from xtensor._namespace.types import ArrayLike, Axes, DType, DTypeLike
from xtensor._native import Array, Primitive, ops


def filled(x: ArrayLike, value: bool) -> Array:
    """`x` with 0 or 1 for NaN. As a bool, the value changes no dtype."""
    x = as_array(x)
    return ops.where(ops.isnan(x), value, x)


def nansum(
    x: ArrayLike,
    /,
    *,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
) -> Array:
    """The sum of the elements that are not NaN."""
    return _native.sum(filled(x, False), axis, keepdims, dtype)


def _extreme(reduce: "Primitive[Array]", worst: float, x: Array, *how: object) -> Array:
    if not is_floating(x.dtype):
        return reduce(x, *how)
    missing = ops.isnan(x)
    found = reduce(
        ops.where(missing, complex(worst, worst) if x.dtype.kind == "c" else worst, x), *how
    )
    return ops.where(_native.all(missing, *how), math.nan, found)


def nanmax(x: ArrayLike, /, *, axis: Axes | None = None, keepdims: bool = False) -> Array:
    """The largest element that is not NaN, or NaN if all are."""
    return _extreme(_native.max, -math.inf, as_array(x), axis, keepdims)


def nanmin(x: ArrayLike, /, *, axis: Axes | None = None, keepdims: bool = False) -> Array:
    """The smallest element that is not NaN, or NaN if all are."""
    return _extreme(_native.min, math.inf, as_array(x), axis, keepdims)


def nanposition(x: Array, extreme: Array, axis: int | None, keepdims: bool) -> Array:
    """Where each line first holds its `nanmax` or `nanmin`, given with the dimensions kept."""
    if _native.any(ops.isnan(extreme), None, False):
        raise ValueError("All-NaN slice encountered")
    return _native.argmax(x == extreme, axis, keepdims)


def _average(
    values: Array, present: Array, axis: Axes | None, keepdims: bool, less: float
) -> Array:
    total = _native.sum(ops.where(present, values, 0), axis, keepdims, None)
    count = _native.sum(present, axis, keepdims, total.real.dtype) - less
    return total / ops.where(count > 0, count, math.nan)


def _precision(x: Array, dtype: DTypeLike | None) -> tuple[Array, DType]:
    """`x` in at least single precision, and the dtype of its mean."""
    wanted = mean_dtype(x, dtype)
    return for_library(convert(x, wanted, None, None)), wanted


def _lacks_nan(x: Array, dtype: DTypeLike | None) -> bool:
    """Whether the plain reduction will do, which makes no floating copies of integers."""
    return dtype is None and not is_floating(x.dtype)


def nanmean(
    x: ArrayLike,
    /,
    *,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
) -> Array:
    """The mean of the elements that are not NaN, or NaN if all are."""
    if _lacks_nan(x := as_array(x), dtype):
        return statistics.mean(x, axis=axis, keepdims=keepdims)
    values, wanted = _precision(as_array(x), dtype)
    return convert(_average(values, values == values, axis, keepdims, 0), wanted, None, None)


def _variance(values: Array, axis: Axes | None, correction: float, keepdims: bool) -> Array:
    present = values == values
    # The second `where` keeps NaN out of the square, whose derivative would spread it.
    offsets = ops.where(present, values - _average(values, present, axis, True, 0), 0)
    squares = offsets.real**2 + offsets.imag**2 if values.dtype.kind == "c" else offsets**2
    return _average(squares, present, axis, keepdims, float(correction))


def nanvar(
    x: ArrayLike,
    /,
    *,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    correction: float = 0.0,
    keepdims: bool = False,
    ddof: float = 0.0,
) -> Array:
    """`var` of the elements that are not NaN."""
    if _lacks_nan(x := as_array(x), dtype):
        correction = corrected("nanvar", correction, ddof)
        return statistics.var(x, axis=axis, correction=correction, keepdims=keepdims)
    values, wanted = _precision(as_array(x), dtype)
    variance = _variance(values, axis, corrected("nanvar", correction, ddof), keepdims)
    return convert(variance, finfo(wanted).dtype, None, None)


def nanstd(
    x: ArrayLike,
    /,
    *,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    correction: float = 0.0,
    keepdims: bool = False,
    ddof: float = 0.0,
) -> Array:
    """`std` of the elements that are not NaN."""
    if _lacks_nan(x := as_array(x), dtype):
        correction = corrected("nanstd", correction, ddof)
        return statistics.std(x, axis=axis, correction=correction, keepdims=keepdims)
    values, wanted = _precision(as_array(x), dtype)
    variance = _variance(values, axis, corrected("nanstd", correction, ddof), keepdims)
    return convert(safe_sqrt(variance), finfo(wanted).dtype, None, None)
