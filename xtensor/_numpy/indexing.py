"""Reading and writing the elements that indices or masks select."""

from typing import Any

import numpy as np

from xtensor import _native
from xtensor._namespace.array.conversion import convert
from xtensor._namespace.common.arguments import one_axis
from xtensor._namespace.standard.manipulation_functions import flat, flatten_if_no_axis
from xtensor._native import Array, ops
from xtensor._numpy.calls import native
from xtensor._numpy.elements import as_elements, as_positions
from xtensor._numpy.operands import destination, device_among, movable, operand
from xtensor._numpy.positions import brought_within, require_within, unravelled
from xtensor._numpy.ranges import counting
from xtensor._numpy.repetition import cycled
from xtensor._numpy.results import into

__all__ = [
    "compress",
    "extract",
    "place",
    "put",
    "put_along_axis",
    "putmask",
    "take",
    "take_along_axis",
]


def _taken(x: Array, positions: Array, axis: int | None, out: Any, mode: Any) -> Any:
    target = None if out is None else destination(out)
    x, axis = flatten_if_no_axis("take", x if x.ndim else x[None], axis)
    if positions.size and not x.shape[axis] and 0 not in x.shape[:axis] + x.shape[axis + 1 :]:
        raise IndexError("take: cannot do a non-empty take from an empty axes")
    if mode != "raise":
        positions = brought_within(positions, x.shape[axis], mode)
    result = _native.gather(x, positions, axis=axis)
    if target is None:
        return result
    return into(out, result, "unsafe" if np.can_cast(target.dtype, x.dtype) else "same_kind")


@native
def take(
    a: Any, indices: Any, axis: int | None = None, out: Any = None, mode: Any = "raise"
) -> Any:
    """The elements at `indices` along an axis, or without one in the flattened array.

    An index outside the axis is an error, or by `mode` is wrapped round or clipped.
    """
    x = a if type(a) is Array else movable(a, device_among([indices]))
    return _taken(x, as_positions(indices, x.device), axis, out, mode)


def _line_indices(name: str, x: Array, indices: Any, axis: int | None) -> Array:
    positions = operand(indices, x.device)
    if positions.dtype.kind not in "iu":
        raise IndexError(f"{name}: `indices` must be an integer array, not {positions.dtype}")
    if axis is None and positions.ndim != 1:
        raise ValueError(f"{name}: when axis=None, `indices` must have a single dimension.")
    if axis is not None and positions.ndim != x.ndim:
        raise ValueError(f"{name}: `indices` and `arr` must have the same number of dimensions")
    return positions


def _index_along(x: Array, positions: Array, axis: int) -> tuple[Array, ...]:
    """The subscript that has `positions` for one axis, and runs through each of the others."""
    return tuple(
        positions if i == axis else counting(n, x.device)[(..., *[None] * (x.ndim - 1 - i))]
        for i, n in enumerate(x.shape)
    )


@native
def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Array:
    """For each line along an axis, the elements at that line's own `indices`."""
    x = movable(arr, device_among([indices]))
    line, number = flatten_if_no_axis("take_along_axis", x, axis)
    positions = _line_indices("take_along_axis", x, indices, axis)
    for i, (own, other) in enumerate(zip(line.shape, positions.shape, strict=True)):
        if i != number and own != other and 1 not in (own, other):
            raise IndexError(
                f"take_along_axis: shapes {x.shape} and {positions.shape} do not broadcast"
            )
    return _native.take_along_axis(line, positions, axis=number)


def _write_flat(x: Array, positions: Array, values: Array) -> None:
    """Write at positions that count the elements in row-major order."""
    if x.ndim == 1 or x.is_contiguous:
        _native.scatter(flat(x), values, positions, axis=0)
        return
    require_within(positions, -x.size, x.size, IndexError)
    if positions.size:
        _native.scatter(x, values, unravelled(positions % x.size, x.shape), axis=0)


@native
def put_along_axis(arr: Any, indices: Any, values: Any, axis: int | None) -> None:
    """For each line along an axis, write `values` at that line's own `indices`."""
    x = destination(arr)
    number = None if axis is None else one_axis("put_along_axis", axis, x.ndim)
    positions = _line_indices("put_along_axis", x, indices, axis)
    new = as_elements(values, x.dtype, x.device)
    if number is None:
        _write_flat(x, as_positions(positions, x.device), new)
    else:
        _native.scatter(x, new, _index_along(x, positions, number), axis=0)


def _require_writable(name: str, x: Array) -> None:
    if _native.is_readonly(x):
        raise ValueError(f"{name}: output array is read-only")


@native
def put(a: Any, ind: Any, v: Any, mode: Any = "raise") -> None:
    """Write `v`, repeated as needed, at these positions of the flattened array."""
    x = destination(a)
    positions = flat(as_positions(ind, x.device))
    values = as_elements(v, x.dtype, x.device)
    _require_writable("put", x)
    if positions.size and not x.size:
        raise IndexError("put: cannot replace elements of an empty array")
    if mode != "raise":
        positions = brought_within(positions, x.size, mode)
    if values.size:
        _write_flat(x, positions, cycled(values, positions.size))


def _masked_write(name: str, array: Any, mask: Any, values: Any) -> tuple[Array, Array, Array]:
    """The array to write to, a mask of its shape, and the values in its dtype."""
    x = destination(array)
    chosen, new = movable(mask, x.device), as_elements(values, x.dtype, x.device, "safe")
    _require_writable(name, x)
    if chosen.size != x.size:
        raise ValueError(f"{name}: mask and data must be the same size: {chosen.size} != {x.size}")
    return x, _native.reshape(convert(chosen, bool), shape=x.shape), new


@native
def putmask(a: Any, /, mask: Any, values: Any) -> None:
    """Where the mask holds, write the value of the same position. Too few values are repeated."""
    x, chosen, new = _masked_write("putmask", a, mask, values)
    if new.size:
        ops.where(chosen, _native.reshape(cycled(new, x.size), shape=x.shape), x, out=x)


@native
def place(arr: Any, mask: Any, vals: Any) -> None:
    """Where the mask holds, write one value after another. Too few values are repeated."""
    x, chosen, new = _masked_write("place", arr, mask, vals)
    if new.size == 1:
        ops.where(chosen, _native.reshape(new, shape=()), x, out=x)
        return
    positions = _native.flatnonzero(chosen)
    if positions.size and not new.size:
        raise ValueError("place: Cannot insert from an empty array!")
    _write_flat(x, positions, cycled(new, positions.size))


@native
def compress(condition: Any, a: Any, axis: int | None = None, out: Any = None) -> Any:
    """The slices along an axis, or the elements without one, for which a vector is true."""
    device = device_among((a, condition))
    x, chosen = movable(a, device), movable(condition, device)
    if chosen.ndim != 1:
        raise ValueError(f"compress: condition must be a 1-d array, not of shape {chosen.shape}")
    if axis is None and out is None and chosen.size == x.size:
        return _native.compress(flat(x), convert(chosen, bool))
    return _taken(x, _native.flatnonzero(chosen), axis, out, "raise")


@native
def extract(condition: Any, arr: Any) -> Array:
    """The elements for which the condition is true, with both arrays flattened."""
    device = device_among((arr, condition))
    result: Array = compress(flat(movable(condition, device)), movable(arr, device))
    return result
