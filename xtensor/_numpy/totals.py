"""Sums, products, extremes and truth tests over axes, and running totals."""

from typing import Any

from xtensor._namespace.common.types import Axes
from xtensor._namespace.standard import searching_functions
from xtensor._namespace.standard.statistical_functions import scan_arguments
from xtensor._native import Array, ops, reductions
from xtensor._numpy.calls import native
from xtensor._numpy.folds import ALL, ANY, MAX, MIN, PROD, SUM, fold, lenient_axis, locate, scan
from xtensor._numpy.operands import NO_VALUE, movable, operand
from xtensor._numpy.results import into

__all__ = [
    "all",
    "amax",
    "amin",
    "any",
    "argmax",
    "argmin",
    "count_nonzero",
    "cumprod",
    "cumsum",
    "cumulative_prod",
    "cumulative_sum",
    "max",
    "min",
    "prod",
    "ptp",
    "sum",
]


@native
def sum(
    a: Any,
    axis: Axes | None = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    initial: Any = NO_VALUE,
    where: Any = NO_VALUE,
) -> Any:
    """The sum of `initial` and the elements that `where` selects. Integers widen to 64 bits."""
    return fold(SUM, a, axis, dtype, out, keepdims, initial, where)


@native
def prod(
    a: Any,
    axis: Axes | None = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    initial: Any = NO_VALUE,
    where: Any = NO_VALUE,
) -> Any:
    """The product of `initial` and the elements that `where` selects."""
    return fold(PROD, a, axis, dtype, out, keepdims, initial, where)


@native
def max(
    a: Any,
    axis: Axes | None = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    initial: Any = NO_VALUE,
    where: Any = NO_VALUE,
) -> Any:
    """The largest element, or NaN if there is one. `where` needs an `initial`."""
    return fold(MAX, a, axis, None, out, keepdims, initial, where)


@native
def amax(
    a: Any,
    axis: Axes | None = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    initial: Any = NO_VALUE,
    where: Any = NO_VALUE,
) -> Any:
    """Another name for `max`."""
    return fold(MAX, a, axis, None, out, keepdims, initial, where)


@native
def min(
    a: Any,
    axis: Axes | None = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    initial: Any = NO_VALUE,
    where: Any = NO_VALUE,
) -> Any:
    """The smallest element, or NaN if there is one. `where` needs an `initial`."""
    return fold(MIN, a, axis, None, out, keepdims, initial, where)


@native
def amin(
    a: Any,
    axis: Axes | None = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    initial: Any = NO_VALUE,
    where: Any = NO_VALUE,
) -> Any:
    """Another name for `min`."""
    return fold(MIN, a, axis, None, out, keepdims, initial, where)


@native
def ptp(a: Any, axis: Axes | None = None, out: Any = None, keepdims: bool = NO_VALUE) -> Any:
    """The largest element less the smallest, in their own dtype."""
    x = operand(a)
    high, low = (fold(how, x, axis, None, None, keepdims, NO_VALUE, NO_VALUE) for how in (MAX, MIN))
    return into(out, ops.subtract(high, low), "same_kind")


@native
def all(
    a: Any,
    axis: Axes | None = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    *,
    where: Any = NO_VALUE,
) -> Any:
    """Whether no selected element is zero or false."""
    return fold(ALL, a, axis, None, out, keepdims, NO_VALUE, where)


@native
def any(
    a: Any,
    axis: Axes | None = None,
    out: Any = None,
    keepdims: bool = NO_VALUE,
    *,
    where: Any = NO_VALUE,
) -> Any:
    """Whether some selected element is nonzero or true."""
    return fold(ANY, a, axis, None, out, keepdims, NO_VALUE, where)


@native
def argmax(a: Any, axis: int | None = None, out: Any = None, *, keepdims: bool = NO_VALUE) -> Any:
    """The position of the first NaN, or else of the first largest element."""
    return locate(reductions.argmax, a, axis, out, keepdims)


@native
def argmin(a: Any, axis: int | None = None, out: Any = None, *, keepdims: bool = NO_VALUE) -> Any:
    """The position of the first NaN, or else of the first smallest element."""
    return locate(reductions.argmin, a, axis, out, keepdims)


@native
def count_nonzero(a: Any, axis: Axes | None = None, *, keepdims: bool = False) -> Array:
    """How many elements are not zero."""
    x = movable(a)
    return searching_functions.count_nonzero(x, axis=lenient_axis(x, axis), keepdims=keepdims)


@native
def cumsum(a: Any, axis: int | None = None, dtype: Any = None, out: Any = None) -> Any:
    """Running sums along an axis, or without one through the flattened array."""
    return scan(reductions.cumulative_sum, operand(a), axis, dtype, out)


@native
def cumprod(a: Any, axis: int | None = None, dtype: Any = None, out: Any = None) -> Any:
    """Running products along an axis, or without one through the flattened array."""
    return scan(reductions.cumulative_prod, operand(a), axis, dtype, out)


@native
def cumulative_sum(
    x: Any,
    /,
    *,
    axis: int | None = None,
    dtype: Any = None,
    out: Any = None,
    include_initial: bool = False,
) -> Any:
    """Running sums along an axis, after a leading 0 if asked. Only a vector needs no axis."""
    x, axis = scan_arguments("cumulative_sum", operand(x), axis)
    return scan(reductions.cumulative_sum, x, axis, dtype, out, include_initial)


@native
def cumulative_prod(
    x: Any,
    /,
    *,
    axis: int | None = None,
    dtype: Any = None,
    out: Any = None,
    include_initial: bool = False,
) -> Any:
    """Running products along an axis, after a leading 1 if asked. Only a vector needs no axis."""
    x, axis = scan_arguments("cumulative_prod", operand(x), axis)
    return scan(reductions.cumulative_prod, x, axis, dtype, out, include_initial)
