"""The Bessel functions of `xtensor.special`, of the orders 0 and 1 and a real argument."""

from xtensor._namespace.common.types import ArrayLike
from xtensor._native import Array, ops


def j0(x: ArrayLike, /, out: Array | None = None) -> Array:
    """The Bessel function of the first kind and order 0."""
    return ops.j0(x, out=out)


def j1(x: ArrayLike, /, out: Array | None = None) -> Array:
    """The Bessel function of the first kind and order 1."""
    return ops.j1(x, out=out)


def y0(x: ArrayLike, /, out: Array | None = None) -> Array:
    """The Bessel function of the second kind and order 0; NaN below 0."""
    return ops.y0(x, out=out)


def y1(x: ArrayLike, /, out: Array | None = None) -> Array:
    """The Bessel function of the second kind and order 1; NaN below 0."""
    return ops.y1(x, out=out)


def i0(x: ArrayLike, /, out: Array | None = None) -> Array:
    """The modified Bessel function of the first kind and order 0."""
    return ops.i0(x, out=out)


def i0e(x: ArrayLike, /, out: Array | None = None) -> Array:
    """`exp(-abs(x)) * i0(x)`, which stays in range for a large `x`."""
    return ops.i0e(x, out=out)


def i1(x: ArrayLike, /, out: Array | None = None) -> Array:
    """The modified Bessel function of the first kind and order 1."""
    return ops.i1(x, out=out)


def i1e(x: ArrayLike, /, out: Array | None = None) -> Array:
    """`exp(-abs(x)) * i1(x)`, which stays in range for a large `x`."""
    return ops.i1e(x, out=out)


def k0(x: ArrayLike, /, out: Array | None = None) -> Array:
    """The modified Bessel function of the second kind and order 0; NaN below 0."""
    return ops.k0(x, out=out)


def k0e(x: ArrayLike, /, out: Array | None = None) -> Array:
    """`exp(x) * k0(x)`, which stays in range for a large `x`."""
    return ops.k0e(x, out=out)


def k1(x: ArrayLike, /, out: Array | None = None) -> Array:
    """The modified Bessel function of the second kind and order 1; NaN below 0."""
    return ops.k1(x, out=out)


def k1e(x: ArrayLike, /, out: Array | None = None) -> Array:
    """`exp(x) * k1(x)`, which stays in range for a large `x`."""
    return ops.k1e(x, out=out)
