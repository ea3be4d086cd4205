"""Declaring a primitive whose implementation is Python. `_native.registry` lists all primitives."""

import inspect
from collections.abc import Callable, Collection
from typing import Any, Literal, NamedTuple, ParamSpec, TypeAlias, TypeVar

from xtensor._native import ANY_DTYPE, Primitive

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

# Primitives of one family look alike to a transform, so it can give them one rule.
Family: TypeAlias = Literal[
    "creation",  # no operand
    "map",  # item by item, on operands that broadcast
    "reduce",  # folds the option `axis`, which `keepdims` keeps
    "scan",  # a running fold along `axis`
    "view",  # other elements of the same storage; `reshape` copies if it must
    "move",  # a new array of its operands' elements, by position
    "search",  # positions
    "write",  # changes its first operand
    "product",  # of stacks of matrices
    "library",  # a factorisation or a transform of the device's array library
    "fused",  # a FusedOp, which equals a composition of other primitives
    "draw",  # advances a random generator, or takes as many bits as its values need
    "read",  # values for Python
    "exchange",  # memory for another library
]


class Signature(NamedTuple):
    # A "*" before the last makes it variadic, and a last "..." makes them a group that may repeat.
    operands: tuple[str, ...]
    options: tuple[str, ...]
    defaults: dict[str, Any]


def signature_of(function: Callable[..., Any]) -> Signature:
    """Keyword-only parameters are the options, and the others the operands."""
    parameters = inspect.signature(function).parameters.values()
    options = [p for p in parameters if p.kind is p.KEYWORD_ONLY]
    return Signature(
        tuple("*" * (p.kind is p.VAR_POSITIONAL) + p.name for p in parameters if p not in options),
        tuple(p.name for p in options),
        {p.name: p.default for p in options if p.default is not p.empty},
    )


def primitive(
    name: str, family: Family, dtypes: Collection[str] = ANY_DTYPE
) -> Callable[[Callable[Parameters, Result]], "Primitive[Parameters, Result]"]:
    """Make a function a primitive: layers see its calls, and none of those that it makes itself.

    `dtypes` names those that its first operand may have.
    """
    return lambda function: Primitive(name, function, family, *signature_of(function), dtypes, ())


def is_written(called: "Primitive[..., Any]", place: int) -> bool:
    """Whether a call changes its operand at this place."""
    names = called.operands
    name = names[min(place, len(names) - 1) if called.arity == "variadic" else place % len(names)]
    return name in called.writes
