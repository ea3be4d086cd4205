"""What the layers of all transforms share: tables of rules, and questions about an array.

A rule is called in place of its primitive, as `rule(layer, primitive, *operands, **options)`,
whenever an operand has that layer's slot. Each running transform has a layer of its own.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from xtensor import _native
from xtensor._core.primitive import Family
from xtensor._namespace.common.dtypes import is_floating
from xtensor._native import Array, Layer, Primitive
from xtensor.autograd._mode import muted

AnyPrimitive: TypeAlias = "Primitive[..., Any]"
Rule: TypeAlias = Callable[..., Any]

# The rule of a primitive whose calls pass a layer without Python: its result has no derivative.
CONSTANT = None


class Rules(dict[AnyPrimitive, Rule | None]):
    """The rules of one kind of layer. Those of `shared` serve where it has none of its own.

    A rule with a method `for_table` is first fitted to this table and to each primitive.
    """

    def __init__(self, shared: "Rules | None" = None) -> None:
        self.defined: dict[AnyPrimitive | Family, Rule | None] = {}
        self.otherwise: Rule | None = None  # for a primitive that has none; by default an error
        self.from_plan: Callable[[Any], Rule] = lambda plan: plan  # for a `Derivatives`
        self._sources = [self.defined, shared.defined] if shared is not None else [self.defined]

    def define(self, target: "AnyPrimitive | Family", rule: Rule | None) -> None:
        """Give a primitive its rule, or a family the rule of all its members that get none."""
        self.defined[target] = rule

    def __missing__(self, primitive: AnyPrimitive) -> Rule | None:
        for key in primitive, primitive.family:
            for source in self._sources:
                if key in source:
                    rule: Any = source[key]
                    fitted: Rule | None = rule
                    if hasattr(rule, "for_table"):
                        fitted = rule.for_table(self, primitive)
                    self[primitive] = fitted
                    return fitted
        if self.otherwise:
            return self.setdefault(primitive, self.otherwise)
        raise NotImplementedError(f"{primitive.name} has no derivative; detach its operands")


class Passing(dict[AnyPrimitive, Rule | None]):
    """Rules for a few primitives. All others pass."""

    def __missing__(self, primitive: AnyPrimitive) -> Rule | None:
        return self.setdefault(primitive, None)


_BOTH_MODES = Rules()
REVERSE, FORWARD = Rules(_BOTH_MODES), Rules(_BOTH_MODES)
define = _BOTH_MODES.define


class Transform(Layer):
    """The layer of a transform, or the tape that leaves are on."""

    __slots__ = ()
    keeps_notes = True  # whether a fused op still gives its notes when it has come through

    @property
    def records(self) -> bool:
        return self.number >= muted.get()

    def map_slot(self, value: Any, function: Callable[[Any], Any]) -> Any:
        """A slot's value with `function` applied to each array in it."""
        return value


class Differentiating(Transform):
    """A layer of either mode."""

    __slots__ = ()


def layers_of(x: object) -> Iterator[Transform]:
    """The transforms that follow an array, from the highest, and on through its batches."""
    for layer, value in _native.slots_of(x):
        if isinstance(layer, Transform):
            yield layer
            if isinstance(value, Array):
                yield from layers_of(value)
                return


def is_tracked(x: Any) -> bool:
    """Whether this is an array that a layer of either mode follows."""
    for layer in layers_of(x):
        if isinstance(layer, Differentiating):
            return is_floating(x.dtype)
    return False


def is_differentiated(x: object) -> bool:
    """Whether a derivative is being taken through what is now computed from `x`."""
    return bool(_native.slots_of(x)) and any(
        isinstance(layer, Differentiating) and layer.records for layer in layers_of(x)
    )


def composed_as(equivalent: Callable[..., Any]) -> Rule:
    """The rule that differentiates other calls, which have the same result."""

    def rule(layer: Transform, primitive: AnyPrimitive, *operands: Any, **options: Any) -> Any:
        if layer.records:
            return equivalent(*operands, **options)
        return layer.forward(primitive, *operands, **options)

    return rule


def as_composite(layer: Transform, op: Any, *operands: Any, **options: Any) -> Any:
    """The rule of a fused op that has no other."""
    return composed_as(op.equivalent)(layer, op, *operands, **options)


def view_or_none(take: Callable[..., Array], x: Array, shape: Any, copy: Any) -> Array | None:
    """What `take(reshape, ...)` gives for a reshape, unless that is to be a copy."""
    if copy:
        return None
    try:
        return take(_native.reshape, x, shape=shape, copy=False)
    except ValueError:
        if copy is not None:
            raise
        return None


def take_view(layer: Transform, primitive: AnyPrimitive, x: Array, **options: Any) -> Array:
    """A view follows its root, unless it is taken where nothing is recorded."""
    view: Array = layer.forward(primitive, x, **options)
    if layer.records or _native.root(view) is view:
        return view
    # Only the highest layer may cut it off, or one above that still records would lose it.
    return _native.as_constant(view) if _native.is_highest(layer, x) else view


def _refuse_as_option(layer: Layer, primitive: AnyPrimitive, x: Array, *, function: str) -> Any:
    if is_floating(x.dtype):
        raise TypeError(f"{function}: has no derivative by this tracked argument; detach it")
    return layer.forward(primitive, x, function=function)


define("creation", CONSTANT)
define("draw", CONSTANT)
define("search", CONSTANT)
define("read", CONSTANT)
define("fused", as_composite)
define("view", take_view)
define(_native.alias, CONSTANT)
define(_native.as_constant, CONSTANT)
define(_native.as_option, _refuse_as_option)
