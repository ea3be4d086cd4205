"""Questions about an array that need none of its elements, and so never export it."""

import math
from collections.abc import Callable
from numbers import Number
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._namespace.common.arguments import distinct_axes
from xtensor._namespace.common.defaults import CPU, default_float
from xtensor._namespace.common.types import DType, Shape
from xtensor._namespace.extra.strides import address_only_view
from xtensor._namespace.standard.data_types import float64
from xtensor._native import Array
from xtensor._numpy.calls import native
from xtensor._numpy.operands import is_held
from xtensor._numpy.results import is_fortran

__all__ = [
    "can_cast",
    "common_type",
    "iscomplexobj",
    "isfortran",
    "isrealobj",
    "isscalar",
    "iterable",
    "may_share_memory",
    "min_scalar_type",
    "ndim",
    "result_type",
    "shape",
    "shares_memory",
    "size",
]


def _stand_in(value: Any) -> Any:
    """`value` with a NumPy array of the same shape and dtype, and no memory, for each Array."""
    if isinstance(value, Array):
        return np.ndarray(value.shape, value.dtype, bytes(value.itemsize), 0, (0,) * value.ndim)
    if type(value) in (list, tuple) and _holds_arrays(value):
        return [_stand_in(item) for item in value]
    return value


def _holds_arrays(items: Any, depth: int = 0) -> bool:
    kinds = set(map(type, items))
    if any(issubclass(kind, Array) for kind in kinds):
        return True
    if depth == _native.MAX_DIMS or kinds.isdisjoint((list, tuple)):
        return False
    return any(type(item) in (list, tuple) and _holds_arrays(item, depth + 1) for item in items)


@native
def shape(a: Any) -> Shape:
    """The extent of each axis."""
    return a.shape if isinstance(a, Array) else np.shape(_stand_in(a))


@native
def ndim(a: Any) -> int:
    """The number of axes."""
    return a.ndim if isinstance(a, Array) else np.ndim(_stand_in(a))


@native
def size(a: Any, axis: int | tuple[int, ...] | None = None) -> int:
    """The number of elements, in all or along these axes."""
    if not isinstance(a, Array):
        return np.size(_stand_in(a), axis)
    if axis is None:
        return a.size
    return math.prod([a.shape[i] for i in distinct_axes("size", axis, a.ndim)])


def _dtype_if_array(value: Any) -> Any:
    return value.dtype if isinstance(value, Array) else value


@native
def result_type(*arrays_and_dtypes: Any) -> DType:
    """The dtype that arrays, dtypes and scalars promote to. Python's numbers give only a kind."""
    given = tuple(map(_dtype_if_array, arrays_and_dtypes))
    found = np.result_type(*given)
    if default_float() is float64 or found.kind not in "fc" or not is_held(found):
        return found
    # As for a result, which keeps NumPy's dtype if it comes from numbers alone.
    typed = [x if isinstance(x, Number | np.generic) else np.result_type(x) for x in given]
    return _native.result_type(typed) if any(isinstance(x, np.dtype) for x in typed) else found


@native
def can_cast(from_: Any, to: Any, casting: Any = "safe") -> bool:
    """Whether the rule `casting` allows a cast from a dtype, or from that of an array."""
    return np.can_cast(_dtype_if_array(from_), to, casting)


@native
def common_type(*arrays: Any) -> Any:
    """The floating scalar type that holds all these arrays. Integers count as float64."""
    return np.common_type(*map(_stand_in, arrays))


@native
def min_scalar_type(a: Any, /) -> DType:
    """The smallest dtype of its kind that holds a number, which is read. An array keeps its own."""
    if not isinstance(a, Array):
        return np.min_scalar_type(_stand_in(a))
    return a.dtype if a.ndim else np.min_scalar_type(np.array(a.item(), a.dtype))


@native
def iscomplexobj(x: Any) -> bool:
    """Whether the dtype is complex, whatever the imaginary parts are."""
    return x.dtype.kind == "c" if isinstance(x, Array) else np.iscomplexobj(_stand_in(x))


@native
def isrealobj(x: Any) -> bool:
    """Whether the dtype is not complex."""
    return not iscomplexobj(x)


@native
def isfortran(a: Any) -> bool:
    """Whether the elements lie in column-major order, and not also in row-major order."""
    return is_fortran(a) and not a.is_contiguous if isinstance(a, Array) else np.isfortran(a)


@native
def isscalar(element: Any) -> bool:
    """Whether this is a number, a string, or an Array that acts as a scalar."""
    return _native.is_scalar(element) if isinstance(element, Array) else np.isscalar(element)


@native
def iterable(y: Any) -> bool:
    """Whether a loop can run over this."""
    return y.ndim > 0 if isinstance(y, Array) else np.iterable(y)


def _is_alone(x: Any) -> bool:
    """Whether nothing else can reach the memory of an Array that `fuse` has yet to compute."""
    if not (isinstance(x, Array) and _native.is_pending(x)):
        return False
    return _native.arrays_on_storage(x) == 1 and not _native.is_shared(x)


def _overlap(test: Callable[..., bool], a: Any, b: Any, max_work: Any) -> bool:
    """Ask NumPy about the addresses alone, which may be a GPU's."""
    if a is not b and (_is_alone(a) or _is_alone(b)):
        return False
    places = [x.device if isinstance(x, Array) else CPU for x in (a, b)]
    a, b = (address_only_view(x) if isinstance(x, Array) else _stand_in(x) for x in (a, b))
    return places[0] is places[1] and test(a, b, max_work)


@native
def may_share_memory(a: Any, b: Any, /, max_work: int | None = 0) -> bool:
    """Whether the ranges of addresses of two arrays overlap. A larger `max_work` looks closer."""
    return _overlap(np.may_share_memory, a, b, max_work)


@native
def shares_memory(a: Any, b: Any, /, max_work: int | None = -1) -> bool:
    """Whether some byte belongs to both arrays. `max_work` limits the search, but -1 does not."""
    return _overlap(np.shares_memory, a, b, max_work)
