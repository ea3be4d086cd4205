"""The fused operations in public functions: their fallback, test oracle and higher derivative."""

import math
from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple, TypeVar, cast

import xtensor as xt
from xtensor._namespace.common.scaling import power_of_two
from xtensor._native import Array, Primitive
from xtensor.autograd._calls import define
from xtensor.autograd._live import Live, both, mask_of
from xtensor.autograd._masking import UNCHANGED, Lives, Masking, Step
from xtensor.nn._fused.sparse_products import match, mix

Function = TypeVar("Function", bound=Callable[..., Any])

_SATURATED = 1000


def widened(function: Function) -> Function:
    """Compute in float32 if the first argument has a half type, and round the result once."""

    @wraps(function)
    def call(*args: Any) -> Any:
        if args[0].itemsize > 2:
            return function(*args)
        dtype = args[0].dtype
        result = function(
            *[
                x.astype(xt.float32) if isinstance(x, Array) and x.dtype == dtype else x
                for x in args
            ]
        )
        return result.astype(dtype)

    return cast(Function, call)


def _affine(x: Array, weight: Array | None, bias: Array | None) -> Array:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def _by_channel(x: Array, values: Any) -> Any:
    return None if values is None else values.reshape(values.shape + (1,) * (x.ndim - 2))


def standardised(x: Array, axes: tuple[int, ...], eps: float, centred: bool = True) -> Array:
    """Each set is taken in a unit near its spread, which keeps its squares in range."""
    plain = x.detach()
    if centred:
        spread = xt.std(plain, axis=axes, keepdims=True)
    else:
        spread = xt.linalg.vector_norm(plain, axis=axes, keepdims=True)
    unit = power_of_two(xt.maximum(spread, math.sqrt(eps)))
    if centred:
        # Scaling down must come before the subtraction, and scaling up after it.
        down = xt.maximum(unit, 1)
        x = (x / down - xt.mean(plain, axis=axes, keepdims=True) / down) / (unit / down)
        x = x - xt.mean(x, axis=axes, keepdims=True)
    else:
        x = x / unit
    return x * xt.rsqrt(xt.mean(x * x, axis=axes, keepdims=True) + eps / unit / unit)


def _peak(x: Array, axis: int) -> Array:
    return xt.max(x.detach(), axis=axis, keepdims=True) if x.size else x.detach()


_subtract_peak: "Primitive[Array]" = Primitive(
    "subtract_peak", lambda x, peak: xt.where((x == math.inf) & (x == peak), 0, x - peak)
)
define(_subtract_peak, "x peak", masking=UNCHANGED, x=lambda g: g)


def _below_peak(x: Array, axis: int) -> Array:
    """Items that are +inf share all the weight, as they do in the limit."""
    return _subtract_peak(x, _peak(x, axis))


def _weighted_masking(step: Step) -> Lives:
    if "cost" not in step.shapes:
        return {"weight": step.live}
    weight, cost, mask = step.saved["weight"], step.saved["cost"], mask_of(step.live)
    # As with relu, layers would pay for this mask at every step, so only elementwise rules heed it.
    spans, step.finite = () if mask is None else None, step.live is None
    counted = Live(lambda: both((weight != 0) | xt.isfinite(cost), mask), spans)
    return {"weight": step.live, "cost": counted}


def _counted(weight: Array, cost: Array) -> Array:
    return xt.where(weight == 0, xt.where(xt.isfinite(cost), cost, 0), cost)


# `weight * cost`, in which a weight of zero leaves out a cost that is not finite.
weighted: "Primitive[Array]" = Primitive(
    "weighted", lambda weight, cost: xt.where(weight == 0, 0, weight * cost)
)
define(
    weighted,
    "weight cost",
    masking=Masking(_weighted_masking, selects=True),
    weight=lambda g, weight, cost: g * _counted(weight, cost),
    cost=lambda g, weight, cost: g * weight,
)


def linear(x: Array, weight: Array, bias: Array | None) -> Array:
    return _affine(x @ weight.T, None, bias)


def relu(x: Array) -> Array:
    return xt.where(x <= 0, 0, x)


def gated(x: Array, gate: Callable[[Array], Array]) -> Array:
    """`x * gate(x)`, for a gate that is 0 far below zero and 1 far above, as in the kernels."""
    return xt.where(abs(x) > _SATURATED, relu(x), x * gate(x))


def _tanh_gate(x: Array) -> Array:
    """(1 + tanh(u)) / 2 is expit(2 u), which does not cancel below zero."""
    return xt.special.expit(math.sqrt(8 / math.pi) * (x + 0.044715 * x * x * x))


@widened
def gelu(x: Array, tanh: bool) -> Array:
    return gated(x, _tanh_gate if tanh else xt.special.ndtr)


