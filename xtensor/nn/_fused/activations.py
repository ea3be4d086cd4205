"""The activations, softmax and cross-entropy."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import xtensor as xt
from xtensor._namespace.conversion import as_result
from xtensor._native import Array, Primitive
from xtensor.autograd._calls import define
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


def _by_result(name: str, derivative: Callable[[Array, Array], Array]) -> "Primitive[Array]":
    """A function of one array, whose derivative needs only its result."""
    primitive, backward = _primitive(name), f"{name}_backward"

    def by_x(g: Array, y: Array) -> Array:
        return widened(derivative)(g, y) if recording.get() else run(backward, (like(y),), (g, y))

    define(primitive, "x", x=by_x)
    return primitive


def _by_operand(name: str, equivalent: Callable[[Array], Array]) -> "Primitive[Array]":
    primitive, backward = _primitive(name), f"{name}_backward"

    def by_x(g: Array, x: Array) -> Array | None:
        if recording.get():
            return pull_back(equivalent, g, [True], x)[0]
        return run(backward, (like(x),), (g, x))

    define(primitive, "x", x=by_x)
    return primitive


_relu = _by_result("relu", lambda g, y: xt.where(y <= 0, 0, g))
_gelu = _by_operand("gelu", lambda x: composite.gelu(x, False))
_gelu_tanh = _by_operand("gelu_tanh", lambda x: composite.gelu(x, True))
_silu = _by_operand("silu", composite.silu)
_softmax = _by_result("softmax", lambda g, y: y * (g - xt.sum(g * y, axis=-1, keepdims=True)))
_log_softmax = _by_result(
    "log_softmax", lambda g, y: g - xt.exp(y) * xt.sum(g, axis=-1, keepdims=True)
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
) -> tuple[Array, Array]:
    rows = logits.shape[0]
    results = like(logits, rows), working_like(logits, (rows, 2))
    run("cross_entropy", results, (logits, target, weight), (ignored, smoothing > 0), (smoothing,))
    return results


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


_cross_entropy = Primitive("cross_entropy", _compute_cross_entropy)
define(_cross_entropy, "logits target weight ignored smoothing", 1, logits=_cross_entropy_by_logits)


@widened_on_cpu
def cross_entropy(
    logits: Array, target: Array, weight: Array | None, ignore_index: int, smoothing: float
) -> Array:
    if has_kernels(logits) and (weight is None or not weight.requires_grad):
        return _cross_entropy(logits, target, weight, ignore_index, smoothing)[0]
    return composite.cross_entropy(logits, target, weight, ignore_index, smoothing)
