"""Convolution in one, two and three dimensions, as calls of the ops for images.

A signal is an image of one row, and a volume is a batch of images.
"""

import math

import xtensor as xt
from xtensor._namespace.common.types import Shape
from xtensor._native import Array
from xtensor.nn._fused.convolution import conv2d, conv_transpose2d
from xtensor.nn._fused.linear import linear
from xtensor.nn._fused.sweeps import Sweep, sweeps
from xtensor.nn._precision import in_float32

_ONE_ROW = Sweep(size=1, taps=1, stride=1, padding=0, dilation=1, places=1)


def _is_one_window(down: Sweep, across: Sweep, groups: int) -> bool:
    """Whether each filter meets every item of an image once, as those of a linear layer do."""
    return (
        groups == down.places == across.places == 1
        and down.padding == across.padding == 0
        and (down.taps, across.taps) == (down.size, across.size)
        and down.dilation == across.dilation == 1
    )


def _images(
    x: Array, weight: Array, bias: Array | None, down: Sweep, across: Sweep, groups: int
) -> Array:
    if _is_one_window(down, across, groups):
        depth = math.prod(weight.shape[1:])
        y = linear(x.reshape(len(x), depth), weight.reshape(len(weight), depth), bias)
        return y[..., None, None]
    found: Array = conv2d(x, weight, bias, down=down, across=across, groups=groups)
    return found


def _images_transposed(
    x: Array, weight: Array, bias: Array | None, down: Sweep, across: Sweep, groups: int
) -> Array:
    def compute(x: Array, weight: Array, bias: Array | None) -> Array:
        if _is_one_window(down, across, groups):
            y = (x[..., 0, 0] @ weight.reshape(len(weight), -1)).reshape(len(x), *weight.shape[1:])
            return y if bias is None else y + bias[:, None, None]
        found: Array = conv_transpose2d(x, weight, bias, down=down, across=across, groups=groups)
        return found

    # A GPU's kernels read half types as they are, and the CPU's do not.
    return (in_float32(compute) if x.device == "cpu" else compute)(x, weight, bias)


def _slices_met(deep: Sweep) -> list[tuple[int, slice, slice]]:
    """Each tap that meets a volume at all, with the places where it does and the slices there."""
    found = []
    for tap in range(deep.taps):
        start = tap * deep.dilation - deep.padding
        first = max(0, -(start // deep.stride))
        stop = min(deep.places, -((start - deep.size) // deep.stride))
        if first < stop:
            begin, last = start + first * deep.stride, start + (stop - 1) * deep.stride
            found.append((tap, slice(first, stop), slice(begin, last + 1, deep.stride)))
    # If there is none, empty slices still link the result to the operands.
    return found or [(0, slice(0), slice(0))]


def _volumes(
    x: Array, weight: Array, bias: Array | None, axes: list[Sweep], groups: int, transposed: bool
) -> Array:
    """The sum over the window's depth of a convolution of all the slices that a tap meets."""
    deep, down, across = axes
    if transposed:
        shape = deep.size, len(x), groups * weight.shape[1], down.size, across.size
    else:
        shape = deep.places, len(x), len(weight), down.places, across.places
    # With the depth first, neighbouring slices are a dense batch, which needs no copy.
    slices = xt.ascontiguousarray(xt.moveaxis(x, 2, 0))
    y = xt.zeros(shape, dtype=x.dtype, device=x.device)
    if bias is not None:
        y[...] = bias[:, None, None]
    for tap, places, met in _slices_met(deep):
        source, target = (places, met) if transposed else (met, places)
        given = slices[source]
        images = given.reshape(len(given) * len(x), *given.shape[2:])
        apply = _images_transposed if transposed else _images
        part = apply(images, weight[:, :, tap], None, down, across, groups)
        y[target] += part.reshape(len(given), *shape[1:])
    return xt.ascontiguousarray(xt.moveaxis(y, 0, 2))


def _stacked_volumes(
    x: Array, weight: Array, bias: Array | None, axes: list[Sweep], groups: int
) -> Array:
    """One convolution, with the slices that the window's depth meets as further channels."""
    deep, down, across = axes
    shape = len(x), deep.places, x.shape[1], deep.taps, down.size, across.size
    stack = xt.zeros(shape, dtype=x.dtype, device=x.device)
    for tap, places, met in _slices_met(deep):
        stack[:, places, :, tap] = xt.swapaxes(x[:, :, met], 1, 2)
    images = stack.reshape(len(x) * deep.places, x.shape[1] * deep.taps, *shape[4:])
    y = _images(
        images, weight.reshape(len(weight), -1, *weight.shape[3:]), bias, down, across, groups
    )
    return xt.ascontiguousarray(xt.swapaxes(y.reshape(*shape[:2], *y.shape[1:]), 1, 2))


def _along(
    x: Array, weight: Array, bias: Array | None, axes: list[Sweep], groups: int, transposed: bool
) -> Array:
    apply = _images_transposed if transposed else _images
    if len(axes) == 1:
        return apply(x[:, :, None], weight[:, :, None], bias, _ONE_ROW, axes[0], groups)[:, :, 0]
    if len(axes) == 2:
        return apply(x, weight, bias, axes[0], axes[1], groups)
    # Copying the input for each tap is cheaper than adding to the result if the input is small.
    if not transposed and (axes[0].taps <= axes[0].stride or x.shape[1] < len(weight)):
        return _stacked_volumes(x, weight, bias, axes, groups)
    return in_float32(_volumes)(x, weight, bias, axes, groups, transposed)


def convolve(
    x: Array,
    weight: Array,
    bias: Array | None,
    stride: Shape,
    padding: Shape,
    dilation: Shape,
    groups: int,
    same: bool = False,
) -> Array:
    """With `same`, the ends are padded further if that is needed to keep the size."""
    axes = sweeps(x, weight.shape[2:], stride, padding, dilation)
    if same:
        axes = [axis._replace(places=axis.size) for axis in axes]
    return _along(x, weight, bias, axes, groups, False)


def convolve_transposed(
    x: Array,
    weight: Array,
    bias: Array | None,
    stride: Shape,
    padding: Shape,
    dilation: Shape,
    groups: int,
    size: Shape,
) -> Array:
    """The result has this `size` along the axes that the window sweeps."""
    axes = [*map(Sweep, size, weight.shape[2:], stride, padding, dilation, x.shape[2:])]
    return _along(x, weight, bias, axes, groups, True)
