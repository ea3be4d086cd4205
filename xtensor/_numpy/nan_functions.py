"""Reductions and running totals that skip NaN."""

import math
from typing import Any

from xtensor import _native
from xtensor._namespace.array.conversion import as_wide_float, convert
from xtensor._namespace.common.conditions import holds_anywhere, holds_everywhere
from xtensor._namespace.common.dtypes import is_float8, is_floating
from xtensor._namespace.common.types import Axes
from xtensor._namespace.extra import nan_reductions
from xtensor._namespace.standard.data_type_functions import finfo
from xtensor._native import Array, Primitive, ops, reductions
from xtensor._numpy import statistics
from xtensor._numpy.calls import native
from xtensor._numpy.casting import cast
from xtensor._numpy.folds import (
    ALL,
    MAX,
    MIN,
    PROD,
    SUM,
    Fold,
    fold,
    is_set,
    lenient_axis,
    locate,
    scan,
    selection,
    total_dtype,
)
from xtensor._numpy.operands import NO_VALUE, destination, movable, operand, optional_dtype
from xtensor._numpy.results import into
from xtensor._numpy.statistics import EMPTY_SLICE, NO_FREEDOM, correction_of, warn_if_any

__all__ = [
    "nanargmax",
    "nanargmin",
    "nancumprod",
    "nancumsum",
    "nanmax",
    "nanmean",
    "nanmin",
    "nanprod",
    "nanstd",
    "nansum",
    "nanvar",
]

ALL_NAN = "All-NaN slice encountered"


def _filled(a: Any, value: bool) -> Array:
    x = operand(a)
    return nan_reductions.filled(x, value) if is_floating(x.dtype) else x


def _beaten_by_all(x: Array, how: Fold) -> complex:
    worst = -math.inf if how is MAX else math.inf
    return complex(worst, worst) if x.dtype.kind == "c" else worst


def _extreme(
    how: Fold, a: Any, axis: Any, out: Any, keepdims: Any, initial: Any, where: Any
) -> Any:
    x = operand(a)
    if not is_floating(x.dtype):
        return fold(how, x, axis, None, out, keepdims, initial, where)
    if out is not None:
        destination(out)
    worst = _beaten_by_all(x, how)
    if initial is where is NO_VALUE:
        found = nan_reductions.extreme_in_one_pass(x, worst.real, axis, is_set(keepdims))
        if found is not None:
            return into(out, found)
    missing = ops.isnan(x)
    has_start = initial is not NO_VALUE and initial is not None
    if has_start and initial != initial:
        initial, has_start = worst, False
    result = fold(how, ops.where(missing, worst, x), axis, None, None, keepdims, initial, where)
    # Only a line that gave the filler can be all NaN. The CPU looks first, as that costs no wait.
    if has_start or (x.device.type == "cpu" and not holds_anywhere(result == worst)):
        return into(out, result)
    is_empty = fold(ALL, missing, axis, None, None, keepdims, NO_VALUE, where)
    warn_if_any(is_empty, ALL_NAN)
    return into(out, ops.where(is_empty, math.nan, result))


def _position(
    how: Fold, reduce: "Primitive[..., Array]", a: Any, axis: Any, out: Any, keepdims: Any
) -> Any:
    x = operand(a)
    if is_floating(x.dtype) and x.size:
        missing = ops.isnan(x)
        if holds_anywhere(reductions.all(missing, axis=lenient_axis(x, axis))):
            raise ValueError(ALL_NAN)
        x = ops.where(missing, _beaten_by_all(x, how), x)
    return locate(reduce, x, axis, out, keepdims)


def _present(x: Array, dtype: Any, out: Any, where: Any) -> tuple[Array, Array]:
    """`x` in a dtype that can hold its mean, and a mask of the selected numbers in it."""
    summed, mask = total_dtype(x, dtype, out), selection(x, where)
    if dtype is not None and summed is not None and not is_floating(summed):
        raise TypeError("If a is inexact, then dtype must be inexact")
    if out is not None and not is_floating(out.dtype):
        raise TypeError("If a is inexact, then out must be inexact")
    if summed is not None:
        x = convert(x, summed if is_float8(x.dtype) else _native.result_type((x, summed)))
    return x, x == x if mask is None else (x == x) & mask


def _is_normal(variance: Array) -> bool:
    """Whether no square was lost to overflow or underflow, so that scaling would gain nothing."""
    limits = finfo(variance)
    least = limits.smallest_normal / limits.eps
    return holds_everywhere((variance >= least) & (variance <= limits.max))


