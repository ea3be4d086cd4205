"""Scaled dot-product attention."""

import math
from typing import Any

import xtensor as xt
from xtensor._core.broadcasts import cast_from, distinct
from xtensor._core.fused import empty_like, fused_op
from xtensor._namespace.common.defaults import CPU
from xtensor._namespace.common.dtypes import widened
from xtensor._namespace.common.types import Shape
from xtensor._namespace.extra.softmax import peak_of
from xtensor._native import Array
from xtensor.autograd._batch_rules import on_leading_axis
from xtensor.autograd._batching import Batching, define_batching
from xtensor.autograd._derivatives import Joint, KernelDerivatives
from xtensor.autograd._layers import define
from xtensor.autograd._live import Live, from_mask, intersection, mask_of
from xtensor.autograd._masking import LiveOperands, MaskContext, Masking, rows_and_columns
from xtensor.nn._fused.backward import pull_back
from xtensor.nn._fused.sparse_products import match, mix
from xtensor.nn._precision import in_float32

# The CPU's kernel gives each query a SIMD lane. With fewer queries most lanes would be idle, so
# those go to `attention_by_query`.
_FEWEST_QUERIES = 4


@in_float32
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
    peak = peak_of(scores, -1)
    blind = peak == -math.inf
    powers = xt.exp(scores - xt.where(blind, 0, peak))
    weights = powers / xt.where(blind, 1, xt.sum(powers, axis=-1, keepdims=True))
    if mask is None and not is_causal:
        return weights
    return xt.where(scores == -math.inf, 0, weights)  # even in a row that is NaN


def _results(q: Array, k: Array, v: Array, mask: Any, **options: Any) -> dict[str, Array | None]:
    *batch, queries, _ = q.shape
    if batch and q.strides[-2] > q.strides[-3] > 0:
        # Heads that were split from one row can then be joined again without a copy.
        y = xt.swapaxes(empty_like(q, (*batch[:-1], queries, batch[-1], v.shape[-1])), -2, -3)
    else:
        y = empty_like(q, (*batch, queries, v.shape[-1]))
    # Only the CPU's backward kernel needs row_stats. A GPU's finds them again.
    return {"y": y, "row_stats": empty_like(q, (*batch, 2, queries)) if q.device is CPU else None}


def _supports(q: Array, k: Array, v: Array, mask: Any, **options: Any) -> bool:
    return v.size > 0


@fused_op(allocate=_results, notes=("row_stats",), supports=_supports, strided=True)
def attention(
    q: Array, k: Array, v: Array, mask: Array | None, *, is_causal: bool, scale: float
) -> Array:
    """All four have the same batch axes."""
    return mix(attention_weights(q, k, mask, is_causal, scale), v)


def _backward_results(
    g: Array, q: Array, k: Array, v: Array, *others: Any, **options: Any
) -> dict[str, Array]:
    return {"dq": empty_like(q), "dk": empty_like(k), "dv": empty_like(v)}


@fused_op(outputs=("dq", "dk", "dv"), allocate=_backward_results, strided=True)
def attention_backward(
    g: Array,
    q: Array,
    k: Array,
    v: Array,
    mask: Array | None,
    y: Array,
    row_stats: Array | None,
    *,
    is_causal: bool,
    scale: float,
) -> tuple[Array, ...]:
    """A query is left out if it has a zero in the last row of `row_stats`.

    On a GPU that is the only row, of bools, and is there only if a selection follows the result.
    """
    if row_stats is not None:
        live = row_stats[..., -1:, :].mT != 0
        hidden = False if mask is None or mask.dtype == xt.bool else -math.inf
        mask = live if mask is None else xt.where(live, mask, hidden)
    options = {"is_causal": is_causal, "scale": scale}
    return pull_back(lambda *qkv: attention.composite(*qkv, mask, **options), g, q, k, v)


def _backward(
    g: Array,
    q: Array,
    k: Array,
    v: Array,
    mask: Any,
    y: Array,
    row_stats: Any,
    is_causal: bool,
    scale: float,
) -> Any:
    return attention_backward(g, q, k, v, mask, y, row_stats, is_causal=is_causal, scale=scale)


def _leaving_out(row_stats: Array | None, rows: Array, shape: Shape) -> Array:
    """The `row_stats` that tell `attention_backward` to keep only these rows of the result."""
    *batch, queries, _ = shape
    if row_stats is None:
        return xt.ascontiguousarray(xt.broadcast_to(rows.mT, (*batch, 1, queries)))
    return xt.concat([row_stats[..., :1, :], xt.where(rows.mT, row_stats[..., 1:, :], 0)], axis=-2)


