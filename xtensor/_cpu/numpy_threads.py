"""Running calls into NumPy, which has no threads of its own for sorts, side by side.

The pool's workers must never wait for the GIL, so these calls get Python threads, which live only
as long as the calls and do not spin.
"""

import math
from _thread import LockType, allocate_lock, start_new_thread
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np

from xtensor import _native
from xtensor._cpu.headroom import with_stack

T = TypeVar("T")

# Starting a thread pays only for this many elements or more.
GRAIN = 2**17


def parallel_for_each(function: Callable[[T], object], parts: Sequence[T]) -> None:
    """Call `function` on each part, and raise the first exception once no call is running."""
    waiting = iter(parts)
    errors: list[BaseException] = []

    def work() -> None:
        try:
            with np.errstate(all="ignore"):
                for part in waiting:
                    if not errors:
                        function(part)
        except BaseException as error:
            errors.append(error)

    def help_out(running: LockType) -> None:
        # If no thread with enough stack can be had, the others do the work.
        with suppress(MemoryError):
            with_stack(work)
        running.release()

    helpers = []
    # If the system has no more threads to give, those that exist do the work.
    with suppress(RuntimeError):
        for _ in range(min(_native.get_num_threads(), len(parts)) - 1):
            running = allocate_lock()
            running.acquire()
            # Thread.start would sleep until the new thread runs, for as long as a part takes.
            start_new_thread(help_out, (running,))
            helpers.append(running)
    work()
    for running in helpers:
        running.acquire()
    if errors:
        raise errors.pop(0)


def groups_of_lines(shape: tuple[int, ...], axis: int) -> list[tuple[Any, ...]]:
    """Subscripts that cut an array into groups of whole lines along `axis`."""
    others = [i for i in range(len(shape)) if i != axis % len(shape)]
    if not others:
        return [(...,)]
    cut = max(others, key=shape.__getitem__)
    step = math.ceil(shape[cut] * GRAIN / (4 * math.prod(shape)))
    return [(slice(None),) * cut + (slice(i, i + step),) for i in range(0, shape[cut], step)]


def sort(a: Any, axis: int) -> None:
    """Sort in place."""
    if a.size < 2 * GRAIN or _native.get_num_threads() == 1:
        a.sort(axis)
    elif a.size > a.shape[axis]:
        parallel_for_each(lambda lines: a[lines].sort(axis), groups_of_lines(a.shape, axis))
    else:
        _sort_line(a.squeeze())


def _is_worth_sharing(a: Any) -> bool:
    """Whether threads should share the lines along the last axis."""
    return bool(a.size >= 2 * GRAIN and a.size > a.shape[-1] and _native.get_num_threads() > 1)


def _positions(function: Callable[[Any], Any], a: Any) -> Any:
    if not _is_worth_sharing(a):
        return function(a)
    result = np.empty(a.shape, np.intp)
    parallel_for_each(
        lambda lines: np.copyto(result[lines], function(a[lines])), groups_of_lines(a.shape, -1)
    )
    return result


def argsort(a: Any, kind: Any) -> Any:
    return _positions(lambda lines: lines.argsort(kind=kind), a)


def argpartition(a: Any, kth: Sequence[int]) -> Any:
    return _positions(lambda lines: lines.argpartition(np.array(kth, np.intp)), a)


def partition(a: Any, kth: Sequence[int]) -> Any:
    result = np.empty(a.shape, a.dtype)

    def fill(lines: Any) -> None:
        result[lines] = a[lines]
        result[lines].partition(np.array(kth, np.intp))

    if _is_worth_sharing(a):
        parallel_for_each(fill, groups_of_lines(a.shape, -1))
    else:
        fill(...)
    return result


def _sort_line(line: Any) -> None:
    """Part the line at its quantiles until each thread has a part to sort."""
    parts = [line]
    while len(parts) < _native.get_num_threads() and parts[0].size >= 2 * GRAIN:
        parallel_for_each(lambda part: part.partition(part.size // 2), parts)
        parts = [half for part in parts for half in np.split(part, [part.size // 2])]
    parallel_for_each(np.ndarray.sort, parts)


ORDERINGS: dict[str, Callable[..., Any]] = {
    "argsort": argsort,
    "argpartition": argpartition,
    "partition": partition,
}
