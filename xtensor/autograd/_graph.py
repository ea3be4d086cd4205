"""The graph's nodes, and one backward pass over them.

A node stands for one value. The slot of a tracked root holds the node of its present contents.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Collection, Iterable
from heapq import heappop, heappush
from itertools import count
from typing import Any

from xtensor import _native
from xtensor._namespace.conversion import convert
from xtensor._native import Array, Primitive
from xtensor.autograd._mode import recording_as

Recorder = Callable[["Primitive[Any]", tuple[Any, ...]], Any]


class _Recorders(dict["Primitive[Any]", Recorder]):
    def __missing__(self, primitive: Primitive[Any]) -> Recorder:
        raise NotImplementedError(f"{primitive.name} has no derivative; detach its operands")


# What to do in place of each primitive when an operand is tracked.
RECORDERS = _Recorders()
# A node is made after its parents, so falling numbers are an order in which to go backward.
numbers = count()
_accumulating = threading.Lock()
os.register_at_fork(
    before=_accumulating.acquire,
    after_in_parent=_accumulating.release,
    after_in_child=_accumulating.release,
)


class Node:
    """By itself, a value that equals its one parent but for shape, dtype and device."""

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
        self.number = next(numbers)
        self.grad: Array | None = None
        self.keeps_grad = False
        self.spent = False  # whether a backward pass that kept no graph has come through

    def __call__(self, primitive: Primitive[Any], *args: Any) -> Any:
        return RECORDERS[primitive](primitive, args)

    def propagate(self, g: Any, owned: bool, flow: Flow) -> None:
        """Send the gradient `g` of this value on to the parents. If `owned`, it may be changed."""
        if self.parents and (parent := flow.wanted(self.parents[0])):
            flow.send(parent, g, owned)


class Leaf(Node):
    __slots__ = ()
    is_leaf = True


class Flow:
    """The gradients that wait for their nodes' turns. Only `relevant` nodes, if given, get any."""

    def __init__(
        self, retain: bool, differentiable: bool, relevant: Collection[Node] | None = None
    ) -> None:
        self.retain, self.differentiable, self._relevant = retain, differentiable, relevant
        self.held: dict[Node, Any] = {}
        self.owned: set[Node] = set()  # nothing else refers to the memory of their gradients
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

    def send(self, node: Node, g: Array, owned: bool) -> None:
        """Add to a node's gradient, after undoing broadcasting, promotion and transfer."""
        if g.shape != node.shape or g.dtype is not node.dtype or g.device is not node.device:
            fitted = _fit(g, node)
            g, owned = fitted, owned or _native.root(fitted) is not _native.root(g)
        earlier = self.held.get(node)
        if earlier is None:
            self.hold(node, g, owned)
        elif node in self.owned:
            _native.ops.add(earlier, g, earlier)
        else:
            self.hold(node, _native.ops.add(earlier, g, g if owned else None), True)

    def run(
        self, seeds: Iterable[tuple[Node, Array]], targets: Collection[Node] = ()
    ) -> dict[Node, Array]:
        """The gradients of the targets, or without any of the nodes that keep theirs."""
        found = {}
        with recording_as(self.differentiable):
            for node, seed in seeds:
                self.send(node, seed if self.differentiable else _native.alias(seed), False)
            while self._queue:
                node = heappop(self._queue)[1]
                g, owned = self.held.pop(node), node in self.owned
                self.owned.discard(node)
                if node in targets if targets else node.keeps_grad:
                    found[node] = g if owned and g.is_contiguous else g.copy()
                    owned = False
                node.spent = not (self.retain or node.is_leaf)
                node.propagate(g, owned, self)
        return found


def accumulate(found: dict[Node, Array], differentiable: bool) -> None:
    """Add to each node's `grad`: to all of them, or after an error to none."""
    with _accumulating, recording_as(differentiable):
        for node, g in found.items():
            if node.grad is not None:
                _native.ops.add(g, node.grad, g)
        for node, g in found.items():
            node.grad = _native.set_scalar(g, False)


def _fit(g: Array, node: Node) -> Array:
    if g.dtype.kind == "c" and node.dtype.kind != "c":
        g = g.real
    if g.shape != node.shape:
        aligned = ((1,) * g.ndim + node.shape)[len(node.shape) :]
        if axes := tuple([i for i, n in enumerate(g.shape) if n != aligned[i]]):
            g = _native.sum(g, axes, False, None)
        g = _native.reshape(g, node.shape, None)
    return convert(g, node.dtype, node.device, None)
