"""The layer of forward mode. Its slot on a root holds the tangent of the present contents.

The tangent of a view is the same view of its root's, and a write is repeated on the tangent. That
of a half type is float32. `_forward_rules.py` has the rules that compute.
"""

import math
from collections.abc import Callable
from typing import Any

import xtensor as xt
from xtensor import _native
from xtensor._namespace.common.dtypes import is_floating, widened
from xtensor._native import Array
from xtensor.autograd._layers import FORWARD, AnyPrimitive, Differentiating, take_view
from xtensor.autograd._live import unless_full
from xtensor.autograd._view_layouts import (
    layout_of,
    new_buffer,
    recast,
    require_trackable,
    writable_buffer,
)


class Tangent:
    """`live` is false where a selection has left the tangent out, which is then exactly zero
    whatever slope it meets. It broadcasts to `value`, and None says that all are live.

    Both may be shared among tangents, unless they are `owned`. Only then are they written to.
    """

    __slots__ = ("live", "owned", "value")

    def __init__(self, value: Array, live: Array | None = None, owned: bool = False) -> None:
        self.value, self.live, self.owned = value, live, owned

    def unshared(self) -> "Tangent":
        """A tangent that no later write changes."""
        if not self.owned:
            return self
        return Tangent(self.value.copy(), None if self.live is None else self.live.copy())


class OverBudget(BaseException):
    """The tangents that are alive have come to so many bytes. No `except Exception` stops this."""

    def __init__(self, nbytes: int) -> None:
        self.nbytes = nbytes


class Tangents(Differentiating):
    """Unless it `keeps_masks`, an infinite slope can give NaN where a tangent is left out.

    Unless it `transposes`, it refuses a function that has only a custom backward.
    `probe` is a layer just above it, which follows the ways in which results could as well differ.
    """

    __slots__ = ("_budget", "_room", "arbitrary", "keeps_masks", "probe", "transposes")
    keeps_notes = False

    def __init__(
        self, keeps_masks: bool, budget: float = math.inf, transposes: bool = True
    ) -> None:
        super().__init__(0, FORWARD)
        self.keeps_masks, self._budget, self._room = keeps_masks, budget, budget
        self.transposes = transposes
        self.probe = None if isinstance(self, _Probe) else _Probe(False)
        self.arbitrary: list[str] = []  # the primitives that have given the probe something

    def map_slot(self, value: Tangent, function: Callable[[Any], Any]) -> Tangent:
        return Tangent(function(value.value), None if value.live is None else function(value.live))

    def tangent_of(self, x: Any) -> Tangent | None:
        whole: Tangent | None = self.find(x)
        if whole is None or (root := _native.root(x)) is x:
            return whole
        if not is_floating(x.dtype):
            return None
        layout = layout_of(x, root)
        if whole.value.strides != root.strides or whole.live is not None or root.itemsize == 2:
            _lay_out(whole, root, owned=True)
        own = layout.recast(root, xt.float32) if root.itemsize == 2 else layout
        live = None
        if whole.live is not None and layout.steps_by_elements(root):
            live = layout.recast(root, xt.bool).into(whole.live)
        return Tangent(own.into(whole.value), live, whole.owned)

    def attach(self, y: Array, value: Array, live: Array | None = None) -> None:
        """Give a new root its tangent, which may lack the root's shape and dtype."""
        if value.dtype is not y.dtype or y.itemsize == 2:
            value = value.real if y.dtype.kind != "c" else value
            value = value.astype(widened(y.dtype), copy=False)
        if value.shape != y.shape:
            value = _native.broadcast_to(value, shape=y.shape)
        self.set(y, Tangent(value, None if live is None else unless_full(live)))

    def charge(self, nbytes: int) -> None:
        """Note the size of a tangent that is about to be computed, for one direction."""
        self._room -= nbytes
        if self._room < 0:
            alive = {id(tangent): tangent.value.nbytes for tangent in self.values()}
            total = nbytes + sum(alive.values())
            if total > self._budget:
                raise OverBudget(total)
            self._room = max(self._budget - total, self._budget / 8)

    def finish(self) -> None:
        self.end()
        if self.probe:
            self.probe.end()


class _Probe(Tangents):
    __slots__ = ()

    def attach(self, y: Array, value: Array, live: Array | None = None) -> None:
        """The layer below may have given `y` a change of its own, during the same call."""
        earlier = self.get(y)
        super().attach(y, value + earlier.value if earlier else value)


