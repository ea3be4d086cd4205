"""Distributions that take a varying number of bits. These methods are fixed too.

All work in float64. Each round proposes a value for every element that has none yet. A sampler
takes a stream, a count, and parameters that are either 0-d or vectors of that length.
"""

import math
from collections.abc import Callable
from functools import partial

from xtensor import _native
from xtensor._namespace.array.conversion import asarray, convert
from xtensor._namespace.common.defaults import in_double
from xtensor._namespace.common.types import DType, Shape
from xtensor._namespace.extra import random_sampling
from xtensor._namespace.extra.random_sampling import Stream
from xtensor._namespace.standard.data_types import float64, int64
from xtensor._native import Array, ops, reductions

Sampler = Callable[..., Array]

# Elements drawn together. It decides which bits each gets, so it is the same on every device.
_BATCH = 2**17
# Hörmann's methods hold from this mean on. Below it, inversion takes few steps.
_LEAST_MEAN = 10
# Nearer to 0 than this, a series replaces a difference with `log1p` that would cancel.
_SERIES_BELOW = 1e-4


@in_double
def sample(
    sampler: Sampler, stream: Stream, shape: Shape, dtype: DType, *parameters: Array | float
) -> Array:
    """An array of this shape, from parameters that broadcast to it."""
    arrays = [_native.as_constant(asarray(x, device=stream.device)) for x in parameters]
    method = partial(_in_batches, sampler, dtype)
    return random_sampling.sample(*arrays, method=method, stream=stream, shape=shape)


def _in_batches(
    sampler: Sampler, dtype: DType, stream: Stream, shape: Shape, *parameters: Array
) -> Array:
    lines = []
    for x in parameters:
        if x.size != 1:
            x = _native.broadcast_to(x, shape=shape)
        lines.append(_native.reshape(x, shape=() if x.size == 1 else (x.size,)))
    result = _native.empty(shape=shape, dtype=dtype, device=stream.device)
    line = _native.reshape(result, shape=(result.size,), copy=False)
    for start in range(0, line.size, _BATCH):
        batch = slice(start, start + _BATCH)
        line[batch] = sampler(stream, min(_BATCH, line.size - start), *_at(batch, *lines))
    return result


def _at(key: Array | slice, *parameters: Array) -> list[Array]:
    return [x[key] if x.ndim else x for x in parameters]


def _until_accepted(
    propose: Callable[..., tuple[Array, Array]], stream: Stream, count: int, *parameters: Array
) -> Array:
    values, accepted = propose(stream, count, *parameters)
    places = _native.flatnonzero(~accepted)
    while places.size:
        values[places], accepted = propose(stream, places.size, *_at(places, *parameters))
        places = places[~accepted]
    return values


def _propose_gamma(stream: Stream, count: int, d: Array) -> tuple[Array, Array]:
    """Marsaglia and Tsang's method, for a shape of `d + 1/3` that is at least 1."""
    t = stream.gaussian((count,), float64) / (3 * ops.sqrt(d))
    # The logarithm of the chance to accept is 3 d times what log1p(t) has beyond its cubic term.
    beyond = ops.where(
        abs(t) < _SERIES_BELOW,
        ops.square(t * t) * (-1 / 4 + t * (1 / 5 - t / 6)),
        ops.log1p(t) - t * (1 - t * (1 / 2 - t / 3)),
    )
    accepted = (t > -1) & (stream.exponential((count,), float64) > d * beyond * -3)
    return d * ops.square(1 + t) * (1 + t), accepted


def _gamma_factors(stream: Stream, count: int, shape: Array) -> tuple[Array, Array]:
    """`g` and `e` of the variate `g * exp(-e / shape)`, which underflows for small shapes."""
    small = shape < 1
    g = _until_accepted(_propose_gamma, stream, count, shape + small - 1 / 3)
    return g, stream.exponential((count,), float64) * small


def gamma(stream: Stream, count: int, shape: Array) -> Array:
    g, e = _gamma_factors(stream, count, shape)
    return g * ops.exp(-e / abs(shape))  # -0.0 is a shape too


def beta(stream: Stream, count: int, a: Array, b: Array) -> Array:
    """`x / (x + y)` of two gamma variates, from the logarithm of their ratio."""
    (g_a, e_a), (g_b, e_b) = _gamma_factors(stream, count, a), _gamma_factors(stream, count, b)
    least = ops.minimum(a, b)  # `e_b / b - e_a / a` could be inf - inf
    return ops.expit(ops.log(g_a / g_b) + (e_b * (least / b) - e_a * (least / a)) / least)


def _invert(stream: Stream, count: int, mass: Array, ratio: Callable[[int], Array]) -> Array:
    """Counts, from the probability of 0 and the `ratio` of that of k to that of k - 1."""
    marks, total, k = stream.unit((count,), float64), mass, 1
    counts = _native.full(shape=(count,), value=0, dtype=int64, device=stream.device)
    while True:
        mass = mass * ratio(k)
        # Rounding may keep the total below a mark for ever, so it also ends where the mass does.
        further = marks >= ops.where(mass > 2.0**-64, total, 1.0)
        if not reductions.any(further):
            return counts
        counts += further
        total, k = total + mass, k + 1


