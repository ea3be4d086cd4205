"""Convolutions under the transforms. Each of the two is the gradient of the other's input."""

from collections.abc import Sequence
from typing import Any

import xtensor as xt
from xtensor._native import Array
from xtensor.autograd._batching import Batching, define_batching
from xtensor.autograd._derivatives import Derivatives, Forward, Half, Joint, KernelDerivatives
from xtensor.autograd._layers import define
from xtensor.autograd._live import from_mask
from xtensor.autograd._masking import LiveOperands, MaskContext, Masking
from xtensor.nn._fused.convolution import axes_of, conv, conv_transpose, conv_weight_backward
from xtensor.nn._fused.sweeps import Sweep


def _gradients(transpose: Any) -> Joint:
    def backward(
        g: Array,
        x: Array,
        weight: Array,
        deep: Sweep,
        down: Sweep,
        across: Sweep,
        groups: int,
        wanted: Sequence[bool],
    ) -> Sequence[Array | None]:
        dense = xt.ascontiguousarray(g)
        options = {"deep": deep, "down": down, "across": across, "groups": groups}
        at_places, at_pixels = (x, dense) if transpose is conv else (dense, x)
        by_weight = conv_weight_backward(at_places, at_pixels, **options) if wanted[1] else None
        by_bias = xt.sum(g, axis=(0, *range(2, g.ndim))) if wanted[2] else None
        return transpose(dense, weight, None, **options) if wanted[0] else None, by_weight, by_bias

    return Joint(("x", "weight", "bias"), backward)


def _masking(transpose: Any) -> Masking:
    """A point of `x` is live, in all its channels, if a result that it adds to is in any."""

    def live(ctx: MaskContext) -> LiveOperands:
        if (mask := ctx.lines(1)) is None:
            return {}
        sweeps = {name: ctx.saved[name] for name in ("deep", "down", "across")}
        results = xt.broadcast_to(mask, (mask.shape[0], 1, *ctx.shape[2:])).astype(xt.float32)
        kernel = [axis.taps for axis in axes_of(results, **sweeps)]
        taps = xt.ones((1, 1, *kernel), dtype=xt.float32, device=mask.device)
        points = transpose(results, taps, None, groups=1, **sweeps) > 0
        ctx.clear("x", points)
        return {"x": from_mask(points)}

    return Masking(live, by_lines=True)


define(
    conv,
    KernelDerivatives(
        _gradients(conv_transpose),
        masking=_masking(conv_transpose),
        forward=Forward.BILINEAR,
    ),
)
define(
    conv_transpose,
    Derivatives(
        _gradients(conv),
        half=Half.NATIVE,
        masking=_masking(conv),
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
    if layer.find(x) is not None or groups > 1 or op is conv_transpose:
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


define_batching(conv, _on_batch)
define_batching(conv_transpose, _on_batch)
define_batching(conv_weight_backward, _weight_backward_on_batch)
