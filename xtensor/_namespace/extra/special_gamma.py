"""The gamma function and its relatives in `xtensor.special`."""

import math

from xtensor._namespace.array.conversion import as_array
from xtensor._namespace.common.conditions import holds_anywhere
from xtensor._namespace.common.types import ArrayLike
from xtensor._namespace.extra.special_operands import composed
from xtensor._namespace.standard.creation_functions import arange
from xtensor._native import Array, ops, reductions


def gamma(z: ArrayLike, /, out: Array | None = None) -> Array:
    """The gamma function, of a real or complex argument; NaN at the negative whole numbers."""
    return ops.gamma(z, out=out)


def digamma(z: ArrayLike, /, out: Array | None = None) -> Array:
    """The slope of the logarithm of `gamma`, of a real or complex argument."""
    return ops.digamma(z, out=out)


psi = digamma


def polygamma(n: ArrayLike, x: ArrayLike, out: Array | None = None) -> Array:
    """The slope of `digamma`, taken `n` times. It is NaN unless `n` is a whole number from 0."""
    return ops.polygamma(n, x, out=out)


def multigammaln(a: ArrayLike, d: int | Array) -> Array:
    """The logarithm of the multivariate gamma function in `d` dimensions, for `a > (d - 1) / 2`."""
    given = as_array(d)
    if given.ndim or (count := given.item()) % 1 or count < 0:
        raise ValueError(f"multigammaln: d must be one whole number that is not negative, not {d}")

    def formula(a: Array, _: Array) -> Array:
        if holds_anywhere(a <= (count - 1) / 2):
            raise ValueError(f"multigammaln: all of a must be above (d - 1) / 2, and d is {count}")
        terms = ops.gammaln(a[..., None] - 0.5 * arange(count, dtype=a.dtype, device=a.device))
        constant: float = count * (count - 1) / 4 * math.log(math.pi)
        return reductions.sum(terms, axis=-1) + constant

    return composed("multigammaln", formula, [a, d], None)


def betaln(a: ArrayLike, b: ArrayLike, /, out: Array | None = None) -> Array:
    """The logarithm of the beta function's magnitude, accurate for large arguments too."""
    return ops.betaln(a, b, out=out)


def zeta(x: ArrayLike, q: ArrayLike | None = None, out: Array | None = None) -> Array:
    """Hurwitz's sum of `(k + q)**-x` from `k = 0` on, for `x > 1`.

    Without `q` it is Riemann's zeta function, of any real `x`.
    """
    return ops.riemann_zeta(x, out=out) if q is None else ops.zeta(x, q, out=out)
