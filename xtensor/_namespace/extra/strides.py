"""An array's memory under another layout or dtype, and whether two arrays share any of it."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._namespace.array.conversion import asarray
from xtensor._namespace.common.types import ArrayLike, DTypeLike, ShapeLike
from xtensor._native import Array


def as_strided(x: ArrayLike, /, shape: ShapeLike, strides: ShapeLike, *, offset: int = 0) -> Array:
    """A view of x's storage with this shape and these strides, `offset` past x's first element.

    Strides and offset are in bytes and may be negative; on a GPU they are multiples of the item
    size. A view that leaves the storage is a ValueError. One whose elements overlap, or whose axes
    interleave, is read-only.
    """
    return _native.as_strided(x, shape=shape, strides=strides, offset=offset)


def view(self: Array, dtype: DTypeLike) -> Array:
    """The same bytes as another dtype, without a copy.

    If the items differ in size, the last axis must be contiguous, and its extent changes.
    """
    wanted = _native.as_dtype(dtype)
    if not np.dtype(dtype).isnative:
        raise TypeError(f"view: arrays have this machine's byte order, which {dtype} has not")
    return _native.view(self, dtype=wanted)


def address_only_view(x: Array) -> Any:
    """A NumPy array with x's addresses, which may be a GPU's and must never be read."""
    layout = {"shape": x.shape, "strides": x.strides, "typestr": f"|V{x.itemsize}"}
    interface = {**layout, "data": (_native.address(x), True), "version": 3}
    return np.asarray(SimpleNamespace(__array_interface__=interface))


def shares_memory(x1: ArrayLike, x2: ArrayLike, /) -> bool:
    """Whether some byte belongs to an element of both arrays.

    The answer is exact, so `x[::2]` and `x[1::2]` share none. Contrived strides on many axes can
    make it slow.
    """
    a, b = (asarray(x, device="cpu" if isinstance(x, np.ndarray) else None) for x in (x1, x2))
    if a.device != b.device or a.size == 0 or b.size == 0:
        return False
    return bool(np.shares_memory(address_only_view(a), address_only_view(b)))
