"""Copies in which elements recur, or come round again."""

import math
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._namespace.common.arguments import integers, one_axis
from xtensor._namespace.common.types import Axes, ShapeLike
from xtensor._namespace.standard import manipulation_functions as standard
from xtensor._native import Array
from xtensor._numpy.calls import native
from xtensor._numpy.elements import as_positions, plain, viewable
from xtensor._numpy.operands import device_among, movable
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


@native
def repeat(a: Any, repeats: Any, axis: int | None = None) -> Array:
    """Repeat each element along an axis, all equally often or each by its own count."""
    x = movable(a, device_among([repeats]))
    if type(repeats) is not int:
        repeats = as_positions(repeats, x.device, "safe")
    return standard.repeat(x if x.ndim else x[None], repeats, axis=axis)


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
