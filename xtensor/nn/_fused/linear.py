"""The linear layer. As one primitive, it is one call to record, and adds its bias in place."""

from typing import Any

from xtensor._core.primitive import primitive
from xtensor._namespace.common.dtypes import widened
from xtensor._namespace.standard.manipulation_functions import as_rows
from xtensor._native import REAL_FLOATING, Array
from xtensor.autograd._batching import Batching, define_batching
from xtensor.autograd._derivatives import Derivatives, Forward, Half
from xtensor.autograd._layers import define
from xtensor.autograd._live import from_mask, mask_of, reduced_to
from xtensor.autograd._masking import LiveOperands, MaskContext, Masking, rows_and_columns


@primitive("linear", "product", REAL_FLOATING)
def linear(x: Array, weight: Array, bias: Array | None) -> Array:
    y = x @ weight.T
    if bias is not None:
        y += bias
    return y


def _mask(ctx: MaskContext) -> LiveOperands:
    if mask_of(ctx.live) is None:
        return {}
    rows, columns = rows_and_columns(ctx.live, max(len(ctx.shape), 2))
    if columns is not None:
        columns = reduced_to(columns, ctx.shape[-1:])
    filters = None if columns is None else columns[:, None]
    ctx.clear("x", rows)
    ctx.clear("weight", filters)
    return {"x": from_mask(rows), "weight": from_mask(filters), "bias": from_mask(columns)}


define(
    linear,
    Derivatives(
        x=lambda g, weight: g @ weight,
        weight=lambda g, x: as_rows(g).T @ as_rows(x),
        bias=lambda g: g,
        half=Half.NATIVE,
        masking=Masking(_mask, by_lines=True),
        forward=Forward.BILINEAR,
    ),
)


def _on_batch(layer: Batching, op: Any, x: Array, weight: Array, bias: Array | None) -> Any:
    if layer.find(weight) is None and layer.find(bias) is None:
        return layer.results(op(layer.batch(x), weight, bias))
    y = x @ weight.T
    return y if bias is None else y + bias


define_batching(linear, _on_batch)


def _through_int8(x: Array, values: Array, scale: Array, bias: Array | None) -> Array:
    # Until they are scaled, the sums would overflow float16.
    y = x.astype(widened(x.dtype), copy=False) @ values.T
    y *= scale
    if bias is not None:
        y += bias
    return y.astype(x.dtype, copy=False)


@primitive("quantized_linear", "product", REAL_FLOATING)
def quantized_linear(x: Array, values: Array, scale: Array, bias: Array | None) -> Array:
    """`linear` by int8 `values` with a `scale` for each row. A CPU reads them as stored."""
    return _through_int8(x, values, scale, bias)


def _mask_quantized(ctx: MaskContext) -> LiveOperands:
    if mask_of(ctx.live) is None:
        return {}
    rows, _ = rows_and_columns(ctx.live, max(len(ctx.shape), 2))
    ctx.clear("x", rows)
    return {"x": from_mask(rows)}


define(
    quantized_linear,
    Derivatives(
        x=lambda g, values, scale: (g * scale) @ values,
        scale=lambda g, x, values: g * (x @ values.T),
        bias=lambda g: g,
        masking=Masking(_mask_quantized, by_lines=True),
    ),
)


def _quantized_on_batch(layer: Batching, op: Any, x: Array, *others: Any) -> Any:
    if all(layer.find(other) is None for other in others):
        return layer.results(op(layer.batch(x), *others))
    return _through_int8(x, *others)


define_batching(quantized_linear, _quantized_on_batch)
