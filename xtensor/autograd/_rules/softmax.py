"""Softmax and its logarithm. Their kernels work along the last axis."""

import xtensor as xt
from xtensor._core.fused import fused_op
from xtensor._namespace.extra.softmax import log_softmax, softmax, subtract_peak
from xtensor._native import Array
from xtensor.autograd._batch_rules import on_leading_axis
from xtensor.autograd._batching import define_batching
from xtensor.autograd._derivatives import Derivatives, KernelDerivatives
from xtensor.autograd._layers import define
from xtensor.autograd._masking import FINITE_SLOPES, ROWS


@fused_op(outputs=("dx",))
def softmax_backward(g: Array, y: Array) -> Array:
    return y * (g - xt.sum(g * y, axis=-1, keepdims=True))


@fused_op(outputs=("dx",))
def log_softmax_backward(g: Array, y: Array) -> Array:
    return g - xt.exp(y) * xt.sum(g, axis=-1, keepdims=True)


define(subtract_peak, Derivatives(x=lambda g: g, masking=FINITE_SLOPES))
define(softmax, KernelDerivatives(x=lambda g, y: softmax_backward(g, y), masking=ROWS))
define(log_softmax, KernelDerivatives(x=lambda g, y: log_softmax_backward(g, y), masking=ROWS))
define_batching(softmax_backward, on_leading_axis)
define_batching(log_softmax_backward, on_leading_axis)
