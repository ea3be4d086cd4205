"""Padding the edges of an array."""

from collections.abc import Iterator, Sequence
from operator import index
from typing import Any, Literal

import numpy as np

from xtensor import _native
from xtensor._namespace.array.conversion import as_array
from xtensor._namespace.common.arguments import along, require_choice, require_option
from xtensor._namespace.common.limits import first_leaf
from xtensor._namespace.common.types import ArrayLike
from xtensor._namespace.extra.split_and_stack import swapaxes
from xtensor._native import Array

PAD_MODES = "constant", "edge", "reflect", "symmetric", "wrap"


def _pairs(argument: str, given: Any, ndim: int) -> list[list[Any]]:
    """A (before, after) pair for each axis."""
    require_option("pad", given)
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
    result = _native.empty(shape=padded_shape(x, widths), dtype=x.dtype, device=x.device)
    inner = centre(result, x, widths)
    if mode != "constant":
        for axis, _, lines in margins(result, inner, mode):
            extend(lines, x.shape[axis], mode)
        return result
    values = 0 if constant_values is None else constant_values
    # A 0-d Array is written as it is, with no wait for its device and in sight of its layers.
    single = isinstance(values, Array) and values.ndim == 0
    pairs = [[values] * 2] * x.ndim if single else _pairs("constant_values", values, x.ndim)
    fill_margins(result, inner, pairs)
    return result


def padded_shape(x: Array, widths: Sequence[Sequence[int]]) -> list[int]:
    return [n + before + after for n, (before, after) in zip(x.shape, widths, strict=True)]


def centre(result: Array, x: Array, widths: Sequence[Sequence[int]]) -> list[slice]:
    """Write `x` between the margins of `result`, and return where it lies."""
    inner = [slice(before, before + n) for n, (before, _) in zip(x.shape, widths, strict=True)]
    result[(*inner, ...)] = x
    return inner


def margins(result: Array, inner: list[slice], mode: str) -> Iterator[tuple[int, int, Array]]:
    """For each margin its axis, its side (0 is before) and a view to fill.

    The first axis of that view runs through the original elements and then out through the margin.
    It spans the margins of earlier axes, which makes the corners.
    """
    for axis, part in enumerate(inner):
        before, after = part.start > 0, part.stop < result.shape[axis]
        if not (before or after):
            continue
        if part.start == part.stop:
            raise ValueError(f"pad: mode {mode!r} cannot extend the empty axis {axis}")
        lines = swapaxes(result[(..., *inner[axis + 1 :])], 0, axis)
        if after:
            yield axis, 1, lines[part.start :]
        if before:
            yield axis, 0, lines[: part.stop][::-1]


def extend(lines: Array, length: int, mode: str) -> None:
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


def fill_margins(result: Array, inner: list[slice], pairs: Any) -> None:
    for axis, (part, (first, last)) in enumerate(zip(inner, pairs, strict=True)):
        result[along(axis, slice(part.start))] = first
        result[along(axis, slice(part.stop, None))] = last
