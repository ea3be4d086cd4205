"""Reductions that skip NaN."""

import math

from xtensor import _native
from xtensor._namespace.conversion import as_array, convert
from xtensor._namespace.data_types import floating_dtype, is_floating
from xtensor._namespace.library import for_library
from xtensor._namespace.statistics import narrowed
from xtensor._namespace.types import ArrayLike, Axes, DType, DTypeLike
from xtensor._native import Array, Primitive, ops


def nansum(
    x: ArrayLike,
    /,
    *,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
) -> Array:
    """The sum of the elements that are not NaN."""
    x = as_array(x)
    return _native.sum(ops.where(ops.isnan(x), False, x), axis, keepdims, dtype)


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


def _average(
    values: Array, present: Array, axis: Axes | None, keepdims: bool, less: float
) -> Array:
    total = _native.sum(ops.where(present, values, 0), axis, keepdims, None)
    count = _native.sum(present, axis, keepdims, total.real.dtype) - less
    return total / ops.where(count > 0, count, math.nan)


def _precision(x: Array, dtype: DTypeLike | None) -> tuple[Array, DType]:
    """`x` in at least single precision, and the dtype of its mean."""
    wanted = floating_dtype(x.dtype) if dtype is None else _native.as_dtype(dtype)
    if not is_floating(wanted):
        raise TypeError(f"the dtype of a mean or variance must be floating, not {wanted}")
    return for_library(convert(x, wanted, None, None)), wanted


def nanmean(
    x: ArrayLike,
    /,
    *,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
) -> Array:
    """The mean of the elements that are not NaN, or NaN if all are."""
    values, wanted = _precision(as_array(x), dtype)
    return convert(_average(values, values == values, axis, keepdims, 0), wanted, None, None)


def _variance(x: Array, axis: Axes | None, correction: float, keepdims: bool) -> Array:
    values = for_library(x)
    present = values == values
    # The second `where` keeps NaN out of the square, whose derivative would spread it.
    offsets = ops.where(present, values - _average(values, present, axis, True, 0), 0)
    squares = offsets.real**2 + offsets.imag**2 if x.dtype.kind == "c" else offsets**2
    return _average(squares, present, axis, keepdims, float(correction))


def nanvar(
    x: ArrayLike, /, *, axis: Axes | None = None, correction: float = 0.0, keepdims: bool = False
) -> Array:
    """`var` of the elements that are not NaN."""
    x = as_array(x)
    return narrowed(_variance(x, axis, correction, keepdims), x)


def nanstd(
    x: ArrayLike, /, *, axis: Axes | None = None, correction: float = 0.0, keepdims: bool = False
) -> Array:
    """`std` of the elements that are not NaN."""
    x = as_array(x)
    return narrowed(ops.sqrt(_variance(x, axis, correction, keepdims)), x)
