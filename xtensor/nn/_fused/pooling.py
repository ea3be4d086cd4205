"""The maximum or the average of each window, over the last two axes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import xtensor as xt
from xtensor._core.fused import empty_like, fused_op
from xtensor._namespace.common.dtypes import widened
from xtensor._namespace.common.types import Shape
from xtensor._native import Array
from xtensor.autograd._batch_rules import on_leading_axis
from xtensor.autograd._batching import define_batching
from xtensor.autograd._derivatives import Forward, KernelDerivatives
from xtensor.autograd._layers import define
from xtensor.autograd._masking import ACTIVATION, MOVEMENT
from xtensor.nn._fused.backward import pull_back
from xtensor.nn._fused.sweeps import Sweep, fits_kernels, sweeps, taps_of


class Windows(NamedTuple):
    """Those of average pooling along one axis, as `_ops/windows.h` describes them."""

    size: int
    places: int
    step: int
    reach: int
    scale: int = 1
    padding: int = 0
    counts_padding: bool = False
    divisor: int = 0

    def at(self, place: int) -> tuple[int, int, int]:
        """The bounds of a window's pixels, and this axis's factor of its divisor."""
        start = place * self.step // self.scale - self.padding
        stop = (place * self.step + self.reach) // self.scale - self.padding
        first, last = max(start, 0), min(stop, self.size)
        padded = min(stop, self.size + self.padding) - start
        return first, last, self.divisor or (padded if self.counts_padding else last - first)


def _pool_results(x: Array, down: Sweep | Windows, across: Sweep | Windows) -> dict[str, Array]:
    return {"y": empty_like(x, (*x.shape[:-2], down.places, across.places))}


def _backward_results(
    g: Array, *others: Array, down: Sweep | Windows, across: Sweep | Windows
) -> dict[str, Array]:
    return {"dx": empty_like(g, (*g.shape[:-2], down.size, across.size))}


def max_pool_results(x: Array, down: Sweep | Windows, across: Sweep | Windows) -> dict[str, Array]:
    results = _pool_results(x, down, across)
    return results | {"sources": xt.empty(results["y"].shape, dtype=xt.int32, device=x.device)}


def _supports_maximum(x: Array, down: Sweep, across: Sweep) -> bool:
    return fits_kernels(down, across) and down.size * across.size < 2**31  # `sources` has 32 bits


def best_taps(taps: Array, down: Sweep, across: Sweep) -> Array:
    """Which of `taps_of` is the maximum: the first of equal ones, and never the padding."""
    image = xt.ones((down.size, across.size), dtype=xt.bool, device=taps.device)
    best = (taps == xt.max(taps, axis=-3, keepdims=True)) & taps_of(image, down, across, False)
    return xt.argmax(best | xt.isnan(taps), axis=-3, keepdims=True)


@fused_op(allocate=max_pool_results, notes=("sources",), supports=_supports_maximum)
def max_pool2d(x: Array, *, down: Sweep, across: Sweep) -> Array:
    """The kernel notes the pixel of its image that each maximum came from, or -1."""
    taps = taps_of(x, down, across, -math.inf)
    return xt.take_along_axis(taps, best_taps(taps.detach(), down, across), axis=-3)[..., 0, :, :]


@fused_op(outputs=("dx",), allocate=_backward_results)
def max_pool2d_backward(
    g: Array, sources: Array, *, down: Sweep | Windows, across: Sweep | Windows
) -> Array:
    images, pixels = math.prod(g.shape[:-2]), down.size * across.size
    starts = xt.arange(0, images * pixels, pixels, device=g.device)[:, None]
    places = xt.maximum(sources.reshape(images, -1), 0) + starts
    zeros = xt.zeros(images * pixels, dtype=g.dtype, device=g.device)
    terms = xt.where(sources < 0, 0, g)
    sums = xt.scatter_reduce(zeros, places.reshape(-1), terms.reshape(-1), "sum")
    return sums.reshape(*g.shape[:-2], down.size, across.size)


@fused_op(allocate=_pool_results, supports=lambda x, down, across: down.places * across.places > 0)
def avg_pool2d(x: Array, *, down: Windows, across: Windows) -> Array:
    for axis in across, down:
        windows = map(axis.at, range(axis.places))
        # A mean, where a sum might overflow.
        means = [
            xt.mean(x[..., a:b], axis=-1, keepdims=True) * ((b - a) / n) for a, b, n in windows
        ]
        x = (xt.concat(means, axis=-1) if means else x[..., :0]).mT
    return x


@fused_op(outputs=("dx",), allocate=_backward_results)
def avg_pool2d_backward(g: Array, *, down: Windows, across: Windows) -> Array:
    anywhere = xt.zeros((*g.shape[:-2], down.size, across.size), dtype=g.dtype, device=g.device)
    return pull_back(lambda x: avg_pool2d.composite(x, down=down, across=across), g, anywhere)[0]


BY_SOURCES = KernelDerivatives(
    x=lambda g, sources, down, across: max_pool2d_backward(g, sources, down=down, across=across),
    masking=ACTIVATION,
)
define(max_pool2d, BY_SOURCES)
# Each of these linear maps is the other's derivative.
define(
    avg_pool2d,
    KernelDerivatives(
        x=lambda g, down, across: avg_pool2d_backward(g, down=down, across=across),
        masking=MOVEMENT,
        forward=Forward.LINEAR,
    ),
)
define(
    avg_pool2d_backward,
    KernelDerivatives(
        g=lambda g, down, across: avg_pool2d(g, down=down, across=across), forward=Forward.LINEAR
    ),
)
for _op in max_pool2d, max_pool2d_backward, avg_pool2d, avg_pool2d_backward:
    define_batching(_op, on_leading_axis)


def _averaged(x: Array, axes: Sequence[Windows]) -> Array:
    """A signal is pooled as a row of an image. A volume is pooled by planes, and then in depth."""
    y: Array
    if len(axes) == 2:
        y = avg_pool2d(x, down=axes[0], across=axes[1])
    elif len(axes) == 1:
        y = _averaged(x, [_unpooled(x.shape[-2]), *axes])
    else:
        planes = _averaged(x.astype(widened(x.dtype), copy=False), axes[1:])
        *front, depth, rows, columns = planes.shape
        y = planes.reshape(*front, depth, rows * columns)
        y = _averaged(y, [axes[0], _unpooled(rows * columns)])
        y = y.reshape(*front, axes[0].places, rows, columns).astype(x.dtype, copy=False)
    return y


def _unpooled(size: int) -> Windows:
    return Windows(size, size, step=1, reach=1)


def averages(
    x: Array,
    kernel: Shape,
    stride: Shape,
    padding: Shape,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor: int | None,
) -> Array:
    rank = len(kernel)
    axes = sweeps(x, kernel, stride, padding, (1,) * rank, ceil_mode)
    divisors = [0] * rank if divisor is None else [1] * (rank - 1) + [divisor]
    windows = [
        Windows(
            s.size,
            s.places,
            step=s.stride,
            reach=s.taps,
            padding=s.padding,
            counts_padding=count_include_pad,
            divisor=own,
        )
        for s, own in zip(axes, divisors, strict=True)
    ]
    return _averaged(x, windows)


def adaptive_windows(x: Array, size: Shape) -> list[Windows]:
    axes = zip(x.shape[-len(size) :], size, strict=True)
    return [Windows(n, m, step=n, reach=n + m - 1, scale=m) for n, m in axes]


def adaptive_averages(x: Array, size: Shape) -> Array:
    if max(size) == 1:
        return xt.mean(x, axis=tuple(range(-len(size), 0)), keepdims=True)
    return _averaged(x, adaptive_windows(x, size))
