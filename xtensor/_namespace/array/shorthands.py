"""The Array's methods that only forward to a function, with NumPy's arguments."""

from typing import Any

from xtensor import _native
from xtensor._namespace.common.types import ArrayLike, Axes, DTypeLike
from xtensor._namespace.standard import (
    data_type_functions,
    elementwise_functions,
    manipulation_functions,
    statistical_functions,
)
from xtensor._native import Array, reductions


def astype(self: Array, dtype: DTypeLike, *, copy: bool = True) -> Array:
    """The function `astype`."""
    return data_type_functions.astype(self, dtype, copy=copy)


def reshape(self: Array, *shape: Any, copy: bool | None = None) -> Array:
    """The function `reshape`. The extents may also be separate arguments."""
    if not shape:
        raise TypeError("reshape: needs a shape")
    return _native.reshape(self, shape=shape[0] if len(shape) == 1 else shape, copy=copy)


def transpose(self: Array, *axes: Any) -> Array:
    """`permute_dims`, by default in reverse. The axes may also be separate arguments."""
    if not axes or axes[0] is None:
        return self.T
    return _native.permute_dims(self, axes=axes[0] if len(axes) == 1 else axes)


def squeeze(self: Array, axis: Axes | None = None) -> Array:
    """The function `squeeze`."""
    return manipulation_functions.squeeze(self, axis)


def flatten(self: Array) -> Array:
    """A copy of the elements as a vector, in row-major order."""
    return _native.reshape(self, shape=self.size, copy=True)


def ravel(self: Array) -> Array:
    """The elements as a contiguous vector: a view if this array is contiguous, and else a copy."""
    return _native.reshape(self, shape=self.size, copy=not self.is_contiguous)


def conj(self: Array) -> Array:
    """The function `conj`."""
    return elementwise_functions.conj(self)


def sum(
    self: Array, axis: Axes | None = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
) -> Array:
    """The function `sum`."""
    return reductions.sum(self, axis=axis, keepdims=keepdims, dtype=dtype)


def mean(self: Array, axis: Axes | None = None, *, keepdims: bool = False) -> Array:
    """The function `mean`."""
    return statistical_functions.mean(self, axis=axis, keepdims=keepdims)


def min(self: Array, axis: Axes | None = None, *, keepdims: bool = False) -> Array:
    """The function `min`."""
    return reductions.min(self, axis=axis, keepdims=keepdims)


def max(self: Array, axis: Axes | None = None, *, keepdims: bool = False) -> Array:
    """The function `max`."""
    return reductions.max(self, axis=axis, keepdims=keepdims)


def any(self: Array, axis: Axes | None = None, *, keepdims: bool = False) -> Array:
    """The function `any`."""
    return reductions.any(self, axis=axis, keepdims=keepdims)


def all(self: Array, axis: Axes | None = None, *, keepdims: bool = False) -> Array:
    """The function `all`."""
    return reductions.all(self, axis=axis, keepdims=keepdims)


def _set_real(self: Array, value: ArrayLike) -> None:
    self.real[...] = value


def _set_imag(self: Array, value: ArrayLike) -> None:
    if self.dtype.kind != "c":
        raise TypeError(f"an array of dtype {self.dtype} has no imaginary part to set")
    self.imag[...] = value


METHODS = astype, reshape, transpose, squeeze, flatten, ravel, conj, sum, mean, min, max, any, all
PROPERTIES = {
    "real": property(elementwise_functions.real, _set_real),
    "imag": property(elementwise_functions.imag, _set_imag),
}
