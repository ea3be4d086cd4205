"""The special functions, and the polygamma functions that the derivatives of `gammaln` are."""

import math

from numpy.polynomial import Polynomial

import xtensor as xt
from xtensor._core.primitive import primitive
from xtensor._native import REAL_FLOATING, Array, ops
from xtensor.autograd._rules.elementwise import conj, smooth_rule
from xtensor.autograd._tape import define

_BERNOULLI = 1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6  # B2, B4 and so on
_STEPS = 16  # from 0.5 to where the asymptotic series has double precision


def _series(x: Array, n: int) -> Array:
    """The polygamma function of order `n`, for x >= 0.5."""
    far = x + _STEPS
    total = -xt.log(far) if n == 0 else math.factorial(n - 1) / far**n
    total += math.factorial(n) / 2 / far ** (n + 1)
    for k, number in enumerate(_BERNOULLI, 1):
        total += number * math.factorial(2 * k + n - 1) / math.factorial(2 * k) / far ** (2 * k + n)
    for step in range(_STEPS):
        total += math.factorial(n) / (x + step) ** (n + 1)
    return total if n % 2 else -total


@primitive("polygamma_series", "map", REAL_FLOATING)
def polygamma(a: Array, *, n: int) -> Array:
    x = xt.astype(a, xt.float64)
    mirrored = x < 0.5
    value = _series(xt.where(mirrored, 1 - x, x), n)
    # The reflection formula has the derivatives of a cotangent, which are polynomials in it.
    polynomial = Polynomial([0, 1])
    for _ in range(n):
        polynomial = -Polynomial([1, 0, 1]) * polynomial.deriv()
    cotangent, pole = 1 / xt.tan(math.pi * (x - xt.round(x))), xt.zeros_like(x)
    for coefficient in polynomial.coef[::-1].tolist():
        pole = pole * cotangent + coefficient
    reflected = (-1) ** n * value - math.pi ** (n + 1) * pole
    return xt.astype(xt.where(mirrored, reflected, value), a.dtype)


define(polygamma, smooth_rule(a=lambda g, a, n: g * polygamma(a, n=n + 1)))
define(ops.gammaln, smooth_rule(a=lambda g, a: g * polygamma(a, n=0)))
define(ops.erf, smooth_rule(a=lambda g, a: g * conj(2 / math.sqrt(math.pi) * xt.exp(-a * a))))
define(ops.erfc, smooth_rule(a=lambda g, a: g * conj(-2 / math.sqrt(math.pi) * xt.exp(-a * a))))
define(
    ops.ndtr, smooth_rule(a=lambda g, a: g * conj(xt.exp(-0.5 * a * a) / math.sqrt(2 * math.pi)))
)
define(ops.expit, smooth_rule(a=lambda g, y: g * (y * (1 - y))))
