"""NumPy's older names for functions of the standard, which xarray calls on any namespace."""

from collections.abc import Sequence

from xtensor import _native
from xtensor._namespace.array.conversion import as_array
from xtensor._namespace.common.types import ArrayLike, DTypeLike
from xtensor._namespace.standard.manipulation_functions import flatten_if_no_axis
from xtensor._native import Array, reductions


def transpose(x: ArrayLike, /, axes: Sequence[int] | None = None) -> Array:
    """`permute_dims`, by default with the axes in reverse."""
    x = as_array(x)
    return _native.permute_dims(x, axes=range(x.ndim)[::-1] if axes is None else axes)


def cumsum(x: ArrayLike, /, axis: int | None = None, dtype: DTypeLike | None = None) -> Array:
    """`cumulative_sum`, except that with no axis it runs through the flattened array."""
    x, axis = flatten_if_no_axis("cumsum", x, axis)
    return reductions.cumulative_sum(x, axis=axis, dtype=dtype)


def cumprod(x: ArrayLike, /, axis: int | None = None, dtype: DTypeLike | None = None) -> Array:
    """`cumulative_prod`, except that with no axis it runs through the flattened array."""
    x, axis = flatten_if_no_axis("cumprod", x, axis)
    return reductions.cumulative_prod(x, axis=axis, dtype=dtype)
