"""Writes are recorded as updates of the root. Exports are refused, as they would not be."""

from typing import Any, NamedTuple

import xtensor as xt
from xtensor import _native
from xtensor._namespace.common.dtypes import is_floating
from xtensor._native import Array, Layer, Node
from xtensor.autograd._graph import BackwardPass, Identity, Leaf
from xtensor.autograd._layers import REVERSE, AnyPrimitive, define
from xtensor.autograd._live import Live, from_mask
from xtensor.autograd._saved import restore, save
from xtensor.autograd._tape import Tape
from xtensor.autograd._view_layouts import layout_of, require_trackable, writable_buffer
from xtensor.autograd._views import LiveBuffer


class _Positions(NamedTuple):
    """The elements that a scatter wrote: its `indices` address the axes from `axis` on."""

    indices: tuple[Array, ...]
    axis: int


class _Write(Node):
    """A root after a write to a view of it, or with `positions` to some of that view's elements."""

    __slots__ = ("layout", "positions")

    def __init__(
        self,
        root: Array,
        target: Array,
        before: Node | None,
        source: Node | None,
        saved_positions: Any,
    ) -> None:
        Node.__init__(self, root, before, source)
        self.layout, self.positions = layout_of(target, root), saved_positions

    def propagate(self, g: Array, owned: bool, live: Live | None, flow: BackwardPass) -> None:
        before, source = map(flow.wanted, self.parents)
        layout = self.layout if g.dtype is self.dtype else self.layout.recast(self, g.dtype)
        # One buffer passes along a chain of writes, so each costs only what it wrote.
        buffer = writable_buffer(g, owned, g.dtype, layout.root_strides)
        part, positions = layout.into(buffer), restore(self.positions)
        of_source, of_before = self._split(live, before, source, positions)
        if source:
            flow.send(source, _read(part, positions), True, of_source)
        if before:
            _erase(part, positions)
            flow.send(before, buffer, True, of_before)

    def _split(
        self,
        live: Live | None,
        before: Node | None,
        source: Node | None,
        positions: _Positions | None,
    ) -> tuple[Live | None, Live | None]:
        """What is live of the values written, and of the root before: not what was overwritten."""
        by_source = source and any(source.parents) and (live or positions)
        by_before = before and any(before.parents)
        if not (by_source or by_before) or not self.layout.steps_by_elements(self):
            return None, None
        marks = LiveBuffer.of(live, self, self.layout.root_strides)
        part = self.layout.recast(self, xt.bool).into(marks.buffer())
        of_source = from_mask(_read(part, positions)) if by_source else None
        if not before:
            return of_source, None
        if self.layout.dtype is self.dtype:  # else half of each complex number stays
            _erase(part, positions)
        marks.node = before
        return of_source, marks


def _read(part: Array, positions: _Positions | None) -> Array:
    return _scattered_gradient(part, *positions) if positions else part.copy()


def _erase(part: Array, positions: _Positions | None) -> None:
    if positions:
        _native.scatter(part, False, *positions.indices, axis=positions.axis)
    else:
        _native.assign(part, False)


def _scattered_gradient(g: Array, indices: tuple[Array, ...], axis: int) -> Array:
    """The gradient of scattered values. Of several that went to one place, only the last counts."""
    gathered = _native.gather(g, *indices, axis=axis, trusted=True)
    block = xt.broadcast_shapes(*[positions.shape for positions in indices])
    if not block or gathered.size == 0:
        return gathered
    last = xt.empty(g.shape[axis : axis + len(indices)], dtype=xt.int64, device=g.device)
    order = xt.arange(xt.broadcast_to(indices[0], block).size, device=g.device).reshape(block)
    _native.scatter(last, order, *indices, axis=0)
    stayed = _native.gather(last, *indices, axis=0, trusted=True) == order
    return xt.where(stayed[(...,) + (None,) * (g.ndim - axis - len(indices))], gathered, False)


def _write(
    tape: Tape, primitive: AnyPrimitive, target: Array, value: Any, *indices: Array, **options: Any
) -> None:
    root = _native.root(target)
    before = tape.get(root)
    source = tape.node_of(value) if tape.records and is_floating(target.dtype) else None
    if not (source or (before and tape.records)):
        tape.forward(primitive, target, value, *indices, **options)
        return
    if isinstance(before, Leaf):
        raise RuntimeError(
            "a leaf that requires a gradient cannot be written to while operations are recorded; "
            "write under no_grad(), or to a copy"
        )
    require_trackable(root)
    node: Node
    if target is root and not indices:
        node = Identity(root, source)
    else:
        positions = save(tape, _Positions(indices, options["axis"])) if indices else None
        node = _Write(root, target, before, source, positions)
    tape.forward(primitive, target, value, *indices, **options)
    if before and before.keeps_grad:
        node.keeps_grad, node.grad, before.keeps_grad = True, before.grad, False
    tape.set(root, node)


class TrackedError(BufferError, RuntimeError):
    """A tracked array would leave xtensor. DLPack asks for a BufferError, and PyTorch raises a
    RuntimeError, so this is both.
    """


def _refuse_export(layer: Layer, primitive: AnyPrimitive, x: Array) -> None:
    raise TrackedError(
        "this array is tracked, and would lose its gradient outside xtensor; hand over x.detach(), "
        "or x.item() of one number"
    )


REVERSE.define("write", _write)
define("exchange", _refuse_export)
