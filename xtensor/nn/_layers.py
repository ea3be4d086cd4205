"""Linear maps, embeddings, dropout and changes of shape."""

import math
from collections.abc import Sequence
from typing import Any, Self

import xtensor as xt
from xtensor._namespace.common.arguments import integers, one_axis
from xtensor._namespace.common.conditions import holds_anywhere
from xtensor._namespace.common.types import ArrayLike, DeviceLike, DTypeLike, Shape
from xtensor._native import Array
from xtensor.nn._activations import write_if_inplace
from xtensor.nn._autocast import autocast_to_half
from xtensor.nn._axes import alias, either_axis
from xtensor.nn._checks import (
    as_floating,
    as_indices,
    integer,
    layer_input,
    matching,
    number,
    optional_operand,
)
from xtensor.nn._fused import activations
from xtensor.nn._fused.linear import linear as fused_linear
from xtensor.nn._fused.linear import quantized_linear
from xtensor.nn._module import Module
from xtensor.nn._parameter import Parameter, fill, fill_by_fan_in, fill_normal, new_parameter
from xtensor.nn._quantized_weight import QuantizedWeight


@autocast_to_half
def linear(
    input: ArrayLike, weight: ArrayLike | QuantizedWeight, bias: ArrayLike | None = None
) -> Array:
    """`input @ weight.T + bias`, for an input (..., in), a weight (out, in) and a bias (out,)."""
    if isinstance(weight, QuantizedWeight):
        x, w = weight._input("linear", input), weight.values
    else:
        x = layer_input("linear", input, weight)
        w = matching("linear", "weight", weight, x)
    shape = w.shape
    if len(shape) != 2 or x.shape[-1:] != shape[1:]:
        raise ValueError(
            f"linear: needs an input (..., in) and a weight (out, in), not {x.shape} and {shape}"
        )
    b = optional_operand("linear", "bias", bias, x, shape[:1])
    if isinstance(weight, QuantizedWeight):
        return quantized_linear(x, w, weight.scale, b)
    return fused_linear(x, w, b)


