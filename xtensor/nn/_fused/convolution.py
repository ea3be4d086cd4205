"""Convolution. The gradient of its input is more convolutions."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import xtensor as xt
from xtensor._core.fused import empty_like, fused_op
from xtensor._native import Array
from xtensor.autograd._batching import Batching, define_batching
from xtensor.autograd._derivatives import Forward, Joint, KernelDerivatives
from xtensor.autograd._layers import define
from xtensor.autograd._live import from_mask
from xtensor.autograd._masking import LiveOperands, MaskContext, Masking
from xtensor.nn._fused.sweeps import Pair, Sweep, fits_kernels, sweeps, taps_of


def _patches(x: Array, down: Sweep, across: Sweep, groups: int) -> Array:
    """im2col, with the shape (images, groups, elements of a filter, positions of the window)."""
    depth = x.shape[1] // groups * down.taps * across.taps
    taps = taps_of(x, down, across, 0)
    return taps.reshape(x.shape[0], groups, depth, down.places * across.places)


def _results(
    x: Array, weight: Array, bias: Any, down: Sweep, across: Sweep, groups: int
) -> dict[str, Array]:
    return {"y": empty_like(x, (x.shape[0], weight.shape[0], down.places, across.places))}


def _supports(x: Array, weight: Array, bias: Any, down: Sweep, across: Sweep, groups: int) -> bool:
    return weight.size > 0 and fits_kernels(down, across)


@fused_op(allocate=_results, supports=_supports)
def conv2d(
    x: Array, weight: Array, bias: Array | None, *, down: Sweep, across: Sweep, groups: int
) -> Array:
    filters, patches = weight.shape[0], _patches(x, down, across, groups)
    y = weight.reshape(groups, filters // groups, patches.shape[2]) @ patches
    y = y.reshape(x.shape[0], filters, down.places, across.places)
    return y if bias is None else y + bias[:, None, None]


def _weight_results(
    g: Array, x: Array, down: Sweep, across: Sweep, groups: int
) -> dict[str, Array]:
    return {"dweight": empty_like(x, (g.shape[1], down.taps, x.shape[1] // groups, across.taps))}


@fused_op(outputs=("dweight",), allocate=_weight_results)
def conv2d_weight_backward(g: Array, x: Array, *, down: Sweep, across: Sweep, groups: int) -> Array:
    """As (filters, window's rows, channels, window's columns), the order that kernels find."""
    images, filters = g.shape[:2]
    slopes = g.reshape(images, groups, filters // groups, down.places * across.places)
    sums = xt.sum(slopes @ _patches(x, down, across, groups).mT, axis=0)
    return xt.swapaxes(sums.reshape(filters, x.shape[1] // groups, down.taps, across.taps), 1, 2)


def _phases(axis: Sweep) -> Iterator[tuple[slice, slice, Sweep]]:
    """Pixels a stride apart meet the same taps, so their gradient is a convolution of stride 1.

    Yields such pixels, their taps from the last, and the sweep over the result's gradient.
    """
    size, taps, stride, padding, dilation, places = axis
    common = math.gcd(stride, dilation)
    step = stride // common
    for last in range(taps - 1, max(taps - 1 - step, -1), -1):
        shift, first = divmod(last * dilation - padding, stride)
        if count := len(range(first, size, stride)):
            sweep = Sweep(
                size=places,
                taps=last // step + 1,
                stride=1,
                padding=shift,
                dilation=dilation // common,
                places=count,
            )
            yield slice(first, None, stride), slice(last, None, -step), sweep


def _input_gradient(g: Array, weight: Array, down: Sweep, across: Sweep, groups: int) -> Array:
    filters, channels = weight.shape[:2]
    turned = xt.swapaxes(weight.reshape(groups, filters // groups, *weight.shape[1:]), 1, 2)

    def phase(taps: Array, down: Sweep, across: Sweep) -> Array:
        taps = taps.reshape(groups * channels, *taps.shape[2:])
        part: Array = conv2d(g, taps, None, down=down, across=across, groups=groups)
        return part

    parts = (
        ((..., rows, columns), phase(turned[..., i, j], first, second))
        for rows, i, first in _phases(down)
        for columns, j, second in _phases(across)
    )
    if down.stride == across.stride == 1:
        return next(parts)[1]
    shape = g.shape[0], groups * channels, down.size, across.size
    by_x = xt.zeros(shape, dtype=g.dtype, device=g.device)
    for key, part in parts:
        by_x[key] = part
    return by_x


def _backward(
    g: Array,
    x: Array,
    weight: Array,
    down: Sweep,
    across: Sweep,
    groups: int,
    wanted: Sequence[bool],
) -> Sequence[Array | None]:
    by_bias = xt.sum(g, axis=(0, 2, 3)) if wanted[2] else None
    g, by_weight = xt.ascontiguousarray(g), None
    if wanted[1]:
        sums = conv2d_weight_backward(g, x, down=down, across=across, groups=groups)
        by_weight = xt.swapaxes(sums, 1, 2)
    by_x = _input_gradient(g, weight, down, across, groups) if wanted[0] else None
    return by_x, by_weight, by_bias


def _mask(ctx: MaskContext) -> LiveOperands:
    """A pixel is live, in all its channels, if a window that covers it is in any."""
    if (mask := ctx.lines(1)) is None:
        return {}
    down, across = ctx.saved["down"], ctx.saved["across"]
    windows = xt.broadcast_to(mask, (mask.shape[0], 1, *ctx.shape[2:])).astype(xt.float32)
    taps = xt.ones((1, 1, down.taps, across.taps), dtype=xt.float32, device=mask.device)
    pixels = _input_gradient(windows, taps, down, across, 1) > 0
    ctx.clear("x", pixels)
    return {"x": from_mask(pixels)}


define(
    conv2d,
    KernelDerivatives(
        Joint(("x", "weight", "bias"), _backward),
        masking=Masking(_mask, by_lines=True),
        forward=Forward.BILINEAR,
    ),
)


def _as_channels(layer: Batching, x: Array) -> Array:
    """The images of all examples side by side, as groups of channels."""
    images, channels, *pixels = x.shape
    return xt.swapaxes(layer.expanded(x), 0, 1).reshape(images, layer.size * channels, *pixels)


def _on_batch(
    layer: Batching, op: Any, x: Array, weight: Array, bias: Any, *, groups: int, **sweeps: Sweep
) -> Any:
    if not layer.size:
        return op.equivalent(x, weight, bias, groups=groups, **sweeps)
    if layer.find(weight) is None and layer.find(bias) is None:
        y = op(layer.merged(x), weight, bias, groups=groups, **sweeps)
        return layer.split(y, len(x))
    if layer.find(x) is not None or groups > 1:  # else the examples only add filters
        x, groups = _as_channels(layer, x), layer.size * groups
    y = op(x, layer.merged(weight), layer.merged(bias), groups=groups, **sweeps)
    y = y.reshape(len(y), layer.size, len(weight), *y.shape[2:])
    return layer.results(xt.swapaxes(y, 0, 1))


def _weight_backward_on_batch(
    layer: Batching, op: Any, g: Array, x: Array, *, groups: int, **sweeps: Sweep
) -> Any:
    if not layer.size:
        return op.equivalent(g, x, groups=groups, **sweeps)
    if layer.find(x) is not None or groups > 1:
        x, groups = _as_channels(layer, x), layer.size * groups
    return layer.split(op(_as_channels(layer, g), x, groups=groups, **sweeps), g.shape[1])


define_batching(conv2d, _on_batch)
define_batching(conv2d_weight_backward, _weight_backward_on_batch)


def convolve(
    x: Array,
    weight: Array,
    bias: Array | None,
    stride: Pair,
    padding: Pair,
    dilation: Pair,
    groups: int,
) -> Array:
    down, across = sweeps(x, (weight.shape[2], weight.shape[3]), stride, padding, dilation)
    y: Array = conv2d(x, weight, bias, down=down, across=across, groups=groups)
    return y
