"""Attention's two products, through which nothing passes between a query and a key hidden from it.

Such a pair has a weight of zero, and a plain product would make NaN of that times infinity.
"""

import math

import xtensor as xt
from xtensor._core.primitive import primitive
from xtensor._namespace.common.dtypes import widened
from xtensor._native import REAL_FLOATING, Array
from xtensor.autograd._derivatives import Derivatives, Forward
from xtensor.autograd._layers import define
from xtensor.autograd._live import Live, intersection, mask_of
from xtensor.autograd._masking import PRODUCT, LiveOperands, MaskContext, Masking


@primitive("match", "product", REAL_FLOATING)
def match(a: Array, b: Array) -> Array:
    """`a @ b`, of which an element whose gradient is zero is left out."""
    return a @ b


@primitive("mix", "product", REAL_FLOATING)
def mix(a: Array, b: Array) -> Array:
    """`a @ b` without the terms whose weight in `a` is 0. Weights of infinities must be >= 0."""
    # Only a CPU tests for the common case, since the host would have to wait for a GPU's answer.
    if a.device == "cpu" and math.isfinite(xt.sum(b, dtype=widened(b.dtype)).item()):
        return a @ b
    # A NaN counts as an infinity of each sign, whose sum it is.
    unbounded = xt.concat([~(b < math.inf), ~(b > -math.inf)], axis=-1)
    met = (a != 0).astype(b.dtype) @ unbounded.astype(b.dtype) > 0
    up, down = met[..., : b.shape[-1]], met[..., b.shape[-1] :]
    y = a @ xt.where(xt.isfinite(b), b, 0)
    y = xt.where(up, y + math.inf, y)
    return xt.where(down, y - math.inf, y)


def _mask_mix(ctx: MaskContext) -> LiveOperands:
    """A row of `b` is left out too if no live row of `a` gives it weight."""
    lives, rows, weights = PRODUCT.function(ctx), ctx.lines(-1), ctx.saved["a"]

    def used() -> Array | None:
        weighed = weights != 0 if rows is None else (weights != 0) & rows
        return intersection(xt.any(weighed, axis=-2)[..., None], mask_of(lives.get("b")))

    return {"a": lives.get("a"), "b": Live(used)}


def _finite_where(skipped: Array, slopes: Array) -> Array:
    return xt.where(skipped & ~xt.isfinite(slopes), 0, slopes)


define(
    mix,
    Derivatives(
        a=lambda g, a, b: _finite_where(a == 0, match(g, b.mT)),
        b=lambda g, a: mix(a.mT, g),
        masking=Masking(_mask_mix, selects=True),
        forward=Forward.BILINEAR,
    ),
)
define(
    match,
    Derivatives(
        a=lambda g, b: mix(g, b.mT),
        b=lambda g, a: mix(g.mT, a).mT,
        masking=PRODUCT,
        forward=Forward.BILINEAR,
    ),
)