class Linear(Module):
    """An affine map of the last axis. It starts uniform within `±in_features ** -0.5`."""

    _repr_fields = "in_features out_features bias"

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: DeviceLike | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        self.in_features = integer("Linear", "in_features", in_features)
        self.out_features = integer("Linear", "out_features", out_features)
        self.weight = new_parameter("Linear", (out_features, in_features), device, dtype)
        self.bias = new_parameter("Linear", (out_features,), device, dtype) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw new starting values."""
        fill_by_fan_in(self.weight, self.bias)

    def forward(self, input: ArrayLike) -> Array:
        return linear(input, self.weight, self.bias)


def _padding_row(name: str, padding_idx: int | None, rows: int) -> int | None:
    if padding_idx is None:
        return None
    if integer(name, "padding_idx", padding_idx, -rows) >= rows:
        raise ValueError(f"{name}: padding_idx {padding_idx} is not one of {rows} rows")
    return int(padding_idx) % rows


def _table(name: str, weight: ArrayLike) -> Array:
    table = as_floating(name, weight, "weight")
    if table.ndim != 2:
        raise ValueError(f"{name}: weight must be a matrix, but has shape {table.shape}")
    return table


def embedding(
    input: ArrayLike, weight: ArrayLike | QuantizedWeight, padding_idx: int | None = None
) -> Array:
    """The row of `weight` for each integer in `input`. The row `padding_idx` gets no gradient."""
    table = weight.values if isinstance(weight, QuantizedWeight) else _table("embedding", weight)
    positions = as_indices("embedding", "input", input, table, "the layer")
    padding = _padding_row("embedding", padding_idx, len(table))
    if positions.size and holds_anywhere((least := positions.min()) < 0):
        raise IndexError(f"embedding: index {least} is negative")
    if isinstance(weight, QuantizedWeight):
        return weight._take(positions)
    rows = xt.take(table, positions, axis=0)
    if padding is None or not rows.requires_grad:
        return rows
    return xt.where((positions == padding)[..., None], rows.detach(), rows)


class Embedding(Module):
    """A table of vectors, looked up by integers.

    It starts standard normal, but for the row `padding_idx`, which is zero and is not trained.
    """

    _repr_fields = "num_embeddings embedding_dim padding_idx"

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        *,
        device: DeviceLike | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        self.num_embeddings = integer("Embedding", "num_embeddings", num_embeddings)
        self.embedding_dim = integer("Embedding", "embedding_dim", embedding_dim)
        self.padding_idx = _padding_row("Embedding", padding_idx, num_embeddings)
        self.weight = new_parameter("Embedding", (num_embeddings, embedding_dim), device, dtype)
        self.reset_parameters()

    @classmethod
    def from_pretrained(
        cls, embeddings: ArrayLike, freeze: bool = True, padding_idx: int | None = None
    ) -> Self:
        """A table that holds a copy of a matrix, and is trained only if not `freeze`."""
        self = cls.__new__(cls)
        self.weight = Parameter(embeddings, not freeze)
        self.num_embeddings, self.embedding_dim = _table("Embedding", self.weight).shape
        self.padding_idx = _padding_row("Embedding", padding_idx, self.num_embeddings)
        return self

    def reset_parameters(self) -> None:
        """Draw new starting values."""
        fill_normal(self.weight)
        if self.padding_idx is not None:
            fill(self.weight[self.padding_idx], 0)

    def forward(self, input: ArrayLike) -> Array:
        return embedding(input, self.weight, self.padding_idx)


def dropout(
    input: ArrayLike, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Array:
    """If `training`, zero each element with probability `p`, and divide the rest by `1 - p`.

    It draws from the shared generator of `xtensor.random`.
    """
    x, p = as_floating("dropout", input), number("dropout", "p", p, 0, 1)
    return drop_at_random(x, x.shape, p, training, inplace)


def drop_at_random(x: Array, draws: Shape, p: float, training: bool, inplace: bool) -> Array:
    """`dropout` of checked arguments, by a mask of the shape `draws` that broadcasts to `x`."""
    if not training or p == 0:
        return x
    kept = xt.random.bernoulli(1 - p, draws, device=x.device)
    scale = 1 / (1 - p) if p < 1 else 0.0
    return write_if_inplace(x, activations.dropout(x, kept, scale=scale), inplace)


class Dropout(Module):
    """`functional.dropout` while the module is in training, and else nothing."""

    _repr_fields = "p"

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        self.p, self.inplace = number("Dropout", "p", p, 0, 1), inplace

    def forward(self, input: ArrayLike) -> Array:
        return dropout(input, self.p, self.training, self.inplace)


class Flatten(Module):
    """Merge the axes from `start_dim` to `end_dim`, both included, into one."""

    _repr_fields = "start_dim end_dim"
    start_dim, end_dim = alias("start_axis"), alias("end_axis")

    def __init__(
        self,
        start_dim: int = 1,
        end_dim: int = -1,
        *,
        start_axis: int | None = None,
        end_axis: int | None = None,
    ) -> None:
        self.start_axis = either_axis("Flatten", start_dim, start_axis, 1, "start_")
        self.end_axis = either_axis("Flatten", end_dim, end_axis, -1, "end_")

    def forward(self, input: ArrayLike) -> Array:
        x = xt.asarray(input)
        shape = x.shape or (1,)
        first = one_axis("Flatten", self.start_axis, len(shape))
        end = one_axis("Flatten", self.end_axis, len(shape)) + 1
        if first >= end:
            raise ValueError(f"Flatten: start_axis comes after end_axis in shape {x.shape}")
        return xt.reshape(x, (*shape[:first], math.prod(shape[first:end]), *shape[end:]))


class Unflatten(Module):
    """Split the axis `dim` into axes of these extents, of which one may be -1 for what is left."""

    _repr_fields = "dim unflattened_size"

    def __init__(self, dim: int, unflattened_size: Sequence[int]) -> None:
        self.dim, self.unflattened_size = dim, integers("Unflatten", unflattened_size)
        if min(self.unflattened_size, default=-2) < -1 or self.unflattened_size.count(-1) > 1:
            raise ValueError(
                "Unflatten: unflattened_size must be one or more extents, and at most one -1, "
                f"not {unflattened_size}"
            )

    def forward(self, input: ArrayLike) -> Array:
        x, sizes = xt.asarray(input), self.unflattened_size
        axis = one_axis("Unflatten", self.dim, x.ndim)
        # `reshape` could not work the -1 out for an empty batch.
        left = x.shape[axis] // (abs(math.prod(sizes)) or 1)
        extents = [left if size == -1 else size for size in sizes]
        if math.prod(extents) != x.shape[axis]:
            raise ValueError(f"Unflatten: axis {axis} of shape {x.shape} cannot become {sizes}")
        return xt.reshape(x, (*x.shape[:axis], *extents, *x.shape[axis + 1 :]))


class Identity(Module):
    """Returns its input. It ignores its arguments, so that it can stand for any layer."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def forward(self, input: Any) -> Any:
        return input
