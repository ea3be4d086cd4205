"""The elementary functions of `xtensor.special` that losses and entropies are made of."""

import math

from xtensor._namespace.common.types import ArrayLike
from xtensor._namespace.extra.special_operands import composed
from xtensor._native import Array, ops


def _entr(x: Array) -> Array:
    return ops.where(x < 0, -math.inf, ops.where(x == 0, 0, -x * ops.log(x)))


def entr(x: ArrayLike, /, out: Array | None = None) -> Array:
    """`-x * log(x)`, which is 0 at 0 and -inf below."""
    return composed("entr", _entr, [x], out)


def rel_entr(x: ArrayLike, y: ArrayLike, /, out: Array | None = None) -> Array:
    """`x * log(x / y)` for positive arguments, 0 if `x == 0 <= y`, and inf elsewhere."""
    return ops.rel_entr(x, y, out=out)


def _kl_div(x: Array, y: Array) -> Array:
    entropy = ops.rel_entr(x, y)
    return ops.where((x >= 0) & (y > 0), entropy + (y - x), entropy)


def kl_div(x: ArrayLike, y: ArrayLike, /, out: Array | None = None) -> Array:
    """`rel_entr(x, y) - x + y`, which is never negative."""
    return composed("kl_div", _kl_div, [x, y], out)


def _times_logarithm(x: Array, y: Array, logarithm: Array) -> Array:
    # A finite logarithm is kept beside a zero, since the product still varies with x there.
    return x * ops.where((x != 0) | ops.isfinite(logarithm) | ops.isnan(y), logarithm, 0)


def _xlogy(x: Array, y: Array) -> Array:
    return _times_logarithm(x, y, ops.log(y))


def xlogy(x: ArrayLike, y: ArrayLike, /, out: Array | None = None) -> Array:
    """`x * log(y)`, which is 0 where `x` is 0, unless `y` is NaN."""
    return composed("xlogy", _xlogy, [x, y], out, takes_complex=True)


def _xlog1py(x: Array, y: Array) -> Array:
    return _times_logarithm(x, y, ops.log1p(y))


def xlog1py(x: ArrayLike, y: ArrayLike, /, out: Array | None = None) -> Array:
    """`x * log1p(y)`, which is 0 where `x` is 0, unless `y` is NaN."""
    return composed("xlog1py", _xlog1py, [x, y], out, takes_complex=True)


def _logit(p: Array) -> Array:
    # Around a half, the logarithm would magnify the rounding of the odds, but 2p - 1 is exact.
    rest = 1 - p
    return ops.where(p < 0.25, ops.log(p / rest), ops.log1p((2 * p - 1) / rest))


def logit(p: ArrayLike, /, out: Array | None = None) -> Array:
    """The logarithm of the odds `p / (1 - p)`, and so the inverse of `expit`."""
    return composed("logit", _logit, [p], out)


def log_expit(x: ArrayLike, /, out: Array | None = None) -> Array:
    """The logarithm of `expit`, accurate in both tails."""
    return composed("log_expit", lambda x: -ops.logaddexp(0, -x), [x], out)


def _huber(delta: Array, r: Array) -> Array:
    size = ops.abs(r)
    loss = ops.where(size <= delta, 0.5 * r * r, delta * (size - 0.5 * delta))
    return ops.where(delta < 0, math.inf, loss)


def huber(delta: ArrayLike, r: ArrayLike, /, out: Array | None = None) -> Array:
    """Huber's loss: `r**2 / 2` up to `abs(r) == delta`, then linear. It is inf if `delta < 0`."""
    return composed("huber", _huber, [delta, r], out)


def _pseudo_huber(delta: Array, r: Array) -> Array:
    share = ops.where(ops.isinf(r), ops.sign(r), r / (delta + ops.hypot(delta, r)))
    vanishes = (delta == 0) | ((r == 0) & ~ops.isfinite(delta))
    return ops.where(delta < 0, math.inf, ops.where(vanishes, 0, delta * share * r))


def pseudo_huber(delta: ArrayLike, r: ArrayLike, /, out: Array | None = None) -> Array:
    """`delta**2 * (sqrt(1 + (r / delta)**2) - 1)`, a smooth `huber`. It is inf if `delta < 0`."""
    return composed("pseudo_huber", _pseudo_huber, [delta, r], out)
