"""Handing an Array's memory to other libraries."""

from typing import Any

import numpy as np

from xtensor import _native
from xtensor._core.device import all_devices
from xtensor._namespace.conversion import convert
from xtensor._namespace.types import DTypeLike
from xtensor._native import Array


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
    device = self.device
    if dl_device is not None:
        matches = [known for known in all_devices() if known._dlpack == tuple(dl_device)]
        if not matches:
            raise BufferError(f"__dlpack__: cannot export to the DLPack device {dl_device}")
        device = matches[0]
    x = convert(self, None, device, copy)
    device._runtime.export_to_stream(stream)
    exported = _native.export(x)
    versioned = max_version is not None and max_version[0] >= 1
    return _native.to_capsule(exported, versioned, x is not self)


def dlpack_device(self: Array, /) -> tuple[int, int]:
    """The DLPack device type and index."""
    return self.device._dlpack


def to_numpy(self: Array, dtype: DTypeLike | None = None, copy: bool | None = None) -> Any:
    """A NumPy array on this array's memory, or a copy where that is asked for or needed."""
    if self.device != "cpu":
        raise TypeError(f'NumPy cannot read an array on {self.device}; use x.to_device("cpu")')
    return np.asarray(self.device._runtime.view(_native.export(self)), dtype=dtype, copy=copy)
