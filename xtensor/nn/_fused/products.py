"""The linear layer and attention."""

from collections.abc import Sequence
from typing import Any

import xtensor as xt
from xtensor import _native
from xtensor._namespace.manipulation import as_rows
from xtensor._native import Array, Primitive
from xtensor.autograd._calls import define
from xtensor.autograd._mode import recording
from xtensor.nn._fused import composite
from xtensor.nn._fused.kernels import CPU, has_kernels, like, pull_back, widened_on_cpu

# The CPU's kernel has a lane for each query. Fewer leave most lanes idle, and have few scores.
_FEWEST_QUERIES = 4


def _compute_linear(x: Array, weight: Array, bias: Array | None) -> Array:
    y = x @ weight.T
    if bias is not None:
        y += bias
    return y


linear = Primitive("linear", _compute_linear)
define(
    linear,
    "x weight bias",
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


_attention = Primitive("attention", _compute_attention)
define(_attention, "q k v mask is_causal scale", 1, q__k__v=_attention_backward)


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
