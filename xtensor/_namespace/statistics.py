"""Reductions and running totals. `axis=None` takes in every element."""

import math

from xtensor import _native
from xtensor._namespace.arguments import distinct_axes, require_untracked
from xtensor._namespace.conversion import as_array, convert
from xtensor._namespace.data_types import (
    floating_dtype,
    is_floating,
    is_half,
    require_computable,
    widened,
)
from xtensor._namespace.types import ArrayLike, Axes, DType, DTypeLike
from xtensor._native import Array, Primitive, ops

_SLAB_BYTES = 4 << 20


def sum(
    x: ArrayLike,
    /,
    *,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
) -> Array:
    """The sum, with an error that does not grow with the length. Integers widen to 64 bits."""
    return _native.sum(x, axis, keepdims, dtype)


def prod(
    x: ArrayLike,
    /,
    *,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
) -> Array:
    """The product. Integers widen to 64 bits."""
    return _native.prod(x, axis, keepdims, dtype)


def max(x: ArrayLike, /, *, axis: Axes | None = None, keepdims: bool = False) -> Array:
    """The largest element, or NaN if there is one."""
    return _native.max(x, axis, keepdims)


def min(x: ArrayLike, /, *, axis: Axes | None = None, keepdims: bool = False) -> Array:
    """The smallest element, or NaN if there is one."""
    return _native.min(x, axis, keepdims)


def mean_dtype(x: Array, dtype: DTypeLike | None) -> DType:
    wanted = floating_dtype(x.dtype) if dtype is None else _native.as_dtype(dtype)
    if not is_floating(wanted):
        raise TypeError(f"the dtype of a mean or variance must be floating, not {wanted}")
    return wanted


def _wide_mean(name: str, x: Array, axis: Axes | None, keepdims: bool) -> tuple[Array, int]:
    """The mean in at least single precision, and how many elements each one takes in."""
    shape = x.shape
    count = (
        x.size if axis is None else math.prod([shape[i] for i in distinct_axes(name, axis, x.ndim)])
    )
    total = _native.sum(x, axis, keepdims, widened(floating_dtype(x.dtype)))
    return ops.divide(total, count, total), count


def narrowed(result: Array, x: Array) -> Array:
    return convert(result, x.dtype, None, None) if is_half(x.dtype) else result


def mean(
    x: ArrayLike,
    /,
    *,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
) -> Array:
    """The arithmetic mean, or NaN of no elements. Integers give float64.

    With a floating `dtype`, it is the mean of the elements cast to that.
    """
    x = as_array(x)
    if dtype is not None:
        x = convert(x, mean_dtype(x, dtype), None, None)
    return narrowed(_wide_mean("mean", x, axis, keepdims)[0], x)


def corrected(name: str, correction: float, ddof: float) -> float:
    """The correction, under either of its names. xarray passes NumPy's to any namespace."""
    if ddof and correction:
        raise ValueError(f"{name}: give either correction or ddof, not both")
    for given in correction, ddof:
        require_untracked(name, given)
    return ddof if ddof else correction


def _wide_variance(
    name: str, x: Array, axis: Axes | None, correction: float, keepdims: bool
) -> Array:
    if x.dtype.kind == "c":
        real, imag = (
            _wide_variance(name, _native.component(x, part), axis, correction, keepdims)
            for part in (False, True)
        )
        return real + imag
    return real_variance(name, x, axis, correction, keepdims)


def _real_variance(
    name: str, x: Array, axis: Axes | None, correction: float, keepdims: bool
) -> Array:
    if "variance" in x.device._runtime.kernels and x.size:
        return _one_pass(name, x, axis, correction, keepdims)
    if x.nbytes > 8 * _SLAB_BYTES and (rows := _slab_rows(name, x, axis)):
        slabs = [x[i : i + rows] for i in range(0, len(x), rows)]
        return _native.concat([two_passes(name, s, axis, correction, keepdims) for s in slabs], 0)
    return two_passes(name, x, axis, correction, keepdims)


def _slab_rows(name: str, x: Array, axis: Axes | None) -> int:
    """How many rows stay in cache from one pass to the next, or 0 if they cannot be taken apart."""
    if x.device != "cpu" or not x.is_contiguous or 0 in distinct_axes(name, axis, x.ndim):
        return 0
    return _SLAB_BYTES // x.strides[0] if len(x) > 1 else 0


def _divisor(count: int, correction: float) -> float:
    freedom = count - float(correction)
    return freedom if freedom > 0 else math.nan


def two_passes(name: str, x: Array, axis: Axes | None, correction: float, keepdims: bool) -> Array:
    centre, count = _wide_mean(name, x, axis, True)
    squares = _native.deviation(x, axis, keepdims, centre)
    return ops.divide(squares, _divisor(count, correction), squares)


def _one_pass(name: str, x: Array, axis: Axes | None, correction: float, keepdims: bool) -> Array:
    axes, shape, dtype = distinct_axes(name, axis, x.ndim), list(x.shape), x.dtype
    for i in sorted(axes, reverse=True):
        shape[i : i + 1] = (1,) if keepdims else ()
    if dtype.kind != "f" or dtype.itemsize < 4:
        require_computable(dtype)
        dtype = widened(floating_dtype(dtype))
    result = _native.empty(tuple(shape), dtype, x.device)
    divisor = _divisor(x.size // result.size, correction)
    _native.fused("variance", (result,), (x,), axes, (divisor,), True)
    return result


real_variance = Primitive("variance", _real_variance)


def var(
    x: ArrayLike,
    /,
    *,
    axis: Axes | None = None,
    correction: float = 0.0,
    keepdims: bool = False,
    ddof: float = 0.0,
) -> Array:
    """The summed squared distances from the mean, over `N - correction`; NaN unless that is > 0.

    `ddof` is NumPy's name for `correction`.
    """
    x = as_array(x)
    return narrowed(_wide_variance("var", x, axis, corrected("var", correction, ddof), keepdims), x)


def safe_power(sizes: Array, exponent: float) -> Array:
    """`sizes ** exponent`, with a slope of 0 at 0 where it would be infinite, as `abs` has."""
    if exponent >= 1 or not sizes.requires_grad:
        return sizes**exponent
    zero = sizes == 0
    return ops.where(zero, 0 if exponent > 0 else math.inf, ops.where(zero, 1, sizes) ** exponent)


def safe_sqrt(sizes: Array) -> Array:
    return safe_power(sizes, 0.5) if _native.get_hook(sizes) else ops.sqrt(sizes)


def std(
    x: ArrayLike,
    /,
    *,
    axis: Axes | None = None,
    correction: float = 0.0,
    keepdims: bool = False,
    ddof: float = 0.0,
) -> Array:
    """The square root of `var`."""
    x = as_array(x)
    variance = _wide_variance("std", x, axis, corrected("std", correction, ddof), keepdims)
    return narrowed(safe_sqrt(variance), x)


def _scanned(name: str, x: ArrayLike, axis: int | None) -> tuple[Array, int]:
    x = as_array(x)
    if axis is None and x.ndim > 1:
        raise ValueError(f"{name}: an array of shape {x.shape} needs an axis")
    return x if x.ndim else x[None], 0 if axis is None else axis


def cumulative_sum(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Array:
    """Running sums along an axis, after a leading 0 if asked. Only a vector needs no axis."""
    return _native.cumulative_sum(*_scanned("cumulative_sum", x, axis), dtype, include_initial)


def cumulative_prod(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Array:
    """Running products along an axis, after a leading 1 if asked. Only a vector needs no axis."""
    return _native.cumulative_prod(*_scanned("cumulative_prod", x, axis), dtype, include_initial)
