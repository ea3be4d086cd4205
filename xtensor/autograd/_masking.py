"""How live elements pass through each family of primitives, from the result to the operands."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import xtensor as xt
from xtensor._namespace.common.arguments import distinct_axes
from xtensor._namespace.common.types import Shape
from xtensor._native import Array
from xtensor.autograd._live import (
    Live,
    cleared,
    from_mask,
    live_lines,
    mask_of,
    reduced_to,
    with_ndim,
)

LiveOperands = Mapping[str, Live | None]


class MaskContext:
    """What a Masking is told of one recorded call, just before the call's derivatives run.

    `saved` holds the derivatives' arguments by name, and may be changed. `shapes` holds the shapes
    of the operands that need a gradient. `derive(name, g)` runs the derivative by one of those.
    """

    def __init__(
        self,
        g: Array,
        live: Live | None,
        shape: Shape,
        shapes: dict[str, Shape],
        saved: dict[str, Any],
        derive: Callable[[str, Array], Array],
    ) -> None:
        self.dtype, self.device, self.live, self.shape = g.dtype, g.device, live, shape
        self.shapes, self.saved, self.derive = shapes, saved, derive
        self.finite = False  # a Masking sets this if it knows the call's slopes to be finite

    def shape_of(self, name: str) -> Shape:
        return self.shapes[name] if name in self.shapes else self.saved[name].shape

    def lines(self, *axes: int) -> Array | None:
        return live_lines(self.live, len(self.shape), axes)

    def clear(self, name: str, mask: Array | None, fill: int = 0) -> None:
        """Keep what a saved operand holds outside the mask from the other operands' gradients."""
        if self.saved.get(name) is not None:
            self.saved[name] = cleared(self.saved[name], mask, fill)


class Masking(NamedTuple):
    """`function` gives what is live of each operand; one that it does not name is wholly so."""

    function: Callable[[MaskContext], LiveOperands]
    selects: bool = False  # it leaves elements out itself, so is asked even if all others are live
    clears: bool = True  # the derivatives may turn a zero into NaN, which has to be undone
    by_lines: bool = False  # it heeds only whole lines, so an ACTIVATION after it needs no mask


def _same(ctx: MaskContext) -> LiveOperands:
    return dict.fromkeys(ctx.shapes, ctx.live)


def by_derivative(ctx: MaskContext, spans: tuple[int, ...] | None = None) -> LiveOperands:
    """For a derivative that only moves and sums: run it on the mask, and see what is nonzero."""
    mask, dtype, device = mask_of(ctx.live), ctx.dtype, ctx.device
    shape, derive = ctx.shape, ctx.derive

    def reached(name: str) -> Live:
        def find() -> Array:
            ones = xt.asarray(True if mask is None else mask, dtype=dtype, device=device)
            return derive(name, xt.broadcast_to(ones, shape)) != 0

        return Live(find, spans if mask is None else None)

    return {name: reached(name) for name in ctx.shapes}


def _reduction(ctx: MaskContext) -> LiveOperands:
    if (mask := mask_of(ctx.live)) is None or "axis" not in ctx.saved:
        return {}
    ndim = max(map(len, ctx.shapes.values()))
    if 0 < len(ctx.shape) < ndim:
        axes = distinct_axes("backward", ctx.saved["axis"], ndim)
        extents = iter(with_ndim(mask, len(ctx.shape)).shape)
        mask = mask.reshape([1 if i in axes else next(extents) for i in range(ndim)])
    return dict.fromkeys(ctx.shapes, from_mask(mask))


def rows_and_columns(live: Live | None, ndim: int) -> tuple[Array | None, Array | None]:
    """Masks of the rows and of the columns of a matrix product that have a live element."""
    rows, columns = live_lines(live, ndim, [-1]), live_lines(live, ndim, [-2])
    # Columns that are all alike say nothing that the rows do not.
    return rows, None if rows is not None and columns is not None and columns.size == 1 else columns


def _product(ctx: MaskContext) -> LiveOperands:
    if (mask := mask_of(ctx.live)) is None:
        return {}
    left, right = ctx.shape_of("a"), ctx.shape_of("b")
    mask = with_ndim(mask, len(ctx.shape))
    mask = mask[..., None] if len(right) == 1 else mask
    mask = mask[..., None, :] if len(left) == 1 else mask
    rows, columns = rows_and_columns(from_mask(mask), mask.ndim)
    if rows is not None and len(left) == 1:
        rows = rows[..., 0, :]
    if columns is not None and len(right) < 3:
        columns = reduced_to(columns, right)
    ctx.clear("a", rows)
    ctx.clear("b", columns)
    return {"a": from_mask(rows), "b": from_mask(columns)}


ELEMENTWISE = Masking(_same)
FINITE_SLOPES = Masking(_same, clears=False)
MOVEMENT = Masking(by_derivative, clears=False)
SELECTION = Masking(by_derivative, selects=True, clears=False)
# For relu, dropout and max pooling. Their masks seldom leave out a whole row, and would slow every
# training step, so they are computed only if an elementwise rule asks.
ACTIVATION = Masking(lambda ctx: by_derivative(ctx, spans=()), selects=True, clears=False)
REDUCTION = Masking(_reduction)
PRODUCT = Masking(_product, by_lines=True)  # of matrices `a` and `b`
