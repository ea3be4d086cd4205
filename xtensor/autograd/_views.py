"""Views of tracked arrays.

Taking a view records nothing. When one is used, it is described by where it lies in its root, and
its gradient goes to the same place in a buffer that is laid out like the root. So no kind of view
needs a rule, and a view always has the history of what its memory holds now.
"""

import math
from typing import Any, NamedTuple

import xtensor as xt
from xtensor import _native
from xtensor._namespace.data_types import is_floating
from xtensor._namespace.types import DType, Shape
from xtensor._native import Array, Primitive
from xtensor.autograd._graph import RECORDERS, Flow, Node
from xtensor.autograd._mode import recording


class Window(NamedTuple):
    """Where a view lies in a root whose strides are `frame`."""

    shape: Shape
    strides: Shape
    offset: int
    dtype: DType
    frame: Shape

    def into(self, buffer: Array) -> Array:
        return _native.restride(buffer, self.shape, self.strides, self.offset, self.dtype)


def window_of(view: Array, root: Array) -> Window:
    if view.dtype is not root.dtype and real_dtype(view.dtype) != real_dtype(root.dtype):
        raise NotImplementedError(f"{root.dtype} viewed as {view.dtype} has no derivative")
    return Window(view.shape, view.strides, _native.offset_in_root(view), view.dtype, root.strides)


def real_dtype(dtype: DType) -> DType:
    return xt.finfo(dtype).dtype if dtype.kind == "c" else dtype


def require_trackable(x: Array) -> None:
    """Whether a buffer can be laid out like this root."""
    if not x.is_contiguous and (
        overlaps_itself(x.shape, x.strides, x.itemsize) or math.gcd(*x.strides) % x.itemsize
    ):
        raise ValueError(
            f"an array with strides {x.strides} cannot be tracked, as its elements overlap or lie "
            "unevenly; track a copy"
        )


def overlaps_itself(shape: Shape, strides: Shape, itemsize: int) -> bool:
    """Whether elements may share memory."""
    reach = itemsize
    for stride, extent in sorted(zip(map(abs, strides), shape, strict=True)):
        if extent > 1 and stride < reach:
            return 0 not in shape
        reach += (extent - 1) * stride
    return False


def blank(node: Node, frame: Shape, zeroed: bool) -> Array:
    """A new array for the gradient of `node`, with these strides."""
    if 0 in node.shape:
        return _native.empty(node.shape, node.dtype, node.device)
    reaches = [(extent - 1) * stride for extent, stride in zip(node.shape, frame, strict=True)]
    size = sum(map(abs, reaches)) // node.dtype.itemsize + 1
    if zeroed or size != math.prod(node.shape):
        flat = _native.full(size, 0, node.dtype, node.device)
    else:
        flat = _native.empty(size, node.dtype, node.device)
    return _native.restride(
        flat, node.shape, frame, -sum([r for r in reaches if r < 0]), node.dtype
    )


def laid_out(g: Array, owned: bool, node: Node, frame: Shape) -> Array:
    """`g` as a buffer with these strides that may be written to."""
    if owned and g.strides == frame:
        return g
    buffer = blank(node, frame, False)
    _native.assign(buffer, g)
    return buffer


