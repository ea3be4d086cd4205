"""The usual rule of a primitive: a function for each operand, and the node that it records."""

import inspect
from collections.abc import Callable, Iterable
from enum import Enum, auto
from typing import Any, NamedTuple, TypeAlias

import xtensor as xt
from xtensor import _native
from xtensor._core.broadcasts import cast_distinct
from xtensor._namespace.common.dtypes import is_floating, is_half
from xtensor._native import Array
from xtensor.autograd._graph import BackwardPass, Node, track
from xtensor.autograd._live import Live, cleared, from_mask, live_lines
from xtensor.autograd._masking import ACTIVATION, REDUCTION, LiveOperands, MaskContext, Masking
from xtensor.autograd._mode import recording
from xtensor.autograd._saved import Saved, freed_graph_error, restore, save, with_history
from xtensor.autograd._tape import AnyPrimitive, forward, is_tracked, record_composite
from xtensor.autograd._views import node_of

# Picks one value out of a call's operands, options and results.
Getter: TypeAlias = Callable[[tuple[Any, ...], dict[str, Any], Any], Any]


class Half(Enum):
    """What a rule's derivatives are given, where the call was in half precision."""

    WIDENED = auto()  # float32 copies of the gradient and of what was saved
    RECOMPUTED = auto()  # as WIDENED, with `y` computed again, as rounding may have ruined it
    UNCHANGED = auto()  # the half types themselves, for derivatives that only move or select
    NATIVE = auto()  # as WIDENED, but half types where a GPU's kernels for them lose no range


class Joint(NamedTuple):
    """One function for several operands. It gives a gradient or None for each, in this order."""

    operands: tuple[str, ...]
    function: Callable[..., Any]


class Derivatives:
    """A rule from a function for each operand that has a gradient, under that operand's name.

    A function maps the gradient `g` of the result to the operand's. Broadcasting, promotion and
    transfer are undone afterwards. An array that it returns must be new, `g`, or a view of either.

    Its further parameters say what is saved for it: the primitive's operands, options and notes by
    name, the result `y`, its own operand's `shape`, and for a Joint the names that are `wanted`. If
    there are several results, `y` has them all, and `g` is a list with None for the unused.

    Without `masking`, all elements of the operands count as live, unless the primitive reduces.
    """

    def __init__(
        self,
        joint: Joint | None = None,
        /,
        *,
        half: Half = Half.WIDENED,
        masking: Masking | None = None,
        **functions: Callable[..., Any],
    ) -> None:
        self.half, self.masking = half, masking
        self.functions = [Joint((name,), function) for name, function in functions.items()]
        self.functions += [joint] if joint else []
        self._plans: dict[AnyPrimitive, _Plan] = {}

    def plan_for(self, primitive: AnyPrimitive) -> "_Plan":
        plans = self._plans
        return plans.get(primitive) or plans.setdefault(primitive, _Plan(self, primitive))

    def __call__(self, primitive: AnyPrimitive, *operands: Any, **options: Any) -> Any:
        y = forward(primitive, *operands, **options)
        if not recording.get():
            return y
        plan = self._plans.get(primitive) or self.plan_for(primitive)
        parents: list[Node | None] = [None] * len(operands)
        for k in plan.places.values():
            parents[k] = node_of(operands[k])
        several = type(y) is tuple
        first: Array = y[0] if several else y
        if not any(parents) or not is_floating(first.dtype):
            return y

        saved: dict[str, Any] = {}
        for derivative in plan.derivatives:
            if parents[derivative.places[0]] or len(derivative.places) > 1:
                for name, get in derivative.getters:
                    if name not in saved:
                        value = get(operands, options, y)
                        saved[name] = Saved(value) if isinstance(value, Array) else save(value)
        if first.itemsize == 2 and "y" in saved and self.half is Half.RECOMPUTED:
            saved = {name: save(operands[k]) for name, k in plan.places.items()}
        node = _Call(first, *parents)
        node.plan, node.saved = plan, saved
        if several and not plan.notes:
            for place, part in enumerate(y):
                track(part, Output(part, node, place, len(y)))
        else:
            track(first, node)
        return y


class KernelDerivatives(Derivatives):
    """Derivatives for calls that run a fused op's kernel. Other calls record its composite form."""

    def __init__(self, joint: Joint | None = None, /, **arguments: Any) -> None:
        super().__init__(joint, half=Half.NATIVE, **arguments)

    def __call__(self, primitive: Any, *operands: Any, **options: Any) -> Any:
        if primitive.has_kernel(operands, options):
            others = self.plan_for(primitive).other_places
            if not others or not any(map(is_tracked, map(operands.__getitem__, others))):
                return Derivatives.__call__(self, primitive, *operands, **options)
        return record_composite(primitive, *operands, **options)


