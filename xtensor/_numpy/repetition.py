"""Copies in which elements recur, or come round again."""

import math
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._namespace.common.arguments import integers, one_axis
from xtensor._namespace.common.types import Axes, ShapeLike
from xtensor._namespace.standard import manipulation_functions as standard
from xtensor._native import Array, reductions
from xtensor._numpy.calls import native
from xtensor._numpy.elements import as_positions, plain, viewable
from xtensor._numpy.operands import device_among, movable
from xtensor._numpy.ranges import counting
from xtensor._numpy.results import axis_order, with_axes_restored

__all__ = ["repeat", "resize", "roll", "tile"]


def _total_shifts(shift: Any, axis: Any, ndim: int) -> dict[int, int]:
    """By how much each axis is rolled. Shifts and axes broadcast, and an axis may recur."""
    shifts = np.array(plain("roll", shift), object)
    if shifts.ndim > 1:
        raise ValueError("roll: 'shift' and 'axis' should be scalars or 1D sequences")
    axes = [one_axis("roll", one, ndim) for one in integers("roll", axis)]
    totals: dict[int, int] = {}
    for amount, one in np.broadcast(shifts, axes):
        totals[int(one)] = totals.get(one, 0) + int(amount)
    return totals


@native
def roll(a: Any, shift: Any, axis: Axes | None = None) -> Array:
    """Shift elements along axes, or in the flattened array; those that leave come in again."""
    x = a if type(a) is Array and axis is not None else viewable(a)
    if type(shift) is int and (axis is None or (type(axis) is int and x.is_contiguous)):
        return standard.roll(x, shift, axis=axis)
    if axis is None:
        return standard.roll(x, sum(_total_shifts(shift, 0, 1).values()))
    totals, order = _total_shifts(shift, axis, x.ndim), axis_order(x, "K")
    turned = _native.permute_dims(x, axes=order)
    rolled = standard.roll(turned, list(totals.values()), axis=[order.index(i) for i in totals])
    return with_axes_restored(rolled, order)


def _sources(counts: Array) -> Array:
    """Each position, as often as its count says."""
    starts = reductions.cumulative_sum(counts, axis=0, include_initial=True)
    marks = _native.full(shape=starts[-1].item() + 1, value=0, device=counts.device)
    # Empty runs start where the next one does, whose mark is written last and so stays.
    _native.scatter(marks, counting(starts.size, counts.device), starts, axis=0)
    return reductions.cumulative_max(marks[:-1], axis=0)


@native
def repeat(a: Any, repeats: Any, axis: int | None = None) -> Array:
    """Repeat each element along an axis, all equally often or each by its own count."""
    x = movable(a, device_among([repeats]))
    x, axis = standard.flatten_if_no_axis("repeat", x if x.ndim else x[None], axis)
    if type(repeats) is int:
        return standard.repeat(x, repeats, axis=axis)
    counts = as_positions(repeats, x.device, "safe")
    # The quick way holds an int64 for each slice of the result, which narrow slices cannot afford.
    if counts.shape == (x.shape[axis],) and x.nbytes >= 4 * counts.size > 4:
        least, most = reductions.min(counts).item(), reductions.max(counts).item()
        if least >= 0 and most * counts.size < 2**63:
            return _native.gather(x, _sources(counts), axis=axis, trusted=True)
    return standard.repeat(x, counts, axis=axis)


@native
def tile(A: Any, reps: Any) -> Array:
    """Repeat the whole array along each axis. The shorter of shape and counts gets leading ones."""
    counts = reps.item() if isinstance(reps, np.bool_) else reps
    return standard.tile(viewable(A), counts)


def cycled(x: Array, count: int) -> Array:
    """A vector of `count` elements, which are x's over and over. It may be a view."""
    line = standard.flat(x)
    if count <= line.size:
        return line[:count]
    if line.size == 1:
        return _native.broadcast_to(line, shape=count)
    return standard.tile(line, -(-count // line.size))[:count]


@native
def resize(a: Any, new_shape: ShapeLike) -> Array:
    """A copy of this shape, filled with the elements over and over, or with zeros if none."""
    x, shape = viewable(a), integers("resize", new_shape)
    if min(shape, default=0) < 0:
        raise ValueError(f"resize: all extents must be non-negative, but the shape is {shape}")
    if x.size == 0:
        return _native.full(shape=shape, value=0, dtype=x.dtype, device=x.device)
    count = math.prod(shape)
    is_new = 1 < x.size < count
    return _native.reshape(cycled(x, count), shape=shape, copy=not is_new)
