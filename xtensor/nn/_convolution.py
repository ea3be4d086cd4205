"""Convolution of signals, images and volumes: (batch, channels, ...), or without the batch axis."""

from typing import Any, ClassVar, Literal

import xtensor as xt
from xtensor._namespace.common.arguments import require_choice
from xtensor._namespace.common.types import ArrayLike, DeviceLike, DTypeLike, Shape
from xtensor._native import Array
from xtensor.nn._checks import PairLike, integer, layer_input, matching, optional_operand, per_axis
from xtensor.nn._fused.filtering import convolve
from xtensor.nn._module import Module
from xtensor.nn._parameter import fill_by_fan_in, new_parameter

_PAD_MODES: dict[str, Any] = {
    "zeros": "constant",
    "reflect": "reflect",
    "replicate": "edge",
    "circular": "wrap",
}
_AXES = {1: "length", 2: "height, width", 3: "depth, height, width"}
_KINDS = {1: "signal", 2: "image", 3: "volume"}


def as_batch(name: str, x: Array, rank: int = 2) -> Array:
    if x.ndim - rank not in (1, 2) or 0 in x.shape[-rank - 1 :]:
        raise ValueError(
            f"{name}: input must be (batch, channels, {_AXES[rank]}) or one such {_KINDS[rank]}, "
            f"and only the batch may be empty, but the shape is {x.shape}"
        )
    return x if x.ndim == rank + 2 else x[None]


def checked_operands(
    name: str,
    rank: int,
    given: Array,
    weight: ArrayLike,
    bias: ArrayLike | None,
    groups: int,
    transposed: bool = False,
) -> tuple[Array, Array, Array | None]:
    """The input as a batch, and a weight and a bias that suit it."""
    x, w = as_batch(name, given, rank), matching(name, "weight", weight, given)
    shape = w.shape
    if len(shape) != rank + 2 or 0 in shape or shape[0] % groups:
        first, second = ("in", "out") if transposed else ("out", "in")
        raise ValueError(
            f"{name}: weight must be ({first}, {second} / groups, {_AXES[rank]}) with `{first}` a "
            f"multiple of groups={groups}, and not empty, but has shape {shape}"
        )
    inputs, outputs = (shape[0], shape[1] * groups) if transposed else (shape[1] * groups, shape[0])
    if x.shape[1] != inputs:
        raise ValueError(
            f"{name}: an input of shape {given.shape} has {x.shape[1]} channels, but a weight of "
            f"shape {shape} with groups={groups} needs {inputs}"
        )
    return x, w, optional_operand(name, "bias", bias, given, (outputs,))


