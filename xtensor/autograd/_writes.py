"""Writes, which are recorded as updates of the root; joining; and the refusal to export."""

from itertools import accumulate, pairwise
from typing import Any

import xtensor as xt
from xtensor import _native
from xtensor._namespace.arguments import along
from xtensor._namespace.data_types import is_floating
from xtensor._native import Array, Primitive
from xtensor.autograd._graph import RECORDERS, Flow, Node
from xtensor.autograd._mode import recording
from xtensor.autograd._saved import restore, save
from xtensor.autograd._views import laid_out, node_of, require_trackable, window_of


class _Write(Node):
    """A root after a write to a view of it, or with `positions` to some of that view's elements."""

    __slots__ = ("positions", "window")

    def __init__(
        self, root: Array, target: Array, before: Node | None, source: Node | None, positions: Any
    ) -> None:
        Node.__init__(self, root, before, source)
        self.window, self.positions = window_of(target, root), save(positions)

    def propagate(self, g: Array, owned: bool, flow: Flow) -> None:
        before, source = map(flow.wanted, self.parents)
        # One buffer passes along a chain of writes, so each costs only what it wrote.
        buffer = laid_out(g, owned, self, self.window.frame)
        part, positions = self.window.into(buffer), restore(self.positions)
        if source:
            flow.send(source, _landed(part, *positions) if positions else part.copy(), True)
        if before:
            _native.scatter(part, *positions, 0) if positions else _native.assign(part, 0)
            flow.send(before, buffer, True)


def _landed(g: Array, indices: tuple[Array, ...], axis: int) -> Array:
    """The gradient of scattered values. Of several that went to one place, only the last counts."""
    gathered = _native.gather(g, indices, axis, True)
    block = xt.broadcast_shapes(*[positions.shape for positions in indices])
    if not block or gathered.size == 0:
        return gathered
    last = xt.empty(g.shape[axis : axis + len(indices)], dtype=xt.int64, device=g.device)
    order = xt.arange(xt.broadcast_to(indices[0], block).size, device=g.device).reshape(block)
    _native.scatter(last, indices, 0, order)
    stayed = _native.gather(last, indices, 0, True) == order
    return xt.where(stayed[(...,) + (None,) * (g.ndim - axis - len(indices))], gathered, 0)


def _write(primitive: "Primitive[None]", args: tuple[Any, ...]) -> None:
    target, *positions, value = args
    root = _native.root(target)
    before = _native.get_hook(root)
    source = node_of(value) if recording.get() and is_floating(target.dtype) else None
    if not (source or (before and recording.get())):
        return primitive.run(*args)
    if before and before.is_leaf:
        raise RuntimeError(
            "a leaf that requires a gradient cannot be written to while operations are recorded; "
            "write under no_grad(), or to a copy"
        )
    require_trackable(root)
    if target is root and not positions:
        node = Node(root, source)
    else:
        node = _Write(root, target, before, source, positions)
    node.keeps_grad = bool(before and before.keeps_grad)
    primitive.run(*args)
    if node.keeps_grad:
        node.grad, before.keeps_grad = before.grad, False
    return _native.set_hook(root, node)


class _Joined(Node):
    __slots__ = ("axis", "lengths")
    axis: int
    lengths: list[int]

    def propagate(self, g: Array, owned: bool, flow: Flow) -> None:
        bounds = pairwise(accumulate(self.lengths, initial=0))
        for parent, (start, stop) in zip(map(flow.wanted, self.parents), bounds, strict=True):
            if parent:
                flow.send(parent, g[along(self.axis, slice(start, stop))], False)


def _join(primitive: "Primitive[Array]", args: tuple[Any, ...]) -> Array:
    y = primitive.run(*args)
    if recording.get() and is_floating(y.dtype):
        node = _Joined(y, *map(node_of, args[0]))
        node.axis = int(args[1]) % y.ndim
        node.lengths = [xt.asarray(part).shape[node.axis] for part in args[0]]
        _native.set_hook(y, node)
    return y


class TrackedError(BufferError, RuntimeError):
    """A tracked array would leave xtensor. DLPack asks for a BufferError, and PyTorch raises a
    RuntimeError, so this is both.
    """


def _refuse_export(primitive: "Primitive[Array]", args: tuple[Any, ...]) -> None:
    raise TrackedError(
        "this array is tracked, and would lose its gradient outside xtensor; hand over x.detach(), "
        "or x.item() of one number"
    )


RECORDERS[_native.assign] = RECORDERS[_native.scatter] = _write
RECORDERS[_native.concat] = _join
RECORDERS[_native.export] = _refuse_export
