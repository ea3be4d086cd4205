"""Assembling an array from nested lists of blocks, each of which is copied once."""

from collections.abc import Iterator
from typing import Any

from xtensor import _native
from xtensor._native import Array
from xtensor._numpy.calls import native
from xtensor._numpy.creation import allocated
from xtensor._numpy.elements import memory_order
from xtensor._numpy.joining import parts_of

__all__ = ["block"]


def _blocks(item: Any, path: str, depth: int = 0) -> list[tuple[Any, int, str]]:
    """Each block of nested lists with its depth and its subscript. An empty list counts as one."""
    if isinstance(item, tuple):
        raise TypeError(f"block: {path} is a tuple, but only lists can arrange blocks")
    if not isinstance(item, list):
        return [(item, depth, path)]
    if depth == _native.MAX_DIMS:
        raise ValueError(f"block: lists are nested more than {depth} deep")
    found = [
        leaf for i, inner in enumerate(item) for leaf in _blocks(inner, f"{path}[{i}]", depth + 1)
    ]
    return found or [(item, depth + 1, path)]


def _arranged(
    item: Any, axis: int, ndim: int, parts: Iterator[Array]
) -> tuple[list[int], list[tuple[list[int], Array]]]:
    """The shape that nested lists fill, and each block with the subscript of its first element."""
    if not isinstance(item, list):
        part = next(parts)
        part = part[(None,) * (ndim - part.ndim) + (...,)]
        return list(part.shape), [([0] * ndim, part)]
    shape, placed = _arranged(item[0], axis + 1, ndim, parts)
    for inner in item[1:]:
        own, blocks = _arranged(inner, axis + 1, ndim, parts)
        if own[:axis] + own[axis + 1 :] != shape[:axis] + shape[axis + 1 :]:
            raise ValueError(f"block: Mismatched array shapes {shape} and {own} along axis {axis}")
        for corner, _ in blocks:
            corner[axis] += shape[axis]
        shape[axis] += own[axis]
        placed += blocks
    return shape, placed


@native
def block(arrays: Any) -> Array:
    """Assemble nested lists of blocks. The innermost lists are joined along the last axis."""
    values, depths, paths = zip(*_blocks(arrays, "arrays"), strict=True)
    for depth, path in zip(depths, paths, strict=True):
        if depth != depths[0]:
            raise ValueError(f"block: List depths are mismatched: {path} is not {depths[0]} deep")
    for value, path in zip(values, paths, strict=True):
        if isinstance(value, list):
            raise ValueError(f"block: List at {path} cannot be empty")
    parts = parts_of("block", values)
    ndim = max(depths[0], *[part.ndim for part in parts])
    shape, placed = _arranged(arrays, ndim - depths[0], ndim, iter(parts))
    order = memory_order([part for _, part in placed])
    result = allocated(shape, order, _native.result_type(parts), parts[0].device)
    for corner, part in placed:
        window = [slice(start, start + n) for start, n in zip(corner, part.shape, strict=True)]
        result[(*window, ...)] = part
    return result
