"""The random generator: its state, and the checks of each distribution's arguments."""

import math
import os
import threading
from collections.abc import Iterable
from operator import index
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from xtensor import _native
from xtensor._core.device import Device
from xtensor._namespace.array.conversion import as_array, as_result, asarray, convert
from xtensor._namespace.common import arguments
from xtensor._namespace.common.defaults import default_float, resolve_device
from xtensor._namespace.common.dtypes import REAL_FLOATING_KINDS, require_computable, widened
from xtensor._namespace.common.types import (
    ArrayLike,
    DeviceLike,
    DType,
    DTypeLike,
    Shape,
    ShapeLike,
)
from xtensor._namespace.extra.random_sampling import Stream
from xtensor._namespace.standard.data_type_functions import finfo, iinfo
from xtensor._namespace.standard.data_types import float32, float64, int64
from xtensor._namespace.standard.manipulation_functions import broadcast_shapes, moveaxis
from xtensor._native import Array, ops, reductions

_MOST_ELEMENTS = 2**59  # more could overflow the count of their random bytes
_LARGEST = {dtype: finfo(dtype).max for dtype in (float32, float64)}

# One lock serves all generators, since it is held only while a draw is counted.
_lock = threading.Lock()
# The generators that took a seed from the operating system, and the seed that each took.
_unseeded: "WeakKeyDictionary[Generator, int]" = WeakKeyDictionary()


def _after_fork() -> None:
    """Give a child draws of its own, except from a seed or a state that the program chose."""
    _lock.release()
    for generator, seed in list(_unseeded.items()):
        if generator.state[0] == seed:
            generator._start(None)


os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_after_fork)


def _word(what: str, value: Any) -> int:
    word = index(value)
    if not 0 <= word < 2**64:
        raise ValueError(f"Generator: {what} must be from 0 to 2**64 - 1, not {word}")
    return word


def _shape(name: str, size: ShapeLike | None, *shapes: Shape) -> Shape:
    """The shape of a result whose parameters have these shapes."""
    if size is None:
        return broadcast_shapes(*shapes)
    shape = arguments.integers(name, size)
    if min(shape, default=0) < 0:
        raise ValueError(f"{name}: size {shape} has a negative extent")
    if math.prod(shape) > _MOST_ELEMENTS:
        raise ValueError(f"{name}: an array of shape {shape} is too big")
    if any(shapes) and broadcast_shapes(shape, *shapes) != shape:
        listed = " and ".join(map(str, shapes))
        raise ValueError(f"{name}: parameters of shapes {listed} do not broadcast to size {shape}")
    return shape


def _parameters(
    name: str,
    given: tuple[ArrayLike, ...],
    size: ShapeLike | None,
    dtype: DType,
    device: DeviceLike | None,
) -> tuple[list[Any], Shape, Device]:
    """Each parameter as a float or an Array of `dtype`, and the result's shape and device."""
    if device is None:
        device = next((x.device for x in given if isinstance(x, Array)), None)
    place = resolve_device(device)
    found: list[Any] = []
    for x in given:
        if isinstance(x, int | float):
            found.append(float(x))
        elif isinstance(x, Array) and x.device is not place:
            raise ValueError(f"{name}: a parameter is on {x.device}, but the result on {place}")
        else:
            found.append(asarray(x, dtype=dtype, device=place))
    return found, _shape(name, size, *[getattr(x, "shape", ()) for x in found]), place


def _require(holds: Array | bool, message: str, error: type[Exception] = ValueError) -> None:
    if not (holds if isinstance(holds, bool) else reductions.all(holds)):
        raise error(message)


def _float_types(name: str, dtype: DTypeLike | None, *parameters: ArrayLike) -> tuple[DType, DType]:
    """The dtype of the result, by default that of floating Arrays, and the one to compute in."""
    if dtype is None:
        arrays = [x for x in parameters if isinstance(x, Array)]
        floats = [x for x in arrays if x.dtype.kind in REAL_FLOATING_KINDS]
        dtype = _native.result_type(floats) if floats else default_float()
    dtype = _native.as_dtype(dtype)
    require_computable(dtype)
    if dtype.kind not in REAL_FLOATING_KINDS:
        raise TypeError(f"{name}: dtype must be a real floating one, not {dtype}")
    return dtype, widened(dtype)


