"""Brings code under `xt.fuse` to the state in which its kernels are compiled."""

import time
from collections.abc import Callable
from typing import Any

# A group of ops is compiled only once it has run in a few calls, and for a few milliseconds.
QUIET_CALLS = 5
QUIET_SECONDS = 0.03
PATIENCE_SECONDS = 120


def warm_up(fuse: Any, call: Callable[[], object]) -> None:
    """Repeat `call` until it has brought no new kernel for a while."""

    def kernels() -> int:
        report = fuse.report()
        return report.compiled + report.loaded

    start = changed = time.perf_counter()
    known, calls = kernels(), 0
    while calls < QUIET_CALLS or time.perf_counter() < changed + QUIET_SECONDS:
        call()
        calls += 1
        if kernels() != known:
            known, calls, changed = kernels(), 0, time.perf_counter()
            if changed > start + PATIENCE_SECONDS:
                raise RuntimeError(f"fuse is still compiling after {PATIENCE_SECONDS} s")
