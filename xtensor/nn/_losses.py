"""Losses as functions. `reduction` gives their "mean", their "sum", or with "none" each one.

Those of half types are computed in float32 and rounded once, as a term may overflow where the mean
does not.
"""

import math
from typing import Literal, TypeAlias

import xtensor as xt
from xtensor import _native
from xtensor._core.primitive import primitive
from xtensor._namespace.array.conversion import as_result
from xtensor._namespace.common.arguments import require_choice
from xtensor._namespace.common.conditions import holds_anywhere, holds_everywhere
from xtensor._namespace.common.defaults import CPU
from xtensor._namespace.common.dtypes import REAL_FLOATING_KINDS, widened
from xtensor._namespace.common.types import ArrayLike, DType
from xtensor._namespace.extra.softmax import goes_by_columns, log_softmax
from xtensor._native import REAL_FLOATING, Array, reductions
from xtensor.autograd._derivatives import Derivatives
from xtensor.autograd._layers import define
from xtensor.autograd._masking import ELEMENTWISE
from xtensor.nn._autocast import autocast_to_float32
from xtensor.nn._checks import (
    as_floating,
    as_indices,
    integer,
    layer_input,
    matching,
    number,
    on_device_of,
    optional_operand,
    require_broadcast,
)
from xtensor.nn._fused.cross_entropy import row_losses, weighted

Reduction: TypeAlias = Literal["mean", "sum", "none"]

# PyTorch's bounds in binary cross-entropy: on `log(p)`, and on `p * (1 - p)` in its derivative.
_LEAST_LOG, _LEAST_VARIANCE = -100, 1e-12


def _wide(x: Array) -> Array:
    return x if x.itemsize > 2 else x.astype(widened(x.dtype))


def _rounded(x: Array, dtype: DType) -> Array:
    return x if x.dtype is dtype else x.astype(dtype)


def _reduce(name: str, losses: Array, reduction: str, dtype: DType) -> Array:
    if reduction == "mean":
        return _rounded(xt.mean(losses), dtype)
    require_choice(name, "reduction", reduction, "mean", "sum", "none")
    return _rounded(xt.sum(losses) if reduction == "sum" else as_result(losses), dtype)


def _broadcast_operand(name: str, what: str, value: ArrayLike, x: Array) -> Array:
    """An operand that broadcasts to `x`. `x` never grows, so that a stray axis is an error."""
    if isinstance(value, int | float | list | tuple) and x.itemsize == 2:
        other = xt.asarray(value, dtype=xt.float32, device=x.device)
    else:
        other = _wide(matching(name, what, value, x))
    require_broadcast(name, what, other, x.shape)
    return other


def _operands(name: str, input: ArrayLike, target: ArrayLike) -> tuple[Array, Array]:
    """The input, and the target in at least float32, to which it promotes the input."""
    x = as_floating(name, input)
    if x.itemsize == 2 and getattr(target, "itemsize", 2) == 4:  # rounding the target would lose
        x = _wide(x)
    return x, _broadcast_operand(name, "target", target, x)


def _signs(name: str, target: ArrayLike, x: Array) -> Array:
    signs = on_device_of(name, "target", target, x)
    require_broadcast(name, "target", signs, x.shape)
    if not holds_everywhere(abs(signs) == 1):
        raise ValueError(f"{name}: each target must be 1 or -1")
    return signs.astype(widened(x.dtype))


def _require_probabilities(name: str, what: str, x: Array) -> None:
    if not holds_everywhere((x >= 0) & (x <= 1)):
        raise ValueError(f"{name}: {what} must hold probabilities, from 0 to 1")


@autocast_to_float32
def l1_loss(input: ArrayLike, target: ArrayLike, *, reduction: Reduction = "mean") -> Array:
    """The absolute error."""
    x, y = _operands("l1_loss", input, target)
    return _reduce("l1_loss", abs(x - y), reduction, x.dtype)


@autocast_to_float32
def mse_loss(input: ArrayLike, target: ArrayLike, *, reduction: Reduction = "mean") -> Array:
    """The squared error."""
    x, y = _operands("mse_loss", input, target)
    if reduction == "mean":  # a square may overflow where the mean does not
        return _rounded(reductions.mean_square(x - y), x.dtype)
    return _reduce("mse_loss", xt.square(x - y), reduction, x.dtype)


