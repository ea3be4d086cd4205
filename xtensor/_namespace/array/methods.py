"""The Array's Python methods. Importing this completes the type, and connects it to the core."""

import math
import sys
from types import ModuleType
from typing import Any

from xtensor import _native
from xtensor._core.device import Device
from xtensor._namespace.array import (
    export,
    numpy_dispatch,
    pickling,
    printing,
    shorthands,
    tracking,
)
from xtensor._namespace.array.conversion import asarray, convert
from xtensor._namespace.common import defaults
from xtensor._namespace.common.blocked_matmul import other_matmul
from xtensor._namespace.common.float64 import float64
from xtensor._namespace.common.limits import require_room
from xtensor._namespace.common.types import ArrayLike, DeviceLike
from xtensor._namespace.extra import buffers, strides
from xtensor._namespace.standard import indexing
from xtensor._native import Array, Primitive

_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")

read_list = Primitive("tolist", lambda x: printing.host_values(x).tolist())


def array_namespace(self: Array, /, *, api_version: str | None = None) -> ModuleType:
    """The `xtensor` module, which serves every version of the standard so far."""
    if api_version is not None and api_version not in _VERSIONS:
        raise ValueError(f"unknown Array API version {api_version!r}; the last is {_VERSIONS[-1]}")
    return sys.modules["xtensor"]


def to_device(self: Array, device: DeviceLike, /, *, stream: object = None) -> Array:
    """This array if it is on that device, and else a copy there."""
    if stream is not None:
        raise ValueError(f"to_device: stream must be None, not {stream!r}")
    return convert(self, None, Device(device), None)


def copy(self: Array) -> Array:
    """A writable, row-major copy."""
    return _native.reshape(self, self.shape, True)


def deep_copy(self: Array, memo: object, /) -> Array:
    if not self.is_leaf:
        raise RuntimeError("an array with a recorded history has no deep copy; detach it first")
    result = copy(self.detach())
    if self.requires_grad:
        result.requires_grad = True
    return result


def item(self: Array) -> Any:
    """The only element, as a Python scalar."""
    return _native.item(self)


def tolist(self: Array) -> Any:
    """The elements as nested lists of Python scalars."""
    require_room("tolist", self.size or math.prod(self.shape[: self.shape.index(0)]), 8)
    return read_list(self)


def _scalar(x: Array, read: "Primitive[Any]" = _native.item) -> Any:
    if x.ndim:
        raise TypeError(f"only a 0-d array converts to a Python scalar, but the shape is {x.shape}")
    return read(x)


def to_complex(self: Array) -> complex:
    return complex(_scalar(self, _native.implicit_item))


def rounded(self: Array, ndigits: int | None = None, /) -> Any:
    return round(_scalar(self), ndigits)


def truncated(self: Array) -> Any:
    return math.trunc(_scalar(self))


def rounded_down(self: Array) -> Any:
    return math.floor(_scalar(self))


def rounded_up(self: Array) -> Any:
    return math.ceil(_scalar(self))


def contains(self: Array, value: ArrayLike, /) -> bool:
    return bool(_native.any(self == value, None, False))


_METHODS: dict[str, Any] = {
    "__array__": export.numpy_view,
    "__array_function__": numpy_dispatch.apply_function,
    "__array_namespace__": array_namespace,
    "__array_ufunc__": numpy_dispatch.apply_ufunc,
    "__ceil__": rounded_up,
    "__complex__": to_complex,
    "__contains__": contains,
    "__copy__": copy,
    "__deepcopy__": deep_copy,
    "__dlpack__": export.to_dlpack,
    "__dlpack_device__": export.dlpack_location,
    "__floor__": rounded_down,
    "__format__": printing.formatted,
    "__reduce_ex__": pickling.reduce_for_pickle,
    "__repr__": printing.represent,
    "__round__": rounded,
    "__str__": printing.to_text,
    "__trunc__": truncated,
    "copy": copy,
    "item": item,
    "to_device": to_device,
    "to_numpy": export.to_numpy,
    "tobytes": buffers.tobytes,
    "tolist": tolist,
    "view": strides.view,
    **{method.__name__: method for method in (*shorthands.METHODS, *tracking.METHODS)},
}
_PROPERTIES = {
    "__array_interface__": property(export.array_interface),
    "__cuda_array_interface__": property(export.cuda_array_interface),
    **shorthands.PROPERTIES,
    **tracking.PROPERTIES,
}
for _name, _method in _METHODS.items():
    _method.__name__, _method.__qualname__ = _name, f"Array.{_name}"
    setattr(Array, _name, _method)
for _name, _property in _PROPERTIES.items():
    setattr(Array, _name, _property)

_native.set_callbacks(
    asarray,
    Device,
    indexing.get_advanced,
    indexing.set_advanced,
    other_matmul,
    defaults.current,
    float64,
)
