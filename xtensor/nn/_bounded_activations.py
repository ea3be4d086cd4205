"""Cheap activations with bounded results. At a bound the gradient is 0, as in PyTorch."""

from xtensor._namespace.common.types import ArrayLike
from xtensor._native import Array
from xtensor.nn._activations import write_if_inplace
from xtensor.nn._checks import as_floating, number
from xtensor.nn._fused import activations
from xtensor.nn._module import Module


def _bounds(name: str, min_val: float, max_val: float) -> tuple[float, float]:
    low = number(name, "min_val", min_val)
    return low, number(name, "max_val", max_val, low)


def hardtanh(
    input: ArrayLike, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Array:
    """`x`, brought within the bounds."""
    x = as_floating("hardtanh", input)
    low, high = _bounds("hardtanh", min_val, max_val)
    return write_if_inplace(x, activations.hardtanh(x, low=low, high=high), inplace)


def relu6(input: ArrayLike, inplace: bool = False) -> Array:
    """`min(max(x, 0), 6)`."""
    x = as_floating("relu6", input)
    return write_if_inplace(x, activations.hardtanh(x, low=0.0, high=6.0), inplace)


def hardsigmoid(input: ArrayLike, inplace: bool = False) -> Array:
    """0 up to -3, 1 from 3 on, and `(x + 3) / 6` between."""
    x = as_floating("hardsigmoid", input)
    return write_if_inplace(x, activations.hardsigmoid(x), inplace)


def softsign(input: ArrayLike) -> Array:
    """`x / (1 + abs(x))`."""
    y: Array = activations.softsign(as_floating("softsign", input))
    return y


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
