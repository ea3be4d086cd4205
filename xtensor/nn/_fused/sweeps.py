"""How the windows of convolution and pooling move over images."""

import math
from functools import lru_cache
from typing import NamedTuple

import xtensor as xt
from xtensor._namespace.common.types import Shape
from xtensor._native import Array


class Sweep(NamedTuple):
    """How a window of `taps` moves along one axis, and at how many places it stops.

    With a negative padding, it starts inside the image.
    """

    size: int
    taps: int
    stride: int
    padding: int
    dilation: int
    places: int


def pointwise(size: int) -> Sweep:
    """A window of one tap that stops everywhere."""
    return Sweep(size=size, taps=1, stride=1, padding=0, dilation=1, places=size)


FLAT = pointwise(1)  # stands for an axis that an array lacks


def sweeps(
    x: Array, kernel: Shape, stride: Shape, padding: Shape, dilation: Shape, ceil_mode: bool = False
) -> list[Sweep]:
    """Along the last axes of `x`, such as down and across images."""
    axes = zip(x.shape[-len(kernel) :], kernel, stride, padding, dilation, strict=True)
    return [_sweep(*axis, ceil_mode) for axis in axes]


@lru_cache(maxsize=1024)
def _sweep(size: int, taps: int, step: int, pad: int, gap: int, ceil_mode: bool) -> Sweep:
    room = size + 2 * pad - gap * (taps - 1) - 1
    places = (room + (step - 1) * ceil_mode) // step + 1
    if ceil_mode and (places - 1) * step >= size + pad:  # it would start in the padding
        places -= 1
    return Sweep(size, taps, step, pad, gap, places)


@lru_cache(maxsize=1024)
def fits_kernels(*axes: Sweep) -> bool:
    """Whether the products that kernels form of these numbers stay within 64 bits."""
    steps = [n for axis in axes for n in (axis.stride, axis.padding, axis.dilation)]
    return max(math.prod([axis.taps for axis in axes]), *steps) < 2**31


def taps_of(x: Array, down: Sweep, across: Sweep, fill: float) -> Array:
    """(..., taps, rows, columns): what each tap of the window meets at each of its places."""
    widths, cuts = [(0, 0)] * (x.ndim - 2), []
    for size, taps, stride, padding, dilation, places in down, across:
        before, span = max(padding, 0), (places - 1) * stride + 1
        starts = [before - padding + i * dilation for i in range(taps)]
        widths.append((before, max(0, starts[-1] + span - before - size)))
        cuts.append([slice(start, start + span, stride) for start in starts])
    padded = xt.pad(x, widths, constant_values=fill)
    return xt.stack([padded[..., i, j] for i in cuts[0] for j in cuts[1]], axis=-3)
