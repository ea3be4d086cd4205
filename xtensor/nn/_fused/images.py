"""Convolution and pooling."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import xtensor as xt
from xtensor import _native
from xtensor._namespace.common.types import Shape
from xtensor._native import Array, Primitive
from xtensor.autograd._calls import Half, define
from xtensor.autograd._live import known
from xtensor.autograd._masking import LAYER_SELECTION, MOVEMENT, Lives, Masking, Step
from xtensor.autograd._mode import recording
from xtensor.nn._fused import composite_images as composite
from xtensor.nn._fused.composite_images import Pair, Sweep, sweeps
from xtensor.nn._fused.kernels import has_kernels, like, pull_back, run, widened_on_cpu


def _suited(x: Array, axes: list[Sweep]) -> bool:
    """Whether the kernels take these windows. The limit keeps their products within 64 bits."""
    down, across = axes
    return has_kernels(x) and max(down.kernel * across.kernel, *down[2:5], *across[2:5]) < 2**31


def _correlate(
    x: Array, weight: Array, bias: Array | None, down: Sweep, across: Sweep, groups: int
) -> Array:
    filters = weight.size * groups // (x.shape[1] * down.kernel * across.kernel)
    y = like(x, (x.shape[0], filters, down.places, across.places))
    return run("conv2d", (y,), (x, weight, bias), (*_joined(down, across), groups))


def _joined(down: Sweep, across: Sweep) -> tuple[int, ...]:
    """The kernels' integers. Where each pixel is its own window, an image is one long row."""
    if all(
        s.kernel == s.stride == 1 and not s.padding and s.places == s.size for s in (down, across)
    ):
        pixels = down.size * across.size
        down, across = Sweep(1, 1, 1, 0, 1, 1), Sweep(pixels, 1, 1, 0, 1, pixels)
    return *down, *across