def _lay_out(tangent: Tangent, root: Array, owned: bool) -> None:
    """Give a tangent the root's layout. Unless `owned`, it also gets memory of its own."""
    dtype = tangent.value.dtype
    strides = recast(root.strides, root.dtype, dtype)
    tangent.value = writable_buffer(tangent.value, owned, dtype, strides)
    if (live := tangent.live) is not None:
        live = live if live.shape == root.shape else _native.broadcast_to(live, shape=root.shape)
        strides = recast(root.strides, root.dtype, xt.bool)
        tangent.live = writable_buffer(live, owned, xt.bool, strides)


def _filled(root: Array, dtype: Any, zeroed: bool = True) -> Array:
    strides = recast(root.strides, root.dtype, dtype)
    return new_buffer(root.shape, strides, dtype, root.device, zeroed)


def _write(
    layer: Tangents, primitive: AnyPrimitive, target: Array, value: Any, *indices: Any, **axis: int
) -> None:
    root = _native.root(target)
    source = layer.tangent_of(value) if layer.records and is_floating(target.dtype) else None
    if not (source or (layer.get(root) and layer.records)):
        layer.forward(primitive, target, value, *indices, **axis)
        return
    require_trackable(root)
    layout = layout_of(target, root)
    if not layer.get(root):
        layer.charge(root.nbytes)
    layer.forward(primitive, target, value, *indices, **axis)
    if target is root and not indices:
        layer.set(root, None)
        if source:
            source = source.unshared()
            extra = (0,) * (source.value.ndim - root.ndim)  # leading axes of extent 1
            live = source.live
            live = live if live is None else xt.broadcast_to(live, source.value.shape)[extra]
            layer.attach(root, source.value[extra] if extra else source.value, live)
        return

    whole: Tangent | None = layer.get(root)
    if whole is None:
        live = _filled(root, xt.bool) if layer.keeps_masks else None
        layer.set(root, whole := Tangent(_filled(root, widened(root.dtype)), live, owned=True))
    elif not whole.owned:
        _lay_out(whole, root, owned=False)
        whole.owned = True
    own = layout.recast(root, xt.float32) if root.itemsize == 2 else layout
    primitive(own.into(whole.value), source.value if source else 0, *indices, **axis)

    is_live = False if source is None else True if source.live is None else source.live
    if not layer.keeps_masks or (whole.live is None and is_live is True):
        return
    if layout.dtype is not root.dtype:  # half of each complex number stays
        whole.live = None
        return
    if whole.live is None:
        whole.live = _filled(root, xt.bool, zeroed=False)
        _native.assign(whole.live, True)
    primitive(layout.recast(root, xt.bool).into(whole.live), is_live, *indices, **axis)


def _moved(layer: Tangents, y: Array, x: Array, move: Callable[[Array], Array]) -> Array:
    """Give a copy of elements of `x` the same copy of its tangent."""
    if layer.records and (tangent := layer.tangent_of(x)):
        layer.charge(y.nbytes)
        live = None if tangent.live is None else move(xt.broadcast_to(tangent.live, x.shape))
        layer.attach(y, move(tangent.value), live)
    return y


def _reshape(layer: Tangents, primitive: AnyPrimitive, x: Array, **options: Any) -> Array:
    y = take_view(layer, primitive, x, **options)
    if _native.root(y) is not y:
        return y
    return _moved(layer, y, x, lambda part: _native.reshape(part, shape=y.shape, copy=True))


def _element(layer: Tangents, primitive: AnyPrimitive, x: Array, *, key: object) -> Array:
    y = layer.forward(primitive, x, key=key)
    return _moved(layer, y, x, lambda part: _native.element(part, key=key))


def _concat(layer: Tangents, primitive: AnyPrimitive, *arrays: Any, axis: int) -> Array:
    y: Array = layer.forward(primitive, *arrays, axis=axis)
    tangents = [*map(layer.tangent_of, arrays)] if layer.records else []
    if not any(tangents):
        return y
    layer.charge(y.nbytes)

    def joined(parts: list[Any]) -> Array:
        arrays_of_parts = [xt.asarray(part, device=y.device) for part in parts]
        shaped = map(xt.broadcast_to, arrays_of_parts, [x.shape for x in arrays])
        return _native.concat(*shaped, axis=axis)

    live = None
    if layer.keeps_masks and not all(t and t.live is None for t in tangents):
        live = joined([bool(t) if t is None or t.live is None else t.live for t in tangents])
    layer.attach(y, joined([t.value if t else False for t in tangents]), live)
    return y


FORWARD.define("write", _write)
FORWARD.define(_native.reshape, _reshape)
FORWARD.define(_native.element, _element)
FORWARD.define(_native.concat, _concat)
