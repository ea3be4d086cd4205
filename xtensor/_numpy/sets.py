"""Distinct values, and vectors as sets."""

import math
from typing import Any

from xtensor import _native
from xtensor._namespace.common.arguments import one_axis
from xtensor._namespace.common.dtypes import is_floating
from xtensor._namespace.standard import set_functions
from xtensor._namespace.standard.data_type_functions import iinfo
from xtensor._namespace.standard.data_types import int64
from xtensor._namespace.standard.manipulation_functions import flat, moveaxis
from xtensor._namespace.standard.set_functions import (
    UniqueAllResult,
    UniqueCountsResult,
    UniqueInverseResult,
)
from xtensor._namespace.standard.sorting_functions import argsort, order_by_keys
from xtensor._native import Array, ops, reductions
from xtensor._numpy.calls import native
from xtensor._numpy.operands import operand, operands
from xtensor._numpy.sorting import sorted_along

__all__ = [
    "intersect1d",
    "isin",
    "setdiff1d",
    "setxor1d",
    "union1d",
    "unique",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
]

# Comparing with each of up to this many candidates is quicker than a table, and for a large array
# of floats with each of up to that many quicker than a search.
_FEW, _SEVERAL, _LARGE = 8, 64, 2**16


def _with_one_nan(parts: dict[str, Array]) -> dict[str, Array]:
    """The fields of a result of `unique_all`, with the NaNs at its end taken as one value."""
    values = parts["values"]
    if not is_floating(values.dtype) or (nans := int(reductions.sum(ops.isnan(values)))) < 2:
        return parts
    first = values.size - nans
    merged = {
        name: ops.minimum(part, first) if name == "inverse_indices" else part[: first + 1].copy()
        for name, part in parts.items()
    }
    if "counts" in merged:
        merged["counts"][first] = nans
    return merged


def _unique_along(x: Array, axis: int) -> UniqueAllResult:
    """The distinct slices are those of distinct ranks in their lexicographic order."""
    slices = moveaxis(_native.as_constant(x), axis, 0)
    rows = slices.reshape(len(slices), math.prod(slices.shape[1:]))
    ranks = _native.full(shape=len(rows), value=0, dtype=int64, device=x.device)
    if rows.size:
        order = order_by_keys(list(rows.T[::-1]), 0)
        ordered = rows[order]
        steps = reductions.any(ordered[1:] != ordered[:-1], axis=1)
        ranks[order] = reductions.cumulative_sum(steps, axis=0, include_initial=True)
    found = set_functions.unique_all(ranks)
    return found._replace(values=_native.gather(x, found.indices, axis=axis, trusted=True))


@native
def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """The distinct elements, or slices along an axis, always in ascending order.

    If asked, it also gives where each first occurs, the position of each element among them, and
    how often each occurs. With `equal_nan`, all elements that are NaN count as one.
    """
    x = operand(ar)
    axis = None if axis is None else one_axis("unique", axis, x.ndim)
    if axis is not None and x.ndim > 1:
        parts, equal_nan = _unique_along(x, axis)._asdict(), False
    elif return_index or return_inverse:
        parts = set_functions.unique_all(x)._asdict()
    elif return_counts:
        parts = set_functions.unique_counts(x)._asdict()
    else:
        parts = {"values": set_functions.unique_values(x)}
    parts = _with_one_nan(parts) if equal_nan else parts
    wanted = zip(
        UniqueAllResult._fields, (True, return_index, return_inverse, return_counts), strict=True
    )
    results = [parts[name] for name, is_wanted in wanted if is_wanted]
    return tuple(results) if len(results) > 1 else results[0]


@native
def unique_all(x: Any) -> UniqueAllResult:
    """The distinct elements, first positions, inverse and counts. Each NaN is distinct."""
    return set_functions.unique_all(operand(x))


@native
def unique_counts(x: Any) -> UniqueCountsResult:
    """The distinct elements, and how often each occurs. Each NaN is distinct."""
    return set_functions.unique_counts(operand(x))


@native
def unique_inverse(x: Any) -> UniqueInverseResult:
    """The distinct elements, and the position of each element among them. Each NaN is distinct."""
    return set_functions.unique_inverse(operand(x))


@native
def unique_values(x: Any) -> Array:
    """The distinct elements, in ascending order. Each NaN is distinct."""
    return set_functions.unique_values(operand(x))


def _among(x: Array, candidates: Array) -> Array:
    x, candidates = _native.as_constant(x), _native.as_constant(candidates)
    is_long = x.size > _LARGE and is_floating(x.dtype)
    if not 0 < candidates.size <= (_SEVERAL if is_long else _FEW):
        return set_functions.isin(x, candidates)
    found = x == candidates[0]
    for candidate in candidates[1:]:
        found = found | (x == candidate)
    return found


def _require_table(x: Array, candidates: Array) -> None:
    if is_floating(x.dtype) or is_floating(candidates.dtype):
        raise ValueError("isin: the 'table' method is only supported for boolean or integer arrays")
    if candidates.size and candidates.dtype.kind == "i":
        span = int(reductions.max(candidates)) - int(reductions.min(candidates))
        if span > iinfo(candidates.dtype).max:
            raise RuntimeError(
                "isin: for kind='table', the range of the values must not exceed the maximum "
                f"integer of {candidates.dtype}"
            )


@native
def isin(
    element: Any,
    test_elements: Any,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: str | None = None,
) -> Array:
    """Whether each element equals one of `test_elements`, or with `invert` none."""
    x, candidates = operands(element, test_elements)
    if kind not in (None, "sort", "table"):
        raise ValueError(f"Invalid kind: {kind!r}. It must be None, 'sort' or 'table'.")
    if kind == "table":
        _require_table(x, candidates)
    found = _among(x, flat(candidates))
    return _native.set_scalar(~found if invert else found, False)


def _members(x: Array, assume_unique: bool) -> Array:
    return flat(x) if assume_unique else unique(x)


@native
def intersect1d(
    ar1: Any, ar2: Any, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    """The values that are in both, in order, and if asked where each first occurs in either."""
    x, y = operands(ar1, ar2)
    if not return_indices:
        merged = sorted_along(
            _native.concat(_members(x, assume_unique), _members(y, assume_unique), axis=0), 0
        )
        return merged[:-1][merged[1:] == merged[:-1]]
    (x, in_x), (y, in_y) = unique(x, True), unique(y, True)
    merged = _native.concat(x, y, axis=0)
    order = argsort(merged)
    merged, origins = merged[order], _native.concat(in_x, in_y, axis=0)[order]
    pairs = _native.flatnonzero(merged[1:] == merged[:-1])
    return merged[pairs], origins[pairs], origins[pairs + 1]


@native
def union1d(ar1: Any, ar2: Any) -> Array:
    """The values that are in either, in order."""
    values: Array = unique(_native.concat(*map(flat, operands(ar1, ar2)), axis=0))
    return values


@native
def setdiff1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Array:
    """The values of `ar1` that are not in `ar2`. They are sorted, unless `assume_unique` is set."""
    x, y = operands(ar1, ar2)
    x = _members(x, assume_unique)
    return x[~_among(x, flat(y))]


@native
def setxor1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Array:
    """The values that are in just one of the two, in order."""
    members = [_members(x, assume_unique) for x in operands(ar1, ar2)]
    values, counts = set_functions.unique_counts(_native.concat(*members, axis=0))
    return values[counts == 1]
