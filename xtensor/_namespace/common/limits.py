"""Refusing at once what would otherwise fill the memory bit by bit, or never end."""

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._native import MAX_DIMS

NESTING = (list, tuple, range, deque)
# Up to this many bytes, running out on the way is as quick as asking first.
_LITTLE = 2**24
# About what an Array takes beside its elements.
ARRAY_BYTES = 200


def with_room(function: Callable[..., Any], *args: object, **options: object) -> Any:
    """Call a function that allocates outside xtensor. If memory runs out, ours is given back."""
    try:
        return function(*args, **options)
    except MemoryError:
        _native.empty_cache()
        return function(*args, **options)


def require_room(name: str, count: int, nbytes: int) -> None:
    """Check that the system would grant `count` objects of this size, before the first is made."""
    if count * nbytes > _LITTLE:
        try:
            with_room(np.empty, count * nbytes, np.uint8)
        except (MemoryError, ValueError):
            raise MemoryError(f"{name}: there is no memory for {count} items") from None


def too_deep(name: str) -> ValueError:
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
            raise too_deep(name)
        count, depth, items = count * len(items), depth + 1, items[0]
    if count > 1024:
        require_room(name, count, max(8, getattr(items, "nbytes", 0)))
    return items, depth
