"""The generator that all threads share, as plain functions."""

from collections.abc import Iterable
from typing import Any

from xtensor._namespace.common.shortcuts import Shortcut
from xtensor._namespace.common.types import ArrayLike, DeviceLike, DTypeLike, ShapeLike
from xtensor._namespace.extra.random_generator import Generator
from xtensor._native import Array

_shared = Generator()


def seed(seed: int | None = None) -> None:
    """Start the shared generator anew, as `Generator(seed)` starts."""
    _shared._start(seed)


def get_state() -> tuple[int, int]:
    """The shared generator's seed, and how many arrays it has drawn."""
    return _shared.state


def set_state(state: Iterable[int], /) -> None:
    """Have the shared generator go on from where `get_state` found it."""
    _shared.state = state


@Shortcut("uniform", generator=_shared, low=0, high=1, size=None)
def uniform(
    low: ArrayLike = 0.0,
    high: ArrayLike = 1.0,
    size: ShapeLike | None = None,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Array:
    """Floats spread evenly from `low` up to `high`.

    The bounds broadcast to `size`, which is their own shape by default. Between 0 and 1 the upper
    bound is never drawn; between other bounds, rounding may reach it.
    """
    return _shared.uniform(low, high, size, dtype=dtype, device=device)


@Shortcut("normal", generator=_shared, loc=0, scale=1, size=None)
def normal(
    loc: ArrayLike = 0.0,
    scale: ArrayLike = 1.0,
    size: ShapeLike | None = None,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Array:
    """Gaussian floats with mean `loc` and standard deviation `scale`, which broadcast to `size`.

    Devices and processors agree on them to within rounding.
    """
    return _shared.normal(loc, scale, size, dtype=dtype, device=device)


def integers(
    low: int,
    high: int | None = None,
    size: ShapeLike | None = None,
    *,
    endpoint: bool = False,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Array:
    """Equally likely integers from `low` up to `high`, or without `high` from 0 up to `low`.

    The upper bound is included only with `endpoint`. The dtype is int64 by default.
    """
    return _shared.integers(low, high, size, endpoint=endpoint, dtype=dtype, device=device)


def bernoulli(
    p: ArrayLike = 0.5,
    size: ShapeLike | None = None,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Array:
    """True with probability `p`, which broadcasts to `size`; in another dtype, 1 and 0.

    The probability is rounded to a multiple of 2**-32.
    """
    return _shared.bernoulli(p, size, dtype=dtype, device=device)


def categorical(
    p: ArrayLike, size: int | None = None, *, replace: bool = True, axis: int = -1
) -> Array:
    """Positions along an axis, each as likely as its weight in `p`. Weights need not sum to 1.

    Each line gets `size` draws in place of its weights; without `size` it gets one, and the axis
    goes. With `replace=False` no position comes twice, and they are in the order drawn.
    """
    return _shared.categorical(p, size, replace=replace, axis=axis)


def permutation(x: ArrayLike, axis: int = 0, *, device: DeviceLike | None = None) -> Array:
    """A copy of an array shuffled along an axis, or for an integer `arange(x)` shuffled."""
    return _shared.permutation(x, axis, device=device)


@Shortcut("uniform", generator=_shared, low=0, high=1, size=None)
def random(
    size: ShapeLike | None = None,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Array:
    """Floats spread evenly from 0 up to 1, which is never drawn: `uniform(0, 1, size)`."""
    return _shared.random(size, dtype, device=device)


@Shortcut("normal", generator=_shared, loc=0, scale=1, size=None)
def standard_normal(
    size: ShapeLike | None = None,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Array:
    """Gaussian floats with mean 0 and variance 1: `normal(0, 1, size)`."""
    return _shared.standard_normal(size, dtype, device=device)


def multivariate_normal(
    mean: ArrayLike,
    cov: ArrayLike,
    size: ShapeLike | None = None,
    *,
    tol: float = 1e-8,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Array:
    """Gaussian vectors along a last axis, with this mean and covariance matrix.

    Stacks of means and of matrices broadcast to `size`. A matrix may be singular, but scaled to a
    diagonal of ones it must be symmetric and positive semidefinite to within `tol`.
    """
    return _shared.multivariate_normal(mean, cov, size, tol=tol, dtype=dtype, device=device)


def exponential(
    scale: ArrayLike = 1.0,
    size: ShapeLike | None = None,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Array:
    """Exponential floats whose mean is `scale`, which broadcasts to `size`."""
    return _shared.exponential(scale, size, dtype=dtype, device=device)


def gamma(
    shape: ArrayLike,
    scale: ArrayLike = 1.0,
    size: ShapeLike | None = None,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Array:
    """Gamma-distributed floats whose mean is `shape * scale`. Both broadcast to `size`.

    The result is `scale` times a draw for which `shape` is read as plain values.
    """
    return _shared.gamma(shape, scale, size, dtype=dtype, device=device)


def beta(
    a: ArrayLike,
    b: ArrayLike,
    size: ShapeLike | None = None,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Array:
    """Beta-distributed floats from 0 to 1, whose mean is `a / (a + b)`.

    The parameters broadcast to `size`, and are read as plain values.
    """
    return _shared.beta(a, b, size, dtype=dtype, device=device)


def poisson(
    lam: ArrayLike = 1.0, size: ShapeLike | None = None, *, device: DeviceLike | None = None
) -> Array:
    """Poisson counts in int64, whose mean `lam` broadcasts to `size` and is at most 9.2e18."""
    return _shared.poisson(lam, size, device=device)


def binomial(
    n: ArrayLike, p: ArrayLike, size: ShapeLike | None = None, *, device: DeviceLike | None = None
) -> Array:
    """Successes in `n` trials with probability `p` each, in int64. Both broadcast to `size`."""
    return _shared.binomial(n, p, size, device=device)


def choice(
    a: ArrayLike,
    size: ShapeLike | None = None,
    replace: bool = True,
    p: ArrayLike | None = None,
    axis: int = 0,
    *,
    device: DeviceLike | None = None,
) -> Array:
    """A sample of the items along an axis of `a`, or for an integer of `arange(a)`.

    The axes of `size` take the place of that axis. Items are equally likely, unless `p` gives
    probabilities that sum to 1. With `replace=False` none comes twice.
    """
    return _shared.choice(a, size, replace, p, axis, device=device)


def shuffle(x: Array | list[Any], axis: int = 0) -> None:
    """Shuffle an array along an axis, or a list, in place."""
    _shared.shuffle(x, axis)
