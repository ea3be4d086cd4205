"""The graph's nodes, and one backward pass over them.

A node stands for one value. The gradient of a value in half precision may be float32, and is
rounded only when it is handed out.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Collection, Iterable
from contextvars import ContextVar
from heapq import heappop, heappush
from itertools import count
from operator import attrgetter
from typing import Any
from weakref import ref

from xtensor import _native
from xtensor._namespace.array.conversion import convert
from xtensor._namespace.common.dtypes import widened
from xtensor._native import Array, reductions
from xtensor.autograd._live import Live, from_mask, mask_of, reduced_to, union
from xtensor.autograd._mode import recording_as
from xtensor.autograd._tape import TAPE

# A node is made after its parents, so falling numbers are an order in which to go backward.
node_numbers = count()
_accumulating = threading.Lock()
os.register_at_fork(
    before=_accumulating.acquire,
    after_in_parent=_accumulating.release,
    after_in_child=_accumulating.release,
)


class Node:
    """A value in the graph. This base class passes its gradient unchanged to its first parent."""

    __slots__ = (
        "__weakref__",
        "device",
        "dtype",
        "grad",
        "keeps_grad",
        "number",
        "parents",
        "shape",
        "spent",
    )
    is_leaf = False

    def __init__(self, value: Array, *parents: Node | None) -> None:
        self.shape, self.dtype, self.device = value.shape, value.dtype, value.device
        self.parents = parents
        self.number = next(node_numbers)
        self.grad: Array | None = None
        self.keeps_grad = False
        self.spent = False  # whether a backward pass that kept no graph has come through

    def propagate(self, g: Any, owned: bool, live: Live | None, flow: BackwardPass) -> None:
        """Send the gradient `g` of this value on to the parents. If `owned`, it may be changed."""
        if self.parents and (parent := flow.wanted(self.parents[0])):
            flow.send(parent, g, owned, live)


class Leaf(Node):
    __slots__ = ()
    is_leaf = True

    def retire(self) -> None:
        """Make backward passes raise here, since the array has moved to another dtype or device."""
        self.__class__ = _RetiredLeaf


class _RetiredLeaf(Leaf):
    __slots__ = ()

    def propagate(self, g: Any, owned: bool, live: Live | None, flow: BackwardPass) -> None:
        raise RuntimeError(
            "backward: a parameter has moved to another dtype or device since this result was "
            "computed; compute it again, or call backward before the move"
        )


# Within a transform: each root that got a node, and the node that it had before.
newly_tracked: ContextVar[list[tuple[ref[Array], Node | None]] | None] = ContextVar(
    "xtensor.newly_tracked", default=None
)


def track(root: Array, node: Node, before: Node | None = None) -> None:
    """Make `node` the history of what a root holds."""
    if (roots := newly_tracked.get()) is not None:
        roots.append((ref(root), before))
    TAPE.set(root, node)


def ancestry(ends: Iterable[Node | None], first: int) -> list[Node]:
    """The nodes and all that lead to them, in order. Those older than `first` are not followed."""
    seen = {node for node in ends if node}
    waiting = list(seen)
    while waiting:
        node = waiting.pop()
        if node.number > first:
            for parent in node.parents:
                if parent and parent not in seen:
                    seen.add(parent)
                    waiting.append(parent)
    return sorted(seen, key=attrgetter("number"))


class BackwardPass:
    """Holds each node's gradient until its turn. If `relevant` is given, other nodes get none."""

    def __init__(
        self, retain: bool, differentiable: bool, relevant: Collection[Node] | None = None
    ) -> None:
        self.retain, self.differentiable, self._relevant = retain, differentiable, relevant
        self.held: dict[Node, Any] = {}
        self.owned: set[Node] = set()  # nothing else refers to the memory of their gradients
        self.live: dict[Node, Live] = {}  # only for nodes whose gradient is not all live
        self._queue: list[tuple[int, Node]] = []

    def wanted(self, node: Node | None) -> Node | None:
        return node if self._relevant is None or node in self._relevant else None

    def hold(self, node: Node, g: Any, owned: bool) -> None:
        """Replace what is held for a node."""
        if node not in self.held:
            heappush(self._queue, (-node.number, node))
        self.held[node] = g
        if owned:
            self.owned.add(node)

    def admit(self, node: Node, live: Live | None) -> None:
        """Note what is live of a gradient that is about to be added to a node's."""
        if node not in self.held:
            if live and any(node.parents):
                self.live[node] = live
        elif (earlier := self.live.pop(node, None)) and live and (live := union(earlier, live)):
            self.live[node] = live

    def send(self, node: Node, g: Array, owned: bool, live: Live | None = None) -> None:
        """Add to a node's gradient, after undoing broadcasting, promotion and transfer."""
        if g.shape != node.shape or g.dtype is not node.dtype or g.device is not node.device:
            if live and (g.shape != node.shape or g.device is not node.device):
                live = _fit_live(live, node)
            fitted = _fit(g, node)
            g, owned = fitted, owned or _native.root(fitted) is not _native.root(g)
        if live or self.live:
            self.admit(node, live)
        earlier = self.held.get(node)
        if earlier is None:
            self.hold(node, g, owned)
        elif earlier.itemsize == 2:  # many terms would stall a sum in half precision
            earlier = _native.astype(earlier, dtype=widened(earlier.dtype))
            self.hold(node, _native.ops.add(earlier, g, out=earlier), True)
        elif node in self.owned:
            _native.ops.add(earlier, g, out=earlier)
        else:
            out = g if owned and g.itemsize > 2 else None
            self.hold(node, _native.ops.add(earlier, g, out=out), True)

    def run(
        self, seeds: Iterable[tuple[Node, Array, Live | None]], targets: Collection[Node] = ()
    ) -> dict[Node, Array]:
        """The gradients of `targets`, or if there are none, of all nodes with `keeps_grad`."""
        found = {}
        with recording_as(self.differentiable):
            for node, seed, live in seeds:
                self.send(node, seed if self.differentiable else _native.alias(seed), False, live)
            while self._queue:
                node = heappop(self._queue)[1]
                g, owned = self.held.pop(node), node in self.owned
                self.owned.discard(node)
                if node in targets if targets else node.keeps_grad:
                    kept = g if g.dtype is node.dtype else _native.astype(g, dtype=node.dtype)
                    unshared = owned or kept is not g
                    found[node] = kept if unshared and kept.is_contiguous else kept.copy()
                    owned = False
                node.spent = not (self.retain or node.is_leaf)
                node.propagate(g, owned, self.live.pop(node, None), self)
        return found


