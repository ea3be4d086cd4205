"""Order statistics."""

import math
from typing import Literal

from xtensor import _native
from xtensor._namespace.array.conversion import as_array, as_result, as_wide_float, beside, convert
from xtensor._namespace.common.arguments import distinct_axes, require_choice
from xtensor._namespace.common.dtypes import floating_dtype, is_floating
from xtensor._namespace.common.types import ArrayLike, Axes
from xtensor._namespace.standard.creation_functions import full
from xtensor._namespace.standard.data_types import float64, int64
from xtensor._namespace.standard.manipulation_functions import moveaxis
from xtensor._namespace.standard.sorting_functions import sort
from xtensor._native import Array, ops, reductions

_ROUNDINGS = {"lower": ops.floor, "higher": ops.ceil, "nearest": ops.round}
METHODS = "linear", "midpoint", *_ROUNDINGS


def median(x: ArrayLike, /, *, axis: Axes | None = None, keepdims: bool = False) -> Array:
    """The middle element, or the mean of the middle two. It is NaN if any element is."""
    return _quantile("median", as_array(x), 0.5, axis, keepdims, "linear")


def quantile(
    x: ArrayLike,
    q: ArrayLike,
    /,
    *,
    axis: Axes | None = None,
    keepdims: bool = False,
    method: Literal["linear", "midpoint", "lower", "higher", "nearest"] = "linear",
) -> Array:
    """The values at fractions `q` of the way through the sorted elements; NaN if any element is.

    The axes of `q` come first in the result. `method` says what to take between two elements.
    """
    require_choice("quantile", "method", method, *METHODS)
    return _quantile("quantile", as_array(x), q, axis, keepdims, method)


def nanquantile(
    x: ArrayLike, q: ArrayLike, *, axis: Axes | None, keepdims: bool = False, method: str = "linear"
) -> Array:
    """`quantile` of the elements that are not NaN. It serves NumPy's function of this name."""
    return _quantile("nanquantile", as_array(x), q, axis, keepdims, method, skips_nan=True)


def lines_over(x: Array, axes: tuple[int, ...], keepdims: bool) -> tuple[Array, list[int]]:
    """A matrix with a row for each result of a reduction over `axes`, and the results' shape."""
    length = math.prod([x.shape[i] for i in axes])
    kept = [n for i, n in enumerate(x.shape) if i not in axes]
    shape = [1 if i in axes else n for i, n in enumerate(x.shape)] if keepdims else kept
    return moveaxis(x, axes, range(-len(axes), 0)).reshape(math.prod(kept), length), shape


def _quantile(
    name: str,
    x: Array,
    q: ArrayLike,
    axis: Axes | None,
    keepdims: bool,
    method: str,
    skips_nan: bool = False,
) -> Array:
    if x.dtype.kind == "c":
        raise TypeError(f"{name}: not defined for {x.dtype}")
    fractions = convert(beside(x, q, float64), float64)
    # A Python number is checked without a wait for the device.
    checked = q if isinstance(q, int | float) else fractions
    inside = (checked >= 0) & (checked <= 1)
    if not (reductions.all(inside) if isinstance(inside, Array) else inside):
        raise ValueError(f"{name}: q must lie between 0 and 1, but is {q}")

    lines, shape = lines_over(x, distinct_axes(name, axis, x.ndim), keepdims)
    if (length := lines.shape[1]) == 0:
        dtype = floating_dtype(x.dtype)
        return as_result(full((*fractions.shape, *shape), math.nan, dtype=dtype, device=x.device))
    ordered = sort(lines, stable=False).T
    last = ops.maximum((ordered == ordered).sum(0) - 1, 0) if skips_nan else length - 1
    values = _pick(ordered, _native.reshape(fractions, shape=(fractions.size, 1)) * last, method)
    if is_floating(x.dtype) and not skips_nan:
        values = ops.where(ops.isnan(ordered[-1]), ordered[-1], values)
    return as_result(_native.reshape(values, shape=(*fractions.shape, *shape)))


def _pick(ordered: Array, positions: Array, method: str) -> Array:
    """The elements at fractional positions down each column."""

    def rows(whole: Array) -> Array:
        indices = _native.astype(whole, dtype=int64)
        return _native.take_along_axis(ordered, indices, axis=0, trusted=True)

    if method in _ROUNDINGS:
        return rows(_ROUNDINGS[method](positions))
    below = ops.floor(positions)
    low, high = as_wide_float(rows(below)), as_wide_float(rows(ops.ceil(positions)))
    share = 0.5 if method == "midpoint" else _native.astype(positions - below, dtype=low.dtype)
    # Unlike low + (high - low) * share, this neither overflows nor makes NaN of an infinity.
    blend = ops.where(low == high, low, low * (1 - share) + high * share)
    return convert(blend, floating_dtype(ordered.dtype))