def _affine(x: Array, scale: Array | float, shift: Array | float, dtype: DType) -> Array:
    if isinstance(scale, Array) or scale != 1:
        x = x * scale
    if isinstance(shift, Array) or shift != 0:
        x = x + shift
    return as_result(convert(x, dtype))


class Generator:
    """A stream of random arrays from a seed, an integer from 0 to 2**64 - 1.

    Without a seed it takes one from the operating system, and another in each forked child. The
    bits are Philox4x32-10's, with the seed as the key and the number of the draw as the upper half
    of the counter. Threads may share a generator, and a copy or a pickle goes on as the original
    does.
    """

    def __init__(self, seed: int | None = None) -> None:
        self._start(seed)

    def _start(self, seed: int | None) -> None:
        if seed is None:
            # 63 bits, so that the state fits an int64 array.
            seed = _unseeded[self] = int.from_bytes(os.urandom(8)) >> 1
        self.state = seed, 0

    @property
    def state(self) -> tuple[int, int]:
        """The seed, and how many arrays have been drawn. Set it to go on from there."""
        return self._state

    @state.setter
    def state(self, state: Iterable[Any]) -> None:
        words = tuple(state)
        if len(words) != 2:
            raise ValueError(f"Generator: a state is two integers, not {len(words)}")
        checked = _word("the seed", words[0]), _word("the number of draws", words[1])
        with _lock:
            self._state = checked

    def __repr__(self) -> str:
        return "<Generator with seed {} after {} draws>".format(*self._state)

    def _next(self, device: Device) -> Stream:
        with _lock:
            key, number = self._state
            self._state = key, (number + 1) % 2**64
        return Stream(key, number, device)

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
        dtype, working = _float_types("uniform", dtype, low, high)
        (start, end), shape, place = _parameters("uniform", (low, high), size, working, device)
        width = end - start
        _require(width >= 0, "uniform: low must not be above high, or NaN")
        _require(width <= _LARGEST[working], "uniform: high - low overflows", OverflowError)
        return _affine(self._next(place).unit(shape, dtype), width, start, dtype)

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
        dtype, working = _float_types("normal", dtype, loc, scale)
        (mean, spread), shape, place = _parameters("normal", (loc, scale), size, working, device)
        _require(spread >= 0, "normal: scale must not be negative or NaN")
        return _affine(self._next(place).gaussian(shape, working), spread, mean, dtype)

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
        shape = _shape("integers", size)
        _require(least <= most, f"integers: there is none from {least} up to {end}")
        _require(
            limits.min <= least and most <= limits.max,
            f"integers: {least} to {most} is out of bounds for {dtype}",
        )
        stream = self._next(resolve_device(device))
        return as_result(stream.integers(least, most - least + 1, shape, dtype))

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
        (chance,), shape, place = _parameters("bernoulli", (p,), size, working, device)
        _require((chance >= 0) & (chance <= 1), "bernoulli: p must be from 0 to 1")
        return as_result(self._next(place).successes(chance, shape, dtype))

    def categorical(
        self, p: ArrayLike, size: int | None = None, *, replace: bool = True, axis: int = -1
    ) -> Array:
        """Positions, each as likely as its weight in `p`, as `random.categorical` describes."""
        weights = as_array(p)
        axis = arguments.one_axis("categorical", axis, weights.ndim)
        weights = moveaxis(convert(weights, float64), axis, -1)
        count = 1 if size is None else index(size)
        _require(count >= 0, f"categorical: size must not be negative, but is {count}")
        _require(
            ops.isfinite(weights) & (weights >= 0),
            "categorical: a weight is negative or not finite",
        )
        needed = 1 if replace else max(count, 1)
        _require(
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
            (count,) = _shape("permutation", int(x))
            return self._next(resolve_device(device)).order(count)
        x = asarray(x, device=device)
        axis = arguments.one_axis("permutation", axis, x.ndim)
        return _native.gather(x, self._next(x.device).order(x.shape[axis]), axis=axis, trusted=True)
