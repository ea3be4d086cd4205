"""Means and variances."""

import math
from typing import Any

from xtensor import _native
from xtensor._namespace.array.conversion import as_result, as_wide_float, convert
from xtensor._namespace.common.arguments import distinct_axes, require_option
from xtensor._namespace.common.conditions import holds_anywhere, holds_everywhere
from xtensor._namespace.common.dtypes import floating_dtype, is_floating, widened
from xtensor._namespace.common.types import Axes, DType
from xtensor._namespace.standard import statistical_functions
from xtensor._namespace.standard.data_type_functions import finfo
from xtensor._namespace.standard.data_types import float64
from xtensor._native import Array, ops, reductions
from xtensor._numpy.calls import native
from xtensor._numpy.casting import cast, warn
from xtensor._numpy.folds import is_set, selection, total_dtype, without_imaginary
from xtensor._numpy.operands import NO_VALUE, Declined, movable, operand, operands, optional_dtype
from xtensor._numpy.results import into

__all__ = ["average", "mean", "std", "var"]

EMPTY_SLICE = "Mean of empty slice"
NO_FREEDOM = "Degrees of freedom <= 0 for slice"


def warn_if_any(flags: Array | bool, message: str) -> None:
    """Warn if some flag is set. No other device than the CPU is waited for to find that out."""
    if isinstance(flags, Array):
        flags = flags.device.type == "cpu" and holds_anywhere(flags)
    if flags:
        warn(message)


def _count(x: Array, mask: Array | None, axis: Any, keepdims: bool) -> Array | int:
    if mask is None:
        return math.prod([x.shape[i] for i in distinct_axes("mean", axis, x.ndim)])
    return reductions.sum(mask, axis=axis, keepdims=keepdims)


def _quotient(
    x: Array, mask: Array | None, axis: Any, keepdims: bool, dtype: DType, divisor: Any
) -> Array:
    """The sum in `dtype` of the selected elements, over `divisor` and again in that dtype."""
    x = without_imaginary(x if mask is None else ops.where(mask, x, False), dtype)
    total = reductions.sum(x, axis=axis, keepdims=keepdims, dtype=widened(dtype))
    return convert(total / divisor, dtype)


def _operand_and_dtype(a: Any, dtype: Any, out: Any) -> tuple[Array, DType]:
    """The elements, and the dtype that they are summed in. A dtype makes float8 computable."""
    x = operand(a) if dtype is None else movable(a)
    summed = total_dtype(x, dtype, out)
    if dtype is None or summed is None:
        return x, summed if summed is not None and is_floating(x.dtype) else floating_dtype(x.dtype)
    return x if x.dtype.name in _native.COMPUTABLE else convert(x, summed), summed


@native
def mean(
    a: Any,
    axis: Axes | None = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    *,
    where: Any = NO_VALUE,
) -> Any:
    """The arithmetic mean of the selected elements, or NaN of none. Integers give float64."""
    if dtype is out is None and where is NO_VALUE and (a := operand(a)).size:
        return reductions.mean(a, axis=axis, keepdims=keepdims is not NO_VALUE and keepdims)
    x, dtype = _operand_and_dtype(a, dtype, out)
    mask, keepdims = selection(x, where), is_set(keepdims)
    count = _count(x, mask, axis, keepdims)
    warn_if_any(count == 0, EMPTY_SLICE)
    if mask is None and dtype == floating_dtype(x.dtype):
        return into(out, reductions.mean(x, axis=axis, keepdims=keepdims))
    return into(out, _quotient(x, mask, axis, keepdims, dtype, count))


def correction_of(ddof: Any, correction: Any) -> float:
    """What is taken from the count, under either of its names."""
    if correction is not NO_VALUE:
        if ddof != 0:
            raise ValueError("ddof and correction can't be provided simultaneously.")
        ddof = correction
    if type(ddof) is not int and operand(ddof).ndim:
        raise Declined  # one for each result, which NumPy allows without saying so
    require_option("var", ddof)
    return float(ddof)


