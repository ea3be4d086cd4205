"""Making `fork` wait for other threads' kernels, and for their calls in NumPy's BLAS.

A child could not finish a flush that another thread had begun.
OpenBLAS stops its threads before a fork, whether they are at work or not. That can hang the parent,
or leave the child a lock that nobody will release.
"""

import os
import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any
from weakref import WeakSet

from xtensor import _native

# Each thread has a lock of its own, so that calls wait for a fork but not for each other.
_locks: "WeakSet[threading.RLock]" = WeakSet()
_joining = threading.RLock()


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.lock = threading.RLock()
        with _joining:
            _locks.add(self.lock)


_this_thread = _PerThread()
_held = ExitStack()


def call_blocking_forks(function: Callable[..., Any], /, *args: object, **options: object) -> Any:
    with _this_thread.lock:
        return function(*args, **options)


def _before_fork() -> None:
    _joining.acquire()
    for lock in list(_locks):
        _held.enter_context(lock)


def _after_fork() -> None:
    _held.close()
    _joining.release()


# The last to be registered is the first to run before a fork.
os.register_at_fork(before=_native.suspend_kernels, after_in_parent=_native.resume_kernels)
os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
