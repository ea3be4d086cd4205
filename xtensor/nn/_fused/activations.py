"""The activations, softmax and cross-entropy."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import xtensor as xt
from xtensor import _native
from xtensor._namespace.array.conversion import as_result
from xtensor._native import Array, Primitive
from xtensor.autograd._calls import Half, define
from xtensor.autograd._live import known, mask_of
from xtensor.autograd._masking import ELEMENTWISE, LAYER_SELECTION, ROWS, Lives, Masking, Step
from xtensor.autograd._mode import recording
from xtensor.nn._fused import composite
from xtensor.nn._fused.composite import widened
from xtensor.nn._fused.kernels import (
    CPU,
    has_kernels,
    like,
    pull_back,
    run,
    widened_on_cpu,
    working_like,
)

_LONG_RUN = 16


def _primitive(name: str) -> "Primitive[Array]":
    return Primitive(name, lambda x: as_result(run(name, (like(x),), (x,))))


def _by_result(
    name: str, masking: Masking, derivative: Callable[[Array, Array], Array]
) -> "Primitive[Array]":
    """A function of one array, whose derivative needs only its result."""
    primitive, backward = _primitive(name), f"{name}_backward"

    def by_x(g: Array, y: Array) -> Array:
        return widened(derivative)(g, y) if recording.get() else run(backward, (like(y),), (g, y))

    define(primitive, "x", half=Half.NATIVE, masking=masking, x=by_x)
    return primitive


def _by_operand(name: str, equivalent: Callable[[Array], Array]) -> "Primitive[Array]":
    primitive, backward = _primitive(name), f"{name}_backward"

    def by_x(g: Array, x: Array) -> Array | None:
        if recording.get():
            return pull_back(equivalent, g, [True], x)[0]
        return run(backward, (like(x),), (g, x))

    define(primitive, "x", half=Half.NATIVE, masking=ELEMENTWISE, x=by_x)
    return primitive


_relu = _by_result("relu", LAYER_SELECTION, lambda g, y: xt.where(y <= 0, 0, g))
_gelu = _by_operand("gelu", lambda x: composite.gelu(x, False))
_gelu_tanh = _by_operand("gelu_tanh", lambda x: composite.gelu(x, True))
_silu = _by_operand("silu", composite.silu)
_softmax = _by_result("softmax", ROWS, lambda g, y: y * (g - xt.sum(g * y, axis=-1, keepdims=True)))
_log_softmax = _by_result(
    "log_softmax", ROWS, lambda g, y: g - xt.exp(y) * xt.sum(g, axis=-1, keepdims=True)
)


def _drop(x: Array, kept: Array, scale: float) -> Array:
    return xt.where(kept, x * scale, 0)


dropout: "Primitive[Array]" = Primitive("dropout", _drop)
define(
    dropout,
    "x kept scale",
    half=Half.NATIVE,
    masking=LAYER_SELECTION,
    x=lambda g, kept, scale: _drop(g, kept, scale),
)


def relu(x: Array) -> Array:
    suited = has_kernels(x) and (x.itemsize > 2 or x.device is not CPU)
    return _relu(x) if suited else composite.relu(x)


@widened_on_cpu
def gelu(x: Array, tanh: bool) -> Array:
    return (_gelu_tanh if tanh else _gelu)(x) if has_kernels(x) else composite.gelu(x, tanh)


@widened_on_cpu
def silu(x: Array) -> Array:
    return _silu(x) if has_kernels(x) else composite.silu(x)


def _along(
    axis: int, x: Array, primitive: "Primitive[Array]", equivalent: Callable[[Array, int], Array]
) -> Array:
    if x.ndim and has_kernels(x):
        axis %= x.ndim
        if axis == x.ndim - 1:
            return primitive(x)
        # Over long runs of later axes, the composite's passes cost a CPU less than two transposes.
        if x.device is not CPU or math.prod(x.shape[axis + 1 :]) < _LONG_RUN:
            return xt.swapaxes(primitive(xt.swapaxes(x, axis, -1)), axis, -1)
    return equivalent(x, axis)


@widened_on_cpu
def softmax(x: Array, axis: int) -> Array:
    return _along(axis, x, _softmax, composite.softmax)


@widened_on_cpu
def log_softmax(x: Array, axis: int) -> Array:
    return _along(axis, x, _log_softmax, composite.log_softmax)


def _compute_cross_entropy(
    logits: Array, target: Array, weight: Array | None, ignored: int, smoothing: float
) -> tuple[Array, Array, bool]:
    """The losses, notes for the backward pass, and whether any row is ignored."""
    rows = logits.shape[0]
    results = like(logits, rows), working_like(logits, (rows, 2))
    read, integers = (logits, target, weight), (ignored, smoothing > 0)
    skips = _native.fused("cross_entropy", results, read, integers, (smoothing,), False)
    return *results, skips


def _cross_entropy_by_logits(
    g: Array,
    logits: Array,
    target: Array,
    weight: Array | None,
    ignored: int,
    smoothing: float,
    y: Sequence[Array],
) -> Any:
    if recording.get():
        return pull_back(
            lambda x: composite.cross_entropy(x, target, weight, ignored, smoothing), g, [1], logits
        )[0]
    read = logits, target, weight, y[1], g
    return run(
        "cross_entropy_backward", (like(logits),), read, (ignored, smoothing > 0), (smoothing,)
    )


def _live_rows(step: Step) -> Lives:
    mask = mask_of(step.live)
    return {"logits": known(None if mask is None else mask[..., None])}


_cross_entropy = Primitive("cross_entropy", _compute_cross_entropy)
define(
    _cross_entropy,
    "logits target weight ignored smoothing",
    1,
    half=Half.NATIVE,
    masking=Masking(_live_rows),
    logits=_cross_entropy_by_logits,
)


@widened_on_cpu
def cross_entropy(
    logits: Array, target: Array, weight: Array | None, ignore_index: int, smoothing: float
) -> Array:
    if has_kernels(logits) and (weight is None or not weight.requires_grad):
        losses, _, skips = _cross_entropy(logits, target, weight, ignore_index, smoothing)
        # These are zero already, but the layers before have to know that they are left out.
        return xt.where(target != ignore_index, losses, 0) if skips else losses
    return composite.cross_entropy(logits, target, weight, ignore_index, smoothing)