def _margins(
    name: str, padding: PairLike | str, kernel: Shape, stride: Shape, dilation: Shape
) -> tuple[Shape, Shape]:
    """What is added before each axis, and what is added after it."""
    if not isinstance(padding, str):
        return (both := per_axis(name, "padding", padding, len(kernel), 0)), both
    require_choice(name, "padding, if no number,", padding, "valid", "same")
    if padding == "valid":
        return (none := (0,) * len(kernel)), none
    if max(stride) > 1:
        raise ValueError(f"{name}: padding='same' needs a stride of 1, not {stride}")
    totals = [d * (k - 1) for k, d in zip(kernel, dilation, strict=True)]
    return tuple([n // 2 for n in totals]), tuple([n - n // 2 for n in totals])


def _convolve(
    rank: int,
    input: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None,
    stride: PairLike,
    padding: PairLike | str,
    dilation: PairLike,
    groups: int,
    mode: str = "zeros",
) -> Array:
    name = f"conv{rank}d"
    given, groups = layer_input(name, input, weight), integer(name, "groups", groups, 1)
    x, w, b = checked_operands(name, rank, given, weight, bias, groups)
    stride = per_axis(name, "stride", stride, rank)
    dilation = per_axis(name, "dilation", dilation, rank)
    sizes, kernel = x.shape[2:], w.shape[2:]
    starts, ends = _margins(name, padding, kernel, stride, dilation)
    for size, k, d, before, after in zip(sizes, kernel, dilation, starts, ends, strict=True):
        if d * (k - 1) >= before + size + after:
            raise ValueError(
                f"{name}: a kernel {kernel} with dilation {dilation} does not fit the "
                f"{_KINDS[rank]} {sizes} with padding {padding}"
            )
        if (mode == "reflect" and after >= size) or (mode == "circular" and after > size):
            raise ValueError(
                f"{name}: the {_KINDS[rank]} {sizes} is too small for {mode} padding {padding}"
            )
    if mode != "zeros" and any(ends):
        x = xt.pad(x, [(0, 0), (0, 0), *zip(starts, ends, strict=True)], _PAD_MODES[mode])
        starts = ends = (0,) * rank
    y = convolve(x, w, b, stride, starts, dilation, groups, same=starts != ends)
    return y if given.ndim == x.ndim else y[0]


def conv1d(
    input: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    stride: PairLike = 1,
    padding: PairLike | Literal["valid", "same"] = 0,
    dilation: PairLike = 1,
    groups: int = 1,
) -> Array:
    """`conv2d` for signals, with filters of shape (out, in / groups, length)."""
    return _convolve(1, input, weight, bias, stride, padding, dilation, groups)


def conv2d(
    input: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    stride: PairLike = 1,
    padding: PairLike | Literal["valid", "same"] = 0,
    dilation: PairLike = 1,
    groups: int = 1,
) -> Array:
    """Cross-correlate images with filters of shape (out, in / groups, height, width).

    `padding` adds zeros on each side: so many, none ("valid"), or enough to keep the size ("same").
    """
    return _convolve(2, input, weight, bias, stride, padding, dilation, groups)


def conv3d(
    input: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    stride: PairLike = 1,
    padding: PairLike | Literal["valid", "same"] = 0,
    dilation: PairLike = 1,
    groups: int = 1,
) -> Array:
    """`conv2d` for volumes, with filters of shape (out, in / groups, depth, height, width)."""
    return _convolve(3, input, weight, bias, stride, padding, dilation, groups)


class _Filters(Module):
    """The settings and parameters of a convolution of any rank, plain or transposed."""

    _rank: ClassVar[int]
    transposed: ClassVar[bool] = False

    def _build(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PairLike,
        stride: PairLike,
        dilation: PairLike,
        groups: int,
        bias: bool,
        device: DeviceLike | None,
        dtype: DTypeLike | None,
    ) -> None:
        name, rank = type(self).__name__, self._rank
        self.in_channels = integer(name, "in_channels", in_channels, 1)
        self.out_channels = integer(name, "out_channels", out_channels, 1)
        self.kernel_size = per_axis(name, "kernel_size", kernel_size, rank)
        self.stride = per_axis(name, "stride", stride, rank)
        self.dilation = per_axis(name, "dilation", dilation, rank)
        self.groups = integer(name, "groups", groups, 1)
        if in_channels % groups or out_channels % groups:
            raise ValueError(
                f"{name}: groups={groups} must divide in_channels={in_channels} and "
                f"out_channels={out_channels}"
            )
        first, second = out_channels, in_channels
        if self.transposed:
            first, second = second, first
        shape = first, second // groups, *self.kernel_size
        self.weight = new_parameter(name, shape, device, dtype)
        self.bias = new_parameter(name, (out_channels,), device, dtype) if bias else None

    def reset_parameters(self) -> None:
        """Draw new starting values, uniform within `±n ** -0.5` for filters of n elements."""
        fill_by_fan_in(self.weight, self.bias)


class _Conv(_Filters):
    _repr_fields = (
        "in_channels out_channels kernel_size stride padding dilation groups bias padding_mode"
    )
    output_padding: ClassVar[Shape]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PairLike,
        stride: PairLike = 1,
        padding: PairLike | Literal["valid", "same"] = 0,
        dilation: PairLike = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: Literal["zeros", "reflect", "replicate", "circular"] = "zeros",
        device: DeviceLike | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        name = type(self).__name__
        require_choice(name, "padding_mode", padding_mode, *_PAD_MODES)
        self._build(
            in_channels, out_channels, kernel_size, stride, dilation, groups, bias, device, dtype
        )
        starts, _ = _margins(name, padding, self.kernel_size, self.stride, self.dilation)
        self.padding = padding if isinstance(padding, str) else starts
        self.padding_mode = padding_mode
        self.reset_parameters()

    def forward(self, input: ArrayLike) -> Array:
        geometry = self.stride, self.padding, self.dilation, self.groups
        return _convolve(self._rank, input, self.weight, self.bias, *geometry, self.padding_mode)


class Conv1d(_Conv):
    """`functional.conv1d` with learned filters. The options are those of `Conv2d`."""

    _rank, output_padding = 1, (0,)


class Conv2d(_Conv):
    """`functional.conv2d` with learned filters.

    `padding_mode` fills the border with "zeros", a mirror image ("reflect"), the edge's values
    ("replicate") or the opposite side's ("circular").
    """

    _rank, output_padding = 2, (0, 0)


class Conv3d(_Conv):
    """`functional.conv3d` with learned filters. The options are those of `Conv2d`."""

    _rank, output_padding = 3, (0, 0, 0)
