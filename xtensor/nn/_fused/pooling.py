"""The maximum or the average of each window, over the last two axes."""

import math
from typing import NamedTuple

import xtensor as xt
from xtensor._core.fused import empty_like, fused_op
from xtensor._native import Array
from xtensor.autograd._batch_rules import on_leading_axis
from xtensor.autograd._batching import define_batching
from xtensor.autograd._derivatives import Forward, KernelDerivatives
from xtensor.autograd._layers import define
from xtensor.autograd._masking import ACTIVATION, MOVEMENT
from xtensor.nn._fused.backward import pull_back
from xtensor.nn._fused.sweeps import Pair, Sweep, fits_kernels, sweeps, taps_of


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


def _max_pool_results(x: Array, down: Sweep, across: Sweep) -> dict[str, Array]:
    results = _pool_results(x, down, across)
    return results | {"sources": xt.empty(results["y"].shape, dtype=xt.int32, device=x.device)}


def _supports_maximum(x: Array, down: Sweep, across: Sweep) -> bool:
    return fits_kernels(down, across) and down.size * across.size < 2**31  # `sources` has 32 bits


@fused_op(allocate=_max_pool_results, notes=("sources",), supports=_supports_maximum)
def max_pool2d(x: Array, *, down: Sweep, across: Sweep) -> Array:
    """The kernel notes the pixel of its image that each maximum came from, or -1."""
    taps = taps_of(x, down, across, -math.inf)
    # The gradient goes to the first of equal maxima, and never to the padding.
    values = taps.detach()
    inside = taps_of(xt.ones(x.shape[-2:], dtype=xt.bool, device=x.device), down, across, False)
    best = ((values == xt.max(values, axis=-3, keepdims=True)) & inside) | xt.isnan(values)
    return xt.take_along_axis(taps, xt.argmax(best, axis=-3, keepdims=True), axis=-3)[..., 0, :, :]


@fused_op(outputs=("dx",), allocate=_backward_results)
def max_pool2d_backward(g: Array, sources: Array, *, down: Sweep, across: Sweep) -> Array:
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


define(
    max_pool2d,
    KernelDerivatives(
        x=lambda g, sources, down, across: max_pool2d_backward(
            g, sources, down=down, across=across
        ),
        masking=ACTIVATION,
    ),
)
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


def maxima(
    x: Array, kernel: Pair, stride: Pair, padding: Pair, dilation: Pair, ceil_mode: bool
) -> Array:
    down, across = sweeps(x, kernel, stride, padding, dilation, ceil_mode)
    y: Array = max_pool2d(x, down=down, across=across)[0]
    return y


def averages(
    x: Array,
    kernel: Pair,
    stride: Pair,
    padding: Pair,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor: int | None,
) -> Array:
    axes = sweeps(x, kernel, stride, padding, (1, 1), ceil_mode)
    divisors = (0, 0) if divisor is None else (divisor, 1)
    down, across = (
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
    )
    y: Array = avg_pool2d(x, down=down, across=across)
    return y


def adaptive_averages(x: Array, size: Pair) -> Array:
    if size == (1, 1):
        return xt.mean(x, axis=(-2, -1), keepdims=True)
    axes = zip(x.shape[-2:], size, strict=True)
    down, across = (
        Windows(n, places, step=n, reach=n + places - 1, scale=places) for n, places in axes
    )
    y: Array = avg_pool2d(x, down=down, across=across)
    return y
