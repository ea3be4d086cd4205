"""Resizing signals, images and volumes, and trading their channels for pixels."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import xtensor as xt
from xtensor._namespace.common.arguments import require_choice, require_option
from xtensor._namespace.common.dtypes import widened
from xtensor._namespace.common.limits import require_memory
from xtensor._namespace.common.types import ArrayLike, Shape
from xtensor._native import Array
from xtensor.nn._checks import as_floating, integer, number, per_axis
from xtensor.nn._filters import Filter, Nearest
from xtensor.nn._fused import pooling
from xtensor.nn._fused.resampling import resample
from xtensor.nn._module import Module

Size: TypeAlias = int | Sequence[int] | None
Scale: TypeAlias = float | Sequence[float] | None

# The filter of each mode that has one, and the number of axes that its input has.
_FILTERS = {
    "linear": ("linear", 3),
    "bilinear": ("linear", 4),
    "trilinear": ("linear", 5),
    "bicubic": ("cubic", 4),
    "lanczos": ("lanczos", 4),
}
_NEAREST = "nearest", "nearest-exact"
# Up to this height plus width, PyTorch's "nearest" takes a scale that rounds to 1 or 2 as that.
_SMALL_IMAGE = 128


def _check_mode(name: str, x: Array, mode: str, corners: bool | None, antialias: bool) -> None:
    require_choice(name, "mode", mode, *_NEAREST, *_FILTERS, "area")
    if x.ndim not in (3, 4, 5) or 0 in x.shape[1:]:
        raise ValueError(
            f"{name}: input must be (batch, channels, ...) with 1 to 3 further axes, and only the "
            f"batch may be empty, but the shape is {x.shape}"
        )
    if mode not in _FILTERS:
        if corners is not None:
            raise ValueError(f"{name}: mode {mode!r} takes no align_corners")
    elif x.ndim != (ndim := _FILTERS[mode][1]):
        raise ValueError(f"{name}: mode {mode!r} needs {ndim} axes, but the shape is {x.shape}")
    if antialias and mode not in ("bilinear", "bicubic", "lanczos"):
        raise ValueError(f"{name}: antialias is for 'bilinear', 'bicubic' and 'lanczos' only")
    if mode == "lanczos" and (corners or not antialias):
        raise ValueError(f"{name}: mode 'lanczos' needs antialias, and cannot align corners")


def _extents(
    name: str, old: Shape, size: Size, scale_factor: Scale, recompute: bool | None
) -> tuple[Shape, list[float]]:
    """The new extents, and along each axis how many old pixels lie between two new ones."""
    if (size is None) == (scale_factor is None):
        raise ValueError(f"{name}: needs either size or scale_factor, and not both")
    what = "size" if scale_factor is None else "scale_factor"
    given: Any = size if scale_factor is None else scale_factor
    require_option(name, given)
    given = given.tolist() if hasattr(given, "tolist") else given
    each = list(given) if isinstance(given, Sequence) else [given] * len(old)
    if len(each) != len(old):
        raise ValueError(f"{name}: {what} {given} does not suit the {len(old)} extents {old}")
    if scale_factor is not None:
        scales = [number(name, what, scale, 0, 2**31) for scale in each]
        each = [int(n * scale) for n, scale in zip(old, scales, strict=True)]
    elif recompute:
        raise ValueError(f"{name}: recompute_scale_factor needs a scale_factor, not a size")
    new = per_axis(name, "the new size", each, len(old))
    if scale_factor is None or recompute:
        return new, [n / m for n, m in zip(old, new, strict=True)]
    return new, [1 / scale for scale in scales]


def _resampled(x: Array, maps: Sequence[Nearest | Filter]) -> Array:
    """By one map for each of the last axes."""
    axes = [axis for axis in range(-len(maps), 0) if not maps[axis].is_identity]
    # The last axis is the slowest to resample, and so comes when there are fewest pixels.
    shrinking = [axis for axis in axes if maps[axis].places < maps[axis].size]
    for axis in shrinking + [axis for axis in reversed(axes) if axis not in shrinking]:
        x = resample(x, axis=axis, how=maps[axis])
    return x if axes else x.copy()


def interpolate(
    input: ArrayLike,
    size: Size = None,
    scale_factor: Scale = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Array:
    """Resize the 1 to 3 axes after batch and channels, to `size` or by `scale_factor`.

    `mode` is "nearest", "nearest-exact" (which goes by the pixels' centres), "area", "linear",
    "bilinear", "trilinear", "bicubic" or "lanczos". The first two take any dtype, and the others
    floats and uint8. With `align_corners`, the centres of the outermost pixels stay in place, and
    not their edges. With `recompute_scale_factor`, pixels are placed by the ratio of the rounded
    sizes. `antialias` widens the filter when shrinking, as Pillow does.
    """
    name = "interpolate"
    is_list = isinstance(input, list | tuple)
    x = as_floating(name, input) if is_list else xt.asarray(input)
    _check_mode(name, x, mode, align_corners, antialias)
    new, steps = _extents(name, x.shape[2:], size, scale_factor, recompute_scale_factor)
    require_memory(name, math.prod((*x.shape[:2], *new)), x.itemsize)
    if align_corners:
        steps = [(n - 1) / (m - 1) if m > 1 else 0 for n, m in zip(x.shape[2:], new, strict=True)]
    elif mode == "nearest" and len(new) == 2 and sum(new) <= _SMALL_IMAGE:
        ratios = zip(x.shape[2:], new, steps, strict=True)
        steps = [n / m if m in (n, 2 * n) else step for n, m, step in ratios]
    axes = zip(x.shape[2:], new, steps, strict=True)
    if mode in _NEAREST:
        return _resampled(x, [Nearest(*axis, exact=mode != "nearest") for axis in axes])
    is_bytes = x.dtype == xt.uint8
    y = x.astype(xt.float32 if is_bytes else widened(as_floating(name, x).dtype), copy=False)
    if mode == "area":
        y = pooling.adaptive_averages(y, new)
    else:
        how = _FILTERS[mode][0], bool(align_corners), bool(antialias)
        y = _resampled(y, [Filter(*axis, *how) for axis in axes])
    return (xt.clip(xt.round(y), 0, 255) if is_bytes else y).astype(x.dtype, copy=False)


class Upsample(Module):
    """`functional.interpolate` as a module."""

    _repr_fields = "size scale_factor mode"

    def __init__(
        self,
        size: Size = None,
        scale_factor: Scale = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
        recompute_scale_factor: bool | None = None,
    ) -> None:
        self.size, self.scale_factor, self.mode = size, scale_factor, mode
        self.align_corners, self.recompute_scale_factor = align_corners, recompute_scale_factor

    def forward(self, input: ArrayLike) -> Array:
        how = self.mode, self.align_corners, self.recompute_scale_factor
        return interpolate(input, self.size, self.scale_factor, *how)


class UpsamplingNearest2d(Upsample):
    """`Upsample` in the mode "nearest"."""

    def __init__(self, size: Size = None, scale_factor: Scale = None) -> None:
        super().__init__(size, scale_factor, "nearest")


class UpsamplingBilinear2d(Upsample):
    """`Upsample` in the mode "bilinear", with the corners aligned."""

    def __init__(self, size: Size = None, scale_factor: Scale = None) -> None:
        super().__init__(size, scale_factor, "bilinear", align_corners=True)


def _images(name: str, input: ArrayLike) -> Array:
    x = xt.asarray(input)
    if x.ndim < 3:
        raise ValueError(f"{name}: input must be (..., channels, height, width), not {x.shape}")
    return x


def pixel_shuffle(input: ArrayLike, upscale_factor: int) -> Array:
    """Lay out channels as squares of pixels: (..., c * r * r, h, w) to (..., c, h * r, w * r)."""
    name = "pixel_shuffle"
    x, r = _images(name, input), integer(name, "upscale_factor", upscale_factor, 1)
    *batch, channels, height, width = x.shape
    if channels % (r * r):
        raise ValueError(f"{name}: the channels of shape {x.shape} are no multiple of {r}**2")
    channels //= r * r
    count = math.prod(batch) * channels
    # Columns, and then rows. One copy would have two short inner axes, and take longer than both.
    rows = x.reshape(count * r, r, height * width).mT.copy().reshape(count, r, height, width * r)
    return xt.swapaxes(rows, 1, 2).copy().reshape(*batch, channels, height * r, width * r)


def pixel_unshuffle(input: ArrayLike, downscale_factor: int) -> Array:
    """The inverse of `pixel_shuffle`: (..., c, h * r, w * r) to (..., c * r * r, h, w)."""
    name = "pixel_unshuffle"
    x, r = _images(name, input), integer(name, "downscale_factor", downscale_factor, 1)
    *batch, channels, height, width = x.shape
    if height % r or width % r:
        raise ValueError(f"{name}: the height and width of shape {x.shape} must divide by {r}")
    count, height, width = math.prod(batch) * channels, height // r, width // r
    rows = xt.swapaxes(x.reshape(count, height, r, width * r), 1, 2).copy()
    planes = rows.reshape(count * r, height * width, r).mT.copy()
    return planes.reshape(*batch, channels * r * r, height, width)


class PixelShuffle(Module):
    """`functional.pixel_shuffle` as a module."""

    _repr_fields = "upscale_factor"

    def __init__(self, upscale_factor: int) -> None:
        self.upscale_factor = upscale_factor

    def forward(self, input: ArrayLike) -> Array:
        return pixel_shuffle(input, self.upscale_factor)


class PixelUnshuffle(Module):
    """`functional.pixel_unshuffle` as a module."""

    _repr_fields = "downscale_factor"

    def __init__(self, downscale_factor: int) -> None:
        self.downscale_factor = downscale_factor

    def forward(self, input: ArrayLike) -> Array:
        return pixel_unshuffle(input, self.downscale_factor)