def _spread(
    root: bool,
    a: Any,
    axis: Any,
    dtype: Any,
    out: Any,
    ddof: float,
    keepdims: bool,
    where: Any,
    mean: Any,
) -> Any:
    x = operand(a) if dtype is None else movable(a)
    if not is_floating(x.dtype):
        return statistics.spread(root, x, axis, dtype, out, ddof, keepdims, where, mean)
    centre = None if mean is NO_VALUE else operand(mean, x.device)
    own = finfo(x).dtype if dtype is None else optional_dtype(dtype)
    (x, present), axis = _present(x, dtype, out, where), lenient_axis(x, axis)
    freedom = reductions.sum(present, axis=axis, keepdims=keepdims) - ddof
    warn_if_any(freedom <= 0, f"{NO_FREEDOM}.")
    x, divisor = as_wide_float(x), ops.where(freedom > 0, freedom, math.nan)
    result = None
    if centre is not None or x.device.type == "cpu":
        result = statistics.variance_about(x, centre, present, axis, keepdims, None, divisor)
    if result is None or (centre is None and not _is_normal(result)):
        values = ops.where(present, x, False)
        result = nan_reductions.spread_of_present(
            values, present, axis=axis, keepdims=keepdims, correction=ddof, root=root
        )
    elif root:
        result = ops.sqrt(result)
    return into(out, result if out is not None and dtype is None else cast(result, own))


@native
def nansum(
    a: Any,
    axis: Axes | None = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    initial: Any = NO_VALUE,
    where: Any = NO_VALUE,
) -> Any:
    """`sum`, with NaN taken for 0."""
    return fold(SUM, _filled(a, False), axis, dtype, out, keepdims, initial, where)


@native
def nanprod(
    a: Any,
    axis: Axes | None = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    initial: Any = NO_VALUE,
    where: Any = NO_VALUE,
) -> Any:
    """`prod`, with NaN taken for 1."""
    return fold(PROD, _filled(a, True), axis, dtype, out, keepdims, initial, where)


@native
def nancumsum(a: Any, axis: int | None = None, dtype: Any = None, out: Any = None) -> Any:
    """`cumsum`, with NaN taken for 0."""
    return scan(reductions.cumulative_sum, _filled(a, False), axis, dtype, out)


@native
def nancumprod(a: Any, axis: int | None = None, dtype: Any = None, out: Any = None) -> Any:
    """`cumprod`, with NaN taken for 1."""
    return scan(reductions.cumulative_prod, _filled(a, True), axis, dtype, out)


@native
def nanmax(
    a: Any,
    axis: Axes | None = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    initial: Any = NO_VALUE,
    where: Any = NO_VALUE,
) -> Any:
    """The largest element that is not NaN, or NaN if all are."""
    return _extreme(MAX, a, axis, out, keepdims, initial, where)


@native
def nanmin(
    a: Any,
    axis: Axes | None = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    initial: Any = NO_VALUE,
    where: Any = NO_VALUE,
) -> Any:
    """The smallest element that is not NaN, or NaN if all are."""
    return _extreme(MIN, a, axis, out, keepdims, initial, where)


@native
def nanargmax(
    a: Any, axis: int | None = None, out: Any = None, *, keepdims: bool = NO_VALUE
) -> Any:
    """The position of the first largest element. A line of NaN alone is an error."""
    return _position(MAX, reductions.argmax, a, axis, out, keepdims)


@native
def nanargmin(
    a: Any, axis: int | None = None, out: Any = None, *, keepdims: bool = NO_VALUE
) -> Any:
    """The position of the first smallest element. A line of NaN alone is an error."""
    return _position(MIN, reductions.argmin, a, axis, out, keepdims)


@native
def nanmean(
    a: Any,
    axis: Axes | None = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    *,
    where: Any = NO_VALUE,
) -> Any:
    """The mean of the elements that are not NaN, or NaN if all are."""
    x, keepdims = operand(a) if dtype is None else movable(a), is_set(keepdims)
    if not is_floating(x.dtype):
        return statistics.mean(x, axis, dtype, out, keepdims, where=where)
    (x, present), axis = _present(x, dtype, out, where), lenient_axis(x, axis)
    count = reductions.sum(present, axis=axis, keepdims=keepdims)
    warn_if_any(count == 0, EMPTY_SLICE)
    values = as_wide_float(ops.where(present, x, False))
    result = None
    if x.device.type == "cpu":  # where finding an overflow costs less than preventing it
        result = reductions.sum(values, axis=axis, keepdims=keepdims) / count
    if result is None or not holds_everywhere(ops.isfinite(result)):
        result = nan_reductions.mean_of_present(values, present, axis=axis, keepdims=keepdims)
    return into(out, cast(result, x.dtype if dtype is None else optional_dtype(dtype)))


@native
def nanvar(
    a: Any,
    axis: Axes | None = None,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = NO_VALUE,
    *,
    where: Any = NO_VALUE,
    mean: Any = NO_VALUE,
    correction: float = NO_VALUE,
) -> Any:
    """`var` of the elements that are not NaN. It is NaN unless they are more than `ddof`."""
    ddof = correction_of(ddof, correction)
    return _spread(False, a, axis, dtype, out, ddof, is_set(keepdims), where, mean)


@native
def nanstd(
    a: Any,
    axis: Axes | None = None,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = NO_VALUE,
    *,
    where: Any = NO_VALUE,
    mean: Any = NO_VALUE,
    correction: float = NO_VALUE,
) -> Any:
    """`std` of the elements that are not NaN. It is NaN unless they are more than `ddof`."""
    ddof = correction_of(ddof, correction)
    return _spread(True, a, axis, dtype, out, ddof, is_set(keepdims), where, mean)
