"""Reductions and running totals. `axis=None` takes in every element."""

from typing import Never

from xtensor import _native
from xtensor._namespace.array.conversion import as_array, before_cast, convert
from xtensor._namespace.common.arguments import require_option
from xtensor._namespace.common.dtypes import floating_dtype, is_floating, is_half
from xtensor._namespace.common.hints import hides_misplaced, misplaced_error
from xtensor._namespace.common.scaling import shift_integers
from xtensor._namespace.common.shortcuts import Shortcut
from xtensor._namespace.common.types import ArrayLike, Axes, DType, DTypeLike
from xtensor._native import Array, ops, reductions


@Shortcut(reductions.sum, x=..., axis=None, keepdims=False, dtype=None)
@hides_misplaced
def sum(
    x: ArrayLike,
    /,
    *misplaced: Never,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
) -> Array:
    """The sum, with an error that does not grow with the length. Integers widen to 64 bits."""
    if misplaced:
        raise misplaced_error("sum", misplaced)
    x = x if dtype is None else before_cast(x, dtype)
    return reductions.sum(x, axis=axis, keepdims=keepdims, dtype=dtype)


@hides_misplaced
def prod(
    x: ArrayLike,
    /,
    *misplaced: Never,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
) -> Array:
    """The product. Integers widen to 64 bits."""
    if misplaced:
        raise misplaced_error("prod", misplaced)
    x = x if dtype is None else before_cast(x, dtype)
    return reductions.prod(x, axis=axis, keepdims=keepdims, dtype=dtype)


@Shortcut(reductions.max, x=..., axis=None, keepdims=False)
@hides_misplaced
def max(
    x: ArrayLike, /, *misplaced: Never, axis: Axes | None = None, keepdims: bool = False
) -> Array:
    """The largest element, or NaN if there is one."""
    if misplaced:
        raise misplaced_error("max", misplaced)
    return reductions.max(x, axis=axis, keepdims=keepdims)


@Shortcut(reductions.min, x=..., axis=None, keepdims=False)
@hides_misplaced
def min(
    x: ArrayLike, /, *misplaced: Never, axis: Axes | None = None, keepdims: bool = False
) -> Array:
    """The smallest element, or NaN if there is one."""
    if misplaced:
        raise misplaced_error("min", misplaced)
    return reductions.min(x, axis=axis, keepdims=keepdims)


def mean_dtype(x: Array, dtype: DTypeLike | None) -> DType:
    wanted = floating_dtype(x.dtype) if dtype is None else _native.as_dtype(dtype)
    if not is_floating(wanted):
        raise TypeError(f"the dtype of a mean or variance must be floating, not {wanted}")
    return wanted


def round_like(result: Array, x: Array) -> Array:
    """A result that was computed in float32, back in the dtype of `x` if that is a half type."""
    return convert(result, x.dtype) if is_half(x.dtype) else result


@Shortcut(reductions.mean, x=..., axis=None, keepdims=False)
@hides_misplaced
def mean(
    x: ArrayLike,
    /,
    *misplaced: Never,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
) -> Array:
    """The arithmetic mean, or NaN of no elements. Integers give the default float.

    With a floating `dtype`, it is the mean of the elements cast to that.
    """
    if misplaced:
        raise misplaced_error("mean", misplaced)
    x = before_cast(x, dtype)
    if dtype is not None:
        x = convert(x, mean_dtype(x, dtype))
    return reductions.mean(x, axis=axis, keepdims=keepdims)


def correction_or_ddof(name: str, correction: float, ddof: float) -> float:
    """The correction, under either of its names. xarray passes NumPy's to any namespace."""
    if ddof and correction:
        raise ValueError(f"{name}: give either correction or ddof, not both")
    for given in correction, ddof:
        require_option(name, given)
    return float(ddof if ddof else correction)


@hides_misplaced
def var(
    x: ArrayLike,
    /,
    *misplaced: Never,
    axis: Axes | None = None,
    correction: float = 0.0,
    keepdims: bool = False,
    ddof: float = 0.0,
) -> Array:
    """The summed squared distances from the mean, over `N - correction`; NaN unless that is > 0.

    `ddof` is NumPy's name for `correction`.
    """
    if misplaced:
        raise misplaced_error("var", misplaced)
    x, correction = as_array(x), correction_or_ddof("var", correction, ddof)
    if x.dtype.kind != "c":
        x = shift_integers(x, axis)
        return reductions.var(x, axis=axis, keepdims=keepdims, correction=correction)
    real, imag = (
        reductions.var(part, axis=axis, keepdims=keepdims, correction=correction)
        for part in (x.real, x.imag)
    )
    return real + imag


@hides_misplaced
def std(
    x: ArrayLike,
    /,
    *misplaced: Never,
    axis: Axes | None = None,
    correction: float = 0.0,
    keepdims: bool = False,
    ddof: float = 0.0,
) -> Array:
    """The square root of `var`, even where that would overflow or underflow."""
    if misplaced:
        raise misplaced_error("std", misplaced)
    x, correction = as_array(x), correction_or_ddof("std", correction, ddof)
    if x.dtype.kind != "c":
        x = shift_integers(x, axis)
        return reductions.std(x, axis=axis, keepdims=keepdims, correction=correction)
    real, imag = (
        reductions.std(part, axis=axis, keepdims=keepdims, correction=correction)
        for part in (x.real, x.imag)
    )
    return ops.hypot(real, imag)


def scan_arguments(name: str, x: ArrayLike, axis: int | None) -> tuple[Array, int]:
    """The operand with at least one axis, and the axis, which only a vector may leave out."""
    x = as_array(x)
    if axis is None and x.ndim > 1:
        raise ValueError(f"{name}: an array of shape {x.shape} needs an axis")
    return x if x.ndim else x[None], 0 if axis is None else axis


@hides_misplaced
def cumulative_sum(
    x: ArrayLike,
    /,
    *misplaced: Never,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Array:
    """Running sums along an axis, after a leading 0 if asked. Only a vector needs no axis."""
    if misplaced:
        raise misplaced_error("cumulative_sum", misplaced)
    x, axis = scan_arguments("cumulative_sum", before_cast(x, dtype), axis)
    return reductions.cumulative_sum(x, axis=axis, dtype=dtype, include_initial=include_initial)


@hides_misplaced
def cumulative_prod(
    x: ArrayLike,
    /,
    *misplaced: Never,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Array:
    """Running products along an axis, after a leading 1 if asked. Only a vector needs no axis."""
    if misplaced:
        raise misplaced_error("cumulative_prod", misplaced)
    x, axis = scan_arguments("cumulative_prod", before_cast(x, dtype), axis)
    return reductions.cumulative_prod(x, axis=axis, dtype=dtype, include_initial=include_initial)
