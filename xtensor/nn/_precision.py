"""Rounding a composition of several steps only once."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import xtensor as xt
from xtensor._core.broadcasts import cast_from
from xtensor._native import Array

_Function = TypeVar("_Function", bound=Callable[..., Array])


def in_float32(function: _Function) -> _Function:
    """Compute in float32 if the first argument has a half type, and round the result to that."""

    @wraps(function)
    def call(*args: Any) -> Array:
        if args[0].itemsize > 2:
            return function(*args)
        dtype = args[0].dtype
        return function(*[cast_from(x, dtype, xt.float32) for x in args]).astype(dtype)

    return cast(_Function, call)
