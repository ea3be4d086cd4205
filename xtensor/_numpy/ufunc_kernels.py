"""The ufuncs that are no single primitive. Operands are Arrays in the dtypes of NumPy's loop.

A result may be of a wider dtype than the loop's, and the caller rounds it.
"""

import math

from xtensor._namespace.array.conversion import as_wide_float, convert
from xtensor._namespace.common.dtypes import is_floating
from xtensor._native import Array, ops
from xtensor._numpy.operands import Declined

# Any finite float times two to this power is infinite or zero, and float32 holds it exactly.
_SATURATING_EXPONENT = 2**12


def reciprocal(x: Array) -> Array:
    if is_floating(x.dtype):
        return ops.reciprocal(x)
    return ops.where(ops.abs(x) == 1, x, 0)


def sign(x: Array) -> Array:
    if x.dtype.kind != "c":
        return ops.sign(x)
    # One infinite part outweighs the other, whatever that is.
    along_real, along_imaginary = ops.isinf(x.real), ops.isinf(x.imag)
    axis = ops.where(along_real, ops.sign(x.real), ops.sign(x.imag) * 1j)
    return ops.where(along_real != along_imaginary, axis, ops.sign(x))


def divmod(a: Array, b: Array) -> tuple[Array, Array]:
    return ops.floor_divide_as_python(a, b), ops.remainder(a, b)


def modf(x: Array) -> tuple[Array, Array]:
    whole = ops.trunc(x)
    return ops.copysign(ops.where(ops.isinf(x), 0, x - whole), x), whole


def frexp(x: Array) -> tuple[Array, Array]:
    exponent = ops.frexp_exponent(x)
    return ops.ldexp(x, -exponent), exponent


def ldexp(x: Array, exponent: Array) -> Array:
    x = as_wide_float(x)
    bounded = ops.clip(exponent, -_SATURATING_EXPONENT, _SATURATING_EXPONENT)
    return ops.ldexp(x, convert(bounded, x.dtype))


def heaviside(x: Array, at_zero: Array) -> Array:
    return ops.where(x == 0, at_zero, ops.maximum(ops.sign(x), 0))


def fmax(a: Array, b: Array) -> Array:
    if not is_floating(a.dtype):
        return ops.maximum(a, b)
    return ops.where(_unless_nan(a, a >= b) | ops.isnan(b), a, b)


def fmin(a: Array, b: Array) -> Array:
    if not is_floating(a.dtype):
        return ops.minimum(a, b)
    return ops.where(_unless_nan(a, a <= b) | ops.isnan(b), a, b)


def _unless_nan(x: Array, wins: Array) -> Array:
    """A complex number may win a comparison by its real part, though the other is NaN."""
    return wins & ~ops.isnan(x) if x.dtype.kind == "c" else wins


def spacing(x: Array) -> Array:
    # NumPy measures away from zero, except in float16, where it always measures upwards.
    if x.dtype.char == "e":
        return ops.where(ops.isinf(x), math.nan, ops.nextafter(x, math.inf) - x)
    return ops.nextafter(x, ops.copysign(math.inf, x + 0)) - x  # the sum makes -0.0 positive


def logaddexp2(a: Array, b: Array) -> Array:
    a, b = as_wide_float(a), as_wide_float(b)
    gap = ops.where(a == b, 0, -ops.abs(a - b))  # equal infinities have no difference
    return ops.maximum(a, b) + ops.log1p(ops.exp2(gap)) * math.log2(math.e)


def lcm(a: Array, b: Array) -> Array:
    return ops.abs(a // ops.gcd(a, b)) * ops.abs(b)


def radians(x: Array) -> Array:
    return x * (math.pi / 180)


def degrees(x: Array) -> Array:
    return x * (180 / math.pi)


def isnat(x: Array) -> Array:
    """No Array holds dates."""
    raise Declined
