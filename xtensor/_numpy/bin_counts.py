"""Counting values between edges. A bin holds its left edge, and the last one also its right.

A value's place is its bin counted from 1, or 0 or `edges.size` if it is outside the edges.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from xtensor import _native
from xtensor._namespace.array.conversion import as_wide_float, beside, convert
from xtensor._namespace.common.dtypes import is_floating
from xtensor._namespace.common.slabs import slabs
from xtensor._namespace.standard.data_types import float64, int64
from xtensor._native import Array, ops

# For up to this many values, one search takes less time than the quicker ways take to set up.
_FEW = 4096


class Bins(NamedTuple):
    edges: Array
    are_equal: bool


def _searched(edges: Array, x: Array) -> Array:
    return _native.searchsorted(edges, x, right=True) - (x == edges[-1])


def _computed(first: float, scale: float, bounds: Array, x: Array) -> Array:
    """Arithmetic finds the place or one next to it, and the edges themselves then decide."""
    x = convert(x, bounds.dtype)
    guess = (convert(x, float64) - first) * scale + 1
    guess = ops.where(guess > 0, ops.minimum(guess, bounds.size - 2), 0)  # NaN goes to place 0
    places = _native.astype(guess, dtype=int64)
    low, high = (_native.gather(b, places, axis=0, trusted=True) for b in (bounds, bounds[1:]))
    return places - (x < low) + (x >= high)


def _placer(x: Array, bins: Bins) -> Callable[[Array], Array]:
    edges = _native.as_constant(bins.edges)
    if bins.are_equal and x.size > _FEW:
        first, last = edges[0].item(), edges[-1].item()
        if last > first and 0 < (scale := (edges.size - 1) / (last - first)) < math.inf:
            edges = as_wide_float(convert(edges, _native.result_type((x, edges))))
            # No value is below or beyond NaN.
            never, end = beside(x, [math.nan], edges.dtype), ops.nextafter(edges[-1:], math.inf)
            bounds = _native.concat(never, edges[:-1], end, never, axis=0)
            return partial(_computed, first, scale, bounds)
    return partial(_searched, edges)


def totals_in_grid(columns: Sequence[Array], grid: Sequence[Bins], weights: Array | None) -> Array:
    """The number or weight of the points in each cell, as a view."""
    shape, device = [bins.edges.size + 1 for bins in grid], columns[0].device
    is_whole = weights is None or not is_floating(weights.dtype)
    dtype = int64 if is_whole else _native.result_type((weights, float64))
    totals = _native.full(shape=math.prod(shape), value=0, dtype=dtype, device=device)
    columns = [_native.as_constant(x) for x in columns]
    placers = list(map(_placer, columns, grid))
    # Each slab copies the totals, so a grid larger than the sample takes it in one piece.
    for key in slabs(columns[0].shape, device) if totals.size < columns[0].size else [(...,)]:
        cells = placers[0](columns[0][key])
        for axis in range(1, len(shape)):
            cells = cells * shape[axis] + placers[axis](columns[axis][key])
        addends = 1 if weights is None else weights[key]
        totals = _native.accumulate(totals, addends, cells, axis=0, op="sum", trusted=True)
    return totals.reshape(shape)[(slice(1, -1),) * len(shape)]


def counts_in_sorted(ordered: Array, edges: Array) -> Array:
    starts = _native.searchsorted(ordered, edges[:-1], right=False)
    ends = _native.concat(starts, _native.searchsorted(ordered, edges[-1:], right=True), axis=0)
    return ends[1:] - starts


def totals_in_bins(x: Array, bins: Bins, weights: Array | None) -> Array:
    """The number of the values in each bin, or their weight in its own dtype."""
    if bins.edges.size < 2:
        return _native.empty(
            shape=0, dtype=int64 if weights is None else weights.dtype, device=x.device
        )
    if weights is None and not bins.are_equal and x.size > _FEW:
        return counts_in_sorted(_native.sort(_native.as_constant(x), axis=0), bins.edges)
    totals = totals_in_grid([x], [bins], weights)
    return _native.astype(totals, dtype=int64 if weights is None else weights.dtype)