def variance_about(
    x: Array,
    centre: Array | None,
    mask: Array | None,
    axis: Any,
    keepdims: bool,
    dtype: DType | None,
    divisor: Any,
) -> Array:
    """The summed squared distances from `centre`, or else from the mean, over `divisor`."""
    own = floating_dtype(x.dtype if centre is None else _native.result_type((x, centre)))
    x = as_wide_float(x) if dtype is None or is_floating(x.dtype) else x
    if centre is None:
        count = _count(x, mask, axis, True)
        centre = _quotient(x, mask, axis, True, x.dtype if dtype is None else dtype, count)
    # What is left out is cleared before it is squared, so that no NaN reaches a gradient.
    offsets = x - centre if mask is None else ops.where(mask, x - centre, False)
    parts = (offsets.real, offsets.imag) if offsets.dtype.kind == "c" else (offsets,)
    first, *others = (part * part for part in parts)
    dtype = finfo(own).dtype if dtype is None else dtype
    return _quotient(sum(others, first), None, axis, keepdims, dtype, divisor)


def spread(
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
    plain: Any = statistical_functions.std if root else statistical_functions.var
    if dtype is out is None and where is mean is NO_VALUE and not ddof and (a := operand(a)).size:
        return plain(a, axis=axis, keepdims=keepdims)
    x, summed = _operand_and_dtype(a, dtype, out)
    dtype, mask = optional_dtype(dtype), selection(x, where)
    centre = None if mean is NO_VALUE or mean is None else operand(mean, x.device)
    freedom = _count(x, mask, axis, keepdims) - ddof
    warn_if_any(freedom <= 0, NO_FREEDOM)
    is_plain = mask is centre is None and is_floating(summed)
    if is_plain and freedom > 0 and (summed.kind == "c" or x.dtype.kind != "c"):
        x = convert(x, _native.result_type((x, summed))) if is_floating(x.dtype) else x
        return into(out, cast(plain(x, axis=axis, keepdims=keepdims, correction=ddof), dtype))
    divisor = ops.maximum(freedom, 0) if isinstance(freedom, Array) else max(freedom, 0)
    variance = variance_about(x, centre, mask, axis, keepdims, dtype, divisor)
    return into(out, convert(ops.sqrt(variance), variance.dtype) if root else variance)


@native
def var(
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
    """The summed squared distances from the mean, over `N - ddof`.

    `mean` gives a mean that is already known, with its axes kept. `correction` is `ddof` too.
    """
    ddof = correction_of(ddof, correction)
    return spread(False, a, axis, dtype, out, ddof, is_set(keepdims), where, mean)


@native
def std(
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
    """The square root of `var`."""
    ddof = correction_of(ddof, correction)
    return spread(True, a, axis, dtype, out, ddof, is_set(keepdims), where, mean)


def aligned_weights(x: Array, weights: Array, axes: tuple[int, ...] | None) -> Array:
    """Weights of x's shape, or of its extents along `axes`, as an array that broadcasts to it."""
    if weights.shape == x.shape:
        return weights
    if axes is None:
        raise TypeError("Axis must be specified when shapes of a and weights differ.")
    if weights.shape != tuple([x.shape[i] for i in axes]):
        raise ValueError(
            "Shape of weights must be consistent with shape of a along specified axis: "
            f"{weights.shape} does not fit the axes {axes} of {x.shape}"
        )
    turned = _native.permute_dims(weights, axes=sorted(range(len(axes)), key=axes.__getitem__))
    return turned.reshape([n if i in axes else 1 for i, n in enumerate(x.shape)])


@native
def average(
    a: Any,
    axis: Axes | None = None,
    weights: Any = None,
    returned: bool = False,
    *,
    keepdims: bool = NO_VALUE,
) -> Any:
    """The weighted mean, and with `returned` also the sum of the weights."""
    x, *given = operands(a) if weights is None else operands(a, weights)
    axes, keepdims = (
        None if axis is None else distinct_axes("average", axis, x.ndim),
        is_set(keepdims),
    )
    if weights is None:
        result = mean(x, axes, keepdims=keepdims)
        if not returned:
            return result
        count = _count(x, None, axes, keepdims)
        total = _native.full(shape=(), value=count, dtype=result.dtype, device=x.device)
    else:
        shares = aligned_weights(x, given[0], axes)
        dtype = _native.result_type((x, shares) if is_floating(x.dtype) else (x, shares, float64))
        shares = convert(shares, widened(dtype))
        total = reductions.sum(shares, axis=axes, keepdims=keepdims)
        if not holds_everywhere(total):
            raise ZeroDivisionError("average: the weights sum to zero, and cannot be normalized")
        result = convert(reductions.sum(x * shares, axis=axes, keepdims=keepdims) / total, dtype)
    if not returned:
        return result
    return result, as_result(
        _native.astype(_native.broadcast_to(total, shape=result.shape), dtype=result.dtype)
    )
