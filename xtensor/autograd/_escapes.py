"""Untracking arrays that outlive a transform, such as one that its function appended to a list."""

from collections.abc import Iterator
from contextlib import contextmanager
from weakref import ref

from xtensor._native import Array
from xtensor.autograd._graph import Node, ancestry, newly_tracked
from xtensor.autograd._tape import TAPE


@contextmanager
def untracking_afterwards(first: int, recorded: bool) -> Iterator[None]:
    """End the history of what is tracked only for the sake of a transform.

    Its nodes are numbered from `first`. Unless it is itself `recorded`, every array gets back the
    history that it had, as after writes under `no_grad`.
    """
    outer = newly_tracked.get()
    roots: list[tuple[ref[Array], Node | None]] = []
    try:
        newly_tracked.set(roots)
        yield
    finally:
        newly_tracked.set(outer)
        # In reverse, so that a root that was written several times gets its oldest node back.
        alive = {id(x): (x, old) for weak, old in reversed(roots) if (x := weak()) is not None}
        outside = _reachable_from_outside([TAPE.get(x) for x, _ in alive.values()], first)
        for x, old in alive.values():
            node = TAPE.get(x)
            if node is None or node.is_leaf:
                continue
            if not recorded:
                TAPE.set(x, old)
            elif node not in outside:
                TAPE.set(x, None)
            elif outer is not None:
                outer.append((ref(x), old))


def _reachable_from_outside(ends: list[Node | None], first: int) -> set[Node]:
    """Those of the nodes, and of their ancestors, that descend from a leaf or an older node."""
    found: set[Node] = set()
    for node in ancestry(ends, first):
        if node.number < first or node.is_leaf or not found.isdisjoint(node.parents):
            found.add(node)
    return found
