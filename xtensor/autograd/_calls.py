"""Recording a primitive, from a rule that is written as plain functions."""

import inspect
from collections.abc import Callable, Iterable
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

import xtensor as xt
from xtensor import _native
from xtensor._namespace.common.dtypes import is_floating, is_half
from xtensor._native import Array, Primitive
from xtensor.autograd._graph import RECORDERS, Flow, Node, Recorder, track
from xtensor.autograd._live import Live, cleared, known, lines
from xtensor.autograd._masking import LAYER_SELECTION, REDUCTION, Masking, Step
from xtensor.autograd._mode import recording
from xtensor.autograd._saved import Saved, attached, fail_freed, restore, save
from xtensor.autograd._snapshots import distinct
from xtensor.autograd._views import node_of

# What a derivative can use is numbered: arguments from 0 up, and their shapes from _SHAPES down.
_RESULT, _WANTED, _SHAPES = -1, -2, -3


class Half(Enum):
    """What a rule's derivatives are given, where the call was in half precision."""

    WIDENED = auto()  # float32 copies of the gradient and of what was saved
    RECOMPUTED = auto()  # those, and a result computed again from them: rounding may have lost it
    UNCHANGED = auto()  # what there is, as they only move or select
    NATIVE = auto()  # as WIDENED, but half types where a GPU's kernels for them lose no range


class _Derivative(NamedTuple):
    operands: tuple[int, ...]
    function: Callable[..., Any]
    uses: tuple[int, ...]


def define(
    primitive: "Primitive[Any]",
    parameters: str,
    outputs: int | None = None,
    *,
    half: Half = Half.WIDENED,
    masking: Masking | None = None,
    **derivatives: Callable[..., Any],
) -> Recorder:
    """Give a primitive its rule.

    `parameters` names its arguments. Each keyword names one of them, or several joined by "__",
    and maps the gradient `g` of the result to theirs: an array, or for several a tuple that may
    hold None. Broadcasting, promotion and transfer are undone afterwards. An array that is returned
    must be new, `g`, or a view of either.

    The function's further parameters say what is saved: arguments by name, the result `y`, the
    (first) operand's `shape`, and which of several operands are `wanted`. If the result is a tuple,
    `g` is a list with None for the unused; `outputs=1` makes only the first differentiable, and `g`
    its own.

    Without `masking`, all elements of the operands count as live, unless there is a parameter
    `keepdims`, which makes the primitive a reduction.
    """
    places = {name: k for k, name in enumerate(parameters.split())}
    listed = []
    for names, function in derivatives.items():
        operands = tuple(places[name] for name in names.split("__"))
        known = {"y": _RESULT, "wanted": _WANTED, "shape": _SHAPES - operands[0]} | places
        uses = tuple(known[name] for name in list(inspect.signature(function).parameters)[1:])
        listed.append(_Derivative(operands, function, uses))
    masking = masking or (REDUCTION if "keepdims" in places else None)
    rule = RECORDERS[primitive] = _Rule(primitive, places, listed, outputs, half, masking)
    _RULES.setdefault(primitive, []).append(rule)
    return rule


_RULES: dict["Primitive[Any]", list["_Rule"]] = {}


def restrict(masking: Masking, *primitives: "Primitive[Any]") -> None:
    """Set the `masking` of rules that are already defined."""
    for primitive in primitives:
        for rule in _RULES[primitive]:
            rule.masking = masking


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
    def __init__(
        self,
        primitive: "Primitive[Any]",
        places: dict[str, int],
        derivatives: list[_Derivative],
        outputs: int | None,
        half: Half,
        masking: Masking | None,
    ) -> None:
        self.primitive, self.derivatives, self.outputs = primitive, derivatives, outputs
        self.half, self.masking = half, masking
        self.places = {"y": _RESULT} | places
        self.names = {k: name for name, k in self.places.items()}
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
        if first.itemsize == 2 and _RESULT in saved and self.half is Half.RECOMPUTED:
            saved = {k: self._save(k, args, y, first) for k in self.operands}
        node = _Call(first, *parents)
        node.rule, node.saved = self, saved
        if several and self.outputs is None:
            for place, part in enumerate(y):
                track(part, Output(part, node, place, len(y)))
        else:
            track(first, node)
        return y

    def needs_result(self, call: Node) -> bool:
        return any(_RESULT in d.uses and call.parents[d.operands[0]] for d in self.derivatives)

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
    return _native.alias(y) if isinstance(y, Array) and _native.root(y) is not y else y