class _Derivative(NamedTuple):
    operands: tuple[str, ...]
    places: tuple[int, ...]  # of those among the primitive's operands
    function: Callable[..., Any]
    uses: tuple[str, ...]  # the names under which its further arguments are saved
    getters: list[tuple[str, Getter]]


class _Plan:
    """A rule with its names looked up in the declaration of one primitive."""

    def __init__(self, rule: Derivatives, primitive: AnyPrimitive) -> None:
        self.primitive, self.half = primitive, rule.half
        self.masking = rule.masking or (REDUCTION if primitive.family == "reduce" else None)
        self.notes: tuple[str, ...] = getattr(primitive, "notes", ())
        self.derivatives = [self._derivative(*joint) for joint in rule.functions]
        named = {name for joint in rule.functions for name in joint.operands}
        self.places = {name: k for k, name in enumerate(primitive.operands) if name in named}
        self.other_places = [k for k, name in enumerate(primitive.operands) if name not in named]

    def _derivative(self, operands: tuple[str, ...], function: Callable[..., Any]) -> _Derivative:
        places = tuple(map(self.primitive.operands.index, operands))
        parameters = list(inspect.signature(function).parameters)[1:]
        uses = tuple(f"{operands[0]}.shape" if name == "shape" else name for name in parameters)
        getters = [(name, self._getter(name)) for name in uses if name != "wanted"]
        return _Derivative(operands, places, function, uses, getters)

    def _getter(self, name: str) -> Getter:
        primitive, notes = self.primitive, self.notes
        if name in primitive.options:
            return lambda operands, options, y: options[name]
        if name in notes:
            from_end = notes.index(name) - len(notes)
            return lambda operands, options, y: y[from_end]
        if name == "y":
            return lambda operands, options, y: y[0] if notes else y
        k = primitive.operands.index(name.removesuffix(".shape"))
        if name.endswith(".shape"):
            return lambda operands, options, y: getattr(operands[k], "shape", None)
        if primitive.arity == "variadic" and name == primitive.operands[-1]:
            return lambda operands, options, y: operands[k:]
        return lambda operands, options, y: operands[k]


