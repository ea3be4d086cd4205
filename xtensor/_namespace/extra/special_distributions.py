"""The tails and quantiles of distributions in `xtensor.special`."""

from xtensor._namespace.common.types import ArrayLike
from xtensor._namespace.extra.special_operands import composed
from xtensor._native import Array, ops


def erfcx(x: ArrayLike, /, out: Array | None = None) -> Array:
    """`exp(x**2) * erfc(x)`, which stays in range for a large `x`; real or complex."""
    return ops.erfcx(x, out=out)


def erfinv(y: ArrayLike, /, out: Array | None = None) -> Array:
    """The inverse of `erf`; NaN outside [-1, 1]."""
    return ops.erfinv(y, out=out)


def log_ndtr(x: ArrayLike, /, out: Array | None = None) -> Array:
    """The logarithm of `ndtr`, accurate in both tails; real or complex."""
    return ops.log_ndtr(x, out=out)


def ndtri(p: ArrayLike, /, out: Array | None = None) -> Array:
    """The quantiles of the standard normal distribution, and so the inverse of `ndtr`."""
    return ops.ndtri(p, out=out)


def gammainc(a: ArrayLike, x: ArrayLike, /, out: Array | None = None) -> Array:
    """The regularised lower incomplete gamma function: the mass below `x`, for the shape `a`."""
    return ops.gammainc(a, x, out=out)


def gammaincc(a: ArrayLike, x: ArrayLike, /, out: Array | None = None) -> Array:
    """`1 - gammainc(a, x)`, accurate where that is tiny."""
    return ops.gammaincc(a, x, out=out)


def betainc(a: ArrayLike, b: ArrayLike, x: ArrayLike, /, out: Array | None = None) -> Array:
    """The regularised incomplete beta function: the mass below `x`, for the shapes `a` and `b`."""
    return ops.betainc(a, b, x, out=out)


def betaincc(a: ArrayLike, b: ArrayLike, x: ArrayLike, /, out: Array | None = None) -> Array:
    """`1 - betainc(a, b, x)`, accurate where that is tiny."""
    return ops.betaincc(a, b, x, out=out)


def chdtr(v: ArrayLike, x: ArrayLike, /, out: Array | None = None) -> Array:
    """The probability that a chi-squared variable with `v` degrees of freedom is below `x`."""
    return composed("chdtr", lambda v, x: ops.gammainc(0.5 * v, 0.5 * x), [v, x], out)


def chdtrc(v: ArrayLike, x: ArrayLike, /, out: Array | None = None) -> Array:
    """`1 - chdtr(v, x)`, accurate where that is tiny."""
    return composed("chdtrc", lambda v, x: ops.gammaincc(0.5 * v, 0.5 * x), [v, x], out)


def stdtr(df: ArrayLike, t: ArrayLike, /, out: Array | None = None) -> Array:
    """The probability that Student's variable with `df` degrees of freedom is below `t`."""
    return ops.stdtr(df, t, out=out)


def stdtrit(df: ArrayLike, p: ArrayLike, /, out: Array | None = None) -> Array:
    """The quantiles of Student's distribution, and so the inverse of `stdtr` in `t`."""
    return ops.stdtrit(df, p, out=out)
