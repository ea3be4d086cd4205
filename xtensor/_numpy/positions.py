"""The positions of elements: finding them, and turning flat ones into subscripts and back."""

import math
from collections.abc import Sequence
from typing import Any

from xtensor import _native
from xtensor._namespace.array.conversion import as_result, convert
from xtensor._namespace.common.arguments import integers
from xtensor._namespace.common.conditions import holds_anywhere
from xtensor._namespace.common.limits import NESTING
from xtensor._namespace.common.types import Shape, ShapeLike
from xtensor._namespace.standard import searching_functions
from xtensor._namespace.standard.data_types import int64
from xtensor._namespace.standard.manipulation_functions import stack
from xtensor._native import Array, ops, reductions
from xtensor._numpy.calls import native
from xtensor._numpy.operands import device_among, movable, operand
from xtensor._numpy.results import order_letter

__all__ = ["argwhere", "flatnonzero", "nonzero", "ravel_multi_index", "unravel_index"]

# NumPy also takes these numbers, which it names CLIP, WRAP and RAISE.
_MODES = {"clip": "clip", "wrap": "wrap", "raise": "raise", None: "raise"}
_MODES_BY_NUMBER = {0: "clip", 1: "wrap", 2: "raise"}


def _mode_name(mode: Any) -> str:
    found = _MODES.get(mode) or _MODES_BY_NUMBER.get(mode)
    if found is None:
        raise ValueError(f"clipmode must be one of 'clip', 'raise', or 'wrap' (got {mode!r})")
    return found


def brought_within(positions: Array, size: int, mode: Any) -> Array:
    """Positions wrapped round an axis or clipped to it. The mode "raise" changes nothing."""
    mode = _mode_name(mode)
    if mode == "raise" or size == 0:
        return positions
    return positions % size if mode == "wrap" else ops.clip(positions, 0, size - 1)


def require_within(positions: Array, least: int, size: int, error: type[Exception]) -> None:
    if positions.size == 0:
        return
    for reduce in reductions.min, reductions.max:
        extreme = reduce(positions)
        if holds_anywhere((extreme < least) | (extreme >= size)):
            raise error(f"index {extreme} is out of bounds for array with size {size}")


def unravelled(positions: Array, shape: Shape) -> tuple[Array, ...]:
    """The subscripts of positions that count in row-major order."""
    subscripts = []
    for extent in shape[:0:-1]:
        positions, subscript = divmod(positions, extent)
        subscripts.append(subscript)
    return (positions if subscripts else positions.copy(), *subscripts[::-1])


@native
def nonzero(a: Any) -> tuple[Array, ...]:
    """For each axis, the positions of the nonzero elements in row-major order."""
    x = a if type(a) is Array else movable(a)
    if x.ndim == 0:
        raise ValueError("Calling nonzero on 0d arrays is not allowed; use atleast_1d first")
    return searching_functions.nonzero(x)


@native
def flatnonzero(a: Any) -> Array:
    """The positions of the nonzero elements in the flattened array."""
    return _native.flatnonzero(a if type(a) is Array else movable(a))


@native
def argwhere(a: Any) -> Array:
    """A row with the subscript of each nonzero element."""
    x = movable(a)
    if x.ndim == 0:
        return _native.flatnonzero(x)[:, None][:, :0]
    return stack(searching_functions.nonzero(x)).T


def _indices(name: str, value: Any, device: Any) -> Array:
    x = operand(value, device)
    if x.size == 0 and isinstance(value, NESTING):
        raise TypeError(
            f"{name}: indices must be integral: the provided empty sequence was taken for floats"
        )
    if x.dtype.kind not in "biu":
        raise TypeError(f"{name}: only int indices permitted, not {x.dtype}")
    return convert(x, int64)


def _extents(name: str, shape: ShapeLike, order: Any) -> tuple[tuple[int, ...], int]:
    """The shape, and the step that lists its axes from the slowest to the fastest."""
    extents, letter = integers(name, shape), order_letter(order)
    if letter not in "CF":
        raise ValueError(f"{name}: only 'C' or 'F' order is permitted, not {order!r}")
    if min(extents, default=0) < 0 or math.prod(extents) >= 2**63:
        raise ValueError(f"{name}: invalid dims: no array can have the shape {extents}")
    return extents, 1 if letter == "C" else -1


@native
def unravel_index(indices: Any, shape: ShapeLike, order: Any = "C") -> tuple[Array, ...]:
    """For each axis of `shape`, the subscripts of these positions in the flattened array."""
    positions = _indices("unravel_index", indices, None)
    extents, step = _extents("unravel_index", shape, order)
    require_within(positions, 0, math.prod(extents), ValueError)
    if not extents and positions.ndim:
        raise ValueError("unravel_index: multiple indices are not supported for 0d arrays")
    if not extents:
        return ()
    return tuple(map(as_result, unravelled(positions, extents[::step])[::step]))


@native
def ravel_multi_index(
    multi_index: Sequence[Any], dims: ShapeLike, mode: Any = "raise", order: Any = "C"
) -> Array:
    """The positions in the flattened array of subscripts, which come as an array for each axis.

    One that is out of bounds is an error, or by that axis' `mode` is wrapped round or clipped.
    """
    name = "ravel_multi_index"
    extents, step = _extents(name, dims, order)
    modes = mode if isinstance(mode, list | tuple) else [mode] * len(extents)
    if not len(multi_index) == len(modes) == len(extents):
        raise ValueError(f"{name}: multi_index and mode must be sequences of length {len(extents)}")
    device = device_among(multi_index)
    subscripts = [_indices(name, value, device) for value in multi_index]
    result = as_result(_native.full(shape=(), value=0, device=device))
    is_any_used = all(x.size for x in subscripts)
    for positions, size, rule in list(zip(subscripts, extents, modes, strict=True))[::step]:
        if size == 0 and is_any_used:
            raise ValueError(f"{name}: the shape {extents} has no elements to index")
        if _mode_name(rule) == "raise" and is_any_used:
            require_within(positions, 0, size, ValueError)
        result = result * size + brought_within(positions, size, rule)
    return result
