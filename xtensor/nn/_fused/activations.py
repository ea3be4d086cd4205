"""The activations that have kernels, and dropout."""

import math
from collections.abc import Callable
from typing import Any

import xtensor as xt
from xtensor._core.fused import FusedOp, fused_op
from xtensor._core.primitive import primitive
from xtensor._native import REAL_FLOATING, Array
from xtensor.autograd._batch_rules import on_leading_axis
from xtensor.autograd._batching import define_batching
from xtensor.autograd._derivatives import Derivatives, Forward, Half, KernelDerivatives
from xtensor.autograd._layers import define
from xtensor.autograd._masking import ACTIVATION, ELEMENTWISE, Masking
from xtensor.nn._fused.backward import pull_back

_SATURATED = 1000


def gated(x: Array, gate: Callable[[Array], Array]) -> Array:
    """`x * gate(x)`, for a gate that is 0 far below zero and 1 far above, as in the kernels."""
    return xt.where(abs(x) > _SATURATED, relu.composite(x), x * gate(x))


@fused_op(exact=True)
def relu(x: Array) -> Array:
    return xt.where(x <= 0, 0, x)


@fused_op(outputs=("dx",))
def relu_backward(g: Array, y: Array) -> Array:
    return xt.where(y <= 0, 0, g)


@fused_op()
def gelu(x: Array) -> Array:
    return gated(x, xt.special.ndtr)


@fused_op(outputs=("dx",))
def gelu_backward(g: Array, x: Array) -> Array:
    return pull_back(gelu.composite, g, x)[0]


@fused_op()
def gelu_tanh(x: Array) -> Array:
    # (1 + tanh(u)) / 2 is expit(2 u), which does not cancel below zero.
    return gated(x, lambda x: xt.special.expit(math.sqrt(8 / math.pi) * (x + 0.044715 * x * x * x)))


@fused_op(outputs=("dx",))
def gelu_tanh_backward(g: Array, x: Array) -> Array:
    return pull_back(gelu_tanh.composite, g, x)[0]


@fused_op()
def silu(x: Array) -> Array:
    return gated(x, xt.special.expit)


@fused_op(outputs=("dx",))
def silu_backward(g: Array, x: Array) -> Array:
    return pull_back(silu.composite, g, x)[0]


@primitive("dropout", "map", REAL_FLOATING)
def dropout(x: Array, kept: Array, *, scale: float) -> Array:
    return xt.where(kept, x * scale, 0)


def _dropout_by_x(g: Array, kept: Array, scale: float) -> Array:
    return dropout(g, kept, scale=scale)


def _define(op: FusedOp, backward: FusedOp, derivative: Any, masking: Masking) -> None:
    define(op, KernelDerivatives(x=derivative, masking=masking, forward=Forward.POINTWISE))
    define_batching(op, on_leading_axis)
    define_batching(backward, on_leading_axis)


_define(relu, relu_backward, lambda g, y: relu_backward(g, y), ACTIVATION)
_define(gelu, gelu_backward, lambda g, x: gelu_backward(g, x), ELEMENTWISE)
_define(gelu_tanh, gelu_tanh_backward, lambda g, x: gelu_tanh_backward(g, x), ELEMENTWISE)
_define(silu, silu_backward, lambda g, x: silu_backward(g, x), ELEMENTWISE)
define(dropout, Derivatives(x=_dropout_by_x, half=Half.NATIVE, masking=ACTIVATION))
