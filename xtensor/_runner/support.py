"""What rewritten code calls. Each function returns its argument, unless that needs a stand-in."""

from collections.abc import Callable
from typing import Any

import numpy as np

import xtensor.numpy
from xtensor import _native

__all__ = [
    "__xtensor_callee__",
    "__xtensor_clock__",
    "__xtensor_container__",
    "__xtensor_numpy__",
    "__xtensor_returned__",
    "__xtensor_type__",
]

__xtensor_callee__ = _native.callee
__xtensor_container__ = _native.container
__xtensor_numpy__ = _native.for_numpy
__xtensor_returned__ = _native.returned


def __xtensor_clock__(function: Callable[..., Any]) -> Callable[..., Any]:
    """A program that reads the time means the work before that line to be done."""
    _native.flush_all()
    return function


def __xtensor_type__(found: Any) -> Any:
    """For the result of `type(x)`, so that `type(x) is np.ndarray` holds."""
    return xtensor.numpy.ndarray if found is _native.Array or found is np.ndarray else found
