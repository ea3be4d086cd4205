"""Making `fork` wait for the calls that other threads have in NumPy's BLAS.

OpenBLAS stops its threads before a fork, whether they are at work or not. That can hang the parent,
or leave the child a lock that nobody will release.
"""

import os
import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any
from weakref import WeakSet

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


os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
