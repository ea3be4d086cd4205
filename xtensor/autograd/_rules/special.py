"""The special functions. Operands are `a`, `b` and `c`, in the order of the public arguments."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import xtensor as xt
from xtensor._native import Array, ops
from xtensor.autograd._layers import define
from xtensor.autograd._rules.elementwise import conj, in_dtype_of, smooth_rule

_ROOT_PI, _ROOT_TWO_PI = math.sqrt(math.pi), math.sqrt(2 * math.pi)

_BERNOULLI = 1, 1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6  # B0, B2 and so on
_STEPS = 12  # from 0 to where the asymptotic series has double precision

# Below this, these Taylor series stand in for quotients that cancel, or that are 0 / 0.
_NEAR_ZERO = 0.25
_EXPREL_SLOPE = [(k + 1) / math.factorial(k + 2) for k in range(13)]
# In powers of x**2: the slope of sinc over x, and i1(x) / x. Of -x**2, the latter is j1(x) / x.
_SINC_SLOPE = [(-(math.pi**2)) ** k * 2 * k / math.factorial(2 * k + 1) for k in range(1, 10)]
_I1_RATIO = [0.5 / (4**k * math.factorial(k) * math.factorial(k + 1)) for k in range(7)]


def _polynomial(x: Array, terms: Sequence[float]) -> Array:
    total = terms[-1] * x
    for term in terms[-2:0:-1]:
        total = (total + term) * x
    return total + terms[0]


def _missing(function: str, by: str) -> Callable[[Array], Array]:
    def refuse(g: Array) -> Array:
        raise NotImplementedError(
            f"{function}: the derivative by {by} is not implemented; detach that argument"
        )

    return refuse


def _exprel(g: Array, a: Array, y: Array) -> Array:
    far = xt.where(a > 1, y * (1 - 1 / a) + 1 / a, (xt.exp(a) - y) / a)  # exp overflows before y
    return g * xt.where(abs(a) < _NEAR_ZERO, _polynomial(a, _EXPREL_SLOPE), far)


def _sinc(g: Array, a: Array, y: Array) -> Array:
    far = (xt.cos(math.pi * ops.fmod(a, 2)) - y) / a
    return g * xt.where(abs(a) < _NEAR_ZERO, a * _polynomial(a * a, _SINC_SLOPE), far)


def _rel_entr_by_x(g: Array, a: Array, b: Any) -> Array:
    """At 0 the slope is infinite. As in `entr`, such a term counts as left out."""
    return xt.where(a == 0, 0, g * (xt.log(a) - xt.log(in_dtype_of(b, g)) + 1))


def _rel_entr_by_y(g: Array, a: Any, b: Array) -> Array:
    x = in_dtype_of(a, g)
    return -g * (x / xt.where((x == 0) & (b == 0), 1, b))


define(ops.expit, smooth_rule(a=lambda g, y: g * (y * (1 - y))))
define(ops.exprel, smooth_rule(a=_exprel))
define(ops.sinc, smooth_rule(a=_sinc))
define(ops.rel_entr, smooth_rule(a=_rel_entr_by_x, b=_rel_entr_by_y))


def _erfcx(g: Array, a: Array, y: Array) -> Array:
    """Far to the right the two terms cancel, and Laplace's continued fraction is what is left."""
    fraction = a
    for k in range(14, 1, -1):
        fraction = a + (k / 2) / fraction
    return g * conj(xt.where(a.real > 7, -y / fraction, 2 * (a * y - 1 / _ROOT_PI)))


def _log_ndtr(g: Array, a: Array, y: Array) -> Array:
    left = 2 / ops.erfcx(a * -math.sqrt(0.5))
    return g * conj(xt.where(a.real < 0, left, xt.exp(-0.5 * a * a - y)) / _ROOT_TWO_PI)


define(ops.erf, smooth_rule(a=lambda g, a: g * conj(2 / _ROOT_PI * xt.exp(-a * a))))
define(ops.erfc, smooth_rule(a=lambda g, a: g * conj(-2 / _ROOT_PI * xt.exp(-a * a))))
define(ops.erfcx, smooth_rule(a=_erfcx))
define(ops.erfinv, smooth_rule(a=lambda g, y: g * (_ROOT_PI / 2) * xt.exp(y * y)))
define(ops.ndtr, smooth_rule(a=lambda g, a: g * conj(xt.exp(-0.5 * a * a) / _ROOT_TWO_PI)))
define(ops.log_ndtr, smooth_rule(a=_log_ndtr))
define(ops.ndtri, smooth_rule(a=lambda g, y: g * _ROOT_TWO_PI * xt.exp(0.5 * y * y)))


def _trigamma(z: Array) -> Array:
    if z.dtype.kind != "c":
        return ops.polygamma(1, z)
    mirrored = z.real < 0
    w = xt.where(mirrored, 1 - z, z)
    inverse = 1 / (w + _STEPS)
    total = inverse * (_polynomial(inverse * inverse, _BERNOULLI) + 0.5 * inverse)
    for step in range(_STEPS):
        total = total + (w + step) ** -2
    cotangent = 1 / xt.tan(math.pi * (z - xt.round(z.real)))
    return xt.where(mirrored, math.pi**2 * (1 + cotangent * cotangent) - total, total)