class _Call(Node):
    """One recorded call. Its parents are the nodes of its operands, by position."""

    __slots__ = ("plan", "saved")
    plan: _Plan
    saved: dict[str, Any] | None

    def propagate(self, g: Any, owned: bool, live: Live | None, flow: BackwardPass) -> None:
        if self.saved is None:
            raise freed_graph_error()
        values = {name: restore(value) for name, value in self.saved.items()}
        if flow.differentiable:
            self._attach(values)
        parents, masking = self.parents, self.plan.masking
        if self.dtype.itemsize == 2 or (parents[0] and parents[0].dtype.itemsize == 2):
            g = self._widen(g, values)
        lives, clears = None, False
        if masking and (live or (masking.selects and self._selection_matters(masking))):
            lives, clears = self._mask(masking, g, live, values, flow)
        for operands, places, function, uses, _ in self.plan.derivatives:
            found: Iterable[tuple[str, Node | None, Array | None]]
            if len(places) == 1:
                if not (parent := parents[places[0]]) or not flow.wanted(parent):
                    continue
                found = ((operands[0], parent, function(g, *map(values.get, uses))),)
            else:
                wanted = [flow.wanted(parents[k]) for k in places]
                if not any(wanted):
                    continue
                values["wanted"] = [x for x, node in zip(operands, wanted, strict=True) if node]
                found = zip(operands, wanted, function(g, *map(values.get, uses)), strict=True)
            for name, parent, part in found:
                if parent and part is not None:
                    own = lives.get(name) if lives else None
                    if own and clears:
                        part = cleared(part, own.mask())
                    flow.send(parent, part, _is_new(part, g), own)
        if not flow.retain and ("y" in self.saved or _holds_arrays(self.saved)):
            self.saved, self.parents = None, ()

    def _selection_matters(self, masking: Masking) -> bool:
        """Whether an earlier call would use the mask of what this one leaves out."""
        first = self.parents[0]
        if masking is ACTIVATION and type(first) is _Call and first.plan.masking:
            return not first.plan.masking.by_lines
        return self._has_history()

    def _has_history(self) -> bool:
        """Whether any operand was itself computed, so that its gradient has further to go."""
        return any(parent and any(parent.parents) for parent in self.parents)

    def _widen(self, g: Any, values: dict[str, Any]) -> Any:
        """Bring the saved values, and the gradient that is returned, to the rule's precision."""
        plan = self.plan
        if plan.half is Half.UNCHANGED:
            return g
        native = plan.half is Half.NATIVE and self.device != "cpu"
        # bfloat16 has the range of float32, and a leaf's gradient is rounded in any case.
        if native and (self.dtype == xt.bfloat16 or (g.itemsize == 2 and not self._has_history())):
            return g.astype(self.dtype, copy=False)
        for name, value in values.items():
            values[name] = _to_float32(value)
        if plan.half is Half.RECOMPUTED and self.dtype.itemsize == 2 and self._needs_result():
            values["y"] = plan.primitive(*[values[name] for name in plan.places])
        return _to_float32(g)

    def _needs_result(self) -> bool:
        return any("y" in d.uses and self.parents[d.places[0]] for d in self.plan.derivatives)

    def _mask(
        self,
        masking: Masking,
        g: Any,
        live: Live | None,
        values: dict[str, Any],
        flow: BackwardPass,
    ) -> tuple[LiveOperands, bool]:
        """What is live of each operand, and whether its gradient has to be cleared elsewhere."""
        plan = self.plan
        wanted = {name: flow.wanted(self.parents[k]) for name, k in plan.places.items()}
        shapes = {name: parent.shape for name, parent in wanted.items() if parent}
        if not shapes:
            return {}, False

        def derive(name: str, ones: Array) -> Any:
            own = next(d for d in plan.derivatives if name in d.operands)
            values["wanted"] = list(shapes)
            found = own.function(ones, *[values[used] for used in own.uses])
            return found[own.operands.index(name)] if len(own.operands) > 1 else found

        g = g if isinstance(g, Array) else next(part for part in g if part is not None)
        ctx = MaskContext(g, live, self.shape, shapes, values, derive)
        return masking.function(ctx), masking.clears and not ctx.finite

    def _attach(self, values: dict[str, Any]) -> None:
        """Give the saved values their histories again, for a higher derivative."""
        for name, k in self.plan.places.items():
            if name in values and (parent := self.parents[k]):
                values[name] = with_history(values[name], parent)
        y = values.get("y")
        if isinstance(y, Array):
            values["y"] = with_history(y, self)
        elif y:
            values["y"] = [with_history(x, Output(x, self, i, len(y))) for i, x in enumerate(y)]


def _holds_arrays(saved: dict[str, Any]) -> bool:
    return Saved in map(type, saved.values())


def _to_float32(value: Any) -> Any:
    """Half types in a value, or in a list of them, widened."""
    if type(value) in (tuple, list):
        return type(value)(map(_to_float32, value))
    if not isinstance(value, Array) or not is_half(value.dtype):
        return value
    return cast_distinct(value, xt.float32)


def _is_new(part: Array, g: Array | list[Array | None]) -> bool:
    apart = isinstance(g, Array) and _native.root(part) is not _native.root(g)
    return apart and not _native.is_readonly(part)


class Output(Node):
    """One of a call's several results. The call gets a list of their gradients."""

    __slots__ = ("count", "place")

    def __init__(self, value: Array, call: Node, place: int, count: int) -> None:
        Node.__init__(self, value, call)
        self.place, self.count = place, count

    def propagate(self, g: Array, owned: bool, live: Live | None, flow: BackwardPass) -> None:
        if call := flow.wanted(self.parents[0]):
            flow.admit(call, live and self._matrices(live, call))
            parts = flow.held.get(call) or [None] * self.count
            earlier = parts[self.place]
            parts[self.place] = g if earlier is None else _to_float32(earlier) + g
            flow.hold(call, parts, owned=False)

    def _matrices(self, live: Live, call: Node) -> Live | None:
        """Rules with several results factorise a stack of matrices. This tells which are live."""
        if not isinstance(call, _Call) or not call.parents or not call.parents[0]:
            return None
        batch, ndim = len(call.parents[0].shape) - 2, len(self.shape)
        mask = live_lines(live, ndim, range(batch, ndim)) if 0 <= batch <= ndim else None
        if mask is None:
            return None
        return from_mask(mask.reshape(mask.shape[:batch] + (1,) * (len(call.shape) - batch)))
