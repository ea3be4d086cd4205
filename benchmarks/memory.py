"""The most memory that some work takes beyond what was in use before, with idle blocks counted."""

import ctypes
import gc
from collections.abc import Callable
from pathlib import Path


def _status() -> dict[str, int]:
    lines = [line.split() for line in Path("/proc/self/status").read_text().splitlines()]
    return {line[0].rstrip(":"): 1024 * int(line[1]) for line in lines if line[-1] == "kB"}


def resident() -> int:
    return _status()["VmRSS"]


def resident_peak(work: Callable[[], object]) -> int | None:
    """In resident bytes. None where the system cannot tell: it takes Linux and glibc."""
    gc.collect()
    try:
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # which resets the high-water mark
    except (AttributeError, OSError):
        return None
    before = _status()["VmRSS"]
    work()
    return max(_status()["VmHWM"] - before, 0)
