"""The pooling functions as modules."""

from collections.abc import Callable

from xtensor._namespace.common.types import ArrayLike
from xtensor._native import Array
from xtensor.nn._module import Module
from xtensor.nn._pool_functions import (
    Extents,
    Maxima,
    OutputSize,
    adaptive_avg_pool1d,
    adaptive_avg_pool2d,
    adaptive_avg_pool3d,
    adaptive_max_pool1d,
    adaptive_max_pool2d,
    adaptive_max_pool3d,
    avg_pool1d,
    avg_pool2d,
    avg_pool3d,
    max_pool1d,
    max_pool2d,
    max_pool3d,
)


class _MaxPool(Module):
    _repr_fields = "kernel_size stride padding dilation ceil_mode"
    _pool: Callable[..., Maxima]
    return_indices = False  # for pickles that lack it

    def __init__(
        self,
        kernel_size: Extents,
        stride: Extents | None = None,
        padding: Extents = 0,
        dilation: Extents = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        self.kernel_size, self.stride = kernel_size, kernel_size if stride is None else stride
        self.padding, self.dilation = padding, dilation
        self.return_indices, self.ceil_mode = return_indices, ceil_mode

    def forward(self, input: ArrayLike) -> Maxima:
        windows = self.kernel_size, self.stride, self.padding, self.dilation, self.ceil_mode
        return self._pool(input, *windows, self.return_indices)


class _AvgPool(Module):
    _repr_fields = "kernel_size stride padding ceil_mode"

    def __init__(
        self,
        kernel_size: Extents,
        stride: Extents | None = None,
        padding: Extents = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        self.kernel_size, self.stride = kernel_size, kernel_size if stride is None else stride
        self.padding, self.ceil_mode, self.count_include_pad = padding, ceil_mode, count_include_pad


class _AvgPoolWithDivisor(_AvgPool):
    _pool: Callable[..., Array]

    def __init__(
        self,
        kernel_size: Extents,
        stride: Extents | None = None,
        padding: Extents = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, count_include_pad)
        self.divisor_override = divisor_override

    def forward(self, input: ArrayLike) -> Array:
        windows = self.kernel_size, self.stride, self.padding, self.ceil_mode
        return self._pool(input, *windows, self.count_include_pad, self.divisor_override)


class _AdaptiveAvgPool(Module):
    _repr_fields = "output_size"
    _pool: Callable[..., Array]

    def __init__(self, output_size: OutputSize) -> None:
        self.output_size = output_size

    def forward(self, input: ArrayLike) -> Array:
        return self._pool(input, self.output_size)


class _AdaptiveMaxPool(Module):
    _repr_fields = "output_size"
    _pool: Callable[..., Maxima]

    def __init__(self, output_size: OutputSize, return_indices: bool = False) -> None:
        self.output_size, self.return_indices = output_size, return_indices

    def forward(self, input: ArrayLike) -> Maxima:
        return self._pool(input, self.output_size, self.return_indices)


class MaxPool1d(_MaxPool):
    """`functional.max_pool1d` as a module."""

    _pool = staticmethod(max_pool1d)


class MaxPool2d(_MaxPool):
    """`functional.max_pool2d` as a module."""

    _pool = staticmethod(max_pool2d)


class MaxPool3d(_MaxPool):
    """`functional.max_pool3d` as a module."""

    _pool = staticmethod(max_pool3d)


class AvgPool1d(_AvgPool):
    """`functional.avg_pool1d` as a module."""

    def forward(self, input: ArrayLike) -> Array:
        windows = self.kernel_size, self.stride, self.padding, self.ceil_mode
        return avg_pool1d(input, *windows, self.count_include_pad)


class AvgPool2d(_AvgPoolWithDivisor):
    """`functional.avg_pool2d` as a module."""

    _pool = staticmethod(avg_pool2d)


class AvgPool3d(_AvgPoolWithDivisor):
    """`functional.avg_pool3d` as a module."""

    _pool = staticmethod(avg_pool3d)


class AdaptiveAvgPool1d(_AdaptiveAvgPool):
    """`functional.adaptive_avg_pool1d` as a module."""

    _pool = staticmethod(adaptive_avg_pool1d)


class AdaptiveAvgPool2d(_AdaptiveAvgPool):
    """`functional.adaptive_avg_pool2d` as a module."""

    _pool = staticmethod(adaptive_avg_pool2d)


class AdaptiveAvgPool3d(_AdaptiveAvgPool):
    """`functional.adaptive_avg_pool3d` as a module."""

    _pool = staticmethod(adaptive_avg_pool3d)


class AdaptiveMaxPool1d(_AdaptiveMaxPool):
    """`functional.adaptive_max_pool1d` as a module."""

    _pool = staticmethod(adaptive_max_pool1d)


class AdaptiveMaxPool2d(_AdaptiveMaxPool):
    """`functional.adaptive_max_pool2d` as a module."""

    _pool = staticmethod(adaptive_max_pool2d)


class AdaptiveMaxPool3d(_AdaptiveMaxPool):
    """`functional.adaptive_max_pool3d` as a module."""

    _pool = staticmethod(adaptive_max_pool3d)
