"""The activations that have kernels, and dropout."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import xtensor as xt
from xtensor._core.fused import FusedOp, fused_op
from xtensor._core.primitive import primitive
from xtensor._namespace.common.defaults import CPU
from xtensor._native import REAL_FLOATING, Array, has_layers
from xtensor.autograd._batch_rules import on_leading_axis
from xtensor.autograd._batching import define_batching
from xtensor.autograd._derivatives import Derivatives, Forward, Half, KernelDerivatives
from xtensor.autograd._layers import define
from xtensor.autograd._live import Live, intersection, mask_of
from xtensor.autograd._masking import ACTIVATION, ELEMENTWISE, LiveOperands, MaskContext, Masking
from xtensor.nn._fused.backward import pull_back
from xtensor.nn._fused.steps import fused_if_allowed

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


@fused_op()
def mish(x: Array) -> Array:
    return gated(x, lambda x: xt.tanh(xt.logaddexp(x, 0.0)))


@fused_op(outputs=("dx",))
def mish_backward(g: Array, x: Array) -> Array:
    return pull_back(mish.composite, g, x)[0]


@fused_op(exact=True)
def leaky_relu(x: Array, *, slope: float) -> Array:
    return xt.where(x > 0, x, x * slope)


@fused_op(outputs=("dx",))
def leaky_relu_backward(g: Array, x: Array, *, slope: float) -> Array:
    return xt.where(x > 0, g, g * slope)


@fused_op(exact=True)
def prelu(x: Array, slopes: Array) -> Array:
    """`slopes` has one item, or one for each index of axis 1."""
    shape = () if slopes.size == 1 else (slopes.size, *[1] * (x.ndim - 2))
    return xt.where(x > 0, x, x * slopes.reshape(shape))


@fused_op()
def elu(x: Array, *, slope: float, depth: float, width: float) -> Array:
    """ELU, SELU and CELU."""
    below = depth * xt.expm1(x if width == 1 else x / width)
    return xt.where(x > 0, x if slope == 1 else x * slope, below)


@fused_op(outputs=("dx",))
def elu_backward(g: Array, x: Array, *, slope: float, depth: float, width: float) -> Array:
    return pull_back(partial(elu.composite, slope=slope, depth=depth, width=width), g, x)[0]


@fused_op()
def softplus(x: Array, *, beta: float, threshold: float) -> Array:
    if beta == 1:
        return xt.where(x > threshold, x, xt.logaddexp(x, 0.0))
    # The result is `x` to the last bit long before `beta * x` overflows.
    linear_from = min(threshold, -2 * math.log(xt.finfo(x).eps))
    scaled = x * beta
    return xt.where(scaled > linear_from, x, xt.logaddexp(scaled, 0.0) / beta)


@fused_op(outputs=("dx",))
def softplus_backward(g: Array, x: Array, *, beta: float, threshold: float) -> Array:
    return pull_back(partial(softplus.composite, beta=beta, threshold=threshold), g, x)[0]


@fused_op(exact=True)
def hardtanh(x: Array, *, low: float, high: float) -> Array:
    """`clip`, which would let a gradient through at the bounds themselves."""
    if not has_layers(x):
        return xt.clip(x, low, high)
    values = x.detach()
    return xt.where((values > low) & (values < high), x, xt.clip(values, low, high))


@fused_op(outputs=("dx",), exact=True)
def hardtanh_backward(g: Array, x: Array, *, low: float, high: float) -> Array:
    return xt.where((x > low) & (x < high), g, 0)


@fused_op()
def hardsigmoid(x: Array) -> Array:
    clamped: Array = hardtanh.composite(x, low=-3.0, high=3.0)
    return (clamped + 3) / 6


@fused_op(outputs=("dx",))
def hardsigmoid_backward(g: Array, x: Array) -> Array:
    return pull_back(hardsigmoid.composite, g, x)[0]


@fused_op()
def hardswish(x: Array) -> Array:
    return xt.where(x <= -3, 0, xt.where(x >= 3, x, x * ((x + 3) / 6)))


@fused_op(outputs=("dx",))
def hardswish_backward(g: Array, x: Array) -> Array:
    return pull_back(hardswish.composite, g, x)[0]


@fused_op()
def softsign(x: Array) -> Array:
    # Far from zero, the two terms of the quotient's derivative cancel, and infinity gives NaN.
    values, divisor = x.detach(), 1 + abs(x)
    return xt.where(abs(values) > 1, xt.sign(values) * (1 - 1 / divisor), x / divisor)


@fused_op(outputs=("dx",))
def softsign_backward(g: Array, x: Array) -> Array:
    return pull_back(softsign.composite, g, x)[0]


@primitive("dropout", "map", REAL_FLOATING)
def dropout(x: Array, kept: Array, *, scale: float) -> Array:
    if kept.size == x.size or x.device is not CPU:
        return xt.where(kept, x * scale, 0)
    # Whole channels take hardly any time to draw, so a second pass would double the cost.
    with fused_if_allowed():
        return xt.where(kept, x * scale, 0)


def _dropout_by_x(g: Array, kept: Array, scale: float) -> Array:
    return dropout(g, kept, scale=scale)


def _mask_hardswish(ctx: MaskContext) -> LiveOperands:
    """As an ACTIVATION, which would take the slope at a NaN that is left out for a live one."""
    x, mask = ctx.saved["x"], mask_of(ctx.live)
    ctx.finite = ctx.live is None
    return {"x": Live(lambda: intersection(~(x <= -3), mask), () if mask is None else None)}


def _define(op: FusedOp, backward: FusedOp, derivative: Any, masking: Masking) -> None:
    define(op, KernelDerivatives(x=derivative, masking=masking, forward=Forward.POINTWISE))
    define_batching(op, on_leading_axis)
    define_batching(backward, on_leading_axis)


_define(relu, relu_backward, lambda g, y: relu_backward(g, y), ACTIVATION)
_define(gelu, gelu_backward, lambda g, x: gelu_backward(g, x), ELEMENTWISE)
_define(gelu_tanh, gelu_tanh_backward, lambda g, x: gelu_tanh_backward(g, x), ELEMENTWISE)
_define(silu, silu_backward, lambda g, x: silu_backward(g, x), ELEMENTWISE)
_define(mish, mish_backward, lambda g, x: mish_backward(g, x), ELEMENTWISE)
_define(softsign, softsign_backward, lambda g, x: softsign_backward(g, x), ELEMENTWISE)
_define(hardsigmoid, hardsigmoid_backward, lambda g, x: hardsigmoid_backward(g, x), ACTIVATION)
_define(
    hardswish,
    hardswish_backward,
    lambda g, x: hardswish_backward(g, x),
    Masking(_mask_hardswish, selects=True),
)
_define(
    hardtanh,
    hardtanh_backward,
    lambda g, x, low, high: hardtanh_backward(g, x, low=low, high=high),
    ACTIVATION,
)
_define(
    leaky_relu,
    leaky_relu_backward,
    lambda g, x, slope: leaky_relu_backward(g, x, slope=slope),
    ELEMENTWISE,
)
_define(
    elu,
    elu_backward,
    lambda g, x, slope, depth, width: elu_backward(g, x, slope=slope, depth=depth, width=width),
    ELEMENTWISE,
)
_define(
    softplus,
    softplus_backward,
    lambda g, x, beta, threshold: softplus_backward(g, x, beta=beta, threshold=threshold),
    ELEMENTWISE,
)
define(dropout, Derivatives(x=_dropout_by_x, half=Half.NATIVE, masking=ACTIVATION))
