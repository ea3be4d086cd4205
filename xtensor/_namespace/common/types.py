"""Names for the types in signatures."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from xtensor._core.device import Device
from xtensor._native import Array

DType: TypeAlias = np.dtype[Any]
DTypeLike: TypeAlias = DType | type | str
DeviceLike: TypeAlias = Device | str
Shape: TypeAlias = tuple[int, ...]
ShapeLike: TypeAlias = int | Sequence[int]
Axes: TypeAlias = int | Sequence[int]
Scalar: TypeAlias = bool | int | float | complex | np.generic
ArrayLike: TypeAlias = Array | Scalar | np.ndarray[Any, Any] | Sequence[Any]

# Test with `type(x) in`: NumPy's float64 is an instance of float, but has a precision of its own.
PYTHON_SCALARS = (bool, int, float, complex)
