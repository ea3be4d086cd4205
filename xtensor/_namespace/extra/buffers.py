"""Bytes in and out: buffers, contiguous copies, and copies between devices."""

from typing import Any

import numpy as np

from xtensor import _native
from xtensor._namespace.array.conversion import as_array, asarray, refuse_mask
from xtensor._namespace.array.printing import host_values
from xtensor._namespace.common.arguments import require_option
from xtensor._namespace.common.defaults import default_float
from xtensor._namespace.common.types import ArrayLike, DeviceLike, DTypeLike
from xtensor._native import Array


def tobytes(self: Array) -> bytes:
    """The elements' bytes in row-major order."""
    # NumPy 2.3 cannot walk strides on more than 32 axes here.
    return bytes(host_values(ascontiguousarray(_native.as_constant(self))).tobytes())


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
        require_option("copyto", src)
        dst = asarray(dst, device="cpu", copy=False)
    if not isinstance(dst, Array):
        raise TypeError(f"copyto: the destination must be an array, not {type(dst).__name__}")
    if not isinstance(src, int | float | complex | list | tuple):
        src = asarray(src, device=dst.device)
    dst[...] = src
