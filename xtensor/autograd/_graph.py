"""The graph's nodes, and one backward pass over them. `graph.cpp` has the hot parts of both.

A node stands for one value. The gradient of a value in half precision may be float32, and is
rounded only when it is handed out.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Collection, Iterable
from operator import attrgetter
from typing import Any

from xtensor import _native
from xtensor._namespace.array.conversion import convert
from xtensor._namespace.common.dtypes import widened
from xtensor._native import Array, Node, reductions
from xtensor.autograd._live import Live, from_mask, mask_of, reduced_to, union

_accumulating = threading.Lock()
os.register_at_fork(
    before=_accumulating.acquire,
    after_in_parent=_accumulating.release,
    after_in_child=_accumulating.release,
)


class Identity(Node):
    """A value that passes its gradient unchanged to its parent, if it has one.

    Like all nodes it is made as `Identity(value, *parents)`.
    """

    __slots__ = ()

    def propagate(self, g: Any, owned: bool, live: Live | None, flow: BackwardPass) -> None:
        """Send the gradient `g` of this value on to the parents. If `owned`, it may be changed."""
        if self.parents and (parent := flow.wanted(self.parents[0])):
            flow.send(parent, g, owned, live)


class Leaf(Identity):
    __slots__ = ()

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


def ancestry(ends: Iterable[Node | None]) -> list[Node]:
    """The nodes and all that lead to them, oldest first."""
    seen = {node for node in ends if node}
    waiting = list(seen)
    while waiting:
        for parent in waiting.pop().parents:
            if parent and parent not in seen:
                seen.add(parent)
                waiting.append(parent)
    return sorted(seen, key=attrgetter("number"))


class BackwardPass(_native.Flow):
    """Holds each node's gradient until its turn. If `relevant` is given, other nodes get none.

    If it is `differentiable`, saved values get their nodes on the leaves' tape again. Other layers
    need no such help to see the pass, as saved values keep their slots.
    """

    __slots__ = ()

    def __init__(
        self, retain: bool, differentiable: bool = False, relevant: Collection[Node] | None = None
    ) -> None:
        self.retain, self.differentiable, self.relevant = retain, differentiable, relevant

    def admit(self, node: Node, live: Live | None) -> None:
        """Note what is live of a gradient that is about to be added to a node's."""
        if node not in self.held:
            if live and any(node.parents):
                self.live[node] = live
        elif (earlier := self.live.pop(node, None)) and live and (live := union(earlier, live)):
            self.live[node] = live

    def _fit(self, node: Node, g: Array, live: Live | None) -> tuple[Array, Live | None]:
        """Undo broadcasting, promotion and transfer."""
        if live and (g.shape != node.shape or g.device is not node.device):
            live = _fit_live(live, node)
        return _fit(g, node), live

    def _widen(self, g: Array) -> Array:
        return _native.astype(g, dtype=widened(g.dtype))

    def run(
        self,
        seeds: Iterable[tuple[Node, Array, Live | None]],
        targets: Collection[Node] | None = None,
    ) -> dict[Node, Array]:
        """The gradients of `targets`, or else of all nodes with `keeps_grad`."""
        found = {}

        def keep(node: Node, g: Array, owned: bool) -> None:
            kept = g if g.dtype is node.dtype else _native.astype(g, dtype=node.dtype)
            found[node] = kept if (owned or kept is not g) and kept.is_contiguous else kept.copy()

        for node, seed, live in seeds:
            self.send(node, seed, False, live)
        self.drain(targets, keep)
        return found


def accumulate_grads(found: dict[Node, Array]) -> None:
    """Add to each node's `grad`: to all of them, or after an error to none."""
    with _accumulating:
        for node, g in found.items():
            if node.grad is not None:
                _native.ops.add(g, node.grad, out=g)
        for node, g in found.items():
            node.grad = _native.set_scalar(g, False)


def _fit(g: Array, node: Node) -> Array:
    shape = node.shape
    if g.dtype.kind == "c" and node.dtype.kind != "c":
        g = g.real
    if g.shape != shape:
        aligned = ((1,) * g.ndim + shape)[len(shape) :]
        if axes := tuple([i for i, n in enumerate(g.shape) if n != aligned[i]]):
            g = reductions.sum(g, axis=axes, dtype=widened(g.dtype))
        if g.shape != shape:
            g = _native.reshape(g, shape=shape)
    if g.dtype is node.dtype and g.device is node.device:
        return g
    return convert(
        g, node.dtype if g.dtype is node.dtype else widened(node.dtype), device=node.device
    )


def _fit_live(live: Live, node: Node) -> Live | None:
    if not any(node.parents) or (mask := mask_of(live)) is None:
        return None
    return from_mask(convert(reduced_to(mask, node.shape), device=node.device))
