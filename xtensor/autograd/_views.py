"""Views of tracked arrays.

Taking a view records nothing. When one is used, it is described by where it lies in its root, and
its gradient goes to the same place in a buffer that is laid out like the root. So no kind of view
needs a rule, and a view always has the history of what its memory holds now.
"""

import math
from itertools import pairwise
from typing import Any

import xtensor as xt
from xtensor import _native
from xtensor._namespace.common.dtypes import is_floating, widened
from xtensor._namespace.common.types import DType, Shape
from xtensor._native import Array, Node, overlaps_itself, reductions
from xtensor.autograd._batching import add_in_place
from xtensor.autograd._graph import BackwardPass
from xtensor.autograd._layers import REVERSE, AnyPrimitive, take_view
from xtensor.autograd._live import Live, from_mask, mask_of, reduced_to
from xtensor.autograd._tape import Tape
from xtensor.autograd._view_layouts import (
    ViewLayout,
    byte_range,
    layout_of,
    new_buffer,
    writable_buffer,
)


def _buffer_for(node: Node, dtype: DType, root_strides: Shape, zeroed: bool) -> Array:
    return new_buffer(node.shape, root_strides, dtype, node.device, zeroed)


class LiveBuffer(Live):
    """What is live of the root `node`: a bool buffer with its layout, and views to add to it."""

    __slots__ = ("_buffer", "_root_strides", "_views", "node")

    def __init__(self, node: Node, root_strides: Shape, buffer: Array | None = None) -> None:
        self.node, self._buffer = node, buffer
        self._root_strides = tuple([stride // node.dtype.itemsize for stride in root_strides])
        self._views: list[tuple[ViewLayout, Array | None]] = []
        self.spans = self.branch_of = None

    @classmethod
    def of(cls, live: Live | None, node: Node, root_strides: Shape) -> "LiveBuffer":
        """`live` in a form that may be changed."""
        if isinstance(live, LiveBuffer) and live.node is node:
            return live
        marks, mask = cls(node, root_strides), live.mask() if live else None
        _native.assign(marks.buffer(), True if mask is None else mask)
        return marks

    def add(self, layout: ViewLayout, mask: Array | None) -> None:
        self._views.append((layout.recast(self.node, xt.bool), mask))

    def buffer(self) -> Array:
        if self._buffer is None:
            self._buffer = _buffer_for(self.node, xt.bool, self._root_strides, zeroed=True)
        for layout, mask in self._views:
            if overlaps_itself(layout.shape, layout.strides, xt.bool):
                ones = xt.asarray(True if mask is None else mask, device=self.node.device)
                _add_overlapping(self._buffer, layout, xt.broadcast_to(ones, layout.shape))
            else:
                part = layout.into(self._buffer)
                _native.ops.logical_or(part, True if mask is None else mask, out=part)
        self._views = []
        return self._buffer

    def mask(self) -> Array | None:
        return None if self._is_tiled() else Live(self.buffer).mask()

    def _is_tiled(self) -> bool:
        """Whether the views are the equal parts of a split, which takes no kernel to tell."""
        if len(self._views) < 2:
            return False
        first = self._views[0][0]
        for layout, mask in self._views:
            if mask is not None or layout.shape != first.shape or layout.strides != first.strides:
                return False
        offsets = sorted({layout.offset for layout, _ in self._views})
        steps = {after - before for before, after in pairwise(offsets)}
        shape = len(offsets), *first.shape
        return (
            len(steps) == 1
            and math.prod(shape) == math.prod(self.node.shape)
            and not overlaps_itself(shape, (*steps, *first.strides), xt.bool)
        )


class View(Node):
    __slots__ = ("layout",)

    def __init__(self, view: Array, root: Array, parent: Node) -> None:
        Node.__init__(self, view, parent)
        self.layout = layout_of(view, root)

    def propagate(self, g: Array, owned: bool, live: Live | None, flow: BackwardPass) -> None:
        parent, layout = flow.wanted(self.parents[0]), self.layout
        if parent is None:
            return
        if 0 in layout.strides:
            repeated = [i for i, n in enumerate(layout.shape) if n > 1 and not layout.strides[i]]
            if repeated:
                g = reductions.sum(g, axis=tuple(repeated), keepdims=True, dtype=widened(g.dtype))
                layout, owned = layout._replace(shape=g.shape), True
        overlapping = overlaps_itself(layout.shape, layout.strides, layout.dtype)
        covers = not overlapping and _covers(layout, parent)
        live = _live_of_root(parent, layout, covers, live, flow) if any(parent.parents) else None
        dtype = parent.dtype
        if dtype.itemsize == 2 and (g.itemsize > 2 or not covers):
            dtype, layout = xt.float32, layout.recast(parent, xt.float32)
        if covers:
            # The same elements in another order: `g` may already lie as the root's gradient should.
            if not _steps_alike(g, layout) or flow.differentiable:
                buffer, owned = _buffer_for(parent, dtype, layout.root_strides, zeroed=False), True
                _native.assign(layout.into(buffer), g)
            else:
                buffer = _native.as_strided(
                    g,
                    shape=parent.shape,
                    strides=layout.root_strides,
                    offset=-layout.offset,
                    dtype=dtype,
                )
            flow.send(parent, buffer, owned, live)
            return
        if (earlier := flow.held.get(parent)) is None:
            buffer = _buffer_for(parent, dtype, layout.root_strides, zeroed=True)
        else:
            owned = parent in flow.owned
            buffer = writable_buffer(earlier, owned, dtype, layout.root_strides)
        flow.admit(parent, live)
        flow.hold(parent, buffer, True)
        if overlapping:
            _add_overlapping(buffer, layout, g.astype(layout.dtype, copy=False))
        elif earlier is None:
            _native.assign(layout.into(buffer), g)
        else:
            add_in_place(layout.into(buffer), g)


class _Reordered(Live):
    """What is live of a root, from that of a view which covers it."""

    __slots__ = ()

    def __init__(self, live: Live, root: Node, layout: ViewLayout) -> None:
        def find() -> Array | None:
            marks, mask = LiveBuffer(root, layout.root_strides), live.mask()
            marks.add(layout, None if mask is None else reduced_to(mask, layout.shape))
            return marks.mask()

        Live.__init__(self, find, ())


def _live_of_root(
    root: Node, layout: ViewLayout, covers: bool, live: Live | None, flow: BackwardPass
) -> Live | None:
    """What is live of a root, once a view of it is. It replaces what the flow had."""
    earlier = flow.live.get(root)
    if (root in flow.held and not earlier) or not layout.steps_by_elements(root):
        return None
    mask = mask_of(live)
    if mask is None and covers:
        # A mask that only elementwise rules use stays lazy through one view. Through a chain of
        # views it is dropped.
        deferred = live and live.spans == frozenset() and not isinstance(live, _Reordered)
        return _Reordered(live, root, layout) if live and deferred else None
    strides = layout.root_strides
    marks = LiveBuffer.of(earlier, root, strides) if earlier else LiveBuffer(root, strides)
    marks.add(layout, None if mask is None else reduced_to(mask, layout.shape))
    if earlier:
        flow.live[root] = marks
    return marks


def _covers(layout: ViewLayout, root: Node) -> bool:
    """Whether a view without overlap shows every byte of a root without gaps."""
    nbytes = math.prod(root.shape) * root.dtype.itemsize
    low, high = byte_range(root.shape, layout.root_strides, root.dtype)
    return math.prod(layout.shape) * layout.dtype.itemsize == nbytes == high - low


def _steps_alike(g: Array, layout: ViewLayout) -> bool:
    return g.strides == layout.strides or all(
        n == 1 or a == b for n, a, b in zip(g.shape, g.strides, layout.strides, strict=True)
    )


def _add_overlapping(buffer: Array, layout: ViewLayout, g: Array) -> None:
    size = g.itemsize
    if any(stride % size for stride in layout.strides):
        raise NotImplementedError("a view whose elements overlap in part has no derivative")
    first, end = byte_range(layout.shape, layout.strides, layout.dtype)
    positions = xt.asarray(-first // size, device=g.device)
    for extent, stride in zip(layout.shape, layout.strides, strict=True):
        positions = positions[..., None] + xt.arange(extent, device=g.device) * (stride // size)
    count = (end - first) // size
    flat = _native.as_strided(
        buffer, shape=(count,), strides=(size,), offset=layout.offset + first, dtype=layout.dtype
    )
    flat[...] = _native.accumulate(flat, g, positions, axis=0, op="sum", trusted=True)


def node_of_view(view: Array, root: Array, node: Node) -> Node | None:
    return View(view, root, node) if is_floating(view.dtype) else None


def _reshape(tape: Tape, primitive: AnyPrimitive, x: Array, **options: Any) -> Array:
    result = take_view(tape, primitive, x, **options)
    is_copy = _native.root(result) is result
    if is_copy and tape.records and (parent := tape.node_of(x)):
        tape.set(result, _Reshaped(result, parent))
    return result


class _Reshaped(Node):
    __slots__ = ()

    def propagate(self, g: Array, owned: bool, live: Live | None, flow: BackwardPass) -> None:
        if parent := flow.wanted(self.parents[0]):
            if (mask := mask_of(live)) is not None:
                mask = _native.reshape(xt.broadcast_to(mask, self.shape), shape=parent.shape)
            flow.send(parent, _native.reshape(g, shape=parent.shape), owned, from_mask(mask))


def _take_element(tape: Tape, primitive: AnyPrimitive, x: Array, *, key: object) -> Array:
    """A copy with the history of a view, so that going backward costs no array of zeros."""
    result = tape.forward(_native.element, x, key=key)
    if tape.records:
        tape.set(result, tape.node_of(tape.forward(_native.index, x, key=key)))
    return result


REVERSE.define(_native.reshape, _reshape)
REVERSE.define(_native.element, _take_element)
