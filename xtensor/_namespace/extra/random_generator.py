"""The random generator: each distribution's arguments, and the way to its sampler."""

import math
from functools import partial
from operator import index
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._core.device import Device
from xtensor._namespace.array.conversion import as_array, as_result, asarray, convert
from xtensor._namespace.common import arguments
from xtensor._namespace.common.defaults import resolve_device
from xtensor._namespace.common.dtypes import widened
from xtensor._namespace.common.shortcuts import Shortcut
from xtensor._namespace.common.types import (
    ArrayLike,
    DeviceLike,
    DType,
    DTypeLike,
    Shape,
    ShapeLike,
)
from xtensor._namespace.extra import random_rejection as rejection
from xtensor._namespace.extra.random_arguments import (
    covariance_root,
    float_types,
    parameters,
    probabilities,
    require,
    result_device,
    result_shape,
)
from xtensor._namespace.extra.random_sampling import Stream, sample
from xtensor._namespace.extra.random_state import _Seeded
from xtensor._namespace.standard.data_type_functions import finfo, iinfo
from xtensor._namespace.standard.data_types import float32, float64, int64
from xtensor._namespace.standard.manipulation_functions import moveaxis
from xtensor._native import Array, ops, reductions

_LARGEST = {dtype: finfo(dtype).max for dtype in (float32, float64)}


def _affine(x: Array, scale: Array | float, shift: Array | float, dtype: DType) -> Array:
    if isinstance(scale, Array) or scale != 1:
        x = x * scale
    # Adding 0 still matters to the -0.0 that a scale of 0 gives.
    if isinstance(shift, Array) or shift != 0 or isinstance(scale, Array) or scale == 0:
        x = x + shift
    return as_result(convert(x, dtype))


def _integers(stream: Stream, shape: Shape, least: int, span: int, dtype: DType) -> Array:
    method = partial(Stream.integers, least=least, span=span, dtype=dtype)
    return sample(method=method, stream=stream, shape=shape)


