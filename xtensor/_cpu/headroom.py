"""Enough stack and address space for calls into NumPy, whose libraries crash or exit without."""

import resource
from collections.abc import Callable
from contextvars import copy_context
from functools import partial
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._cpu.forks import call_blocking_forks

# OpenBLAS's threaded LU takes half a MiB for each level of its recursion.
_LIBRARY_STACK = 6 * 2**20
# Twice the buffer that OpenBLAS maps for a calling thread on x86.
_BLAS_BUFFER = 64 * 2**20


def with_stack(function: Callable[..., Any], /, *args: object, **options: object) -> Any:
    """Call a function here, or if this thread has too little stack left, in another."""
    if _native.stack_room() >= _LIBRARY_STACK:
        return function(*args, **options)
    return _native.call_on_new_stack(partial(copy_context().run, function, *args, **options))


def with_blas_room(function: Callable[..., Any], /, *arrays: Any, **options: object) -> Any:
    """`with_stack` for a function that may use BLAS, which exits if it cannot map its buffer."""
    if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
        # NumPy first takes its results and working copies, some of them in double precision.
        if not _would_grant(_BLAS_BUFFER + 16 * sum(a.nbytes for a in arrays)):
            _native.empty_cache()
        if not _would_grant(_BLAS_BUFFER):
            raise MemoryError("the limit on the address space leaves no room for NumPy's BLAS")
    return with_stack(call_blocking_forks, partial(function, *arrays, **options))


def _would_grant(nbytes: int) -> bool:
    try:
        np.empty(nbytes, np.uint8)
    except (MemoryError, ValueError):
        return False
    return True
