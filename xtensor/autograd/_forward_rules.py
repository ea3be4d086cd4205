"""Forward mode from the functions of a `Derivatives`, so that each is stated only once."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import xtensor as xt
from xtensor import _native
from xtensor._namespace.common.dtypes import is_floating, widened
from xtensor._namespace.standard.creation_functions import broadcast_scalar
from xtensor._native import Array, ops, reductions
from xtensor.autograd._derivatives import Derivative, Forward, Half, Plan, to_float32
from xtensor.autograd._layers import FORWARD, AnyPrimitive
from xtensor.autograd._tangents import Tangent, Tangents
from xtensor.autograd._trace import Trace

Given: TypeAlias = dict[int, Tangent]  # by the operand's place
Pushed: TypeAlias = tuple[Any, Array | None]  # a tangent, or a list of them, and what is live

_DEFAULTS = {"map": Forward.POINTWISE, "reduce": Forward.WEIGHTED}
# Their linear primitives only move and add, so they can be run on a mask.
_MOVING = "map", "move", "reduce", "scan"


class Push:
    """The rule of forward mode for one primitive."""

    def __init__(self, plan: Plan) -> None:
        self.plan, masking = plan, plan.masking
        way = plan.rule.forward or _DEFAULTS.get(plan.primitive.family, Forward.TRANSPOSED)
        self._conjugates = way is not Forward.SYMMETRIC
        self._clears = not masking or masking.clears
        self._selects = bool(masking and masking.selects and not masking.clears)
        self._push = {
            Forward.POINTWISE: self._pointwise,
            Forward.SYMMETRIC: self._pointwise,
            Forward.WEIGHTED: self._weighted,
            Forward.LINEAR: self._linear,
            Forward.BILINEAR: self._bilinear,
            Forward.TRANSPOSED: self._transposed,
        }[way]

    def __call__(
        self, layer: Tangents, primitive: AnyPrimitive, *operands: Any, **options: Any
    ) -> Any:
        y = layer.forward(primitive, *operands, **options)
        first: Array = y[0] if type(y) is tuple else y
        if not layer.records or not is_floating(first.dtype):
            return y
        given = {k: t for k in self.plan.places.values() if (t := layer.tangent_of(operands[k]))}
        if not given:
            return y
        if first.itemsize == 1:
            raise NotImplementedError(f"{first.dtype} holds no gradient; detach before the cast")
        layer.charge(first.nbytes)
        value, live = self._push(layer, given, tuple(map(layer.below, operands)), options, y)
        if type(y) is not tuple:
            layer.attach(y, value, live)
            return y
        if self.plan.rule.arbitrary and layer.probe:
            for part, change in zip(y, self.plan.rule.arbitrary(*y), strict=True):
                if change is not None:
                    layer.probe.attach(part, change)
                    layer.arbitrary.append(primitive.name)
        for part, own in zip(y, value, strict=True):
            layer.attach(part, own, live)
        return y

    def _values(self, operands: tuple[Any, ...], options: dict[str, Any], y: Any) -> dict[str, Any]:
        """What the derivatives take, in the precision that they want."""
        plan = self.plan
        ordered = tuple(map(options.__getitem__, plan.primitive.options))
        values = _native.values_for(plan, operands, ordered, y)
        first = y[0] if type(y) is tuple else y
        is_half = first.itemsize == 2 or getattr(operands[0], "itemsize", 0) == 2
        if is_half and plan.rule.half is not Half.UNCHANGED:
            values = {name: to_float32(value) for name, value in values.items()}
            if plan.rule.half is Half.RECOMPUTED and "y" in values and first.itemsize == 2:
                values["y"] = plan.primitive(*to_float32(operands))
        return values

    def _pointwise(
        self, layer: Tangents, given: Given, operands: Any, options: Any, y: Array
    ) -> Pushed:
        values, dtype = self._values(operands, options, y), widened(y.dtype)
        total, lives, passed = None, [], None
        for derivative in self.plan.derivatives:
            if not (tangent := given.get(derivative.places[0])):
                continue
            arguments, t, live = (
                [*map(values.get, derivative.arguments)],
                tangent.value,
                tangent.live,
            )
            if t.dtype is not dtype and (t.dtype.kind != "c" or dtype.kind == "c"):
                t = _native.astype(t, dtype=dtype)
            if t.dtype.kind == "c" and self._conjugates:
                part = ops.conj(derivative.function(ops.conj(t), *arguments))
            else:
                part = derivative.function(t, *arguments)
            if live is not None and self._clears:
                part = ops.where(live, part, 0)
            if layer.keeps_masks and self._selects:
                ones = _ones_where(live, t)
                live = derivative.function(ones, *arguments) != 0
            elif live is not None and tangent.owned:
                live = live.copy()
            passed = tangent if total is None and part is tangent.value else None
            total = part if total is None else total + part
            lives.append(live)
        assert total is not None
        return total.copy() if passed and passed.owned else total, _union(lives)

    def _weighted(
        self, layer: Tangents, given: Given, operands: Any, options: Any, y: Array
    ) -> Pushed:
        (derivative,), (tangent,) = self.plan.derivatives, given.values()
        values = self._values(operands, options, y)
        ones = broadcast_scalar(1, y.shape, widened(y.dtype), y.device)
        slopes = derivative.function(ones, *map(values.get, derivative.arguments))
        terms = (ops.conj(slopes) if slopes.dtype.kind == "c" else slopes) * tangent.value
        live = tangent.live
        if self._selects:
            live = slopes != 0 if live is None else live & (slopes != 0)
        axes = {"axis": options["axis"], "keepdims": options["keepdims"]}
        if live is None:
            return reductions.sum(terms, **axes), None
        total = reductions.sum(ops.where(live, terms, 0), **axes)
        if tangent.live is None:
            return total, None
        return total, reductions.any(xt.broadcast_to(live, terms.shape), **axes)

    def _linear(
        self, layer: Tangents, given: Given, operands: Any, options: Any, y: Array
    ) -> Pushed:
        primitive, places = self.plan.primitive, self.plan.places.values()
        dtype = next(iter(given.values())).value.dtype

        def of(parts: dict[int, Array], dtype: Any, result_dtype: Any) -> Any:
            arguments = list(operands)
            for k in places:
                shape = getattr(operands[k], "shape", ())
                arguments[k] = (
                    parts[k] if k in parts else broadcast_scalar(0, shape, dtype, y.device)
                )
            own = options | {"dtype": result_dtype} if "dtype" in options else options
            return primitive(*arguments, **own)

        wide = widened(y.dtype)
        value = of({k: t.value for k, t in given.items()}, wide if len(places) > 1 else dtype, wide)
        is_all_live = len(given) == len(places) and all(t.live is None for t in given.values())
        if is_all_live or not layer.keeps_masks:
            return value, None
        if primitive.family not in _MOVING:
            return value, _reached(given.values())
        marks = {k: _ones_where(t.live, t.value, xt.float32) for k, t in given.items()}
        return value, of(marks, xt.float32, xt.float32) != 0

    def _bilinear(
        self, layer: Tangents, given: Given, operands: Any, options: Any, y: Array
    ) -> Pushed:
        primitive, (a, b, *bias) = self.plan.primitive, to_float32(operands)
        pairs = [(given[0].value, b)] if 0 in given else []
        pairs += [(a, given[1].value)] if 1 in given else []
        if not pairs:  # only the bias moves, and the primitive knows how that is broadcast
            pairs = [(xt.zeros_like(a), xt.zeros_like(b))]
        total = primitive(
            *pairs[0], *[given[2].value if 2 in given else None] * len(bias), **options
        )
        for pair in pairs[1:]:
            total = total + primitive(*pair, *[None] * len(bias), **options)
        return _unless_left_out(total, given)

    def _transposed(
        self, layer: Tangents, given: Given, operands: Any, options: Any, y: Any
    ) -> Pushed:
        values, several = self._values(operands, options, y), type(y) is tuple
        places: list[int] = []

        def gradients(*g: Array) -> list[Array]:
            found = []
            for derivative in self.plan.derivatives:
                for k, part in _run(derivative, list(g) if several else g[0], values, given):
                    places.append(k)
                    found.append(part)
            return found

        zeros = [
            xt.zeros(x.shape, dtype=widened(x.dtype), device=x.device)
            for x in (y if several else [y])
        ]
        trace = Trace("jvp", gradients, tuple(zeros))
        seeds = [
            xt.broadcast_to(given[k].value.astype(part.dtype, copy=False), part.shape)
            for k, part in zip(places, trace.value, strict=True)
        ]
        pushed = [_unless_left_out(x, given) for x in trace.pull_back(seeds, retain=False)]
        return [value for value, _ in pushed] if several else pushed[0][0], pushed[0][1]


def _run(
    derivative: Derivative, g: Any, values: dict[str, Any], given: Given
) -> list[tuple[int, Array]]:
    """The place and the gradient of each of its operands that has a tangent."""
    values["wanted"] = wanted = [k in given for k in derivative.places]
    if not any(wanted):
        return []
    found = derivative.function(g, *map(values.get, derivative.arguments))
    pairs = zip(derivative.places, found if len(wanted) > 1 else [found], strict=True)
    return [(k, part) for k, part in pairs if k in given]


def _ones_where(live: Array | None, like: Array, dtype: Any = None) -> Array:
    ones = xt.asarray(True if live is None else live, dtype=dtype or like.dtype, device=like.device)
    return xt.broadcast_to(ones, like.shape)


def _union(lives: Iterable[Array | None]) -> Array | None:
    total = None
    for live in lives:
        if live is None:
            return None
        total = live if total is None else total | live
    return total


def _reached(tangents: Iterable[Tangent]) -> Array | None:
    """For a primitive that mixes all elements: whether any of its operands' is live."""
    return _union([None if t.live is None else reductions.any(t.live) for t in tangents])


def _unless_left_out(value: Array, given: Given) -> Pushed:
    live = _reached(given.values())
    return value if live is None else ops.where(live, value, 0), live


FORWARD.from_plan = Push
