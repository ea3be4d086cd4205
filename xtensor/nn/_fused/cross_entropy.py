"""The cross-entropy of rows of logits, and products with weights that may leave a cost out."""

from typing import Any

import xtensor as xt
from xtensor._core.fused import empty_like, empty_widened, fused_op
from xtensor._core.primitive import primitive
from xtensor._namespace.common.conditions import holds_anywhere
from xtensor._namespace.extra.softmax import log_softmax
from xtensor._native import REAL_FLOATING, Array
from xtensor.autograd._batch_rules import looping
from xtensor.autograd._batching import Batching, define_batching
from xtensor.autograd._derivatives import Derivatives, KernelDerivatives
from xtensor.autograd._layers import define
from xtensor.autograd._live import Live, from_mask, intersection, mask_of, with_ndim
from xtensor.autograd._masking import LiveOperands, MaskContext, Masking
from xtensor.nn._fused.backward import pull_back


@primitive("weighted", "map", REAL_FLOATING)
def weighted(weight: Array, cost: Array) -> Array:
    """`weight * cost`, in which a weight of zero leaves out a cost that is not finite."""
    return xt.where(weight == 0, 0, weight * cost)


def _mask_weighted(ctx: MaskContext) -> LiveOperands:
    if "cost" not in ctx.shapes:
        return {"weight": ctx.live}
    weight, cost, mask = ctx.saved["weight"], ctx.saved["cost"], mask_of(ctx.live)
    # As for an ACTIVATION, this mask is computed only if an elementwise rule asks.
    spans = () if mask is None else None
    ctx.finite = ctx.live is None
    counted = Live(lambda: intersection((weight != 0) | xt.isfinite(cost), mask), spans)
    return {"weight": ctx.live, "cost": counted}


def _counted(weight: Array, cost: Array) -> Array:
    return xt.where(weight == 0, xt.where(xt.isfinite(cost), cost, 0), cost)


define(
    weighted,
    Derivatives(
        weight=lambda g, weight, cost: g * _counted(weight, cost),
        cost=lambda g, weight, cost: g * weight,
        masking=Masking(_mask_weighted, selects=True),
    ),
)


def _results(logits: Array, *others: Any, **options: Any) -> dict[str, Array]:
    rows = logits.shape[:1] + logits.shape[2:]
    return {"losses": empty_like(logits, rows), "row_stats": empty_widened(logits, (*rows, 2))}


@fused_op(outputs=("losses",), allocate=_results, notes=("row_stats",), flag="any_ignored")
def cross_entropy(
    logits: Array,
    target: Array,
    weight: Array | None,
    *,
    ignored: int,
    smoothing: float,
    smoothed: bool,
) -> Array:
    """The kernel's flag says that a row is ignored. `smoothed` picks a GPU's kernel.

    On a CPU further axes may follow that of the classes, and each line along it counts as a row.
    """
    classes, skipped = logits.shape[1], target == ignored
    wrong = ((target < 0) | (target >= classes)) & ~skipped
    if holds_anywhere(wrong):
        first = target.reshape(-1)[xt.argmax(wrong)]
        raise IndexError(f"cross_entropy: class {first} is out of range for {classes} classes")
    if classes == 0:
        return xt.sum(logits, axis=1)
    costs = -log_softmax.composite(logits, axis=1)
    costs = (
        costs if weight is None else weighted(weight.reshape(-1, *[1] * (logits.ndim - 2)), costs)
    )
    losses = xt.take_along_axis(costs, xt.where(skipped, 0, target)[:, None], axis=1)[:, 0]
    if smoothed:
        spread = smoothing / classes * xt.sum(costs, axis=1)
        losses = spread if smoothing == 1 else (1 - smoothing) * losses + spread
    return xt.where(skipped, 0, losses)


@fused_op(
    outputs=("dx",), allocate=lambda g, logits, *others, **options: {"dx": empty_like(logits)}
)
def cross_entropy_backward(
    g: Array,
    logits: Array,
    target: Array,
    weight: Array | None,
    row_stats: Array,
    *,
    ignored: int,
    smoothing: float,
    smoothed: bool,
) -> Array:
    options = {"ignored": ignored, "smoothing": smoothing, "smoothed": smoothed}
    return pull_back(lambda x: cross_entropy.composite(x, target, weight, **options), g, logits)[0]


def _by_logits(
    g: Array,
    logits: Array,
    target: Array,
    weight: Any,
    row_stats: Array,
    ignored: int,
    smoothing: float,
) -> Any:
    return cross_entropy_backward(
        g,
        logits,
        target,
        weight,
        row_stats,
        ignored=ignored,
        smoothing=smoothing,
        smoothed=smoothing > 0,
    )


def _mask_rows(ctx: MaskContext) -> LiveOperands:
    mask = mask_of(ctx.live)
    return {"logits": from_mask(None if mask is None else with_ndim(mask, len(ctx.shape))[:, None])}


define(cross_entropy, KernelDerivatives(logits=_by_logits, masking=Masking(_mask_rows)))


def _on_batch(layer: Batching, op: Any, *operands: Any, **options: Any) -> Any:
    """All but the weights of the classes have a row for each sample."""
    place = op.operands.index("weight")
    if layer.find(operands[place]) is not None:
        return looping(layer, op, *operands, **options)
    merged = [x if k == place else layer.merged(x) for k, x in enumerate(operands)]
    return layer.split(op(*merged, **options), len(operands[0]))


define_batching(cross_entropy, _on_batch)
define_batching(cross_entropy_backward, _on_batch)


def row_losses(
    logits: Array, target: Array, weight: Array | None, ignored: int, smoothing: float
) -> Array:
    losses: Array
    losses, _, skips = cross_entropy(
        logits, target, weight, ignored=ignored, smoothing=smoothing, smoothed=smoothing > 0
    )
    # These are zero already, but the layers before have to know that they are left out.
    return xt.where(target != ignored, losses, 0) if skips else losses
