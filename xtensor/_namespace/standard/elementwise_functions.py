"""Elementwise functions. Operands broadcast and promote, and `out=` receives the result."""

from math import inf

from xtensor import _native
from xtensor._namespace.array.conversion import among, as_array, as_result, beside
from xtensor._namespace.common.dtypes import is_floating
from xtensor._namespace.common.shortcuts import Shortcut
from xtensor._namespace.common.types import ArrayLike
from xtensor._namespace.standard.creation_functions import zeros_like
from xtensor._namespace.standard.data_type_functions import can_cast, iinfo
from xtensor._native import Array, ops


def abs(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """The absolute value; of a complex number, its real magnitude."""
    return ops.abs(x, out=out)


def acos(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """The inverse cosine, in radians."""
    return ops.acos(x, out=out)


def acosh(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """The inverse hyperbolic cosine."""
    return ops.acosh(x, out=out)


def add(x1: ArrayLike, x2: ArrayLike, /, *, out: Array | None = None) -> Array:
    """`x1 + x2`."""
    return ops.add(x1, x2, out=out)


def asin(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """The inverse sine, in radians."""
    return ops.asin(x, out=out)


def asinh(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """The inverse hyperbolic sine."""
    return ops.asinh(x, out=out)


def atan(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """The inverse tangent, in radians."""
    return ops.atan(x, out=out)


def atan2(x1: ArrayLike, x2: ArrayLike, /, *, out: Array | None = None) -> Array:
    """The angle of the point (x2, x1), in radians from -pi to pi."""
    return ops.atan2(x1, x2, out=out)


def atanh(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """The inverse hyperbolic tangent."""
    return ops.atanh(x, out=out)


def bitwise_and(x1: ArrayLike, x2: ArrayLike, /, *, out: Array | None = None) -> Array:
    """`x1 & x2`."""
    return ops.bitwise_and(x1, x2, out=out)


def bitwise_invert(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """Every bit flipped: `~x`."""
    return ops.bitwise_invert(x, out=out)


def bitwise_left_shift(x1: ArrayLike, x2: ArrayLike, /, *, out: Array | None = None) -> Array:
    """`x1 << x2`. A count past the width shifts every bit out."""
    return ops.bitwise_left_shift(x1, x2, out=out)


def bitwise_or(x1: ArrayLike, x2: ArrayLike, /, *, out: Array | None = None) -> Array:
    """`x1 | x2`."""
    return ops.bitwise_or(x1, x2, out=out)


def bitwise_right_shift(x1: ArrayLike, x2: ArrayLike, /, *, out: Array | None = None) -> Array:
    """`x1 >> x2`, keeping the sign."""
    return ops.bitwise_right_shift(x1, x2, out=out)


def bitwise_xor(x1: ArrayLike, x2: ArrayLike, /, *, out: Array | None = None) -> Array:
    """`x1 ^ x2`."""
    return ops.bitwise_xor(x1, x2, out=out)


def ceil(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """The least whole number that is not below `x`."""
    return ops.ceil(x, out=out)


def _integer_bound(x: Array, bound: ArrayLike | None) -> ArrayLike | None:
    """The bound in x's integer dtype, stopped at its limits. Promotion could round or wrap it."""
    if bound is None or isinstance(bound, int):
        return bound
    bound = beside(x, bound)
    if can_cast(bound, x.dtype):
        return bound
    limits = iinfo(x.dtype)
    return _native.astype(clip(bound, limits.min, limits.max), dtype=x.dtype)


@Shortcut("clip", x=..., min=..., max=...)
def clip(
    x: ArrayLike,
    /,
    min: ArrayLike | None = None,
    max: ArrayLike | None = None,
    *,
    out: Array | None = None,
) -> Array:
    """`x` held between two bounds, either of which may be None. NaN in any of them gives NaN.

    The result has x's dtype, unless `x` holds integers and a bound is floating.
    """
    x = among((min, max, out), x)
    if x.dtype.kind in "iu":
        if not any(is_floating(_native.result_type((b,))) for b in (min, max) if b is not None):
            min, max = _integer_bound(x, min), _integer_bound(x, max)
        limits = iinfo(x.dtype)
        min = None if isinstance(min, int) and min <= limits.min else min
        max = None if isinstance(max, int) and max >= limits.max else max
    given = [bound for bound in (min, max) if bound is not None]
    if len(given) == 1 and (is_floating(x.dtype) or is_floating(_native.result_type(given))):
        # Layers must see a clip, which at its bound gives `x`, where `maximum` sees a tie.
        far = complex(inf, inf) if x.dtype.kind == "c" else inf
        min, max = -far if min is None else min, far if max is None else max
    if min is None:
        result = ops.copy(x, out=out) if max is None else ops.minimum(x, max, out=out)
    else:
        result = ops.maximum(x, min, out=out) if max is None else ops.clip(x, min, max, out=out)
    if (
        out is None
        and result.dtype != x.dtype
        and is_floating(result.dtype) == is_floating(x.dtype)
    ):
        return result if x.dtype.kind == "b" else _native.astype(result, dtype=x.dtype)
    return result


def conj(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """The complex conjugate."""
    return ops.conj(x, out=out)


def copysign(x1: ArrayLike, x2: ArrayLike, /, *, out: Array | None = None) -> Array:
    """The magnitude of `x1` with the sign of `x2`."""
    return ops.copysign(x1, x2, out=out)


def cos(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """The cosine of an angle in radians."""
    return ops.cos(x, out=out)


def cosh(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """The hyperbolic cosine."""
    return ops.cosh(x, out=out)


def divide(x1: ArrayLike, x2: ArrayLike, /, *, out: Array | None = None) -> Array:
    """`x1 / x2`. Integers give the default float."""
    return ops.divide(x1, x2, out=out)


def equal(x1: ArrayLike, x2: ArrayLike, /, *, out: Array | None = None) -> Array:
    """`x1 == x2`."""
    return ops.equal(x1, x2, out=out)


def exp(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """e to the power `x`."""
    return ops.exp(x, out=out)


def expm1(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """`exp(x) - 1`, accurate near zero."""
    return ops.expm1(x, out=out)


def floor(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """The greatest whole number that is not above `x`."""
    return ops.floor(x, out=out)


def floor_divide(x1: ArrayLike, x2: ArrayLike, /, *, out: Array | None = None) -> Array:
    """`x1 // x2`. An integer divided by zero gives 0."""
    return ops.floor_divide(x1, x2, out=out)


def greater(x1: ArrayLike, x2: ArrayLike, /, *, out: Array | None = None) -> Array:
    """`x1 > x2`."""
    return ops.greater(x1, x2, out=out)


def greater_equal(x1: ArrayLike, x2: ArrayLike, /, *, out: Array | None = None) -> Array:
    """`x1 >= x2`."""
    return ops.greater_equal(x1, x2, out=out)


def hypot(x1: ArrayLike, x2: ArrayLike, /, *, out: Array | None = None) -> Array:
    """`sqrt(x1**2 + x2**2)`, without overflow on the way."""
    return ops.hypot(x1, x2, out=out)


def imag(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """The imaginary part, as a view; of a real array, new zeros."""
    x = as_array(x)
    part = _native.component(x, imaginary=True) if x.dtype.kind == "c" else as_result(zeros_like(x))
    return part if out is None else ops.copy(part, out=out)


def isfinite(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """Whether `x` is neither infinite nor NaN."""
    return ops.isfinite(x, out=out)


def isinf(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """Whether `x`, or a part of a complex `x`, is infinite."""
    return ops.isinf(x, out=out)


def isnan(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """Whether `x`, or a part of a complex `x`, is NaN."""
    return ops.isnan(x, out=out)


def less(x1: ArrayLike, x2: ArrayLike, /, *, out: Array | None = None) -> Array:
    """`x1 < x2`."""
    return ops.less(x1, x2, out=out)


def less_equal(x1: ArrayLike, x2: ArrayLike, /, *, out: Array | None = None) -> Array:
    """`x1 <= x2`."""
    return ops.less_equal(x1, x2, out=out)


def log(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """The natural logarithm."""
    return ops.log(x, out=out)


def log10(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """The logarithm to base 10."""
    return ops.log10(x, out=out)


def log1p(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """`log(1 + x)`, accurate near zero."""
    return ops.log1p(x, out=out)


def log2(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """The logarithm to base 2."""
    return ops.log2(x, out=out)


def logaddexp(x1: ArrayLike, x2: ArrayLike, /, *, out: Array | None = None) -> Array:
    """`log(exp(x1) + exp(x2))`, without overflow on the way."""
    return ops.logaddexp(x1, x2, out=out)


def logical_and(x1: ArrayLike, x2: ArrayLike, /, *, out: Array | None = None) -> Array:
    """Whether both are true or nonzero."""
    return ops.logical_and(x1, x2, out=out)


def logical_not(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """Whether `x` is zero or false."""
    return ops.logical_not(x, out=out)


def logical_or(x1: ArrayLike, x2: ArrayLike, /, *, out: Array | None = None) -> Array:
    """Whether either is true or nonzero."""
    return ops.logical_or(x1, x2, out=out)


def logical_xor(x1: ArrayLike, x2: ArrayLike, /, *, out: Array | None = None) -> Array:
    """Whether exactly one is true or nonzero."""
    return ops.logical_xor(x1, x2, out=out)


def maximum(x1: ArrayLike, x2: ArrayLike, /, *, out: Array | None = None) -> Array:
    """The larger of the two, or NaN if either is."""
    return ops.maximum(x1, x2, out=out)


def minimum(x1: ArrayLike, x2: ArrayLike, /, *, out: Array | None = None) -> Array:
    """The smaller of the two, or NaN if either is."""
    return ops.minimum(x1, x2, out=out)


def multiply(x1: ArrayLike, x2: ArrayLike, /, *, out: Array | None = None) -> Array:
    """`x1 * x2`."""
    return ops.multiply(x1, x2, out=out)


def negative(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """`-x`."""
    return ops.negative(x, out=out)


def nextafter(x1: ArrayLike, x2: ArrayLike, /, *, out: Array | None = None) -> Array:
    """The neighbour of `x1` in the direction of `x2`."""
    return ops.nextafter(x1, x2, out=out)


def not_equal(x1: ArrayLike, x2: ArrayLike, /, *, out: Array | None = None) -> Array:
    """`x1 != x2`."""
    return ops.not_equal(x1, x2, out=out)


def positive(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """`+x`, which is a copy."""
    return ops.positive(x, out=out)


def pow(x1: ArrayLike, x2: ArrayLike, /, *, out: Array | None = None) -> Array:
    """`x1 ** x2`. Integers refuse a negative integer exponent."""
    return ops.pow(x1, x2, out=out)


def real(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """The real part, as a view."""
    x = as_array(x)
    part = _native.component(x, imaginary=False) if x.dtype.kind == "c" else x[...]
    return part if out is None else ops.copy(part, out=out)


def reciprocal(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """`1 / x`. Integers give the default float."""
    return ops.reciprocal(x, out=out)


def remainder(x1: ArrayLike, x2: ArrayLike, /, *, out: Array | None = None) -> Array:
    """`x1 % x2`, which has the sign of `x2`. An integer modulo zero gives 0."""
    return ops.remainder(x1, x2, out=out)


def round(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """The nearest whole number, and of two the even one."""
    return ops.round(x, out=out)


def rsqrt(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """`1 / sqrt(x)`."""
    return ops.rsqrt(x, out=out)


def sign(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """-1, 0 or 1; of a complex number, `x / abs(x)`."""
    return ops.sign(x, out=out)


def signbit(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """Whether the sign bit is set, as it is in -0.0."""
    return ops.signbit(x, out=out)


def sin(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """The sine of an angle in radians."""
    return ops.sin(x, out=out)


def sinh(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """The hyperbolic sine."""
    return ops.sinh(x, out=out)


def sqrt(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """The principal square root."""
    return ops.sqrt(x, out=out)


def square(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """`x * x`."""
    return ops.square(x, out=out)


def subtract(x1: ArrayLike, x2: ArrayLike, /, *, out: Array | None = None) -> Array:
    """`x1 - x2`."""
    return ops.subtract(x1, x2, out=out)


def tan(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """The tangent of an angle in radians."""
    return ops.tan(x, out=out)


def tanh(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """The hyperbolic tangent."""
    return ops.tanh(x, out=out)


def trunc(x: ArrayLike, /, *, out: Array | None = None) -> Array:
    """`x` without its fractional part."""
    return ops.trunc(x, out=out)
