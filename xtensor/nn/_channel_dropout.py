"""Dropout of whole channels, for inputs whose neighbouring values are much alike."""

from collections.abc import Callable

from xtensor._namespace.common.types import ArrayLike
from xtensor._native import Array
from xtensor.nn._checks import as_floating, number
from xtensor.nn._layers import drop_at_random
from xtensor.nn._module import Module

# For each number of axes that a function takes, the axis of the channels.
_CHANNEL_AXES = {
    "dropout1d": {2: 0, 3: 1},
    "dropout2d": {2: 1, 3: 1, 4: 1},
    "dropout3d": {4: 0, 5: 1},
}


def _drop_channels(name: str, input: ArrayLike, p: float, training: bool, inplace: bool) -> Array:
    x, p = as_floating(name, input), number(name, "p", p, 0, 1)
    if (axis := _CHANNEL_AXES[name].get(x.ndim)) is None:
        ranks = " or ".join(map(str, _CHANNEL_AXES[name]))
        raise ValueError(f"{name}: input must have {ranks} axes, but has shape {x.shape}")
    draws = x.shape[: axis + 1] + (1,) * (x.ndim - axis - 1)
    return drop_at_random(x, draws, p, training, inplace)


def dropout1d(
    input: ArrayLike, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Array:
    """`dropout` of whole channels of (batch, channels, length), or of one such sample."""
    return _drop_channels("dropout1d", input, p, training, inplace)


def dropout2d(
    input: ArrayLike, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Array:
    """`dropout` of whole channels of (batch, channels, height, width).

    As in PyTorch, an input of fewer axes still starts with the batch and the channels.
    """
    return _drop_channels("dropout2d", input, p, training, inplace)


def dropout3d(
    input: ArrayLike, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Array:
    """`dropout` of whole channels of (batch, channels, depth, height, width), or of one sample."""
    return _drop_channels("dropout3d", input, p, training, inplace)


class _ChannelDropout(Module):
    _repr_fields = "p"
    _drop: Callable[..., Array]

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        self.p, self.inplace = number(type(self).__name__, "p", p, 0, 1), inplace

    def forward(self, input: ArrayLike) -> Array:
        return self._drop(input, self.p, self.training, self.inplace)


class Dropout1d(_ChannelDropout):
    """`functional.dropout1d` while the module is in training, and else nothing."""

    _drop = staticmethod(dropout1d)


class Dropout2d(_ChannelDropout):
    """`functional.dropout2d` while the module is in training, and else nothing."""

    _drop = staticmethod(dropout2d)


class Dropout3d(_ChannelDropout):
    """`functional.dropout3d` while the module is in training, and else nothing."""

    _drop = staticmethod(dropout3d)
