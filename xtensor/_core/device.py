"""Devices, and what a back end supplies in Python."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Protocol

from xtensor._native import Array, register_device

DLPACK_CPU = 1


class Runtime(Protocol):
    """A device's array library, which factorises, transforms and sorts, and its streams."""

    module: Any

    def view(self, x: Array) -> Any:
        """The library's array on x's memory. This is no export, so it must not be kept."""

    def adopt(self, result: Any) -> Array:
        """An Array on the memory of a result that nothing else refers to."""

    def calling(self) -> AbstractContextManager[object]:
        """The context of every call into the library."""

    def import_stream(self) -> int | None:
        """The `stream` to pass to a producer's `__dlpack__`."""

    def export_to_stream(self, stream: object) -> None:
        """Make a consumer's stream wait for the work queued so far."""


class Device:
    """A place where arrays live. `Device("cpu")` is the one object for that device."""

    __slots__ = ("_dlpack", "_name", "_runtime")
    __module__ = "xtensor"
    _name: str
    _dlpack: tuple[int, int]
    _runtime: Runtime

    def __new__(cls, name: str | Device, /) -> Device:
        if isinstance(name, Device):
            return name
        if not isinstance(name, str):
            raise TypeError(f"expected a Device or its name, not {type(name).__name__}")
        if name not in _devices:
            raise ValueError(f"unknown device {name!r}; the devices are: {', '.join(_devices)}")
        return _devices[name]

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, str) and other == self._name)

    def __hash__(self) -> int:
        return hash(self._name)

    def __reduce__(self) -> tuple[Callable[[str], Device], tuple[str]]:
        return Device, (self._name,)

    def __str__(self) -> str:
        return self._name

    def __repr__(self) -> str:
        return f"Device({self._name!r})"


_devices: dict[str, Device] = {}


def add_device(name: str, dlpack: tuple[int, int], runtime: Runtime, kernels: object) -> Device:
    """Register a device. `kernels` has the methods of backend.h; the CPU's are native: None."""
    device = object.__new__(Device)
    device._name, device._dlpack, device._runtime = name, dlpack, runtime
    register_device(device, *dlpack, kernels)
    _devices[name] = device
    return device


def all_devices() -> tuple[Device, ...]:
    return tuple(_devices.values())
