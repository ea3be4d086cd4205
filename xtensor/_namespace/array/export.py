"""Handing an Array's memory to other libraries."""

import sys
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._core.device import dlpack_device
from xtensor._namespace.array.conversion import convert
from xtensor._namespace.common.types import DTypeLike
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
    x = convert(self, device=device, copy=copy)
    # PyTorch would abort the process, and nothing in its request tells it from other consumers.
    if _is_reversed(x) and sys._getframe(1).f_globals.get("__name__") == "torch.utils.dlpack":
        raise BufferError(f"PyTorch cannot take the negative strides {x.strides}; pass x.copy()")
    exported = _native.export(x)  # first, as it issues any work that `fuse` has put off
    # A copy on the host is complete by now, whatever stream the consumer names for the source.
    if device != "cpu" or self.device == "cpu":
        device._runtime.export_to_stream(stream)
    versioned = max_version is not None and max_version[0] >= 1
    return _native.to_capsule(exported, versioned, x is not self)


def _is_reversed(x: Array) -> bool:
    """Whether some axis with more than one element has a negative stride."""
    strides = x.strides
    if not strides or min(strides) >= 0 or not x.size:
        return False
    return any(stride < 0 and extent > 1 for extent, stride in zip(x.shape, strides, strict=True))


def dlpack_location(self: Array, /) -> tuple[int, int]:
    """The DLPack device type and index."""
    return self.device._dlpack


def numpy_view(self: Array, dtype: DTypeLike | None = None, copy: bool | None = None) -> Any:
    """A NumPy array on this array's memory, or a copy where that is asked for or needed."""
    if self.device != "cpu":
        # cupy.asarray ends here too, for the dtypes that have no __cuda_array_interface__.
        raise TypeError(
            f'NumPy cannot read an array on {self.device}; use x.to_device("cpu"), or from_dlpack '
            "to hand it to another library on that device"
        )
    return np.asarray(self.device._runtime.view(_native.export(self)), dtype=dtype, copy=copy)


def to_numpy(self: Array) -> Any:
    """A NumPy array: on this array's memory on the CPU, and a copy from another device."""
    return numpy_view(convert(self, device="cpu"))


def array_interface(self: Array) -> dict[str, Any]:
    """Version 3 of NumPy's array interface, on the CPU and for the dtypes that it can name."""
    if self.device != "cpu" or self.dtype.isbuiltin == _USER_DEFINED:
        raise AttributeError(f"{self.dtype} data on {self.device} has no __array_interface__")
    try:
        return _by_address(self)
    except BufferError as refusal:  # `hasattr` must answer, not raise
        raise AttributeError(f"no __array_interface__: {refusal}") from None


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
    interface = _by_address(self)
    interface["stream"] = self.device._runtime.current_stream()
    return interface if self.size else interface | {"data": (0, interface["data"][1])}


def _by_address(self: Array) -> dict[str, Any]:
    x = _native.export(self)
    _native.set_shared(x, True)  # permanently: nothing tells when the address goes out of use
    return {
        "version": 3,
        "shape": x.shape,
        "typestr": x.dtype.str,
        "strides": None if x.is_contiguous else x.strides,
        "data": (x.data_ptr, _native.is_readonly(x)),
    }
