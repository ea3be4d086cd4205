"""Recording a primitive, from a rule that is written as plain functions."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import xtensor as xt
from xtensor import _native
from xtensor._namespace.data_types import is_floating
from xtensor._native import Array, Primitive
from xtensor.autograd._graph import RECORDERS, Flow, Node, Recorder
from xtensor.autograd._mode import recording
from xtensor.autograd._saved import Saved, attached, fail_freed, restore, save
from xtensor.autograd._views import node_of

# What a derivative can use is numbered: arguments from 0 up, and their shapes from _SHAPES down.
_RESULT, _WANTED, _SHAPES = -1, -2, -3


class _Derivative(NamedTuple):
    operands: tuple[int, ...]
    function: Callable[..., Any]
    uses: tuple[int, ...]


def define(
    primitive: "Primitive[Any]",
    parameters: str,
    outputs: int | None = None,
    **derivatives: Callable[..., Any],
) -> Recorder:
    """Give a primitive its rule.

    `parameters` names its arguments. Each keyword names one of them, or several joined by "__",
    and maps the gradient `g` of the result to theirs: an array, or for several a tuple that may
    hold None. Broadcasting, promotion and transfer are undone afterwards. An array that is returned
    must be new, `g`, or a view of either.

    The function's further parameters say what is saved: arguments by name, the result `y`, the
    (first) operand's `shape`, and which operands are `wanted`. If the result is a tuple, `g` is a
    list with None for the unused; `outputs=1` makes only the first differentiable, and `g` its own.
    """
    places = {name: k for k, name in enumerate(parameters.split())}
    listed = []
    for names, function in derivatives.items():
        operands = tuple(places[name] for name in names.split("__"))
        known = {"y": _RESULT, "wanted": _WANTED, "shape": _SHAPES - operands[0]} | places
        uses = tuple(known[name] for name in list(inspect.signature(function).parameters)[1:])
        listed.append(_Derivative(operands, function, uses))
    RECORDERS[primitive] = _Rule(listed, outputs)
    return RECORDERS[primitive]


def substitute(primitive: "Primitive[Any]", equivalent: Callable[..., Any]) -> None:
    """Record an equivalent composition of other primitives in this one's place."""
    RECORDERS[primitive] = lambda called, args: (equivalent if recording.get() else called.run)(
        *args
    )


def mark_constant(*primitives: "Primitive[Any]") -> None:
    """For those whose results are integers, bools or Python values."""
    for primitive in primitives:
        RECORDERS[primitive] = lambda called, args: called.run(*args)


class _Rule:
    def __init__(self, derivatives: list[_Derivative], outputs: int | None) -> None:
        self.derivatives, self.outputs = derivatives, outputs
        self.operands = sorted(k for derivative in derivatives for k in derivative.operands)

    def __call__(self, primitive: "Primitive[Any]", args: tuple[Any, ...]) -> Any:
        y = primitive.run(*args)
        if not recording.get():
            return y
        parents: list[Node | None] = [None] * len(args)
        for k in self.operands:
            parents[k] = node_of(args[k])
        several = type(y) is tuple
        if not any(parents) or not is_floating((y[0] if several else y).dtype):
            return y
        y = tuple(map(_as_root, y)) if several else _as_root(y)
        first: Any = y[0] if several else y

        saved: dict[int, Any] = {}
        for operands, _, uses in self.derivatives:
            if parents[operands[0]] or len(operands) > 1:
                for k in uses:
                    if k not in saved and k != _WANTED:
                        saved[k] = self._save(k, args, y, first)
        node = _Call(first, *parents)
        node.rule, node.saved = self, saved
        if several and self.outputs is None:
            for place, part in enumerate(y):
                _native.set_hook(part, Output(part, node, place, len(y)))
        else:
            _native.set_hook(first, node)
        return y

    def _save(self, k: int, args: tuple[Any, ...], y: Any, first: Array) -> Any:
        if k < 0:
            return save(y) if k == _RESULT else getattr(args[_SHAPES - k], "shape", None)
        value = args[k]
        if isinstance(value, Array):
            return Saved(value)
        if k in self.operands and not isinstance(value, int | float | complex | np.generic | None):
            return xt.asarray(value, device=first.device, copy=True)
        return save(value)


def _as_root(y: Any) -> Any:
    return y if y is None or _native.root(y) is y else _native.alias(y)


class _Call(Node):
    __slots__ = ("rule", "saved")
    rule: _Rule
    saved: dict[int, Any] | None

    def propagate(self, g: Any, owned: bool, flow: Flow) -> None:
        if self.saved is None:
            raise fail_freed()
        values = {k: restore(value) for k, value in self.saved.items()}
        if flow.differentiable:
            self._attach(values)
        parents = self.parents
        for operands, function, uses in self.rule.derivatives:
            wanted = [flow.wanted(parents[k]) for k in operands]
            if not any(wanted):
                continue
            values[_WANTED] = wanted
            found = function(g, *[values[k] for k in uses])
            for parent, part in zip(wanted, found if len(operands) > 1 else (found,), strict=True):
                if parent and part is not None:
                    flow.send(parent, part, _is_new(part, g))
        if not flow.retain and any(type(v) is Saved or k == _RESULT for k, v in self.saved.items()):
            self.saved, self.parents = None, ()

    def _attach(self, values: dict[int, Any]) -> None:
        for k, value in values.items():
            if k >= 0 and (parent := self.parents[k]):
                values[k] = attached(value, parent)
        y = values.get(_RESULT)
        if isinstance(y, Array):
            values[_RESULT] = attached(y, self)
        elif y and self.rule.outputs:
            values[_RESULT] = attached(y[0], self), *y[1:]
        elif y:
            values[_RESULT] = [attached(x, Output(x, self, i, len(y))) for i, x in enumerate(y)]


def _is_new(part: Array, g: Array | list[Array | None]) -> bool:
    apart = isinstance(g, Array) and _native.root(part) is not _native.root(g)
    return apart and not _native.is_readonly(part)


class Output(Node):
    """One of a call's several results. The call gets a list of their gradients."""

    __slots__ = ("count", "place")

    def __init__(self, value: Array, call: Node, place: int, count: int) -> None:
        Node.__init__(self, value, call)
        self.place, self.count = place, count

    def propagate(self, g: Array, owned: bool, flow: Flow) -> None:
        if call := flow.wanted(self.parents[0]):
            parts = flow.held.get(call) or [None] * self.count
            parts[self.place] = g if parts[self.place] is None else parts[self.place] + g
            flow.hold(call, parts, False)