def accumulate_grads(found: dict[Node, Array], differentiable: bool) -> None:
    """Add to each node's `grad`: to all of them, or after an error to none."""
    with _accumulating, recording_as(differentiable):
        for node, g in found.items():
            if node.grad is not None:
                _native.ops.add(g, node.grad, out=g)
        for node, g in found.items():
            node.grad = _native.set_scalar(g, False)


def _fit(g: Array, node: Node) -> Array:
    if g.dtype.kind == "c" and node.dtype.kind != "c":
        g = g.real
    if g.shape != node.shape:
        aligned = ((1,) * g.ndim + node.shape)[len(node.shape) :]
        if axes := tuple([i for i, n in enumerate(g.shape) if n != aligned[i]]):
            g = reductions.sum(g, axis=axes, dtype=widened(g.dtype))
        if g.shape != node.shape:
            g = _native.reshape(g, shape=node.shape)
    if g.dtype is node.dtype and g.device is node.device:
        return g
    return convert(
        g, node.dtype if g.dtype is node.dtype else widened(node.dtype), device=node.device
    )


def _fit_live(live: Live, node: Node) -> Live | None:
    if not any(node.parents) or (mask := mask_of(live)) is None:
        return None
    return from_mask(convert(reduced_to(mask, node.shape), device=node.device))
