"""Normalisation over the batch, over groups of channels, and over the last axes."""

from typing import ClassVar, TypeGuard

import xtensor as xt
from xtensor import _native
from xtensor._namespace.common.dtypes import is_half, widened
from xtensor._namespace.common.types import ArrayLike, DeviceLike, DTypeLike, Shape, ShapeLike
from xtensor._native import Array
from xtensor.nn._autocast import autocast_if_cautious, autocast_mixed, is_autocast
from xtensor.nn._checks import as_shape, integer, layer_input, number, optional_operand
from xtensor.nn._fused import norms
from xtensor.nn._module import Module
from xtensor.nn._parameter import Parameter, fill, new_parameter, parameter_dtype

_FLOAT32_EPS, _FLOAT64_EPS = 2.0**-23, 2.0**-52


def _channels(name: str, x: Array) -> Shape:
    if x.ndim < 2:
        raise ValueError(f"{name}: input must be (batch, channels, ...), but has shape {x.shape}")
    return x.shape[1:2]


def _last_axes(name: str, x: Array, normalized_shape: ShapeLike) -> Shape:
    shape = as_shape(name, "normalized_shape", normalized_shape)
    if x.shape[-len(shape) :] != shape:
        raise ValueError(f"{name}: the input's shape {x.shape} does not end in {shape}")
    return shape


def _is_float32_for_half(statistics: object, x: object) -> TypeGuard[Array]:
    """Whether these are float32 statistics for half-precision input."""
    if not isinstance(statistics, Array) or not isinstance(x, Array) or not is_half(x.dtype):
        return False
    return statistics.dtype == xt.float32 and statistics.device is x.device


def norm_input(name: str, x: ArrayLike, weight: object, mean: object) -> Array:
    """The input, which has to suit the weight or else the running statistics."""
    like = mean if weight is None and not _is_float32_for_half(mean, x) else weight
    return layer_input(name, x, like)


def running_statistics(
    name: str, x: Array, running_mean: ArrayLike | None, running_var: ArrayLike | None, moved: bool
) -> tuple[Array, Array] | None:
    """The mean and the variance. Only those that are to be `moved` in place may be absent."""
    like = running_mean if _is_float32_for_half(running_mean, x) else x
    mean = optional_operand(name, "running_mean", running_mean, like, x.shape[1:2])
    variance = optional_operand(name, "running_var", running_var, like, x.shape[1:2])
    if mean is None or variance is None:
        if not moved or mean is not variance:
            raise ValueError(f"{name}: needs both running statistics, or in training neither")
        return None
    if not moved:
        return mean, variance
    if mean is not running_mean or variance is not running_var:
        raise TypeError(f"{name}: training updates the running statistics, so they must be Arrays")
    if _native.is_readonly(mean) or _native.is_readonly(variance):
        raise ValueError(f"{name}: training updates the running statistics, but one is read-only")
    return mean.detach(), variance.detach()


