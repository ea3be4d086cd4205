"""Ordering. NaN counts as larger than every number, except in `top_k`, where it comes last."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Never

from xtensor import _native
from xtensor._namespace.array.conversion import as_array, convert
from xtensor._namespace.common.arguments import require_choice
from xtensor._namespace.common.dtypes import widened
from xtensor._namespace.common.hints import hides_misplaced, misplaced_error
from xtensor._namespace.common.library_calls import call_library
from xtensor._namespace.common.shortcuts import Shortcut
from xtensor._namespace.common.types import ArrayLike
from xtensor._namespace.standard.manipulation_functions import flatten_if_no_axis, flip, moveaxis
from xtensor._namespace.standard.searching_functions import complex_keys
from xtensor._native import Array, reductions


class TopKResult(NamedTuple):
    values: Array
    indices: Array


def _reorder(x: Array, order: Array, axis: int) -> Array:
    return _native.take_along_axis(x, order, axis=axis, trusted=True)


@hides_misplaced
def argsort(
    x: ArrayLike,
    /,
    *misplaced: Never,
    axis: int | None = -1,
    descending: bool = False,
    stable: bool = True,
) -> Array:
    """The positions that sort each line. Equal elements always keep their order.

    Complex numbers are ordered by their real and then their imaginary parts.
    """
    if misplaced:
        raise misplaced_error("argsort", misplaced)
    x, axis = flatten_if_no_axis("argsort", x, axis)
    if x.dtype.kind != "c":
        return _native.argsort(x, axis=axis, descending=descending)
    return order_by_keys(complex_keys(x), axis, descending)


def order_by_keys(keys: Sequence[Array], axis: int, descending: bool = False) -> Array:
    """The positions that sort by several keys of one shape, the least significant first."""
    order = argsort(keys[0], axis=axis, descending=descending)
    for key in keys[1:]:
        refined = argsort(_reorder(key, order, axis), axis=axis, descending=descending)
        order = _reorder(order, refined, axis)
    return order


def sort_in_library(x: Array, axis: int, descending: bool) -> Array:
    """The primitive `sort`, on a device whose back end has no kernel for it."""
    runtime = x.device._runtime
    result = _native.empty(shape=x.shape, dtype=widened(x.dtype), device=x.device)
    result[...] = x
    call_library(runtime, runtime.sort, result, axis)
    if descending:
        result = flip(result, axis=axis).copy()
    # NumPy's sort takes the zeros as one: it reorders them, and may change their signs.
    if result.dtype.kind == "f" and not reductions.all(x):
        lines, source = moveaxis(result, axis, -1), moveaxis(x, axis, -1)
        lines[lines == 0] = _native.compress(source, source == 0)
    return convert(result, x.dtype)


@Shortcut("sort", x=..., axis=-1, stable=None)
@hides_misplaced
def sort(
    x: ArrayLike,
    /,
    *misplaced: Never,
    axis: int | None = -1,
    descending: bool = False,
    stable: bool = True,
) -> Array:
    """A copy with each line along an axis in order. Equal elements always keep their order."""
    if misplaced:
        raise misplaced_error("sort", misplaced)
    x, axis = flatten_if_no_axis("sort", x, axis)
    if x.dtype.kind == "c":
        return _reorder(x, argsort(x, axis=axis, descending=descending), axis)
    return _native.sort(x, axis=axis, descending=descending)


@hides_misplaced
def top_k(
    x: ArrayLike,
    k: int,
    /,
    *misplaced: Never,
    axis: int = -1,
    mode: Literal["largest", "smallest"] = "largest",
    sorted: bool = True,
) -> TopKResult:
    """The `k` largest or smallest elements of each line, best first, and their positions.

    Among equal elements the earlier comes first. NaN comes last in both modes. `sorted=False`
    allows any order, so do not rely on the one that it gives.
    """
    if misplaced:
        raise misplaced_error("top_k", misplaced)
    require_choice("top_k", "mode", mode, "largest", "smallest")
    x = as_array(x)
    indices = _native.top_k(x, k=k, axis=axis, largest=mode == "largest")
    return TopKResult(_reorder(x, indices, axis), indices)
