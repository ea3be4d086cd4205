"""What rewritten code calls. Each function returns its argument, unless that needs a stand-in."""

from collections.abc import Callable
from typing import Any

import numpy as np

import xtensor.numpy
from xtensor import _native
from xtensor._numpy.calls import name_of
from xtensor._runner import importing

# A worker that is sent a rewritten function imports this module, and so becomes a runner too.
importing.install()
callee, container, returned = _native.callee, _native.container, _native.returned
callee.__module__ = container.__module__ = returned.__module__ = __name__
for_numpy = _native.for_numpy


def clock(function: Callable[..., Any]) -> Callable[..., Any]:
    """A program that reads the time means the work before that line to be done."""
    _native.flush_all()
    return function


def array_class(found: Any) -> Any:
    """For the result of `type(x)`, so that `type(x) is np.ndarray` holds."""
    return xtensor.numpy.ndarray if found is _native.Array or found is np.ndarray else found


def stand_in(function: Any) -> Any:
    """For the function that NumPy passes to an `__array_function__` or `__array_ufunc__`."""
    ours: Any = xtensor.numpy
    for part in name_of(function).split("."):
        ours = getattr(ours, part, None)
    return (
        ours if str(getattr(function, "__module__", "")).startswith("numpy") and ours else function
    )
