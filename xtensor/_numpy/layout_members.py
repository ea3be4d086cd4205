"""The Array's methods that change its shape, dtype or order, with NumPy's arguments.

xtensor itself uses their plain forms, so they are installed at import.
"""

from inspect import isclass
from operator import methodcaller
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._namespace.array.conversion import convert
from xtensor._namespace.common.shortcuts import Shortcut
from xtensor._namespace.common.types import DTypeLike
from xtensor._namespace.extra import buffers, strides
from xtensor._native import Array, ops
from xtensor._numpy.array_class import ndarray
from xtensor._numpy.callers import caller_follows_numpy
from xtensor._numpy.calls import in_numpy
from xtensor._numpy.casting import cast, require_cast
from xtensor._numpy.operands import Declined, held_dtype
from xtensor._numpy.results import axis_order, copied, is_fortran, order_letter


def method_in_numpy(x: Array, name: str, *args: Any, **options: Any) -> Any:
    """NumPy's method of this name, on the same memory."""

    def method(view: Any, *args: Any, **options: Any) -> Any:
        return methodcaller(name, *args, **options)(view)

    method.__name__ = f"ndarray.{name}"
    return in_numpy(method, (x, *args), options)


@Shortcut("cast", self=..., dtype=...)
def astype(
    self: Array,
    dtype: DTypeLike,
    order: Any = "K",
    casting: Any = "unsafe",
    subok: bool = True,
    copy: bool = True,
) -> Array:
    """The elements cast to a dtype. Without `copy`, this array if it has that dtype and order.

    For a dtype that no Array has, such as `str`, the result is NumPy's array.
    """
    try:
        wanted = held_dtype(dtype)
        if casting == "same_value":
            raise Declined
    except Declined:
        result: Array = method_in_numpy(self, "astype", dtype, order, casting, subok, copy)
        return result
    if casting != "unsafe":
        require_cast(self.dtype, wanted, casting)
    follows = self.dtype.kind == "c" and caller_follows_numpy()
    result = cast(self, wanted) if follows else convert(self, wanted)
    is_ordered = order == "K" or _in_order(result, order_letter(order, "K")).is_contiguous
    return result if is_ordered and not (copy and result is self) else copied(result, order)


@Shortcut("copy", self=...)
def copy(self: Array, order: Any = "C") -> Array:
    """A writable copy, by default in row-major order."""
    if order == "C":
        return _native.reshape(self, shape=self.shape, copy=True)
    return copied(self, order_letter(order))


def _in_order(x: Array, order: Any) -> Array:
    """A view whose row-major order is that order of `x`."""
    return _native.permute_dims(x, axes=axis_order(x, order_letter(order)))


@Shortcut(_native.reshape, self=..., shape=...)
def reshape(self: Array, *shape: Any, order: Any = "C", copy: bool | None = None) -> Array:
    """The function `reshape`. The extents may also be separate arguments."""
    if not shape:
        raise TypeError("reshape: needs a shape")
    extents = shape[0] if len(shape) == 1 else shape
    if order != "C":
        letter = order_letter(order)
        if letter == "K":
            raise ValueError("order 'K' is not permitted for reshaping")
        if letter == "F" or (letter == "A" and is_fortran(self) and not self.is_contiguous):
            return reshape(self.T, np.atleast_1d(extents)[::-1].tolist(), copy=copy).T
    return _native.reshape(self, shape=self.shape if extents is None else extents, copy=copy)


@Shortcut("transpose", self=...)
def transpose(self: Array, *axes: Any) -> Array:
    """`permute_dims`, by default in reverse. The axes may also be separate arguments."""
    if not axes or axes[0] is None:
        return self.T
    return _native.permute_dims(self, axes=axes[0] if len(axes) == 1 else axes)


@Shortcut("flatten", self=...)
def flatten(self: Array, order: Any = "C") -> Array:
    """A copy of the elements as a vector, by default in row-major order."""
    x = self if order == "C" else _in_order(self, order)
    return _native.reshape(x, shape=x.size, copy=True)


@Shortcut("ravel", self=...)
def ravel(self: Array, order: Any = "C") -> Array:
    """The elements as a contiguous vector: a view if they lie in that order, and else a copy."""
    x = self if order == "C" else _in_order(self, order)
    return _native.reshape(x, shape=x.size, copy=not x.is_contiguous)


def conj(self: Array) -> Array:
    """The function `conj`. In a program for NumPy, a real array is its own conjugate."""
    if self.dtype.kind == "c":
        return ops.conj(self)
    return self if caller_follows_numpy() else self.copy()


def view(self: Array, dtype: Any = None, type: Any = None) -> Array:
    """The same bytes as another dtype, without a copy.

    If the items differ in size, the last axis must be contiguous, and its extent changes. For a
    dtype that no Array has, or a subclass of NumPy's array, the result is NumPy's.
    """
    if type is None and isclass(dtype) and issubclass(dtype, ndarray):
        dtype, type = None, dtype
    if not (type is None or isclass(type)):  # NumPy cannot say so of an array that it cannot read
        raise ValueError("Type must be a sub-type of ndarray type")
    try:
        if type not in (None, ndarray, Array):
            raise Declined
        return self[...] if dtype is None else strides.view(self, held_dtype(dtype))
    except Declined:
        given = {"dtype": dtype} if dtype is not None else {}
        result: Array = method_in_numpy(self, "view", **given, type=type or np.ndarray)
        return result


@Shortcut("to_bytes", self=...)
def tobytes(self: Array, order: Any = "C") -> bytes:
    """The elements' bytes, by default in row-major order."""
    return buffers.tobytes(self if order_letter(order) in "CK" else _in_order(self, order))


def item(self: Array, *position: Any) -> Any:
    """The only element, or the one at a flat or a full position, as a Python scalar."""
    if not position:
        return _native.item(self)
    key = position[0] if isinstance(position[0], tuple) else position
    if len(key) == 1:
        return _native.item(self.flat[key[0]])
    if len(key) != self.ndim:
        raise ValueError("incorrect number of indices for array")
    return _native.item(self[key])


def set_shape(self: Array, shape: Any) -> None:
    reshaped = _native.reshape(self, shape=shape)
    if self.size and _native.root(reshaped) is not _native.root(self):
        raise AttributeError(
            "Incompatible shape for in-place modification. Use `.reshape()` to make a copy with "
            "the desired shape."
        )
    _native.take_layout(self, reshaped)


def set_dtype(self: Array, dtype: Any) -> None:
    _native.take_layout(self, strides.view(self, dtype))


MEMBERS = {
    "__copy__": copy,
    **{m.__name__: m for m in (astype, copy, reshape, transpose, flatten, ravel, conj, view)},
    **{m.__name__: m for m in (tobytes, item)},
    "_set_shape": set_shape,
    "_set_dtype": set_dtype,
}
