"""Checks of arguments. Each message starts with the name of the function or layer."""

import math
from collections.abc import Sequence
from operator import index
from typing import Any, TypeAlias

import xtensor as xt
from xtensor._namespace.common.arguments import integers, require_option
from xtensor._namespace.common.conditions import holds_anywhere
from xtensor._namespace.common.defaults import default_float
from xtensor._namespace.common.dtypes import REAL_FLOATING_KINDS
from xtensor._namespace.common.types import DType, Shape
from xtensor._namespace.extra.random_generator import Generator
from xtensor._native import Array

PairLike: TypeAlias = int | Sequence[int]

_PYTHON_VALUES = (int, float, list, tuple, range)


def is_real_float(dtype: DType) -> bool:
    """Whether a network can compute in this dtype."""
    return dtype.kind in REAL_FLOATING_KINDS and dtype.itemsize > 1


def as_floating(name: str, x: Any, what: str = "input") -> Array:
    """The operand whose dtype and device the others must have."""
    if not isinstance(x, Array):
        given, x = x, xt.asarray(x)
        if isinstance(given, _PYTHON_VALUES) and x.dtype.kind in "biu":
            x = x.astype(default_float())
    array: Array = x
    if not is_real_float(array.dtype):
        raise TypeError(
            f"{name}: {what} must be real floating, not {array.dtype}; convert it with "
            f"xtensor.astype({what}, xtensor.float32)"
        )
    return array


def on_device_of(name: str, what: str, x: Any, like: Array, other: str = "input") -> Array:
    """An operand on the device of `like`. Only objects that are no Array yet move there."""
    if not isinstance(x, Array):
        if x is None:
            raise TypeError(f"{name}: {what} must be an array, not None")
        return xt.asarray(x, device=like.device)
    if x.device is not like.device:
        raise ValueError(
            f"{name}: {what} is on {x.device}, but {other} on {like.device}; move it with "
            f"{what}.to_device('{like.device}'), or a module with .to(device=...)"
        )
    return x


def matching(name: str, what: str, x: Any, like: Array, other: str = "input") -> Array:
    """An operand with the dtype and device of `like`. Python numbers and lists take them on."""
    if isinstance(x, Array) and x.dtype is like.dtype and x.device is like.device:
        return x
    if isinstance(x, _PYTHON_VALUES):
        return xt.asarray(x, dtype=like.dtype, device=like.device)
    array = on_device_of(name, what, x, like, other)
    if array.dtype != like.dtype:
        raise TypeError(
            f"{name}: {what} is {array.dtype}, but {other} is {like.dtype}; convert it with "
            f"xtensor.astype({what}, xtensor.{like.dtype}), or a module with .to(dtype=...)"
        )
    return array


def layer_input(name: str, x: Any, weight: Any) -> Array:
    """The input of a layer, which has to suit the layer's weight if there is one."""
    if not isinstance(weight, Array):
        return as_floating(name, x)
    return matching(name, "input", x, as_floating(name, weight, "weight"), "the layer")


def optional_operand(name: str, what: str, x: Any, like: Array, shape: Shape) -> Array | None:
    """None, or a matching operand of this shape."""
    if x is None:
        return None
    array = matching(name, what, x, like)
    if array.shape != shape:
        raise ValueError(
            f"{name}: {what} has shape {array.shape}, but an input of shape {like.shape} "
            f"needs {shape}"
        )
    return array


def as_indices(name: str, what: str, x: Any, like: Array, other: str = "input") -> Array:
    """Integers as int64, on the device of `like`."""
    array = on_device_of(name, what, x, like, other)
    if array.dtype == xt.int64:
        return array
    if array.dtype.kind not in "iu" and array.size:
        raise TypeError(
            f"{name}: {what} must be integers, not {array.dtype}; convert it with "
            f"xtensor.astype({what}, xtensor.int64)"
        )
    if array.dtype == xt.uint64 and array.size and holds_anywhere(array.max() >= 2**63):
        raise IndexError(f"{name}: {what} holds {array.max()}, which is out of range")
    return array.astype(xt.int64)


def require_broadcast(name: str, what: str, x: Array, shape: Shape) -> None:
    if x.shape != shape and (
        x.ndim > len(shape)
        or any(n not in (1, m) for n, m in zip(x.shape[::-1], shape[::-1], strict=False))
    ):
        raise ValueError(f"{name}: {what} has shape {x.shape}, which does not broadcast to {shape}")


def number(name: str, what: str, x: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """A Python float from `low` to `high`, and so not NaN."""
    if type(x) is not float:
        require_option(name, x)
        if not hasattr(x, "__float__"):
            raise TypeError(f"{name}: {what} must be a number, not {x!r}")
    value = float(x)
    if not low <= value <= high:
        bounds = f"at least {low}" if high == math.inf else f"from {low} to {high}"
        raise ValueError(f"{name}: {what} must be {bounds}, not {value}")
    return value


def integer(name: str, what: str, x: Any, low: int = 0) -> int:
    if not hasattr(x, "__index__"):
        raise TypeError(f"{name}: {what} must be an integer, not {x!r}")
    if not low <= (value := index(x)) < 2**63:
        bound = f"at least {low}" if value < low else "below 2**63"
        raise ValueError(f"{name}: {what} must be {bound}, not {value}")
    return value


def per_axis(name: str, what: str, x: Any, count: int, low: int = 1) -> tuple[int, ...]:
    """One integer for all of `count` spatial axes, or one for each."""
    given = x if isinstance(x, tuple | list) else (x,)
    if len(given) not in (1, count):
        choices = ("", " or two", " or three")[count - 1]
        raise ValueError(f"{name}: {what} must be one integer{choices}, not {x}")
    values = [integer(name, what, value, low) for value in given]
    # Kernels multiply these by each other and by strides, which must not overflow.
    if max(values) >= 2**31:
        raise ValueError(f"{name}: {what} must be below 2**31, not {x}")
    return tuple(values * (count // len(values)))


def require_generator(name: str, generator: object) -> None:
    if not isinstance(generator, Generator | None):
        raise TypeError(f"{name}: generator must be an xtensor.random.Generator, not {generator!r}")


def as_shape(name: str, what: str, x: Any) -> Shape:
    shape = integers(name, x)
    if not shape or min(shape) < 0:
        raise ValueError(f"{name}: {what} must be one or more extents, not {x}")
    return shape