@widened
def silu(x: Array) -> Array:
    return gated(x, xt.special.expit)


@widened
def softmax(x: Array, axis: int) -> Array:
    powers = xt.exp(_below_peak(x, axis))
    return powers / xt.sum(powers, axis=axis, keepdims=True)


@widened
def log_softmax(x: Array, axis: int) -> Array:
    shifted = _below_peak(x, axis)
    return shifted - xt.log(xt.sum(xt.exp(shifted), axis=axis, keepdims=True))


@widened
def cross_entropy(
    logits: Array, target: Array, weight: Array | None, ignore_index: int, smoothing: float
) -> Array:
    classes, ignored = logits.shape[1], target == ignore_index
    wrong = ((target < 0) | (target >= classes)) & ~ignored
    if xt.any(wrong):
        raise IndexError(
            f"cross_entropy: class {int(target[wrong][0])} is out of range for {classes} classes"
        )
    if classes == 0:
        return xt.sum(logits, axis=1)
    costs = -log_softmax(logits, 1)
    costs = costs if weight is None else weighted(weight, costs)
    losses = xt.take_along_axis(costs, xt.where(ignored, 0, target)[:, None], axis=1)[:, 0]
    if smoothing:
        spread = smoothing / classes * xt.sum(costs, axis=1)
        losses = spread if smoothing == 1 else (1 - smoothing) * losses + spread
    return xt.where(ignored, 0, losses)


@widened
def layer_norm(
    x: Array, n_axes: int, weight: Array | None, bias: Array | None, eps: float
) -> Array:
    return _affine(standardised(x, tuple(range(-n_axes, 0)), eps), weight, bias)


@widened
def rms_norm(x: Array, n_axes: int, weight: Array | None, eps: float) -> Array:
    return _affine(standardised(x, tuple(range(-n_axes, 0)), eps, False), weight, None)


@widened
def group_norm(
    x: Array, groups: int, weight: Array | None, bias: Array | None, eps: float
) -> Array:
    grouped = x.reshape(x.shape[0], groups, math.prod(x.shape[1:]) // groups)
    y = standardised(grouped, (2,), eps).reshape(x.shape)
    return _affine(y, _by_channel(x, weight), _by_channel(x, bias))


class Running(NamedTuple):
    """Statistics that move toward those of each batch by the share `momentum`."""

    variance: Array
    mean: Array
    momentum: float

    def follow(self, variance: Array, mean: Array, count: int) -> None:
        unbiased = variance * (count / (count - 1))
        for running, found in (self.mean, mean), (self.variance, unbiased):
            kept = running.astype(found.dtype, copy=False) * (1 - self.momentum)
            xt.add(kept, found * self.momentum, out=running)


@widened
def batch_norm(
    x: Array, weight: Array | None, bias: Array | None, eps: float, running: Running | None = None
) -> Array:
    axes = 0, *range(2, x.ndim)
    if running and x.size:
        plain, count = x.detach(), x.size // x.shape[1]
        running.follow(xt.var(plain, axis=axes), xt.mean(plain, axis=axes), count)
    y = standardised(x, axes, eps)
    return _affine(y, _by_channel(x, weight), _by_channel(x, bias))


@widened
def batch_norm_eval(
    x: Array, mean: Array, variance: Array, weight: Array | None, bias: Array | None, eps: float
) -> Array:
    factor = _affine(xt.rsqrt(variance + eps), weight, None)
    return _affine(x - _by_channel(x, mean), _by_channel(x, factor), _by_channel(x, bias))


@widened
def attention_weights(
    q: Array, k: Array, mask: Array | None, is_causal: bool, scale: float
) -> Array:
    scores = match(q, k.mT) * scale
    if mask is not None:
        if mask.dtype != xt.bool:
            scores, mask = scores + mask, mask != -math.inf
        scores = xt.where(mask, scores, -math.inf)
    if is_causal:
        rows, columns = (xt.arange(n, device=q.device) for n in scores.shape[-2:])
        scores = xt.where(columns <= rows[:, None], scores, -math.inf)
    # A query that may see no key gets weights of zero, where a softmax would give NaN.
    peak = _peak(scores, -1)
    blind = peak == -math.inf
    powers = xt.exp(scores - xt.where(blind, 0, peak))
    weights = powers / xt.where(blind, 1, xt.sum(powers, axis=-1, keepdims=True))
    if mask is None and not is_causal:
        return weights
    return xt.where(scores == -math.inf, 0, weights)  # even in a row that is NaN


@widened
def attention(
    q: Array, k: Array, v: Array, mask: Array | None, is_causal: bool, scale: float
) -> Array:
    return mix(attention_weights(q, k, mask, is_causal, scale), v)
