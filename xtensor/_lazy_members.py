"""Stand-ins for the members that autograd adds to Array, so that it is imported on first use."""

from importlib import import_module
from typing import Any

from xtensor._native import Array

_NAMES = "backward", "detach", "grad", "is_leaf", "requires_grad", "retain_grad"


class _StandIn:
    """The import replaces it by the real member."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, x: Array | None, owner: type) -> Any:
        return self._load().__get__(x, owner)

    def __set__(self, x: Array, value: object) -> None:
        self._load()
        setattr(x, self._name, value)

    def _load(self) -> Any:
        import_module("xtensor.autograd")
        return vars(Array)[self._name]


def install() -> None:
    for name in _NAMES:
        setattr(Array, name, _StandIn(name))