def _log_beta_slope(own: Array, other: Any) -> Array:
    return ops.digamma(own) - ops.digamma(own + other)


define(ops.gamma, smooth_rule(a=lambda g, a, y: g * conj(y) * conj(ops.digamma(a))))
define(ops.gammaln, smooth_rule(a=lambda g, a: g * ops.digamma(a)))
define(ops.digamma, smooth_rule(a=lambda g, a: g * conj(_trigamma(a))))
define(
    ops.polygamma,
    smooth_rule(
        a=_missing("polygamma", "the order"),
        b=lambda g, a, b: g * ops.polygamma(in_dtype_of(a, g) + 1, b),
    ),
)
define(
    ops.betaln,
    smooth_rule(
        a=lambda g, a, b: g * _log_beta_slope(a, b), b=lambda g, a, b: g * _log_beta_slope(b, a)
    ),
)
define(ops.riemann_zeta, smooth_rule(a=_missing("zeta", "the exponent")))
define(
    ops.zeta,
    smooth_rule(
        a=_missing("zeta", "the exponent"),
        b=lambda g, a, b: -g * a * ops.zeta(in_dtype_of(a, g) + 1, b),
    ),
)


def _over_argument(a: Array, y: Array, square: Array, scale: Any = 1) -> Array:
    """`y / a`, where y is a Bessel function of order 1, with its series in `square`."""
    return xt.where(abs(a) < _NEAR_ZERO, _polynomial(square, _I1_RATIO) * scale, y / a)


def _i1e(g: Array, a: Array, y: Array) -> Array:
    return g * (ops.i0e(a) - xt.sign(a) * y - _over_argument(a, y, a * a, xt.exp(-abs(a))))


define(ops.j0, smooth_rule(a=lambda g, a: -g * ops.j1(a)))
define(ops.j1, smooth_rule(a=lambda g, a, y: g * (ops.j0(a) - _over_argument(a, y, -a * a))))
define(ops.y0, smooth_rule(a=lambda g, a: -g * ops.y1(a)))
define(ops.y1, smooth_rule(a=lambda g, a, y: g * (ops.y0(a) - y / a)))
define(ops.i0, smooth_rule(a=lambda g, a: g * ops.i1(a)))
define(ops.i0e, smooth_rule(a=lambda g, a, y: g * (ops.i1e(a) - xt.sign(a) * y)))
define(ops.i1, smooth_rule(a=lambda g, a, y: g * (ops.i0(a) - _over_argument(a, y, a * a))))
define(ops.i1e, smooth_rule(a=_i1e))
define(ops.k0, smooth_rule(a=lambda g, a: -g * ops.k1(a)))
define(ops.k0e, smooth_rule(a=lambda g, a, y: g * (y - ops.k1e(a))))
define(ops.k1, smooth_rule(a=lambda g, a, y: -g * (ops.k0(a) + y / a)))
define(ops.k1e, smooth_rule(a=lambda g, a, y: g * (y - ops.k0e(a) - y / a)))


def _log_power_slope(shape: Any, x: Array) -> Array:
    """That of `log(x**(shape - 1))`, which for a shape of 1 is 0 even at 0."""
    return (in_dtype_of(shape, x) - 1) / xt.where((x == 0) & (shape == 1), 1, x)


def _student_density(df: Any, t: Array) -> Array:
    df = xt.minimum(in_dtype_of(df, t), 1e25)  # from where it is the normal density
    logarithm = -0.5 * (df + 1) * xt.log1p(t * t / df) - ops.betaln(0.5 * df, 0.5)
    return xt.exp(logarithm) / xt.sqrt(df)


_by_gamma_shape = _missing("gammainc, gammaincc, chdtr, chdtrc", "the shape")
_by_beta_shape = _missing("betainc, betaincc", "a shape")
_by_freedom = _missing("stdtr, stdtrit", "the degrees of freedom")
define(ops.gammainc, smooth_rule(a=_by_gamma_shape, b=lambda g, a, b: g * ops.gamma_density(a, b)))
define(
    ops.gammaincc, smooth_rule(a=_by_gamma_shape, b=lambda g, a, b: -g * ops.gamma_density(a, b))
)
define(
    ops.gamma_density,
    smooth_rule(a=_by_gamma_shape, b=lambda g, a, b, y: g * y * (_log_power_slope(a, b) - 1)),
)
for _op, _slope in {
    ops.betainc: lambda g, a, b, c: g * ops.beta_density(a, b, c),
    ops.betaincc: lambda g, a, b, c: -g * ops.beta_density(a, b, c),
    ops.beta_density: lambda g, a, b, c, y: (
        g * y * (_log_power_slope(a, c) - _log_power_slope(b, 1 - c))
    ),
}.items():
    define(_op, smooth_rule(a=_by_beta_shape, b=_by_beta_shape, c=_slope))
define(ops.stdtr, smooth_rule(a=_by_freedom, b=lambda g, a, b: g * _student_density(a, b)))
define(ops.stdtrit, smooth_rule(a=_by_freedom, b=lambda g, a, y: g / _student_density(a, y)))
