"""Transposed convolution, which spreads each point of its input over a window of the result."""

from collections.abc import Sequence
from typing import Literal

from xtensor._namespace.common.arguments import require_choice
from xtensor._namespace.common.types import ArrayLike, DeviceLike, DTypeLike, Shape
from xtensor._native import Array
from xtensor.nn._checks import PairLike, integer, layer_input, per_axis
from xtensor.nn._convolution import _Filters, checked_operands
from xtensor.nn._fused.filtering import convolve_transposed


def _requested_size(
    name: str, output_size: Sequence[int], ndim: int, least: Shape, stride: Shape
) -> Shape:
    rank = len(least)
    if not hasattr(output_size, "__len__") or len(output_size) not in (rank, ndim):
        raise ValueError(f"{name}: output_size must have {rank} or {ndim} sizes, not {output_size}")
    size = tuple([integer(name, "output_size", n) for n in output_size][-rank:])
    most = tuple([n + step - 1 for n, step in zip(least, stride, strict=True)])
    if not all(low <= n <= high for low, n, high in zip(least, size, most, strict=True)):
        raise ValueError(
            f"{name}: output_size must be from {least} to {most} for this input, not {size}"
        )
    return size


def _padded_size(
    name: str, output_padding: PairLike, least: Shape, stride: Shape, dilation: Shape
) -> Shape:
    extra = per_axis(name, "output_padding", output_padding, len(least), 0)
    if any(n >= max(step, gap) for n, step, gap in zip(extra, stride, dilation, strict=True)):
        raise ValueError(
            f"{name}: output_padding {extra} must be smaller than the stride {stride} or the "
            f"dilation {dilation}"
        )
    return tuple([n + more for n, more in zip(least, extra, strict=True)])


def _convolve(
    rank: int,
    input: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None,
    stride: PairLike,
    padding: PairLike,
    output_padding: PairLike,
    groups: int,
    dilation: PairLike,
    output_size: Sequence[int] | None = None,
) -> Array:
    name = f"conv_transpose{rank}d"
    given, groups = layer_input(name, input, weight), integer(name, "groups", groups, 1)
    x, w, b = checked_operands(name, rank, given, weight, bias, groups, transposed=True)
    stride = per_axis(name, "stride", stride, rank)
    padding = per_axis(name, "padding", padding, rank, 0)
    dilation = per_axis(name, "dilation", dilation, rank)
    axes = zip(x.shape[2:], w.shape[2:], stride, padding, dilation, strict=True)
    least = tuple([(n - 1) * step + (k - 1) * gap + 1 - 2 * pad for n, k, step, pad, gap in axes])
    if output_size is None:
        size = _padded_size(name, output_padding, least, stride, dilation)
    else:
        size = _requested_size(name, output_size, given.ndim, least, stride)
    if min(size) < 1:
        raise ValueError(
            f"{name}: padding {padding} leaves nothing of the result, whose size would be {size}"
        )
    y = convolve_transposed(x, w, b, stride, padding, dilation, groups, size)
    return y if given.ndim == x.ndim else y[0]


def conv_transpose1d(
    input: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    stride: PairLike = 1,
    padding: PairLike = 0,
    output_padding: PairLike = 0,
    groups: int = 1,
    dilation: PairLike = 1,
) -> Array:
    """`conv_transpose2d` for signals, with a weight of shape (in, out / groups, length)."""
    return _convolve(1, input, weight, bias, stride, padding, output_padding, groups, dilation)


def conv_transpose2d(
    input: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    stride: PairLike = 1,
    padding: PairLike = 0,
    output_padding: PairLike = 0,
    groups: int = 1,
    dilation: PairLike = 1,
) -> Array:
    """Spread each pixel over a window, by a weight of shape (in, out / groups, height, width).

    It is the gradient of `conv2d` by its input, so `stride` enlarges the images and `padding` crops
    each side. `output_padding` adds to one side, as several sizes convolve to the same one.
    """
    return _convolve(2, input, weight, bias, stride, padding, output_padding, groups, dilation)


def conv_transpose3d(
    input: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    stride: PairLike = 1,
    padding: PairLike = 0,
    output_padding: PairLike = 0,
    groups: int = 1,
    dilation: PairLike = 1,
) -> Array:
    """`conv_transpose2d` for volumes, with a weight (in, out / groups, depth, height, width)."""
    return _convolve(3, input, weight, bias, stride, padding, output_padding, groups, dilation)


class _ConvTranspose(_Filters):
    _repr_fields = (
        "in_channels out_channels kernel_size stride padding output_padding groups bias dilation"
    )
    transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PairLike,
        stride: PairLike = 1,
        padding: PairLike = 0,
        output_padding: PairLike = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: PairLike = 1,
        padding_mode: Literal["zeros"] = "zeros",
        device: DeviceLike | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        name = type(self).__name__
        require_choice(name, "padding_mode", padding_mode, "zeros")
        self.padding = per_axis(name, "padding", padding, self._rank, 0)
        self.output_padding = per_axis(name, "output_padding", output_padding, self._rank, 0)
        self.padding_mode = padding_mode
        self._build(
            in_channels, out_channels, kernel_size, stride, dilation, groups, bias, device, dtype
        )
        self.reset_parameters()

    def forward(self, input: ArrayLike, output_size: Sequence[int] | None = None) -> Array:
        """`output_size`, the result's shape or its last sizes, stands in for `output_padding`."""
        geometry = self.stride, self.padding, self.output_padding, self.groups, self.dilation
        return _convolve(self._rank, input, self.weight, self.bias, *geometry, output_size)


class ConvTranspose1d(_ConvTranspose):
    """`functional.conv_transpose1d` with learned filters."""

    _rank = 1


class ConvTranspose2d(_ConvTranspose):
    """`functional.conv_transpose2d` with learned filters."""

    _rank = 2


class ConvTranspose3d(_ConvTranspose):
    """`functional.conv_transpose3d` with learned filters."""

    _rank = 3
