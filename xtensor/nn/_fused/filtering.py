"""Convolution along one, two or three axes, as calls of the fused ops."""

import math
from typing import Any

import xtensor as xt
from xtensor._namespace.common.types import Shape
from xtensor._native import Array
from xtensor.nn._fused import convolution_rules  # noqa: F401
from xtensor.nn._fused.convolution import conv, conv_transpose
from xtensor.nn._fused.linear import linear
from xtensor.nn._fused.sweeps import FLAT, Sweep, sweeps
from xtensor.nn._precision import in_float32


def _is_one_window(axes: list[Sweep], groups: int) -> bool:
    """Whether each filter meets every item of an example once, as those of a linear layer do."""
    for size, taps, _, padding, dilation, places in axes:
        if places > 1 or padding or dilation > 1 or taps != size:
            return False
    return groups == 1


def _call(
    x: Array, weight: Array, bias: Array | None, op: Any, axes: list[Sweep], groups: int
) -> Array:
    if len(axes) == 1:  # a signal is an image of one row
        return _call(x[:, :, None], weight[:, :, None], bias, op, [FLAT, *axes], groups)[:, :, 0]
    deep, down, across = [FLAT, *axes][-3:]
    y: Array = op(x, weight, bias, deep=deep, down=down, across=across, groups=groups)
    return y


_call_in_float32 = in_float32(_call)


def _as_matrix(x: Array) -> Array:
    return x.reshape(len(x), math.prod(x.shape[1:]))


def convolve(
    x: Array,
    weight: Array,
    bias: Array | None,
    stride: Shape,
    padding: Shape,
    dilation: Shape,
    groups: int,
    same: bool = False,
) -> Array:
    """With `same`, the ends are padded further if that is needed to keep the size."""
    axes = sweeps(x, weight.shape[2:], stride, padding, dilation)
    if same:
        axes = [axis._replace(places=axis.size) for axis in axes]
    if _is_one_window(axes, groups):
        y = linear(_as_matrix(x), _as_matrix(weight), bias)
        return y.reshape(*y.shape, *[1] * len(axes))
    return _call(x, weight, bias, conv, axes, groups)


def convolve_transposed(
    x: Array,
    weight: Array,
    bias: Array | None,
    stride: Shape,
    padding: Shape,
    dilation: Shape,
    groups: int,
    size: Shape,
) -> Array:
    """The result has this `size` along the axes that the window sweeps."""
    axes = [*map(Sweep, size, weight.shape[2:], stride, padding, dilation, x.shape[2:])]
    if _is_one_window(axes, groups):
        shifts = None if bias is None else xt.repeat(bias, math.prod(size))
        y = linear(_as_matrix(x), _as_matrix(weight).T, shifts)
        return y.reshape(len(x), *weight.shape[1:])
    # A GPU's kernels read half types as they are, and the CPU's do not.
    call = _call_in_float32 if x.device == "cpu" else _call
    return call(x, weight, bias, conv_transpose, axes, groups)