class _Call(Node):
    __slots__ = ("rule", "saved")
    rule: _Rule
    saved: dict[int, Any] | None

    def propagate(self, g: Any, owned: bool, live: Live | None, flow: Flow) -> None:
        if self.saved is None:
            raise fail_freed()
        values = dict(zip(self.saved, map(restore, self.saved.values()), strict=True))
        if flow.differentiable:
            self._attach(values)
        parents, rule, masking = self.parents, self.rule, self.rule.masking
        if self.dtype.itemsize == 2 or (parents[0] and parents[0].dtype.itemsize == 2):
            g = self._widen(g, values)
        lives, clears = None, False
        if masking and (live or (masking.selects and self._selection_matters(masking))):
            lives, clears = self._mask(masking, g, live, values, flow)
        for operands, function, uses in rule.derivatives:
            found: Iterable[tuple[int, Node | None, Array | None]]
            if len(operands) == 1:
                k = operands[0]
                if not (parent := parents[k]) or not flow.wanted(parent):
                    continue
                found = ((k, parent, function(g, *map(values.get, uses))),)
            else:
                wanted = values[_WANTED] = [flow.wanted(parents[k]) for k in operands]
                if not any(wanted):
                    continue
                found = zip(operands, wanted, function(g, *map(values.get, uses)), strict=True)
            for k, parent, part in found:
                if parent and part is not None:
                    own = lives[k] if lives else None
                    if own and clears:
                        part = cleared(part, own.mask())
                    flow.send(parent, part, _is_new(part, g), own)
        if not flow.retain and (_RESULT in self.saved or Saved in map(type, self.saved.values())):
            self.saved, self.parents = None, ()

    def _selection_matters(self, masking: Masking) -> bool:
        """Whether anything before this call would heed what it leaves out."""
        first = self.parents[0]
        if masking is LAYER_SELECTION and type(first) is _Call and first.rule.masking:
            return not first.rule.masking.by_lines
        return self._has_history()

    def _has_history(self) -> bool:
        """Whether any operand was itself computed, so that its gradient has further to go."""
        return any(parent and any(parent.parents) for parent in self.parents)

    def _widen(self, g: Any, values: dict[int, Any]) -> Any:
        """Bring the saved values, and the gradient that is returned, to the rule's precision."""
        rule = self.rule
        if rule.half is Half.UNCHANGED:
            return g
        native = rule.half is Half.NATIVE and self.device != "cpu"
        # bfloat16 has the range of float32, and a leaf's gradient is rounded in any case.
        if native and (self.dtype == xt.bfloat16 or (g.itemsize == 2 and not self._has_history())):
            return g.astype(self.dtype, copy=False)
        for k, value in values.items():
            values[k] = _widened(value)
        if rule.half is Half.RECOMPUTED and self.dtype.itemsize == 2 and rule.needs_result(self):
            values[_RESULT] = rule.primitive(*[values[k] for k in rule.operands])
        return _widened(g)

    def _mask(
        self, masking: Masking, g: Any, live: Live | None, values: dict[int, Any], flow: Flow
    ) -> tuple[dict[int, Live | None], bool]:
        """What is live of each operand, and whether its gradient has to be cleared elsewhere."""
        rule, wanted = self.rule, [flow.wanted(parent) for parent in self.parents]

        def derive(name: str, ones: Array) -> Any:
            k = rule.places[name]
            operands, function, uses = next(d for d in rule.derivatives if k in d.operands)
            values[_WANTED] = [wanted[i] for i in operands]
            found = function(ones, *[values[i] for i in uses])
            return found[operands.index(k)] if len(operands) > 1 else found

        shapes = {rule.names[k]: parent.shape for k, parent in enumerate(wanted) if parent}
        if not shapes:
            return {}, False
        saved = {rule.names[k]: value for k, value in values.items() if k in rule.names}
        g = g if isinstance(g, Array) else next(part for part in g if part is not None)
        step = Step(g, live, self.shape, shapes, saved, derive)
        lives = masking.function(step)
        values.update({rule.places[name]: value for name, value in saved.items()})
        found = {rule.places[name]: lives.get(name) for name in shapes}
        return found, masking.clears and not step.finite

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


def _widened(value: Any) -> Any:
    if type(value) in (tuple, list):
        return type(value)(map(_widened, value))
    if not isinstance(value, Array) or not is_half(value.dtype):
        return value
    if 0 in value.strides and not value.requires_grad:
        return xt.broadcast_to(distinct(value).astype(xt.float32), value.shape)
    return value.astype(xt.float32)


def _is_new(part: Array, g: Array | list[Array | None]) -> bool:
    apart = isinstance(g, Array) and _native.root(part) is not _native.root(g)
    return apart and not _native.is_readonly(part)


class Output(Node):
    """One of a call's several results. The call gets a list of their gradients."""

    __slots__ = ("count", "place")

    def __init__(self, value: Array, call: Node, place: int, count: int) -> None:
        Node.__init__(self, value, call)
        self.place, self.count = place, count

    def propagate(self, g: Array, owned: bool, live: Live | None, flow: Flow) -> None:
        if call := flow.wanted(self.parents[0]):
            flow.admit(call, live and self._matrices(live, call))
            parts = flow.held.get(call) or [None] * self.count
            earlier = parts[self.place]
            parts[self.place] = g if earlier is None else _widened(earlier) + g
            flow.hold(call, parts, False)

    def _matrices(self, live: Live, call: Node) -> Live | None:
        """Rules with several results factorise a stack of matrices. This tells which are live."""
        if not isinstance(call, _Call) or not call.parents or not call.parents[0]:
            return None
        batch, ndim = len(call.parents[0].shape) - 2, len(self.shape)
        mask = lines(live, ndim, range(batch, ndim)) if 0 <= batch <= ndim else None
        if mask is None:
            return None
        return known(mask.reshape(mask.shape[:batch] + (1,) * (len(call.shape) - batch)))
