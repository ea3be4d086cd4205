"""Puts one of the core's short ways (`_core/shortcuts/`) in front of a function.

The function stays the definition: it runs for every call that the shortcut does not take, and it is
what `inspect`, `help` and editors see.
"""

from collections.abc import Callable
from inspect import CO_VARARGS
from typing import Any, TypeVar

from xtensor import _native

_F = TypeVar("_F", bound=Callable[..., Any])


class Shortcut:
    """A decorator. `way` is a primitive or the name of a shortcut, and `slots` are its arguments.

    Each slot has the name of the parameter that fills it and its default, or `...` if it has none.
    Under any other name it is a constant. A call that gives some other parameter is not taken.
    """

    def __init__(self, way: "str | _native.Primitive[..., Any]", /, **slots: Any) -> None:
        self._way, self._slots = way, slots

    def __call__(self, function: _F) -> _F:
        quick = _native.in_front_of(function, None, None, False)
        self.attach(quick, function)
        return quick

    def attach(self, quick: Callable[..., Any], function: Callable[..., Any]) -> None:
        """`function` has the signature of `quick`."""
        code, numbers = function.__code__, {name: k for k, name in enumerate(self._slots)}
        names, named = code.co_varnames, code.co_argcount + code.co_kwonlyargcount
        keywords = names[code.co_posonlyargcount : named]
        _native.set_shortcut(
            quick,
            self._way,
            [numbers.get(name, -1) for name in names[: code.co_argcount]],
            numbers.get(names[named], -1) if code.co_flags & CO_VARARGS else -1,
            sum(default is ... for default in self._slots.values()),
            tuple([name if name in keywords else None for name in self._slots]),
            tuple(self._slots.values()),
        )
