"""Functions of single elements that are no ufuncs."""

import math
from operator import index
from typing import Any

import numpy as np
from numpy._core import umath

from xtensor import _native
from xtensor._namespace.array.conversion import as_result, as_wide_float, convert
from xtensor._namespace.common.arguments import along, one_axis
from xtensor._namespace.common.dtypes import floating_dtype, is_floating
from xtensor._namespace.common.types import PYTHON_SCALARS
from xtensor._namespace.standard.creation_functions import broadcast_scalar, zeros_like
from xtensor._namespace.standard.data_type_functions import finfo
from xtensor._namespace.standard.data_types import float64
from xtensor._native import Array, ops, reductions
from xtensor._numpy import ufunc_calls, ufuncs
from xtensor._numpy.calls import native
from xtensor._numpy.casting import cast
from xtensor._numpy.operands import NO_VALUE, destination, device_among, movable, operand
from xtensor._numpy.results import copied, into

__all__ = [
    "angle",
    "around",
    "clip",
    "fix",
    "imag",
    "iscomplex",
    "isneginf",
    "isposinf",
    "isreal",
    "nan_to_num",
    "real",
    "real_if_close",
    "round",
    "sinc",
    "unwrap",
]

_CLIP = ufunc_calls.Loop(vars(umath)["clip"], ops.clip, promotes=True)


def _bounds(a_min: Any, a_max: Any, low: Any, high: Any) -> tuple[Any, Any]:
    """The bounds of `clip`, which are given under one of two pairs of names."""
    if a_min is NO_VALUE and a_max is NO_VALUE:
        return None if low is NO_VALUE else low, None if high is NO_VALUE else high
    if a_min is NO_VALUE or a_max is NO_VALUE:
        missing = "a_min" if a_min is NO_VALUE else "a_max"
        raise TypeError(f"clip() missing 1 required positional argument: '{missing}'")
    if low is not NO_VALUE or high is not NO_VALUE:
        raise ValueError(
            "Passing `min` or `max` keyword argument when `a_min` and `a_max` are provided is "
            "forbidden."
        )
    return a_min, a_max


@native
def clip(
    a: Any,
    a_min: Any = NO_VALUE,
    a_max: Any = NO_VALUE,
    out: Any = None,
    *,
    min: Any = NO_VALUE,
    max: Any = NO_VALUE,
    **kwargs: Any,
) -> Any:
    """`a` held between two bounds, either of which may be None. All three promote together."""
    low, high = _bounds(a_min, a_max, min, max)
    x = a if type(a) is Array else operand(a, device_among((low, high, out)))
    if x.dtype.kind in "iu":
        limits = np.iinfo(x.dtype)
        low = None if type(low) is int and low <= limits.min else low
        high = None if type(high) is int and high >= limits.max else high
    elif x.dtype.kind == "f" and not kwargs and (low is None) != (high is None):
        # At its bound `clip` gives `x` the whole gradient, where `maximum` would see a tie.
        bound = high if low is None else low
        if type(bound) in (int, float) or (isinstance(bound, Array) and bound.dtype.kind != "c"):
            low, high = (-math.inf, high) if low is None else (low, math.inf)
    if low is None and high is None:
        return ufuncs.positive(x, out=out, **kwargs)
    if low is None or high is None:
        extreme, bound = (ufuncs.minimum, high) if low is None else (ufuncs.maximum, low)
        return extreme(x, bound, out=out, **kwargs)
    if kwargs or type(out) is tuple or out is ...:
        return ufunc_calls.call(_CLIP, (x, low, high), out=out, **kwargs)
    if out is None and type(low) in PYTHON_SCALARS and type(high) in PYTHON_SCALARS:
        return ops.clip(x, low, high)
    return ufunc_calls.call_primitive(_CLIP, (x, low, high), out)


def _power_of_ten(exponent: int) -> float:
    """By repeated multiplication, whose roundings past 1e22 are part of NumPy's results."""
    return math.prod([10.0] * min(exponent, 309), start=1.0)


def _rounded(x: Array, decimals: int) -> Array:
    if x.dtype.kind == "c":
        result = ops.copy(x)
        for part in result.real, result.imag:
            _native.assign(part, _rounded(part, decimals))
        return result
    if x.dtype.kind in "iu":
        if decimals >= 0:
            return ops.copy(x)
        return convert(_rounded(convert(x, float64), decimals), x.dtype)
    if decimals == 0:
        return ops.round(x) if is_floating(x.dtype) else operand(ufuncs.rint(x))
    if x.dtype.kind == "b":
        raise TypeError("round: bools can only be rounded to 0 decimals")
    scale = _power_of_ten(abs(decimals))
    result = x * scale if decimals > 0 else x / scale
    ops.round(result, out=result)
    return (ops.divide if decimals > 0 else ops.multiply)(result, scale, out=result)


@native
def round(a: Any, decimals: Any = 0, out: Any = None) -> Any:
    """Round to this many decimals, and at a tie to even. A negative count gives tens and so on."""
    x = operand(a, device_among((out,)))
    if not -(2**31) <= index(decimals) < 2**31:
        raise OverflowError(f"round: {decimals} decimals do not fit a 32-bit integer")
    return into(out, as_result(_rounded(x, index(decimals))), "same_kind")


@native
def around(a: Any, decimals: Any = 0, out: Any = None) -> Any:
    """Another name for `round`."""
    return round(a, decimals, out)


@native
def fix(x: Any, out: Any = None) -> Any:
    """Round towards zero."""
    return ufuncs.trunc(operand(x, device_among((out,))), out=out)


