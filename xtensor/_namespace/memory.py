"""Bytes in and out: buffers, copies between devices, and pickles."""

import math
import pickle
import sys
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._namespace.arguments import require_untracked
from xtensor._namespace.conversion import as_array, asarray, refuse_mask
from xtensor._namespace.indexing import take
from xtensor._namespace.printing import host_values
from xtensor._namespace.settings import default_float
from xtensor._namespace.types import ArrayLike, DeviceLike, DTypeLike, Shape
from xtensor._native import Array, Primitive

_PICKLE_FORMAT = 1

# NumPy 2.3 cannot walk strides on more than 32 axes here.
read_bytes = Primitive("tobytes", lambda x: bytes(host_values(ascontiguousarray(x)).tobytes()))


def tobytes(self: Array) -> bytes:
    """The elements' bytes in row-major order."""
    return read_bytes(self)


def frombuffer(
    buffer: Any,
    /,
    dtype: DTypeLike | None = None,
    count: int = -1,
    offset: int = 0,
    *,
    device: DeviceLike | None = None,
) -> Array:
    """A vector of `count` elements, by default all, that starts `offset` bytes into a buffer.

    On the CPU it shares the buffer's memory, unless `dtype` names the other byte order.
    """
    refuse_mask(buffer)
    if dtype is None:
        dtype = default_float()
    stored = np.dtype(dtype) if str(dtype).startswith(("<", ">")) else _native.as_dtype(dtype)
    return asarray(np.frombuffer(buffer, stored, count, offset), device=device)


def ascontiguousarray(x: ArrayLike, /, dtype: DTypeLike | None = None) -> Array:
    """`x` itself if its elements lie in row-major order without gaps, and else such a copy."""
    x = as_array(x) if dtype is None else asarray(x, dtype=dtype)
    return x if x.is_contiguous else x.copy()


def copyto(dst: Array | np.ndarray[Any, Any], src: ArrayLike, /) -> None:
    """Write `src`, broadcast and cast, into `dst`. The two may be on different devices."""
    if isinstance(dst, np.ndarray):
        require_untracked("copyto", src)
        dst = asarray(dst, device="cpu", copy=False)
    if not isinstance(dst, Array):
        raise TypeError(f"copyto: the destination must be an array, not {type(dst).__name__}")
    if not isinstance(src, int | float | complex | list | tuple):
        src = asarray(src, device=dst.device)
    dst[...] = src


def reduce_for_pickle(self: Array, protocol: int, /) -> tuple[Any, ...]:
    if _native.is_scalar(self):
        return take, (asarray(self, copy=False), 0)  # the stored form is always an array
    data: object
    if protocol >= 5 or self.requires_grad:  # an export, which a tracked array refuses
        raw = np.asarray(ascontiguousarray(self.to_device("cpu"))).reshape(-1).view(np.uint8)
        data = pickle.PickleBuffer(raw.data)
    else:
        data = self.tobytes()
    layout = self.dtype.name, sys.byteorder, self.shape, str(self.device)
    return _unpickle, (_PICKLE_FORMAT, type(self), data, *layout), _attributes(self)


def _attributes(x: Array) -> object:
    return None if type(x) is Array else x.__getstate__()


def _unpickle(version: int, *contents: Any) -> Array:
    if version != _PICKLE_FORMAT:
        raise pickle.UnpicklingError(f"this array has format {version}; upgrade xtensor to read it")
    return _from_format_1(*contents)


# Pickles name this function, so they must find it in a place that never moves.
_unpickle.__module__ = "xtensor"


def _from_format_1(
    cls: type[Array], data: Any, name: str, byteorder: str, shape: Shape, device: str
) -> Array:
    dtype = _native.as_dtype(name)
    raw = np.frombuffer(data, np.uint8)
    if raw.size != math.prod(shape) * dtype.itemsize:
        raise pickle.UnpicklingError(f"{raw.size} bytes are no {name} array of shape {shape}")
    values = raw.view(dtype).reshape(shape)
    if byteorder != sys.byteorder:
        values = values.byteswap()
    x = asarray(values, device=device, copy=None if values.flags.writeable else True)
    return x if cls is Array else Array.__new__(cls, x)
