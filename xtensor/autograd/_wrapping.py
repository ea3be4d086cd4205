"""What the transforms share as functions of functions: their types, names and arguments."""

from collections.abc import Callable, Sequence
from functools import update_wrapper
from typing import Any, ParamSpec, TypeAlias, TypeVar

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
Argnums: TypeAlias = int | Sequence[int]


def named_like(function: Callable[..., Any], wrapper: Callable[..., Any]) -> Callable[..., Any]:
    """As by `wraps`, but without the attributes: those of a Module are its parameters."""
    return update_wrapper(wrapper, function, updated=())


def require_function(name: str, function: object) -> None:
    if not callable(function):
        raise TypeError(f"{name}: takes a function, not {type(function).__name__}")


def at_arguments(
    name: str, function: Callable[..., Any], argnums: Argnums, args: Any, options: Any
) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    """A function of the arguments at `argnums` alone, and those."""
    places = [argnums] if isinstance(argnums, int) else list(argnums)
    in_range = all(-len(args) <= k < len(args) for k in places)
    if not in_range or len({k % len(args) for k in places}) < len(places):
        raise ValueError(
            f"{name}: argnums={argnums} must name distinct ones of {len(args)} arguments"
        )

    def partial(*chosen: Any) -> Any:
        given = list(args)
        for k, value in zip(places, chosen, strict=True):
            given[k] = value
        return function(*given, **options)

    return partial, tuple([args[k] for k in places])
