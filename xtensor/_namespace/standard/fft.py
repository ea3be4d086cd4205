"""Fourier transforms. Half types give single precision, and integers double."""

from collections.abc import Sequence
from operator import index
from typing import Literal, TypeAlias

from xtensor import _native
from xtensor._namespace.array.conversion import as_array, as_wide_float, convert
from xtensor._namespace.common.arguments import integers, one_axis, require_choice
from xtensor._namespace.common.defaults import default_float
from xtensor._namespace.common.library_calls import library_primitive
from xtensor._namespace.common.types import ArrayLike, Axes, DeviceLike, DTypeLike
from xtensor._namespace.standard.creation_functions import arange
from xtensor._namespace.standard.data_type_functions import isdtype
from xtensor._namespace.standard.data_types import float64
from xtensor._namespace.standard.manipulation_functions import roll
from xtensor._native import Array, ops, reductions

Norm: TypeAlias = Literal["backward", "ortho", "forward"]

TRANSFORMS = {
    name: library_primitive(f"fft.{name}", "n", "axis", "norm")
    for name in ("fft", "ifft", "rfft", "irfft")
} | {
    name: library_primitive(f"fft.{name}", "s", "axes", "norm")
    for name in ("fftn", "ifftn", "rfftn", "irfftn")
}
# The normalisation under which a transform has the scale of its inverse.
OPPOSITE: dict[Norm | None, Norm] = {
    None: "forward",
    "backward": "forward",
    "forward": "backward",
    "ortho": "ortho",
}


def _points(name: str, n: int | None, length: int, *, from_half: bool) -> int:
    """The size of a transform along an axis of this length. Libraries differ on a bad one."""
    if n is None:
        n = 2 * (length - 1) if from_half else length
    if n < 1:
        raise ValueError(
            f"{name}: needs at least 1 point along each axis, not {n}. "
            "Invalid number of FFT data points"
        )
    return n


def _pad_if_empty(x: Array, axis: int) -> Array:
    """An empty axis as one zero, since a library may pad no terms with uninitialised memory."""
    return x if x.shape[axis] else reductions.sum(x, axis=axis, keepdims=True, dtype=x.dtype)


def _transform(name: str, x: Array, norm: Norm, **extent: object) -> Array:
    require_choice(name, "norm", norm, "backward", "ortho", "forward", None)
    if x.dtype.kind == "c" and name in ("rfft", "rfftn", "ihfft"):
        raise TypeError(f"{name}: needs real data, not {x.dtype}")
    x = as_wide_float(x)
    if name == "ihfft":
        return ops.conj(TRANSFORMS["rfft"](x, **extent, norm=OPPOSITE[norm]))
    if name == "hfft":
        name, x, norm = "irfft", ops.conj(x), OPPOSITE[norm]
    result: Array = TRANSFORMS[name](x, **extent, norm=norm)
    return result


def _along_axis(name: str, x: ArrayLike, n: int | None, axis: int, norm: Norm) -> Array:
    x = as_array(x)
    axis = one_axis(name, axis, x.ndim)
    n = n if n is None else index(n)
    n = _points(name, n, x.shape[axis], from_half=name in ("irfft", "hfft"))
    return _transform(name, _pad_if_empty(x, axis), norm, n=n, axis=axis)


def _along_axes(
    name: str, x: ArrayLike, s: Sequence[int] | None, axes: Sequence[int] | None, norm: Norm
) -> Array:
    x = as_array(x)
    sizes = None if s is None else integers(name, s)
    if axes is None:
        axes = range(-(x.ndim if sizes is None else len(sizes)), 0)
    axes = tuple(one_axis(name, axis, x.ndim) for axis in integers(name, axes))
    if sizes is not None and len(sizes) != len(axes):
        raise ValueError(f"{name}: sizes {sizes} and axes {axes} differ in length")
    if axes:
        points = []
        for i, axis in enumerate(axes):
            n = None if sizes is None else x.shape[axis] if sizes[i] == -1 else sizes[i]
            from_half = name == "irfftn" and i == len(axes) - 1
            points.append(_points(name, n, x.shape[axis], from_half=from_half))
        return _transform(name, _pad_if_empty(x, axes[-1]), norm, s=tuple(points), axes=axes)
    if "rfft" in name:
        raise ValueError(f"{name}: needs at least one axis")
    return _native.astype(x, dtype=_native.result_type((as_wide_float(x), 1j)))


