"""Devices, and what a back end supplies in Python."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from xtensor._native import Array, register_device

DLPACK_CPU = 1
DLPACK_CUDA = 2
# Pinned memory is the host's, and managed memory its GPU's.
_DLPACK_ALIASES = {3: DLPACK_CPU, 13: DLPACK_CUDA}


class Runtime(Protocol):
    """A device's array library, which factorises and transforms, and its streams."""

    takes_misaligned: bool

    def function(self, name: str) -> Any:
        """What NumPy has under a dotted name, for the library's arrays."""

    def sort(self, x: Array, axis: int) -> None:
        """In place. It is asked only if the back end has no kernel for that."""

    def view(self, x: Array) -> Any:
        """The library's array on x's memory. This is no export, so it must not be kept.

        Only a new array may be written through it.
        """

    def adopt(self, result: Any) -> Array:
        """An Array on the memory of a result that nothing else refers to."""

    def calling(self) -> AbstractContextManager[object]:
        """The context of every call into the library."""

    def current_stream(self) -> int | None:
        """The stream that work goes to, as DLPack numbers it."""

    def export_to_stream(self, stream: object) -> None:
        """Make a consumer's stream wait for the work queued so far."""

    def import_from_stream(self, stream: int) -> None:
        """Make later work wait for what is queued on a producer's stream."""


class Device:
    """A place where arrays live: "cpu", "cuda:0" (or just "cuda"), "cuda:1" and so on.

    There is one object for each device, and it equals its name.
    """

    __slots__ = ("_dlpack", "_name", "_runtime")
    _name: str
    _dlpack: tuple[int, int]
    _runtime: Runtime

    def __new__(cls, name: str | Device, /) -> Device:
        if isinstance(name, Device):
            return name
        if not isinstance(name, str):
            raise TypeError(f"expected a Device or its name, not {type(name).__name__}")
        return _devices.get(name) or _open(name)

    @property
    def type(self) -> str:
        """The kind of device, such as "cuda"."""
        return self._name.partition(":")[0]

    @property
    def index(self) -> int:
        """Its number among the devices of its kind."""
        return self._dlpack[1]

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, str) and _devices.get(other) is self)

    def __hash__(self) -> int:
        return hash(self._name)

    def __reduce__(self) -> tuple[Callable[[str], Device], tuple[str]]:
        return Device, (self._name,)

    def __str__(self) -> str:
        return self._name

    def __repr__(self) -> str:
        return f"Device({self._name!r})"


class Kind(NamedTuple):
    """Numbered devices, which `open` adds when they are first asked for."""

    dlpack_type: int
    available: Callable[[], int]
    open: Callable[[int], Device]
    index_of: Callable[[int], int | None]  # the device that can reach an address


_devices: dict[str, Device] = {}
_kinds: dict[str, Kind] = {}
_opening = threading.RLock()


def add_kind(name: str, kind: Kind) -> None:
    _kinds[name] = kind


def add_device(name: str, dlpack: tuple[int, int], runtime: Runtime, kernels: object) -> Device:
    """Register a device. `kernels` has the methods of backend.h; the CPU's are native: None."""
    device = object.__new__(Device)
    device._name, device._dlpack, device._runtime = name, dlpack, runtime
    register_device(device, *dlpack, kernels)
    _devices[name] = _devices[name.removesuffix(":0")] = device
    return device


def _open(name: str) -> Device:
    parsed = re.fullmatch(r"([a-z]+)(?::(0|[1-9][0-9]{0,3}))?", name)
    if not parsed or parsed[1] not in _kinds:
        known = ", ".join(["cpu", *(f"{kind}, {kind}:N" for kind in _kinds)])
        raise ValueError(f"unknown device {name!r}; devices are named {known}")
    with _opening:
        return _devices.get(name) or _kinds[parsed[1]].open(int(parsed[2] or 0))


def all_devices() -> tuple[Device, ...]:
    names = [f"{name}:{i}" for name, kind in _kinds.items() for i in range(kind.available())]
    return tuple(dict.fromkeys(map(Device, ["cpu", *names, *_devices])))


def dlpack_device(location: tuple[int, int]) -> Device | None:
    """The device that holds memory of this DLPack type and index, if xtensor has such a kind."""
    dlpack_type = _DLPACK_ALIASES.get(location[0], location[0])
    if dlpack_type == DLPACK_CPU:
        return _devices["cpu"]
    for name, kind in _kinds.items():
        if kind.dlpack_type == dlpack_type:
            return Device(f"{name}:{location[1]}")
    return next((known for known in _devices.values() if known._dlpack == tuple(location)), None)


def device_holding(kind: str, address: int) -> Device:
    index = _kinds[kind].index_of(address)
    if index is None:
        raise ValueError(f"no GPU can reach the address {address:#x}")
    return Device(f"{kind}:{index}")
