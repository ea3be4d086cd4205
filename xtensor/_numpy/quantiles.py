"""Medians and quantiles, also of the elements that are not NaN."""

from typing import Any, NamedTuple

from xtensor import _native
from xtensor._namespace.array.conversion import as_result, convert
from xtensor._namespace.common.arguments import distinct_axes
from xtensor._namespace.common.conditions import holds_anywhere, holds_everywhere
from xtensor._namespace.common.dtypes import floating_dtype, is_floating, is_half
from xtensor._namespace.common.types import Axes
from xtensor._namespace.extra.quantiles import lines_over
from xtensor._namespace.extra.unstable_orders import is_arranged_by_numpy, partition
from xtensor._namespace.standard.data_types import float64, int64
from xtensor._native import Array, ops, reductions
from xtensor._numpy.calls import native
from xtensor._numpy.casting import warn
from xtensor._numpy.folds import is_set
from xtensor._numpy.nan_functions import ALL_NAN, nanmean
from xtensor._numpy.operands import NO_VALUE, destination, device_among, operand
from xtensor._numpy.quantile_methods import PICKING, RULES, interpolate
from xtensor._numpy.results import into
from xtensor._numpy.sorting import sorted_along
from xtensor._numpy.statistics import aligned_weights, mean

__all__ = ["median", "nanmedian", "nanpercentile", "nanquantile", "percentile", "quantile"]

# From this length on, a partition finds one pair of neighbours sooner than a sort does.
_LONG = 2048


class _Lines(NamedTuple):
    """A matrix with a row for each result, and how many elements of each row count."""

    elements: Array
    counts: Array | int
    shape: list[int]


def _lines(x: Array, axes: tuple[int, ...], keepdims: Any, skips_nan: bool) -> _Lines:
    elements, shape = lines_over(x, axes, is_set(keepdims))
    if not (skips_nan and is_floating(x.dtype)):
        return _Lines(elements, elements.shape[1], shape)
    counts = reductions.sum(elements == elements, axis=1)
    if x.device.type == "cpu" and holds_anywhere(is_empty := counts == 0):  # no GPU is waited for
        for _ in range(1 if _native.has_layers(is_empty) else int(reductions.sum(is_empty))):
            warn(ALL_NAN)
    return _Lines(elements, ops.maximum(counts, 1)[None], shape)


def _at(columns: Array, positions: Array | int) -> Array:
    if isinstance(positions, int):
        return columns[positions : positions + 1]
    return _native.take_along_axis(columns, positions, axis=0, trusted=True)


def _neighbours(lines: _Lines, below: Any, above: Any) -> tuple[Array, Array]:
    """The elements of these ranks, which are at most 1 apart, with a column for each line.

    Both are NaN for a line in which a NaN counts.
    """
    x, length = lines.elements, lines.elements.shape[1]
    is_single = isinstance(above, int) or above.size == 1
    if length >= _LONG and is_single and x.dtype.kind != "c" and is_arranged_by_numpy(x):
        rank = above if isinstance(above, int) else above.item()
        parted = partition(x, kth=(rank,))
        low = high = parted[None, :, rank]
        if below < rank:
            low = reductions.max(parted[:, :rank], axis=1)[None]
        last = reductions.max(parted[:, rank:], axis=1)
    else:
        ordered = sorted_along(x, 1).T
        low, high, last = _at(ordered, below), _at(ordered, above), ordered[-1]
    if isinstance(lines.counts, Array) or not is_floating(x.dtype):
        return low, high
    spoilt = ops.isnan(last)
    return ops.where(spoilt, last, low), ops.where(spoilt, last, high)


def _shaped(values: Array, shape: list[int]) -> Array:
    return as_result(_native.reshape(values, shape=shape, copy=True))


