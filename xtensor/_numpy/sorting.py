"""Sorting, partitioning and searching. NaN counts as larger than every number."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._namespace.array.conversion import as_result, convert
from xtensor._namespace.common.arguments import one_axis, require_choice
from xtensor._namespace.extra import unstable_orders
from xtensor._namespace.extra.split_and_stack import swapaxes
from xtensor._namespace.standard import searching_functions, sorting_functions
from xtensor._namespace.standard.data_types import complex64, complex128
from xtensor._namespace.standard.manipulation_functions import flatten_if_no_axis
from xtensor._native import Array
from xtensor._numpy.calls import native
from xtensor._numpy.operands import operand, operands
from xtensor._numpy.results import axis_order, copied, with_axes_restored

__all__ = [
    "argpartition",
    "argsort",
    "lexsort",
    "partition",
    "searchsorted",
    "sort",
    "sort_complex",
]

_KINDS = {"q": "quicksort", "h": "heapsort", "m": "stable", "s": "stable"}
# Up to this many elements, sorting positions is quicker than a call into the device's library.
_FEW = 128


def _require_no_fields(order: Any) -> None:
    if order is not None:
        raise ValueError("Cannot specify order when the array has no fields.")


def _sort_kind(kind: Any, order: Any, stable: Any, descending: Any) -> str:
    """The kind's usual name. Only its first letter counts."""
    _require_no_fields(order)
    if kind is None:
        return "stable" if stable else "quicksort"
    if not isinstance(kind, str | bytes):
        raise TypeError(f"sort kind must be str, not {type(kind).__name__}")
    if stable is not None or descending is not None:
        raise ValueError("`kind` and keyword parameters can't be provided at the same time")
    letter = (kind if isinstance(kind, str) else kind.decode())[:1].lower()
    if letter not in _KINDS:
        raise ValueError(f"sort kind must be one of 'quick', 'heap', or 'stable' (got {kind!r})")
    return _KINDS[letter]


def _along(function: Callable[[Array], Array], x: Array, axis: int) -> Array:
    """A function of the lines along the last axis, for those along another. It is row-major."""
    if axis == x.ndim - 1:
        return function(x)
    return copied(swapaxes(function(swapaxes(x, axis, -1)), axis, -1), "C")


def _in_own_order(function: Callable[[Array, int], Array], x: Array, axis: int) -> Array:
    """A function with row-major results, for a result that lies in memory as `x` does."""
    if x.is_contiguous:
        return function(x, axis)
    axes = axis_order(x, "K")
    return with_axes_restored(function(_native.permute_dims(x, axes=axes), axes.index(axis)), axes)


def sorted_along(x: Array, axis: int) -> Array:
    if x.size > _FEW or x.dtype.kind == "c":
        return sorting_functions.sort(x, axis=axis)
    return _native.take_along_axis(x, _native.argsort(x, axis=axis), axis=axis, trusted=True)


def _descending_positions(x: Array, axis: int) -> Array:
    """NumPy leaves NaNs last, where the standard's descending sort puts them first."""
    keys = _native.as_constant(x)
    return sorting_functions.argsort(~keys if x.dtype.kind in "biu" else -keys, axis=axis)


def _descending_along(x: Array, axis: int) -> Array:
    return _native.take_along_axis(x, _descending_positions(x, axis), axis=axis, trusted=True)


@native
def sort(
    a: Any,
    axis: int | None = -1,
    kind: str | None = None,
    order: Any = None,
    *,
    stable: bool | None = None,
    descending: bool | None = None,
) -> Array:
    """A copy with each line along an axis in order, or with `axis=None` all the elements."""
    x, axis = flatten_if_no_axis("sort", operand(a), axis)
    _sort_kind(kind, order, stable, descending)
    return _in_own_order(_descending_along if descending else sorted_along, x, axis)


@native
def argsort(
    a: Any,
    axis: int | None = -1,
    kind: str | None = None,
    order: Any = None,
    *,
    stable: bool | None = None,
    descending: bool | None = None,
) -> Array:
    """The positions that sort each line. On the CPU, even an unstable sort leaves NumPy's ties."""
    x = operand(a)
    x, axis = flatten_if_no_axis("argsort", x if x.ndim else x[None], axis)
    kind = _sort_kind(kind, order, stable, descending)
    if descending:
        return _descending_positions(x, axis)
    if kind == "stable":
        return sorting_functions.argsort(x, axis=axis)
    return _along(partial(unstable_orders.unstable_argsort, kind=kind), x, axis)


