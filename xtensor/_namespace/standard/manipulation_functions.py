"""Changes of shape and order. Whatever can be a view is one."""

import math
from collections.abc import Sequence
from typing import Never

from xtensor import _native
from xtensor._namespace.array.conversion import as_array, beside
from xtensor._namespace.array.precision import as_arrays
from xtensor._namespace.common.arguments import along, distinct_axes, integers, one_axis
from xtensor._namespace.common.hints import hides_misplaced, misplaced_error
from xtensor._namespace.common.limits import ARRAY_BYTES, require_memory
from xtensor._namespace.common.shortcuts import Shortcut
from xtensor._namespace.common.slabs import slab_size
from xtensor._namespace.common.types import ArrayLike, Axes, Shape, ShapeLike
from xtensor._namespace.standard.creation_functions import arange
from xtensor._namespace.standard.data_types import float64, int64
from xtensor._native import Array, reductions

_ALL = slice(None)


def flat(x: ArrayLike) -> Array:
    return _native.reshape(x, shape=-1)


def as_rows(x: Array) -> Array:
    """A matrix of the lines along the last axis."""
    return x if x.ndim == 2 else _native.reshape(x, shape=(math.prod(x.shape[:-1]), x.shape[-1]))


def flatten_if_no_axis(name: str, x: ArrayLike, axis: int | None) -> tuple[Array, int]:
    """The array and its axis counted from the front. Without an axis, it is flattened."""
    x = as_array(x)
    if axis is None:
        return x if x.ndim == 1 else flat(x), 0
    return x, one_axis(name, axis, x.ndim)


def broadcast_shapes(*shapes: ShapeLike) -> Shape:
    """The shape that arrays of these shapes broadcast to."""
    listed = [integers("broadcast_shapes", shape) for shape in shapes]
    result = [1] * max(map(len, listed), default=0)
    for shape in listed:
        for axis, extent in enumerate(shape, len(result) - len(shape)):
            if result[axis] == 1:
                result[axis] = extent
            if extent < 0 or extent not in (1, result[axis]):
                names = " and ".join(map(str, listed))
                raise ValueError(f"shapes {names} cannot be broadcast together")
    return tuple(result)


def broadcast_arrays(*arrays: ArrayLike) -> tuple[Array, ...]:
    """Views of one shape. Those that had to grow are read-only."""
    converted = [as_array(x) for x in arrays]
    shape = broadcast_shapes(*[x.shape for x in converted])
    return tuple([_native.broadcast_to(x, shape=shape) for x in converted])


def broadcast_to(x: ArrayLike, /, shape: ShapeLike) -> Array:
    """A view that repeats `x` to fill `shape`. It is read-only unless `x` has that shape."""
    return _native.broadcast_to(x, shape=shape)


@Shortcut("concat", arrays=..., axis=0)
@hides_misplaced
def concat(arrays: Sequence[ArrayLike], /, *misplaced: Never, axis: int | None = 0) -> Array:
    """Join along an existing axis, or with `axis=None` flatten and join."""
    if misplaced:
        raise misplaced_error("concat", misplaced)
    parts = tuple(arrays)  # `tuple` reads the length first, so a huge sequence fails at once
    if axis is None:
        return _native.concat(*map(flat, as_arrays(parts)), axis=0)
    return _native.concat(parts, axis=axis)


@Shortcut("stack", arrays=..., axis=0)
@hides_misplaced
def stack(arrays: Sequence[ArrayLike], /, *misplaced: Never, axis: int = 0) -> Array:
    """Join arrays of one shape along a new axis."""
    if misplaced:
        raise misplaced_error("stack", misplaced)
    parts = as_arrays(arrays)
    if not parts:
        raise ValueError("stack: needs at least one array")
    for part in parts:
        if part.shape != parts[0].shape:
            raise ValueError(f"stack: shapes {parts[0].shape} and {part.shape} differ")
    key = along(one_axis("stack", axis, parts[0].ndim + 1), None)
    return _native.concat(*[part[key] for part in parts], axis=axis)