def _log_poisson(k: Array, mean: Array, gap: Array) -> Array:
    """The log-probability of `k`. `gap` is `k - mean`, with the digits that a huge `k` lacks."""
    t, r = gap / mean, 1 / (k * k)
    deviance = ops.where(
        abs(t) < _SERIES_BELOW,
        gap * t * (1 / 2 - t * (1 / 6 - t * (1 / 12 - t / 20))),
        k * ops.log1p(t) - gap,
    )
    stirling = (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r / 1680))) / k
    result = -(deviance + stirling + 0.5 * ops.log(2 * math.pi * k))
    # Stirling's series is not accurate for these. At a negative count `gammaln` is infinite.
    few = _native.flatnonzero(k < 20)
    k, mean = _at(few, k, mean)
    result[few] = k * ops.log(mean) - mean - ops.gammaln(k + 1)
    return result


def _under_hat(stream: Stream, count: int, a: Array, b: Array) -> tuple[Array, Array]:
    """A point under the hat of Hörmann's transformed rejection: its place and log-height."""
    u = stream.unit((count,), float64) - 0.5 + 2.0**-54
    edge = 0.5 - abs(u)
    height = -stream.exponential((count,), float64) - ops.log(a / (edge * edge) + b)
    return (2 * a / edge + b) * u, height


def _as_count(whole: Array, step: Array, accepted: Array) -> Array:
    """Added as integers, since floats above 2**53 are all even."""
    return convert(whole, int64) + convert(ops.where(accepted, step, 0), int64)


def _small_poisson(stream: Stream, count: int, mean: Array) -> Array:
    return _invert(stream, count, ops.exp(-mean), lambda k: mean / k)


def _propose_poisson(stream: Stream, count: int, mean: Array) -> tuple[Array, Array]:
    """Hörmann's PTRS, without its shortcuts."""
    b, whole = 0.931 + 2.53 * ops.sqrt(mean), ops.floor(mean)
    place, height = _under_hat(stream, count, 0.02483 * b - 0.059, b)
    fraction = mean - whole
    step = ops.floor(place + (fraction + 0.43))
    height += ops.log(1.1239 + 1.1328 / (b - 3.4))
    accepted = height <= _log_poisson(whole + step, mean, step - fraction)
    return _as_count(whole, step, accepted), accepted


def _small_binomial(stream: Stream, count: int, n: Array, p: Array) -> Array:
    odds = p / (1 - p)
    return _invert(stream, count, ops.exp(n * ops.log1p(-p)), lambda k: (n - (k - 1)) * odds / k)


def _propose_binomial(stream: Stream, count: int, n: Array, p: Array) -> tuple[Array, Array]:
    """Hörmann's BTRS, without its shortcuts."""
    mean = n * p
    spread, whole = ops.sqrt(mean * (1 - p)), ops.floor(mean)
    b, fraction = 1.15 + 2.53 * spread, mean - whole

    def log_mass(step: Array) -> Array:
        """Up to a constant, successes and failures are two Poisson counts."""
        k, gap = whole + step, step - fraction
        return _log_poisson(k, mean, gap) + _log_poisson(n - k, n - mean, -gap)

    place, height = _under_hat(stream, count, 0.0248 * b + 0.01 * p - 0.0873, b)
    step = ops.floor(place + (fraction + 0.5))
    mode = _native.reshape(ops.floor(fraction + p), shape=-1)
    accepted = height + (ops.log((2.83 + 5.1 / b) * spread) + log_mass(mode)) <= log_mass(step)
    return _as_count(whole, step, accepted), accepted


def _counts(
    invert: Sampler,
    propose: Callable[..., tuple[Array, Array]],
    stream: Stream,
    count: int,
    mean: Array,
    *parameters: Array,
) -> Array:
    """By inversion where the mean is small, and then by rejection for the rest."""
    counts = _native.empty(shape=(count,), dtype=int64, device=stream.device)
    small = _native.broadcast_to(mean < _LEAST_MEAN, shape=(count,))
    if (places := _native.flatnonzero(small)).size:
        counts[places] = invert(stream, places.size, *_at(places, *parameters))
    if (places := _native.flatnonzero(~small)).size:
        counts[places] = _until_accepted(propose, stream, places.size, *_at(places, *parameters))
    return counts


def poisson(stream: Stream, count: int, mean: Array) -> Array:
    return _counts(_small_poisson, _propose_poisson, stream, count, mean, mean)


def binomial(stream: Stream, count: int, n: Array, p: Array) -> Array:
    """The rarer of successes and failures is the one that is drawn."""
    rare = ops.minimum(p, 1 - p)
    drawn = _counts(_small_binomial, _propose_binomial, stream, count, n * rare, n, rare)
    return ops.where(p > 0.5, n - drawn, drawn)