def _mask(ctx: MaskContext) -> LiveOperands:
    """A query is live if its result is and it may see a key, and a key if a live query sees it."""
    saved, device = ctx.saved, ctx.device
    mask, is_causal = saved["mask"], saved["is_causal"]
    queries, keys = ctx.shape[-2], saved["k"].shape[-2]
    rows, columns = rows_and_columns(ctx.live, len(ctx.shape))
    if rows is None and columns is None and mask is None and not (is_causal and keys > queries):
        return {}

    def allowed() -> Array:
        given = distinct(mask)
        return given if given.dtype == xt.bool else given != -math.inf

    def seen() -> Array | None:
        if mask is not None:
            pairs = allowed().mT
            if rows is None or rows.shape[-2] == 1 or pairs.shape[-1] == 1:
                asking = None if rows is None else xt.any(rows, axis=-2, keepdims=True)
                return intersection(xt.any(pairs, axis=-1, keepdims=True), asking)
            return pairs.astype(xt.float32) @ rows.astype(xt.float32) > 0
        if not is_causal:
            return None if rows is None else xt.any(rows, axis=-2, keepdims=True)
        ends = xt.arange(1, queries + 1, device=device)[:, None]
        reach = xt.max(ends if rows is None else ends * rows, axis=-2, keepdims=True)
        return xt.arange(keys, device=device)[:, None] < reach

    def seeing() -> Array | None:
        sees_a_key = None if mask is None else xt.any(allowed(), axis=-1, keepdims=True)
        return intersection(rows, sees_a_key)

    by_key = Live(seen)
    by_value = by_key if columns is None else from_mask(intersection(by_key.mask(), columns))
    if rows is not None or columns is not None:
        # The kernels keep hidden keys out, but know nothing of results that were left out.
        ctx.clear("q", rows)
        ctx.clear("k", by_key.mask())
        ctx.clear("v", mask_of(by_value))
        if device is CPU:  # a GPU's backward pass does not read the result
            ctx.clear("y", intersection(rows, columns))
        if rows is not None:
            saved["row_stats"] = _leaving_out(saved["row_stats"], rows, ctx.shape)
    return {"q": Live(seeing), "k": by_key, "v": by_value}


define(
    attention,
    KernelDerivatives(Joint(("q", "k", "v"), _backward), masking=Masking(_mask, selects=True)),
)


def _backward_on_batch(layer: Batching, op: Any, *operands: Any, **options: Any) -> Any:
    *others, row_stats = map(layer.expanded, operands)
    dense = None if row_stats is None else xt.ascontiguousarray(row_stats)
    return layer.results(op(*others, dense, **options))


def _result_by_query(q: Array, k: Array, v: Array, mask: Any, **options: Any) -> dict[str, Array]:
    return {"y": empty_like(q, (*q.shape[:-1], v.shape[-1]))}


def _has_contiguous_rows(q: Array, k: Array, v: Array, mask: Any, **options: Any) -> bool:
    return (
        v.size > 0 and q.strides[-1] == q.itemsize and k.strides[-1] == v.strides[-1] == k.itemsize
    )


@fused_op(allocate=_result_by_query, supports=_has_contiguous_rows, strided=True)
def attention_by_query(
    q: Array, k: Array, v: Array, mask: Array | None, *, is_causal: bool, scale: float
) -> Array:
    """`attention` for a few queries. Beside float32 ones, `k` and `v` may have a half type."""
    if k.dtype != q.dtype:
        k, v = (cast_from(x, k.dtype, q.dtype) for x in (k, v))
    y: Array = attention.composite(q, k, v, mask, is_causal=is_causal, scale=scale)
    return y


define_batching(attention_by_query, on_leading_axis)
define_batching(attention, on_leading_axis)
define_batching(attention_backward, _backward_on_batch)


def attend(
    q: Array, k: Array, v: Array, mask: Array | None, is_causal: bool, scale: float
) -> Array:
    """`attention` of operands whose batch axes broadcast."""
    batch = q.shape[:-2]
    if not batch == k.shape[:-2] == v.shape[:-2] or (mask is not None and mask.ndim > 2):
        batch = xt.broadcast_shapes(*[x.shape[:-2] for x in (q, k, v, mask) if x is not None])
        q, k, v = (xt.broadcast_to(x, batch + x.shape[-2:]) for x in (q, k, v))
    if mask is not None:
        mask = xt.broadcast_to(mask, (*batch, q.shape[-2], k.shape[-2]))
    if q.shape[-2] >= _FEWEST_QUERIES or q.device is not CPU:
        y: Array = attention(q, k, v, mask, is_causal=is_causal, scale=scale)[0]
        return y
    dtype = q.dtype
    if dtype.itemsize == 2:  # the keys and values, which may be a long cache, are not copied
        q, mask = (cast_from(x, dtype, widened(dtype)) for x in (q, mask))
    wide: Array = attention_by_query(q, k, v, mask, is_causal=is_causal, scale=scale)
    return wide.astype(dtype, copy=False)
