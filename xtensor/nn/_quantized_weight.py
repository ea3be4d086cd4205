"""A matrix of weights in int8, and the rounding that makes one."""

from collections.abc import Iterator
from typing import Any, NoReturn

import xtensor as xt
from xtensor._namespace.common.dtypes import widened
from xtensor._namespace.common.types import ArrayLike, DType, Shape
from xtensor._native import Array
from xtensor.nn._autocast import is_autocast
from xtensor.nn._checks import as_floating, layer_input
from xtensor.nn._module import Module

_LARGEST = 127
_BLOCK_ITEMS = 2**18  # are rounded at a time
_TRIED_SCALES, _SCALE_STEP = 64, 1 / 512  # so a scale is at most an eighth above the least
_WATCHED_COLUMNS = 8
_SAMPLED_ROWS = 256
_ADVICE = (
    "F.linear and F.embedding take it as it is. For other uses call its dequantize(), or leave "
    "the layer out with quantize(model, exclude=...)"
)


class QuantizedWeight(Module):
    """A frozen matrix as int8 `values`, and a `scale` for each row in float32 or more.

    `quantize` puts one in the place of a layer's weight. `linear` and `embedding` read it as it is
    stored, and compute in its `dtype`, which is at first that of the given matrix.
    """

    values: Array
    scale: Array
    float_type: Array  # a zero, by which `dtype` follows `to` and checkpoints
    _float32_buffers = ("scale",)
    _repr_fields = "shape dtype"

    def __init__(self, weight: ArrayLike) -> None:
        matrix = as_floating("QuantizedWeight", weight, "weight").detach()
        if matrix.ndim != 2:
            raise ValueError(f"QuantizedWeight: needs a matrix, not the shape {matrix.shape}")
        peak = finite_peak("QuantizedWeight", "weight", matrix)
        for name, shape, dtype in (
            ("values", matrix.shape, xt.int8),
            ("scale", matrix.shape[:1], widened(matrix.dtype)),
            ("float_type", (), matrix.dtype),
        ):
            self.register_buffer(name, xt.zeros(shape, dtype=dtype, device=matrix.device))
        if peak:  # zeros that wait for a checkpoint stay untouched, and so take no memory
            for place, values, scale in _rounded_blocks(matrix, peak):
                self.values[place], self.scale[place] = values, scale

    @property
    def shape(self) -> Shape:
        """That of the matrix."""
        return self.values.shape

    @property
    def dtype(self) -> DType:
        """The floating dtype that the matrix stands for."""
        return self.float_type.dtype

    @property
    def device(self) -> xt.Device:
        """Where the matrix is."""
        return self.values.device

    def dequantize(self) -> Array:
        """The matrix in `dtype`, as a new array."""
        return self._scaled(self.values, self.scale)

    def _input(self, name: str, x: ArrayLike) -> Array:
        """An input in `dtype`, or in the one that `autocast` has chosen: int8 serves for any."""
        like = self.float_type
        if is_autocast(x) and x.dtype != like.dtype and is_autocast(like):
            like = like.astype(x.dtype)
        return layer_input(name, x, like)

    def _take(self, positions: Array) -> Array:
        return self._scaled(xt.take(self.values, positions, axis=0), xt.take(self.scale, positions))

    def _scaled(self, values: Array, scale: Array) -> Array:
        return (values * scale[..., None]).astype(self.dtype, copy=False)

    def __array__(self, *args: Any, **options: Any) -> NoReturn:
        raise TypeError(f"QuantizedWeight: this is no array. {_ADVICE}")

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"QuantizedWeight: there is no attribute {name!r}. {_ADVICE}")


def finite_peak(name: str, what: str, matrix: Array) -> float:
    """The largest magnitude, or a ValueError if that is not finite."""
    if not matrix.size:
        return 0.0
    peak = xt.maximum(xt.max(matrix), -xt.min(matrix))
    if not xt.isfinite(peak):
        raise ValueError(f"{name}: {what} holds NaN or infinity, which int8 cannot")
    return float(peak)


def _importance(matrix: Array, peak: float) -> Array:
    """How much a squared error counts in each column: less, the more the rows differ there.

    Where all rows nearly agree, training has used small differences, and so the inputs are large.
    GPT-2's embedding has a few such columns, which make most of the error of its logits.
    """
    sample = matrix[:: -(-len(matrix) // _SAMPLED_ROWS)].astype(widened(matrix.dtype)) / peak
    rounding_variance = _LARGEST**-2 / 12
    typical_peak = xt.maximum(xt.mean(xt.max(abs(sample), axis=1)), 1 / _LARGEST)
    return 1 / (xt.var(sample, axis=0) + rounding_variance * typical_peak**2)


def _rounded_blocks(matrix: Array, peak: float) -> Iterator[tuple[slice, Array, Array]]:
    """Some rows at a time: their place, their whole numbers and their scales.

    The least scale that holds a row is its peak over 127. A slightly larger one may hit the most
    important columns better, so each row takes the one with the least expected weighted error.
    """
    importance = _importance(matrix, peak)
    order = xt.argsort(importance, descending=True)
    watched = order[:_WATCHED_COLUMNS]
    unwatched_error = xt.sum(importance[order[_WATCHED_COLUMNS:]]) / 12
    stretch = 1 + _SCALE_STEP * xt.arange(
        _TRIED_SCALES, dtype=importance.dtype, device=order.device
    )
    if peak > xt.finfo(matrix.dtype).max / 2:  # rounding up would take a weight out of range
        stretch = stretch[:1] - 2 * xt.finfo(stretch.dtype).eps
    height = max(_BLOCK_ITEMS // max(matrix.shape[1], len(stretch) * len(watched)), 1)
    for first in range(0, len(matrix), height):
        place = slice(first, first + height)
        rows = matrix[place].astype(importance.dtype, copy=False)
        peaks = xt.max(abs(rows), axis=1, keepdims=True)
        steps = rows / xt.where(peaks == 0, 1, peaks) * _LARGEST
        trials = steps[:, watched, None] / stretch
        errors = importance[watched] @ xt.square(trials - xt.round(trials)) + unwatched_error
        best = stretch[xt.argmin(errors * stretch**2, axis=1)]
        yield place, xt.round(steps / best[:, None]).astype(xt.int8), peaks[:, 0] / _LARGEST * best
