"""Fourier transforms. The adjoint of each is another, with the opposite normalisation."""

from collections.abc import Callable
from typing import Any

import xtensor as xt
from xtensor._namespace.common.arguments import along
from xtensor._namespace.common.types import Shape
from xtensor._namespace.standard.fft import OPPOSITE, TRANSFORMS
from xtensor._native import Array
from xtensor.autograd._derivatives import Derivatives, Forward
from xtensor.autograd._layers import composed_as, define
from xtensor.autograd._live import from_mask
from xtensor.autograd._masking import LiveOperands, MaskContext, Masking


def _transform(name: str, x: Array, n: int | None, axis: int, norm: str | None) -> Array:
    result: Array = TRANSFORMS[name](x, n=n, axis=axis, norm=norm)
    return result


def _half_spectrum(g: Array, axis: int, norm: str | None) -> Array:
    """`rfft`, with each term doubled that also stands for its mirror image."""
    result = _transform("rfft", g, None, axis, norm)
    result[along(axis, slice(1, (g.shape[axis] + 1) // 2))] *= 2
    return result


_ADJOINTS: dict[str, Callable[[Array, int, int, Any], Array]] = {
    "fft": lambda g, n, axis, norm: _transform("ifft", g, n, axis, OPPOSITE[norm]),
    "ifft": lambda g, n, axis, norm: _transform("fft", g, n, axis, OPPOSITE[norm]),
    "rfft": lambda g, n, axis, norm: _transform("ifft", g, n, axis, OPPOSITE[norm]),
    "irfft": lambda g, n, axis, norm: _half_spectrum(g, axis, OPPOSITE[norm]),
}


def _mask_lines(ctx: MaskContext) -> LiveOperands:
    return {"a": from_mask(ctx.lines(ctx.saved["axis"]))}


def _define_along_axis(name: str) -> None:
    def derivative(g: Array, shape: Shape, n: int | None, axis: int, norm: str | None) -> Array:
        found = _ADJOINTS[name](g, n or shape[axis], axis, norm)[along(axis, slice(shape[axis]))]
        # Elements that the transform cut off have no effect.
        missing = [(0, extent - own) for extent, own in zip(shape, found.shape, strict=True)]
        return found if found.shape == shape else xt.pad(found, missing)

    masking = Masking(_mask_lines, clears=False)
    define(TRANSFORMS[name], Derivatives(a=derivative, masking=masking, forward=Forward.LINEAR))


def _define_along_axes(name: str, last: str, others: str) -> None:
    def composed(x: Array, *, s: Shape | None, axes: Shape, norm: str | None) -> Array:
        lengths = [
            x.shape[axis] if n == -1 else n
            for axis, n in zip(axes, s or [None] * len(axes), strict=True)
        ]
        steps = list(zip([others] * (len(axes) - 1) + [last], lengths, axes, strict=True))
        for step, n, axis in steps if last == "irfft" else reversed(steps):
            x = _transform(step, x, n, axis, norm)
        return x

    define(TRANSFORMS[name], composed_as(composed))


for _name in _ADJOINTS:
    _define_along_axis(_name)
_define_along_axes("fftn", "fft", "fft")
_define_along_axes("ifftn", "ifft", "ifft")
_define_along_axes("rfftn", "rfft", "fft")
_define_along_axes("irfftn", "irfft", "ifft")
