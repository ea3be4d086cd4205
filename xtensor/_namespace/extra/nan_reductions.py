"""Reductions that skip NaN."""

import math

from xtensor._core.primitive import primitive
from xtensor._namespace.array.conversion import as_array, as_wide_float, before_cast, convert
from xtensor._namespace.common.conditions import holds_anywhere
from xtensor._namespace.common.dtypes import is_floating
from xtensor._namespace.common.scaling import scale_of, scaled_back, shift_integers
from xtensor._namespace.common.types import ArrayLike, Axes, DType, DTypeLike
from xtensor._namespace.standard import statistical_functions
from xtensor._namespace.standard.data_type_functions import finfo
from xtensor._namespace.standard.statistical_functions import correction_or_ddof, mean_dtype
from xtensor._native import FLOATING, Array, Primitive, ops, reductions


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
    x = x if dtype is None else before_cast(x, dtype)
    return reductions.sum(filled(x, False), axis=axis, keepdims=keepdims, dtype=dtype)


def extreme_in_one_pass(x: Array, worst: float, axis: Axes | None, keepdims: bool) -> Array | None:
    """None where a line may be all NaN, which only the CPU can rule out without a wait."""
    if x.dtype.kind != "f" or not (x.ndim and x.size) or x.device.type != "cpu":
        return None
    reduce = reductions.number_max if worst < 0 else reductions.number_min
    found = reduce(x, axis=axis, keepdims=keepdims)
    return None if holds_anywhere(found == worst) else found


def _extreme(
    reduce: "Primitive[..., Array]", worst: float, x: Array, axis: Axes | None, keepdims: bool
) -> Array:
    if not is_floating(x.dtype):
        return reduce(x, axis=axis, keepdims=keepdims)
    if (quick := extreme_in_one_pass(x, worst, axis, keepdims)) is not None:
        return quick
    missing = ops.isnan(x)
    present = ops.where(missing, complex(worst, worst) if x.dtype.kind == "c" else worst, x)
    found = reduce(present, axis=axis, keepdims=keepdims)
    return ops.where(reductions.all(missing, axis=axis, keepdims=keepdims), math.nan, found)


def nanmax(x: ArrayLike, /, *, axis: Axes | None = None, keepdims: bool = False) -> Array:
    """The largest element that is not NaN, or NaN if all are."""
    return _extreme(reductions.max, -math.inf, as_array(x), axis, keepdims)


def nanmin(x: ArrayLike, /, *, axis: Axes | None = None, keepdims: bool = False) -> Array:
    """The smallest element that is not NaN, or NaN if all are."""
    return _extreme(reductions.min, math.inf, as_array(x), axis, keepdims)


def nanposition(x: Array, extreme: Array, axis: int | None, keepdims: bool) -> Array:
    """Where each line first holds its `nanmax` or `nanmin`, given with the dimensions kept."""
    if holds_anywhere(ops.isnan(extreme)):
        raise ValueError("All-NaN slice encountered")
    return reductions.argmax(x == extreme, axis=axis, keepdims=keepdims)


def count_present(present: Array, axis: Axes | None, dtype: DType, correction: float = 0) -> Array:
    """How many elements of each line are present, less the correction; NaN unless that is > 0."""
    count = reductions.sum(present, axis=axis, keepdims=True, dtype=finfo(dtype).dtype) - correction
    return ops.where(count > 0, count, math.nan)


def scaled_deviations(x: Array, present: Array, axis: Axes | None) -> tuple[Array, Array]:
    """The distances from the mean divided by a scale that keeps sums in range, and that scale."""
    unit = scale_of(x, axis)
    x = x / unit
    count = ops.maximum(reductions.sum(present, axis=axis, keepdims=True, dtype=unit.dtype), 1)
    for _ in range(2):  # the second round takes out what the rounding of the mean left
        x = ops.where(present, x - reductions.sum(x, axis=axis, keepdims=True) / count, 0)
    return x, unit


@primitive("nanmean", "reduce", FLOATING)
def mean_of_present(x: Array, present: Array, *, axis: Axes | None, keepdims: bool) -> Array:
    """The mean of the `present` elements. `x` must be 0 elsewhere.

    It is a primitive so that layers do not see the scaling, which could overflow for them.
    """
    unit = scale_of(x, axis)
    total = reductions.sum(x / unit, axis=axis, keepdims=True)
    mean = total / count_present(present, axis, x.dtype)
    return scaled_back(mean, unit, axis, keepdims)


@primitive("nanvar", "reduce", FLOATING)
def spread_of_present(
    x: Array, present: Array, *, axis: Axes | None, keepdims: bool, correction: float, root: bool
) -> Array:
    """The same for the variance, or with `root` the standard deviation."""
    x, unit = scaled_deviations(x, present, axis)
    squares = x.real**2 + x.imag**2 if x.dtype.kind == "c" else x**2
    sum_of_squares = reductions.sum(squares, axis=axis, keepdims=True)
    variance = sum_of_squares / count_present(present, axis, x.dtype, correction)
    return scaled_back(ops.sqrt(variance) if root else variance * unit, unit, axis, keepdims)


def _values_and_mask(x: ArrayLike, dtype: DTypeLike | None) -> tuple[Array, Array, DType]:
    """`x` widened and with 0 for NaN, a mask of the rest, and its mean's dtype."""
    x = as_array(x)
    wanted = mean_dtype(x, dtype)
    values = as_wide_float(convert(x, wanted))
    present = values == values
    return ops.where(present, values, 0), present, wanted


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
    if _lacks_nan(x := before_cast(x, dtype), dtype):
        return statistical_functions.mean(x, axis=axis, keepdims=keepdims)
    values, present, wanted = _values_and_mask(x, dtype)
    return convert(mean_of_present(values, present, axis=axis, keepdims=keepdims), wanted)


def _nan_spread(
    x: ArrayLike,
    axis: Axes | None,
    dtype: DTypeLike | None,
    correction: float,
    keepdims: bool,
    *,
    root: bool,
) -> Array:
    if _lacks_nan(x := before_cast(x, dtype), dtype):
        if root:
            return statistical_functions.std(x, axis=axis, correction=correction, keepdims=keepdims)
        return statistical_functions.var(x, axis=axis, correction=correction, keepdims=keepdims)
    values, present, wanted = _values_and_mask(shift_integers(x, axis), dtype)
    spread = spread_of_present(
        values, present, axis=axis, keepdims=keepdims, correction=correction, root=root
    )
    return convert(spread, finfo(wanted).dtype)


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
    correction = correction_or_ddof("nanvar", correction, ddof)
    return _nan_spread(x, axis, dtype, correction, keepdims, root=False)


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
    correction = correction_or_ddof("nanstd", correction, ddof)
    return _nan_spread(x, axis, dtype, correction, keepdims, root=True)
