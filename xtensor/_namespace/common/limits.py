"""Guards against running out of memory, and against sequences that are nested without end."""

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._native import MAX_DIMS

NESTING = (list, tuple, range, deque)
# Up to this many bytes, running out on the way is as quick as asking first.
_UNCHECKED_BYTES = 2**24
_UNCHECKED_ITEMS = 1024
# About what an Array takes beside its elements.
ARRAY_BYTES = 200


def retry_if_out_of_memory(function: Callable[..., Any], *args: object, **options: object) -> Any:
    """Call a function that allocates outside xtensor. On MemoryError, empty the cache and retry."""
    try:
        return function(*args, **options)
    except MemoryError:
        _native.empty_cache()
        return function(*args, **options)


def require_memory(name: str, count: int, nbytes: int) -> None:
    """Check that the system would grant `count` objects of this size, before the first is made."""
    if count * nbytes > _UNCHECKED_BYTES:
        try:
            retry_if_out_of_memory(np.empty, count * nbytes, np.uint8)
        except (MemoryError, ValueError):
            raise MemoryError(f"{name}: there is no memory for {count} items") from None


def nesting_error(name: str) -> ValueError:
    return ValueError(
        f"{name}: a container is nested more than {MAX_DIMS} deep, or contains itself"
    )


def first_leaf(name: str, items: Any) -> tuple[Any, int]:
    """The first item of nested sequences that is no sequence, and its depth.

    A few lists that hold each other many times can spell any number of items, all of which NumPy
    would visit before it refused them.
    """
    count, depth = 1, 0
    while isinstance(items, NESTING) and items:
        if depth == MAX_DIMS:
            raise nesting_error(name)
        count, depth, items = count * len(items), depth + 1, items[0]
    if count > _UNCHECKED_ITEMS:
        require_memory(name, count, max(8, getattr(items, "nbytes", 0)))
    return items, depth
