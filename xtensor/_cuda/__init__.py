"""The CUDA back end. Importing this registers the kind of device; CuPy loads on first use."""

from functools import cache
from importlib import import_module
from typing import Any

from xtensor._core.device import DLPACK_CUDA, Device, Kind, add_kind

_INSTALL = (
    "It needs an NVIDIA GPU, its driver, and CuPy: install xtensor with the extra [cuda] for "
    "CUDA 13, or [cuda12] for CUDA 12."
)


@cache
def load_driver() -> Any:
    """The driver module, or a RuntimeError that says why there is no GPU to use."""
    try:
        driver = import_module("xtensor._cuda.driver")
        found = driver.device_count()
    except (ImportError, RuntimeError) as error:
        raise RuntimeError(f"CUDA is not available ({error}). {_INSTALL}") from error
    if not found:
        raise RuntimeError(f"CUDA is not available (no GPU was found). {_INSTALL}")
    return driver


def count_devices() -> int:
    try:
        return int(load_driver().device_count())
    except RuntimeError:
        return 0


def _open(index: int) -> Device:
    count = load_driver().device_count()
    if index >= count:
        raise RuntimeError(f"there is no device cuda:{index}; the last is cuda:{count - 1}")
    from xtensor._cuda.backend import open_device

    return open_device(index)


add_kind("cuda", Kind(DLPACK_CUDA, count_devices, _open, lambda at: load_driver().device_of(at)))
