"""`ufunc.reduceat`, which reduces many ranges of an axis at once."""

import math
from functools import partial
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._namespace.array.conversion import convert
from xtensor._namespace.common.dtypes import is_floating, widened
from xtensor._namespace.standard.creation_functions import arange, broadcast_scalar
from xtensor._namespace.standard.data_types import float64, int64
from xtensor._namespace.standard.manipulation_functions import moveaxis
from xtensor._native import Array, ops, reductions
from xtensor._numpy.casting import cast, require_cast
from xtensor._numpy.operands import Declined, operand
from xtensor._numpy.ufunc_calls import Loop
from xtensor._numpy.ufunc_reductions import finished, fold_of, is_reorderable, prepared, single_axis

# Ranges are cut at blocks, which are reduced whole, once blocks of this length pay.
_SHORTEST_BLOCK = 6
# Ranges of this many elements on average are worth a call each.
_LARGE_RANGE = 2**14


def _owners(offsets: Array, count: int) -> Array:
    """For each of `count` items, the number of the last offset that is not above it."""
    zeros = broadcast_scalar(0, count + 1, int64, offsets.device)
    marks = _native.accumulate(zeros, 1, offsets[1:], axis=0, op="sum", trusted=True)
    return reductions.cumulative_sum(marks[:count], axis=0)


def _scattered(fold: str, totals: Array, x: Array, starts: Array, stops: Array) -> Array:
    """`totals` with a range of the rows of `x` folded into each, an element at a time."""
    lengths = stops - starts
    offsets = reductions.cumulative_sum(lengths, axis=0, include_initial=True)
    count = int(offsets[-1])
    owners = _owners(offsets[:-1], count)
    rows = _native.gather(starts - offsets[:-1], owners, axis=0, trusted=True)
    rows += arange(count, device=x.device)
    terms = _native.gather(x, rows, axis=0, trusted=True)
    return _native.accumulate(totals, terms, owners, axis=0, op=fold, trusted=True)


def _folded(fold: str, x: Array, starts: Array, stops: Array) -> Array:
    """Reduce ranges of rows with a primitive. Long ones take whole blocks, and their two ends."""
    totals, options = x[starts], {}
    if fold in ("sum", "prod"):  # as accurate as a reduction
        wide = _native.result_type((x, float64)) if is_floating(x.dtype) else x.dtype
        totals, options = convert(totals, wide), {"dtype": wide}
    covered = int(reductions.sum(stops - starts))
    if covered * (x.size // len(x)) > _LARGE_RANGE * starts.size:
        reduce = partial(getattr(reductions, fold), axis=0, keepdims=True, **options)
        ranges = zip(starts.tolist(), stops.tolist(), strict=True)
        return _native.concat(*[reduce(x[start:stop]) for start, stop in ranges], axis=0)
    block = math.isqrt(covered // starts.size)
    if block < _SHORTEST_BLOCK:
        if fold == "sum" and reductions.all(starts[1:] == stops[:-1]):  # they tile a slice
            first = int(starts[0])
            owners = _owners(starts - first, covered)
            zeros = broadcast_scalar(0, totals.shape, totals.dtype, x.device)
            return _native.accumulate(
                zeros, x[first:][:covered], owners, axis=0, op=fold, trusted=True
            )
        return _scattered(fold, totals, x, starts + 1, stops)
    count = len(x) // block
    blocks = _native.reshape(x[: count * block], shape=(count, block, *x.shape[1:]))
    first_block = ops.minimum(starts // block + 1, count)
    last_block = ops.maximum(stops // block, first_block)
    head_stops = ops.maximum(ops.minimum(first_block * block, stops), starts + 1)
    tail_starts = ops.clip(last_block * block, head_stops, stops)
    totals = _scattered(fold, totals, x, starts + 1, head_stops)
    whole = getattr(reductions, fold)(blocks, axis=1, **options)
    totals = _scattered(fold, totals, whole, first_block, last_block)
    return _scattered(fold, totals, x, tail_starts, stops)


def _segment_tree(loop: Loop, level: Array, starts: Array, stops: Array) -> Array:
    """Reduce ranges of rows with any reorderable ufunc.

    Each level holds the results of the pairs of the one below. A range takes from it the elements
    at its ends whose partners lie outside.
    """
    totals, starts = level[starts], starts + 1
    spread = (..., *[None] * (level.ndim - 1))
    while reductions.any(is_open := starts < stops):
        for position, end in (starts, starts), (stops - 1, stops):
            is_taken = is_open & (end & 1 == 1)
            term = level[ops.where(is_taken, position, 0)]
            totals = ops.where(is_taken[spread], loop.kernel(totals, term), totals)
        starts, stops = (starts + 1) >> 1, stops >> 1
        level = loop.kernel(level[:-1:2], level[1::2])
    return totals


def reduce_ranges(loop: Loop, x: Array, starts: Array, stops: Array, axis: int) -> Array:
    """Reduce ranges of an axis, none of them empty. The result may have a wider dtype."""
    rows, fold = moveaxis(x, axis, 0), fold_of(loop, x.dtype)
    if fold is None:
        totals = _segment_tree(loop, convert(rows, widened(x.dtype)), starts, stops)
    else:
        totals = _folded(fold, rows, starts, stops)
    return moveaxis(totals, 0, axis).copy() if axis else totals


def _starts(loop: Loop, indices: Any, x: Array, length: int) -> Array:
    starts = operand(indices, x.device)
    if isinstance(indices, Array | np.ndarray):
        require_cast(starts.dtype, int64, "safe")
    if starts.ndim != 1:
        raise ValueError(f"reduceat: indices must be a vector, but have shape {starts.shape}")
    starts = cast(starts, int64)
    if reductions.any(outside := (starts < 0) | (starts >= length)):
        raise IndexError(
            f"index {int(starts[outside][0])} out-of-bounds in {loop.ufunc.__name__}.reduceat "
            f"[0, {length})"
        )
    return starts


def reduceat(loop: Loop, array: Any, indices: Any, axis: Any, dtype: Any, out: Any) -> Any:
    x, dtype, given = prepared(loop, "reduceat", array, dtype, out)
    axis = single_axis("reduceat", x, axis)
    starts = _starts(loop, indices, x, x.shape[axis])
    if not is_reorderable(loop):
        raise Declined
    x = cast(x, dtype)
    if starts.size == 0:
        return finished(_native.gather(x, starts, axis=axis), dtype, given, out)
    end = broadcast_scalar(x.shape[axis], 1, int64, x.device)
    # An index that the next one does not exceed stands for its own element.
    stops = ops.maximum(_native.concat(starts[1:], end, axis=0), starts + 1)
    return finished(reduce_ranges(loop, x, starts, stops, axis), dtype, given, out)