def _huber(error: Array, delta: float, divisor: float) -> Array:
    within = xt.clip(error, -delta, delta)
    return within / divisor * (error - within / 2)


@autocast_to_float32
def smooth_l1_loss(
    input: ArrayLike, target: ArrayLike, *, reduction: Reduction = "mean", beta: float = 1.0
) -> Array:
    """`e**2 / (2 * beta)` for an error `e` below `beta`, and beyond that `e - beta / 2`."""
    name = "smooth_l1_loss"
    (x, y), beta = _operands(name, input, target), number(name, "beta", beta, 0)
    return _reduce(name, _huber(x - y, beta, beta) if beta else abs(x - y), reduction, x.dtype)


@autocast_to_float32
def huber_loss(
    input: ArrayLike, target: ArrayLike, reduction: Reduction = "mean", delta: float = 1.0
) -> Array:
    """`e**2 / 2` for an error `e` below `delta`, and beyond that `delta * (e - delta / 2)`."""
    name = "huber_loss"
    (x, y), delta = _operands(name, input, target), number(name, "delta", delta)
    if delta <= 0:
        raise ValueError(f"{name}: delta must be positive, not {delta}")
    return _reduce(name, _huber(x - y, delta, 1), reduction, x.dtype)


def _scores(name: str, input: ArrayLike, weight: ArrayLike | None) -> tuple[Array, Array | None]:
    """The scores with the classes on their last axis, and the classes' weights."""
    x = layer_input(name, input, weight)
    axis = min(x.ndim - 1, 1)
    if axis < 0 or not x.shape[axis]:
        raise ValueError(
            f"{name}: input must be (classes,) or (batch, classes, ...), not {x.shape}"
        )
    weights = optional_operand(name, "weight", weight, x, (x.shape[axis],))
    return xt.moveaxis(x, 1, -1) if x.ndim > 2 else x, weights


def _classes(name: str, target: Array, scores: Array) -> Array:
    classes = as_indices(name, "target", target, scores)
    if classes.shape != scores.shape[:-1]:
        raise ValueError(
            f"{name}: target must have the input's shape without axis 1, of {scores.shape[-1]} "
            f"classes; that is {scores.shape[:-1]}, not {classes.shape}"
        )
    return classes


def _reduce_classes(
    name: str,
    losses: Array,
    classes: Array,
    weights: Array | None,
    ignored: int,
    reduction: str,
    dtype: DType,
) -> Array:
    if reduction != "mean":
        return _reduce(name, losses, reduction, dtype)
    shares = classes != ignored
    if weights is not None:  # the classes have been checked, so a GPU need not be waited for again
        chosen = _native.gather(weights, classes * shares, axis=0, trusted=True)
        shares = xt.where(shares, chosen, 0)
    working = widened(dtype)
    return _rounded(xt.sum(losses, dtype=working) / xt.sum(shares, dtype=working), dtype)


@autocast_to_float32
def nll_loss(
    input: ArrayLike,
    target: ArrayLike,
    weight: ArrayLike | None = None,
    *,
    ignore_index: int = -100,
    reduction: Reduction = "mean",
) -> Array:
    """Minus the log-probability that `input` (batch, classes, ...) gives each target class.

    Each is multiplied by its class's `weight`, and the mean divides by the sum of those weights.
    Targets that equal `ignore_index` do not count.
    """
    name = "nll_loss"
    x, weights = _scores(name, input, weight)
    classes = _classes(name, on_device_of(name, "target", target, x), x)
    ignored = integer(name, "ignore_index", ignore_index, -(2**63))
    kept = classes != ignored
    chosen = classes * kept
    wrong = (chosen < 0) | (chosen >= x.shape[-1])
    skips = holds_anywhere(wrong | ~kept)  # so that a GPU is usually waited for only once
    if skips and holds_anywhere(wrong):
        first = chosen.reshape(-1)[xt.argmax(wrong)]
        raise IndexError(f"{name}: target {first} is not one of {x.shape[-1]} classes")
    losses = -_wide(xt.take_along_axis(x, chosen[..., None])[..., 0])
    if weights is not None:
        losses = weighted(xt.take(weights, chosen), losses)
    if skips:
        losses = xt.where(kept, losses, 0)
    return _reduce_classes(name, losses, classes, weights, ignored, reduction, x.dtype)


