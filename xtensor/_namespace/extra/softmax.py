"""Softmax and its logarithm, as the fused ops behind both `special` and `nn`."""

import math

from xtensor import _native
from xtensor._core.fused import fused_op
from xtensor._core.primitive import primitive
from xtensor._namespace.common.defaults import CPU
from xtensor._namespace.common.types import Axes
from xtensor._native import FLOATING, Array, ops, reductions

# On a CPU the composite is quicker for many short rows, which leave most of a kernel's lanes idle.
_SHORT_ROW, _MANY_ITEMS = 10, 2**14
# The kernel for an earlier axis fills its lanes from the later axes, if they hold so many items.
_MANY_COLUMNS = 16


def peak_of(x: Array, axis: Axes) -> Array:
    """The largest item of each line. It is a constant, since no softmax depends on the shift."""
    x = _native.as_constant(x)
    return reductions.max(x, axis=axis, keepdims=True) if x.size else x


@primitive("subtract_peak", "map", FLOATING)
def subtract_peak(x: Array, peak: Array) -> Array:
    """Items that are +inf share all the weight, as they do in the limit."""
    # Looking would make the host wait for a GPU.
    if x.device is CPU and not reductions.any(peak == math.inf):
        return x - peak
    return ops.where((x == math.inf) & (x == peak), 0, x - peak)


def goes_by_columns(x: Array, axis: int) -> bool:
    """Whether a kernel takes this axis, which is not the last, where it lies."""
    return x.device is CPU and math.prod(x.shape[axis + 1 :]) >= _MANY_COLUMNS


def _supports(x: Array, *, axis: Axes) -> bool:
    if type(axis) is not int or not 0 <= axis < x.ndim:
        return False
    if axis < x.ndim - 1:
        return goes_by_columns(x, axis)
    return x.shape[-1] >= _SHORT_ROW or x.size < _MANY_ITEMS or x.device is not CPU


@fused_op(supports=_supports, dtypes=FLOATING)
def softmax(x: Array, *, axis: Axes) -> Array:
    powers = ops.exp(subtract_peak(x, peak_of(x, axis)))
    return powers / reductions.sum(powers, axis=axis, keepdims=True)


@fused_op(supports=_supports, dtypes=FLOATING)
def log_softmax(x: Array, *, axis: Axes) -> Array:
    shifted = subtract_peak(x, peak_of(x, axis))
    return shifted - ops.log(reductions.sum(ops.exp(shifted), axis=axis, keepdims=True))
