"""Keeping composed sums of squares accurate, and within the range of their dtype.

The scales are found on the device, without a wait for it, and are constants, as they cancel out.
"""

from xtensor import _native
from xtensor._namespace.common.types import Axes
from xtensor._namespace.standard.data_type_functions import finfo
from xtensor._namespace.standard.data_types import uint64
from xtensor._namespace.standard.manipulation_functions import squeeze
from xtensor._native import Array, ops, reductions


def power_of_two_near(sizes: Array) -> Array:
    """A normal power of two near each size. Dividing by it causes no rounding."""
    limits = finfo(sizes)
    sizes = ops.clip(_native.as_constant(sizes), limits.smallest_normal, limits.max)
    return (sizes - ops.nextafter(sizes, 0)) / limits.eps


def l2_norms(x: Array, axis: Axes | None) -> Array:
    """The 2-norms over the axes, which are kept."""
    x = _native.as_constant(x)
    return reductions.norm(ops.abs(x) if x.dtype.kind == "c" else x, axis=axis, keepdims=True)


def scale_of(x: Array, axis: Axes | None) -> Array:
    """The powers of two that bring the 2-norms over the axes near 1."""
    return power_of_two_near(l2_norms(x, axis))


def scaled_back(results: Array, unit: Array, axis: Axes | None, keepdims: bool) -> Array:
    """The product of two reductions that have kept their axes."""
    return results * unit if keepdims else squeeze(results, axis) * squeeze(unit, axis)


def shift_integers(x: Array, axis: Axes | None) -> Array:
    """64-bit integers less their minimum, which float64 rounds less; any other `x` as it is."""
    if x.itemsize < 8 or x.dtype.kind not in "iu" or x.size == 0:
        return x
    # A difference that wraps is right as an unsigned number.
    return _native.view(x - reductions.min(x, axis=axis, keepdims=True), dtype=uint64)


def centred(x: Array, axis: Axes | None) -> Array:
    """`x` less its mean, and less what the rounding of that mean leaves over."""
    rough = x - reductions.mean(_native.as_constant(x), axis=axis, keepdims=True)
    return rough - reductions.mean(rough, axis=axis, keepdims=True)
