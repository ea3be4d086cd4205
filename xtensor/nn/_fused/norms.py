"""The norms, which are all one kernel under different cuts of the array."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import xtensor as xt
from xtensor._native import Array, Primitive
from xtensor.autograd._calls import Half, define
from xtensor.autograd._live import known, mask_of
from xtensor.autograd._masking import Lives, Masking, Step
from xtensor.autograd._mode import recording
from xtensor.nn._fused import composite
from xtensor.nn._fused.composite import Running, widened
from xtensor.nn._fused.kernels import (
    CPU,
    has_kernels,
    like,
    pull_back,
    run,
    widened_on_cpu,
    working_like,
)

_SHORT_PLANE = 8  # batch norm gathers each channel first, if it lies in shorter pieces than this


class Cut(NamedTuple):
    """The array as (runs, sets, length), of which each set is standardised.

    Item i has the weight and bias of channel `i // plane % channels`.
    """

    runs: int
    sets: int
    length: int
    channels: int
    plane: int
    fixed: bool = False  # the moments are given, and do not follow the array


def _compute_normalise(
    x: Array,
    variance: Array,
    mean: Array | None,
    weight: Array | None,
    bias: Array | None,
    cut: Cut,
    eps: float,
    running: Running | None,
) -> Array:
    """Moments that are not fixed are filled in. As arguments, the tape keeps them and not `y`."""
    found, given = (
        ((None, None), (variance, mean)) if cut.fixed else ((variance, mean), (None, None))
    )
    # A GPU's kernel moves the running statistics too, which spares it several launches.
    moves = (
        running and x.device is not CPU and running[0].is_contiguous and running[1].is_contiguous
    )
    *moved, momentum = running if running and moves else (None, None, 0.0)
    y = run("normalise", (like(x), *found, *moved), (x, *given, weight, bias), cut, (eps, momentum))
    if running and not moves and mean is not None:
        running.follow(variance, mean, cut.runs * cut.length)
    return y


@widened
def _composite(x: Array, variance: Array, mean: Any, weight: Any, cut: Cut, eps: float) -> Array:
    sets = x.reshape(cut[:3])
    if mean is not None:
        sets = sets - (mean[:, None] if cut.fixed else xt.mean(sets, axis=(0, 2), keepdims=True))
    spread = variance[:, None] if cut.fixed else xt.mean(sets * sets, axis=(0, 2), keepdims=True)
    planes = (sets * xt.rsqrt(spread + eps)).reshape(-1, cut.channels, cut.plane)
    return (planes if weight is None else planes * weight[:, None]).reshape(x.shape)


def _backward(
    g: Array,
    x: Array,
    variance: Array,
    mean: Array | None,
    weight: Array | None,
    cut: Cut,
    eps: float,
    wanted: Sequence[object],
) -> Sequence[Array | None]:
    if recording.get():
        by_bias = xt.sum(g.reshape(-1, cut.channels, cut.plane), axis=(0, 2))
        found = pull_back(
            lambda x, w: _composite(x, variance, mean, w, cut, eps), g, wanted[:2], x, weight
        )
        return *found, by_bias
    sums = like(x, (2, cut.channels))
    by_x = run("normalise_backward", (like(x), sums), (x, variance, mean, weight, g), cut, (eps,))
    return by_x, sums[0], sums[1]


def _masking(step: Step) -> Lives:
    """A set is left out whole or not at all, unless its moments are given."""
    cut, shape = step.saved["cut"], step.shape
    if (mask := mask_of(step.live)) is None:
        return {}
    if not cut.fixed:
        sets = xt.any(xt.broadcast_to(mask, shape).reshape(cut[:3]), axis=(0, 2))
        step.clear("variance", sets, 1)
        step.clear("mean", sets)
        if cut.runs == 1 and cut.length == shape[-1]:
            mask = sets.reshape(*shape[:-1], 1)
        else:
            mask = xt.broadcast_to(sets[:, None], cut[:3]).reshape(shape)
    step.clear("x", mask)
    return {"x": known(mask)}


_normalise = Primitive("normalise", _compute_normalise)
define(
    _normalise,
    "x variance mean weight bias cut eps running",
    half=Half.NATIVE,
    masking=Masking(_masking, by_lines=True),
    x__weight__bias=_backward,
)


def _moments(x: Array, cut: Cut, centred: bool = True) -> tuple[Array, Array | None]:
    """Room for the variance and the mean."""
    return working_like(x, cut.sets), working_like(x, cut.sets) if centred else None


def _flat(values: Array | None) -> Array | None:
    return values if values is None or values.ndim == 1 else values.reshape(-1)


def _over_last_axes(
    x: Array, n_axes: int, weight: Array | None, bias: Array | None, eps: float, centred: bool
) -> Array:
    length = math.prod(x.shape[x.ndim - n_axes :])
    cut = Cut(1, x.size // length, length, length, 1)
    x = xt.ascontiguousarray(x)
    return _normalise(x, *_moments(x, cut, centred), _flat(weight), _flat(bias), cut, eps, None)


@widened_on_cpu
def layer_norm(
    x: Array, n_axes: int, weight: Array | None, bias: Array | None, eps: float
) -> Array:
    if has_kernels(x):
        return _over_last_axes(x, n_axes, weight, bias, eps, True)
    return composite.layer_norm(x, n_axes, weight, bias, eps)


@widened_on_cpu
def rms_norm(x: Array, n_axes: int, weight: Array | None, eps: float) -> Array:
    if has_kernels(x):
        return _over_last_axes(x, n_axes, weight, None, eps, False)
    return composite.rms_norm(x, n_axes, weight, eps)


@widened_on_cpu
def group_norm(
    x: Array, groups: int, weight: Array | None, bias: Array | None, eps: float
) -> Array:
    if not has_kernels(x):
        return composite.group_norm(x, groups, weight, bias, eps)
    sets, x = x.shape[0] * groups, xt.ascontiguousarray(x)
    cut = Cut(1, sets, x.size // sets, x.shape[1], math.prod(x.shape[2:]))
    return _normalise(x, *_moments(x, cut), weight, bias, cut, eps, None)


def _by_channel(
    x: Array,
    given: tuple[Array, Array] | None,
    weight: Array | None,
    bias: Array | None,
    eps: float,
    running: Running | None,
) -> Array:
    runs, channels, plane = *x.shape[:2], math.prod(x.shape[2:])
    gathered = plane < _SHORT_PLANE and runs > 1
    if gathered:
        x, runs, plane = xt.swapaxes(x, 0, 1), 1, runs * plane
    x, cut = xt.ascontiguousarray(x), Cut(runs, channels, plane, channels, plane, given is not None)
    y = _normalise(x, *(given or _moments(x, cut)), weight, bias, cut, eps, running)
    return xt.ascontiguousarray(xt.swapaxes(y, 0, 1)) if gathered else y


@widened_on_cpu
def batch_norm(
    x: Array, weight: Array | None, bias: Array | None, eps: float, running: Running | None = None
) -> Array:
    if has_kernels(x):
        return _by_channel(x, None, weight, bias, eps, running)
    return composite.batch_norm(x, weight, bias, eps, running)


@widened_on_cpu
def batch_norm_eval(
    x: Array, mean: Array, variance: Array, weight: Array | None, bias: Array | None, eps: float
) -> Array:
    if has_kernels(x) and not (mean.requires_grad or variance.requires_grad):
        if x.itemsize == 2:
            variance, mean = variance.astype(xt.float32), mean.astype(xt.float32)
        return _by_channel(x, (variance, mean), weight, bias, eps, None)
    return composite.batch_norm_eval(x, mean, variance, weight, bias, eps)
