"""The layer that records calls, and the one way to give a primitive its rule.

The tape's slot on a root holds the graph node of its present contents. A rule is called in place of
its primitive, as `rule(primitive, *operands, **options)`, whenever an operand has that slot.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

from xtensor import _native
from xtensor._core.primitive import Family
from xtensor._namespace.common.dtypes import is_floating
from xtensor._native import Array, Layer, Primitive
from xtensor.autograd._mode import recording

AnyPrimitive: TypeAlias = "Primitive[..., Any]"
Rule: TypeAlias = Callable[..., Any]

# The rule of a primitive whose result has no gradient. Its calls pass the tape without Python.
CONSTANT = None

_defined: dict["AnyPrimitive | Family", Rule | None] = {}


class _Rules(dict[AnyPrimitive, Rule | None]):
    def __missing__(self, primitive: AnyPrimitive) -> Rule | None:
        for key in primitive, primitive.family:
            if key in _defined:
                self[primitive] = _defined[key]
                return _defined[key]
        raise NotImplementedError(f"{primitive.name} has no derivative; detach its operands")


TAPE = Layer(level=0, rules=_Rules())
forward = TAPE.forward  # computes a call on the layers below, unrecorded


def define(target: "AnyPrimitive | Family", rule: Rule | None) -> None:
    """Give a primitive its rule, or a family the rule of all its members that get none."""
    _defined[target] = rule


def composed_as(equivalent: Callable[..., Any]) -> Rule:
    """The rule that records other calls, which have the same result, in a primitive's place."""

    def rule(primitive: AnyPrimitive, *operands: Any, **options: Any) -> Any:
        if recording.get():
            return equivalent(*operands, **options)
        return forward(primitive, *operands, **options)

    return rule


def record_composite(op: Any, *operands: Any, **options: Any) -> Any:
    """The rule of a fused op that has no other: its composite form is recorded."""
    return composed_as(op.equivalent)(op, *operands, **options)


def is_tracked(x: object) -> bool:
    """Whether this is an array whose operations are recorded."""
    return isinstance(x, Array) and TAPE.get(_native.root(x)) is not None and is_floating(x.dtype)


def _refuse_as_option(primitive: AnyPrimitive, x: Array, *, function: str) -> Array:
    if is_tracked(x):
        raise TypeError(f"{function}: has no derivative by this tracked argument; detach it")
    return forward(_native.as_option, x, function=function)


define("creation", CONSTANT)
define("search", CONSTANT)
define("read", CONSTANT)
define("fused", record_composite)
define(_native.alias, CONSTANT)
define(_native.as_constant, CONSTANT)
define(_native.as_option, _refuse_as_option)
