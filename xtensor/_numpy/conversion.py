"""Arrays from other objects, and copies."""

from enum import Enum
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._namespace.array.conversion import convert
from xtensor._namespace.common.conditions import holds_everywhere
from xtensor._namespace.common.limits import NESTING
from xtensor._namespace.common.types import PYTHON_SCALARS, DeviceLike, DType
from xtensor._native import Array, ops, plain_array
from xtensor._numpy.calls import native
from xtensor._numpy.casting import cast, require_cast
from xtensor._numpy.operands import (
    Declined,
    destination,
    from_values,
    held_dtype,
    movable,
    operand,
    optional_dtype,
)
from xtensor._numpy.results import copied, is_fortran, order_letter

__all__ = [
    "array",
    "asanyarray",
    "asarray",
    "asarray_chkfinite",
    "ascontiguousarray",
    "asfortranarray",
    "astype",
    "copy",
    "copyto",
]

_NEEDS_A_COPY = "Unable to avoid copy while creating an array as requested"
_COPY_MODES = {"ALWAYS": True, "NEVER": False, "IF_NEEDED": None}


def _has_order(x: Array, order: str) -> bool:
    return order in "KA" or (x.is_contiguous if order == "C" else is_fortran(x))


def _copy_mode(copy: Any) -> bool | None:
    if isinstance(copy, str):
        raise ValueError("strings are not allowed for 'copy' keyword. Use True/False/None instead.")
    if isinstance(copy, Enum):
        return _COPY_MODES[copy.name]
    return None if copy is None else bool(copy)


def _converted(
    value: Any,
    dtype: Any,
    order: Any,
    copy: Any,
    device: DeviceLike | None = None,
    like: Any = None,
) -> Array:
    if like is not None and not isinstance(like, Array):
        raise Declined
    wanted: DType | None = optional_dtype(dtype)
    order, copy = order_letter(order, "K"), _copy_mode(copy)
    device = like.device if device is None and like is not None else device
    if isinstance(value, NESTING) or type(value) in PYTHON_SCALARS or isinstance(value, np.generic):
        if copy is False:
            raise ValueError(_NEEDS_A_COPY)
        x, source = from_values(value, device, wanted), None
    else:
        source = movable(value, device)
        x = convert(cast(source, wanted), device=device)
        if isinstance(value, np.ndarray) and _native.lender(source) is not value:
            source = None
    if (x is source and (copy or _native.is_scalar(x))) or not _has_order(x, order):
        x = copied(x, order)
    if copy is False and x is not source:
        raise ValueError(_NEEDS_A_COPY)
    return _native.set_scalar(x, False)


def _with_dimensions(x: Array, least: int) -> Array:
    if least > _native.MAX_DIMS:
        raise ValueError(f"ndmin must be <= ndmax ({_native.MAX_DIMS})")
    return x[(None,) * (least - x.ndim)] if x.ndim < least else x


@native
def array(
    object: Any,
    dtype: Any = None,
    *,
    copy: Any = True,
    order: Any = "K",
    subok: bool = False,
    ndmin: int = 0,
    ndmax: int | None = None,
    like: Any = None,
) -> Array:
    """An array of these values, by default a copy."""
    if type(object) is list and dtype is like is ndmax is None and copy is True and order == "K":
        x = plain_array(object, None)
        if x is not None:
            return _with_dimensions(x, ndmin) if ndmin else x
    if ndmax is not None:
        raise Declined  # it is for arrays of objects
    return _with_dimensions(_converted(object, dtype, order, copy, None, like), ndmin)


@native
def asarray(
    a: Any,
    dtype: Any = None,
    order: Any = None,
    *,
    device: DeviceLike | None = None,
    copy: Any = None,
    like: Any = None,
) -> Array:
    """`a` itself if it is such an array, and else the least conversion that makes it one."""
    if dtype is order is device is copy is like is None:
        x = plain_array(a, None)
        if x is not None and not _native.is_scalar(x):
            return x
    return _converted(a, dtype, order, copy, device, like)


@native
def asanyarray(
    a: Any,
    dtype: Any = None,
    order: Any = None,
    *,
    device: DeviceLike | None = None,
    copy: Any = None,
    like: Any = None,
) -> Array:
    """`asarray`, except that subclasses of NumPy's array stay what they are."""
    return _converted(a, dtype, order, copy, device, like)


@native
def ascontiguousarray(a: Any, dtype: Any = None, *, like: Any = None) -> Array:
    """`asarray` in row-major order, with at least one axis."""
    return _with_dimensions(_converted(a, dtype, "C", None, None, like), 1)


@native
def asfortranarray(a: Any, dtype: Any = None, *, like: Any = None) -> Array:
    """`asarray` in column-major order, with at least one axis."""
    return _with_dimensions(_converted(a, dtype, "F", None, None, like), 1)


@native
def asarray_chkfinite(a: Any, dtype: Any = None, order: Any = None) -> Array:
    """`asarray`, with a ValueError for an infinity or a NaN."""
    x = operand(_converted(a, dtype, order, None))
    if not holds_everywhere(ops.isfinite(x)):
        raise ValueError("array must not contain infs or NaNs")
    return x


@native
def astype(x: Any, dtype: Any, /, *, copy: bool = True, device: DeviceLike | None = None) -> Array:
    """The elements cast to a dtype. Without `copy`, `x` itself if it has that one."""
    if not isinstance(x, Array | np.ndarray | np.generic):
        raise TypeError(f"Input should be a NumPy array or scalar. It is a {type(x)} instead.")
    source = movable(x)
    result = convert(cast(source, held_dtype(dtype)), device=device)
    return copied(result) if copy and result is source else result


@native
def copy(a: Any, order: Any = "K", subok: bool = False) -> Array:
    """A copy, by default with the axes in the same order in memory."""
    return _converted(a, None, order, True)


@native
def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    """Write `src`, broadcast, to the elements of `dst` at which `where` is true."""
    target = destination(dst)
    if type(src) in PYTHON_SCALARS and np.result_type(target.dtype, src) == target.dtype:
        source = from_values(src, target.device, target.dtype)
        if casting in ("no", "equiv"):
            require_cast(np.dtype(type(src)), target.dtype, casting)
    else:
        source = convert(movable(src, target.device), device=target.device)
    mask = None if where is True else movable(where, target.device)
    if mask is not None and hasattr(where, "dtype"):
        require_cast(mask.dtype, np.dtype(bool), "safe")
    source = cast(source, target.dtype, casting)
    if mask is not None:
        while source.ndim > target.ndim and source.shape[0] == 1:
            source = source[0, ...]
        source = ops.where(_native.broadcast_to(mask, shape=target.shape), source, target)
    _native.assign(target, source)