def fft(x: ArrayLike, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The discrete Fourier transform along an axis, cut or padded with zeros to `n` points."""
    return _along_axis("fft", x, n, axis, norm)


def ifft(
    x: ArrayLike, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
) -> Array:
    """The inverse of `fft`."""
    return _along_axis("ifft", x, n, axis, norm)


def rfft(
    x: ArrayLike, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
) -> Array:
    """The transform of real data: the `n // 2 + 1` terms of frequencies that are not negative."""
    return _along_axis("rfft", x, n, axis, norm)


def irfft(
    x: ArrayLike, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
) -> Array:
    """The inverse of `rfft`: `n` real points, by default `2 * (m - 1)` from `m` terms."""
    return _along_axis("irfft", x, n, axis, norm)


def hfft(
    x: ArrayLike, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
) -> Array:
    """The real transform of a signal with Hermitian symmetry, given its first half."""
    return _along_axis("hfft", x, n, axis, norm)


def ihfft(
    x: ArrayLike, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
) -> Array:
    """The inverse of `hfft`."""
    return _along_axis("ihfft", x, n, axis, norm)


def fftn(
    x: ArrayLike,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm = "backward",
) -> Array:
    """`fft` along several axes, by default all, with sizes `s`."""
    return _along_axes("fftn", x, s, axes, norm)


def ifftn(
    x: ArrayLike,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm = "backward",
) -> Array:
    """The inverse of `fftn`."""
    return _along_axes("ifftn", x, s, axes, norm)


def rfftn(
    x: ArrayLike,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm = "backward",
) -> Array:
    """`fftn` of real data, with the last of the axes halved as in `rfft`."""
    return _along_axes("rfftn", x, s, axes, norm)


def irfftn(
    x: ArrayLike,
    /,
    *,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Norm = "backward",
) -> Array:
    """The inverse of `rfftn`, with output sizes `s`."""
    return _along_axes("irfftn", x, s, axes, norm)


def _frequencies(name: str, cycles: Array, n: int, d: float, dtype: DTypeLike | None) -> Array:
    if n < 1:
        raise ValueError(f"{name}: n must be positive, but is {n}")
    if dtype is not None and not isdtype(dtype, "real floating"):
        raise ValueError(f"{name}: dtype must be real floating, not {dtype}")
    return convert(cycles / (n * d), default_float() if dtype is None else dtype)


def fftfreq(
    n: int, /, *, d: float = 1.0, dtype: DTypeLike | None = None, device: DeviceLike | None = None
) -> Array:
    """The frequency of each term of `fft`, for `n` samples that lie `d` apart."""
    cycles = arange(index(n), dtype=float64, device=device)
    cycles[(n + 1) // 2 :] -= n
    return _frequencies("fftfreq", cycles, n, d, dtype)


def rfftfreq(
    n: int, /, *, d: float = 1.0, dtype: DTypeLike | None = None, device: DeviceLike | None = None
) -> Array:
    """The frequency of each term of `rfft`, for `n` samples that lie `d` apart."""
    cycles = arange(index(n) // 2 + 1, dtype=float64, device=device)
    return _frequencies("rfftfreq", cycles, n, d, dtype)


def _shift(name: str, x: ArrayLike, axes: Axes | None, direction: int) -> Array:
    x = as_array(x)
    axes = integers(name, range(x.ndim) if axes is None else axes)
    axes = [one_axis(name, axis, x.ndim) for axis in axes]
    return roll(x, [direction * (x.shape[axis] // 2) for axis in axes], axis=axes)


def fftshift(x: ArrayLike, /, *, axes: Axes | None = None) -> Array:
    """Move the term of frequency zero to the middle of these axes, by default all."""
    return _shift("fftshift", x, axes, 1)


def ifftshift(x: ArrayLike, /, *, axes: Axes | None = None) -> Array:
    """The inverse of `fftshift`."""
    return _shift("ifftshift", x, axes, -1)
