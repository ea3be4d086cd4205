"""NumPy's everyday ways to cut, join and pad arrays."""

from collections.abc import Sequence
from itertools import pairwise
from operator import index
from typing import Any, Literal

import numpy as np

from xtensor import _native
from xtensor._namespace.arguments import along, one_axis, require_choice, require_untracked
from xtensor._namespace.conversion import as_array
from xtensor._namespace.limits import ARRAY_BYTES, first_leaf, require_room
from xtensor._namespace.types import ArrayLike
from xtensor._native import Array

PAD_MODES = "constant", "edge", "reflect", "symmetric", "wrap"


def swapaxes(x: ArrayLike, axis1: int, axis2: int, /) -> Array:
    """A view with two axes exchanged."""
    x = as_array(x)
    first, second = one_axis("swapaxes", axis1, x.ndim), one_axis("swapaxes", axis2, x.ndim)
    order = list(range(x.ndim))
    order[first], order[second] = second, first
    return _native.permute_dims(x, order)


def _split(name: str, x: Array, cuts: Any, axis: int) -> tuple[Array, ...]:
    axis = one_axis(name, axis, x.ndim)
    if hasattr(cuts, "tolist"):
        cuts = cuts.tolist()
    if isinstance(cuts, Sequence):
        require_room(name, len(cuts), ARRAY_BYTES)
        edges = [0, *map(index, cuts), x.shape[axis]]
    else:
        if index(cuts) < 1:
            raise ValueError(f"{name}: needs at least 1 section, not {cuts}")
        size, longer = divmod(x.shape[axis], cuts)
        if longer and name == "split":
            raise ValueError(f"split: {x.shape[axis]} elements make no {cuts} equal sections")
        require_room(name, index(cuts), ARRAY_BYTES)
        edges = (np.arange(cuts + 1) * size + np.arange(cuts + 1).clip(0, longer)).tolist()
    return tuple(_native.index(x, along(axis, slice(*bounds))) for bounds in pairwise(edges))


def split(x: ArrayLike, indices_or_sections: ArrayLike, /, axis: int = 0) -> tuple[Array, ...]:
    """Views of so many equal sections along an axis, or of those between the given positions."""
    return _split("split", as_array(x), indices_or_sections, axis)


def array_split(
    x: ArrayLike, indices_or_sections: ArrayLike, /, axis: int = 0
) -> tuple[Array, ...]:
    """`split`, except that the first sections may be one element longer than the rest."""
    return _split("array_split", as_array(x), indices_or_sections, axis)


def _at_least(ndim: int, arrays: Sequence[ArrayLike]) -> tuple[Array, ...]:
    return tuple(x[(None,) * (ndim - x.ndim) + (...,)] for x in map(as_array, tuple(arrays)))


def hstack(arrays: Sequence[ArrayLike], /) -> Array:
    """Join along the second axis, or vectors and numbers end to end."""
    parts = _at_least(1, arrays)
    return _native.concat(parts, int(bool(parts) and parts[0].ndim > 1))


def vstack(arrays: Sequence[ArrayLike], /) -> Array:
    """Join along the first axis. A vector counts as one row."""
    return _native.concat(_at_least(2, arrays), 0)


def _pairs(argument: str, given: Any, ndim: int) -> list[list[Any]]:
    """A (before, after) pair for each axis."""
    require_untracked("pad", given)
    first, depth = first_leaf("pad", given)
    if depth + getattr(first, "ndim", 0) > 2:
        raise ValueError(f"pad: {argument} has more than 2 dimensions")
    values = np.array(given.tolist() if isinstance(given, Array) else given, object)
    try:
        pairs: list[list[Any]] = np.broadcast_to(values, (ndim or 1, 2))[:ndim].tolist()
    except ValueError:
        raise ValueError(f"pad: {argument} {given} gives no pair for each of {ndim} axes") from None
    return pairs


def pad(
    x: ArrayLike,
    pad_width: ArrayLike,
    /,
    mode: Literal["constant", "edge", "reflect", "symmetric", "wrap"] = "constant",
    *,
    constant_values: ArrayLike | None = None,
) -> Array:
    """A copy that is longer at both ends of each axis.

    `pad_width` and `constant_values` (by default 0) are one number, one (before, after) pair, or a
    pair for each axis. "reflect" mirrors about the edge's element, and "symmetric" repeats it.
    """
    require_choice("pad", "mode", mode, *PAD_MODES)
    x = as_array(x)
    widths = [(index(a), index(b)) for a, b in _pairs("pad_width", pad_width, x.ndim)]
    if any(min(pair) < 0 for pair in widths):
        raise ValueError(f"pad: a width in {pad_width} is negative")
    if mode != "constant" and constant_values is not None:
        raise ValueError(f"pad: mode {mode!r} takes no constant_values")
    inner = [slice(before, before + n) for n, (before, _) in zip(x.shape, widths, strict=True)]
    shape = [n + sum(pair) for n, pair in zip(x.shape, widths, strict=True)]
    result = _native.empty(shape, x.dtype, x.device)
    result[(*inner, ...)] = x
    if mode == "constant":
        _fill_margins(result, inner, 0 if constant_values is None else constant_values)
        return result
    for axis, (before, after) in enumerate(widths):
        if before or after:
            if x.shape[axis] == 0:
                raise ValueError(f"pad: mode {mode!r} cannot extend the empty axis {axis}")
            lines = swapaxes(result[(..., *inner[axis + 1 :])], 0, axis)
            if after:
                _extend(lines[before:], x.shape[axis], mode)
            if before:
                _extend(lines[: inner[axis].stop][::-1], x.shape[axis], mode)
    return result


def _extend(lines: Array, length: int, mode: str) -> None:
    """Fill the first axis from its first `length` elements."""
    if mode == "edge" or length == 1:
        lines[length:] = lines[length - 1 : length]
        return
    filled = length
    if mode != "wrap":
        last = length - (mode == "reflect")
        mirrored = lines[length - last : last][::-1][: len(lines) - length]
        filled += len(mirrored)
        lines[length:filled] = mirrored
    # That was one period, so each copy doubles what is filled.
    while count := min(filled, len(lines) - filled):
        lines[filled : filled + count] = lines[:count]
        filled += count


def _fill_margins(result: Array, inner: list[slice], values: ArrayLike) -> None:
    # A 0-d Array is written as it is, with no wait for its device and no loss of its derivative.
    single = isinstance(values, Array) and values.ndim == 0
    pairs = [[values] * 2] * len(inner) if single else _pairs("constant_values", values, len(inner))
    for axis, (part, (first, last)) in enumerate(zip(inner, pairs, strict=True)):
        result[along(axis, slice(part.start))] = first
        result[along(axis, slice(part.stop, None))] = last
