"""Choosing the edges of a histogram's bins.

The rules for a bin's width work on NumPy's scalars, in NumPy's order. The range is often a whole
number of widths, and then a last bit decides how many bins there are.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._namespace.common.conditions import holds_anywhere
from xtensor._namespace.common.dtypes import floating_dtype, is_floating
from xtensor._namespace.common.types import PYTHON_SCALARS
from xtensor._namespace.standard.statistical_functions import std
from xtensor._native import Array, reductions
from xtensor._numpy.bin_counts import counts_in_sorted
from xtensor._numpy.casting import warn
from xtensor._numpy.operands import operand
from xtensor._numpy.quantiles import percentile
from xtensor._numpy.ranges import linspace

# Each end is an Array, or a Python number, which does not widen the edges.
Ends = tuple[Any, Any]


def _on_host(value: Any) -> Any:
    return value.dtype.type(value.item()) if isinstance(value, Array) else value


def _distance(ends: Ends) -> Any:
    """The last end less the first, which for integers does not wrap."""
    first, last = map(_on_host, ends)
    if all(isinstance(end, int | np.integer) for end in (first, last)):
        return np.float64(int(last) - int(first))
    return last - first


def _extent(x: Array) -> Any:
    return _distance((reductions.min(x), reductions.max(x)))


def _sqrt(x: Array, ends: Ends) -> Any:
    return _extent(x) / np.sqrt(x.size)


def _sturges(x: Array, ends: Ends) -> Any:
    return _extent(x) / (np.log2(x.size) + 1)


def _rice(x: Array, ends: Ends) -> Any:
    return _extent(x) / (2 * x.size ** (1 / 3))


def _scott(x: Array, ends: Ends) -> Any:
    return (24 * math.sqrt(math.pi) / x.size) ** (1 / 3) * _on_host(std(x))


def _freedman_diaconis(x: Array, ends: Ends) -> Any:
    lower, upper = percentile(x, [25, 75])
    return 2 * _on_host(upper - lower) * x.size ** (-1 / 3)


def _doane(x: Array, ends: Ends) -> Any:
    """Sturges's rule, with more bins for skewed data."""
    n = x.size
    if n <= 2 or not (deviation := std(x)) > 0:
        return 0
    skewness = reductions.mean(((x - reductions.mean(x)) / deviation) ** 3).item()
    error = math.sqrt(6 * (n - 2) / ((n + 1) * (n + 3)))
    return _extent(x) / (1 + np.log2(n) + np.log2(1 + abs(skewness) / error))


def _stone(x: Array, ends: Ends) -> Any:
    """The width with the least squared error, as leaving one out estimates it."""
    n, extent = x.size, _extent(x)
    if not extent:
        return 0
    ordered = _native.sort(x, axis=0)

    def risk(count: int) -> Any:
        shares = counts_in_sorted(ordered, _equal_bins(x, ends, count)) / n
        squares = reductions.sum(shares * shares).item()
        return (2 - (n + 1) * squares) / (extent / count)

    most = max(100, math.isqrt(n))
    best = min(range(1, most + 1), key=risk)
    if best == most:
        warn("The number of bins estimated may be suboptimal.")
    return extent / best


def _auto(x: Array, ends: Ends) -> Any:
    """The narrower of two rules, but outliers do not make the bins ever more."""
    return min(max(_freedman_diaconis(x, ends), _sqrt(x, ends) / 2), _sturges(x, ends))


_WIDTHS: dict[str, Callable[[Array, Ends], Any]] = {
    "auto": _auto,
    "doane": _doane,
    "fd": _freedman_diaconis,
    "rice": _rice,
    "scott": _scott,
    "sqrt": _sqrt,
    "stone": _stone,
    "sturges": _sturges,
}


def outer_edges(x: Array, limits: Any) -> Ends:
    """The given limits, or else the extremes of `x`, moved apart if they are equal."""
    if limits is not None:
        first, last = (e if type(e) in PYTHON_SCALARS else operand(e, x.device) for e in limits)
    else:
        first, last = (reductions.min(x), reductions.max(x)) if x.size else (0, 1)
    low, high = (end.item() if isinstance(end, Array) else end for end in (first, last))
    if low > high:
        raise ValueError(f"max must be larger than min in range parameter, not {low} and {high}")
    if not (math.isfinite(low) and math.isfinite(high)):
        source = "autodetected" if limits is None else "supplied"
        raise ValueError(f"{source} range of [{low}, {high}] is not finite")
    return (first - 0.5, last + 0.5) if low == high else (first, last)


def _estimated_count(x: Array, ends: Ends, rule: str) -> int:
    width = _WIDTHS[rule](x, ends) if x.size else 0
    if not width:
        return 1
    return math.ceil(float(_distance(ends) / (max(width, 1) if x.dtype.kind in "iu" else width)))


def _equal_bins(x: Array, ends: Ends, count: int) -> Array:
    dtype = floating_dtype(_native.result_type((x, *ends)))
    edges: Array = linspace(*ends, count + 1, dtype=dtype, device=x.device)
    if holds_anywhere(edges[:-1] >= edges[1:]):
        raise ValueError(f"Too many bins for data range: {count} would leave some without width")
    return edges


def count_or_edges(x: Array, bins: Any, name: str = "bins") -> int | Array:
    """The checked number of bins, or their edges."""
    given = bins if type(bins) is int else operand(bins, x.device)
    if isinstance(given, int) or not given.ndim:
        if given < 1:
            raise ValueError(f"`{name}` must be positive, when an integer")
        if not isinstance(given, int) and is_floating(given.dtype):
            raise TypeError(f"`{name}` must be an integer, a string, or an array")
        return int(given)
    if given.ndim > 1:
        raise ValueError(f"`{name}` must be 1d, when an array, but has shape {given.shape}")
    if holds_anywhere(given[:-1] > given[1:]):
        raise ValueError(f"`{name}` must increase monotonically, when an array")
    return given


def edges_for(x: Array, bins: Any, limits: Any, is_weighted: bool) -> Array:
    """The edges that NumPy's options `bins` and `range` ask for."""
    if not isinstance(bins, str):
        given = count_or_edges(x, bins)
        return given if isinstance(given, Array) else _equal_bins(x, outer_edges(x, limits), given)
    if bins not in _WIDTHS:
        raise ValueError(f"{bins!r} is not a valid estimator for `bins`: {', '.join(_WIDTHS)} are")
    if is_weighted:
        raise TypeError("the number of bins cannot be estimated for weighted data")
    ends = outer_edges(x, limits)
    inside = x if limits is None else x[(x >= ends[0]) & (x <= ends[1])]
    return _equal_bins(x, ends, _estimated_count(_native.as_constant(inside), ends, bins))
