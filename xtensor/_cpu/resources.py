"""How many threads and how much memory this process may use."""

import math
import os
from collections.abc import Iterator

from xtensor import _native

_CGROUPS = "/sys/fs/cgroup"
_MEMBERSHIPS = "/proc/self/cgroup"


def default_thread_count() -> int:
    """OMP_NUM_THREADS if it is set, and else what CPU affinity and cgroup quotas allow."""
    requested = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if requested.isdecimal() and int(requested) > 0:
        return int(requested)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *cgroup_quotas(_CGROUPS, _read(_MEMBERSHIPS))])


def limit_the_cache() -> None:
    """Fit the allocator's cache to the machine's memory, or to less if a cgroup says so."""
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    size = min([physical, *cgroup_memory_limits(_CGROUPS, _read(_MEMBERSHIPS))])
    _native.set_memory_size(size)
    _native.set_cache_limit(min(2**30, size // 8))


def cgroup_quotas(root: str, memberships: list[str]) -> Iterator[int]:
    """The CPU quota, in whole cores, of each group that the process is in, or below."""
    for path in _groups(memberships, "cpu"):
        old = f"{root}/cpu{path}/cpu.cfs_"
        limit = _read(f"{root}{path}/cpu.max") or _read(f"{old}quota_us", f"{old}period_us")
        if len(limit) == 2 and limit[0].isdecimal():
            yield max(1, math.ceil(int(limit[0]) / int(limit[1])))


def cgroup_memory_limits(root: str, memberships: list[str]) -> Iterator[int]:
    """The bytes past which those groups are throttled or killed."""
    for path in _groups(memberships, "memory"):
        new, old = f"{root}{path}/memory.", f"{root}/memory{path}/memory."
        limits = _read(f"{new}max", f"{new}high", f"{old}limit_in_bytes")
        yield from map(int, filter(str.isdecimal, limits))


def _groups(memberships: list[str], controller: str) -> Iterator[str]:
    """The path of each group with this controller, and of its ancestors."""
    for membership in memberships:
        controllers, _, path = membership.partition(":")[2].partition(":")
        # Version 2 of cgroups has one hierarchy for all controllers, and names none.
        if not controllers or controller in controllers.split(","):
            names = path.rstrip("/").split("/")
            yield from ("/".join(names[: depth + 1]) for depth in range(len(names)))


def _read(*paths: str) -> list[str]:
    words: list[str] = []
    for path in paths:
        if os.access(path, os.R_OK):
            with open(path) as file:
                words += file.read().split()
    return words
