"""Cheap activations with bounded results. At a bound the gradient is 0, as in PyTorch."""

import xtensor as xt
from xtensor._namespace.common.types import ArrayLike
from xtensor._native import Array, has_layers
from xtensor.nn._activations import write_if_inplace
from xtensor.nn._checks import as_floating, number
from xtensor.nn._module import Module
from xtensor.nn._precision import in_float32


def _clamp(x: Array, low: float, high: float) -> Array:
    """`clip`, which would let a gradient through at the bounds themselves."""
    if not has_layers(x):
        return xt.clip(x, low, high)
    values = x.detach()
    return xt.where((values > low) & (values < high), x, xt.clip(values, low, high))


def _bounds(name: str, min_val: float, max_val: float) -> tuple[float, float]:
    low = number(name, "min_val", min_val)
    return low, number(name, "max_val", max_val, low)


def hardtanh(
    input: ArrayLike, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Array:
    """`x`, brought within the bounds."""
    x = as_floating("hardtanh", input)
    return write_if_inplace(x, _clamp(x, *_bounds("hardtanh", min_val, max_val)), inplace)


def relu6(input: ArrayLike, inplace: bool = False) -> Array:
    """`min(max(x, 0), 6)`."""
    x = as_floating("relu6", input)
    return write_if_inplace(x, _clamp(x, 0.0, 6.0), inplace)


@in_float32
def _hardsigmoid(x: Array) -> Array:
    return (_clamp(x, -3.0, 3.0) + 3) / 6


def hardsigmoid(input: ArrayLike, inplace: bool = False) -> Array:
    """0 up to -3, 1 from 3 on, and `(x + 3) / 6` between."""
    x = as_floating("hardsigmoid", input)
    return write_if_inplace(x, _hardsigmoid(x), inplace)


@in_float32
def _softsign(x: Array) -> Array:
    # Far from zero, the two terms of the quotient's derivative cancel, and infinity gives NaN.
    values, divisor = x.detach(), 1 + abs(x)
    return xt.where(abs(values) > 1, xt.sign(values) * (1 - 1 / divisor), x / divisor)


def softsign(input: ArrayLike) -> Array:
    """`x / (1 + abs(x))`."""
    return _softsign(as_floating("softsign", input))


class Hardtanh(Module):
    """`functional.hardtanh` as a module."""

    _repr_fields = "min_val max_val"

    def __init__(self, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> None:
        self.min_val, self.max_val = _bounds("Hardtanh", min_val, max_val)
        self.inplace = inplace

    def forward(self, input: ArrayLike) -> Array:
        return hardtanh(input, self.min_val, self.max_val, self.inplace)


class ReLU6(Hardtanh):
    """`functional.relu6` as a module."""

    _repr_fields = ""

    def __init__(self, inplace: bool = False) -> None:
        super().__init__(0.0, 6.0, inplace)


class Hardsigmoid(Module):
    """`functional.hardsigmoid` as a module."""

    def __init__(self, inplace: bool = False) -> None:
        self.inplace = inplace

    def forward(self, input: ArrayLike) -> Array:
        return hardsigmoid(input, self.inplace)


class Softsign(Module):
    """`functional.softsign` as a module."""

    def forward(self, input: ArrayLike) -> Array:
        return softsign(input)
