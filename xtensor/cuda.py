"""The GPUs. A `device` of None means the default device if that is a GPU, and else the first."""

from xtensor._cuda.management import (
    MemoryStats,
    Properties,
    device_count,
    empty_cache,
    is_available,
    memory_stats,
    properties,
    runtime_version,
    synchronize,
)

__all__ = [
    "MemoryStats",
    "Properties",
    "device_count",
    "empty_cache",
    "is_available",
    "memory_stats",
    "properties",
    "runtime_version",
    "synchronize",
]
