"""Counting values between edges. A bin holds its left edge, and the last one also its right.

A value's place is its bin counted from 1, or 0 or `edges.size` if it is outside the edges.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

from xtensor import _native
from xtensor._namespace.array.conversion import convert
from xtensor._namespace.common.dtypes import is_floating
from xtensor._namespace.common.slabs import slabs
from xtensor._namespace.standard.creation_functions import arange
from xtensor._namespace.standard.data_types import float64, int64
from xtensor._native import Array, ops, reductions

# For up to this many values, one search takes less time than the quicker ways take to set up.
_FEW = 4096


def _searched(edges: Array, x: Array) -> Array:
    return _native.searchsorted(edges, x, right=True) - (x == edges[-1])


def _by_arithmetic(edges: Array) -> Callable[[Array], Array] | None:
    """A function that places values without a search, if the edges are about evenly spaced.

    Arithmetic finds an edge next to the value, and a comparison says on which side that lies.
    """
    count, first, last = edges.size - 1, edges[0].item(), edges[-1].item()
    if not -(2**53) < first < last < 2**53:  # beyond which float64 would round integers
        return None
    scale = count / (last - first)
    origin = first - 0.5 / scale

    def nearest_edge(x: Array) -> Array:
        guess = (convert(x, float64) - origin) * scale
        return _native.astype(ops.where(guess > 0, ops.minimum(guess, count), 0), dtype=int64)

    # The guess rises with the value. So if each edge finds itself, all between find a neighbour.
    if reductions.any(nearest_edge(edges) != arange(count + 1, device=edges.device)):
        return None
    edges = convert(edges, float64)
    bounds = _native.concat(edges[:-1], ops.nextafter(edges[-1:], math.inf), axis=0)

    def place(x: Array) -> Array:
        x = convert(x, float64)
        nearest = nearest_edge(x)
        return nearest + (x >= _native.gather(bounds, nearest, axis=0, trusted=True))

    return place


def _placer(x: Array, edges: Array) -> Callable[[Array], Array]:
    edges = _native.as_constant(edges)
    return (_by_arithmetic(edges) if x.size > _FEW else None) or partial(_searched, edges)


def totals_in_grid(columns: Sequence[Array], grid: Sequence[Array], weights: Array | None) -> Array:
    """The number or weight of the points in each cell between these edges, as a view."""
    shape, device = [edges.size + 1 for edges in grid], columns[0].device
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


def totals_in_bins(x: Array, edges: Array, weights: Array | None) -> Array:
    """The number of the values in each bin, or their weight in its own dtype."""
    dtype = int64 if weights is None else weights.dtype
    if edges.size < 2:
        return _native.empty(shape=0, dtype=dtype, device=x.device)
    if weights is None and x.size > _FEW and _by_arithmetic(_native.as_constant(edges)) is None:
        return counts_in_sorted(_native.sort(_native.as_constant(x), axis=0), edges)
    return _native.astype(totals_in_grid([x], [edges], weights), dtype=dtype)
