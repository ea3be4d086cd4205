"""Scaled dot-product attention, also by groups of heads."""

import math

import xtensor as xt
from xtensor._core.broadcasts import distinct
from xtensor._namespace.common.types import ArrayLike
from xtensor._native import Array
from xtensor.nn._autocast import autocast_to_half
from xtensor.nn._checks import as_floating, matching, number, on_device_of, require_broadcast
from xtensor.nn._fused.attention import attend, attention_weights
from xtensor.nn._fused.sparse_products import mix
from xtensor.nn._layers import dropout

_NAME = "scaled_dot_product_attention"


@autocast_to_half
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
    chance = number(_NAME, "dropout_p", dropout_p, 0, 1)
    attend_by = attend_with_dropout if q.shape[:-2] == k.shape[:-2] else _attend_in_groups
    return attend_by(q, k, v, mask, bool(is_causal), scale, chance)


def attend_and_weigh(
    q: Array, k: Array, v: Array, mask: Array | None, is_causal: bool, scale: float, chance: float
) -> tuple[Array, Array]:
    """The result, and the weights that gave it: those that a dropout of `chance` has left."""
    weights = dropout(attention_weights(q, k, mask, is_causal, scale), chance)
    return mix(weights, v), weights


def attend_with_dropout(
    q: Array, k: Array, v: Array, mask: Array | None, is_causal: bool, scale: float, chance: float
) -> Array:
    """The result alone, for which the kernels serve if nothing is dropped."""
    if chance:
        return attend_and_weigh(q, k, v, mask, is_causal, scale, chance)[0]
    return attend(q, k, v, mask, is_causal, scale)


def _attend_in_groups(
    q: Array, k: Array, v: Array, mask: Array | None, is_causal: bool, scale: float, chance: float
) -> Array:
    """Attention with fewer heads of keys and values than of queries, which are not repeated."""
    *batch, heads, queries, depth = q.shape
    groups, keys = k.shape[-3:-1]
    members = heads // groups
    q = xt.reshape(q, (*batch, groups, members, queries, depth))
    if mask is not None:
        mask = xt.broadcast_to(mask, (*batch, heads, queries, keys))
        mask = distinct(xt.reshape(mask, (*batch, groups, members, queries, keys)))
    is_one_row = mask is None or mask.shape[-3:-1] == (1, 1)
    if not is_causal and (is_one_row or queries <= depth):
        # A group's heads become further queries of one head, so its keys are read only once. A
        # mask may have to be repeated for that, which pays while it is smaller than the keys.
        q = xt.reshape(q, (*batch, groups, members * queries, depth))
        if mask is not None:
            outer, columns = mask.shape[:-3], mask.shape[-1]
            rows = xt.broadcast_to(mask, (*outer, members, queries, columns))
            mask = distinct(xt.reshape(rows, (*outer, members * queries, columns)))
    else:
        k, v = k[..., None, :, :], v[..., None, :, :]
    y = attend_with_dropout(q, k, v, mask, is_causal, scale, chance)
    return xt.reshape(y, (*batch, heads, queries, v.shape[-1]))


def _misfit(q: Array, k: Array, v: Array) -> ValueError:
    return ValueError(
        f"{_NAME}: query, key and value must be (..., L, E), (..., S, E) and (..., S, V), but are "
        f"{q.shape}, {k.shape} and {v.shape}"
    )


def _one_batch(q: Array, k: Array, v: Array, grouped: bool) -> list[Array]:
    """The three with the same batch axes, except that keys and values may have fewer heads."""
    own = 2
    if min(q.ndim, k.ndim, v.ndim) > 2:
        heads, groups = q.shape[-3], math.lcm(k.shape[-3], v.shape[-3])
        if grouped and (not groups or heads % groups):
            raise _misfit(q, k, v)
        if grouped or groups == 1:
            own = 3
            k, v = (
                x if x.shape[-3] == groups else xt.repeat(x, groups // x.shape[-3], axis=-3)
                for x in (k, v)
            )
    try:
        batch = xt.broadcast_shapes(*[x.shape[:-own] for x in (q, k, v)])
    except ValueError:
        raise _misfit(q, k, v) from None
    return [xt.broadcast_to(x, batch + x.shape[-own:]) for x in (q, k, v)]
