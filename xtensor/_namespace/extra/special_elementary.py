"""The powers and the trigonometric functions of `xtensor.special`."""

import math

from xtensor._namespace.common.types import ArrayLike
from xtensor._namespace.extra.special_operands import composed
from xtensor._namespace.standard.data_types import float64
from xtensor._native import Array, ops

# The exponential of less than this is finite in double precision.
_SAFE_EXPONENT = 700


def cbrt(x: ArrayLike, /, out: Array | None = None) -> Array:
    """The real cube root, exact for perfect cubes."""
    return composed("cbrt", ops.cbrt, [x], out)


def exp2(x: ArrayLike, /, out: Array | None = None) -> Array:
    """`2**x` of a real argument, exact for whole numbers."""
    return composed("exp2", ops.exp2, [x], out)


def exp10(x: ArrayLike, /, out: Array | None = None) -> Array:
    """`10**x` of a real argument."""
    return composed("exp10", lambda x: ops.pow(10, x), [x], out)


def exprel(x: ArrayLike, /, out: Array | None = None) -> Array:
    """`(exp(x) - 1) / x`, accurate near 0, where it is 1."""
    return ops.exprel(x, out=out)


def _power_transform(logarithm: Array, power: Array) -> Array:
    """`(x**power - 1) / power`, from the logarithm of x."""
    exponent = power * logarithm
    half = ops.exp(0.5 * exponent)
    far = ops.where(exponent > _SAFE_EXPONENT, half / power * half, ops.expm1(exponent) / power)
    far = ops.where(power == 0, logarithm, far)
    return ops.where(ops.abs(exponent) < 1, logarithm * ops.exprel(exponent), far)


def _boxcox(x: Array, power: Array) -> Array:
    return _power_transform(ops.log(x), power)


def boxcox(x: ArrayLike, lmbda: ArrayLike, /, out: Array | None = None) -> Array:
    """The Box-Cox transform `(x**lmbda - 1) / lmbda`, which is `log(x)` where `lmbda` is 0."""
    return composed("boxcox", _boxcox, [x, lmbda], out, working=float64)


def _boxcox1p(x: Array, power: Array) -> Array:
    return _power_transform(ops.log1p(x), power)


def boxcox1p(x: ArrayLike, lmbda: ArrayLike, /, out: Array | None = None) -> Array:
    """`boxcox(1 + x, lmbda)`, accurate for a small `x`."""
    return composed("boxcox1p", _boxcox1p, [x, lmbda], out, working=float64)


def _logarithm_before(y: Array, power: Array) -> Array:
    """The inverse of `_power_transform`."""
    product = power * y
    by_parts = ops.log(ops.abs(power)) + ops.log(ops.abs(y))
    exponent = ops.where(product == math.inf, by_parts, ops.log1p(product))
    far = ops.where(power == 0, y, exponent / power)
    return ops.where(ops.abs(exponent) < 1, y / ops.exprel(exponent), far)


def _inv_boxcox(y: Array, power: Array) -> Array:
    return ops.exp(_logarithm_before(y, power))


def inv_boxcox(y: ArrayLike, lmbda: ArrayLike, /, out: Array | None = None) -> Array:
    """The `x` for which `boxcox(x, lmbda)` is `y`."""
    return composed("inv_boxcox", _inv_boxcox, [y, lmbda], out, working=float64)


def _inv_boxcox1p(y: Array, power: Array) -> Array:
    return ops.expm1(_logarithm_before(y, power))


def inv_boxcox1p(y: ArrayLike, lmbda: ArrayLike, /, out: Array | None = None) -> Array:
    """The `x` for which `boxcox1p(x, lmbda)` is `y`."""
    return composed("inv_boxcox1p", _inv_boxcox1p, [y, lmbda], out, working=float64)


def _sinc(x: Array) -> Array:
    if x.dtype.kind != "c":
        return ops.sinc(x)
    angle = math.pi * x
    return ops.where(ops.abs(angle) < 1e-4, 1 - angle * angle / 6, ops.sin(angle) / angle)


def sinc(x: ArrayLike, /, out: Array | None = None) -> Array:
    """`sin(pi * x) / (pi * x)`, which is 1 at 0, and exactly 0 at the other whole numbers."""
    return composed("sinc", _sinc, [x], out, takes_complex=True)


def cosm1(x: ArrayLike, /, out: Array | None = None) -> Array:
    """`cos(x) - 1`, accurate where that is tiny."""
    return composed("cosm1", lambda x: -2 * ops.square(ops.sin(0.5 * x)), [x], out)


def _sine(degrees: Array, ahead: int = 0) -> Array:
    """The sine of `degrees + ahead`, within a turn. The nearest zero comes off exactly."""
    half_turns = ops.round((degrees + ahead) * (1 / 180))
    sine = ops.sin((degrees - (180 * half_turns - ahead)) * (math.pi / 180))
    return ops.where(ops.abs(half_turns) == 1, 0 - sine, sine)


def sindg(x: ArrayLike, /, out: Array | None = None) -> Array:
    """The sine of an angle in degrees."""
    return composed("sindg", lambda x: _sine(ops.fmod(x, 360)), [x], out)


def cosdg(x: ArrayLike, /, out: Array | None = None) -> Array:
    """The cosine of an angle in degrees."""
    return composed("cosdg", lambda x: _sine(ops.fmod(x, 360), 90), [x], out)


def _tandg(x: Array) -> Array:
    x = ops.fmod(x, 180)
    return _sine(x) / _sine(x, 90)


def tandg(x: ArrayLike, /, out: Array | None = None) -> Array:
    """The tangent of an angle in degrees, infinite at its poles."""
    return composed("tandg", _tandg, [x], out)


def _radian(degrees: Array, minutes: Array, seconds: Array) -> Array:
    return ((degrees * 60 + minutes) * 60 + seconds) * (math.pi / (180 * 3600))


def radian(d: ArrayLike, m: ArrayLike, s: ArrayLike, /, out: Array | None = None) -> Array:
    """An angle of `d` degrees, `m` minutes and `s` seconds, in radians."""
    return composed("radian", _radian, [d, m, s], out, working=float64)
