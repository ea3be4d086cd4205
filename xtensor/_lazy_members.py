"""Stand-ins for the members that autograd adds to Array, so that it is imported on first use."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from xtensor._native import Array, as_constant

_NAMES = "backward", "detach", "grad", "is_leaf", "requires_grad", "retain_grad"
# Before the import no array is tracked, so these need none: not even while Python shuts down.
_OF_UNTRACKED: dict[str, Callable[[Array], Any]] = {
    "detach": lambda x: partial(as_constant, x),
    "grad": lambda x: None,
    "is_leaf": lambda x: True,
    "requires_grad": lambda x: False,
}


class _StandIn:
    """The import replaces it by the real member."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, x: Array | None, owner: type) -> Any:
        if x is not None and self._name in _OF_UNTRACKED:
            return _OF_UNTRACKED[self._name](x)
        import_module("xtensor.autograd")
        return vars(Array)[self._name].__get__(x, owner)

    def __set__(self, x: Array, value: object) -> None:
        import_module("xtensor.autograd")
        setattr(x, self._name, value)


def install() -> None:
    for name in _NAMES:
        setattr(Array, name, _StandIn(name))