@autocast_to_float32
def cross_entropy(
    input: ArrayLike,
    target: ArrayLike,
    weight: ArrayLike | None = None,
    *,
    ignore_index: int = -100,
    reduction: Reduction = "mean",
    label_smoothing: float = 0.0,
) -> Array:
    """`nll_loss` of the `log_softmax` of logits, which are (batch, classes, ...).

    `target` holds classes, or their probabilities in the input's shape. `label_smoothing` is the
    share of each target that is spread evenly over all classes.
    """
    name = "cross_entropy"
    x, weights = _scores(name, input, weight)
    smoothing = number(name, "label_smoothing", label_smoothing, 0, 1)
    ignored = integer(name, "ignore_index", ignore_index, -(2**63))
    given = on_device_of(name, "target", target, x)
    if given.ndim == x.ndim and given.dtype.kind in REAL_FLOATING_KINDS:
        p = _wide(matching(name, "target", target, x))
        p = xt.moveaxis(p, 1, -1) if p.ndim > 2 else p
        if p.shape != x.shape or ignored >= 0:
            raise ValueError(
                f"{name}: a target of probabilities takes no ignore_index, and must have the "
                f"input's shape; it has {given.shape}"
            )
        p = p * (1 - smoothing) + smoothing / x.shape[-1] if smoothing else p
        p = p if weights is None else p * weights
        terms = weighted(p, -log_softmax(_wide(x), axis=x.ndim - 1))
        return _reduce(name, xt.sum(terms, axis=-1), reduction, x.dtype)
    classes, dtype = _classes(name, given, x), x.dtype
    if dtype == xt.float16 or x.device is CPU:  # a GPU reads bfloat16, which has range enough
        x, weights = _wide(x), None if weights is None else _wide(weights)
    if x.ndim == 2:
        losses = row_losses(x, classes, weights, ignored, smoothing)
    elif x.ndim > 2 and goes_by_columns(maps := xt.moveaxis(x, -1, 1), 1) and maps.is_contiguous:
        losses = row_losses(maps, classes, weights, ignored, smoothing)
    else:
        rows = x.reshape(classes.size, x.shape[-1]), classes.reshape(-1)
        losses = row_losses(*rows, weights, ignored, smoothing).reshape(classes.shape)
    return _reduce_classes(name, losses, classes, weights, ignored, reduction, dtype)


def _bounded_logs(p: Array) -> tuple[Array, Array]:
    return xt.maximum(xt.log(p), _LEAST_LOG), xt.maximum(xt.log1p(-p), _LEAST_LOG)


@primitive("binary_entropy", "map", REAL_FLOATING)
def _binary_entropy(p: Array, target: Array) -> Array:
    of_one, of_zero = _bounded_logs(p)
    return (target - 1) * of_zero - target * of_one


def _binary_entropy_by_target(g: Array, p: Array) -> Array:
    of_one, of_zero = _bounded_logs(p)
    return g * (of_zero - of_one)


def _binary_entropy_by_p(g: Array, p: Array, target: Array) -> Array:
    """This ignores the bounds on the logarithms, which would give the worst answers no gradient."""
    return g * (p - target) / xt.maximum(p * (1 - p), _LEAST_VARIANCE)


define(
    _binary_entropy,
    Derivatives(p=_binary_entropy_by_p, target=_binary_entropy_by_target, masking=ELEMENTWISE),
)


def _weighted_samples(weight: Array, losses: Array) -> Array:
    """A weight of zero masks a sample out, if its loss is not finite, for every layer before."""
    return weight * xt.where((weight == 0) & ~xt.isfinite(losses), 0, losses)


@autocast_to_float32
def binary_cross_entropy(
    input: ArrayLike,
    target: ArrayLike,
    weight: ArrayLike | None = None,
    *,
    reduction: Reduction = "mean",
) -> Array:
    """`-weight * (y * log(x) + (1 - y) * log(1 - x))`, with no logarithm below -100."""
    name = "binary_cross_entropy"
    x, y = _operands(name, input, target)
    _require_probabilities(name, "input", x)
    _require_probabilities(name, "target", y)
    losses = _binary_entropy(_wide(x), y)
    if weight is not None:
        losses = losses * _broadcast_operand(name, "weight", weight, x)
    return _reduce(name, losses, reduction, x.dtype)


