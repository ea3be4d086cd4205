"""How many threads and how much memory this process may use."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress

import threadpoolctl

from xtensor import _native

_CGROUPS = "/sys/fs/cgroup"
_MEMBERSHIPS = "/proc/self/cgroup"
_LOCAL_RANKS = (
    "MPI_LOCALNRANKS",
    "OMPI_COMM_WORLD_LOCAL_SIZE",
)  # from MPICH's and Open MPI's mpiexec


def default_thread_count() -> int:
    """OMP_NUM_THREADS if it is set, and else what CPU affinity and cgroup quotas allow.

    The ranks that an MPI launcher starts on one machine share what they are allowed.
    """
    requested = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if requested.isdecimal() and int(requested) > 0:
        return int(requested)
    ranks, own = _local_ranks(), _cores_of(0)
    # The launcher may have bound each rank to some of its own cores. Those are divided already.
    common = own if ranks == 1 else own | _cores_of(_launcher())
    allowed = min([len(common), *cgroup_quotas(_CGROUPS, _read(_MEMBERSHIPS))])
    return max(1, min(len(own), allowed // ranks))


def share_blas_threads() -> None:
    """Keep a rank's BLAS to its share of the cores, unless the user has set a count."""
    if _local_ranks() == 1 or "OMP_NUM_THREADS" in os.environ:
        return
    count = default_thread_count()
    os.environ["OMP_NUM_THREADS"] = str(count)  # for libraries that are yet to be loaded
    if not any(f"{blas}_NUM_THREADS" in os.environ for blas in ("OPENBLAS", "MKL", "BLIS")):
        threadpoolctl.threadpool_limits(count, user_api="blas")


def _local_ranks() -> int:
    """How many ranks of this process's MPI job run on this machine."""
    counts = (os.environ.get(name, "") for name in _LOCAL_RANKS)
    return max([1, *map(int, filter(str.isdecimal, counts))])


def _launcher() -> int:
    """Its process ID. It makes each rank a process group, whose leader may be a wrapping script."""
    status = _read(f"/proc/{os.getpgrp()}/status")
    return int(status[status.index("PPid:") + 1]) if status else os.getppid()


def _cores_of(pid: int) -> set[int]:
    with suppress(AttributeError, OSError):  # not Linux, or the process is out of sight
        return os.sched_getaffinity(pid)
    return set(range(os.cpu_count() or 1))


def limit_the_cache() -> None:
    """Fit the allocator's cache to the machine's memory, or to less if a cgroup says so."""
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    size = min([physical, *cgroup_memory_limits(_CGROUPS, _read(_MEMBERSHIPS))])
    _native.set_memory_size(size)
    _native.set_cache_limit(min(2**30, size // 8 // _local_ranks()))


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