class Generator(_Seeded):
    """A stream of random arrays from a seed, an integer from 0 to 2**64 - 1.

    Without a seed it takes one from the operating system, and another in each forked child. The
    bits are Philox4x32-10's, with the seed as the key and the number of the draw as the upper half
    of the counter. Threads may share a generator, and a copy or a pickle goes on as the original
    does.
    """

    @Shortcut("uniform", self=..., low=0, high=1, size=None)
    def uniform(
        self,
        low: ArrayLike = 0.0,
        high: ArrayLike = 1.0,
        size: ShapeLike | None = None,
        *,
        dtype: DTypeLike | None = None,
        device: DeviceLike | None = None,
    ) -> Array:
        """Floats spread evenly from `low` up to `high`, as `random.uniform` describes."""
        dtype, working = float_types("uniform", dtype, low, high)
        (start, end), shape, place = parameters("uniform", (low, high), size, working, device)
        width = end - start
        require(width >= 0, "uniform: low must not be above high, or NaN")
        require(width <= _LARGEST[working], "uniform: high - low overflows", OverflowError)
        return _affine(self._next(place).unit(shape, dtype), width, start, dtype)

    @Shortcut("normal", self=..., loc=0, scale=1, size=None)
    def normal(
        self,
        loc: ArrayLike = 0.0,
        scale: ArrayLike = 1.0,
        size: ShapeLike | None = None,
        *,
        dtype: DTypeLike | None = None,
        device: DeviceLike | None = None,
    ) -> Array:
        """Gaussian floats, as `random.normal` describes."""
        dtype, working = float_types("normal", dtype, loc, scale)
        (mean, spread), shape, place = parameters("normal", (loc, scale), size, working, device)
        require(spread >= 0, "normal: scale must not be negative or NaN")
        return _affine(self._next(place).gaussian(shape, working), spread, mean, dtype)

    @Shortcut("uniform", self=..., low=0, high=1, size=None)
    def random(
        self,
        size: ShapeLike | None = None,
        dtype: DTypeLike | None = None,
        *,
        device: DeviceLike | None = None,
    ) -> Array:
        """Floats spread evenly from 0 up to 1, as `random.random` describes."""
        dtype, _ = float_types("random", dtype)
        shape = result_shape("random", size)
        return _affine(self._next(resolve_device(device)).unit(shape, dtype), 1, 0, dtype)

    @Shortcut("normal", self=..., loc=0, scale=1, size=None)
    def standard_normal(
        self,
        size: ShapeLike | None = None,
        dtype: DTypeLike | None = None,
        *,
        device: DeviceLike | None = None,
    ) -> Array:
        """Gaussian floats with mean 0 and variance 1, as `random.standard_normal` describes."""
        dtype, working = float_types("standard_normal", dtype)
        shape = result_shape("standard_normal", size)
        return _affine(self._next(resolve_device(device)).gaussian(shape, working), 1, 0, dtype)

    def multivariate_normal(
        self,
        mean: ArrayLike,
        cov: ArrayLike,
        size: ShapeLike | None = None,
        *,
        tol: float = 1e-8,
        dtype: DTypeLike | None = None,
        device: DeviceLike | None = None,
    ) -> Array:
        """Correlated Gaussian vectors, as `random.multivariate_normal` describes."""
        name = "multivariate_normal"
        dtype, working = float_types(name, dtype, mean, cov)
        place = result_device(name, (mean, cov), device)
        centre, matrix = asarray(mean, dtype=working, device=place), asarray(cov, device=place)
        require(
            centre.ndim > 0 and matrix.shape[-2:] == centre.shape[-1:] * 2,
            f"{name}: a mean of shape {centre.shape} does not fit a cov of shape {matrix.shape}",
        )
        shape = *result_shape(name, size, centre.shape[:-1], matrix.shape[:-2]), centre.shape[-1]
        root = convert(covariance_root(matrix, tol), working)
        z = self._next(place).gaussian(shape, working)
        spread = z @ root.mT if root.ndim == 2 else (root @ z[..., None])[..., 0]
        return _affine(spread, 1, centre, dtype)

    def exponential(
        self,
        scale: ArrayLike = 1.0,
        size: ShapeLike | None = None,
        *,
        dtype: DTypeLike | None = None,
        device: DeviceLike | None = None,
    ) -> Array:
        """Exponential floats, as `random.exponential` describes."""
        dtype, working = float_types("exponential", dtype, scale)
        (mean,), shape, place = parameters("exponential", (scale,), size, working, device)
        require(mean >= 0, "exponential: scale must not be negative or NaN")
        return _affine(self._next(place).exponential(shape, working), mean, 0, dtype)

    def gamma(
        self,
        shape: ArrayLike,
        scale: ArrayLike = 1.0,
        size: ShapeLike | None = None,
        *,
        dtype: DTypeLike | None = None,
        device: DeviceLike | None = None,
    ) -> Array:
        """Gamma-distributed floats, as `random.gamma` describes."""
        dtype, _ = float_types("gamma", dtype, shape, scale)
        (k, factor), extents, place = parameters("gamma", (shape, scale), size, float64, device)
        arguments.require_option("gamma", k)
        require((k >= 0) & (k < math.inf), "gamma: shape must be finite and not negative")
        require(factor >= 0, "gamma: scale must not be negative or NaN")
        drawn = rejection.sample(rejection.gamma, self._next(place), extents, float64, k)
        return _affine(drawn, factor, 0, dtype)

    def beta(
        self,
        a: ArrayLike,
        b: ArrayLike,
        size: ShapeLike | None = None,
        *,
        dtype: DTypeLike | None = None,
        device: DeviceLike | None = None,
    ) -> Array:
        """Beta-distributed floats, as `random.beta` describes."""
        dtype, _ = float_types("beta", dtype, a, b)
        both, shape, place = parameters("beta", (a, b), size, float64, device)
        for x in both:
            arguments.require_option("beta", x)
            require((x > 0) & (x < math.inf), "beta: a and b must be positive and finite")
        return as_result(rejection.sample(rejection.beta, self._next(place), shape, dtype, *both))

    def integers(
        self,
        low: int,
        high: int | None = None,
        size: ShapeLike | None = None,
        *,
        endpoint: bool = False,
        dtype: DTypeLike | None = None,
        device: DeviceLike | None = None,
    ) -> Array:
        """Equally likely integers, as `random.integers` describes."""
        dtype = int64 if dtype is None else _native.as_dtype(dtype)
        if dtype.kind not in "iu":
            raise TypeError(f"integers: dtype must be an integer one, not {dtype}")
        least, end = (0, index(low)) if high is None else (index(low), index(high))
        most, limits = end - (not endpoint), iinfo(dtype)
        shape = result_shape("integers", size)
        require(least <= most, f"integers: there is none from {least} up to {end}")
        require(
            limits.min <= least and most <= limits.max,
            f"integers: {least} to {most} is out of bounds for {dtype}",
        )
        stream = self._next(resolve_device(device))
        return as_result(_integers(stream, shape, least, most - least + 1, dtype))

    def bernoulli(
        self,
        p: ArrayLike = 0.5,
        size: ShapeLike | None = None,
        *,
        dtype: DTypeLike | None = None,
        device: DeviceLike | None = None,
    ) -> Array:
        """True with probability `p`, as `random.bernoulli` describes."""
        dtype = _native.as_dtype(bool if dtype is None else dtype)
        working = p.dtype if isinstance(p, Array) and widened(p.dtype) == float32 else float64
        (chance,), shape, place = parameters("bernoulli", (p,), size, working, device)
        require((chance >= 0) & (chance <= 1), "bernoulli: p must be from 0 to 1")
        return as_result(self._next(place).successes(chance, shape, dtype))

    def poisson(
        self,
        lam: ArrayLike = 1.0,
        size: ShapeLike | None = None,
        *,
        device: DeviceLike | None = None,
    ) -> Array:
        """Counts of rare events, as `random.poisson` describes."""
        (mean,), shape, place = parameters("poisson", (lam,), size, float64, device)
        require((mean >= 0) & (mean <= 9.2e18), "poisson: lam must be from 0 to 9.2e18")
        return as_result(rejection.sample(rejection.poisson, self._next(place), shape, int64, mean))

    def binomial(
        self,
        n: ArrayLike,
        p: ArrayLike,
        size: ShapeLike | None = None,
        *,
        device: DeviceLike | None = None,
    ) -> Array:
        """Counts of successes, as `random.binomial` describes."""
        (_, chance), shape, place = parameters("binomial", (n, p), size, float64, device)
        trials = asarray(n, device=place)
        if trials.dtype.kind not in "iu":
            raise TypeError(f"binomial: n must hold integers, not {trials.dtype}")
        trials = convert(trials, int64)
        require(trials >= 0, "binomial: n must be from 0 to 2**63 - 1")
        require((chance >= 0) & (chance <= 1), "binomial: p must be from 0 to 1")
        stream = self._next(place)
        return as_result(rejection.sample(rejection.binomial, stream, shape, int64, trials, chance))

    def categorical(
        self, p: ArrayLike, size: int | None = None, *, replace: bool = True, axis: int = -1
    ) -> Array:
        """Positions, each as likely as its weight in `p`, as `random.categorical` describes."""
        weights = as_array(p)
        axis = arguments.one_axis("categorical", axis, weights.ndim)
        weights = moveaxis(convert(weights, float64), axis, -1)
        count = 1 if size is None else index(size)
        require(count >= 0, f"categorical: size must not be negative, but is {count}")
        require(
            ops.isfinite(weights) & (weights >= 0),
            "categorical: a weight is negative or not finite",
        )
        needed = 1 if replace else max(count, 1)
        require(
            reductions.sum(weights > 0, axis=-1) >= needed,
            f"categorical: a line has fewer positive weights than the {needed} needed",
        )
        stream = self._next(weights.device)
        if weights.size == 0:
            shape = *weights.shape[:-1], count
            drawn = _native.empty(shape=shape, dtype=int64, device=weights.device)
        else:
            drawn = (stream.choices if replace else stream.distinct_choices)(weights, count)
        return as_result(drawn[..., 0]) if size is None else moveaxis(drawn, -1, axis)

    def permutation(
        self, x: ArrayLike, axis: int = 0, *, device: DeviceLike | None = None
    ) -> Array:
        """A shuffled array or range, as `random.permutation` describes."""
        if isinstance(x, int | np.integer):
            arguments.one_axis("permutation", axis, 1)
            (count,) = result_shape("permutation", int(x))
            return self._next(resolve_device(device)).order(count)
        x = asarray(x, device=device)
        axis = arguments.one_axis("permutation", axis, x.ndim)
        return _native.gather(x, self._next(x.device).order(x.shape[axis]), axis=axis, trusted=True)

    def choice(
        self,
        a: ArrayLike,
        size: ShapeLike | None = None,
        replace: bool = True,
        p: ArrayLike | None = None,
        axis: int = 0,
        *,
        device: DeviceLike | None = None,
    ) -> Array:
        """A sample of an array or a range, as `random.choice` describes."""
        place = result_device("choice", (a, p), device)
        items = None if isinstance(a, int | np.integer) else asarray(a, device=place)
        if items is not None and items.ndim == 0:
            a, items = items, None
        axis = arguments.one_axis("choice", axis, 1 if items is None else items.ndim)
        length = index(a) if items is None else items.shape[axis]  # type: ignore[arg-type]
        shape = result_shape("choice", size)
        drawn = self._positions(length, math.prod(shape), replace, p, place)
        drawn = _native.alias(_native.reshape(drawn, shape=shape))
        if items is not None:
            drawn = _native.gather(items, drawn, axis=axis, trusted=True)
        return as_result(drawn)

    def _positions(
        self, length: int, count: int, replace: bool, p: ArrayLike | None, device: Device
    ) -> Array:
        require(0 <= length <= 2**63, f"choice: a must be from 0 to 2**63, not {length}")
        needed = min(count, 1) if replace else count
        require(needed <= length, f"choice: there are fewer items than the {needed} needed")
        weights = None if p is None else probabilities(p, length, needed, device)
        stream = self._next(device)
        if weights is not None and count:
            return (stream.choices if replace else stream.distinct_choices)(weights, count)
        if replace and count:
            return _integers(stream, (count,), 0, length, int64)
        method = partial(Stream.distinct_integers, span=length)
        return sample(method=method, stream=stream, shape=(count,))

    def shuffle(self, x: Array | list[Any], axis: int = 0) -> None:
        """Shuffle in place, as `random.shuffle` describes."""
        if isinstance(x, list):
            arguments.one_axis("shuffle", axis, 1)
            x[:] = [x[i] for i in self.permutation(len(x), device="cpu").tolist()]
        elif isinstance(x, Array):
            require(not _native.is_readonly(x), "shuffle: the array is read-only")
            x[...] = self.permutation(x, arguments.one_axis("shuffle", axis, x.ndim))
        else:
            raise TypeError(f"shuffle: needs an xtensor Array or a list, not {type(x).__name__}")
