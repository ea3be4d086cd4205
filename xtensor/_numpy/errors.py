"""`errstate` and `seterr`. While they ask for more than NumPy's default, calls are checked."""

from contextvars import ContextVar, Token
from functools import wraps
from threading import get_ident
from typing import Any

import numpy as np

from xtensor import _native

__all__ = ["errstate", "seterr"]

# The open blocks and the threads that may want errors. While it is empty, no call need ask.
checks: set[object] = set()
# Warnings are NumPy's default, and xtensor gives none unless a block names them.
_warns = ContextVar("xtensor.numpy.warns", default=False)


def are_wanted() -> bool:
    """Whether a floating-point error here must be raised, warned of or passed to a callback."""
    modes = set(np.geterr().values()) - {"ignore"}
    return bool(modes if _warns.get() else modes - {"warn"})


def _note(who: object, wants: bool) -> None:
    (checks.add if wants else checks.discard)(who)
    _native.set_checks_errors(bool(checks))


def seterr(
    all: Any = None, divide: Any = None, over: Any = None, under: Any = None, invalid: Any = None
) -> Any:
    """Say what a floating-point error does from now on, and return the earlier settings."""
    earlier = np.seterr(all, divide, over, under, invalid)
    _note(get_ident(), are_wanted())
    return earlier


class errstate:
    """Say what a floating-point error does within a block or a function."""

    def __init__(self, **modes: Any) -> None:
        self._modes, self._theirs = modes, np.errstate(**modes)
        self._token: Token[bool]

    def __enter__(self) -> None:
        self._theirs.__enter__()
        self._token = _warns.set(_warns.get() or "warn" in self._modes.values())
        _note(self, are_wanted())

    def __exit__(self, *error: Any) -> None:
        _warns.reset(self._token)
        self._theirs.__exit__(*error)
        checks.discard(self)
        _note(get_ident(), get_ident() in checks and are_wanted())  # undoes a `seterr` within

    def __call__(self, function: Any) -> Any:
        @wraps(function)
        def call(*args: Any, **options: Any) -> Any:
            with errstate(**self._modes):
                return function(*args, **options)

        return call
