"""Attention."""

import xtensor as xt
from xtensor._namespace.common.types import ArrayLike
from xtensor._native import Array
from xtensor.nn._checks import as_floating, matching, number, on_device_of, require_broadcast
from xtensor.nn._fused.attention import attend, attention_weights
from xtensor.nn._fused.sparse_products import mix
from xtensor.nn._layers import dropout

_NAME = "scaled_dot_product_attention"


def scaled_dot_product_attention(
    query: ArrayLike,
    key: ArrayLike,
    value: ArrayLike,
    attn_mask: ArrayLike | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Array:
    """`softmax(query @ key.mT * scale + attn_mask) @ value`; `scale` is by default `E ** -0.5`.

    The shapes are (..., L, E), (..., S, E) and (..., S, V). A bool mask is true where a query may
    look, and a query that may look nowhere gives zeros. With `is_causal`, query i sees the keys up
    to i. With `enable_gqa`, groups of query heads (axis -3) share a head of keys and values.
    """
    q = as_floating(_NAME, query, "query")
    k, v = matching(_NAME, "key", key, q, "query"), matching(_NAME, "value", value, q, "query")
    if min(q.ndim, k.ndim, v.ndim) < 2 or q.shape[-1] != k.shape[-1] or k.shape[-2] != v.shape[-2]:
        raise _misfit(q, k, v)
    if not q.shape[:-2] == k.shape[:-2] == v.shape[:-2]:
        q, k, v = _one_batch(q, k, v, enable_gqa)
    mask = None
    if attn_mask is not None:
        if is_causal:
            raise ValueError(f"{_NAME}: give attn_mask or is_causal, not both")
        mask = on_device_of(_NAME, "attn_mask", attn_mask, q, "query")
        if mask.dtype.kind in "iu":
            raise TypeError(
                f"{_NAME}: attn_mask must be bool or floating; for 0 and 1, pass mask != 0"
            )
        if mask.dtype.kind != "b":
            mask = matching(_NAME, "attn_mask", attn_mask, q, "query")
        require_broadcast(_NAME, "attn_mask", mask, (*q.shape[:-1], k.shape[-2]))
    scale = max(q.shape[-1], 1) ** -0.5 if scale is None else number(_NAME, "scale", scale)
    if number(_NAME, "dropout_p", dropout_p, 0, 1):
        weights = attention_weights(q, k, mask, bool(is_causal), scale)
        return mix(dropout(weights, dropout_p), v)
    return attend(q, k, v, mask, bool(is_causal), scale)


def _misfit(q: Array, k: Array, v: Array) -> ValueError:
    return ValueError(
        f"{_NAME}: query, key and value must be (..., L, E), (..., S, E) and (..., S, V), but are "
        f"{q.shape}, {k.shape} and {v.shape}"
    )


def _one_batch(q: Array, k: Array, v: Array, grouped: bool) -> list[Array]:
    arrays = [q, k, v]
    if grouped and min(q.ndim, k.ndim, v.ndim) > 2:
        heads = q.shape[-3]
        if any(not x.shape[-3] or heads % x.shape[-3] for x in (k, v)):
            raise _misfit(q, k, v)
        arrays[1:] = [xt.repeat(x, heads // x.shape[-3], axis=-3) for x in (k, v)]
    try:
        batch = xt.broadcast_shapes(*[x.shape[:-2] for x in arrays])
    except ValueError:
        raise _misfit(q, k, v) from None
    return [xt.broadcast_to(x, batch + x.shape[-2:]) for x in arrays]