@native
def sort_complex(a: Any) -> Array:
    """`sort`, with a complex result."""
    x = sort(operand(a))
    if x.dtype.kind == "c":
        return x
    return convert(x, complex64 if x.dtype.kind in "iu" and x.itemsize <= 2 else complex128)


def _ranks(x: Array, axis: int, kth: Any, kind: Any, order: Any) -> tuple[int, ...]:
    """The checked positions that a partition puts in their sorted place."""
    places = [kth] if type(kth) is int else _listed_ranks(operand(kth))
    _require_no_fields(order)
    if not isinstance(kind, str):
        raise TypeError(f"select kind must be str, not {type(kind).__name__}")
    require_choice("partition", "select kind", kind, "introselect")
    length = x.shape[axis]
    for place in places:
        if x.size and not -length <= place < length:
            raise ValueError(f"kth(={place}) out of bounds ({length})")
    return tuple(places)


def _listed_ranks(kth: Array) -> list[int]:
    if kth.ndim > 1:
        raise ValueError(f"kth must be an integer or a vector, but has shape {kth.shape}")
    if kth.dtype.kind == "b":
        raise ValueError("Booleans unacceptable as partition index")
    if kth.dtype.kind not in "iu":
        raise TypeError(f"Partition index must be integer, not {kth.dtype}")
    return list(kth.reshape(-1).tolist())


@native
def partition(
    a: Any, kth: Any, axis: int | None = -1, kind: str = "introselect", order: Any = None
) -> Array:
    """A copy with sorted elements at `kth`, no larger one before each and no smaller one after.

    On the CPU the others are arranged as NumPy arranges them.
    """
    x, axis = flatten_if_no_axis("partition", operand(a), axis)
    function = partial(unstable_orders.partition, kth=_ranks(x, axis, kth, kind, order))
    return _in_own_order(partial(_along, function), x, axis)


@native
def argpartition(
    a: Any, kth: Any, axis: int | None = -1, kind: str = "introselect", order: Any = None
) -> Array:
    """The positions that partition each line at `kth`."""
    x = operand(a)
    x, axis = flatten_if_no_axis("argpartition", x if x.ndim else x[None], axis)
    function = partial(unstable_orders.argpartition, kth=_ranks(x, axis, kth, kind, order))
    return _along(function, x, axis)


@native
def lexsort(keys: Any, axis: int = -1) -> Array:
    """The positions that sort by the last key, its ties by the one before, and so on."""
    columns = operands(*keys) if isinstance(keys, Sequence) else list(operand(keys))
    if not columns:
        raise TypeError("lexsort: need sequence of keys with len > 0")
    first = columns[0]
    if any(key.shape != first.shape for key in columns):
        raise ValueError("lexsort: all keys need to be the same shape")
    axis = one_axis("lexsort", axis, max(first.ndim, 1))
    if not first.ndim:
        return as_result(_native.full(shape=(), value=0, dtype=np.intp, device=first.device))
    return sorting_functions.order_by_keys(columns, axis)


@native
def searchsorted(a: Any, v: Any, side: Any = "left", sorter: Any = None) -> Array:
    """Where each of `v` would go in the ascending vector `a`, to this side of its equals.

    If `a` is not sorted, `sorter` gives the positions that sort it.
    """
    x, values, *order = operands(a, v) if sorter is None else operands(a, v, sorter)
    if not isinstance(side, str):
        raise TypeError(f"search side must be str, not {type(side).__name__}")
    require_choice("searchsorted", "search side", side, "left", "right")
    if not order and x.dtype.kind != "c" != values.dtype.kind:
        return _native.searchsorted(x, values, right=side == "right")
    if order and (order[0].ndim != 1 or order[0].dtype.kind not in "iu"):
        raise TypeError("searchsorted: sorter must be a vector of integers")
    dtype = _native.common_dtype((x, values))
    return searching_functions.searchsorted(
        convert(x, dtype),
        convert(values, dtype),
        side="right" if side == "right" else "left",
        sorter=order[0] if order else None,
    )
