"""The layers of a transformer: blocks of attention and a feed-forward network, each with a norm.

Subclasses override the blocks, so these methods have the names and arguments that PyTorch's have.
"""

from collections.abc import Callable
from typing import ClassVar

from xtensor._namespace.common.types import ArrayLike, DeviceLike, DTypeLike
from xtensor._native import Array
from xtensor.nn._activations import gelu, relu
from xtensor.nn._layers import Dropout, Linear
from xtensor.nn._module import Module
from xtensor.nn._multihead_attention import MultiheadAttention, as_sequence
from xtensor.nn._norms import LayerNorm

Activation = str | Callable[[Array], Array]

_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {"relu": relu, "gelu": gelu}


class _Layer(Module):
    _attentions: ClassVar[tuple[str, ...]]
    self_attn: MultiheadAttention
    norm1: LayerNorm
    norm2: LayerNorm
    dropout1: Dropout
    dropout2: Dropout

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: Activation = "relu",
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: DeviceLike | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        function = _ACTIVATIONS.get(activation) if isinstance(activation, str) else activation
        if not callable(function) or isinstance(function, type):
            raise (ValueError if isinstance(activation, str) else TypeError)(
                f"{type(self).__name__}: activation must be 'relu', 'gelu', a function or an "
                f"instance of a Module, not {activation!r}"
            )
        for name in self._attentions:
            attention = MultiheadAttention(
                d_model, nhead, dropout, bias, batch_first=batch_first, device=device, dtype=dtype
            )
            setattr(self, name, attention)
        self.linear1 = Linear(d_model, dim_feedforward, bias, device, dtype)
        self.dropout = Dropout(dropout)
        self.linear2 = Linear(dim_feedforward, d_model, bias, device, dtype)
        self.norm_first = norm_first
        blocks = range(1, len(self._attentions) + 2)
        for block in blocks:
            norm = LayerNorm(d_model, layer_norm_eps, bias=bias, device=device, dtype=dtype)
            setattr(self, f"norm{block}", norm)
        for block in blocks:
            setattr(self, f"dropout{block}", Dropout(dropout))
        self.activation = function

    def _residual(self, x: Array, norm: Module, block: Callable[[Array], Array]) -> Array:
        y: Array = x + block(norm(x)) if self.norm_first else norm(x + block(x))
        return y

    def _sa_block(
        self,
        x: Array,
        attn_mask: ArrayLike | None,
        key_padding_mask: ArrayLike | None,
        is_causal: bool = False,
    ) -> Array:
        return _attended(
            self.self_attn, self.dropout1, x, x, attn_mask, key_padding_mask, is_causal
        )

    def _feed_forward(self, x: Array, dropout: Module) -> Array:
        y: Array = dropout(self.linear2(self.dropout(self.activation(self.linear1(x)))))
        return y


def _attended(
    attention: Module,
    dropout: Module,
    x: Array,
    memory: Array,
    attn_mask: ArrayLike | None,
    key_padding_mask: ArrayLike | None,
    is_causal: bool,
) -> Array:
    masks = {"attn_mask": attn_mask, "key_padding_mask": key_padding_mask, "is_causal": is_causal}
    y: Array = dropout(attention(x, memory, memory, need_weights=False, **masks)[0])
    return y


class TransformerEncoderLayer(_Layer):
    """Self-attention and then a feed-forward network, each added to its own input.

    A layer norm follows each sum, or with `norm_first` comes before each block. `activation` is
    "relu", "gelu" or a function.
    """

    _attentions = ("self_attn",)

    def forward(
        self,
        src: ArrayLike,
        src_mask: ArrayLike | None = None,
        src_key_padding_mask: ArrayLike | None = None,
        is_causal: bool = False,
    ) -> Array:
        """Shapes, masks and `is_causal` are those of `MultiheadAttention`."""
        x = as_sequence("TransformerEncoderLayer", src, self)
        masks = src_mask, src_key_padding_mask
        x = self._residual(x, self.norm1, lambda x: self._sa_block(x, *masks, is_causal=is_causal))
        return self._residual(x, self.norm2, self._ff_block)

    def _ff_block(self, x: Array) -> Array:
        return self._feed_forward(x, self.dropout2)


class TransformerDecoderLayer(_Layer):
    """A `TransformerEncoderLayer` with a third block between its two: attention to a memory."""

    _attentions = "self_attn", "multihead_attn"
    multihead_attn: MultiheadAttention
    norm3: LayerNorm
    dropout3: Dropout

    def forward(
        self,
        tgt: ArrayLike,
        memory: ArrayLike,
        tgt_mask: ArrayLike | None = None,
        memory_mask: ArrayLike | None = None,
        tgt_key_padding_mask: ArrayLike | None = None,
        memory_key_padding_mask: ArrayLike | None = None,
        tgt_is_causal: bool = False,
        memory_is_causal: bool = False,
    ) -> Array:
        """Shapes, masks and the two `is_causal` are those of `MultiheadAttention`."""
        x, seen = (as_sequence("TransformerDecoderLayer", x, self) for x in (tgt, memory))
        within = tgt_mask, tgt_key_padding_mask, tgt_is_causal
        across = memory_mask, memory_key_padding_mask, memory_is_causal
        x = self._residual(x, self.norm1, lambda x: self._sa_block(x, *within))
        x = self._residual(x, self.norm2, lambda x: self._mha_block(x, seen, *across))
        return self._residual(x, self.norm3, self._ff_block)

    def _mha_block(
        self,
        x: Array,
        mem: Array,
        attn_mask: ArrayLike | None,
        key_padding_mask: ArrayLike | None,
        is_causal: bool = False,
    ) -> Array:
        masks = attn_mask, key_padding_mask, is_causal
        return _attended(self.multihead_attn, self.dropout2, x, mem, *masks)

    def _ff_block(self, x: Array) -> Array:
        return self._feed_forward(x, self.dropout3)
