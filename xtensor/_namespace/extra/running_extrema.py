"""Running maxima and minima."""

from typing import Literal, NamedTuple, overload

from xtensor._namespace.common.arguments import one_axis
from xtensor._namespace.common.types import ArrayLike
from xtensor._namespace.standard.creation_functions import arange
from xtensor._namespace.standard.statistical_functions import scan_arguments
from xtensor._native import Array, ops, reductions


class RunningResult(NamedTuple):
    values: Array
    indices: Array


def _operand_and_axis(name: str, x: ArrayLike, axis: int | None) -> tuple[Array, int]:
    x, axis = scan_arguments(name, x, axis)
    return x, one_axis(name, axis, x.ndim)


def _positions(x: Array, values: Array, axis: int) -> Array:
    counted = arange(x.shape[axis], device=x.device)[(..., *[None] * (x.ndim - 1 - axis))]
    return reductions.cumulative_max(ops.where((x == values) | ops.isnan(x), counted, 0), axis=axis)


@overload
def cumulative_max(
    x: ArrayLike, /, *, axis: int | None = None, return_indices: Literal[False] = False
) -> Array: ...
@overload
def cumulative_max(
    x: ArrayLike, /, *, axis: int | None = None, return_indices: Literal[True]
) -> RunningResult: ...
def cumulative_max(
    x: ArrayLike, /, *, axis: int | None = None, return_indices: bool = False
) -> Array | RunningResult:
    """The largest element so far along an axis, and NaN from the first NaN on.

    Only a vector needs no axis. `return_indices` gives a pair, with the position of each value:
    among equal elements, and among NaNs, the latest so far.
    """
    x, axis = _operand_and_axis("cumulative_max", x, axis)
    values = reductions.cumulative_max(x, axis=axis)
    return RunningResult(values, _positions(x, values, axis)) if return_indices else values


@overload
def cumulative_min(
    x: ArrayLike, /, *, axis: int | None = None, return_indices: Literal[False] = False
) -> Array: ...
@overload
def cumulative_min(
    x: ArrayLike, /, *, axis: int | None = None, return_indices: Literal[True]
) -> RunningResult: ...
def cumulative_min(
    x: ArrayLike, /, *, axis: int | None = None, return_indices: bool = False
) -> Array | RunningResult:
    """The smallest element so far along an axis, and NaN from the first NaN on.

    Only a vector needs no axis. `return_indices` gives a pair, with the position of each value:
    among equal elements, and among NaNs, the latest so far.
    """
    x, axis = _operand_and_axis("cumulative_min", x, axis)
    values = reductions.cumulative_min(x, axis=axis)
    return RunningResult(values, _positions(x, values, axis)) if return_indices else values
