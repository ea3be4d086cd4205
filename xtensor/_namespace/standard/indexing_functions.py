"""Selection by an array of positions."""

from xtensor import _native
from xtensor._namespace.common.types import ArrayLike
from xtensor._namespace.standard.data_types import int64
from xtensor._namespace.standard.indexing import index_array
from xtensor._namespace.standard.manipulation_functions import flatten_if_no_axis
from xtensor._native import Array


def take(x: ArrayLike, indices: ArrayLike, /, *, axis: int | None = None) -> Array:
    """The elements at `indices` along an axis, or without one in the flattened array."""
    x, axis = flatten_if_no_axis("take", x, axis)
    positions = index_array(x, indices)
    if positions.dtype.kind == "b":
        positions = _native.astype(positions, dtype=int64)
    if positions.dtype.kind not in "iu":
        raise TypeError(f"take: indices must be integers, not {positions.dtype}")
    return _native.gather(x, positions, axis=axis)


def take_along_axis(x: ArrayLike, indices: ArrayLike, /, *, axis: int | None = -1) -> Array:
    """For each line along an axis, the elements at that line's own `indices`."""
    x, axis = flatten_if_no_axis("take_along_axis", x, axis)
    return _native.take_along_axis(x, index_array(x, indices), axis=axis)
