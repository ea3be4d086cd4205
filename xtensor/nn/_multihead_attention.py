"""Multi-head attention, with its projections and its two masks."""

import math

import xtensor as xt
from xtensor._namespace.common.conditions import holds_everywhere
from xtensor._namespace.common.defaults import CPU
from xtensor._namespace.common.types import ArrayLike, DeviceLike, DTypeLike, Shape
from xtensor._native import Array
from xtensor.nn._attention import attend_and_weigh, attend_with_dropout
from xtensor.nn._checks import integer, is_real_float, layer_input, number, on_device_of
from xtensor.nn._initializers import xavier_normal_, xavier_uniform_
from xtensor.nn._layers import Linear, linear
from xtensor.nn._module import Module
from xtensor.nn._parameter import Parameter, fill, new_parameter

_NAME = "MultiheadAttention"
# The CPU's kernel leaves out the keys that a whole block of this many queries may not see.
_QUERY_BLOCK = 64


def as_sequence(name: str, x: ArrayLike, layer: Module) -> Array:
    """An Array as it is, for the functions that take it to check. Other data takes on the dtype
    and device of the layer, as far as `layer_input` allows.
    """
    return x if isinstance(x, Array) else layer_input(name, x, next(layer.parameters(), None))


class MultiheadAttention(Module):
    """Attention by `num_heads` heads, each on its own projection of queries, keys and values.

    `kdim` and `vdim` are the widths of keys and values, by default `embed_dim`. `add_bias_kv` gives
    every sequence one more key and value, which are learned, and `add_zero_attn` one of zeros.
    `dropout` acts on the attention weights.
    """

    _repr_fields = "embed_dim num_heads dropout batch_first"

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: DeviceLike | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        self.embed_dim = width = integer(_NAME, "embed_dim", embed_dim, 1)
        self.num_heads = integer(_NAME, "num_heads", num_heads, 1)
        self.head_dim, rest = divmod(width, self.num_heads)
        if rest:
            raise ValueError(f"{_NAME}: embed_dim {width} does not make {num_heads} equal heads")
        self.kdim = width if kdim is None else integer(_NAME, "kdim", kdim)
        self.vdim = width if vdim is None else integer(_NAME, "vdim", vdim)
        self.dropout = number(_NAME, "dropout", dropout, 0, 1)
        self.add_zero_attn, self.batch_first = add_zero_attn, batch_first
        self._qkv_same_embed_dim = packed = self.kdim == self.vdim == width

        def parameter(wanted: bool, *shape: int) -> Parameter | None:
            return new_parameter(_NAME, shape, device, dtype) if wanted else None

        self.in_proj_weight = parameter(packed, 3 * width, width)
        self.q_proj_weight = parameter(not packed, width, width)
        self.k_proj_weight = parameter(not packed, width, self.kdim)
        self.v_proj_weight = parameter(not packed, width, self.vdim)
        self.in_proj_bias = parameter(bias, 3 * width)
        self.bias_k = parameter(add_bias_kv, 1, 1, width)
        self.bias_v = parameter(add_bias_kv, 1, 1, width)
        self.out_proj = Linear(width, width, bias, device, dtype)
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        for x in self.in_proj_weight, self.q_proj_weight, self.k_proj_weight, self.v_proj_weight:
            if x is not None:
                xavier_uniform_(x)
        for x in self.bias_k, self.bias_v:
            if x is not None:
                xavier_normal_(x)
        fill(self.in_proj_bias, 0)
        fill(self.out_proj.bias, 0)

    def forward(
        self,
        query: ArrayLike,
        key: ArrayLike,
        value: ArrayLike,
        key_padding_mask: ArrayLike | None = None,
        need_weights: bool = True,
        attn_mask: ArrayLike | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Array, Array | None]:
        """The result, shaped as `query`, and the attention weights if `need_weights`.

        Inputs are (L, N, E), or (N, L, E) if `batch_first`, or (L, E). For S keys,
        `key_padding_mask` is (N, S), and `attn_mask` (L, S) or (N * num_heads, L, S). A bool mask
        is true where a key is hidden, and a floating one is added to the scores. `is_causal` says
        that no query may see a later key, and needs no mask beside it.

        The weights are (N, L, S), or (N, num_heads, L, S) if not `average_attn_weights`. Those of
        a query that may see no key are zeros. It is quicker to do without them.
        """
        inputs = [as_sequence(_NAME, x, self) for x in (query, key, value)]
        self._check(*inputs)
        q, k, v = self._project(*inputs)
        mask, is_causal = _one_mask(q, k, attn_mask, key_padding_mask, bool(is_causal))
        if self.bias_k is not None or self.add_zero_attn:
            k, v, mask = self._append_keys(q, k, v, mask, is_causal)
            is_causal = False
        how = mask, is_causal, self.head_dim**-0.5, self.dropout if self.training else 0.0
        if need_weights:
            y, by_head = attend_and_weigh(q, k, v, *how)
            weights = xt.mean(by_head, axis=-3) if average_attn_weights else by_head
        else:
            y, weights = attend_with_dropout(q, k, v, *how), None
        y = xt.moveaxis(y, -2, 1 if self.batch_first and y.ndim == 4 else 0)
        return self.out_proj(xt.ascontiguousarray(xt.reshape(y, inputs[0].shape))), weights

    def _check(self, query: Array, key: Array, value: Array) -> None:
        batch_axis = 0 if self.batch_first else 1
        if not (
            query.ndim == key.ndim in (2, 3)
            and key.shape[:-1] == value.shape[:-1]
            and (query.ndim == 2 or query.shape[batch_axis] == key.shape[batch_axis])
            and (query.shape[-1], key.shape[-1]) == (self.embed_dim, self.kdim)
            and value.shape[-1] == self.vdim
        ):
            queries, keys = ("N, L", "N, S") if self.batch_first else ("L, N", "S, N")
            raise ValueError(
                f"{_NAME}: with batch_first={self.batch_first}, query, key and value must be "
                f"({queries}, {self.embed_dim}), ({keys}, {self.kdim}) and ({keys}, {self.vdim}), "
                f"or all lack N, but are {query.shape}, {key.shape} and {value.shape}"
            )

    def _project(self, *inputs: Array) -> list[Array]:
        """Queries, keys and values as (N, heads, length, head_dim), or without N."""
        packed, bias, width = self.in_proj_weight, self.in_proj_bias, self.embed_dim
        separate = self.q_proj_weight, self.k_proj_weight, self.v_proj_weight
        # Neighbours that are the same array share one product.
        starts = [i for i in range(3) if not i or packed is None or inputs[i] is not inputs[i - 1]]
        found: list[Array] = []
        for start, end in zip(starts, [*starts[1:], 3], strict=True):
            rows = slice(start * width, end * width)
            weight = separate[start] if packed is None else packed[rows]
            assert weight is not None
            y = linear(inputs[start], weight, None if bias is None else bias[rows])
            y = xt.reshape(y, (*y.shape[:-1], end - start, self.num_heads, self.head_dim))
            y = xt.moveaxis(y, 1 if self.batch_first and y.ndim == 5 else 0, -2)
            found += xt.unstack(y, axis=-4)
        return found

    def _append_keys(
        self, q: Array, k: Array, v: Array, mask: Array | None, is_causal: bool
    ) -> tuple[Array, Array, Array | None]:
        """Keys and values with those of the layer's own, and a mask that lets all see these."""

        def longer(x: Array, learned: Array | None) -> Array:
            parts, one = [x], (*x.shape[:-2], 1, self.head_dim)
            if learned is not None:
                by_head = xt.reshape(learned.astype(x.dtype, copy=False), one[-3:])
                parts.append(xt.broadcast_to(by_head, one))
            if self.add_zero_attn:
                parts.append(xt.zeros(one, dtype=x.dtype, device=x.device))
            return xt.concat(parts, axis=-2)

        keys = k.shape[-2]
        k, v = longer(k, self.bias_k), longer(v, self.bias_v)
        if is_causal:
            mask = _both(mask, ~later_keys(q.shape[-2], keys, q.device))
        if mask is not None:
            shape = *mask.shape[:-1], k.shape[-2] - keys
            visible = xt.full(shape, mask.dtype == xt.bool, dtype=mask.dtype, device=q.device)
            mask = xt.concat([mask, visible], axis=-1)
        return k, v, mask