@native
def real(val: Any) -> Any:
    """The real part: a view, or of a real array the array itself."""
    if isinstance(val, np.generic) or type(val) in PYTHON_SCALARS:
        return val.real
    x = movable(val)
    return _native.component(x, imaginary=False) if x.dtype.kind == "c" else x


@native
def imag(val: Any) -> Any:
    """The imaginary part: a view, or of a real array read-only zeros."""
    if isinstance(val, np.generic) or type(val) in PYTHON_SCALARS:
        return val.imag
    x = movable(val)
    if x.dtype.kind == "c":
        return _native.component(x, imaginary=True)
    zeros = broadcast_scalar(0, x.shape, x.dtype, x.device)
    return ops.copy(zeros) if _native.is_scalar(x) else _native.set_scalar(zeros, False)


@native
def angle(z: Any, deg: Any = False) -> Array:
    """The angle from the positive real axis, in radians or with `deg` in degrees."""
    x = operand(z)
    result = ops.atan2(x.imag, x.real) if x.dtype.kind == "c" else ops.atan2(0, x)
    return result * (180 / math.pi) if deg else result


@native
def nan_to_num(
    x: Any, copy: Any = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    """Replace NaN, and each infinity by the number given or else by the farthest finite one."""
    in_place = not copy and isinstance(x, Array | np.ndarray)
    source = operand(destination(x) if in_place else x)
    if copy is False and not in_place:
        raise ValueError("nan_to_num: Unable to avoid copy while creating an array from this input")
    if not is_floating(source.dtype):
        return x if in_place and source.ndim else ops.copy(source)
    dtype = source.real.dtype
    largest = finfo(dtype).max
    at_nan, top, bottom = (
        value
        if type(value) in (int, float)
        else cast(operand(value, source.device), dtype, "same_kind")
        for value in (
            nan,
            largest if posinf is None else posinf,
            -largest if neginf is None else neginf,
        )
    )

    def replaced(part: Array) -> Array:
        if posinf is None and neginf is None:
            return ops.where(ops.isnan(part), at_nan, ops.clip(part, bottom, top))
        finite = ops.where(part == math.inf, top, ops.where(part == -math.inf, bottom, part))
        return ops.where(ops.isnan(part), at_nan, finite)

    if source.dtype.kind != "c" and not in_place:
        result = replaced(source)
        if result.shape != source.shape:
            raise ValueError(f"nan_to_num: a replacement does not broadcast to {source.shape}")
        return result
    result = source if in_place and not _native.is_scalar(source) else copied(source)
    for part in (result.real, result.imag) if result.dtype.kind == "c" else (result,):
        _native.assign(part, replaced(part))
    return ops.copy(result) if result.ndim == 0 else x if in_place else result


@native
def real_if_close(a: Any, tol: Any = 100) -> Array:
    """The real part if every imaginary one is below `tol`, which above 1 counts in epsilons."""
    x = operand(a)
    x = _native.set_scalar(x.copy(), False) if _native.is_scalar(x) else x
    if x.dtype.kind != "c":
        return x
    limit = tol * finfo(x.real.dtype).eps if tol > 1 else tol
    return x.real if reductions.all(ops.abs(x.imag) < limit) else x


@native
def sinc(x: Any) -> Array:
    """`sin(pi * x) / (pi * x)`, which is 1 at zero."""
    values = operand(x)
    turn = as_wide_float(values) * math.pi
    result = ops.where(turn == 0, 1, ops.sin(turn) / turn)
    return convert(result, floating_dtype(values.dtype))


@native
def isreal(x: Any) -> Any:
    """Whether the imaginary part is zero."""
    return imag(x) == 0


@native
def iscomplex(x: Any) -> Array:
    """Whether the imaginary part is not zero."""
    values = operand(x)
    if values.dtype.kind == "c":
        return values.imag != 0
    return as_result(zeros_like(values, dtype=bool))


def _equals_infinity(x: Any, infinity: float, out: Any) -> Any:
    values = operand(x, device_among((out,)))
    if values.dtype.kind == "c":
        raise TypeError(f"the sign of an infinity of dtype {values.dtype} is ambiguous")
    return ufuncs.equal(values, infinity, out=out)


@native
def isposinf(x: Any, out: Any = None) -> Any:
    """Whether a real number is plus infinity."""
    return _equals_infinity(x, math.inf, out)


@native
def isneginf(x: Any, out: Any = None) -> Any:
    """Whether a real number is minus infinity."""
    return _equals_infinity(x, -math.inf, out)


@native
def unwrap(p: Any, discont: Any = None, axis: Any = -1, *, period: Any = 2 * math.pi) -> Array:
    """Add whole periods along an axis, to shrink each step above `discont` to half a period."""
    x = operand(p)
    if x.ndim == 0:
        raise ValueError("unwrap: needs an array that is at least one dimensional")
    axis = one_axis("unwrap", axis, x.ndim)
    later, earlier = along(axis, slice(1, None)), along(axis, slice(-1))
    period = period if type(period) in PYTHON_SCALARS else operand(period, x.device)
    step = x[later] != x[earlier] if x.dtype.kind == "b" else x[later] - x[earlier]
    dtype = _native.result_type((step, period))
    half = period / 2 if is_floating(dtype) else period // 2
    short = (step + half) % period - half
    if is_floating(dtype) or period % 2 == 0:
        # A step of exactly half a period keeps its direction.
        short = ops.where((short == -half) & (step > 0), half, short)
    is_smooth = ops.abs(step) < (period / 2 if discont is None else discont)
    result = _native.astype(x, dtype=dtype)
    result[later] = x[later] + reductions.cumulative_sum(
        ops.where(is_smooth, 0, short - step), axis=axis
    )
    return result
