"""Handing an Array's memory to other libraries."""

from typing import Any

import numpy as np

from xtensor import _native
from xtensor._core.device import dlpack_device
from xtensor._namespace.conversion import convert
from xtensor._namespace.types import DTypeLike
from xtensor._native import Array

_PAIR_OR_NONE = (tuple, type(None))
_USER_DEFINED = 2  # NumPy's `isbuiltin` for the types of ml_dtypes


def to_dlpack(
    self: Array,
    /,
    *,
    stream: object = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """A DLPack capsule on this array's memory: versioned if `max_version` is at least (1, 0)."""
    if not (isinstance(max_version, _PAIR_OR_NONE) and isinstance(dl_device, _PAIR_OR_NONE)):
        raise TypeError("__dlpack__: max_version and dl_device must be tuples or None")
    device = self.device if dl_device is None else dlpack_device(dl_device)
    if device is None:
        raise BufferError(f"__dlpack__: cannot export to the DLPack device {dl_device}")
    x = convert(self, None, device, copy)
    # A copy on the host is complete by now, whatever stream the consumer names for the source.
    if device != "cpu" or self.device == "cpu":
        device._runtime.export_to_stream(stream)
    exported = _native.export(x)
    versioned = max_version is not None and max_version[0] >= 1
    return _native.to_capsule(exported, versioned, x is not self)


def dlpack_location(self: Array, /) -> tuple[int, int]:
    """The DLPack device type and index."""
    return self.device._dlpack


def to_numpy(self: Array, dtype: DTypeLike | None = None, copy: bool | None = None) -> Any:
    """A NumPy array on this array's memory, or a copy where that is asked for or needed."""
    if self.device != "cpu":
        # cupy.asarray ends here too, for the dtypes that have no __cuda_array_interface__.
        raise TypeError(
            f'NumPy cannot read an array on {self.device}; use x.to_device("cpu"), or from_dlpack '
            "to hand it to another library on that device"
        )
    return np.asarray(self.device._runtime.view(_native.export(self)), dtype=dtype, copy=copy)


def cuda_array_interface(self: Array) -> dict[str, Any]:
    """Version 3 of the CUDA Array Interface.

    Arrays on other devices do not have it. Nor do those of bfloat16 or float8, which consumers
    would take for raw bytes.
    """
    if self.device.type != "cuda":
        raise AttributeError(f"an array on {self.device} has no __cuda_array_interface__")
    if self.dtype.isbuiltin == _USER_DEFINED:
        raise AttributeError(
            f"__cuda_array_interface__ has no typestr for {self.dtype}; use from_dlpack"
        )
    x = _native.export(self)
    _native.set_shared(x, True)  # for good, as nothing tells when an address is no longer used
    return {
        "version": 3,
        "shape": x.shape,
        "typestr": x.dtype.str,
        "strides": None if x.is_contiguous else x.strides,
        "data": (x.data_ptr if x.size else 0, _native.is_readonly(x)),
        "stream": x.device._runtime.current_stream(),
    }
