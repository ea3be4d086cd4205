"""Softmax and its logarithm."""

import xtensor as xt
from xtensor._core.fused import fused_op
from xtensor._namespace.extra.softmax import log_softmax, softmax, subtract_peak
from xtensor._native import Array
from xtensor.autograd._batch_rules import along_axis
from xtensor.autograd._batching import define_batching
from xtensor.autograd._derivatives import Derivatives, KernelDerivatives
from xtensor.autograd._layers import define
from xtensor.autograd._live import from_mask
from xtensor.autograd._masking import FINITE_SLOPES, LiveOperands, MaskContext, Masking


@fused_op(outputs=("dx",))
def softmax_backward(g: Array, y: Array, *, axis: int) -> Array:
    return y * (g - xt.sum(g * y, axis=axis, keepdims=True))


@fused_op(outputs=("dx",))
def log_softmax_backward(g: Array, y: Array, *, axis: int) -> Array:
    return g - xt.exp(y) * xt.sum(g, axis=axis, keepdims=True)


def _mask_lines(ctx: MaskContext) -> LiveOperands:
    return {"x": from_mask(ctx.lines(ctx.saved["axis"]))}


_LINES = Masking(_mask_lines)

define(subtract_peak, Derivatives(x=lambda g: g, masking=FINITE_SLOPES))
define(
    softmax,
    KernelDerivatives(x=lambda g, y, axis: softmax_backward(g, y, axis=axis), masking=_LINES),
)
define(
    log_softmax,
    KernelDerivatives(x=lambda g, y, axis: log_softmax_backward(g, y, axis=axis), masking=_LINES),
)
define_batching(softmax_backward, along_axis)
define_batching(log_softmax_backward, along_axis)