@autocast_to_float32
def binary_cross_entropy_with_logits(
    input: ArrayLike,
    target: ArrayLike,
    weight: ArrayLike | None = None,
    *,
    reduction: Reduction = "mean",
    pos_weight: ArrayLike | None = None,
) -> Array:
    """`binary_cross_entropy` of `sigmoid(input)`, without its rounding to 0 and 1.

    `pos_weight` multiplies the term of the positive class.
    """
    name = "binary_cross_entropy_with_logits"
    x, y = _operands(name, input, target)
    positive = y
    if pos_weight is not None:
        positive = y * _broadcast_operand(name, "pos_weight", pos_weight, x)
    logits = _wide(x)
    of_one = weighted(positive, xt.logaddexp(-logits, 0.0))
    losses = of_one + weighted(1 - y, xt.logaddexp(logits, 0.0))
    if weight is not None:
        losses = _weighted_samples(_broadcast_operand(name, "weight", weight, x), losses)
    return _reduce(name, losses, reduction, x.dtype)


@autocast_to_float32
def kl_div(
    input: ArrayLike,
    target: ArrayLike,
    *,
    reduction: Reduction | Literal["batchmean"] = "mean",
    log_target: bool = False,
) -> Array:
    """`y * (log(y) - x)`, for log-probabilities `x`; with `log_target`, `target` is `log(y)`.

    The Kullback-Leibler divergence per sample is "batchmean": the sum over the batch's size.
    """
    x, y = _operands("kl_div", input, target)
    require_choice("kl_div", "reduction", reduction, "mean", "batchmean", "sum", "none")
    p, log_p = (xt.exp(y), y) if log_target else (y, xt.log(xt.where(y == 0, 1, y)))
    losses = weighted(p, log_p - x)
    if reduction == "batchmean":
        return _rounded(xt.mean(losses) * math.prod(x.shape[1:]), x.dtype)
    return _reduce("kl_div", losses, reduction, x.dtype)


@autocast_to_float32
def hinge_embedding_loss(
    input: ArrayLike, target: ArrayLike, margin: float = 1.0, *, reduction: Reduction = "mean"
) -> Array:
    """The distance `x` where the target is 1, and `max(margin - x, 0)` where it is -1."""
    name = "hinge_embedding_loss"
    x, margin = as_floating(name, input), number(name, "margin", margin)
    losses = xt.where(_signs(name, target, x) > 0, x, xt.clip(margin - _wide(x), 0, math.inf))
    return _reduce(name, losses, reduction, x.dtype)


@autocast_to_float32
def margin_ranking_loss(
    input1: ArrayLike,
    input2: ArrayLike,
    target: ArrayLike,
    margin: float = 0.0,
    *,
    reduction: Reduction = "mean",
) -> Array:
    """`max(margin - target * (input1 - input2), 0)`: 1 asks for the first to lead, and -1 not."""
    name = "margin_ranking_loss"
    x = as_floating(name, input1, "input1")
    lead = (x - _broadcast_operand(name, "input2", input2, x)) * _signs(name, target, x)
    losses = xt.clip(number(name, "margin", margin) - lead, 0, math.inf)
    return _reduce(name, losses, reduction, x.dtype)


@autocast_to_float32
def triplet_margin_loss(
    anchor: ArrayLike,
    positive: ArrayLike,
    negative: ArrayLike,
    margin: float = 1.0,
    p: float = 2.0,
    eps: float = 1e-6,
    swap: bool = False,
    *,
    reduction: Reduction = "mean",
) -> Array:
    """`max(d(anchor, positive) - d(anchor, negative) + margin, 0)`.

    `d(a, b)` is the p-norm of `a - b + eps` along the last axis. With `swap`, the negative's
    distance is to the nearer of the other two.
    """
    name = "triplet_margin_loss"
    x = as_floating(name, anchor, "anchor")
    if not x.ndim:
        raise ValueError(f"{name}: anchor must be one or more vectors, but is 0-d")
    near = _broadcast_operand(name, "positive", positive, x)
    far = _broadcast_operand(name, "negative", negative, x)
    margin = number(name, "margin", margin, 0)
    p, eps = number(name, "p", p), number(name, "eps", eps)

    def distance(a: Array, b: Array) -> Array:
        return xt.linalg.vector_norm(a - b + eps, axis=-1, ord=p)

    apart = xt.minimum(distance(x, far), distance(near, far)) if swap else distance(x, far)
    losses = xt.clip(margin + distance(x, near) - apart, 0, math.inf)
    return _reduce(name, losses, reduction, x.dtype)
