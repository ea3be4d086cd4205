"""How many threads this process may keep busy."""

import math
import os
from collections.abc import Iterator

_CGROUPS = "/sys/fs/cgroup"


def default_thread_count() -> int:
    """OMP_NUM_THREADS if it is set, and else what CPU affinity and cgroup quotas allow."""
    requested = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if requested.isdecimal() and int(requested) > 0:
        return int(requested)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *cgroup_quotas(_CGROUPS, _read("/proc/self/cgroup"))])


def cgroup_quotas(root: str, memberships: list[str]) -> Iterator[int]:
    """The CPU quota, in whole cores, of each group that the process is in, or below."""
    for membership in memberships:
        group = membership.rpartition(":")[2].rstrip("/").split("/")
        for depth in range(len(group)):
            path = "/".join(group[: depth + 1])
            old = f"{root}/cpu{path}/cpu.cfs_"
            limit = _read(f"{root}{path}/cpu.max") or _read(f"{old}quota_us", f"{old}period_us")
            if len(limit) == 2 and limit[0].isdecimal():
                yield max(1, math.ceil(int(limit[0]) / int(limit[1])))


def _read(*paths: str) -> list[str]:
    words: list[str] = []
    for path in paths:
        if os.access(path, os.R_OK):
            with open(path) as file:
                words += file.read().split()
    return words
