"""`numpy.fft`."""

from numbers import Integral
from typing import Any

import numpy as np

from xtensor._namespace.array.conversion import convert
from xtensor._namespace.standard import fft as standard
from xtensor._namespace.standard.creation_functions import arange
from xtensor._namespace.standard.data_types import float16, float64
from xtensor._native import Array, ops
from xtensor._numpy.calls import native_in
from xtensor._numpy.casting import warn
from xtensor._numpy.operands import destination, movable, operand, weak_operands
from xtensor._numpy.results import into

__all__ = [
    "fft",
    "fft2",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "ifft",
    "ifft2",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfft2",
    "irfftn",
    "rfft",
    "rfft2",
    "rfftfreq",
    "rfftn",
]

native = native_in(np.fft)


def _delivered(name: str, result: Array, out: Any) -> Array:
    if out is None:
        return result
    if destination(out).shape != result.shape:
        raise ValueError(f"{name}: output array has wrong shape: {out.shape}, not {result.shape}")
    written: Array = into(out, result, "same_kind")
    return written


def _along_axis(name: str, a: Any, n: Any, axis: int, norm: Any, out: Any) -> Array:
    x = operand(a)
    result = getattr(standard, name)(x, n=n, axis=axis, norm=norm)
    if name in ("irfft", "hfft") and x.dtype == float16:
        result = convert(result, float16)
    return _delivered(name, result, out)


def _along_axes(name: str, a: Any, s: Any, axes: Any, norm: Any, out: Any) -> Array:
    x = operand(a)
    if s is not None:
        s = list(s)
        if axes is None:
            warn(f"{name}: `axes` should not be `None` if `s` is not `None`", DeprecationWarning)
            axes = range(-len(s), 0)
        if any(n is None for n in s):
            message = "Passing an array containing `None` values to `s` is deprecated: use -1"
            warn(message, DeprecationWarning)
            if name == "irfftn" and s[-1] is None:
                s[-1] = 2 * (x.shape[axes[-1]] - 1)
            s = [-1 if n is None else n for n in s]
    count = x.ndim if axes is None else len(axes)
    if not count and not s and "rfft" not in name:
        return x
    result = getattr(standard, name)(x, s=s, axes=axes, norm=norm)
    if name == "irfftn" and count == 1 and x.dtype == float16:
        result = convert(result, float16)
    return _delivered(name, result, out)


@native
def fft(a: Any, n: int | None = None, axis: int = -1, norm: Any = None, out: Any = None) -> Array:
    """The discrete Fourier transform along an axis, cut or padded with zeros to `n` points."""
    return _along_axis("fft", a, n, axis, norm, out)


@native
def ifft(a: Any, n: int | None = None, axis: int = -1, norm: Any = None, out: Any = None) -> Array:
    """The inverse of `fft`."""
    return _along_axis("ifft", a, n, axis, norm, out)


@native
def rfft(a: Any, n: int | None = None, axis: int = -1, norm: Any = None, out: Any = None) -> Array:
    """The transform of real data: the `n // 2 + 1` terms of frequencies that are not negative."""
    return _along_axis("rfft", a, n, axis, norm, out)


@native
def irfft(a: Any, n: int | None = None, axis: int = -1, norm: Any = None, out: Any = None) -> Array:
    """The inverse of `rfft`: `n` real points, by default `2 * (m - 1)` from `m` terms."""
    return _along_axis("irfft", a, n, axis, norm, out)


@native
def hfft(a: Any, n: int | None = None, axis: int = -1, norm: Any = None, out: Any = None) -> Array:
    """The real transform of a signal with Hermitian symmetry, given its first half."""
    return _along_axis("hfft", a, n, axis, norm, out)


@native
def ihfft(a: Any, n: int | None = None, axis: int = -1, norm: Any = None, out: Any = None) -> Array:
    """The inverse of `hfft`."""
    return _along_axis("ihfft", a, n, axis, norm, out)


@native
def fftn(a: Any, s: Any = None, axes: Any = None, norm: Any = None, out: Any = None) -> Array:
    """`fft` along several axes, by default all, with sizes `s`."""
    return _along_axes("fftn", a, s, axes, norm, out)


@native
def ifftn(a: Any, s: Any = None, axes: Any = None, norm: Any = None, out: Any = None) -> Array:
    """The inverse of `fftn`."""
    return _along_axes("ifftn", a, s, axes, norm, out)


@native
def rfftn(a: Any, s: Any = None, axes: Any = None, norm: Any = None, out: Any = None) -> Array:
    """`fftn` of real data, with the last of the axes halved as in `rfft`."""
    return _along_axes("rfftn", a, s, axes, norm, out)


@native
def irfftn(a: Any, s: Any = None, axes: Any = None, norm: Any = None, out: Any = None) -> Array:
    """The inverse of `rfftn`, with output sizes `s`."""
    return _along_axes("irfftn", a, s, axes, norm, out)


@native
def fft2(a: Any, s: Any = None, axes: Any = (-2, -1), norm: Any = None, out: Any = None) -> Array:
    """`fftn`, by default along the last two axes."""
    return _along_axes("fftn", a, s, axes, norm, out)


@native
def ifft2(a: Any, s: Any = None, axes: Any = (-2, -1), norm: Any = None, out: Any = None) -> Array:
    """`ifftn`, by default along the last two axes."""
    return _along_axes("ifftn", a, s, axes, norm, out)


@native
def rfft2(a: Any, s: Any = None, axes: Any = (-2, -1), norm: Any = None, out: Any = None) -> Array:
    """`rfftn`, by default along the last two axes."""
    return _along_axes("rfftn", a, s, axes, norm, out)


@native
def irfft2(a: Any, s: Any = None, axes: Any = (-2, -1), norm: Any = None, out: Any = None) -> Array:
    """`irfftn`, by default along the last two axes."""
    return _along_axes("irfftn", a, s, axes, norm, out)


def _cycles(name: str, n: Any, d: Any, device: Any) -> tuple[Array, Any]:
    """The numbers from 0 up to `n`, and the frequency of one cycle in `n` samples."""
    (d,) = weak_operands(d)
    if not isinstance(n, Integral) and not (isinstance(n, Array) and n.dtype.kind in "iu"):
        raise ValueError(f"{name}: n should be an integer, not {n!r}")
    if n < 0:
        raise ValueError(f"{name}: n must not be negative, but is {n}")
    device = device or getattr(d, "device", None)
    return arange(int(n), dtype=float64, device=device), 1.0 / (int(n) * d)


@native
def fftfreq(n: int, d: Any = 1.0, device: Any = None) -> Array:
    """The frequency of each term of `fft`, for `n` samples that lie `d` apart."""
    cycles, unit = _cycles("fftfreq", n, d, device)
    cycles[(cycles.size + 1) // 2 :] -= cycles.size
    return ops.multiply(cycles, unit)


@native
def rfftfreq(n: int, d: Any = 1.0, device: Any = None) -> Array:
    """The frequency of each term of `rfft`, for `n` samples that lie `d` apart."""
    cycles, unit = _cycles("rfftfreq", n, d, device)
    return ops.multiply(cycles[: cycles.size // 2 + 1], unit)


@native
def fftshift(x: Any, axes: Any = None) -> Array:
    """Move the term of frequency zero to the middle of these axes, by default all."""
    return standard.fftshift(movable(x), axes=axes)


@native
def ifftshift(x: Any, axes: Any = None) -> Array:
    """The inverse of `fftshift`."""
    return standard.ifftshift(movable(x), axes=axes)
