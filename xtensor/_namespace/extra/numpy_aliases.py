"""NumPy's names that are not the standard's, but that other libraries call on any namespace."""

from collections.abc import Sequence
from operator import index

from xtensor import _native
from xtensor._namespace.array.conversion import as_array, before_cast
from xtensor._namespace.common.types import ArrayLike, DTypeLike
from xtensor._namespace.standard.manipulation_functions import flatten_if_no_axis
from xtensor._native import Array, reductions


def transpose(x: ArrayLike, /, axes: Sequence[int] | None = None) -> Array:
    """`permute_dims`, by default with the axes in reverse."""
    x = as_array(x)
    return _native.permute_dims(x, axes=range(x.ndim)[::-1] if axes is None else axes)


def cumsum(x: ArrayLike, /, axis: int | None = None, dtype: DTypeLike | None = None) -> Array:
    """`cumulative_sum`, except that with no axis it runs through the flattened array."""
    x, axis = flatten_if_no_axis("cumsum", before_cast(x, dtype), axis)
    return reductions.cumulative_sum(x, axis=axis, dtype=dtype)


def cumprod(x: ArrayLike, /, axis: int | None = None, dtype: DTypeLike | None = None) -> Array:
    """`cumulative_prod`, except that with no axis it runs through the flattened array."""
    x, axis = flatten_if_no_axis("cumprod", before_cast(x, dtype), axis)
    return reductions.cumulative_prod(x, axis=axis, dtype=dtype)


def diag(x: ArrayLike, /, k: int = 0) -> Array:
    """A matrix with a vector on the diagonal `k` places above the main one, or a view of that."""
    x, k = as_array(x), index(k)
    if x.ndim == 2:
        return _native.diagonal(x, offset=k)
    if x.ndim != 1:
        raise ValueError(f"diag: Input must be 1- or 2-d, not of shape {x.shape}")
    size = x.size + abs(k)
    result = _native.full(shape=(size, size), value=0, dtype=x.dtype, device=x.device)
    _native.assign(_native.diagonal(result, offset=k), x)
    return result
