"""The two ways in which a NumPy function runs: natively, or in NumPy on the same memory."""

from collections import Counter
from collections.abc import Callable
from functools import wraps
from types import ModuleType
from typing import Any, TypeVar, cast

import numpy as np

from xtensor import _native
from xtensor._native import Array
from xtensor._numpy.operands import Declined, is_held

_F = TypeVar("_F", bound=Callable[..., Any])

# Each native function, by NumPy's own.
NATIVE: dict[Any, Callable[..., Any]] = {}
# How often each function has run in NumPy.
counts = Counter[str]()


def _for_numpy(value: Any) -> Any:
    if type(value) in (tuple, list):
        return type(value)(map(_for_numpy, value))
    if not isinstance(value, Array):
        return value
    return value.__array__()[()] if _native.is_scalar(value) else value.__array__()


def _adopt(value: Any) -> Any:
    if type(value) in (tuple, list):
        return type(value)(map(_adopt, value))
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(map(_adopt, value))
    return _native.from_numpy(value) if type(value) is np.ndarray and is_held(value.dtype) else value


def in_numpy(function: Callable[..., Any], args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Call NumPy on views of the Arrays. Its arrays of numbers come back as Arrays."""
    counts[getattr(function, "__name__", "")] += 1
    return _adopt(function(*_for_numpy(args), **{k: _for_numpy(v) for k, v in options.items()}))


def or_in_numpy(function: _F, theirs: Callable[..., Any]) -> _F:
    """`function`, with `theirs` called in its place if it declines."""

    @wraps(function)
    def call(*args: Any, **options: Any) -> Any:
        try:
            return function(*args, **options)
        except Declined:
            pass
        return in_numpy(theirs, args, options)

    return cast(_F, call)


def native_in(module: ModuleType) -> Callable[[_F], _F]:
    """Make a function stand for the one of its name in this module of NumPy."""

    def decorate(function: _F) -> _F:
        theirs = getattr(module, function.__name__)
        NATIVE[theirs] = ours = or_in_numpy(function, theirs)
        return ours

    return decorate


native = native_in(np)
