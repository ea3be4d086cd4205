"""Distinct values, in ascending order. Each NaN is distinct, and the two zeros are not."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from xtensor import _native
from xtensor._namespace.array.conversion import as_array, as_result, beside, convert
from xtensor._namespace.common.slabs import map_slabs
from xtensor._namespace.common.types import ArrayLike
from xtensor._namespace.standard import data_types
from xtensor._namespace.standard.creation_functions import empty_like, full, full_like
from xtensor._namespace.standard.manipulation_functions import flat
from xtensor._namespace.standard.searching_functions import (
    as_comparable,
    promotion_rounds,
    searchsorted,
)
from xtensor._namespace.standard.sorting_functions import argsort, sort
from xtensor._native import Array, ops, reductions

# From so many integers on, `isin` uses a table if that has no more than so many bytes for each.
_MANY, _TABLE_RATIO = 1024, 6


class UniqueAllResult(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCountsResult(NamedTuple):
    values: Array
    counts: Array


class UniqueInverseResult(NamedTuple):
    values: Array
    inverse_indices: Array


def _run_starts(ordered: Array) -> Array:
    """A mask of the elements that differ from the one before."""
    starts = full_like(ordered, True, dtype=bool)
    ops.not_equal(ordered[1:], ordered[:-1], out=starts[1:])
    return starts


def _run_lengths(starts: Array) -> Array:
    edges = _native.concat(_native.flatnonzero(starts), beside(starts, [starts.size]), axis=0)
    return edges[1:] - edges[:-1]


def unique_values(x: ArrayLike, /) -> Array:
    """The distinct elements."""
    ordered = sort(flat(x))
    return ordered[_run_starts(ordered)]


def unique_counts(x: ArrayLike, /) -> UniqueCountsResult:
    """The distinct elements, and how often each occurs."""
    ordered = sort(flat(x))
    starts = _run_starts(ordered)
    return UniqueCountsResult(ordered[starts], _run_lengths(starts))


def unique_inverse(x: ArrayLike, /) -> UniqueInverseResult:
    """The distinct elements, and for each element of `x` its position among them."""
    result = unique_all(x)
    return UniqueInverseResult(result.values, result.inverse_indices)


def unique_all(x: ArrayLike, /) -> UniqueAllResult:
    """The distinct elements, their first positions in the flattened `x`, the inverse and counts."""
    x = as_array(x)
    elements = flat(x)
    order = argsort(elements)
    ordered = _native.gather(elements, order, axis=0, trusted=True)
    starts = _run_starts(ordered)
    inverse = empty_like(order)
    inverse[order] = reductions.cumulative_sum(starts, axis=0) - 1
    inverse = _native.reshape(inverse, shape=x.shape)
    return UniqueAllResult(ordered[starts], order[starts], inverse, _run_lengths(starts))


def _finder(x: Array, candidates: Array, invert: bool) -> Callable[[Array], Array]:
    are_integers = all(
        a.dtype.kind in "iu" and a.dtype != data_types.uint64 for a in (x, candidates)
    )
    if are_integers and x.ndim and x.size + candidates.size > _MANY and x.device == "cpu":
        low, high = int(reductions.min(candidates)), int(reductions.max(candidates))
        if high - low <= _TABLE_RATIO * (x.size + candidates.size):
            table = full(high - low + 2, invert, device=x.device)
            table[convert(candidates, data_types.int64) - low] = not invert
            return partial(_in_table, table, low)
    return partial(_among, sort(candidates, stable=False), invert)


def isin(x1: ArrayLike, x2: ArrayLike, /, *, invert: bool = False) -> Array:
    """Whether each element of `x1` equals some element of `x2`, or with `invert` none."""
    if isinstance(x2, Array):
        x1 = as_comparable(x2, x1)
    x1 = as_array(x1)
    candidates = flat(as_comparable(x1, x2))
    if candidates.size == 0:
        return as_result(full(x1.shape, bool(invert), device=x1.device))
    if "c" in (x1.dtype.kind, candidates.dtype.kind):
        # The back ends search only among real numbers, such as the ranks of all the values.
        ranks = unique_inverse(_native.concat(flat(x1), candidates, axis=0)).inverse_indices
        x1, candidates = _native.reshape(ranks[: x1.size], shape=x1.shape), ranks[x1.size :]
    return map_slabs(
        _finder(x1, candidates, bool(invert)), x1.shape, data_types.bool, x1.device, x1
    )


def _in_table(table: Array, low: int, x: Array) -> Array:
    """Look integers up in a table of flags, whose last entry stands for all that are outside."""
    size = table.size - 1
    # As an unsigned number, a difference that is negative or wraps is beyond the table.
    offsets = ops.minimum(
        _native.view(convert(x, data_types.int64) - low, dtype=data_types.uint64), size
    )
    return _native.gather(
        table, _native.view(offsets, dtype=data_types.int64), axis=0, trusted=True
    )


def _among(candidates: Array, invert: bool, x1: Array) -> Array:
    """`isin` for sorted candidates."""
    keys = x1
    if x1.dtype.kind in "iu" and candidates.dtype.kind in "iu":
        # An element that wraps in this cast equals no candidate, wherever its search ends.
        keys = _native.astype(x1, dtype=candidates.dtype)
    elif promotion_rounds(candidates, x1):
        first, end = searchsorted(candidates, x1), searchsorted(candidates, x1, side="right")
        return first == end if invert else first != end
    found = _native.searchsorted(candidates[:-1], keys, right=False)
    nearest = _native.gather(candidates, found, axis=0, trusted=True)
    return nearest != x1 if invert else nearest == x1
