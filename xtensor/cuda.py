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
from xtensor._namespace.common import hints as _hints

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

_hints.explain_absent_names(__name__, "torch.cuda")