class View(Node):
    __slots__ = ("window",)

    def __init__(self, view: Array, root: Array, parent: Node) -> None:
        Node.__init__(self, view, parent)
        self.window = window_of(view, root)

    def propagate(self, g: Array, owned: bool, flow: Flow) -> None:
        parent, window = flow.wanted(self.parents[0]), self.window
        if parent is None:
            return
        if 0 in window.strides:
            repeated = [i for i, n in enumerate(window.shape) if n > 1 and not window.strides[i]]
            if repeated:
                g, owned = _native.sum(g, tuple(repeated), True, None), True
                window = window._replace(shape=g.shape)
        overlapping = overlaps_itself(window.shape, window.strides, g.itemsize)
        if not overlapping and _covers(window, parent):
            # The same elements in another order: `g` may already lie as the root's gradient should.
            if not _steps_alike(g, window) or flow.differentiable:
                buffer = blank(parent, window.frame, False)
                _native.assign(window.into(buffer), g)
                flow.send(parent, buffer, True)
            else:
                flow.send(
                    parent,
                    _native.restride(g, parent.shape, window.frame, -window.offset, parent.dtype),
                    owned,
                )
            return
        if (earlier := flow.held.get(parent)) is None:
            buffer = blank(parent, window.frame, True)
        else:
            buffer = laid_out(earlier, parent in flow.owned, parent, window.frame)
        flow.hold(parent, buffer, True)
        if overlapping:
            _add_overlapping(buffer, window, g)
        else:
            part = window.into(buffer)
            _native.ops.add(part, g, part)


def _covers(window: Window, root: Node) -> bool:
    """Whether a window without overlap shows every byte of a root without gaps."""
    nbytes = math.prod(root.shape) * root.dtype.itemsize
    span = sum([(n - 1) * abs(s) for n, s in zip(root.shape, window.frame, strict=True)])
    return math.prod(window.shape) * window.dtype.itemsize == nbytes == span + root.dtype.itemsize


def _steps_alike(g: Array, window: Window) -> bool:
    return g.strides == window.strides or all(
        n == 1 or a == b for n, a, b in zip(g.shape, g.strides, window.strides, strict=True)
    )


def _add_overlapping(buffer: Array, window: Window, g: Array) -> None:
    size = g.itemsize
    if any(stride % size for stride in window.strides):
        raise NotImplementedError("a view whose elements overlap in part has no derivative")
    reaches = [(n - 1) * s for n, s in zip(window.shape, window.strides, strict=True)]
    first = sum(min(reach, 0) for reach in reaches)
    positions = xt.asarray(-first // size, device=g.device)
    for extent, stride in zip(window.shape, window.strides, strict=True):
        positions = positions[..., None] + xt.arange(extent, device=g.device) * (stride // size)
    count = sum(map(abs, reaches)) // size + 1
    flat = _native.restride(buffer, (count,), (size,), window.offset + first, window.dtype)
    flat[...] = _native.accumulate(flat, (positions,), 0, g, "sum", True)


def node_of(x: object) -> Node | None:
    """The node of what `x` holds now, if it is a tracked array."""
    if not isinstance(x, Array):
        return None
    root = _native.root(x)
    node: Node | None = _native.get_hook(root)
    if node is None or root is x:
        return node
    return View(x, root, node) if is_floating(x.dtype) else None


def _take_view(primitive: "Primitive[Array]", args: tuple[Any, ...]) -> Array:
    result = primitive.run(*args)
    if _native.root(result) is not result:
        return result if recording.get() else _native.alias(result)
    # A reshape that had to copy.
    if recording.get() and (parent := node_of(args[0])):
        _native.set_hook(result, _Reshaped(result, parent))
    return result


class _Reshaped(Node):
    __slots__ = ()

    def propagate(self, g: Array, owned: bool, flow: Flow) -> None:
        if parent := flow.wanted(self.parents[0]):
            flow.send(parent, _native.reshape(g, parent.shape, None), owned)


def _take_element(primitive: "Primitive[Array]", args: tuple[Any, ...]) -> Array:
    """A copy with the history of a view, so that going backward costs no array of zeros."""
    result = primitive.run(*args)
    if recording.get() and (node := node_of(_native.index.run(*args))):
        _native.set_hook(result, node)
    return result


RECORDERS[_native.element] = _take_element
for _name in (
    "index",
    "permute_dims",
    "reshape",
    "broadcast_to",
    "diagonal",
    "component",
    "as_strided",
    "view",
):
    RECORDERS[getattr(_native, _name)] = _take_view
