"""Convolution and pooling in public functions, and the geometry of their windows."""

import math
from typing import NamedTuple

import xtensor as xt
from xtensor._native import Array
from xtensor.nn._fused.composite import widened

Pair = tuple[int, int]


class Sweep(NamedTuple):
    """How a window moves along one axis, and at how many places it stops."""

    size: int
    kernel: int
    stride: int
    padding: int
    dilation: int
    places: int


def sweeps(
    x: Array, kernel: Pair, stride: Pair, padding: Pair, dilation: Pair, ceil_mode: bool = False
) -> list[Sweep]:
    """Down and across the images `x`."""
    found = []
    for size, taps, step, pad, gap in zip(
        x.shape[-2:], kernel, stride, padding, dilation, strict=True
    ):
        room = size + 2 * pad - gap * (taps - 1) - 1
        places = (room + (step - 1) * ceil_mode) // step + 1
        if ceil_mode and (places - 1) * step >= size + pad:  # it would start in the padding
            places -= 1
        found.append(Sweep(size, taps, step, pad, gap, places))
    return found


def _taps(x: Array, axes: list[Sweep], fill: float) -> Array:
    """(..., taps, rows, columns): what each tap of the window meets at each of its places."""
    widths, cuts = [(0, 0)] * (x.ndim - 2), []
    for size, kernel, stride, padding, dilation, places in axes:
        span = (places - 1) * stride + 1
        widths.append((padding, max(0, span + dilation * (kernel - 1) - size - padding)))
        cuts.append([slice(i * dilation, i * dilation + span, stride) for i in range(kernel)])
    padded = xt.pad(x, widths, constant_values=fill)
    return xt.stack([padded[..., i, j] for i in cuts[0] for j in cuts[1]], axis=-3)


@widened
def conv2d(
    x: Array,
    weight: Array,
    bias: Array | None,
    stride: Pair,
    padding: Pair,
    dilation: Pair,
    groups: int,
) -> Array:
    filters, channels, height, width = weight.shape
    taps = _taps(x, sweeps(x, (height, width), stride, padding, dilation), 0)
    count, (rows, columns), depth = x.shape[0], taps.shape[-2:], channels * height * width
    patches = taps.reshape(count, groups, depth, rows * columns)
    y = weight.reshape(groups, filters // groups, depth) @ patches
    y = y.reshape(count, filters, rows, columns)
    return y if bias is None else y + bias[:, None, None]


def max_pool2d(
    x: Array, kernel: Pair, stride: Pair, padding: Pair, dilation: Pair, ceil_mode: bool
) -> Array:
    axes = sweeps(x, kernel, stride, padding, dilation, ceil_mode)
    taps = _taps(x, axes, -math.inf)
    # The gradient goes to the first of equal maxima, and never to the padding.
    values = taps.detach()
    inside = _taps(xt.ones(x.shape[-2:], dtype=xt.bool, device=x.device), axes, False)
    best = ((values == xt.max(values, axis=-3, keepdims=True)) & inside) | xt.isnan(values)
    return xt.take_along_axis(taps, xt.argmax(best, axis=-3, keepdims=True), axis=-3)[..., 0, :, :]


def _window_counts(axis: Sweep, count_include_pad: bool) -> list[int]:
    """How many pixels the window at each place counts."""
    counts = []
    for first in range(-axis.padding, axis.places * axis.stride - axis.padding, axis.stride):
        last = min(first + axis.kernel, axis.size + axis.padding)
        counts.append(last - first if count_include_pad else min(last, axis.size) - max(first, 0))
    return counts


def _adaptive_bounds(size: int, places: int) -> list[tuple[int, int]]:
    return [(i * size // places, -(-(i + 1) * size // places)) for i in range(places)]


@widened
def avg_pool2d(
    x: Array,
    kernel: Pair,
    stride: Pair,
    padding: Pair,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor: int | None,
) -> Array:
    axes = sweeps(x, kernel, stride, padding, (1, 1), ceil_mode)
    means, taps = xt.mean(_taps(x, axes, 0), axis=-3), kernel[0] * kernel[1]
    if divisor is not None:
        return means * (taps / divisor)
    rows, columns = (
        xt.asarray(_window_counts(axis, count_include_pad), dtype=x.dtype, device=x.device)
        for axis in axes
    )
    return means * (taps / (rows[:, None] * columns))


@widened
def adaptive_avg_pool2d(x: Array, size: Pair) -> Array:
    for places in reversed(size):
        bounds = _adaptive_bounds(x.shape[-1], places)
        means = [xt.mean(x[..., a:b], axis=-1, keepdims=True) for a, b in bounds]
        x = (xt.concat(means, axis=-1) if means else x[..., :0]).mT
    return x
