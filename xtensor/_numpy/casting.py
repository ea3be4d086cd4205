"""Casts by NumPy's rules, and its warnings."""

import os
import sys
import warnings
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._namespace.array.conversion import convert
from xtensor._namespace.common.types import DType
from xtensor._native import Array

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


def warn(message: str, category: type[Warning] = RuntimeWarning) -> None:
    """Warn at the line that called xtensor."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)


def require_cast(source: DType, target: DType, casting: Any) -> None:
    if not np.can_cast(source, target, casting):
        raise TypeError(
            f"Cannot cast array data from {source!r} to {target!r} according to the rule "
            f"{casting!r}"
        )


def cast(x: Array, dtype: DType | None, casting: Any = "unsafe") -> Array:
    """`x` itself if it has that dtype. As in NumPy, imaginary parts are dropped with a warning."""
    if dtype is None or x.dtype == dtype:
        return x
    if casting != "unsafe":
        require_cast(x.dtype, dtype, casting)
    if x.dtype.kind == "c" and dtype.kind not in "bc":
        message = "Casting complex values to real discards the imaginary part"
        warn(message, np.exceptions.ComplexWarning)
        x = _native.component(x, imaginary=False)
        return _native.astype(x, dtype=dtype)
    return convert(x, dtype)
