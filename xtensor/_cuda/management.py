"""Questions about the GPUs, and their memory and queues."""

from typing import NamedTuple

from xtensor import _native
from xtensor._core.device import Device
from xtensor._cuda import count_devices, load_driver


class Properties(NamedTuple):
    name: str
    memory: int
    compute_capability: tuple[int, int]
    multiprocessors: int
    supports_bfloat16: bool


class MemoryStats(NamedTuple):
    allocated: int
    cached: int
    free: int
    total: int


def _index(device: Device | str | None) -> int:
    if device is None:
        default = _native.default_device()
        device = default if default.type == "cuda" else "cuda"
    chosen = Device(device)
    if chosen.type != "cuda":
        raise ValueError(f"{chosen} is not a CUDA device")
    return chosen.index


def _flushed(device: Device | str | None) -> int:
    """The device's index, once the work that `fuse` has put off is issued."""
    index = _index(device)
    _native.flush_all()
    return index


def is_available() -> bool:
    """Whether CuPy, a driver and at least one GPU are there."""
    return count_devices() > 0


def device_count() -> int:
    """The number of GPUs, which is 0 without CuPy or a driver."""
    return count_devices()


def runtime_version() -> tuple[int, int]:
    """The major and minor version of the CUDA runtime."""
    major, rest = divmod(load_driver().runtime_version(), 1000)
    return major, rest // 10


def properties(device: Device | str | None = None) -> Properties:
    """A GPU's name, bytes of memory, compute capability and multiprocessors.

    `supports_bfloat16` is about its matrix units. Other bfloat16 ops work on any GPU.
    """
    name, memory, capability, multiprocessors = load_driver().properties(_index(device))
    return Properties(name, memory, capability, multiprocessors, capability >= (8, 0))


def synchronize(device: Device | str | None = None) -> None:
    """Wait until a GPU has finished the work on all its streams."""
    load_driver().synchronize(_flushed(device))


def empty_cache(device: Device | str | None = None) -> None:
    """Give the memory that CuPy's pool holds unused back to the driver."""
    load_driver().empty_cache(_flushed(device))


def memory_stats(device: Device | str | None = None) -> MemoryStats:
    """Bytes that xtensor and CuPy have `allocated` and keep `cached`, and the GPU's own figures."""
    used, held, free, total = load_driver().memory_stats(_flushed(device))
    return MemoryStats(used, held - used, free, total)
