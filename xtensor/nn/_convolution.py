"""Convolution of images, which are (batch, channels, height, width) or lack the batch axis."""

from typing import Any, Literal

import xtensor as xt
from xtensor._namespace.common.arguments import require_choice
from xtensor._namespace.common.types import ArrayLike, DeviceLike, DTypeLike, Shape
from xtensor._native import Array
from xtensor.nn._checks import PairLike, integer, layer_input, matching, optional_operand, pair
from xtensor.nn._fused.convolution import convolve
from xtensor.nn._module import Module
from xtensor.nn._parameter import fill_by_fan_in, new_parameter

_PAD_MODES: dict[str, Any] = {
    "zeros": "constant",
    "reflect": "reflect",
    "replicate": "edge",
    "circular": "wrap",
}


def as_batch(name: str, x: Array) -> Array:
    if x.ndim not in (3, 4) or 0 in x.shape[-3:]:
        raise ValueError(
            f"{name}: input must be (batch, channels, height, width) or one such image, and only "
            f"the batch may be empty, but the shape is {x.shape}"
        )
    return x if x.ndim == 4 else x[None]


def _margins(
    name: str, padding: PairLike | str, kernel: Shape, stride: Shape, dilation: Shape
) -> list[tuple[int, int]]:
    """What is added before and after the rows, and before and after the columns."""
    if not isinstance(padding, str):
        return [(n, n) for n in pair(name, "padding", padding, 0)]
    require_choice(name, "padding, if no number,", padding, "valid", "same")
    if padding == "valid":
        return [(0, 0), (0, 0)]
    if stride != (1, 1):
        raise ValueError(f"{name}: padding='same' needs a stride of 1, not {stride}")
    totals = [d * (k - 1) for k, d in zip(kernel, dilation, strict=True)]
    return [(total // 2, total - total // 2) for total in totals]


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
    return _convolve(input, weight, bias, stride, padding, dilation, groups, "zeros")


def _convolve(
    input: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None,
    stride: PairLike,
    padding: PairLike | str,
    dilation: PairLike,
    groups: int,
    mode: str,
) -> Array:
    name = "conv2d"
    given = layer_input(name, input, weight)
    x, w = as_batch(name, given), matching(name, "weight", weight, given)
    stride, dilation = pair(name, "stride", stride), pair(name, "dilation", dilation)
    groups = integer(name, "groups", groups, 1)
    if w.ndim != 4 or 0 in w.shape or w.shape[0] % groups:
        raise ValueError(
            f"{name}: weight must be (out, in / groups, height, width) with `out` a multiple of "
            f"groups={groups}, and not empty, but has shape {w.shape}"
        )
    if x.shape[1] != w.shape[1] * groups:
        raise ValueError(
            f"{name}: an input of shape {given.shape} has {x.shape[1]} channels, but a weight of "
            f"shape {w.shape} with groups={groups} needs {w.shape[1] * groups}"
        )
    b = optional_operand(name, "bias", bias, given, w.shape[:1])
    margins = _margins(name, padding, w.shape[2:], stride, dilation)
    for size, k, d, (before, after) in zip(
        x.shape[2:], w.shape[2:], dilation, margins, strict=True
    ):
        if d * (k - 1) >= before + size + after:
            raise ValueError(
                f"{name}: a kernel {w.shape[2:]} with dilation {dilation} does not fit an image "
                f"{x.shape[2:]} with padding {padding}"
            )
        if (mode == "reflect" and after >= size) or (mode == "circular" and after > size):
            raise ValueError(
                f"{name}: an image {x.shape[2:]} is too small for {mode} padding {padding}"
            )
    (top, bottom), (left, right) = margins
    if (bottom or right) and (mode != "zeros" or top != bottom or left != right):
        x, top, left = xt.pad(x, [(0, 0), (0, 0), *margins], _PAD_MODES[mode]), 0, 0
    y = convolve(x, w, b, stride, (top, left), dilation, groups)
    return y if given.ndim == 4 else y[0]


class Conv2d(Module):
    """`functional.conv2d` with learned filters.

    `padding_mode` fills the border with "zeros", a mirror image ("reflect"), the edge's values
    ("replicate") or the opposite side's ("circular").
    """

    _repr_fields = (
        "in_channels out_channels kernel_size stride padding dilation groups bias padding_mode"
    )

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
        name = "Conv2d"
        self.in_channels = integer(name, "in_channels", in_channels, 1)
        self.out_channels = integer(name, "out_channels", out_channels, 1)
        self.kernel_size = pair(name, "kernel_size", kernel_size)
        self.stride, self.dilation = pair(name, "stride", stride), pair(name, "dilation", dilation)
        self.padding = padding if isinstance(padding, str) else pair(name, "padding", padding, 0)
        self.groups, self.padding_mode = integer(name, "groups", groups, 1), padding_mode
        require_choice(name, "padding_mode", padding_mode, *_PAD_MODES)
        _margins(name, padding, self.kernel_size, self.stride, self.dilation)
        if in_channels % groups or out_channels % groups:
            raise ValueError(
                f"{name}: groups={groups} must divide in_channels={in_channels} and "
                f"out_channels={out_channels}"
            )
        shape = out_channels, in_channels // groups, *self.kernel_size
        self.weight = new_parameter(name, shape, device, dtype)
        self.bias = new_parameter(name, (out_channels,), device, dtype) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw new starting values, uniform within `±n ** -0.5` for filters of n elements."""
        fill_by_fan_in(self.weight, self.bias)

    def forward(self, input: ArrayLike) -> Array:
        geometry = self.stride, self.padding, self.dilation, self.groups
        return _convolve(input, self.weight, self.bias, *geometry, self.padding_mode)