@autocast_mixed
def batch_norm(
    input: ArrayLike,
    running_mean: ArrayLike | None,
    running_var: ArrayLike | None,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Array:
    """Standardise each channel (axis 1), then scale and shift it.

    If `training`, the batch's own statistics are used, and the running ones move toward them by
    the share `momentum`, in place. Otherwise the running ones are used. For half-precision input
    they may be float32.
    """
    name = "batch_norm"
    x = norm_input(name, input, weight, running_mean)
    shape, eps = _channels(name, x), number(name, "eps", eps, 0)
    w = optional_operand(name, "weight", weight, x, shape)
    b = optional_operand(name, "bias", bias, x, shape)
    running = running_statistics(name, x, running_mean, running_var, moved=training)
    if running and not training:
        return norms.batch_norm_eval(x, *running, w, b, eps)
    if x.size == shape[0] > 0:
        raise ValueError(
            f"{name}: training needs more than one value per channel, but the shape is {x.shape}; "
            "for single samples, call eval() on the module"
        )
    return norms.batch_norm(x, w, b, eps, running, number(name, "momentum", momentum, 0, 1))


@autocast_if_cautious
@autocast_mixed
def group_norm(
    input: ArrayLike,
    num_groups: int,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    eps: float = 1e-5,
) -> Array:
    """Standardise each group of channels of each sample, then scale and shift each channel."""
    name = "group_norm"
    x, groups = layer_input(name, input, weight), integer(name, "num_groups", num_groups, 1)
    shape = _channels(name, x)
    if shape[0] % groups:
        raise ValueError(f"{name}: the channels of shape {x.shape} make no {groups} equal groups")
    w = optional_operand(name, "weight", weight, x, shape)
    b = optional_operand(name, "bias", bias, x, shape)
    return norms.group_norm(x, groups, w, b, number(name, "eps", eps, 0))


@autocast_if_cautious
@autocast_mixed
def layer_norm(
    input: ArrayLike,
    normalized_shape: ShapeLike,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    eps: float = 1e-5,
) -> Array:
    """Standardise over the last axes, which have `normalized_shape`, then scale and shift."""
    name = "layer_norm"
    x = layer_input(name, input, weight)
    shape = _last_axes(name, x, normalized_shape)
    w = optional_operand(name, "weight", weight, x, shape)
    b = optional_operand(name, "bias", bias, x, shape)
    return norms.layer_norm(x, len(shape), w, b, number(name, "eps", eps, 0))


@autocast_if_cautious
@autocast_mixed
def rms_norm(
    input: ArrayLike,
    normalized_shape: ShapeLike,
    weight: ArrayLike | None = None,
    eps: float | None = None,
) -> Array:
    """Divide by the root mean square over the last axes, then scale.

    `eps` is by default the machine epsilon of float64 for that dtype, and else of float32.
    """
    name = "rms_norm"
    x = layer_input(name, input, weight)
    shape = _last_axes(name, x, normalized_shape)
    default = _FLOAT64_EPS if x.itemsize == 8 else _FLOAT32_EPS
    eps = default if eps is None else number(name, "eps", eps, 0)
    w = optional_operand(name, "weight", weight, x, shape)
    return norms.layer_norm(x, len(shape), w, None, eps, centred=False)


class _Norm(Module):
    weight: Parameter | None
    bias: Parameter | None

    def _make_affine(
        self,
        shape: Shape,
        scaled: bool,
        bias: bool,
        device: DeviceLike | None,
        dtype: DTypeLike | None,
    ) -> None:
        name = type(self).__name__
        self.weight = new_parameter(name, shape, device, dtype) if scaled else None
        self.bias = new_parameter(name, shape, device, dtype) if scaled and bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Go back to a scale of 1 and a shift of 0."""
        fill(self.weight, 1)
        fill(self.bias, 0)

    def _require_channels(self, x: Array, count: int) -> None:
        if x.shape[1:2] != (count,):
            raise ValueError(
                f"{type(self).__name__}: input must be (batch, {count}, ...), not {x.shape}"
            )


class _RunningNorm(_Norm):
    """A norm of each channel, which may keep running statistics."""

    _repr_fields = "num_features eps momentum affine track_running_stats"
    _ranks: ClassVar[tuple[int, ...]]
    _float32_buffers = ("running_mean", "running_var")
    running_mean: Array | None
    running_var: Array | None
    num_batches_tracked: Array | None

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: DeviceLike | None = None,
        dtype: DTypeLike | None = None,
        *,
        bias: bool = True,
    ) -> None:
        name = type(self).__name__
        self.num_features = integer(name, "num_features", num_features)
        self.eps, self.affine = number(name, "eps", eps, 0), affine
        self.momentum = None if momentum is None else number(name, "momentum", momentum, 0, 1)
        self.track_running_stats, dtype = track_running_stats, parameter_dtype(name, dtype)
        statistics = {
            "running_mean": xt.empty(num_features, dtype=widened(dtype), device=device),
            "running_var": xt.empty(num_features, dtype=widened(dtype), device=device),
            "num_batches_tracked": xt.empty((), dtype=xt.int64, device=device),
        }
        for key, value in statistics.items():
            self.register_buffer(key, value if track_running_stats else None)
        self._make_affine((num_features,), affine, bias, device, dtype)

    def reset_running_stats(self) -> None:
        """Forget the batches seen so far."""
        fill(self.running_mean, 0)
        fill(self.running_var, 1)
        fill(self.num_batches_tracked, 0)

    def reset_parameters(self) -> None:
        """Go back to a scale of 1 and a shift of 0, and forget the batches seen so far."""
        super().reset_parameters()
        self.reset_running_stats()

    def _input(self, input: ArrayLike) -> Array:
        name = type(self).__name__
        x = input if is_autocast(input) else norm_input(name, input, self.weight, self.running_mean)
        if x.ndim not in self._ranks:
            ranks = " or ".join(map(str, self._ranks))
            raise ValueError(f"{name}: input must have {ranks} axes, but has shape {x.shape}")
        return x


class _BatchNorm(_RunningNorm):
    def forward(self, input: ArrayLike) -> Array:
        x, mean, variance = self._input(input), self.running_mean, self.running_var
        self._require_channels(x, self.num_features)
        if self.training and not self.track_running_stats:
            mean = variance = None
        counter = self.num_batches_tracked if self.training and mean is not None else None
        momentum = self.momentum
        if momentum is None:
            momentum = 0.0 if counter is None else 1 / (int(counter) + 1)
        own = self.training or mean is None
        y = batch_norm(x, mean, variance, self.weight, self.bias, own, momentum, self.eps)
        if counter is not None:
            counter += 1
        return y


class BatchNorm1d(_BatchNorm):
    """`functional.batch_norm` for (batch, channels) or (batch, channels, length).

    It keeps running statistics for use after `eval()`: with `momentum=None` their plain average,
    and without `track_running_stats` none, so that each batch is standardised by its own.
    """

    _ranks = (2, 3)


class BatchNorm2d(_BatchNorm):
    """Like `BatchNorm1d`, for (batch, channels, height, width)."""

    _ranks = (4,)


class BatchNorm3d(_BatchNorm):
    """Like `BatchNorm1d`, for (batch, channels, depth, height, width)."""

    _ranks = (5,)


class GroupNorm(_Norm):
    """`functional.group_norm`, with a learned scale and shift if `affine`."""

    _repr_fields = "num_groups num_channels eps affine"

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: DeviceLike | None = None,
        dtype: DTypeLike | None = None,
        *,
        bias: bool = True,
    ) -> None:
        self.num_groups = integer("GroupNorm", "num_groups", num_groups, 1)
        self.num_channels = integer("GroupNorm", "num_channels", num_channels)
        if num_channels % num_groups:
            raise ValueError(
                f"GroupNorm: {num_channels} channels make no {num_groups} equal groups"
            )
        self.eps, self.affine = number("GroupNorm", "eps", eps, 0), affine
        self._make_affine((num_channels,), affine, bias, device, dtype)

    def forward(self, input: ArrayLike) -> Array:
        x = input if is_autocast(input) else layer_input("GroupNorm", input, self.weight)
        self._require_channels(x, self.num_channels)
        return group_norm(x, self.num_groups, self.weight, self.bias, self.eps)


class LayerNorm(_Norm):
    """`functional.layer_norm`, with a learned scale and shift if `elementwise_affine`."""

    _repr_fields = "normalized_shape eps elementwise_affine"

    def __init__(
        self,
        normalized_shape: ShapeLike,
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: DeviceLike | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        self.normalized_shape = as_shape("LayerNorm", "normalized_shape", normalized_shape)
        self.eps, self.elementwise_affine = number("LayerNorm", "eps", eps, 0), elementwise_affine
        self._make_affine(self.normalized_shape, elementwise_affine, bias, device, dtype)

    def forward(self, input: ArrayLike) -> Array:
        return layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)


class RMSNorm(_Norm):
    """`functional.rms_norm`, with a learned scale if `elementwise_affine`."""

    _repr_fields = "normalized_shape eps elementwise_affine"

    def __init__(
        self,
        normalized_shape: ShapeLike,
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: DeviceLike | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        self.normalized_shape = as_shape("RMSNorm", "normalized_shape", normalized_shape)
        self.eps = None if eps is None else number("RMSNorm", "eps", eps, 0)
        self.elementwise_affine = elementwise_affine
        self._make_affine(self.normalized_shape, elementwise_affine, False, device, dtype)

    def forward(self, input: ArrayLike) -> Array:
        return rms_norm(input, self.normalized_shape, self.weight, self.eps)
