"""Stacks of transformer layers, and the encoder and decoder together."""

import copy
import math
from typing import Any

import xtensor as xt
from xtensor._namespace.common.types import ArrayLike, DeviceLike, DTypeLike
from xtensor._native import Array
from xtensor.nn._checks import integer
from xtensor.nn._containers import ModuleList
from xtensor.nn._initializers import xavier_uniform_
from xtensor.nn._module import Module
from xtensor.nn._multihead_attention import later_keys
from xtensor.nn._norms import LayerNorm
from xtensor.nn._parameter import parameter_dtype
from xtensor.nn._transformer_layers import (
    Activation,
    TransformerDecoderLayer,
    TransformerEncoderLayer,
)


class _Stack(Module):
    def _build(self, layer: Module, num_layers: int, norm: Module | None) -> None:
        name = type(self).__name__
        if not isinstance(layer, Module):
            raise TypeError(f"{name}: the layer must be a Module, not {layer!r}")
        self.num_layers = integer(name, "num_layers", num_layers)
        self.layers = ModuleList(copy.deepcopy(layer) for _ in range(self.num_layers))
        self.norm = norm

    def _through_layers(self, x: Any, *others: ArrayLike, **masks: Any) -> Array:
        for layer in self.layers:
            x = layer(x, *others, **masks)
        y: Array = x if self.norm is None else self.norm(x)
        return y


class TransformerEncoder(_Stack):
    """`num_layers` copies of a layer, which all start with its weights, and then `norm` if given.

    `enable_nested_tensor` and `mask_check` choose among PyTorch's ways to the result, and are only
    kept here. Padded positions are computed like any other.
    """

    def __init__(
        self,
        encoder_layer: Module,
        num_layers: int,
        norm: Module | None = None,
        enable_nested_tensor: bool = True,
        mask_check: bool = True,
    ) -> None:
        self._build(encoder_layer, num_layers, norm)
        self.enable_nested_tensor, self.mask_check = enable_nested_tensor, mask_check

    def forward(
        self,
        src: ArrayLike,
        mask: ArrayLike | None = None,
        src_key_padding_mask: ArrayLike | None = None,
        is_causal: bool | None = None,
    ) -> Array:
        """Each layer gets the same masks."""
        return self._through_layers(
            src, src_mask=mask, src_key_padding_mask=src_key_padding_mask, is_causal=bool(is_causal)
        )


class TransformerDecoder(_Stack):
    """`num_layers` copies of a decoder layer, and then `norm` if given, as in the encoder."""

    def __init__(self, decoder_layer: Module, num_layers: int, norm: Module | None = None) -> None:
        self._build(decoder_layer, num_layers, norm)

    def forward(
        self,
        tgt: ArrayLike,
        memory: ArrayLike,
        tgt_mask: ArrayLike | None = None,
        memory_mask: ArrayLike | None = None,
        tgt_key_padding_mask: ArrayLike | None = None,
        memory_key_padding_mask: ArrayLike | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Array:
        """Each layer gets the same memory and masks."""
        return self._through_layers(
            tgt,
            memory,
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
            tgt_is_causal=bool(tgt_is_causal),
            memory_is_causal=memory_is_causal,
        )


class Transformer(Module):
    """An encoder, and a decoder that attends to its result (Vaswani et al., 2017).

    Each ends in a layer norm. All matrices start by `init.xavier_uniform_`, even those of a
    `custom_encoder` or `custom_decoder`.
    """

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: Activation = "relu",
        custom_encoder: Any = None,
        custom_decoder: Any = None,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: DeviceLike | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        def stack(kind: Any, layer_kind: Any, count: int) -> Any:
            sizes = d_model, nhead, dim_feedforward
            options = dropout, activation, layer_norm_eps, batch_first, norm_first, bias
            layer = layer_kind(*sizes, *options, device, dtype)
            norm = LayerNorm(d_model, layer_norm_eps, bias=bias, device=device, dtype=dtype)
            return kind(layer, count, norm)

        if custom_encoder is None:
            custom_encoder = stack(TransformerEncoder, TransformerEncoderLayer, num_encoder_layers)
        if custom_decoder is None:
            custom_decoder = stack(TransformerDecoder, TransformerDecoderLayer, num_decoder_layers)
        self.encoder, self.decoder = custom_encoder, custom_decoder
        self._reset_parameters()
        self.d_model, self.nhead, self.batch_first = d_model, nhead, batch_first

    def _reset_parameters(self) -> None:
        for x in self.parameters():
            if x.ndim > 1:
                xavier_uniform_(x)

    def forward(
        self,
        src: ArrayLike,
        tgt: ArrayLike,
        src_mask: ArrayLike | None = None,
        tgt_mask: ArrayLike | None = None,
        memory_mask: ArrayLike | None = None,
        src_key_padding_mask: ArrayLike | None = None,
        tgt_key_padding_mask: ArrayLike | None = None,
        memory_key_padding_mask: ArrayLike | None = None,
        src_is_causal: bool | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Array:
        """Decode `tgt` beside the encoding of `src`. Masks are those of `MultiheadAttention`.

        To hide the padding of `src` from the decoder too, pass it as `memory_key_padding_mask`.
        """
        memory = self.encoder(
            src, mask=src_mask, src_key_padding_mask=src_key_padding_mask, is_causal=src_is_causal
        )
        y: Array = self.decoder(
            tgt,
            memory,
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
            tgt_is_causal=tgt_is_causal,
            memory_is_causal=memory_is_causal,
        )
        return y

    @staticmethod
    def generate_square_subsequent_mask(
        sz: int, device: DeviceLike | None = None, dtype: DTypeLike | None = None
    ) -> Array:
        """A causal mask: minus infinity above the diagonal, and else zero. By default float32."""
        name = "generate_square_subsequent_mask"
        size = integer(name, "sz", sz)
        zero = xt.zeros((), dtype=parameter_dtype(name, dtype), device=device)
        return xt.where(later_keys(size, size, device), -math.inf, zero)
