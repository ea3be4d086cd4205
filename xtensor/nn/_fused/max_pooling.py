"""Max pooling of 1 to 3 axes, adaptive or not, and its indices, all from the op for images."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

import xtensor as xt
from xtensor import _native
from xtensor._core.fused import fused_op
from xtensor._namespace.common.types import Shape
from xtensor._native import Array
from xtensor.autograd._batch_rules import on_leading_axis
from xtensor.autograd._batching import define_batching
from xtensor.autograd._layers import define
from xtensor.nn._fused.pooling import (
    BY_SOURCES,
    Windows,
    adaptive_windows,
    best_taps,
    max_pool2d,
    max_pool_results,
)
from xtensor.nn._fused.resampling import Table, resample
from xtensor.nn._fused.sweeps import Sweep, sweeps, taps_of


def _blocks(size: int, taps: int) -> Sweep:
    """Windows that lie side by side."""
    return Sweep(size, taps, stride=taps, padding=0, dilation=1, places=size // taps)


def _merged(x: Array, count: int) -> Array:
    """With so many last axes as one."""
    return x.reshape(*x.shape[:-count], math.prod(x.shape[-count:]))


def _numbers(shape: Shape, like: Array) -> Array:
    return xt.arange(math.prod(shape), device=like.device).reshape(shape)


def _of_images(x: Array, down: Sweep, across: Sweep, indexed: bool) -> tuple[Array, Array | None]:
    y, sources = max_pool2d(x, down=down, across=across)
    if not indexed:
        return y, None
    if sources is None:  # no kernel ran
        best = best_taps(taps_of(x.detach(), down, across, -math.inf), down, across)
        numbers = taps_of(_numbers(x.shape[-2:], x), down, across, -1)
        numbers = xt.broadcast_to(numbers, (*x.shape[:-2], *numbers.shape))
        sources = _native.take_along_axis(numbers, best, axis=-3, trusted=True)[..., 0, :, :]
    return y, sources.astype(xt.int64)


def _pooled(x: Array, axes: Sequence[Sweep], indexed: bool) -> tuple[Array, Array | None]:
    """The maxima, and if `indexed` where each first occurs, or -1 for a window of only padding."""
    if all(s.taps == s.size and s.places == s.dilation == 1 and not s.padding for s in axes):
        # The kernel gives each window one lane, which suits many small windows only.
        lines = _merged(x, len(axes))
        best = xt.argmax(lines.detach(), axis=-1, keepdims=True)
        y = _native.take_along_axis(lines, best, axis=-1, trusted=True)
        spread = (..., *[None] * (len(axes) - 1))
        return y[spread], best[spread]
    if len(axes) == 2:
        return _of_images(x, axes[0], axes[1], indexed)
    if len(axes) == 1:
        y, found = _of_images(x[..., None, :], _blocks(1, 1), axes[0], indexed)
        return y[..., 0, :], None if found is None else found[..., 0, :]
    # Planes before depth, so that of equal maxima the first in memory wins.
    deep, down, across = axes
    planes, in_plane = _of_images(x, down, across, indexed)
    places = down.places * across.places
    y, found = _of_images(_merged(planes, 2), deep, _blocks(places, 1), indexed)
    shape = (*y.shape[:-1], down.places, across.places)
    if found is None or in_plane is None:
        return y.reshape(shape), None
    found = _merged(found, 2)
    pixel = _native.take_along_axis(
        _merged(in_plane, 3), xt.maximum(found, 0), axis=-1, trusted=True
    )
    indices = found // places * (down.size * across.size) + pixel
    return y.reshape(shape), xt.where((found < 0) | (pixel < 0), -1, indices).reshape(shape)


def _with_indices(x: Array, axes: Sequence[Sweep]) -> tuple[Array, Array]:
    y, first = _pooled(x, axes, indexed=True)
    assert first is not None
    # Of several NaNs, PyTorch names the last. That is the maximum of their indices.
    numbers = _numbers(x.shape[-len(axes) :], x)
    numbers = numbers.astype(xt.float32 if numbers.size <= 2**24 else xt.float64)
    last, _ = _pooled(xt.where(xt.isnan(x), numbers, -1), axes, indexed=False)
    return y, xt.maximum(first, xt.maximum(last, -1).astype(xt.int64))


def maxima(
    x: Array, kernel: Shape, stride: Shape, padding: Shape, dilation: Shape, ceil_mode: bool
) -> Array:
    axes = sweeps(x, kernel, stride, padding, dilation, ceil_mode)
    return _pooled(x, axes, indexed=False)[0]


def maxima_and_indices(
    x: Array, kernel: Shape, stride: Shape, padding: Shape, dilation: Shape, ceil_mode: bool
) -> tuple[Array, Array]:
    return _with_indices(x, sweeps(x, kernel, stride, padding, dilation, ceil_mode))


class _SideBySide(NamedTuple):
    """Adaptive windows, laid out one after another. The shorter ones repeat their last pixel."""

    size: int
    windows: int

    @property
    def places(self) -> int:
        size, windows = self
        longest = (size + 2 * windows - math.gcd(size, windows) - 1) // windows
        return windows * longest

    def taps(self) -> tuple[Table, Table]:
        size, windows = self
        starts = np.arange(windows)[:, None] * size
        pixels = starts // windows + np.arange(self.places // windows)
        pixels = np.minimum(pixels, (starts + size - 1) // windows).reshape(-1, 1)
        return pixels, np.ones(pixels.shape)


def _evened(x: Array, grid: Shape) -> Array:
    for axis in range(-1, -len(grid) - 1, -1):
        if x.shape[axis] % grid[axis]:
            x = resample(x, axis=axis, how=_SideBySide(x.shape[axis], grid[axis]))
    return x


def _as_blocks(x: Array, grid: Shape) -> tuple[Array, list[Sweep]]:
    even = _evened(x, grid)
    sizes = zip(even.shape[-len(grid) :], grid, strict=True)
    return even, [_blocks(n, n // places) for n, places in sizes]


@fused_op(
    allocate=max_pool_results,
    notes=("sources",),
    supports=lambda x, down, across: down.size * across.size < 2**31,
    exact=True,
)
def adaptive_max_pool2d(x: Array, *, down: Windows, across: Windows) -> Array:
    """The kernel reads uneven windows where they lie, and notes what that of `max_pool2d` does."""
    return _pooled(*_as_blocks(x, (down.places, across.places)), indexed=False)[0]


define(adaptive_max_pool2d, BY_SOURCES)
define_batching(adaptive_max_pool2d, on_leading_axis)


def adaptive_maxima(x: Array, grid: Shape, indexed: bool) -> Array | tuple[Array, Array]:
    rank = len(grid)
    if rank == 2 and not indexed and (x.shape[-2] % grid[0] or x.shape[-1] % grid[1]):
        down, across = adaptive_windows(x, grid)
        pooled: Array = adaptive_max_pool2d(x, down=down, across=across)[0]
        return pooled
    even, axes = _as_blocks(x, grid)
    if not indexed:
        return _pooled(even, axes, indexed=False)[0]
    y, indices = _with_indices(even, axes)
    if even is not x:
        numbers = _evened(_numbers(x.shape[-rank:], x), grid).reshape(-1)
        indices = _native.gather(numbers, indices, axis=0, trusted=True)
    return y, indices
