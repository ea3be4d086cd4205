"""The stored form of an Array: pickle format 1."""

import math
import pickle
import sys
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._namespace.array.conversion import asarray
from xtensor._namespace.common.types import Shape
from xtensor._namespace.extra.buffers import ascontiguousarray
from xtensor._native import Array

_PICKLE_FORMAT = 1


def reduce_for_pickle(self: Array, protocol: int, /) -> tuple[Any, ...]:
    if _native.is_scalar(self):
        take = sys.modules["xtensor"].take  # a pickle names the public object
        return take, (asarray(self, copy=False), 0)  # the stored form is always an array
    raw = np.asarray(ascontiguousarray(self.to_device("cpu"))).reshape(-1).view(np.uint8)
    data = pickle.PickleBuffer(raw.data) if protocol >= 5 else raw.tobytes()
    layout = self.dtype.name, sys.byteorder, self.shape, str(self.device)
    return _unpickle, (_PICKLE_FORMAT, type(self), data, *layout), _attributes(self)


def _attributes(x: Array) -> object:
    return None if type(x) is Array else x.__getstate__()


def _unpickle(version: int, *contents: Any) -> Array:
    if version != _PICKLE_FORMAT:
        raise pickle.UnpicklingError(f"this array has format {version}; upgrade xtensor to read it")
    return _from_format_1(*contents)


# Pickles name this function, so they must find it in a place that never moves.
_unpickle.__module__ = "xtensor"


def _from_format_1(
    cls: type[Array], data: Any, name: str, byteorder: str, shape: Shape, device: str
) -> Array:
    dtype = _native.as_dtype(name)
    raw = np.frombuffer(data, np.uint8)
    if raw.size != math.prod(shape) * dtype.itemsize:
        raise pickle.UnpicklingError(f"{raw.size} bytes are no {name} array of shape {shape}")
    values = raw.view(dtype).reshape(shape)
    if byteorder != sys.byteorder:
        values = values.byteswap()
    x = asarray(values, device=device, copy=None if values.flags.writeable else True)
    return x if cls is Array else Array.__new__(cls, x)
