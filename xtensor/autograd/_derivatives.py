"""The usual rule of a primitive: a function for each operand, which serves both modes."""

import inspect
from collections.abc import Callable
from enum import Enum, IntEnum, auto
from typing import Any, NamedTuple

import xtensor as xt
from xtensor import _native
from xtensor._core.broadcasts import cast_distinct
from xtensor._namespace.common.dtypes import is_half
from xtensor._native import Array
from xtensor.autograd._layers import (
    FORWARD,
    AnyPrimitive,
    Differentiating,
    Rule,
    Rules,
    as_composite,
    is_tracked,
    layers_of,
)
from xtensor.autograd._masking import REDUCTION, Masking
from xtensor.autograd._tape import TAPE


class Half(Enum):
    """What a rule's derivatives are given, where the call was in half precision."""

    WIDENED = auto()  # float32 copies of the gradient and of what was saved
    RECOMPUTED = auto()  # as WIDENED, with `y` computed again, as rounding may have ruined it
    UNCHANGED = auto()  # the half types themselves, for derivatives that only move or select
    NATIVE = auto()  # as WIDENED, but half types where a GPU's kernels for them lose no range


class Forward(Enum):
    """How forward mode follows from a rule. By default that depends on the primitive's family."""

    POINTWISE = auto()  # a slope multiplies a tangent as it does a gradient; that of a map
    SYMMETRIC = auto()  # the same, for a function of complex numbers that is its own transpose
    WEIGHTED = auto()  # the sum of the tangent times the gradient of ones; that of a reduction
    LINEAR = auto()  # the primitive itself, of the tangents
    BILINEAR = auto()  # the same for each of its first two operands; a third is a bias
    TRANSPOSED = auto()  # reverse mode through the rule, which is linear in `g`; that of all others


class Joint(NamedTuple):
    """One function for several operands. It gives a gradient or None for each, in this order."""

    operands: tuple[str, ...]
    function: Callable[..., Any]


class Derivatives:
    """A rule from a function for each operand that has a gradient, under that operand's name.

    A function maps the gradient `g` of the result to the operand's. Broadcasting, promotion and
    transfer are undone afterwards. An array that it returns must be new, `g`, or a view of either.
    It may branch on values only by `holds_anywhere`, as they may be those of many examples.

    Its further parameters say what is saved for it: the primitive's operands, options and notes by
    name, the result `y`, its own operand's `shape`, and for a Joint whether each is `wanted`. If
    there are several results, `y` has them all, and `g` is a list with None for the unused.

    Without `masking`, all elements of the operands count as live, unless the primitive reduces.
    Where results are not unique, `arbitrary(*results)` gives a way that each could as well move.
    """

    def __init__(
        self,
        joint: Joint | None = None,
        /,
        *,
        half: Half = Half.WIDENED,
        masking: Masking | None = None,
        forward: Forward | None = None,
        arbitrary: Callable[..., Any] | None = None,
        **functions: Callable[..., Any],
    ) -> None:
        self.half, self.masking, self.forward, self.arbitrary = half, masking, forward, arbitrary
        self.functions = [Joint((name,), function) for name, function in functions.items()]
        self.functions += [joint] if joint else []
        self._fitted: dict[tuple[AnyPrimitive, int], Rule] = {}

    def for_table(self, table: Rules, primitive: AnyPrimitive) -> Any:
        """The rule of one mode for one primitive."""
        if (rule := self._fitted.get((primitive, id(table)))) is None:
            rule = self._fitted[primitive, id(table)] = table.from_plan(Plan(self, primitive))
        return rule

    def __call__(self, layer: Any, primitive: AnyPrimitive, *operands: Any, **options: Any) -> Any:
        return self.for_table(layer.rules, primitive)(layer, primitive, *operands, **options)


class KernelDerivatives(Derivatives):
    """Derivatives for calls that run a fused op's kernel. Other calls take its composite form.

    So does forward mode, unless `forward` is given.
    """

    def __init__(self, joint: Joint | None = None, /, **arguments: Any) -> None:
        super().__init__(joint, half=Half.NATIVE, **arguments)

    def for_table(self, table: Rules, primitive: Any) -> Any:
        if table is FORWARD and not self.forward:
            return as_composite
        own, plan = super().for_table(table, primitive), Plan(self, primitive)

        def rule(layer: Differentiating, op: Any, *operands: Any, **options: Any) -> Any:
            fits = op.has_kernel(operands, options)
            if fits and plan.other_places:
                fits = not any(map(is_tracked, map(operands.__getitem__, plan.other_places)))
            if fits and plan.notes and layer is not TAPE:
                fits = all(lower.keeps_notes for x in operands for lower in layers_of(x))
            return (own if fits else as_composite)(layer, op, *operands, **options)

        return rule


class Source(IntEnum):
    """Where a value that a derivative uses comes from, as `calls.cpp` has it."""

    OPERAND = 0
    SHAPE = 1
    OPERANDS_FROM = 2
    OPTION = 3
    RESULT = 4
    NOTE = 5


class Derivative(NamedTuple):
    places: tuple[int, ...]  # of its operands among the primitive's
    function: Callable[..., Any]
    arguments: tuple[str, ...]  # the names of the values that it takes after `g`
    uses: tuple[tuple[str, Source, int], ...]
    operands: tuple[str, ...]


class Plan(_native.CallPlan):
    """A rule with its names looked up in the declaration of one primitive. Calling it records."""

    def __init__(self, rule: Derivatives, primitive: AnyPrimitive) -> None:
        self.rule, self.primitive = rule, primitive
        self.masking = rule.masking or (REDUCTION if primitive.family == "reduce" else None)
        self.notes: tuple[str, ...] = getattr(primitive, "notes", ())
        self.derivatives = tuple(self._derivative(*joint) for joint in rule.functions)
        named = {name for joint in rule.functions for name in joint.operands}
        self.places = {name: k for k, name in enumerate(primitive.operands) if name in named}
        self.other_places = [k for k, name in enumerate(primitive.operands) if name not in named]
        super().__init__(
            self.derivatives, bool(self.masking and self.masking.selects), bool(self.notes)
        )

    def _derivative(self, operands: tuple[str, ...], function: Callable[..., Any]) -> Derivative:
        places = tuple(map(self.primitive.operands.index, operands))
        parameters = list(inspect.signature(function).parameters)[1:]
        names = tuple(f"{operands[0]}.shape" if name == "shape" else name for name in parameters)
        uses = tuple((name, *self._source(name)) for name in names if name != "wanted")
        return Derivative(places, function, names, uses, operands)

    def _source(self, name: str) -> tuple[Source, int]:
        primitive = self.primitive
        if name in primitive.options:
            return Source.OPTION, primitive.options.index(name)
        if name in self.notes:
            return Source.NOTE, self.notes.index(name) - len(self.notes)
        if name == "y":
            return Source.RESULT, 0
        k = primitive.operands.index(name.removesuffix(".shape"))
        if name.endswith(".shape"):
            return Source.SHAPE, k
        is_rest = primitive.arity == "variadic" and name == primitive.operands[-1]
        return Source.OPERANDS_FROM if is_rest else Source.OPERAND, k


def to_float32(value: Any) -> Any:
    """Half types in a value, or in a list of them, widened."""
    if type(value) in (tuple, list):
        return type(value)(map(to_float32, value))
    if not isinstance(value, Array) or not is_half(value.dtype):
        return value
    return cast_distinct(value, xt.float32)
