"""Softmax and its logarithm, as the fused ops behind both `special` and `nn`."""

import math

from xtensor import _native
from xtensor._core.fused import FusedOp, fused_op
from xtensor._core.primitive import primitive
from xtensor._namespace.common.defaults import CPU
from xtensor._namespace.extra.split_and_stack import swapaxes
from xtensor._native import FLOATING, Array, ops, reductions

# If the axes after the softmax's hold this many elements, the composite is quicker on a CPU than
# moving that axis last for the kernel, and back.
_LONG_RUN = 16
# The CPU's kernel gives a row to one thread, where the composite shares it among all.
_LONG_ROW = 2**20


def peak_of(x: Array, axis: int) -> Array:
    """The largest item of each line. It is a constant, since no softmax depends on the shift."""
    x = _native.as_constant(x)
    return reductions.max(x, axis=axis, keepdims=True) if x.size else x


@primitive("subtract_peak", "map", FLOATING)
def subtract_peak(x: Array, peak: Array) -> Array:
    """Items that are +inf share all the weight, as they do in the limit."""
    return ops.where((x == math.inf) & (x == peak), 0, x - peak)


def _suits(x: Array, *, axis: int) -> bool:
    return axis == x.ndim - 1 and (x.shape[-1] < _LONG_ROW or x.device is not CPU)


@fused_op(suits=_suits, dtypes=FLOATING)
def softmax(x: Array, *, axis: int) -> Array:
    powers = ops.exp(subtract_peak(x, peak_of(x, axis)))
    return powers / reductions.sum(powers, axis=axis, keepdims=True)


@fused_op(suits=_suits, dtypes=FLOATING)
def log_softmax(x: Array, *, axis: int) -> Array:
    shifted = subtract_peak(x, peak_of(x, axis))
    return shifted - ops.log(reductions.sum(ops.exp(shifted), axis=axis, keepdims=True))


def along_axis(op: FusedOp, x: Array, axis: int) -> Array:
    """Apply either op. `axis` is not negative, and moves last if the kernel is quicker."""
    last = x.ndim - 1
    if axis == last or (x.device is CPU and math.prod(x.shape[axis + 1 :]) >= _LONG_RUN):
        y: Array = op(x, axis=axis)
        return y
    return swapaxes(op(swapaxes(x, axis, last), axis=last), axis, last)
