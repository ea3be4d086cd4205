"""Convolution of images and its transpose, each of which is the gradient of the other's input."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import xtensor as xt
from xtensor._core.fused import empty_like, fused_op
from xtensor._native import Array
from xtensor.autograd._batching import Batching, define_batching
from xtensor.autograd._derivatives import Derivatives, Forward, Half, Joint, KernelDerivatives
from xtensor.autograd._layers import define
from xtensor.autograd._live import from_mask
from xtensor.autograd._masking import LiveOperands, MaskContext, Masking
from xtensor.nn._fused.sweeps import Sweep, fits_kernels, taps_of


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
    return {"dweight": empty_like(x, (g.shape[1], x.shape[1] // groups, down.taps, across.taps))}


@fused_op(outputs=("dweight",), allocate=_weight_results)
def conv2d_weight_backward(g: Array, x: Array, *, down: Sweep, across: Sweep, groups: int) -> Array:
    images, filters = g.shape[:2]
    slopes = g.reshape(images, groups, filters // groups, down.places * across.places)
    sums = xt.sum(slopes @ _patches(x, down, across, groups).mT, axis=0)
    return sums.reshape(filters, x.shape[1] // groups, down.taps, across.taps)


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


def _transposed_results(
    x: Array, weight: Array, bias: Any, down: Sweep, across: Sweep, groups: int
) -> dict[str, Array]:
    return {"y": empty_like(x, (x.shape[0], groups * weight.shape[1], down.size, across.size))}


def _supports_transposed(
    x: Array, weight: Array, bias: Any, down: Sweep, across: Sweep, groups: int
) -> bool:
    """Without strides the composite is one convolution, which is quicker if it has many results.

    It also multiplies the zeros around `x`, so it loses if there are many of those.
    """
    if down.stride == across.stride == 1:
        few_channels = weight.shape[1] < 8 and weight.shape[0] >= 16 * groups
        if not few_channels and 2 * down.places * across.places > down.size * across.size:
            return False
    return _supports(x, weight, bias, down, across, groups)


@fused_op(allocate=_transposed_results, supports=_supports_transposed, exact=True)
def conv_transpose2d(
    x: Array, weight: Array, bias: Array | None, *, down: Sweep, across: Sweep, groups: int
) -> Array:
    """From the places of the sweeps to their pixels, with the weight that `conv2d` would take."""
    filters, channels = weight.shape[:2]
    turned = xt.swapaxes(weight.reshape(groups, filters // groups, *weight.shape[1:]), 1, 2)

    def phase(taps: Array, down: Sweep, across: Sweep) -> Array:
        taps = taps.reshape(groups * channels, *taps.shape[2:])
        part: Array = conv2d(x, taps, bias, down=down, across=across, groups=groups)
        return part

    parts = (
        ((..., rows, columns), phase(turned[..., i, j], first, second))
        for rows, i, first in _phases(down)
        for columns, j, second in _phases(across)
    )
    if down.stride == across.stride == 1:
        return next(parts)[1]
    shape = x.shape[0], groups * channels, down.size, across.size
    y = xt.zeros(shape, dtype=x.dtype, device=x.device)
    if bias is not None:  # for the pixels that no tap meets
        y[...] = bias[:, None, None]
    for key, part in parts:
        y[key] = part
    return y


def _parameter_gradients(
    g: Array, at_places: Array, at_pixels: Array, wanted: Sequence[bool], **options: Any
) -> tuple[Array | None, Array | None]:
    by_weight = conv2d_weight_backward(at_places, at_pixels, **options) if wanted[1] else None
    return by_weight, xt.sum(g, axis=(0, 2, 3)) if wanted[2] else None


def _backward(
    g: Array,
    x: Array,
    weight: Array,
    down: Sweep,
    across: Sweep,
    groups: int,
    wanted: Sequence[bool],
) -> Sequence[Array | None]:
    dense, options = xt.ascontiguousarray(g), {"down": down, "across": across, "groups": groups}
    by_parameters = _parameter_gradients(g, dense, x, wanted, **options)
    return conv_transpose2d(dense, weight, None, **options) if wanted[0] else None, *by_parameters


def _transposed_backward(
    g: Array,
    x: Array,
    weight: Array,
    down: Sweep,
    across: Sweep,
    groups: int,
    wanted: Sequence[bool],
) -> Sequence[Array | None]:
    dense, options = xt.ascontiguousarray(g), {"down": down, "across": across, "groups": groups}
    by_parameters = _parameter_gradients(g, x, dense, wanted, **options)
    return conv2d(dense, weight, None, **options) if wanted[0] else None, *by_parameters


def _masking(transpose: Any) -> Masking:
    """A point of `x` is live, in all its channels, if a result that it adds to is in any."""

    def live(ctx: MaskContext) -> LiveOperands:
        if (mask := ctx.lines(1)) is None:
            return {}
        down, across = ctx.saved["down"], ctx.saved["across"]
        results = xt.broadcast_to(mask, (mask.shape[0], 1, *ctx.shape[2:])).astype(xt.float32)
        taps = xt.ones((1, 1, down.taps, across.taps), dtype=xt.float32, device=mask.device)
        points = transpose(results, taps, None, down=down, across=across, groups=1) > 0
        ctx.clear("x", points)
        return {"x": from_mask(points)}

    return Masking(live, by_lines=True)


define(
    conv2d,
    KernelDerivatives(
        Joint(("x", "weight", "bias"), _backward),
        masking=_masking(conv_transpose2d),
        forward=Forward.BILINEAR,
    ),
)
define(
    conv_transpose2d,
    Derivatives(
        Joint(("x", "weight", "bias"), _transposed_backward),
        half=Half.NATIVE,
        masking=_masking(conv2d),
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
    # Otherwise the examples only add filters.
    if layer.find(x) is not None or groups > 1 or op is conv_transpose2d:
        x, groups = _as_channels(layer, x), layer.size * groups
    y = op(x, layer.merged(weight), layer.merged(bias), groups=groups, **sweeps)
    y = y.reshape(len(y), layer.size, y.shape[1] // layer.size, *y.shape[2:])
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
define_batching(conv_transpose2d, _on_batch)
define_batching(conv2d_weight_backward, _weight_backward_on_batch)