def _phases(axis: Sweep) -> Iterator[tuple[slice, slice, Sweep]]:
    """Pixels a stride apart meet the same taps, so their gradient is a convolution of stride 1.

    Yields such pixels, their taps from the last, and the sweep over the result's gradient.
    """
    size, kernel, stride, padding, dilation, places = axis
    common = math.gcd(stride, dilation)
    step = stride // common
    for last in range(kernel - 1, max(kernel - 1 - step, -1), -1):
        shift, first = divmod(last * dilation - padding, stride)
        if count := len(range(first, size, stride)):
            sweep = Sweep(places, last // step + 1, 1, shift, dilation // common, count)
            yield slice(first, None, stride), slice(last, None, -step), sweep


def _by_image(g: Array, weight: Array, down: Sweep, across: Sweep, groups: int) -> Array:
    filters, channels = weight.shape[:2]
    turned = xt.swapaxes(weight.reshape(groups, filters // groups, *weight.shape[1:]), 1, 2)
    parts = (
        ((..., rows, columns), _correlate(g, turned[..., i, j], None, first, second, groups))
        for rows, i, first in _phases(down)
        for columns, j, second in _phases(across)
    )
    if down.stride == across.stride == 1:
        return next(parts)[1]
    by_x = _native.full(
        (g.shape[0], groups * channels, down.size, across.size), 0, g.dtype, g.device
    )
    for key, part in parts:
        by_x[key] = part
    return by_x


def _conv2d_backward(
    g: Array,
    x: Array,
    weight: Array,
    down: Sweep,
    across: Sweep,
    groups: int,
    wanted: Sequence[object],
) -> Sequence[Array | None]:
    by_bias = xt.sum(g, axis=(0, 2, 3)) if wanted[2] else None
    if recording.get():
        options: Any = (*list(zip(down, across, strict=True))[2:5], groups)
        found = pull_back(
            lambda x, w: composite.conv2d(x, w, None, *options), g, wanted[:2], x, weight
        )
        return *found, by_bias
    g, by_weight = xt.ascontiguousarray(g), None
    if wanted[1]:
        filters, channels, height, width = weight.shape
        sums = like(x, (filters, height, channels, width))
        run("conv2d_weight_backward", (sums,), (x, g), (*_joined(down, across), groups))
        by_weight = xt.swapaxes(sums, 1, 2)
    return _by_image(g, weight, down, across, groups) if wanted[0] else None, by_weight, by_bias


def _conv2d_masking(step: Step) -> Lives:
    """A pixel is live, in all its channels, if a window that covers it is in any."""
    if (mask := step.lines(1)) is None:
        return {}
    down, across = step.saved["down"], step.saved["across"]
    windows = xt.broadcast_to(mask, (mask.shape[0], 1, *step.shape[2:])).astype(xt.float32)
    taps = xt.ones((1, 1, down.kernel, across.kernel), dtype=xt.float32, device=mask.device)
    pixels = _by_image(windows, taps, down, across, 1) > 0
    step.clear("x", pixels)
    return {"x": known(pixels)}


_conv2d = Primitive("conv2d", _correlate)
define(
    _conv2d,
    "x weight bias down across groups",
    half=Half.NATIVE,
    masking=Masking(_conv2d_masking, by_lines=True),
    x__weight__bias=_conv2d_backward,
)


@widened_on_cpu
def conv2d(
    x: Array,
    weight: Array,
    bias: Array | None,
    stride: Pair,
    padding: Pair,
    dilation: Pair,
    groups: int,
) -> Array:
    axes = sweeps(x, (weight.shape[2], weight.shape[3]), stride, padding, dilation)
    if weight.size and _suited(x, axes):
        return _conv2d(x, weight, bias, *axes, groups)
    return composite.conv2d(x, weight, bias, stride, padding, dilation, groups)


def _compute_max_pool2d(x: Array, down: Sweep, across: Sweep) -> tuple[Array, Array]:
    shape = *x.shape[:-2], down.places, across.places
    results = like(x, shape), _native.empty(shape, xt.int32, x.device)
    run("max_pool2d", results, (x,), (*down, *across))
    return results


def _max_pool2d_backward(
    g: Array, shape: Shape, down: Sweep, across: Sweep, y: Sequence[Array]
) -> Array:
    if not recording.get():
        return run("max_pool2d_backward", (like(g, shape),), (g, y[1]), (*down, *across))
    pixels = shape[-2] * shape[-1]
    sources = y[1].reshape(math.prod(shape[:-2]), -1)
    places = (
        xt.maximum(sources, 0) + xt.arange(0, math.prod(shape), pixels, device=g.device)[:, None]
    )
    zeros = _native.full(math.prod(shape), 0, g.dtype, g.device)
    values = xt.where(y[1] < 0, 0, g).reshape(-1)
    return xt.scatter_reduce(zeros, places.reshape(-1), values, "sum").reshape(shape)


_max_pool2d = Primitive("max_pool2d", _compute_max_pool2d)
define(
    _max_pool2d,
    "x down across",
    1,
    half=Half.NATIVE,
    masking=LAYER_SELECTION,
    x=_max_pool2d_backward,
)


@widened_on_cpu
def max_pool2d(
    x: Array, kernel: Pair, stride: Pair, padding: Pair, dilation: Pair, ceil_mode: bool
) -> Array:
    axes = sweeps(x, kernel, stride, padding, dilation, ceil_mode)
    if _suited(x, axes) and x.shape[-2] * x.shape[-1] < 2**31:  # pixels are numbered in 32 bits
        return _max_pool2d(x, *axes)[0]
    return composite.max_pool2d(x, kernel, stride, padding, dilation, ceil_mode)


class Windows(NamedTuple):
    """Those of average pooling along one axis, as _ops/windows.h describes them."""

    size: int
    places: int
    step: int
    reach: int
    scale: int = 1
    padding: int = 0
    counts_padding: bool = False
    divisor: int = 0


def _compute_average(x: Array, down: Windows, across: Windows) -> Array:
    y = like(x, (*x.shape[:-2], down.places, across.places))
    return run("avg_pool2d", (y,), (x,), (*down, *across))


def _compute_spread(g: Array, down: Windows, across: Windows) -> Array:
    by_x = like(g, (*g.shape[:-2], down.size, across.size))
    return run("avg_pool2d_backward", (by_x,), (g,), (*down, *across))


# Each of these linear maps is the other's derivative.
_average = Primitive("avg_pool2d", _compute_average)
_spread = Primitive("avg_pool2d_backward", _compute_spread)
define(
    _average,
    "x down across",
    half=Half.NATIVE,
    masking=MOVEMENT,
    x=lambda g, down, across: _spread(g, down, across),
)
define(_spread, "x down across", x=lambda g, down, across: _average(g, down, across))


@widened_on_cpu
def avg_pool2d(
    x: Array,
    kernel: Pair,
    stride: Pair,
    padding: Pair,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor: int | None,
) -> Array:
    if not has_kernels(x):
        return composite.avg_pool2d(
            x, kernel, stride, padding, ceil_mode, count_include_pad, divisor
        )
    axes = sweeps(x, kernel, stride, padding, (1, 1), ceil_mode)
    divisors = (0, 0) if divisor is None else (divisor, 1)
    down, across = (
        Windows(s.size, s.places, s.stride, s.kernel, 1, s.padding, count_include_pad, own)
        for s, own in zip(axes, divisors, strict=True)
    )
    return _average(x, down, across)


@widened_on_cpu
def adaptive_avg_pool2d(x: Array, size: Pair) -> Array:
    if size == (1, 1):
        return xt.mean(x, axis=(-2, -1), keepdims=True)
    if has_kernels(x) and all(size):
        axes = zip(x.shape[-2:], size, strict=True)
        return _average(x, *[Windows(n, places, n, n + places - 1, places) for n, places in axes])
    return composite.adaptive_avg_pool2d(x, size)
