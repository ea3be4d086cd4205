"""Convolution, its transpose, and the gradient of their weight, as fused ops.

They take images, for which `deep` is FLAT, or volumes. Convolution goes from the pixels of the
sweeps to their places, and its transpose goes back with the same weight.
"""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import xtensor as xt
from xtensor._core.fused import empty_like, fused_op
from xtensor._native import Array
from xtensor.nn._fused.sweeps import FLAT, Sweep, fits_kernels, pointwise, taps_of


def axes_of(x: Array, deep: Sweep, down: Sweep, across: Sweep) -> tuple[Sweep, ...]:
    return (deep, down, across) if x.ndim == 5 else (down, across)


def _patches(x: Array, down: Sweep, across: Sweep, groups: int) -> Array:
    """im2col, with the shape (images, groups, elements of a filter, positions of the window)."""
    depth = x.shape[1] // groups * down.taps * across.taps
    taps = taps_of(x, down, across, 0)
    return taps.reshape(x.shape[0], groups, depth, down.places * across.places)


def _as_images(x: Array, deep: Sweep) -> Array:
    """An image for each place along volumes, whose channels are the slices that the taps meet."""
    count, channels, slices, height, width = x.shape
    taps = taps_of(
        x.reshape(count, channels, slices, height * width), deep, pointwise(height * width), 0
    )
    return xt.moveaxis(taps, 3, 1).reshape(count * deep.places, channels * deep.taps, height, width)


def _results(
    x: Array, weight: Array, bias: Any, deep: Sweep, down: Sweep, across: Sweep, groups: int
) -> dict[str, Array]:
    places = [axis.places for axis in axes_of(x, deep, down, across)]
    return {"y": empty_like(x, (len(x), len(weight), *places))}


def _fits(x: Array, other: Array, *axes: Sweep) -> bool:
    return other.size > 0 and (x.ndim == 4 or x.device == "cpu") and fits_kernels(*axes)


def _supports(
    x: Array,
    other: Array,
    bias: Any = None,
    *,
    deep: Sweep,
    down: Sweep,
    across: Sweep,
    groups: int,
) -> bool:
    """A tile of the CPU's kernels lies within one volume, so tiny ones do better as images."""
    tiny = x.ndim == 5 and len(x) > 1 and deep.places * down.places * across.places < 16
    return not tiny and _fits(x, other, deep, down, across)


@fused_op(allocate=_results, supports=_supports)
def conv(
    x: Array,
    weight: Array,
    bias: Array | None,
    *,
    deep: Sweep,
    down: Sweep,
    across: Sweep,
    groups: int,
) -> Array:
    filters, depth = len(weight), math.prod(weight.shape[1:])
    if x.ndim == 5:
        flat = weight.reshape(filters, weight.shape[1] * deep.taps, down.taps, across.taps)
        y = conv(
            _as_images(x, deep), flat, bias, deep=FLAT, down=down, across=across, groups=groups
        )
        y = y.reshape(len(x), deep.places, *y.shape[1:])
        return xt.ascontiguousarray(xt.swapaxes(y, 1, 2))
    y = weight.reshape(groups, filters // groups, depth) @ _patches(x, down, across, groups)
    y = y.reshape(len(x), filters, down.places, across.places)
    found: Array = y if bias is None else y + bias[:, None, None]
    return found


def _weight_results(
    g: Array, x: Array, deep: Sweep, down: Sweep, across: Sweep, groups: int
) -> dict[str, Array]:
    taps = [axis.taps for axis in axes_of(x, deep, down, across)]
    return {"dweight": empty_like(x, (g.shape[1], x.shape[1] // groups, *taps))}


@fused_op(outputs=("dweight",), allocate=_weight_results, supports=_supports)
def conv_weight_backward(
    g: Array, x: Array, *, deep: Sweep, down: Sweep, across: Sweep, groups: int
) -> Array:
    count, filters, channels = len(g), g.shape[1], x.shape[1] // groups
    if x.ndim == 5:
        g, x = _as_images(g, pointwise(deep.places)), _as_images(x, deep)
        sums: Array = conv_weight_backward(g, x, deep=FLAT, down=down, across=across, groups=groups)
        return sums.reshape(filters, channels, deep.taps, down.taps, across.taps)
    slopes = g.reshape(count, groups, filters // groups, down.places * across.places)
    sums = xt.sum(slopes @ _patches(x, down, across, groups).mT, axis=0)
    return sums.reshape(filters, channels, down.taps, across.taps)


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
    x: Array, weight: Array, bias: Any, deep: Sweep, down: Sweep, across: Sweep, groups: int
) -> dict[str, Array]:
    sizes = [axis.size for axis in axes_of(x, deep, down, across)]
    return {"y": empty_like(x, (len(x), groups * weight.shape[1], *sizes))}


def _supports_transposed(
    x: Array, weight: Array, bias: Any, deep: Sweep, down: Sweep, across: Sweep, groups: int
) -> bool:
    """Without strides the composite is one convolution, which is mostly the quicker way.

    It is not where turning the weight costs much beside the products, where it makes few channels
    of many, or where it multiplies many zeros around `x`.
    """
    if deep.stride == down.stride == across.stride == 1:
        places = deep.places * down.places * across.places
        small = len(x) * places < 256 or len(x) * places * weight.size < 2**18
        narrows = weight.shape[1] < 8 and len(weight) >= 16 * groups
        if not (small or narrows or 2 * places <= deep.size * down.size * across.size):
            return False
    return _fits(x, weight, deep, down, across)


@fused_op(allocate=_transposed_results, supports=_supports_transposed, exact=True)
def conv_transpose(
    x: Array,
    weight: Array,
    bias: Array | None,
    *,
    deep: Sweep,
    down: Sweep,
    across: Sweep,
    groups: int,
) -> Array:
    axes, (filters, channels) = axes_of(x, deep, down, across), weight.shape[:2]
    turned = xt.swapaxes(weight.reshape(groups, filters // groups, *weight.shape[1:]), 1, 2)

    def parts() -> Iterator[tuple[tuple[Any, ...], Array]]:
        for phase in product(*map(_phases, axes)):
            pixels, taps, sweeps = zip(*phase, strict=True)
            own = turned[(..., *taps)]
            own = own.reshape(groups * channels, *own.shape[2:])
            deep, down, across = (FLAT, *sweeps)[-3:]
            yield (
                (..., *pixels),
                conv(x, own, bias, deep=deep, down=down, across=across, groups=groups),
            )

    if deep.stride == down.stride == across.stride == 1:
        return next(parts())[1]
    shape = len(x), groups * channels, *[axis.size for axis in axes]
    y = xt.zeros(shape, dtype=x.dtype, device=x.device)
    if bias is not None:  # for the pixels that no tap meets
        y[...] = bias.reshape(-1, *[1] * len(axes))
    for key, part in parts():
        y[key] = part
    return y
