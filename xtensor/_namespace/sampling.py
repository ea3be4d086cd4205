"""From random bits to distributions. What a seed gives is a promise, so these methods are fixed.

Only `gaussian` and `distinct_choices` use arithmetic that devices may round differently.
"""

import math
from dataclasses import dataclass

from xtensor import _native
from xtensor._core.device import Device
from xtensor._namespace.constants import float32, float64, int32, int64, uint32, uint64
from xtensor._namespace.types import DType, Shape
from xtensor._native import Array, ops

_BLOCK_BYTES = 16
# The bits of a significand.
_DIGITS = {("V", 2): 8, ("f", 2): 11, ("f", 4): 24, ("f", 8): 53}


def _fractions(words: Array, digits: int, dtype: DType) -> Array:
    """The leading `digits` bits of each word, as a float in [0, 1). The words are used up."""
    words >>= 8 * words.itemsize - digits
    # Signed integers convert to floats faster.
    result = _native.astype(_native.view(words, int64 if words.itemsize == 8 else int32), dtype)
    return ops.multiply(result, 2.0**-digits, result)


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
        bits = _native.random_bits(blocks, self.key, self.number, self.used, self.device)
        self.used += blocks
        return _native.reshape(
            _native.view(_native.reshape(bits, -1, None), dtype)[:count], shape, None
        )

    def unit(self, shape: Shape, dtype: DType) -> Array:
        """The finest even steps in [0, 1) that `dtype` holds. Half types come as float32."""
        word, working = (uint64, float64) if dtype == float64 else (uint32, float32)
        return _fractions(self.words(shape, word), _DIGITS[dtype.kind, dtype.itemsize], working)

    def gaussian(self, shape: Shape, dtype: DType) -> Array:
        """Box and Muller's method: the cosines fill the first half, and the sines the second."""
        count = math.prod(shape)
        half = ((count + 1) // 2,)
        # Whole words, since small floats are the finer, and they make the tails.
        words = self.words(half, uint64 if dtype == float64 else uint32)
        radius = _native.astype(words, dtype)
        radius += 0.5
        radius *= 2.0 ** (-8 * words.itemsize)
        ops.sqrt(ops.multiply(ops.log(radius, radius), -2, radius), radius)
        angle = self.unit(half, dtype)
        angle *= 2 * math.pi
        result = _native.empty((2, *half), dtype, self.device)
        ops.cos(angle, result[0])
        ops.sin(angle, result[1])
        result *= radius
        # A new array must be a root, as only those take a hook.
        return _native.alias(
            _native.reshape(_native.reshape(result, -1, None)[:count], shape, None)
        )

    def below(self, span: int, shape: Shape) -> Array:
        """uint64s below `span`. Words past the last whole multiple of it are drawn again."""
        words = self.words((math.prod(shape),), uint64)
        if spare := 2**64 % span:
            places = _native.flatnonzero(words >= 2**64 - spare)
            while places.size:
                words[places] = fresh = self.words(places.shape, uint64)
                places = places[fresh >= 2**64 - spare]
        return _native.reshape(words % span if spare else words & (span - 1), shape, None)

    def successes(self, chance: Array | float, shape: Shape) -> Array:
        scaled = chance * 2.0**32
        limit = ops.round(scaled) if isinstance(scaled, Array) else round(scaled)
        return self.words(shape, uint32) < limit

    def order(self, count: int) -> Array:
        return _native.argsort(self.words((count,), uint64), 0, False)

    def choices(self, weights: Array, count: int) -> Array:
        """Positions along the last axis, by the inverse of the running total of the weights."""
        *lines, length = weights.shape
        # Integers add up alike in any order, and so on any device.
        scaled = weights / _native.max(weights, -1, True) * 2.0 ** (62 - length.bit_length())
        totals = _native.cumulative_sum(_native.astype(scaled, int64), -1, None, False)
        total = totals[..., -1:]
        marks = _native.astype(self.unit((*lines, count), float64) * total, int64)
        marks = ops.minimum(marks, total - 1)
        if not lines:
            return _native.searchsorted(totals, marks, True)
        found = _native.full(marks.shape, 0, int64, self.device)
        while half := length // 2:
            found += half * (_native.take_along_axis(totals, found + (half - 1), -1, True) <= marks)
            length -= half
        return found

    def distinct_choices(self, weights: Array, count: int) -> Array:
        """The winners of a race in which each weight is the rate of an exponential clock."""
        times = -ops.log(ops.maximum(self.unit(weights.shape, float64), 2.0**-54))
        return _native.top_k(ops.log(weights) - ops.log(times), count, -1, True)
