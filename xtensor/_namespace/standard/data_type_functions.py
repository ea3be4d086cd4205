"""Casting, promotion and the properties of dtypes."""

from importlib import import_module
from typing import NamedTuple

import numpy as np

from xtensor import _native
from xtensor._namespace.array.conversion import before_cast, convert
from xtensor._namespace.common.dtypes import is_float8, is_floating
from xtensor._namespace.common.types import ArrayLike, DeviceLike, DType, DTypeLike
from xtensor._native import Array

# As NumPy's kind codes, in which bfloat16 and all float8 types but e5m2 are a "V".
_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "fV",
    "complex floating": "c",
    "numeric": "iufVc",
}


class FloatInfo(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


class IntegerInfo(NamedTuple):
    bits: int
    max: int
    min: int
    dtype: DType


def _dtype_of(value: object) -> DType:
    return _native.as_dtype(value.dtype if isinstance(value, Array | np.ndarray) else value)


def astype(
    x: ArrayLike, dtype: DTypeLike, /, *, copy: bool = True, device: DeviceLike | None = None
) -> Array:
    """Cast to `dtype`. With `copy=False`, an array that needs no change is returned itself.

    Floats are truncated to integers. A complex array casts only to complex or bool.
    """
    return convert(before_cast(x, dtype), _native.as_dtype(dtype), device=device, copy=copy or None)


def can_cast(from_: DTypeLike | Array, to: DTypeLike, /) -> bool:
    """Whether promotion of the two dtypes gives `to`. A float8 type promotes only with itself."""
    source, target = _dtype_of(from_), _native.as_dtype(to)
    if is_float8(source) or is_float8(target):
        return source == target
    return _native.common_dtype((source, target)) == target


def finfo(type: DTypeLike | Array, /) -> FloatInfo:
    """The limits of a floating dtype; of a complex one, those of each part."""
    dtype = _dtype_of(type)
    if not is_floating(dtype):
        raise ValueError(f"finfo: {dtype} is not a floating dtype")
    info = (np if issubclass(dtype.type, np.inexact) else import_module("ml_dtypes")).finfo(dtype)
    limits = map(float, (info.eps, info.max, info.min, info.smallest_normal))
    return FloatInfo._make((info.bits, *limits, _native.as_dtype(info.dtype)))


def iinfo(type: DTypeLike | Array, /) -> IntegerInfo:
    """The limits of an integer dtype."""
    dtype = _dtype_of(type)
    if dtype.kind not in "iu":
        raise ValueError(f"iinfo: {dtype} is not an integer dtype")
    info = np.iinfo(dtype)
    return IntegerInfo(info.bits, info.max, info.min, dtype)


def isdtype(dtype: DTypeLike, kind: DTypeLike | tuple[DTypeLike, ...]) -> bool:
    """Whether `dtype` is `kind`: a dtype, a name such as "real floating", or any of a tuple."""
    dtype = _native.as_dtype(dtype)
    if isinstance(kind, tuple):
        return True in [isdtype(dtype, one) for one in kind]  # a list, so that all are checked
    if not isinstance(kind, str):
        return dtype == _native.as_dtype(kind)
    if kind not in _KINDS:
        raise ValueError(f"isdtype: unknown kind {kind!r}; the kinds are: {', '.join(_KINDS)}")
    return dtype.kind in _KINDS[kind]


def result_type(*arrays_and_dtypes: ArrayLike | DTypeLike) -> DType:
    """The dtype that arrays, dtypes and scalars promote to. Python scalars give only a kind."""
    return _native.result_type(arrays_and_dtypes)
