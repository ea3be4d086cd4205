"""Finding modules in plain containers, which training and checkpoints would leave out."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

CONTAINERS = (list, tuple, dict, set)
# The search is shallow, since `parameters()` may run at every step and a module may hold a long
# list, such as a vocabulary.
_ITEMS, _DEPTH = 32, 2


def instances_in(container: Any, kinds: tuple[type, ...], depth: int = _DEPTH) -> Iterator[Any]:
    """The objects of these kinds among the first items of a container, and of those within it."""
    for item in islice(container.values() if isinstance(container, dict) else container, _ITEMS):
        if isinstance(item, kinds):
            yield item
        elif depth > 1 and isinstance(item, CONTAINERS):
            yield from instances_in(item, kinds, depth - 1)
