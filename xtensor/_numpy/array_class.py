"""`ndarray`, the class that both Arrays and NumPy's own arrays belong to."""

from typing import Any

import numpy as np

from xtensor import _native
from xtensor._native import Array


class _ArrayClass(type):
    def __instancecheck__(cls, value: Any) -> bool:
        if isinstance(value, Array):
            return not _native.is_scalar(value)
        return isinstance(value, np.ndarray)


class ndarray(metaclass=_ArrayClass):
    pass
