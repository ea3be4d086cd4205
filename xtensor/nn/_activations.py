"""Activations, as functions and as modules. At a kink, the gradient is the one PyTorch chooses."""

from typing import Literal

import xtensor as xt
from xtensor._core.fused import FusedOp
from xtensor._namespace.common.arguments import along, one_axis, require_choice
from xtensor._namespace.common.types import ArrayLike, DTypeLike
from xtensor._namespace.extra import softmax as fused
from xtensor._native import Array, ops
from xtensor.nn._autocast import autocast_if_cautious
from xtensor.nn._axes import alias, either_axis
from xtensor.nn._checks import as_floating, number
from xtensor.nn._fused import activations
from xtensor.nn._module import Module
from xtensor.nn._precision import in_float32


def write_if_inplace(x: Array, result: Array, inplace: bool) -> Array:
    if not inplace:
        return result
    x[...] = result
    return x


def relu(input: ArrayLike, inplace: bool = False) -> Array:
    """`max(x, 0)`. With `inplace`, here and elsewhere, the result is also written to the input."""
    x = as_floating("relu", input)
    return write_if_inplace(x, activations.relu(x), inplace)


def leaky_relu(input: ArrayLike, negative_slope: float = 0.01, inplace: bool = False) -> Array:
    """`x` where it is positive, and elsewhere `negative_slope * x`."""
    x = as_floating("leaky_relu", input)
    slope = number("leaky_relu", "negative_slope", negative_slope)
    return write_if_inplace(x, activations.leaky_relu(x, slope=slope), inplace)


def elu(input: ArrayLike, alpha: float = 1.0, inplace: bool = False) -> Array:
    """`x` where it is positive, and elsewhere `alpha * (exp(x) - 1)`."""
    x, alpha = as_floating("elu", input), number("elu", "alpha", alpha)
    return write_if_inplace(x, activations.elu(x, slope=1.0, depth=alpha, width=1.0), inplace)


def gelu(input: ArrayLike, approximate: Literal["none", "tanh"] = "none") -> Array:
    """`x` times the normal distribution function at `x`, or times its "tanh" approximation."""
    require_choice("gelu", "approximate", approximate, "none", "tanh")
    op = activations.gelu_tanh if approximate == "tanh" else activations.gelu
    y: Array = op(as_floating("gelu", input))
    return y


@in_float32
def _gated(x: Array, gate: Array) -> Array:
    return x * ops.expit(gate)


def glu(input: ArrayLike, dim: int = -1, *, axis: int | None = None) -> Array:
    """The first half along an axis, times the sigmoid of the second."""
    x = as_floating("glu", input)
    axis = one_axis("glu", either_axis("glu", dim, axis, -1), x.ndim)
    half, odd = divmod(x.shape[axis], 2)
    if odd:
        raise ValueError(f"glu: axis {axis} of shape {x.shape} cannot be halved")
    return _gated(x[along(axis, slice(half))], x[along(axis, slice(half, None))])


def silu(input: ArrayLike, inplace: bool = False) -> Array:
    """`x * sigmoid(x)`."""
    x = as_floating("silu", input)
    return write_if_inplace(x, activations.silu(x), inplace)


def mish(input: ArrayLike, inplace: bool = False) -> Array:
    """`x * tanh(log(1 + exp(x)))`."""
    x = as_floating("mish", input)
    return write_if_inplace(x, activations.mish(x), inplace)


def sigmoid(input: ArrayLike) -> Array:
    """`1 / (1 + exp(-x))`."""
    return ops.expit(as_floating("sigmoid", input))


def logsigmoid(input: ArrayLike) -> Array:
    """`log(sigmoid(x))`, accurate far from zero too."""
    return -xt.logaddexp(-as_floating("logsigmoid", input), 0.0)


def tanh(input: ArrayLike) -> Array:
    """The hyperbolic tangent."""
    return ops.tanh(as_floating("tanh", input))


def hardswish(input: ArrayLike, inplace: bool = False) -> Array:
    """0 up to -3, `x` from 3 on, and `x * (x + 3) / 6` between."""
    x = as_floating("hardswish", input)
    return write_if_inplace(x, activations.hardswish(x), inplace)


def hardshrink(input: ArrayLike, lambd: float = 0.5) -> Array:
    """0 where `abs(x) <= lambd`, and elsewhere `x`."""
    x = as_floating("hardshrink", input)
    return xt.where(abs(x.detach()) <= number("hardshrink", "lambd", lambd), 0, x)


def softshrink(input: ArrayLike, lambd: float = 0.5) -> Array:
    """`x` moved toward zero by `lambd`, but not past it."""
    x, lambd = as_floating("softshrink", input), number("softshrink", "lambd", lambd, 0)
    return xt.where(abs(x.detach()) <= lambd, 0, x - xt.copysign(lambd, x.detach()))


@in_float32
def _tanhshrink(x: Array) -> Array:
    return x - ops.tanh(x)


def tanhshrink(input: ArrayLike) -> Array:
    """`x - tanh(x)`."""
    return _tanhshrink(as_floating("tanhshrink", input))


def _along_axis(op: FusedOp, x: Array, axis: int) -> Array:
    """Either softmax. `axis` is not negative, and is moved last if the kernel is quicker."""
    last = x.ndim - 1
    if axis == last or fused.goes_by_columns(x, axis):
        y: Array = op(x, axis=axis)
        return y
    return xt.swapaxes(op(xt.swapaxes(x, axis, last), axis=last), axis, last)


