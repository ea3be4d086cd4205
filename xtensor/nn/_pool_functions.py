"""Pooling of the last 1 to 3 axes, which follow the channels and, if there is one, the batch."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

from xtensor._namespace.common.limits import ARRAY_BYTES, require_memory
from xtensor._namespace.common.types import ArrayLike, Shape
from xtensor._native import Array
from xtensor.nn._checks import as_floating, integer, per_axis
from xtensor.nn._convolution import as_batch
from xtensor.nn._fused import max_pooling, pooling

Extents: TypeAlias = int | Sequence[int]
OutputSize: TypeAlias = int | Sequence[int | None]
# The maxima, or with `return_indices` a pair. A union with the tuple would make every caller check.
Maxima: TypeAlias = Array | Any


def _input(name: str, rank: int, input: ArrayLike) -> Array:
    x = as_floating(name, input)
    as_batch(name, x, rank)  # for its check: the ops take any leading axes
    return x


def _windows(
    name: str,
    sizes: Shape,
    kernel: Extents,
    stride: Extents | None,
    padding: Extents,
    dilation: Shape,
    ceil: bool,
) -> tuple[Shape, Shape, Shape]:
    """The kernel, stride and padding, once it is sure that they give at least one window."""
    kernel = per_axis(name, "kernel_size", kernel, len(sizes))
    stride = kernel if stride is None else per_axis(name, "stride", stride, len(sizes))
    padding = per_axis(name, "padding", padding, len(sizes), 0)
    if math.prod(kernel) >= 2**31:
        raise ValueError(f"{name}: a kernel must have under 2**31 elements, not shape {kernel}")
    for size, k, s, p, d in zip(sizes, kernel, stride, padding, dilation, strict=True):
        if 2 * p > k:
            raise ValueError(f"{name}: padding {padding} is more than half of the kernel {kernel}")
        if d * (k - 1) >= size + 2 * p + (s - 1 if ceil else 0):
            raise ValueError(
                f"{name}: a kernel {kernel} with dilation {dilation} does not fit the extents "
                f"{sizes} with padding {padding}"
            )
    return kernel, stride, padding


def _max_pool(
    rank: int,
    input: ArrayLike,
    kernel: Extents,
    stride: Extents | None,
    padding: Extents,
    dilation: Extents,
    ceil_mode: bool,
    return_indices: bool,
) -> Maxima:
    name = f"max_pool{rank}d"
    x, dilation = _input(name, rank, input), per_axis(name, "dilation", dilation, rank)
    windows = _windows(name, x.shape[-rank:], kernel, stride, padding, dilation, ceil_mode)
    pool = max_pooling.maxima_and_indices if return_indices else max_pooling.maxima
    return pool(x, *windows, dilation, bool(ceil_mode))


def _avg_pool(
    rank: int,
    input: ArrayLike,
    kernel: Extents,
    stride: Extents | None,
    padding: Extents,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor: int | None = None,
) -> Array:
    name = f"avg_pool{rank}d"
    x = _input(name, rank, input)
    windows = _windows(name, x.shape[-rank:], kernel, stride, padding, (1,) * rank, ceil_mode)
    if divisor is not None:
        divisor = integer(name, "divisor_override", divisor, 1)
    return pooling.averages(x, *windows, bool(ceil_mode), bool(count_include_pad), divisor)


def _grid(name: str, sizes: Shape, given: OutputSize) -> Shape:
    if isinstance(given, Sequence) and len(given) == len(sizes):
        given = [n if m is None else m for n, m in zip(sizes, given, strict=True)]
    grid = per_axis(name, "output_size", given, len(sizes))
    require_memory(name, sum(grid), ARRAY_BYTES)  # each row and column is planned in Python
    return grid


def _adaptive_avg_pool(rank: int, input: ArrayLike, output_size: OutputSize) -> Array:
    name = f"adaptive_avg_pool{rank}d"
    x = _input(name, rank, input)
    return pooling.adaptive_averages(x, _grid(name, x.shape[-rank:], output_size))


def _adaptive_max_pool(
    rank: int, input: ArrayLike, output_size: OutputSize, return_indices: bool
) -> Maxima:
    name = f"adaptive_max_pool{rank}d"
    x = _input(name, rank, input)
    return max_pooling.adaptive_maxima(x, _grid(name, x.shape[-rank:], output_size), return_indices)


def max_pool1d(
    input: ArrayLike,
    kernel_size: Extents,
    stride: Extents | None = None,
    padding: Extents = 0,
    dilation: Extents = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Maxima:
    """Like `max_pool2d`, for (batch, channels, length)."""
    return _max_pool(1, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


def max_pool2d(
    input: ArrayLike,
    kernel_size: Extents,
    stride: Extents | None = None,
    padding: Extents = 0,
    dilation: Extents = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Maxima:
    """The largest value in each window. The stride is by default the window's size.

    With `ceil_mode`, a last window that reaches over the edge counts too. With `return_indices`
    the result is a pair, whose second says where each maximum lies in its flattened channel.
    """
    return _max_pool(2, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


def max_pool3d(
    input: ArrayLike,
    kernel_size: Extents,
    stride: Extents | None = None,
    padding: Extents = 0,
    dilation: Extents = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Maxima:
    """Like `max_pool2d`, for (batch, channels, depth, height, width)."""
    return _max_pool(3, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


def avg_pool1d(
    input: ArrayLike,
    kernel_size: Extents,
    stride: Extents | None = None,
    padding: Extents = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Array:
    """Like `avg_pool2d`, for (batch, channels, length)."""
    return _avg_pool(1, input, kernel_size, stride, padding, ceil_mode, count_include_pad)


def avg_pool2d(
    input: ArrayLike,
    kernel_size: Extents,
    stride: Extents | None = None,
    padding: Extents = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Array:
    """The mean of each window, laid out as in `max_pool2d`.

    The padding's zeros count if `count_include_pad`; `divisor_override` replaces the count.
    """
    return _avg_pool(
        2, input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
    )


def avg_pool3d(
    input: ArrayLike,
    kernel_size: Extents,
    stride: Extents | None = None,
    padding: Extents = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Array:
    """Like `avg_pool2d`, for (batch, channels, depth, height, width)."""
    return _avg_pool(
        3, input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
    )


def adaptive_avg_pool1d(input: ArrayLike, output_size: OutputSize) -> Array:
    """Like `adaptive_avg_pool2d`, for (batch, channels, length)."""
    return _adaptive_avg_pool(1, input, output_size)


def adaptive_avg_pool2d(input: ArrayLike, output_size: OutputSize) -> Array:
    """Means over windows that cut each image into a grid of this size. None keeps an extent."""
    return _adaptive_avg_pool(2, input, output_size)


def adaptive_avg_pool3d(input: ArrayLike, output_size: OutputSize) -> Array:
    """Like `adaptive_avg_pool2d`, for (batch, channels, depth, height, width)."""
    return _adaptive_avg_pool(3, input, output_size)


def adaptive_max_pool1d(
    input: ArrayLike, output_size: OutputSize, return_indices: bool = False
) -> Maxima:
    """Like `adaptive_max_pool2d`, for (batch, channels, length)."""
    return _adaptive_max_pool(1, input, output_size, return_indices)


def adaptive_max_pool2d(
    input: ArrayLike, output_size: OutputSize, return_indices: bool = False
) -> Maxima:
    """Maxima over the windows of `adaptive_avg_pool2d`, with indices as in `max_pool2d`."""
    return _adaptive_max_pool(2, input, output_size, return_indices)


def adaptive_max_pool3d(
    input: ArrayLike, output_size: OutputSize, return_indices: bool = False
) -> Maxima:
    """Like `adaptive_max_pool2d`, for (batch, channels, depth, height, width)."""
    return _adaptive_max_pool(3, input, output_size, return_indices)
