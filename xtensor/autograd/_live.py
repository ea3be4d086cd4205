"""Which elements of a gradient are live, which means that no selection has left them out.

In `where(x > 0, log(x), 0)`, the gradient of `log(x)` is not live at x = 0. Such an element stays
exactly zero whatever slope it meets, where plain arithmetic would give 0 * inf = NaN. None in place
of a `Live` or a mask says that all are live. That is always allowed, and at worst gives that NaN.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

from xtensor import _native
from xtensor._namespace.common.conditions import holds_everywhere
from xtensor._namespace.common.types import Shape
from xtensor._native import Array, ops, reductions
from xtensor.autograd._layers import is_differentiated
from xtensor.autograd._mode import NOT_RECORDING


class Live:
    """A mask that broadcasts to the gradient, computed when first needed.

    Every line along the axes `spans` is known to have a live element, which spares computing the
    mask for rules that take in whole lines. With no axes, only elementwise rules will heed it.
    """

    __slots__ = ("_find", "_mask", "branch_of", "spans")

    def __init__(
        self, find: Callable[[], Array | None], spans: Iterable[int] | None = None
    ) -> None:
        self._find: Callable[[], Array | None] | None = find
        self._mask: Array | None = None
        self.spans = None if spans is None else frozenset(spans)
        # Both branches of a `where` hold the same tuple, whose item is the union of the two.
        self.branch_of: tuple[Live | None] | None = None

    def mask(self) -> Array | None:
        if self._find:
            with NOT_RECORDING:
                self._mask, self._find = unless_full(self._find()), None
        return self._mask


def unless_full(mask: Array | None) -> Array | None:
    # A mask on a GPU is not tested, since the host would have to wait for the answer.
    if mask is None or not mask.size or (mask.device == "cpu" and holds_everywhere(mask)):
        return None
    return mask


def from_mask(mask: Array | None) -> Live | None:
    return None if mask is None else Live(lambda: mask)


def mask_of(live: Live | None) -> Array | None:
    """The mask for a rule that is not elementwise."""
    return None if live is None or live.spans == frozenset() else live.mask()


def union(first: Live, second: Live) -> Live | None:
    if first is second:
        return first
    if first.branch_of and first.branch_of is second.branch_of:
        return first.branch_of[0]
    if (one := first.mask()) is None or (other := second.mask()) is None:
        return None
    mask = one | other
    return Live(lambda: mask, first.spans if first.spans == second.spans else None)


def intersection(first: Array | None, second: Array | None) -> Array | None:
    return first if second is None else second if first is None else first & second


def with_ndim(mask: Array, ndim: int) -> Array:
    return _native.reshape(mask, shape=(1,) * (ndim - mask.ndim) + mask.shape)


def live_lines(live: Live | None, ndim: int, axes: Iterable[int]) -> Array | None:
    """Which lines along some of a gradient's `ndim` axes have a live element. The axes are kept."""
    chosen = {axis % ndim for axis in axes}
    if live is None or (live.spans is not None and live.spans <= chosen):
        return None
    if (mask := live.mask()) is None:
        return None
    mask = with_ndim(mask, ndim)
    if long := tuple([axis for axis in chosen if mask.shape[axis] > 1]):
        return unless_full(reductions.any(mask, axis=long, keepdims=True))
    return mask


def reduced_to(mask: Array, shape: Shape) -> Array:
    """The mask of an operand of this shape, from that of the result which it was broadcast to."""
    aligned = ((1,) * mask.ndim + shape)[len(shape) :]
    if axes := tuple([i for i, n in enumerate(mask.shape) if n > 1 and aligned[i] == 1]):
        mask = reductions.any(mask, axis=axes, keepdims=True)
    extra = mask.ndim - len(shape)
    return _native.reshape(mask, shape=mask.shape[extra:]) if extra > 0 else mask


def cleared(x: Array, mask: Array | None, fill: int = 0) -> Array:
    """`x` with nothing infinite or NaN outside the mask: there it is `fill`, or as it was."""
    if mask is None:
        return x
    # On a CPU, a sum that shows all to be finite is cheaper than `where`. But while a higher
    # derivative is being recorded, the `where` has to be in its graph.
    may_skip = x.device == "cpu" and not is_differentiated(x)
    if may_skip and holds_everywhere(ops.isfinite(reductions.sum(_native.as_constant(x)))):
        return x
    return ops.where(reduced_to(mask, x.shape), x, fill)
