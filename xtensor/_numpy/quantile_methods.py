"""The rules that pick or interpolate a quantile among sorted elements.

The first nine are those of Hyndman and Fan (1996). Positions count from 0. The arithmetic is in
NumPy's order, since a last bit can decide which element a rule picks.
"""

from collections.abc import Callable
from typing import Any

from xtensor._namespace.array.conversion import convert
from xtensor._namespace.common.dtypes import widened
from xtensor._namespace.common.types import DType
from xtensor._native import Array, ops

# From the number of elements and the fractions to positions.
Rule = Callable[[Any, Array], Array]


def _plotting_positions(alpha: float, beta: float) -> Rule:
    """The k-th of n elements is the quantile (k - alpha) / (n + 1 - alpha - beta)."""
    return lambda n, q: n * q + (alpha + q * (1 - alpha - beta)) - 1


def _closest_observation(n: Any, q: Array) -> Array:
    """Half way between two elements, the one at an odd position is taken."""
    position = n * q - 1 - 0.5
    return ops.where(position % 2 == 1, position, ops.floor(position) + 1)


def _averaged_inverted_cdf(n: Any, q: Array) -> Array:
    position = n * q - 1
    above = ops.ceil(position)
    return ops.where(above == position, position + 0.5, above)


def _midpoint(n: Any, q: Array) -> Array:
    position = (n - 1) * q
    return 0.5 * (ops.floor(position) + ops.ceil(position))


# These give whole positions, and so elements in their own dtype.
PICKING: dict[str, Rule] = {
    "inverted_cdf": lambda n, q: ops.ceil(n * q - 1),
    "closest_observation": _closest_observation,
    "lower": lambda n, q: ops.floor((n - 1) * q),
    "higher": lambda n, q: ops.ceil((n - 1) * q),
    "nearest": lambda n, q: ops.round((n - 1) * q),
}
RULES: dict[str, Rule] = PICKING | {
    "averaged_inverted_cdf": _averaged_inverted_cdf,
    "interpolated_inverted_cdf": _plotting_positions(0, 1),
    "hazen": _plotting_positions(0.5, 0.5),
    "weibull": _plotting_positions(0, 0),
    "linear": lambda n, q: (n - 1) * q,
    "median_unbiased": _plotting_positions(1 / 3, 1 / 3),
    "normal_unbiased": _plotting_positions(3 / 8, 3 / 8),
    "midpoint": _midpoint,
}


def interpolate(low: Array, high: Array, share: Array, dtype: DType) -> Array:
    """Step from the nearer end, so that both ends are exact and the result rises with `share`."""
    wide = widened(dtype)
    # The difference of two floats is rounded to their own dtype, as in NumPy.
    low, high = (convert(x, widened(x.dtype) if x.dtype.kind == "f" else wide) for x in (low, high))
    gap = high - low
    from_low, from_high = low + gap * convert(share, wide), high - gap * convert(1 - share, wide)
    return convert(ops.where(share < 0.5, from_low, from_high), dtype)
