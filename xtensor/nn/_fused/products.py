"""The linear layer and attention."""

import math
from collections.abc import Sequence
from typing import Any

import xtensor as xt
from xtensor import _native
from xtensor._namespace.standard.manipulation_functions import as_rows
from xtensor._native import Array, Primitive
from xtensor.autograd._calls import Half, define
from xtensor.autograd._live import Live, both, cleared, known, mask_of, reduced_to
from xtensor.autograd._masking import Lives, Masking, Step, rows_and_columns
from xtensor.autograd._mode import recording
from xtensor.autograd._snapshots import distinct
from xtensor.nn._fused import composite
from xtensor.nn._fused.kernels import CPU, has_kernels, like, pull_back, widened_on_cpu

# The CPU's kernel has a lane for each query. Fewer leave most lanes idle, and have few scores.
_FEWEST_QUERIES = 4


def _compute_linear(x: Array, weight: Array, bias: Array | None) -> Array:
    y = x @ weight.T
    if bias is not None:
        y += bias
    return y


def _linear_masking(step: Step) -> Lives:
    if mask_of(step.live) is None:
        return {}
    rows, columns = rows_and_columns(step.live, max(len(step.shape), 2))
    if columns is not None:
        columns = reduced_to(columns, step.shape[-1:])
    filters = None if columns is None else columns[:, None]
    step.clear("x", rows)
    step.clear("weight", filters)
    return {"x": known(rows), "weight": known(filters), "bias": known(columns)}


linear = Primitive("linear", _compute_linear)
define(
    linear,
    "x weight bias",
    half=Half.NATIVE,
    masking=Masking(_linear_masking, by_lines=True),
    x=lambda g, weight: g @ weight,
    weight=lambda g, x: as_rows(g).T @ as_rows(x),
    bias=lambda g: g,
)


def _compute_attention(
    q: Array, k: Array, v: Array, mask: Array | None, is_causal: bool, scale: float
) -> tuple[Array, Array | None]:
    *batch, queries, _ = q.shape
    if batch and q.strides[-2] > q.strides[-3] > 0:
        # Heads that were split from one row can then be joined again without a copy.
        y = xt.swapaxes(like(q, (*batch[:-1], queries, batch[-1], v.shape[-1])), -2, -3)
    else:
        y = like(q, (*batch, queries, v.shape[-1]))
    results = y, like(q, (*batch, 2, queries)) if q.device is CPU else None
    _native.fused("attention", results, (q, k, v, mask), (is_causal,), (scale,), True)
    return results


def _attention_backward(
    g: Array,
    q: Array,
    k: Array,
    v: Array,
    mask: Array | None,
    is_causal: bool,
    scale: float,
    y: Sequence[Array],
    wanted: Sequence[object],
) -> Sequence[Any]:
    if recording.get():
        options = mask, is_causal, scale
        return pull_back(lambda q, k, v: composite.attention(q, k, v, *options), g, wanted, q, k, v)
    results = like(q), like(k), like(v)
    read = q, k, v, mask, *y, g
    _native.fused("attention_backward", results, read, (is_causal,), (scale,), True)
    return results


def _attention_masking(step: Step) -> Lives:
    """A query is live if its result is and it may see a key, and a key if a live query sees it."""
    saved, device = step.saved, step.device
    mask, is_causal = saved["mask"], saved["is_causal"]
    queries, keys = step.shape[-2], saved["k"].shape[-2]
    rows, columns = rows_and_columns(step.live, len(step.shape))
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
                return both(xt.any(pairs, axis=-1, keepdims=True), asking)
            return pairs.astype(xt.float32) @ rows.astype(xt.float32) > 0
        if not is_causal:
            return None if rows is None else xt.any(rows, axis=-2, keepdims=True)
        ends = xt.arange(1, queries + 1, device=device)[:, None]
        reach = xt.max(ends if rows is None else ends * rows, axis=-2, keepdims=True)
        return xt.arange(keys, device=device)[:, None] < reach

    def seeing() -> Array | None:
        return both(rows, None if mask is None else xt.any(allowed(), axis=-1, keepdims=True))

    by_key = Live(seen)
    by_value = by_key if columns is None else known(both(by_key.mask(), columns))
    if rows is not None or columns is not None:
        # The kernels keep hidden keys out, but know nothing of results that were left out.
        step.clear("q", rows)
        step.clear("k", by_key.mask())
        step.clear("v", mask_of(by_value))
        y, notes = saved["y"]
        if notes is not None and rows is not None:
            notes = cleared(notes, rows.mT)
        saved["y"] = cleared(y, both(rows, columns)), notes
    return {"q": Live(seeing), "k": by_key, "v": by_value}


_attention = Primitive("attention", _compute_attention)
define(
    _attention,
    "q k v mask is_causal scale",
    1,
    half=Half.NATIVE,
    masking=Masking(_attention_masking, selects=True),
    q__k__v=_attention_backward,
)


@widened_on_cpu
def attention(
    q: Array, k: Array, v: Array, mask: Array | None, is_causal: bool, scale: float
) -> Array:
    enough = q.device is not CPU or q.shape[-2] >= _FEWEST_QUERIES
    suited = has_kernels(q) and k.size and v.size and enough
    if not suited or (mask is not None and (mask.requires_grad or not mask.size)):
        return composite.attention(q, k, v, mask, is_causal, scale)
    batch = q.shape[:-2]
    if mask is not None or not batch == k.shape[:-2] == v.shape[:-2]:
        batch = xt.broadcast_shapes(*[x.shape[:-2] for x in (q, k, v, mask) if x is not None])
        q, k, v = (xt.broadcast_to(x, batch + x.shape[-2:]) for x in (q, k, v))
    if mask is not None:
        mask = xt.broadcast_to(mask, (*batch, q.shape[-2], k.shape[-2]))
    return _attention(q, k, v, mask, is_causal, scale)[0]