@hides_misplaced
def unstack(x: ArrayLike, /, *misplaced: Never, axis: int = 0) -> tuple[Array, ...]:
    """A view for each position along an axis."""
    if misplaced:
        raise misplaced_error("unstack", misplaced)
    x = as_array(x)
    if x.ndim == 0:
        raise ValueError("unstack: a 0-d array has no axis to split")
    axis = one_axis("unstack", axis, x.ndim)
    require_memory("unstack", x.shape[axis], ARRAY_BYTES)
    return tuple([_native.index(x, key=along(axis, i)) for i in range(x.shape[axis])])


def expand_dims(x: ArrayLike, /, axis: Axes = 0) -> Array:
    """A view with axes of size 1 at these positions of the result."""
    x = as_array(x)
    given = integers("expand_dims", axis)
    ndim = x.ndim + len(given)
    new = distinct_axes("expand_dims", given, ndim)
    return _native.index(x, key=tuple([None if i in new else _ALL for i in range(ndim)]))


def squeeze(x: ArrayLike, /, axis: Axes | None = None) -> Array:
    """A view without these axes, which must have size 1. None drops all such axes."""
    x = as_array(x)
    ones = [i for i, extent in enumerate(x.shape) if extent == 1]
    dropped = ones if axis is None else distinct_axes("squeeze", axis, x.ndim)
    if not set(dropped) <= set(ones):
        raise ValueError(f"squeeze: axis {axis} of shape {x.shape} does not have size 1")
    return _native.index(x, key=tuple([0 if i in dropped else _ALL for i in range(x.ndim)]))


@hides_misplaced
def flip(x: ArrayLike, /, *misplaced: Never, axis: Axes | None = None) -> Array:
    """A view with the order reversed along these axes, by default all."""
    if misplaced:
        raise misplaced_error("flip", misplaced)
    x = as_array(x)
    axes = distinct_axes("flip", axis, x.ndim)
    key = tuple([slice(None, None, -1 if i in axes else 1) for i in range(x.ndim)])
    return _native.index(x, key=key)


def moveaxis(x: ArrayLike, source: Axes, destination: Axes, /) -> Array:
    """A view with some axes at new positions, and the others in their old order."""
    x = as_array(x)
    moved = distinct_axes("moveaxis", source, x.ndim)
    places = distinct_axes("moveaxis", destination, x.ndim)
    if len(moved) != len(places):
        raise ValueError(f"moveaxis: {source} and {destination} differ in length")
    order = [axis for axis in range(x.ndim) if axis not in moved]
    for place, axis in sorted(zip(places, moved, strict=True)):
        order.insert(place, axis)
    return _native.permute_dims(x, axes=order)


def permute_dims(x: ArrayLike, /, axes: Sequence[int]) -> Array:
    """A view whose axis `i` is x's axis `axes[i]`."""
    return _native.permute_dims(x, axes=axes)


@Shortcut(_native.reshape, x=..., shape=...)
def reshape(x: ArrayLike, /, shape: ShapeLike, *, copy: bool | None = None) -> Array:
    """The same elements in row-major order under a new shape, in which one extent may be -1.

    It is a view where the strides allow. `copy=True` always copies, and `copy=False` never does.
    """
    return _native.reshape(x, shape=shape, copy=copy)


