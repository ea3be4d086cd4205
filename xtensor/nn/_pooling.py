"""Pooling of images, which are (batch, channels, height, width) or lack the batch axis."""

from collections.abc import Sequence

from xtensor._namespace.common.limits import ARRAY_BYTES, require_memory
from xtensor._namespace.common.types import ArrayLike
from xtensor._native import Array
from xtensor.nn._checks import PairLike, as_floating, integer, pair
from xtensor.nn._convolution import as_batch
from xtensor.nn._fused import pooling
from xtensor.nn._fused.sweeps import Pair
from xtensor.nn._module import Module


def _windows(
    name: str,
    x: Array,
    kernel: PairLike,
    stride: PairLike | None,
    padding: PairLike,
    dilation: Pair,
    ceil: bool,
) -> tuple[Pair, Pair, Pair]:
    """The kernel, stride and padding, once it is sure that they give at least one window."""
    kernel, padding = pair(name, "kernel_size", kernel), pair(name, "padding", padding, 0)
    stride = kernel if stride is None else pair(name, "stride", stride)
    if kernel[0] * kernel[1] >= 2**31:
        raise ValueError(f"{name}: a kernel must have under 2**31 elements, not shape {kernel}")
    for size, k, s, p, d in zip(x.shape[2:], kernel, stride, padding, dilation, strict=True):
        if 2 * p > k:
            raise ValueError(f"{name}: padding {padding} is more than half of the kernel {kernel}")
        if d * (k - 1) >= size + 2 * p + (s - 1 if ceil else 0):
            raise ValueError(
                f"{name}: a kernel {kernel} with dilation {dilation} does not fit an image "
                f"{x.shape[2:]} with padding {padding}"
            )
    return kernel, stride, padding


def max_pool2d(
    input: ArrayLike,
    kernel_size: PairLike,
    stride: PairLike | None = None,
    padding: PairLike = 0,
    dilation: PairLike = 1,
    ceil_mode: bool = False,
) -> Array:
    """The largest value in each window. The stride is by default the window's size.

    With `ceil_mode`, a last window that reaches over the edge counts too.
    """
    name = "max_pool2d"
    given, dilation = as_floating(name, input), pair(name, "dilation", dilation)
    x = as_batch(name, given)
    windows = _windows(name, x, kernel_size, stride, padding, dilation, ceil_mode)
    y = pooling.maxima(x, *windows, dilation, bool(ceil_mode))
    return y if x is given else y[0]


def avg_pool2d(
    input: ArrayLike,
    kernel_size: PairLike,
    stride: PairLike | None = None,
    padding: PairLike = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Array:
    """The mean of each window, laid out as in `max_pool2d`.

    The padding's zeros count if `count_include_pad`; `divisor_override` replaces the count.
    """
    name, divisor = "avg_pool2d", divisor_override
    x = as_batch(name, given := as_floating(name, input))
    windows = _windows(name, x, kernel_size, stride, padding, (1, 1), ceil_mode)
    if divisor is not None:
        divisor = integer(name, "divisor_override", divisor, 1)
    y = pooling.averages(x, *windows, bool(ceil_mode), bool(count_include_pad), divisor)
    return y if x is given else y[0]


def adaptive_avg_pool2d(input: ArrayLike, output_size: int | Sequence[int | None]) -> Array:
    """Means over windows that cut each image into a grid of this size. None keeps an extent."""
    name = "adaptive_avg_pool2d"
    x = as_batch(name, given := as_floating(name, input))
    if isinstance(output_size, Sequence) and len(output_size) == 2:
        output_size = [n if m is None else m for n, m in zip(x.shape[2:], output_size, strict=True)]
    size = pair(name, "output_size", output_size)
    require_memory(name, size[0] + size[1], ARRAY_BYTES)  # each row and column is planned in Python
    y = pooling.adaptive_averages(x, size)
    return y if x is given else y[0]


class MaxPool2d(Module):
    """`functional.max_pool2d` as a module."""

    _repr_fields = "kernel_size stride padding dilation ceil_mode"

    def __init__(
        self,
        kernel_size: PairLike,
        stride: PairLike | None = None,
        padding: PairLike = 0,
        dilation: PairLike = 1,
        *,
        ceil_mode: bool = False,
    ) -> None:
        self.kernel_size, self.stride = kernel_size, kernel_size if stride is None else stride
        self.padding, self.dilation, self.ceil_mode = padding, dilation, ceil_mode

    def forward(self, input: ArrayLike) -> Array:
        windows = self.kernel_size, self.stride, self.padding
        return max_pool2d(input, *windows, self.dilation, self.ceil_mode)


class AvgPool2d(Module):
    """`functional.avg_pool2d` as a module."""

    _repr_fields = "kernel_size stride padding ceil_mode"

    def __init__(
        self,
        kernel_size: PairLike,
        stride: PairLike | None = None,
        padding: PairLike = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        self.kernel_size, self.stride = kernel_size, kernel_size if stride is None else stride
        self.padding, self.ceil_mode = padding, ceil_mode
        self.count_include_pad, self.divisor_override = count_include_pad, divisor_override

    def forward(self, input: ArrayLike) -> Array:
        windows = self.kernel_size, self.stride, self.padding, self.ceil_mode
        return avg_pool2d(input, *windows, self.count_include_pad, self.divisor_override)


class AdaptiveAvgPool2d(Module):
    """`functional.adaptive_avg_pool2d` as a module."""

    _repr_fields = "output_size"

    def __init__(self, output_size: int | Sequence[int | None]) -> None:
        self.output_size = output_size

    def forward(self, input: ArrayLike) -> Array:
        return adaptive_avg_pool2d(input, self.output_size)