def _scores(
    name: str, input: ArrayLike, dim: int | None, axis: int | None, dtype: DTypeLike | None
) -> tuple[Array, int]:
    x = as_floating(name, input if dtype is None else xt.asarray(input, dtype=dtype))
    return x, one_axis(name, either_axis(name, dim, axis), x.ndim)


@autocast_if_cautious
def softmax(
    input: ArrayLike,
    dim: int | None = None,
    *,
    dtype: DTypeLike | None = None,
    axis: int | None = None,
) -> Array:
    """`exp(x)`, scaled to sum to 1 along an axis. With `dtype`, the input is first cast to that."""
    return _along_axis(fused.softmax, *_scores("softmax", input, dim, axis, dtype))


@autocast_if_cautious
def log_softmax(
    input: ArrayLike,
    dim: int | None = None,
    *,
    dtype: DTypeLike | None = None,
    axis: int | None = None,
) -> Array:
    """The logarithm of `softmax`, without its underflow."""
    return _along_axis(fused.log_softmax, *_scores("log_softmax", input, dim, axis, dtype))


@autocast_if_cautious
def softmin(
    input: ArrayLike,
    dim: int | None = None,
    *,
    dtype: DTypeLike | None = None,
    axis: int | None = None,
) -> Array:
    """`softmax(-x)`."""
    x, axis = _scores("softmin", input, dim, axis, dtype)
    return _along_axis(fused.softmax, -x, axis)


class ReLU(Module):
    """`functional.relu` as a module."""

    def __init__(self, inplace: bool = False) -> None:
        self.inplace = inplace

    def forward(self, input: ArrayLike) -> Array:
        return relu(input, self.inplace)


class LeakyReLU(Module):
    """`functional.leaky_relu` as a module."""

    _repr_fields = "negative_slope"

    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        self.negative_slope, self.inplace = negative_slope, inplace

    def forward(self, input: ArrayLike) -> Array:
        return leaky_relu(input, self.negative_slope, self.inplace)


class ELU(Module):
    """`functional.elu` as a module."""

    _repr_fields = "alpha"

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        self.alpha, self.inplace = alpha, inplace

    def forward(self, input: ArrayLike) -> Array:
        return elu(input, self.alpha, self.inplace)


class GELU(Module):
    """`functional.gelu` as a module."""

    _repr_fields = "approximate"

    def __init__(self, approximate: Literal["none", "tanh"] = "none") -> None:
        self.approximate = approximate

    def forward(self, input: ArrayLike) -> Array:
        return gelu(input, self.approximate)


class GLU(Module):
    """`functional.glu` as a module."""

    _repr_fields = "dim"
    dim = alias("axis")

    def __init__(self, dim: int = -1, *, axis: int | None = None) -> None:
        self.axis = either_axis("GLU", dim, axis, -1)

    def forward(self, input: ArrayLike) -> Array:
        return glu(input, self.axis)


class SiLU(Module):
    """`functional.silu` as a module."""

    def __init__(self, inplace: bool = False) -> None:
        self.inplace = inplace

    def forward(self, input: ArrayLike) -> Array:
        return silu(input, self.inplace)


class Mish(Module):
    """`functional.mish` as a module."""

    def __init__(self, inplace: bool = False) -> None:
        self.inplace = inplace

    def forward(self, input: ArrayLike) -> Array:
        return mish(input, self.inplace)


class Sigmoid(Module):
    """`functional.sigmoid` as a module."""

    def forward(self, input: ArrayLike) -> Array:
        return sigmoid(input)


class LogSigmoid(Module):
    """`functional.logsigmoid` as a module."""

    def forward(self, input: ArrayLike) -> Array:
        return logsigmoid(input)


class Tanh(Module):
    """`functional.tanh` as a module."""

    def forward(self, input: ArrayLike) -> Array:
        return tanh(input)


class Hardswish(Module):
    """`functional.hardswish` as a module."""

    def __init__(self, inplace: bool = False) -> None:
        self.inplace = inplace

    def forward(self, input: ArrayLike) -> Array:
        return hardswish(input, self.inplace)


class Hardshrink(Module):
    """`functional.hardshrink` as a module."""

    _repr_fields = "lambd"

    def __init__(self, lambd: float = 0.5) -> None:
        self.lambd = lambd

    def forward(self, input: ArrayLike) -> Array:
        return hardshrink(input, self.lambd)


class Softshrink(Module):
    """`functional.softshrink` as a module."""

    _repr_fields = "lambd"

    def __init__(self, lambd: float = 0.5) -> None:
        self.lambd = lambd

    def forward(self, input: ArrayLike) -> Array:
        return softshrink(input, self.lambd)


class Tanhshrink(Module):
    """`functional.tanhshrink` as a module."""

    def forward(self, input: ArrayLike) -> Array:
        return tanhshrink(input)


class _AlongAxis(Module):
    _repr_fields = "dim"
    dim = alias("axis")

    def __init__(self, dim: int | None = None, *, axis: int | None = None) -> None:
        self.axis = either_axis(type(self).__name__, dim, axis)


class Softmax(_AlongAxis):
    """`functional.softmax` as a module."""

    def forward(self, input: ArrayLike) -> Array:
        return softmax(input, self.axis)


class LogSoftmax(_AlongAxis):
    """`functional.log_softmax` as a module."""

    def forward(self, input: ArrayLike) -> Array:
        return log_softmax(input, self.axis)


class Softmin(_AlongAxis):
    """`functional.softmin` as a module."""

    def forward(self, input: ArrayLike) -> Array:
        return softmin(input, self.axis)