@hides_misplaced
def repeat(
    x: ArrayLike, repeats: ArrayLike, /, *misplaced: Never, axis: int | None = None
) -> Array:
    """Repeat each element along an axis, all equally often or each by its own count."""
    if misplaced:
        raise misplaced_error("repeat", misplaced)
    x, axis = flatten_if_no_axis("repeat", x, axis)
    length = x.shape[axis]
    if type(repeats) is int:
        if repeats < 0:
            raise ValueError(f"repeat: the count {repeats} is negative")
        before, after = x.shape[:axis], x.shape[axis + 1 :]
        # Axes of size 1 are left out, to save a dimension for the copies.
        outer, inner = [n for n in (*before, length) if n != 1], [n for n in after if n != 1]
        spread = _native.reshape(x, shape=(*outer, 1, *inner))
        grown = _native.broadcast_to(spread, shape=(*outer, repeats, *inner))
        return _native.reshape(grown, shape=(*before, length * repeats, *after), copy=True)

    counts = beside(x, repeats)
    if counts.size and counts.dtype.kind not in "biu":
        raise TypeError(f"repeat: counts must be integers, not {counts.dtype}")
    if counts.shape not in ((), (1,), (length,)):
        raise ValueError(f"repeat: counts of shape {counts.shape} do not fit {length} elements")
    if counts.size == 1:
        return repeat(x, int(counts.item()), axis=axis)
    if reductions.any(counts < 0):
        raise ValueError("repeat: a count is negative")
    total = float(reductions.sum(counts, dtype=float64))  # in integers it could wrap
    if total >= 2**63:
        raise ValueError(f"repeat: {total:.0f} elements are too many")
    size = slab_size(x.device)
    if max(length, total) <= size:
        ends = reductions.cumulative_sum(counts, axis=0, dtype=int64)
        return _repeated(x, axis, ends, 0, int(total))
    shape = (*x.shape[:axis], int(total), *x.shape[axis + 1 :])
    result, done = _native.empty(shape=shape, dtype=x.dtype, device=x.device), 0
    for first in range(0, length if result.size else 0, size):
        part = x[along(axis, slice(first, first + size))]
        ends = reductions.cumulative_sum(counts[first : first + size], axis=0, dtype=int64)
        count = int(total) if length <= size else int(ends[-1])
        for start in range(0, count, size):
            stop = min(start + size, count)
            target = along(axis, slice(done + start, done + stop))
            result[target] = _repeated(part, axis, ends, start, stop)
        done += count
    return result


def _repeated(x: Array, axis: int, ends: Array, start: int, stop: int) -> Array:
    """Positions `start` to `stop` of a repetition, in which each element's run ends at `ends`."""
    sources = _native.searchsorted(ends, arange(start, stop, device=x.device), right=True)
    return _native.gather(x, sources, axis=axis, trusted=True)


@hides_misplaced
def roll(x: ArrayLike, /, shift: Axes, *misplaced: Never, axis: Axes | None = None) -> Array:
    """Shift elements along axes; those that leave at one end come in at the other."""
    if misplaced:
        raise misplaced_error("roll", misplaced)
    x = as_array(x)
    if axis is None:
        return _native.reshape(roll(flat(x), shift, axis=0), shape=x.shape)
    if type(shift) is int and type(axis) is int:
        return _rolled(x, shift, axis)
    shifts, axes = integers("roll", shift), integers("roll", axis)
    if len(shifts) != len(axes) and 1 not in (len(shifts), len(axes)):
        raise ValueError(f"roll: shifts {shifts} and axes {axes} differ in length")
    count = len(axes) if len(shifts) == 1 else len(shifts)
    result = x
    for i in range(count):
        result = _rolled(result, shifts[i % len(shifts)], axes[i % len(axes)])
    return result if count else x.copy()


def _rolled(x: Array, shift: int, axis: int) -> Array:
    shape = x.shape
    if not 0 <= axis < len(shape):
        axis = one_axis("roll", axis, len(shape))
    cut = -shift % (shape[axis] or 1)
    if axis == 0:
        return _native.concat(x[cut:], x[:cut], axis=0)
    before = (slice(None),) * axis
    return _native.concat(x[(*before, slice(cut, None))], x[(*before, slice(cut))], axis=axis)


def tile(x: ArrayLike, repetitions: ShapeLike, /) -> Array:
    """Repeat the whole array along each axis. The shorter of shape and counts gets leading ones."""
    x = as_array(x)
    counts = integers("tile", repetitions)
    if min(counts, default=0) < 0:
        raise ValueError(f"tile: a count in {counts} is negative")
    if len(counts) == x.ndim == 1:
        rows = _native.broadcast_to(x, shape=(counts[0], x.size))
        return _native.reshape(rows, shape=rows.size, copy=True)
    shape = (1,) * (len(counts) - x.ndim) + x.shape
    pairs = list(zip((1,) * (x.ndim - len(counts)) + counts, shape, strict=True))
    # Each axis is preceded by one for its copies. Axes of size 1 are left out, to save dimensions.
    axes = [pair for count, n in pairs for pair in ((1, count), (n, n)) if pair[1] != 1]
    spread = _native.reshape(x, shape=[own for own, _ in axes])
    grown = _native.broadcast_to(spread, shape=[extent for _, extent in axes])
    return _native.reshape(grown, shape=list(map(math.prod, pairs)), copy=True)
