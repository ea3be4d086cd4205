"""The Array's Python methods. Importing this completes the type, and connects it to the core."""

import math
import sys
from types import ModuleType
from typing import Any

from xtensor import _native
from xtensor._core.device import Device
from xtensor._namespace.array import export, pickling, printing
from xtensor._namespace.array.conversion import asarray, convert
from xtensor._namespace.array.printing import host_values
from xtensor._namespace.common import defaults
from xtensor._namespace.common.blocked_matmul import fallback_matmul
from xtensor._namespace.common.float64 import float64
from xtensor._namespace.common.limits import require_memory
from xtensor._namespace.common.shortcuts import Shortcut
from xtensor._namespace.common.types import ArrayLike, DeviceLike
from xtensor._namespace.standard import elementwise_functions, indexing
from xtensor._namespace.standard.sorting_functions import sort_in_library
from xtensor._native import Array, Primitive, reductions

_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")


def array_namespace(self: Array, /, *, api_version: str | None = None) -> ModuleType:
    """The `xtensor` module, which serves every version of the standard so far."""
    if api_version is not None and api_version not in _VERSIONS:
        raise ValueError(f"unknown Array API version {api_version!r}; the last is {_VERSIONS[-1]}")
    return sys.modules["xtensor"]


def is_called_by(package: str) -> bool:
    """Whether it is that package that has called the function that asks."""
    caller = sys._getframe(1).f_back
    return caller is not None and str(caller.f_globals.get("__name__")).startswith(f"{package}.")


class _UnseenByXarray:
    """A method that xarray does not find, so that it goes through `__array_function__`.

    For a namespace of the standard it refuses pointwise indexing and coordinates that are no
    numbers, and `d[[0, 1], [1, 2]] = 1` sets two cells in place of four.
    """

    def __init__(self, method: Any) -> None:
        self._method = method

    def __get__(self, x: Array | None, owner: type) -> Any:
        if is_called_by("xarray"):
            raise AttributeError(self._method.__name__)
        return self._method.__get__(x, owner)


def to_device(self: Array, device: DeviceLike, /, *, stream: object = None) -> Array:
    """This array if it is on that device, and else a copy there."""
    if stream is not None:
        raise ValueError(f"to_device: stream must be None, not {stream!r}")
    return convert(self, device=Device(device))


def deep_copy(self: Array, memo: object, /) -> Array:
    return self.copy()


@Shortcut("to_list", self=...)
def tolist(self: Array) -> Any:
    """The elements as nested lists of Python scalars."""
    require_memory("tolist", self.size or math.prod(self.shape[: self.shape.index(0)]), 8)
    return host_values(self).tolist()


def _scalar(x: Array, read: "Primitive[..., Any]" = _native.item) -> Any:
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
    return bool(reductions.any(self == value))


def _set_real(self: Array, value: ArrayLike) -> None:
    self.real[...] = value


def _set_imag(self: Array, value: ArrayLike) -> None:
    if self.dtype.kind != "c":
        raise TypeError(f"an array of dtype {self.dtype} has no imaginary part to set")
    self.imag[...] = value


_METHODS: dict[str, Any] = {
    "__array__": export.numpy_view,
    "__array_namespace__": array_namespace,
    "__ceil__": rounded_up,
    "__complex__": to_complex,
    "__contains__": contains,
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
    "to_device": to_device,
    "to_numpy": export.to_numpy,
    "tolist": tolist,
}
_PROPERTIES = {
    "__array_interface__": property(export.array_interface),
    "__cuda_array_interface__": property(export.cuda_array_interface),
    "real": property(elementwise_functions.real, _set_real),
    "imag": property(elementwise_functions.imag, _set_imag),
}


def add_members(members: dict[str, Any]) -> None:
    """Add functions and properties to Array. Pickles and tracebacks then name them as its own."""
    for name, member in members.items():
        if callable(member):
            member.__module__, member.__name__ = "xtensor", name
            member.__qualname__ = f"Array.{name}"
        setattr(Array, name, member)


add_members(_METHODS | _PROPERTIES)
Array.__array_namespace__ = _UnseenByXarray(array_namespace)  # type: ignore[assignment]
_native.set_callbacks(
    asarray,
    Device,
    indexing.get_advanced,
    indexing.set_advanced,
    fallback_matmul,
    sort_in_library,
    defaults.current,
    float64,
)
