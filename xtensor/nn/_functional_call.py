"""A module as a function of its parameters, which the transforms of autograd can take."""

from collections.abc import Mapping, Sequence
from typing import Any

from xtensor._namespace.array.conversion import beside
from xtensor._namespace.common.types import ArrayLike
from xtensor._native import Array
from xtensor.nn._module import Module, _join

Members = Mapping[str, ArrayLike]


def functional_call(
    module: Module,
    parameters: Members | Sequence[Members],
    args: Any = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    strict: bool = False,
) -> Any:
    """Call a module with other arrays in the place of its parameters and buffers.

    `parameters` holds them by the names of `state_dict`, in one dict or in several. Those that it
    lacks stay, unless `strict` refuses that. A tied weight needs only one of its names. `args` is a
    tuple, or the one argument. No other thread may use the module during the call.
    """
    if not isinstance(module, Module):
        raise TypeError(f"functional_call: needs a Module, not a {type(module).__name__}")
    members = [
        (_join(path, name), owner, name, x)
        for path, owner in module._walk("")
        for name, x in (*owner._own_parameters(), *owner._own_buffers())
    ]
    given = _in_one_dict(parameters)
    substitutes = _by_identity({key: x for key, _, _, x in members}, given, strict)
    changes = [
        (owner, name, x, owner._replaced) for _, owner, name, x in members if id(x) in substitutes
    ]
    try:
        for owner, name, x, _ in changes:
            owner._stand_in({name: substitutes[id(x)]}, owner._replaced | {name})
        return module(*(args if isinstance(args, tuple) else (args,)), **(kwargs or {}))
    finally:
        for owner, name, x, replaced in changes:
            owner._stand_in({name: x}, replaced)


def _in_one_dict(parameters: Members | Sequence[Members]) -> Members:
    if isinstance(parameters, Mapping):
        return parameters
    if not isinstance(parameters, Sequence) or not all(isinstance(x, Mapping) for x in parameters):
        raise TypeError(
            "functional_call: parameters must be a dict, such as dict(module.named_parameters()), "
            f"or several, not a {type(parameters).__name__}"
        )
    merged = {key: x for part in parameters for key, x in part.items()}
    if len(merged) < sum(map(len, parameters)):
        raise ValueError("functional_call: a name is in more than one of the dicts")
    return merged


def _by_identity(members: dict[str, Array], given: Members, strict: bool) -> dict[int, Array]:
    """What stands in for each member, by the member's `id`."""
    if unknown := [key for key in given if key not in members]:
        raise ValueError(f"functional_call: the module has no parameters or buffers {unknown}")
    substitutes: dict[int, Array] = {}
    keys: dict[int, str] = {}
    for key, value in given.items():
        x = members[key]
        if given[keys.setdefault(id(x), key)] is not value:
            raise ValueError(
                f"functional_call: {keys[id(x)]!r} and {key!r} are tied in the module, but are "
                "given different arrays; leave one out"
            )
        substitutes[id(x)] = found = beside(x, value, x.dtype)
        if found.shape != x.shape:
            raise ValueError(
                f"functional_call: {key!r} has shape {found.shape}, but must have shape {x.shape}"
            )
    if strict and (missing := [key for key, x in members.items() if id(x) not in substitutes]):
        raise ValueError(f"functional_call: missing keys {missing}")
    return substitutes
