"""Unit vectors, and how near vectors are to each other."""

import math
from collections.abc import Sequence

import xtensor as xt
from xtensor._namespace.common.arguments import distinct_axes, one_axis
from xtensor._namespace.common.conditions import holds_anywhere, holds_everywhere
from xtensor._namespace.common.defaults import CPU
from xtensor._namespace.common.scaling import scale_of
from xtensor._namespace.common.types import ArrayLike, Axes, Shape
from xtensor._native import Array
from xtensor.nn._autocast import autocast_if_cautious, autocast_to_float32
from xtensor.nn._axes import alias, either_axis
from xtensor.nn._checks import as_floating, as_indices, integer, matching, number
from xtensor.nn._module import Module
from xtensor.nn._precision import in_float32


@in_float32
def _unit(x: Array, p: float, axis: Axes, eps: float) -> Array:
    if x.device is CPU:  # which can look for an overflow without a wait
        norms = xt.linalg.vector_norm(x, axis=axis, keepdims=True, ord=p)
        if holds_everywhere(norms < math.inf):
            return x / xt.clip(norms, eps, math.inf)
    # A count of the elements that are not zero does not scale with them, nor does it overflow.
    scale = xt.maximum(scale_of(x, axis), 1) if p else 1
    x = x / scale
    norms = xt.linalg.vector_norm(x, axis=axis, keepdims=True, ord=p)
    return x / xt.clip(norms, eps / scale, math.inf)


@autocast_if_cautious
def normalize(
    input: ArrayLike,
    p: float = 2.0,
    dim: int | Sequence[int] = 1,
    eps: float = 1e-12,
    *,
    axis: int | Sequence[int] | None = None,
) -> Array:
    """`x` divided by its p-norm along one or more axes, or by `eps` if that is larger."""
    name = "normalize"
    x = as_floating(name, input)
    axes = distinct_axes(name, either_axis(name, dim, axis, 1), x.ndim)
    return _unit(x, number(name, "p", p), axes, number(name, "eps", eps, 0))


def _pair(name: str, x1: ArrayLike, x2: ArrayLike) -> tuple[Array, Array, Shape]:
    """Two operands of one dtype, and the shape to which they broadcast."""
    a = as_floating(name, x1, "x1")
    b = matching(name, "x2", x2, a, "x1")
    try:
        return a, b, xt.broadcast_shapes(a.shape, b.shape)
    except ValueError:
        raise ValueError(f"{name}: shapes {a.shape} and {b.shape} do not broadcast") from None


@in_float32
def _cosine(a: Array, b: Array, axis: int, eps: float) -> Array:
    return xt.vecdot(_unit(a, 2, axis, eps), _unit(b, 2, axis, eps), axis=axis)


@autocast_to_float32
def cosine_similarity(
    x1: ArrayLike, x2: ArrayLike, dim: int = 1, eps: float = 1e-8, *, axis: int | None = None
) -> Array:
    """The cosine of the angle between vectors along an axis. A norm counts as at least `eps`."""
    name = "cosine_similarity"
    a, b, shape = _pair(name, x1, x2)
    along = one_axis(name, either_axis(name, dim, axis, 1), len(shape)) - len(shape)
    # The other axes broadcast only in the product, so each vector is normalised once.
    whole = (shape[along], *[1] * (-along - 1))
    a, b = (_stretched(x, xt.broadcast_shapes(x.shape, whole)) for x in (a, b))
    return _cosine(a, b, along, number(name, "eps", eps, 0))


def _stretched(x: Array, shape: Shape) -> Array:
    return x if x.shape == shape else xt.broadcast_to(x, shape)


@in_float32
def _distance(a: Array, b: Array, p: float, eps: float, keepdims: bool) -> Array:
    return xt.linalg.vector_norm(a - b + eps, axis=-1, keepdims=keepdims, ord=p)


@autocast_to_float32
def pairwise_distance(
    x1: ArrayLike, x2: ArrayLike, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False
) -> Array:
    """The p-norm of `x1 - x2 + eps` along the last axis."""
    name = "pairwise_distance"
    a, b, shape = _pair(name, x1, x2)
    one_axis(name, -1, len(shape))
    return _distance(a, b, number(name, "p", p), number(name, "eps", eps), keepdim)


def one_hot(tensor: ArrayLike, num_classes: int = -1) -> Array:
    """For each integer, an int64 vector on a new last axis that is 1 there and elsewhere 0.

    By default the vectors are just long enough for the largest integer.
    """
    name, given = "one_hot", xt.asarray(tensor)
    classes = as_indices(name, "tensor", given, given)
    count = integer(name, "num_classes", num_classes, -1)
    if count < 0:
        if not classes.size:
            raise ValueError(f"{name}: an empty array needs num_classes")
        count = max(int(classes.max()) + 1, 0)
    if holds_anywhere(wrong := (classes < 0) | (classes >= count)):
        first = classes.reshape(-1)[xt.argmax(wrong)]
        raise IndexError(f"{name}: {first} is not one of {count} classes")
    return (classes[..., None] == xt.arange(count, device=classes.device)).astype(xt.int64)


class CosineSimilarity(Module):
    """`functional.cosine_similarity` as a module."""

    _repr_fields = "dim eps"
    dim = alias("axis")

    def __init__(self, dim: int = 1, eps: float = 1e-8, *, axis: int | None = None) -> None:
        self.axis, self.eps = either_axis("CosineSimilarity", dim, axis, 1), eps

    def forward(self, x1: ArrayLike, x2: ArrayLike) -> Array:
        return cosine_similarity(x1, x2, self.axis, self.eps)


class PairwiseDistance(Module):
    """`functional.pairwise_distance` as a module."""

    _repr_fields = "norm eps keepdim"

    def __init__(self, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False) -> None:
        self.norm, self.eps, self.keepdim = p, eps, keepdim

    def forward(self, x1: ArrayLike, x2: ArrayLike) -> Array:
        return pairwise_distance(x1, x2, self.norm, self.eps, self.keepdim)
