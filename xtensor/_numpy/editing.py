"""Copies of an array with slices put in or left out."""

from typing import Any

import numpy as np

from xtensor import _native
from xtensor._namespace.common.arguments import along, distinct_axes
from xtensor._namespace.common.limits import NESTING
from xtensor._namespace.common.types import Axes
from xtensor._namespace.standard.manipulation_functions import flatten_if_no_axis, moveaxis
from xtensor._native import Array, ops, reductions
from xtensor._numpy.calls import native
from xtensor._numpy.creation import allocated
from xtensor._numpy.elements import as_elements, as_positions
from xtensor._numpy.operands import device_among, movable, operand
from xtensor._numpy.positions import require_within
from xtensor._numpy.ranges import counting
from xtensor._numpy.results import axis_order, with_axes_restored

__all__ = ["delete", "insert", "trim_zeros"]


def _subscripts(name: str, obj: Any, length: int, x: Array) -> Array:
    """The positions, or the mask, that a slice or an array stands for."""
    if isinstance(obj, slice):
        return counting(length, x.device)[obj]
    given = operand(obj, x.device)
    if given.dtype.kind == "b":
        return given
    if given.dtype.kind not in "iu" and (given.size or not isinstance(obj, NESTING)):
        error = TypeError if name == "insert" and given.size == 1 else IndexError
        raise error(f"{name}: indices must be integers or a mask, not {given.dtype}")
    return as_positions(obj if isinstance(obj, NESTING) else given, x.device)


def _one_position(position: int, length: int, end: int) -> int:
    """A position short of `end`, counted from the front."""
    if not -length <= position < end:
        raise IndexError(f"index {position} is out of bounds for an axis with size {length}")
    return position + length if position < 0 else position


def _resized(x: Array, axis: int, change: int) -> Array:
    """An uninitialised array that is longer along an axis. It is column-major if `x` is."""
    shape = list(x.shape)
    shape[axis] += change
    return allocated(shape, axis_order(x, "A"), x.dtype, x.device)


def _without_run(x: Array, axis: int, start: int, stop: int) -> Array:
    result = _resized(x, axis, start - stop)
    result[along(axis, slice(start))] = x[along(axis, slice(start))]
    result[along(axis, slice(start, None))] = x[along(axis, slice(stop, None))]
    return result


def _all_but(positions: Any, length: int, x: Array) -> Array:
    mask = _native.full(shape=length, value=True, device=x.device)
    mask[positions] = False
    return mask


@native
def delete(arr: Any, obj: Any, axis: int | None = None) -> Array:
    """A copy without the slices that an index, a slice, indices or a mask select along an axis."""
    x, axis = flatten_if_no_axis("delete", movable(arr, device_among([obj])), axis)
    length = x.shape[axis]
    if type(obj) is int or isinstance(obj, np.integer):
        position = _one_position(int(obj), length, length)
        return _without_run(x, axis, position, position + 1)
    if isinstance(obj, slice):
        run = range(length)[obj]
        if run and abs(run.step) == 1:
            return _without_run(x, axis, min(run[0], run[-1]), max(run[0], run[-1]) + 1)
        kept = _all_but(obj, length, x)
    else:
        dropped = _subscripts("delete", obj, length, x)
        if dropped.dtype.kind == "b" and dropped.shape != (length,):
            raise ValueError(
                f"delete: a boolean array argument must be one dimensional, of length {length}"
            )
        kept = ~dropped if dropped.dtype.kind == "b" else _all_but(dropped, length, x)
    if x.ndim == 1:
        return _native.compress(x, kept)
    order = axis_order(x, "A")
    turned, positions = _native.permute_dims(x, axes=order), _native.flatnonzero(kept)
    result = _native.gather(turned, positions, axis=order.index(axis), trusted=True)
    return with_axes_restored(result, order)


def _with_run(x: Array, axis: int, position: Array | int, values: Array) -> Array:
    """Insert all values at one position. If that is a number, their first axis counts them."""
    number = position if isinstance(position, int) else position.item()
    start = _one_position(number, x.shape[axis], x.shape[axis] + 1)
    values = values[(None,) * (x.ndim - values.ndim) + (...,)]
    if isinstance(position, int) or position.ndim == 0:
        values = moveaxis(values, 0, axis)
    stop = start + values.shape[axis]
    result = _resized(x, axis, stop - start)
    result[along(axis, slice(start))] = x[along(axis, slice(start))]
    result[along(axis, slice(start, stop))] = values
    result[along(axis, slice(stop, None))] = x[along(axis, slice(start, None))]
    return result


@native
def insert(arr: Any, obj: Any, values: Any, axis: int | None = None) -> Array:
    """A copy with `values` before the slices that an index, a slice, indices or a mask select."""
    x, axis = flatten_if_no_axis("insert", movable(arr, device_among((obj, values))), axis)
    length, new = x.shape[axis], as_elements(values, x.dtype, x.device)
    if type(obj) is int:
        return _with_run(x, axis, obj, new)
    positions = _subscripts("insert", obj, length, x)
    if positions.ndim > 1 or (positions.dtype.kind == "b" and positions.ndim == 0):
        raise ValueError(f"insert: obj must be one dimensional, not of shape {positions.shape}")
    if positions.dtype.kind == "b":
        positions = _native.flatnonzero(positions)
    if positions.size == 1:
        return _with_run(x, axis, positions, new)
    require_within(positions, -length, length + 1, IndexError)
    # Each new slice moves on by the number of those that come before it.
    places = ops.where(positions < 0, positions + length, positions)
    places[_native.argsort(places, axis=0)] += counting(places.size, x.device)
    result = _resized(x, axis, places.size)
    _native.scatter(result, new, places, axis=axis)
    others = _native.flatnonzero(_all_but(places, length + places.size, x))
    _native.scatter(result, x, others, axis=axis)
    return result


def _occupied(x: Array, axis: int, trim: str) -> slice:
    others = [i for i in range(x.ndim) if i != axis]
    found = _native.flatnonzero(reductions.any(x, axis=others))
    if found.size == 0:
        return slice(0)
    return slice(int(found[0]) if "f" in trim else 0, int(found[-1]) + 1 if "b" in trim else None)


@native
def trim_zeros(filt: Any, trim: str = "fb", axis: Axes | None = None) -> Any:
    """A view without the zeros at the front ("f") and back ("b") of these axes, by default all.

    A flat list or tuple stays one.
    """
    x, sides = movable(filt), trim.lower()
    if sides not in ("fb", "bf", "f", "b"):
        raise ValueError(f"trim_zeros: unexpected character(s) in `trim`: {trim!r}")
    axes = distinct_axes("trim_zeros", axis, x.ndim)
    if not axes:
        return filt
    key = tuple(_occupied(x, i, sides) if i in axes else slice(None) for i in range(x.ndim))
    return filt[key[0]] if x.ndim == 1 and isinstance(filt, list | tuple) else x[key]
