"""Normalisation of each channel of each sample."""

import math
import warnings

import xtensor as xt
from xtensor._namespace.common.dtypes import widened
from xtensor._namespace.common.types import ArrayLike, DeviceLike, DTypeLike
from xtensor._native import Array
from xtensor.nn._autocast import autocast_mixed
from xtensor.nn._checks import number, optional_operand
from xtensor.nn._fused import norms
from xtensor.nn._norms import _RunningNorm, norm_input, running_statistics


def _move(running: tuple[Array, Array], x: Array, momentum: float) -> None:
    """Toward the mean over the batch of each sample's own statistics."""
    x, axes = x.detach().astype(widened(x.dtype), copy=False), tuple(range(2, x.ndim))
    found = xt.mean(x, axis=axes), xt.var(x, axis=axes, correction=1)
    for moment, own in zip(running, found, strict=True):
        moment[...] = moment * (1 - momentum) + xt.mean(own, axis=0) * momentum


@autocast_mixed
def instance_norm(
    input: ArrayLike,
    running_mean: ArrayLike | None = None,
    running_var: ArrayLike | None = None,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Array:
    """Standardise each channel (axis 1) of each sample, then scale and shift it.

    If `use_input_stats`, the running statistics, if given, move toward those of the samples by the
    share `momentum`, in place. Otherwise they are what is used, as in `batch_norm`.
    """
    name = "instance_norm"
    x, eps = norm_input(name, input, weight, running_mean), number(name, "eps", eps, 0)
    if x.ndim < 2 or (use_input_stats and math.prod(x.shape[2:]) == 1):
        raise ValueError(
            f"{name}: input must be (batch, channels, ...) with more than one value in each "
            f"channel, but has shape {x.shape}"
        )
    w = optional_operand(name, "weight", weight, x, x.shape[1:2])
    b = optional_operand(name, "bias", bias, x, x.shape[1:2])
    running = running_statistics(name, x, running_mean, running_var, moved=use_input_stats)
    if running and not use_input_stats:
        return norms.batch_norm_eval(x, *running, w, b, eps)
    momentum = number(name, "momentum", momentum, 0, 1)
    y = norms.group_norm(x, max(x.shape[1], 1), w, b, eps)
    if running and x.size:
        _move(running, x, momentum)
    return y


class _InstanceNorm(_RunningNorm):
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: DeviceLike | None = None,
        dtype: DTypeLike | None = None,
        *,
        bias: bool = True,
    ) -> None:
        settings = eps, momentum, affine, track_running_stats
        super().__init__(num_features, *settings, device, dtype, bias=bias)

    def forward(self, input: ArrayLike) -> Array:
        given = self._input(input)
        x = given if given.ndim == max(self._ranks) else given[None]
        if self.affine or self.running_mean is not None:
            self._require_channels(x, self.num_features)
        elif x.shape[1] != self.num_features:  # nothing depends on it, and PyTorch only warns
            name = type(self).__name__
            message = f"{name}: the input has {x.shape[1]} channels, not {self.num_features}"
            warnings.warn(message, stacklevel=3)
        own = self.training or not self.track_running_stats
        arrays = self.running_mean, self.running_var, self.weight, self.bias
        y = instance_norm(x, *arrays, own, self.momentum or 0.0, self.eps)
        return y if x is given else y[0]


class InstanceNorm1d(_InstanceNorm):
    """`functional.instance_norm` for (batch, channels, length), or one such sample.

    With `track_running_stats` it keeps running statistics, and uses them after `eval()`.
    """

    _ranks = (2, 3)


class InstanceNorm2d(_InstanceNorm):
    """Like `InstanceNorm1d`, for (batch, channels, height, width)."""

    _ranks = (3, 4)


class InstanceNorm3d(_InstanceNorm):
    """Like `InstanceNorm1d`, for (batch, channels, depth, height, width)."""

    _ranks = (4, 5)
