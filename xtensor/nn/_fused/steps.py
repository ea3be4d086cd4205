"""The optimisers' steps. They write to all their arrays but the gradient."""

import math
from collections.abc import Sequence

from xtensor import _native
from xtensor._native import Array
from xtensor.nn._fused import composite_steps as composite
from xtensor.nn._fused.kernels import on_cpu


def _suited(written: Sequence[Array | None], g: Array) -> bool:
    """Whether a kernel can write in place. What a hook must see goes through the composite."""
    if not on_cpu(g) or (itemsize := g.itemsize) < 4 or _native.get_hook(_native.root(g)):
        return False
    for x in written:
        if x is not None and (
            not x.is_contiguous
            or x.data_ptr % itemsize
            or x.dtype is not g.dtype
            or _native.get_hook(_native.root(x))
        ):
            return False
    return True


def sgd_step(
    p: Array,
    g: Array,
    buffer: Array | None,
    *,
    lr: float,
    momentum: float,
    dampening: float,
    nesterov: bool,
    weight_decay: float,
    first: bool,
) -> None:
    if _suited(written := (p, buffer), g):
        reals = lr, momentum, dampening, weight_decay
        return _native.fused("sgd_step", written, (g,), (nesterov, first), reals, False)
    return composite.sgd_step(p, g, buffer, lr, momentum, dampening, nesterov, weight_decay, first)


def adam_step(
    p: Array,
    g: Array,
    m: Array,
    v: Array,
    v_max: Array | None,
    *,
    lr: float,
    beta1: float,
    beta2: float,
    eps: float,
    weight_decay: float,
    decoupled: bool,
    step: int,
) -> None:
    decay, shrink = (0.0, 1 - lr * weight_decay) if decoupled else (weight_decay, 1.0)
    reals = lr / (1 - beta1**step), beta1, beta2, eps, decay, shrink, 1 / math.sqrt(1 - beta2**step)
    if _suited(written := (p, m, v, v_max), g):
        return _native.fused("adam_step", written, (g,), (), reals, False)
    return composite.adam_step(p, g, m, v, v_max, *reals)


def rmsprop_step(
    p: Array,
    g: Array,
    square: Array,
    buffer: Array | None,
    mean: Array | None,
    *,
    lr: float,
    alpha: float,
    eps: float,
    momentum: float,
    weight_decay: float,
) -> None:
    reals = lr, alpha, eps, momentum, weight_decay
    if _suited(written := (p, square, buffer, mean), g):
        return _native.fused("rmsprop_step", written, (g,), (), reals, False)
    return composite.rmsprop_step(p, g, square, buffer, mean, *reals)
