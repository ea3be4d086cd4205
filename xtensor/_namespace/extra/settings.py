"""Setting the defaults and the number of threads, and showing what this build runs on."""

import sys
from contextlib import ContextDecorator
from contextvars import ContextVar
from operator import index
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._core.device import all_devices
from xtensor._namespace.common.defaults import current, default_float, others_used, resolve_device
from xtensor._namespace.common.types import DeviceLike, DTypeLike
from xtensor._namespace.extra.memory_cache import memory_stats
from xtensor._namespace.standard.constants import __array_api_version__, __version__
from xtensor._namespace.standard.data_types import float32, float64

# What each open `defaults` block will restore.
_earlier: ContextVar[Any] = ContextVar("xtensor.earlier_defaults")


def _settings(dtype: DTypeLike | None, device: DeviceLike | None) -> list[Any]:
    chosen = default_float() if dtype is None else _native.as_dtype(dtype)
    if chosen not in (float32, float64):
        raise ValueError(f"the default dtype must be float32 or float64, not {chosen}")
    others_used.update({chosen} - {float64})
    return [chosen, resolve_device(device)]


def set_defaults(*, dtype: DTypeLike | None = None, device: DeviceLike | None = None) -> None:
    """Set the floating dtype and the device that new arrays get; None keeps a setting.

    This holds for all threads. Inside a `defaults` block it holds until that block ends.
    """
    current.get()[:] = _settings(dtype, device)


class _Defaults(_native.Setting, ContextDecorator):
    """A `with` block or a decorator."""


def defaults(*, dtype: DTypeLike | None = None, device: DeviceLike | None = None) -> _Defaults:
    """Like `set_defaults`, but only within a `with` block, and only for this thread or task."""
    return _Defaults(current, _earlier, lambda: _settings(dtype, device))


def set_num_threads(count: int, /) -> None:
    """Set how many threads one CPU operation may use. Results do not depend on it."""
    if not 1 <= index(count) <= _native.MAX_THREADS:
        raise ValueError(f"set_num_threads: needs 1 to {_native.MAX_THREADS} threads, not {count}")
    _native.set_num_threads(count)


def get_num_threads() -> int:
    """How many threads one CPU operation may use."""
    return _native.get_num_threads()


def show_config() -> None:
    """Print the versions, instruction set, threads, devices and defaults in use."""
    chosen, available = _native.instruction_sets()
    memory = memory_stats()
    rows = {
        "xtensor": f"{__version__} (Array API {__array_api_version__})",
        "Python": sys.version.split()[0],
        "NumPy": np.__version__,
        "compiler": _native.COMPILER,
        "instruction set": f"{chosen} (of {', '.join(available)})",
        "threads": get_num_threads(),
        "cached memory": f"{memory.cached >> 20} MiB (at most {memory.cache_limit >> 20})",
        "devices": ", ".join(map(str, all_devices())),
        "defaults": f"{default_float()} on {resolve_device(None)}",
    }
    for label, value in rows.items():
        print(f"{label:<16} {value}")
