"""Where a view lies in its root, and buffers that are laid out like a root.

Gradients, tangents and batches are kept in such buffers, so that no kind of view needs a rule.
"""

import math
from typing import NamedTuple

import xtensor as xt
from xtensor import _native
from xtensor._core.device import Device
from xtensor._namespace.common.types import DType, Shape
from xtensor._native import Array, Node, overlaps_itself


class ViewLayout(NamedTuple):
    """Where a view lies in its root."""

    shape: Shape
    strides: Shape
    offset: int
    dtype: DType
    root_strides: Shape

    def into(self, buffer: Array) -> Array:
        return _native.as_strided(
            buffer, shape=self.shape, strides=self.strides, offset=self.offset, dtype=self.dtype
        )

    def recast(self, root: Node | Array, dtype: DType) -> "ViewLayout":
        """The same elements of a root that has another dtype, and is otherwise laid out alike."""
        old = root.dtype
        offset = self.offset // old.itemsize * dtype.itemsize
        strides, root_strides = (recast(x, old, dtype) for x in (self.strides, self.root_strides))
        return ViewLayout(self.shape, strides, offset, dtype, root_strides)

    def steps_by_elements(self, root: Node | Array) -> bool:
        """Whether each of its elements lies in one of the root's, and as far into it."""
        size = root.dtype.itemsize
        steps = [s for n, s in zip(self.shape, self.strides, strict=True) if n > 1]
        return self.dtype.itemsize <= size and not math.gcd(*steps) % size


def recast(strides: Shape, old: DType, new: DType) -> Shape:
    """Strides that count as many elements of another dtype."""
    return tuple([n // old.itemsize * new.itemsize for n in strides])


def layout_of(view: Array, root: Array) -> ViewLayout:
    if view.dtype is not root.dtype and _real_dtype(view.dtype) != _real_dtype(root.dtype):
        raise NotImplementedError(f"{root.dtype} viewed as {view.dtype} has no derivative")
    offset = _native.offset_in_root(view)
    return ViewLayout(view.shape, view.strides, offset, view.dtype, root.strides)


def _real_dtype(dtype: DType) -> DType:
    return xt.finfo(dtype).dtype if dtype.kind == "c" else dtype


def require_trackable(x: Array) -> None:
    """Raise unless a buffer for gradients can have the strides of this root."""
    if not x.is_contiguous and (
        overlaps_itself(x.shape, x.strides, x.dtype) or math.gcd(*x.strides) % x.itemsize
    ):
        raise ValueError(
            f"an array with strides {x.strides} cannot be tracked, as its elements overlap or lie "
            "unevenly; track a copy"
        )


def byte_range(shape: Shape, strides: Shape, dtype: DType) -> tuple[int, int]:
    """From the first element: the lowest byte of all, and the one past the highest."""
    low, high = 0, dtype.itemsize
    for n, stride in zip(shape, strides, strict=True):
        if stride < 0:
            low += (n - 1) * stride
        else:
            high += (n - 1) * stride
    return low, high


def new_buffer(shape: Shape, strides: Shape, dtype: DType, device: Device, zeroed: bool) -> Array:
    """A new array with these strides. Any gaps between its elements hold zeros."""
    if 0 in shape:
        return _native.empty(shape=shape, dtype=dtype, device=device)
    low, high = byte_range(shape, strides, dtype)
    size = -((low - high) // dtype.itemsize)
    is_dense = size == math.prod(shape)
    extents = shape if is_dense else size
    if zeroed or not is_dense:
        made = _native.full(shape=extents, value=0, dtype=dtype, device=device)
    else:
        made = _native.empty(shape=extents, dtype=dtype, device=device)
    if is_dense and made.strides == strides:
        return made
    return _native.as_strided(made, shape=shape, strides=strides, offset=-low, dtype=dtype)


def writable_buffer(x: Array, owned: bool, dtype: DType, strides: Shape) -> Array:
    """`x` as a buffer with this dtype and these strides that may be written to."""
    if owned and x.strides == strides and x.dtype is dtype:
        return x
    buffer = new_buffer(x.shape, strides, dtype, x.device, zeroed=False)
    _native.assign(buffer, x)
    return buffer


def position_of(x: Array) -> int:
    """Bytes from the start of its storage to its first element."""
    return -_native.storage_extent(x)[0]