def _median(a: Any, axis: Any, out: Any, keepdims: Any, skips_nan: bool) -> Any:
    x = operand(a)
    if out is not None:
        destination(out)
    axes = distinct_axes("median", axis, x.ndim)
    if not x.size:
        return (nanmean if skips_nan else mean)(x, axes, out=out, keepdims=keepdims)
    lines = _lines(x, axes, keepdims, skips_nan)
    counts = lines.counts
    low, high = _neighbours(lines, (counts - 1) // 2, counts // 2)
    middle = reductions.mean(_native.concat(low, high, axis=0), axis=0)
    return into(out, _shaped(middle, lines.shape))


def _fractions(q: Any, given: Array, whole: int) -> Array:
    """The checked `q` as fractions. Integers stay integers where they are not divided."""
    if given.ndim > 2:
        raise ValueError(f"q must be a scalar or 1d, but has shape {given.shape}")
    if given.dtype.kind == "c":
        raise TypeError(f"q must be real, not {given.dtype}")
    # A Python number is checked without a wait for the device.
    is_number = isinstance(q, int | float)
    if not (0 <= q <= whole if is_number else holds_everywhere((given >= 0) & (given <= whole))):
        name = "Quantiles" if whole == 1 else "Percentiles"
        raise ValueError(f"{name} must be in the range [0, {whole}]")
    return given if whole == 1 else given / whole


def _by_rule(lines: _Lines, q: Array, method: str, is_weak: bool) -> Array:
    """A row of quantiles for each fraction in the column `q`."""
    x, counts = lines.elements, lines.counts
    picks = method in PICKING or (method == "linear" and not is_floating(q.dtype))
    q = convert(q, floating_dtype(q.dtype))
    dtype = _native.result_type((x, 1.0 if is_weak else q))
    if is_half(q.dtype) and x.shape[1] > 256:  # whose positions it cannot tell apart
        q = convert(q, float64)
    position = RULES[method](convert(counts, q.dtype) if isinstance(counts, Array) else counts, q)
    whole = ops.floor(position)
    rank = _native.astype(whole, dtype=int64)
    below = ops.clip(rank, 0, counts - 1)
    if picks:
        return _neighbours(lines, below, below)[0]
    low, high = _neighbours(lines, below, ops.clip(rank + 1, 0, counts - 1))
    return interpolate(low, high, position - whole, dtype if is_floating(dtype) else float64)


def _by_weight(lines: _Lines, q: Array, weights: Array) -> Array:
    """The first elements at which the share of the weights reaches `q`, and is not 0."""
    x, skips_nan = lines.elements.T, isinstance(lines.counts, Array)
    order = _native.argsort(x, axis=0)
    ordered, weights = _at(x, order), _at(_native.as_constant(weights).T, order)
    if skips_nan:
        # A line of NaN alone keeps a weight, so that it gives NaN and no error.
        weights = ops.where(ops.isnan(ordered), ops.isnan(ordered[0]), weights)
    shares = reductions.cumulative_sum(weights, axis=0, dtype=float64)
    shares = shares / shares[-1]
    if holds_anywhere(ops.isnan(shares[-1])):
        raise ValueError("Weights included NaN, inf or were all zero.")
    shares = convert(shares, floating_dtype(q.dtype))
    found = _native.full(shape=(len(q), x.shape[1]), value=0, dtype=int64, device=x.device)
    remaining = len(x)
    while half := remaining // 2:
        probes = _at(shares, found + (half - 1))
        found = found + half * ((probes < q) | (probes == 0))
        remaining -= half
    values = _at(ordered, found)
    return values if skips_nan else ops.where(ops.isnan(ordered[-1]), ordered[-1], values)


def _quantile(
    a: Any,
    q: Any,
    axis: Any,
    out: Any,
    method: str,
    keepdims: Any,
    weights: Any,
    *,
    whole: int,
    skips_nan: bool,
) -> Any:
    device = device_among((a, q, weights))
    x, given = operand(a, device), operand(q, device)
    weights = None if weights is None else operand(weights, device)
    if out is not None:
        destination(out)
    if x.dtype.kind == "c":
        raise TypeError(f"a must be an array of real numbers, not {x.dtype}")
    fractions, axes = _fractions(q, given, whole), distinct_axes("quantile", axis, x.ndim)
    if weights is not None:
        if method != "inverted_cdf":
            raise ValueError(f"Only method 'inverted_cdf' supports weights. Got: {method}.")
        weights = aligned_weights(x, weights, None if axis is None else axes)
        if holds_anywhere(weights < 0):
            raise ValueError("Weights must be non-negative.")
    if method not in RULES:
        raise ValueError(f"{method!r} is not a valid method. Use one of: {', '.join(RULES)}")
    if skips_nan and not x.size:
        return nanmean(x, axes, out=out, keepdims=keepdims)
    lines, column = _lines(x, axes, keepdims, skips_nan), fractions.reshape(fractions.size, 1)
    if not lines.elements.shape[1]:
        raise IndexError(f"there is no quantile of no elements, and the shape is {x.shape}")
    if weights is None:
        values = _by_rule(lines, column, method, type(q) in (int, float))
    else:
        weights = _native.broadcast_to(weights, shape=x.shape)
        values = _by_weight(lines, column, lines_over(weights, axes, False)[0])
    result = _shaped(values, [*fractions.shape, *lines.shape])
    if out is None or method in PICKING:
        return into(out, result)
    # NumPy interpolates with ufuncs, which broadcast to their output.
    return into(
        out, _native.broadcast_to(result, shape=out.shape), "unsafe" if skips_nan else "same_kind"
    )


@native
def median(
    a: Any,
    axis: Axes | None = None,
    out: Any = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Any:
    """The middle element, or the mean of the middle two. It is NaN if any element is."""
    return _median(a, axis, out, keepdims, False)


@native
def nanmedian(
    a: Any,
    axis: Axes | None = None,
    out: Any = None,
    overwrite_input: bool = False,
    keepdims: bool = NO_VALUE,
) -> Any:
    """`median` of the elements that are not NaN."""
    return _median(a, axis, out, keepdims, True)


@native
def quantile(
    a: Any,
    q: Any,
    axis: Axes | None = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
) -> Any:
    """The values at fractions `q` of the way through the sorted elements; NaN if any element is.

    The axes of `q` come first in the result. Only the method "inverted_cdf" takes `weights`.
    """
    return _quantile(a, q, axis, out, method, keepdims, weights, whole=1, skips_nan=False)


@native
def percentile(
    a: Any,
    q: Any,
    axis: Axes | None = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
) -> Any:
    """`quantile`, with `q` in percent."""
    return _quantile(a, q, axis, out, method, keepdims, weights, whole=100, skips_nan=False)


@native
def nanquantile(
    a: Any,
    q: Any,
    axis: Axes | None = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = NO_VALUE,
    *,
    weights: Any = None,
) -> Any:
    """`quantile` of the elements that are not NaN."""
    return _quantile(a, q, axis, out, method, keepdims, weights, whole=1, skips_nan=True)


@native
def nanpercentile(
    a: Any,
    q: Any,
    axis: Axes | None = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = NO_VALUE,
    *,
    weights: Any = None,
) -> Any:
    """`percentile` of the elements that are not NaN."""
    return _quantile(a, q, axis, out, method, keepdims, weights, whole=100, skips_nan=True)
