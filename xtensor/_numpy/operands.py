"""The arguments of a NumPy function as Arrays and dtypes, unless only NumPy takes them.

xtensor takes Arrays, plain NumPy arrays of numbers, numbers, and nested sequences of these.
Anything else may mean more than its numbers, as a masked array or a Series does, and is declined.
"""

from collections.abc import Iterable
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._core.device import Device
from xtensor._namespace.array.conversion import as_result, asarray, convert
from xtensor._namespace.common.defaults import resolve_device
from xtensor._namespace.common.dtypes import is_float8
from xtensor._namespace.common.limits import NESTING, first_leaf, retry_if_out_of_memory
from xtensor._namespace.common.types import PYTHON_SCALARS, DeviceLike, DType
from xtensor._native import Array, plain_array
from xtensor._numpy.casting import cast

# NumPy's default for an option that was not given, where None has a meaning or is passed on.
NO_VALUE: Any = vars(np)["_NoValue"]


class Declined(Exception):
    """Only NumPy computes this call. It is raised before anything is written, and never escapes."""


@lru_cache(maxsize=256)
def is_held(dtype: DType) -> bool:
    """Whether an Array can have exactly this dtype."""
    return dtype.name in _native.ANY_DTYPE and dtype.isnative and dtype.fields is None


def held_dtype(dtype: Any) -> DType:
    """Whatever NumPy takes for a dtype, as one of an Array. None is float64."""
    found: DType = _native.as_dtype(dtype) if dtype == "bfloat16" else np.dtype(dtype)
    if not is_held(found) or found.metadata is not None:
        raise Declined
    return found


def optional_dtype(dtype: Any) -> DType | None:
    """`held_dtype`, but None stays None."""
    return None if dtype is None else held_dtype(dtype)


def movable(value: Any, device: DeviceLike | None = None) -> Array:
    """`value` as an Array, for a function that only moves elements, and so takes float8 too.

    An Array stays where it is, and anything else goes to `device` or else to the default one. A
    NumPy array shares its memory if it can.
    """
    if isinstance(value, Array):
        return value
    if (x := plain_array(value, device)) is not None:
        return x
    if type(value) is np.ndarray:
        if not value.dtype.isnative:
            raise Declined  # NumPy's result would keep the byte order, and might be a view
        return _from_numpy(value, device)
    return as_result(from_values(value, device))


def operand(value: Any, device: DeviceLike | None = None) -> Array:
    """`movable`, for a function that computes."""
    x = plain_array(value, device)
    if x is None:
        if type(value) is np.ndarray:
            x = _from_numpy(value, device)
        elif device is not None and _is_another_librarys(value):
            x = asarray(value, device=device)
        else:
            x = movable(value, device)
        if is_float8(x.dtype):
            raise Declined
    return x


def _is_another_librarys(value: Any) -> bool:
    """Whether this is a tensor of PyTorch, say. A column of Arrow has no dtype, and may be text."""
    is_typed = hasattr(value, "dtype") or not hasattr(value, "__array__")
    return hasattr(value, "__dlpack__") and is_typed and not isinstance(value, Array | np.ndarray)


def device_among(values: Iterable[Any]) -> Device | None:
    """The device of the first Array, if there is one."""
    for value in values:
        if isinstance(value, Array):
            return value.device
    return None


def operands(*values: Any) -> list[Array]:
    """`operand` of each, on the device of the first that is an Array."""
    device = device_among(values)
    return [operand(value, device) for value in values]


def weak_operands(*values: Any) -> list[Any]:
    """`operands`, but Python's numbers stay as they are, so that they do not widen a result."""
    device = device_among(values)
    return [x if type(x) in PYTHON_SCALARS else operand(x, device) for x in values]


def destination(value: Any) -> Array:
    """An array that a function writes to. NumPy writes to its own, which keep no layers."""
    if not isinstance(value, Array):
        raise Declined
    return value


def _from_numpy(values: Any, device: DeviceLike | None) -> Array:
    if not values.dtype.isnative:
        values = values.astype(values.dtype.newbyteorder("="))
    if not is_held(values.dtype):
        raise Declined
    return convert(_native.from_numpy(values), device=resolve_device(device))


def _leaves(items: Any, depth: int) -> list[Any]:
    """All that is no sequence, down to this depth. What lies deeper is ragged, and is declined."""
    found: list[Any] = []
    level = [items]
    for _ in range(depth + 1):
        inner = list(chain.from_iterable(level))
        if not any(issubclass(kind, NESTING) for kind in set(map(type, inner))):
            return found + inner
        found += [item for item in inner if not isinstance(item, NESTING)]
        level = [item for item in inner if isinstance(item, NESTING)]
    raise Declined


def from_values(value: Any, device: DeviceLike | None, dtype: DType | None = None) -> Array:
    """A new Array of a number or of nested sequences, which are checked against `dtype`."""
    if type(value) in PYTHON_SCALARS and dtype is None and not isinstance(value, int):
        return _native.full(shape=(), value=value, dtype=type(value), device=device)
    if isinstance(value, NESTING):
        x = plain_array(value, device)
        if x is not None and (dtype is None or x.dtype == dtype or dtype.kind in "fc"):
            return convert(x, dtype)
        first, depth = first_leaf("array", value)
        leaves = _leaves(value, depth + getattr(first, "ndim", 0))
    else:
        leaves = [value]
    kinds = set(map(type, leaves)).difference(PYTHON_SCALARS)
    if not all(kind is np.ndarray or issubclass(kind, Array | np.generic) for kind in kinds):
        raise Declined
    if any(issubclass(kind, Array) for kind in kinds):
        return _stacked(value, device or device_among(leaves), dtype)
    x = _from_numpy(retry_if_out_of_memory(np.array, value, dtype), device)
    _native.set_shared(x, False)
    return x


def _stacked(items: Any, device: DeviceLike | None, dtype: DType | None) -> Array:
    """Join without leaving xtensor, so that devices and layers are kept."""
    parts = [
        cast(convert(item, device=device), dtype)
        if isinstance(item, Array)
        else from_values(item, device, dtype)
        for item in items
    ]
    for part in parts:
        if part.shape != parts[0].shape:
            raise ValueError(
                "setting an array element with a sequence: the items have the inhomogeneous "
                f"shapes {parts[0].shape} and {part.shape}"
            )
    return _native.concat(*[part[None] for part in parts], axis=0)
