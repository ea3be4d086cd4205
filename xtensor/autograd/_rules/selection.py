"""Gathers, accumulating scatters and sorts."""

from typing import Any

import xtensor as xt
from xtensor import _native
from xtensor._namespace.common.types import Shape
from xtensor._namespace.extra.scatter import key_along_axis
from xtensor._namespace.extra.unstable_orders import partition
from xtensor._namespace.standard.creation_functions import broadcast_scalar
from xtensor._native import Array
from xtensor.autograd._derivatives import Derivatives, Forward, Joint
from xtensor.autograd._layers import AnyPrimitive, Differentiating, composed_as, define
from xtensor.autograd._live import from_mask, mask_of
from xtensor.autograd._masking import SELECTION, LiveOperands, MaskContext, Masking, by_derivative
from xtensor.autograd._rules.elementwise import conj


def _gather(g: Array, shape: Shape, indices: Any, axis: int) -> Array:
    return _native.accumulate(
        broadcast_scalar(0, shape, g.dtype, g.device),
        g,
        *indices,
        axis=axis,
        op="sum",
        trusted=True,
    )


def _take_along_axis(g: Array, shape: Shape, indices: Array, axis: int) -> Array:
    key = key_along_axis("backward", broadcast_scalar(0, shape, g.dtype, g.device), indices, axis)
    return _gather(g, shape, key, 0)


def _compress(g: Array, shape: Shape, mask: Array) -> Array:
    result = xt.zeros(shape, dtype=g.dtype, device=g.device)
    result[xt.astype(mask, xt.bool, copy=False)] = g
    return result


def _accumulate(
    g: Array, x: Array, indices: Any, axis: int, values: Any, op: str
) -> tuple[Array, Array]:
    def at(places: Array) -> Array:
        return _native.gather(places, *indices, axis=axis, trusted=True)

    def into(start: Array, terms: Array, how: str) -> Array:
        return _native.accumulate(start, terms, *indices, axis=axis, op=how, trusted=True)

    values = xt.asarray(values, dtype=g.dtype, device=g.device)
    if op != "prod":
        best = into(x, values, op)
        kept, won = (x == best) | xt.isnan(x), (values == at(best)) | xt.isnan(values)
        share = g / into(xt.astype(kept, g.dtype), won, "sum")
        return xt.where(kept, share, 0), xt.where(won, at(share), 0)
    # The product of the others is that of the nonzero ones, times any other zero. One such zero is
    # kept as a sum, since the second derivative depends on it.
    zero, zeros = values == 0, broadcast_scalar(0, x.shape, g.dtype, g.device)
    nonzero, vanishing = xt.where(zero, 1, values), xt.where(zero, values, 0)
    count = at(into(xt.zeros(x.shape, dtype=xt.int64, device=g.device), zero, "sum")) - zero
    factor = xt.where(count == 1, at(into(zeros, vanishing, "sum")) - vanishing, count == 0)
    others = at(into(x, nonzero, "prod")) / nonzero * factor
    products = into(broadcast_scalar(1, x.shape, g.dtype, g.device), values, "prod")
    return g * conj(products), at(g) * conj(others)


def _sort(x: Array, *, axis: int, descending: bool) -> Array:
    order = _native.argsort(x, axis=axis, descending=descending)
    return _native.take_along_axis(x, order, axis=axis, trusted=True)


def _partition(x: Array, *, kth: tuple[int, ...]) -> Array:
    """Each element of the partition is the one of the same rank in `x`."""
    ranks = xt.argsort(xt.argsort(partition(_native.as_constant(x), kth=kth)))
    return _native.take_along_axis(xt.sort(x), ranks, axis=-1, trusted=True)


def _mask_take_along_axis(ctx: MaskContext) -> LiveOperands:
    axis = ctx.saved["axis"] % len(ctx.shape)
    return by_derivative(ctx, (axis,) if ctx.shape[axis] else None)


def _mask_accumulate(ctx: MaskContext) -> LiveOperands:
    if ctx.saved.get("op") in ("min", "max"):
        return by_derivative(ctx)
    if (mask := mask_of(ctx.live)) is None or "values" not in ctx.shapes:
        return {"x": ctx.live}
    places = xt.broadcast_to(mask, ctx.shape)
    values = _native.gather(places, *ctx.saved["indices"], axis=ctx.saved["axis"], trusted=True)
    return {"x": ctx.live, "values": from_mask(values)}


_ACCUMULATION = Masking(_mask_accumulate, selects=True)
_COMBINING = Derivatives(Joint(("x", "values"), _accumulate), masking=_ACCUMULATION)
_SUMMING = Derivatives(
    x=lambda g: g,
    values=lambda g, indices, axis: _native.gather(g, *indices, axis=axis, trusted=True),
    masking=_ACCUMULATION,
    forward=Forward.LINEAR,
)


def _accumulate_rule(
    layer: Differentiating, primitive: AnyPrimitive, *operands: Any, **options: Any
) -> Any:
    """A sum saves only its positions."""
    rule = _SUMMING if options["op"] == "sum" else _COMBINING
    return rule(layer, primitive, *operands, **options)


define(_native.accumulate, _accumulate_rule)
define(_native.gather, Derivatives(x=_gather, masking=SELECTION, forward=Forward.LINEAR))
define(
    _native.take_along_axis,
    Derivatives(
        x=_take_along_axis,
        masking=Masking(_mask_take_along_axis, selects=True, clears=False),
        forward=Forward.LINEAR,
    ),
)
define(_native.compress, Derivatives(x=_compress, masking=SELECTION, forward=Forward.LINEAR))
define(_native.sort, composed_as(_sort))
define(partition, composed_as(_partition))
