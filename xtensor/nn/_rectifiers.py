"""Relatives of ReLU with a learned slope, or with a smooth bend."""

import math

from xtensor._namespace.common.types import ArrayLike, DeviceLike, DTypeLike
from xtensor._native import Array
from xtensor.nn._activations import write_if_inplace
from xtensor.nn._autocast import autocast_if_cautious, autocast_to_half
from xtensor.nn._checks import as_floating, integer, layer_input, matching, number
from xtensor.nn._fused import activations
from xtensor.nn._module import Module
from xtensor.nn._parameter import fill, new_parameter

# With these, standard normal inputs give outputs of mean 0 and variance 1 (Klambauer et al., 2017).
_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805


def _divisor(name: str, what: str, x: float) -> float:
    if not 0 < abs(value := number(name, what, x)) < math.inf:
        raise ValueError(f"{name}: {what} must be finite and not zero, but is {value}")
    return value


@autocast_to_half
def prelu(input: ArrayLike, weight: ArrayLike) -> Array:
    """`x` where it is positive, and elsewhere `weight * x`.

    `weight` is one slope, or one for each channel (axis 1).
    """
    x = layer_input("prelu", input, weight)
    slopes = matching("prelu", "weight", weight, x)
    channels = x.shape[1] if x.ndim > 1 else 1
    if slopes.shape not in ((), (1,), (channels,)):
        raise ValueError(
            f"prelu: weight has shape {slopes.shape}, but an input of shape {x.shape} needs one "
            f"slope, or one for each of its {channels} channels"
        )
    y: Array = activations.prelu(x, slopes)
    return y


@autocast_if_cautious
def softplus(input: ArrayLike, beta: float = 1.0, threshold: float = 20.0) -> Array:
    """`log(1 + exp(beta * x)) / beta`, and `x` itself where `beta * x` is above `threshold`."""
    x, beta = as_floating("softplus", input), _divisor("softplus", "beta", beta)
    threshold = number("softplus", "threshold", threshold)
    y: Array = activations.softplus(x, beta=beta, threshold=threshold)
    return y


def selu(input: ArrayLike, inplace: bool = False) -> Array:
    """`1.0507 * elu(x, 1.6733)`, which keeps a mean of 0 and a variance of 1."""
    x = as_floating("selu", input)
    y = activations.elu(x, slope=_SELU_SCALE, depth=_SELU_SCALE * _SELU_ALPHA, width=1.0)
    return write_if_inplace(x, y, inplace)


def celu(input: ArrayLike, alpha: float = 1.0, inplace: bool = False) -> Array:
    """`x` where it is positive, and elsewhere `alpha * (exp(x / alpha) - 1)`."""
    x, alpha = as_floating("celu", input), _divisor("celu", "alpha", alpha)
    return write_if_inplace(x, activations.elu(x, slope=1.0, depth=alpha, width=alpha), inplace)


class PReLU(Module):
    """`functional.prelu` with slopes that are learned, and that start at `init`."""

    _repr_fields = "num_parameters"

    def __init__(
        self,
        num_parameters: int = 1,
        init: float = 0.25,
        device: DeviceLike | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        self.num_parameters = integer("PReLU", "num_parameters", num_parameters)
        self.init = number("PReLU", "init", init)
        self.weight = new_parameter("PReLU", (self.num_parameters,), device, dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Go back to the starting value."""
        fill(self.weight, self.init)

    def forward(self, input: ArrayLike) -> Array:
        return prelu(input, self.weight)


class Softplus(Module):
    """`functional.softplus` as a module."""

    _repr_fields = "beta threshold"

    def __init__(self, beta: float = 1.0, threshold: float = 20.0) -> None:
        self.beta, self.threshold = beta, threshold

    def forward(self, input: ArrayLike) -> Array:
        return softplus(input, self.beta, self.threshold)


class SELU(Module):
    """`functional.selu` as a module."""

    def __init__(self, inplace: bool = False) -> None:
        self.inplace = inplace

    def forward(self, input: ArrayLike) -> Array:
        return selu(input, self.inplace)


class CELU(Module):
    """`functional.celu` as a module."""

    _repr_fields = "alpha"

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        self.alpha, self.inplace = alpha, inplace

    def forward(self, input: ArrayLike) -> Array:
        return celu(input, self.alpha, self.inplace)
