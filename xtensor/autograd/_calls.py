"""The node of a recorded call. `calls.cpp` runs its derivatives, and asks here for all else."""

from typing import Any

import xtensor as xt
from xtensor import _native
from xtensor._native import Array, Node
from xtensor.autograd._derivatives import Half, Plan, to_float32
from xtensor.autograd._graph import BackwardPass
from xtensor.autograd._live import Live, cleared, from_mask, live_lines
from xtensor.autograd._masking import ACTIVATION, LiveOperands, MaskContext, Masking
from xtensor.autograd._mode import muted
from xtensor.autograd._saved import Saved, freed_graph_error, restore, save, with_history
from xtensor.autograd._tape import Tape
from xtensor.autograd._views import node_of_view

# What is live of each operand, and whether its gradient has to be cleared elsewhere.
Masks = tuple[LiveOperands, bool]


class Call(_native.Call):
    """Its parents are the nodes of its operands, by position."""

    __slots__ = ()
    plan: Plan

    def finish(self, tape: Tape, operands: tuple[Any, ...], y: Any) -> None:
        """Track the results of a call that has several, or one of a half type."""
        plan = self.plan
        if plan.rule.half is Half.RECOMPUTED and "y" in self.saved:
            self.saved.clear()
            self.saved.update({name: save(tape, operands[k]) for name, k in plan.places.items()})
        if type(y) is not tuple or plan.notes:
            tape.set(y[0] if plan.notes else y, self)
        else:
            for place, part in enumerate(y):
                tape.set(part, Output(part, self, place, len(y)))

    def refuse_freed(self) -> None:
        raise freed_graph_error()

    def prepare(
        self, g: Any, live: Live | None, values: dict[str, Any], flow: BackwardPass
    ) -> tuple[Any, Masks | None]:
        """Make `g` and the saved values ready for half types, selections and higher derivatives."""
        if flow.differentiable:
            self._attach(values)
        first, masking = self.parents[0], self.plan.masking
        if self.dtype.itemsize == 2 or (first and first.dtype.itemsize == 2):
            g = self._widen(g, values)
        if masking and (live or (masking.selects and self._selection_matters(masking))):
            return g, self._mask(masking, g, live, values, flow)
        return g, None

    def send_masked(
        self, place: int, part: Array, is_new: bool, masks: Masks, flow: BackwardPass
    ) -> None:
        lives, clears = masks
        own = lives.get(self.plan.primitive.operands[place])
        if own and clears:
            part = cleared(part, own.mask())
        flow.send(self.parents[place], part, is_new, own)

    def _selection_matters(self, masking: Masking) -> bool:
        """Whether an earlier call would use the mask of what this one leaves out."""
        first = self.parents[0]
        if masking is ACTIVATION and type(first) is Call and first.plan.masking:
            return not first.plan.masking.by_lines
        return self._has_history()

    def _has_history(self) -> bool:
        """Whether any operand was itself computed, so that its gradient has further to go."""
        return any(parent and any(parent.parents) for parent in self.parents)

    def _widen(self, g: Any, values: dict[str, Any]) -> Any:
        """Bring the saved values, and the gradient that is returned, to the rule's precision."""
        plan, half = self.plan, self.plan.rule.half
        if half is Half.UNCHANGED:
            return g
        # Of the CPU's kernels, only the products read a half type as it is.
        is_product = plan.primitive.family == "product" and self.dtype == xt.bfloat16
        native = half is Half.NATIVE and (self.device != "cpu" or is_product)
        # bfloat16 has the range of float32, and a leaf's gradient is rounded in any case.
        if native and (self.dtype == xt.bfloat16 or (g.itemsize == 2 and not self._has_history())):
            return g.astype(self.dtype, copy=False)
        for name, value in values.items():
            values[name] = to_float32(value)
        if half is Half.RECOMPUTED and self.dtype.itemsize == 2 and self._needs_result():
            values["y"] = plan.primitive(*[values[name] for name in plan.places])
        return to_float32(g)

    def _needs_result(self) -> bool:
        return any("y" in d.arguments and self.parents[d.places[0]] for d in self.plan.derivatives)

    def _mask(
        self,
        masking: Masking,
        g: Any,
        live: Live | None,
        values: dict[str, Any],
        flow: BackwardPass,
    ) -> Masks | None:
        plan = self.plan
        wanted = {name: flow.wanted(self.parents[k]) for name, k in plan.places.items()}
        shapes = {name: parent.shape for name, parent in wanted.items() if parent}
        if not shapes:
            return None

        def derive(name: str, ones: Array) -> Any:
            own = next(d for d in plan.derivatives if name in d.operands)
            values["wanted"] = [operand in shapes for operand in own.operands]
            found = own.function(ones, *[values[used] for used in own.arguments])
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
            parts[self.place] = g if earlier is None else to_float32(earlier) + g
            flow.hold(call, parts, False)

    def _matrices(self, live: Live, call: Node) -> Live | None:
        """Rules with several results factorise a stack of matrices. This tells which are live."""
        if not isinstance(call, Call) or not call.parents or not call.parents[0]:
            return None
        batch, ndim = len(call.parents[0].shape) - 2, len(self.shape)
        mask = live_lines(live, ndim, range(batch, ndim)) if 0 <= batch <= ndim else None
        if mask is None:
            return None
        return from_mask(mask.reshape(mask.shape[:batch] + (1,) * (len(call.shape) - batch)))


_native.set_tape_parts(muted, Call, Saved, node_of_view, save, restore)
