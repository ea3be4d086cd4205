"""The CPU's cache of freed memory."""

import sys
from operator import index
from typing import NamedTuple

from xtensor import _native


class MemoryStats(NamedTuple):
    allocated: int
    cached: int
    peak: int
    cache_limit: int


def memory_stats() -> MemoryStats:
    """Bytes of CPU memory that are `allocated` and `cached`, their `peak`, and the `cache_limit`.

    `peak` is the most that was allocated since the cache was last emptied. Memory that NumPy or
    another library allocated is not counted, even where an Array uses it.
    """
    _native.flush_all()
    return MemoryStats(*_native.memory_stats())


def empty_cache() -> None:
    """Give the freed CPU memory that is kept for reuse back to the system."""
    _native.empty_cache()


def set_cache_limit(nbytes: int, /) -> None:
    """Set the most freed CPU memory that is kept for reuse. With 0, none is."""
    if index(nbytes) < 0:
        raise ValueError(f"set_cache_limit: the limit must not be negative, but is {nbytes}")
    _native.set_cache_limit(min(index(nbytes), sys.maxsize))
