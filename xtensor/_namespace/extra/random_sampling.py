"""From random bits to distributions. What a seed gives is a promise, so these methods are fixed.

Only `gaussian`, `exponential` and `distinct_choices` use arithmetic that devices may round
differently.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from xtensor import _native
from xtensor._core.device import Device
from xtensor._core.primitive import primitive
from xtensor._namespace.array.conversion import convert
from xtensor._namespace.common.slabs import slab_of, slab_size, slabs
from xtensor._namespace.common.types import DType, Shape
from xtensor._namespace.standard.data_types import float32, float64, int32, int64, uint32, uint64
from xtensor._native import Array, ops, reductions

_BLOCK_BYTES = 16
# The bits of a significand.
_DIGITS = {("V", 2): 8, ("f", 2): 11, ("f", 4): 24, ("f", 8): 53}


def _fractions(words: Array, digits: int, dtype: DType) -> Array:
    """The leading `digits` bits of each word, as a float in [0, 1). The words are used up."""
    words >>= 8 * words.itemsize - digits
    # Signed integers convert to floats faster.
    signed = _native.view(words, dtype=int64 if words.itemsize == 8 else int32)
    result = _native.astype(signed, dtype=dtype)
    return ops.multiply(result, 2.0**-digits, out=result)


def _succeeds(words: Array, chance: Array | float) -> Array:
    if isinstance(chance, Array):
        return words < ops.round(convert(chance, float64) * 2.0**32)
    return words < round(chance * 2.0**32)


@dataclass
class Stream:
    """The blocks of one draw, which are handed out in order."""

    key: int
    number: int
    device: Device
    used: int = 0

    def words(self, shape: Shape, dtype: DType) -> Array:
        count = math.prod(shape)
        blocks = -(-count * dtype.itemsize // _BLOCK_BYTES)
        bits = _native.random_bits(
            blocks=blocks, key=self.key, stream=self.number, first=self.used, device=self.device
        )
        self.used += blocks
        words = _native.view(_native.reshape(bits, shape=-1), dtype=dtype)
        return _native.reshape(words[:count], shape=shape)

    def _words_by_slab(self, result: Array, dtype: DType) -> Iterator[tuple[Any, Array]]:
        """The subscript of each slab, and that slab of `words(result.shape, dtype)`."""
        if result.size <= slab_size(self.device):
            yield (...,), self.words(result.shape, dtype)
            return
        first, done = self.used, 0
        for key in slabs(result.shape, self.device):
            slab = result[key]
            blocks, skipped = divmod(done, _BLOCK_BYTES // dtype.itemsize)
            self.used, done = first + blocks, done + slab.size
            words = self.words((skipped + slab.size,), dtype)[skipped:]
            yield key, _native.reshape(words, shape=slab.shape)

    def unit(self, shape: Shape, dtype: DType) -> Array:
        """Uniform floats in [0, 1), as dense as `dtype` allows. Half types come as float32."""
        word, working = (uint64, float64) if dtype == float64 else (uint32, float32)
        return _fractions(self.words(shape, word), _DIGITS[dtype.kind, dtype.itemsize], working)

    def _above_zero(self, shape: Shape, dtype: DType) -> Array:
        """Uniform floats in (0, 1], for a logarithm.

        All the bits of each word are used: the tails come from values near 0, where floats have
        room for them.
        """
        words = self.words(shape, uint64 if dtype == float64 else uint32)
        result = _native.astype(words, dtype=dtype)
        ops.add(result, 0.5, out=result)
        return ops.multiply(result, 2.0 ** (-8 * words.itemsize), out=result)

    def exponential(self, shape: Shape, dtype: DType) -> Array:
        """With a mean of 1, and never 0."""
        result = self._above_zero(shape, dtype)
        ops.minimum(result, 1 - 2.0 ** -_DIGITS["f", dtype.itemsize], out=result)
        return ops.negative(ops.log(result, out=result), out=result)

    def gaussian(self, shape: Shape, dtype: DType) -> Array:
        """Box and Muller's method: the cosines fill the first half, and the sines the second."""
        count = math.prod(shape)
        half = ((count + 1) // 2,)
        radius = self._above_zero(half, dtype)
        ops.sqrt(ops.multiply(ops.log(radius, out=radius), -2, out=radius), out=radius)
        angle = self.unit(half, dtype)
        angle *= 2 * math.pi
        result = _native.empty(shape=(2, *half), dtype=dtype, device=self.device)
        ops.cos(angle, out=result[0])
        ops.sin(angle, out=result[1])
        result *= radius
        values = _native.reshape(result, shape=-1)[:count]
        # A new array must be a root, as only those have slots for layers.
        return _native.alias(_native.reshape(values, shape=shape))

    def integers(self, shape: Shape, least: int, span: int, dtype: DType) -> Array:
        """`span` integers from `least` on. Words past the last multiple of it are drawn again."""
        spare, count = 2**64 % span, math.prod(shape)

        def values(words: Array) -> Array:
            offsets = words % span if spare else words & (span - 1)
            return offsets + least % 2**64 if least else offsets

        result = _native.empty(shape=shape, dtype=dtype, device=self.device)
        line, rejected = _native.reshape(result, shape=(count,), copy=False), []
        for (part,), words in self._words_by_slab(line, uint64):
            line[part] = values(words)
            if spare and (places := _native.flatnonzero(words >= 2**64 - spare)).size:
                rejected.append(places if part is ... else places + part.start)
        if rejected:
            places = _native.concat(*rejected, axis=0)
            while places.size:
                fresh = self.words(places.shape, uint64)
                line[places] = values(fresh)
                places = places[fresh >= 2**64 - spare]
        return result

    def successes(self, chance: Array | float, shape: Shape, dtype: DType) -> Array:
        result = _native.empty(shape=shape, dtype=dtype, device=self.device)
        for key, words in self._words_by_slab(result, uint32):
            result[key] = _succeeds(words, slab_of(chance, shape, key))
        return result

    def order(self, count: int) -> Array:
        return _native.argsort(self.words((count,), uint64), axis=0)

    def distinct_integers(self, shape: Shape, span: int) -> Array:
        """Lines of integers below `span`, each in random order and with none twice."""
        *lines, count = shape
        if lines:
            result = _native.empty(shape=shape, dtype=int64, device=self.device)
            for line in result:
                line[...] = self.distinct_integers(shape[1:], span)
            return result
        if 4 * count > span:
            return self.order(span)[:count].copy()
        # Drawing again for each repeat needs no array as long as the span.
        drawn = _native.empty(shape=(0,), dtype=int64, device=self.device)
        while missing := count - drawn.size:
            drawn = _native.concat(drawn, self.integers((missing,), 0, span, int64), axis=0)
            order = _native.argsort(drawn, axis=0)
            ordered = drawn[order]
            drawn[order[1:][ordered[1:] == ordered[:-1]]] = -1
            drawn = drawn[drawn >= 0]
        return drawn

    def choices(self, weights: Array, count: int) -> Array:
        """Positions along the last axis, by the inverse of the running total of the weights."""
        *lines, length = weights.shape
        # Integers add up alike in any order, and so on any device.
        largest = reductions.max(weights, axis=-1, keepdims=True)
        scaled = weights / largest * 2.0 ** (62 - length.bit_length())
        totals = reductions.cumulative_sum(_native.astype(scaled, dtype=int64), axis=-1)
        total = totals[..., -1:]
        marks = _native.astype(self.unit((*lines, count), float64) * total, dtype=int64)
        marks = ops.minimum(marks, total - 1)
        if not lines:
            return _native.searchsorted(totals, marks, right=True)
        found = _native.full(shape=marks.shape, value=0, dtype=int64, device=self.device)
        while half := length // 2:
            probes = _native.take_along_axis(totals, found + (half - 1), axis=-1, trusted=True)
            found += half * (probes <= marks)
            length -= half
        return found

    def distinct_choices(self, weights: Array, count: int) -> Array:
        """Positions without replacement: the `count` largest log-weights after Gumbel noise."""
        times = -ops.log(ops.maximum(self.unit(weights.shape, float64), 2.0**-54))
        return _native.top_k(ops.log(weights) - ops.log(times), k=count, axis=-1, largest=True)


@primitive("sample", "draw")
def sample(
    *parameters: Array | float, method: Callable[..., Array], stream: Stream, shape: Shape
) -> Array:
    """`method(stream, shape, *parameters)`, for one that reads values to see what to draw again.

    Further leading axes in `shape` must give independent samples.
    """
    return method(replace(stream), shape, *parameters)


@primitive("numpy_draw", "draw")
def numpy_draw(*, call: Callable[[], Any]) -> Any:
    """The result of a call that advances one of NumPy's generators."""
    return call()
