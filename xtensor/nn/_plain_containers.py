"""Layers in plain containers, which would be left out of training and checkpoints unnoticed."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

CONTAINERS = (list, tuple, dict, set)
# `parameters()` may run at every step, and a module may hold a vocabulary or a history of losses.
_ITEMS, _DEPTH = 32, 2


def instances_in(container: Any, kinds: tuple[type, ...], depth: int = _DEPTH) -> Iterator[Any]:
    """The objects of these kinds among the first items of a container, and of those within it."""
    for item in islice(container.values() if isinstance(container, dict) else container, _ITEMS):
        if isinstance(item, kinds):
            yield item
        elif depth > 1 and isinstance(item, CONTAINERS):
            yield from instances_in(item, kinds, depth - 1)