def later_keys(queries: int, keys: int, device: DeviceLike | None) -> Array:
    """True for each pair of a query and a key that comes after it."""
    return xt.arange(keys, device=device) > xt.arange(queries, device=device)[:, None]


def _one_mask(
    q: Array, k: Array, by_pair: ArrayLike | None, by_key: ArrayLike | None, is_causal: bool
) -> tuple[Array | None, bool]:
    """The mask and `is_causal` as the attention function takes them, where true means visible."""
    *batch, heads, queries, _ = q.shape
    keys, mask = k.shape[-2], None
    if by_pair is not None:
        shapes = (queries, keys), (math.prod(batch) * heads, queries, keys)
        mask = _checked_mask("attn_mask", by_pair, q, *shapes)
        # Where the lengths differ, only the mask knows how queries and keys line up.
        is_causal = queries == keys and (is_causal or _is_seen_to_be_causal(mask))
        if mask.ndim == 3:
            mask = xt.reshape(mask, (*batch, heads, queries, keys))
    if by_key is not None:
        padding = _checked_mask("key_padding_mask", by_key, q, (*batch, keys))
        mask = _both(mask, padding[..., None, None, :])
    return mask, is_causal


def _checked_mask(what: str, given: ArrayLike, q: Array, *shapes: Shape) -> Array:
    mask = on_device_of(_NAME, what, given, q, "query")
    if mask.shape not in shapes:
        raise ValueError(
            f"{_NAME}: {what} must have shape {' or '.join(map(str, shapes))}, not {mask.shape}"
        )
    if mask.dtype == xt.bool:
        return ~mask
    if not is_real_float(mask.dtype):
        raise TypeError(
            f"{_NAME}: {what} must be floating, or bool and true where a key is hidden, not "
            f"{mask.dtype}; if 0 marks what is hidden, pass mask == 0"
        )
    return mask.astype(q.dtype, copy=False)


def _is_seen_to_be_causal(mask: Array) -> bool:
    """Whether a square mask hides all later keys, if it pays to look. A GPU would have to wait."""
    length = mask.shape[-1]
    if mask.device is not CPU or mask.ndim > 2 or length <= _QUERY_BLOCK:
        return False
    visible = mask if mask.dtype == xt.bool else mask != -math.inf
    return holds_everywhere(~xt.triu(visible, k=1))


def _both(a: Array | None, b: Array) -> Array:
    """One mask that does what two do."""
    if a is None:
        return b
    if a.dtype == b.dtype:
        return a & b if a.dtype == xt.bool else a + b
    return xt.where(a, b, -math.inf) if a.dtype == xt.bool else xt.where(b, a, -math.inf)
