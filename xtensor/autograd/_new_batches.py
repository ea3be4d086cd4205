"""Batches for arrays that were the same in all examples of `vmap`, until one is written to."""

from xtensor import _native
from xtensor._native import Array
from xtensor.autograd._view_layouts import byte_range, new_buffer, position_of


def new_batches(
    size: int, x: Array, aliases: list[Array], overwritten: bool
) -> list[tuple[Array, Array]]:
    """The root of `x`, and those of its aliases that it meets, each with its contents `size` times.

    The batches share memory as the roots do. If `x` is to be `overwritten`, it may get no contents.
    """
    root = _native.root(x)
    widest = (
        max([root, *[y for y in aliases if _contains(y, root)]], key=_extent) if aliases else root
    )
    low, high = byte_range(widest.shape, widest.strides, widest.dtype)
    shape, strides = (size, *widest.shape), (high - low, *widest.strides)
    whole = new_buffer(shape, strides, widest.dtype, widest.device, zeroed=False)
    if aliases or not (overwritten and x.nbytes == root.nbytes):
        _native.assign(whole, widest)
    batches = [(widest, whole)]
    for y in root, *aliases:
        if y is widest or not _meet(y, widest):
            continue
        if not _contains(widest, y):
            raise RuntimeError(
                "vmap: cannot write to an array that overlaps part of a detached one"
            )
        part = _native.as_strided(
            whole,
            shape=(size, *y.shape),
            strides=(high - low, *y.strides),
            offset=position_of(y) - position_of(widest),
            dtype=y.dtype,
        )
        batches.append((y, part := _native.as_constant(part)))
        if not _native.is_readonly(y):
            _native.assign(part, y)  # for its history, and for what lies in the other's gaps
    return batches


def _bounds(x: Array) -> tuple[int, int]:
    low, high = byte_range(x.shape, x.strides, x.dtype)
    return position_of(x) + low, position_of(x) + high


def _extent(x: Array) -> int:
    low, high = _bounds(x)
    return 0 if _native.overlaps_itself(x.shape, x.strides, x.dtype) else high - low


def _contains(x: Array, y: Array) -> bool:
    (low, high), (start, stop) = _bounds(x), _bounds(y)
    return low <= start and stop <= high


def _meet(x: Array, y: Array) -> bool:
    (low, high), (start, stop) = _bounds(x), _bounds(y)
    return low < stop and start < high
