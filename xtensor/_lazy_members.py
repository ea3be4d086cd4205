"""Stand-ins for members that other parts add to Array, so that each is imported on first use."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from xtensor._namespace.array.methods import add_members
from xtensor._native import Array, as_constant
from xtensor._numpy import layout_members

# By the module that installs them.
_NAMES = {
    "xtensor.autograd": "backward detach grad is_leaf requires_grad retain_grad",
    "xtensor._numpy.dispatch": "__array_function__ _apply_ufunc",
    "xtensor._numpy.assignment": "_as_assigned",
    "xtensor._numpy.members": """all any argmax argmin argpartition argsort base byteswap choose
        clip compress conjugate ctypes cumprod cumsum data diagonal dot dump dumps fill flags flat
        getfield max mean min nonzero partition prod put repeat resize round searchsorted setfield
        setflags sort squeeze std sum swapaxes take tofile trace var __array_wrap__""",
}
# Before the import no array is tracked, so these need none: not even while Python shuts down.
_OF_UNTRACKED: dict[str, Callable[[Array], Any]] = {
    "detach": lambda x: partial(as_constant, x),
    "grad": lambda x: None,
    "is_leaf": lambda x: True,
    "requires_grad": lambda x: False,
}


class _StandIn:
    """The import replaces it by the real member."""

    def __init__(self, module: str, name: str) -> None:
        self._module, self._name = module, name

    def __get__(self, x: Array | None, owner: type) -> Any:
        if x is not None and self._name in _OF_UNTRACKED:
            return _OF_UNTRACKED[self._name](x)
        import_module(self._module)
        return vars(Array)[self._name].__get__(x, owner)

    def __set__(self, x: Array, value: object) -> None:
        import_module(self._module)
        setattr(x, self._name, value)


def install() -> None:
    add_members(layout_members.MEMBERS)
    for module, names in _NAMES.items():
        for name in names.split():
            setattr(Array, name, _StandIn(module, name))
