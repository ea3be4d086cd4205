"""The value of an assignment, converted. The core asks for all but those that it can read."""

from typing import Any

import numpy as np

from xtensor._namespace.array.conversion import asarray
from xtensor._namespace.array.methods import add_members
from xtensor._namespace.common.limits import NESTING
from xtensor._native import Array, plain_array
from xtensor._numpy.callers import caller_follows_numpy
from xtensor._numpy.calls import in_numpy
from xtensor._numpy.casting import cast
from xtensor._numpy.operands import Declined, from_values, movable


def as_assigned(self: Array, value: Any) -> Any:
    if isinstance(value, NESTING):
        x = plain_array(value, self.device)
        if x is not None and (x.dtype == self.dtype or self.dtype.kind in "fc"):
            return x
    if not caller_follows_numpy():
        is_nested = isinstance(value, NESTING)
        return asarray(value, dtype=self.dtype, device=self.device) if is_nested else value
    try:
        if isinstance(value, Array | np.ndarray | np.generic):
            return cast(movable(value, self.device), self.dtype)
        return from_values(value, self.device, self.dtype)
    except Declined:
        # NumPy reads None as NaN, parses strings, and asks other objects for their values.
        return movable(in_numpy(np.asarray, (value, self.dtype), {})).to_device(self.device)


add_members({"_as_assigned": as_assigned})
