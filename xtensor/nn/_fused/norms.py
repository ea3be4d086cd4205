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
    centred: bool = True  # or else the variance is about zero
    fixed: bool = False  # the moments are given, and do not follow the array


def _compute_normalise(
    x: Array,
    standardisers: Array,
    weight: Array | None,
    bias: Array | None,
    given: tuple[Array, Array] | None,
    cut: Cut,
    eps: float,
    running: Running | None,
) -> Array:
    """`standardisers` are filled in. As an argument, the tape keeps them and not `y`.

    Each is a scale, centre, factor and offset, as in `_ops/moments.h`. `given` is the variance and
    the mean, if they are fixed.
    """
    found: Sequence[Any] = None, None
    moved, momentum = found, 0.0
    # A GPU's kernel moves the running statistics too, which spares it several launches.
    if (
        running
        and x.device is not CPU
        and all(y.is_contiguous and y.itemsize > 2 for y in running[:2])
    ):
        moved, momentum, running = running[:2], running.momentum, None
    elif running:
        found = working_like(x, cut.sets), working_like(x, cut.sets)
    written, read = (like(x), standardisers, *found, *moved), (x, *(given or (None, None)))
    y = run("normalise", written, (*read, weight, bias), cut, (eps, momentum))
    if running:
        running.follow(found[0], found[1], cut.runs * cut.length)
    return y


@widened
def _composite(x: Array, standardisers: Array, weight: Any, cut: Cut, eps: float) -> Array:
    sets = x.reshape(cut[:3])
    if cut.fixed:
        sets = (sets - standardisers[:, 1:2]) * standardisers[:, 2:3]
    else:
        sets = composite.standardised(sets, (0, 2), eps, cut.centred)
    planes = sets.reshape(-1, cut.channels, cut.plane)
    return (planes if weight is None else planes * weight[:, None]).reshape(x.shape)


def _backward(
    g: Array,
    x: Array,
    standardisers: Array,
    weight: Array | None,
    cut: Cut,
    eps: float,
    wanted: Sequence[object],
) -> Sequence[Array | None]:
    if recording.get():
        by_bias = xt.sum(g.reshape(-1, cut.channels, cut.plane), axis=(0, 2))
        found = pull_back(
            lambda x, w: _composite(x, standardisers, w, cut, eps), g, wanted[:2], x, weight
        )
        return *found, by_bias
    sums = like(x, (2, cut.channels))
    by_x = run("normalise_backward", (like(x), sums), (x, standardisers, weight, g), cut)
    return by_x, sums[0], sums[1]


def _masking(step: Step) -> Lives:
    """A set is left out whole or not at all, unless its moments are given."""
    cut, shape = step.saved["cut"], step.shape
    if (mask := mask_of(step.live)) is None:
        return {}
    if not cut.fixed:
        sets = xt.any(xt.broadcast_to(mask, shape).reshape(cut[:3]), axis=(0, 2))
        step.clear("standardisers", sets[:, None])
        if cut.runs == 1 and cut.length == shape[-1]:
            mask = sets.reshape(*shape[:-1], 1)
        else:
            mask = xt.broadcast_to(sets[:, None], cut[:3]).reshape(shape)
    step.clear("x", mask)
    return {"x": known(mask)}


_primitive = Primitive("normalise", _compute_normalise)
define(
    _primitive,
    "x standardisers weight bias given cut eps running",
    half=Half.NATIVE,
    masking=Masking(_masking, by_lines=True),
    x__weight__bias=_backward,
)


def _normalise(
    x: Array,
    weight: Array | None,
    bias: Array | None,
    cut: Cut,
    eps: float,
    given: tuple[Array, Array] | None = None,
    running: Running | None = None,
) -> Array:
    standardisers = working_like(x, (cut.sets, 4))
    return _primitive(
        xt.ascontiguousarray(x), standardisers, weight, bias, given, cut, eps, running
    )


def _flat(values: Array | None) -> Array | None:
    return values if values is None or values.ndim == 1 else values.reshape(-1)


def _over_last_axes(
    x: Array, n_axes: int, weight: Array | None, bias: Array | None, eps: float, centred: bool
) -> Array:
    length = math.prod(x.shape[x.ndim - n_axes :])
    cut = Cut(1, x.size // length, length, length, 1, centred)
    return _normalise(x, _flat(weight), _flat(bias), cut, eps)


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
    sets = x.shape[0] * groups
    cut = Cut(1, sets, x.size // sets, x.shape[1], math.prod(x.shape[2:]))
    return _normalise(x, weight, bias, cut, eps)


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
    cut = Cut(runs, channels, plane, channels, plane, fixed=given is not None)
    y = _normalise(x, weight, bias, cut, eps, given, running)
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
            variance, mean = (y.astype(xt.float32, copy=False) for y in (variance, mean))
        return _by_channel(x, (variance, mean), weight, bias, eps, None)
    return composite.batch_norm_eval(x, mean, variance, weight, bias, eps)
