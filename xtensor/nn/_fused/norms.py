"""Layer, RMS, group and batch norm: one op, which a Cut tells what to standardise together."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import xtensor as xt
from xtensor import _native
from xtensor._core.fused import empty_like, empty_widened, fused_op
from xtensor._namespace.common.defaults import CPU
from xtensor._namespace.common.dtypes import widened
from xtensor._namespace.common.scaling import power_of_two_near
from xtensor._native import Array
from xtensor.autograd._batch_rules import looping
from xtensor.autograd._batching import Batching, define_batching
from xtensor.autograd._derivatives import Joint, KernelDerivatives
from xtensor.autograd._layers import define
from xtensor.autograd._live import from_mask, mask_of
from xtensor.autograd._masking import LiveOperands, MaskContext, Masking
from xtensor.nn._fused.backward import pull_back

_SHORT_PLANE = 8  # a GPU gathers each channel of a batch first, if it lies in shorter pieces


class Cut(NamedTuple):
    """The array as (runs, sets, length), of which each set is standardised.

    Item i has the weight and bias of channel `i // plane % channels`.
    """

    runs: int
    sets: int
    length: int
    channels: int
    plane: int
    centred: bool = True  # False for the RMS norm, which subtracts no mean
    fixed: bool = False  # the moments are given, and do not follow the array

    def as_sets(self, x: Array) -> Array:
        return x.reshape(self.runs, self.sets, self.length)

    def as_planes(self, x: Array) -> Array:
        return x.reshape(x.size // max(self.channels * self.plane, 1), self.channels, self.plane)


class Moments(NamedTuple):
    """The mean and the variance of each set."""

    mean: Array | None = None
    variance: Array | None = None


def _standardised(sets: Array, eps: float, centred: bool) -> Array:
    """Each set is taken in a unit near its spread, which keeps its squares in range."""
    plain, axes = sets.detach(), (0, 2)
    if centred:
        spread = xt.std(plain, axis=axes, keepdims=True)
    else:
        spread = xt.linalg.vector_norm(plain, axis=axes, keepdims=True)
    unit = power_of_two_near(xt.maximum(spread, math.sqrt(eps)))
    if centred:
        # Scaling down must come before the subtraction, and scaling up after it.
        down = xt.maximum(unit, 1)
        x = (sets / down - xt.mean(plain, axis=axes, keepdims=True) / down) / (unit / down)
        x = x - xt.mean(x, axis=axes, keepdims=True)
    else:
        x = sets / unit
    return x * xt.rsqrt(xt.mean(x * x, axis=axes, keepdims=True) + eps / unit / unit)


def _affine(sets: Array, weight: Array | None, bias: Array | None, cut: Cut) -> Array:
    planes = cut.as_planes(sets)
    planes = planes if weight is None else planes * weight[:, None]
    return planes if bias is None else planes + bias[:, None]


def _results(x: Array, *others: Any, cut: Cut, **options: Any) -> dict[str, Array]:
    return {"y": empty_like(x), "standardisers": empty_widened(x, (cut.sets, 4))}


@fused_op(allocate=_results, notes=("standardisers",), writes=("running_mean", "running_variance"))
def normalise(
    x: Array,
    weight: Array | None,
    bias: Array | None,
    mean: Any,
    variance: Any,
    running_mean: Any,
    running_variance: Any,
    *,
    cut: Cut,
    eps: float,
    momentum: float,
) -> Array:
    """`mean` and `variance` are given if they are fixed. The running ones, if given, move toward
    those of `x` by the share `momentum`. All four have the dtype that `x` is computed in.

    The kernel notes each set's scale, centre, factor and offset, as in `_ops/moments.h`.
    """
    sets = cut.as_sets(x)
    if running_mean is not None and x.size:
        plain = sets.detach()
        found = xt.mean(plain, axis=(0, 2)), xt.var(plain, axis=(0, 2), correction=1)
        for running, own in zip((running_mean, running_variance), found, strict=True):
            running[...] = running * (1 - momentum) + own * momentum
    if cut.fixed:
        sets = (sets - mean[:, None]) * xt.rsqrt(variance + eps)[:, None]
    else:
        sets = _standardised(sets, eps, cut.centred)
    return _affine(sets, weight, bias, cut).reshape(x.shape)


def _standardised_again(
    x: Array, standardisers: Array, cut: Cut, eps: float, by_kernel: bool = False
) -> Array:
    """What a call of `normalise` found before its weight and bias."""
    if cut.fixed:
        _, centre, factor, _ = xt.unstack(standardisers[..., None], axis=1)
        return (cut.as_sets(x) - centre) * factor
    if by_kernel:
        return _apply(x, None, None, cut, eps)
    return _standardised(cut.as_sets(x), eps, cut.centred)


def _backward_results(g: Array, x: Array, *others: Any, cut: Cut, eps: float) -> dict[str, Array]:
    return {"dx": empty_like(x), "sums": empty_like(x, (2, cut.channels))}


@fused_op(outputs=("dx", "sums"), allocate=_backward_results)
def normalise_backward(
    g: Array, x: Array, standardisers: Array, weight: Array | None, *, cut: Cut, eps: float
) -> tuple[Array, Array]:
    """The gradient of `x`, and those of the weight and the bias in one array."""

    def normalised(x: Array, weight: Array) -> Array:
        return _affine(_standardised_again(x, standardisers, cut, eps), weight, None, cut)

    planes = cut.as_planes(g)
    weight = xt.ones(cut.channels, dtype=x.dtype, device=x.device) if weight is None else weight
    by_x, by_weight = pull_back(normalised, planes, x, weight)
    return by_x, xt.stack([by_weight, xt.sum(planes, axis=(0, 2))])


def _backward(
    g: Array, x: Array, standardisers: Array, weight: Array | None, cut: Cut, eps: float
) -> Sequence[Array]:
    by_x, sums = normalise_backward(g, x, standardisers, weight, cut=cut, eps=eps)
    return by_x, sums[0], sums[1]


def _mask(ctx: MaskContext) -> LiveOperands:
    """A set is left out whole or not at all, unless its moments are given."""
    cut, shape = ctx.saved["cut"], ctx.shape
    if (mask := mask_of(ctx.live)) is None:
        return {}
    if not cut.fixed:
        sets = xt.any(cut.as_sets(xt.broadcast_to(mask, shape)), axis=(0, 2))
        ctx.clear("standardisers", sets[:, None])
        if cut.runs == 1 and cut.length == shape[-1]:
            mask = sets.reshape(*shape[:-1], 1)
        else:
            mask = xt.broadcast_to(sets[:, None], (cut.runs, cut.sets, cut.length)).reshape(shape)
    ctx.clear("x", mask)
    return {"x": from_mask(mask)}


define(
    normalise,
    KernelDerivatives(
        Joint(("x", "weight", "bias"), _backward), masking=Masking(_mask, by_lines=True)
    ),
)


def _merged(cut: Cut, size: int) -> Cut | None:
    """The cut of so many arrays in a row, if there is one that keeps their sets apart."""
    if cut.fixed:
        return cut._replace(runs=size * cut.runs)
    return cut._replace(sets=size * cut.sets) if cut.runs == 1 else None


def _on_batch(layer: Batching, op: Any, *operands: Any, cut: Cut, **options: Any) -> Any:
    x, weight, bias, *moments = operands
    merged, is_running = _merged(cut, layer.size), moments[-1] is not None
    if not merged or is_running or any(layer.find(moment) is not None for moment in moments):
        return looping(layer, op, *operands, cut=cut, **options)
    if layer.find(weight) is not None or layer.find(bias) is not None:
        y, standardisers = op(x, None, None, *moments, cut=cut, **options)
        return _affine(y, weight, bias, cut).reshape(x.shape), standardisers
    y, standardisers = op(layer.batch(x), *operands[1:], cut=merged, **options)
    return layer.results(y), standardisers if cut.fixed else layer.split(standardisers, cut.sets)


def _backward_on_batch(
    layer: Batching, op: Any, g: Array, x: Array, noted: Array, weight: Any, *, cut: Cut, eps: float
) -> Any:
    merged = _merged(cut, layer.size)
    if not merged or (cut.fixed and layer.find(noted) is not None):
        return looping(layer, op, g, x, noted, weight, cut=cut, eps=eps)
    # The kernel would add the gradients of the weight and the bias over all examples.
    planes = cut.as_planes(g)
    terms = planes * cut.as_planes(_standardised_again(x, noted, cut, eps, by_kernel=True))
    sums = xt.stack([xt.sum(each, axis=(0, 2)) for each in (terms, planes)])
    if layer.find(weight) is not None:
        g, weight = _affine(g, weight, None, cut).reshape(g.shape), None
    noted = noted if cut.fixed else layer.merged(noted)
    by_x, _ = op(layer.expanded(g), layer.expanded(x), noted, weight, cut=merged, eps=eps)
    return layer.results(by_x), sums


define_batching(normalise, _on_batch)
define_batching(normalise_backward, _backward_on_batch)

_NONE = Moments()


def _apply(
    x: Array,
    weight: Array | None,
    bias: Array | None,
    cut: Cut,
    eps: float,
    given: Moments = _NONE,
    running: Moments = _NONE,
    momentum: float = 0.0,
) -> Array:
    # Contiguous here, so that the backward pass gets the same copy.
    x = xt.ascontiguousarray(x)
    y: Array = normalise(x, weight, bias, *given, *running, cut=cut, eps=eps, momentum=momentum)[0]
    return y


def _flat(values: Array | None) -> Array | None:
    return values if values is None or values.ndim == 1 else values.reshape(values.size)


def layer_norm(
    x: Array,
    n_axes: int,
    weight: Array | None,
    bias: Array | None,
    eps: float,
    centred: bool = True,
) -> Array:
    """Over the last axes. Unless `centred`, it is the root-mean-square norm."""
    sets, length = math.prod(x.shape[: x.ndim - n_axes]), math.prod(x.shape[x.ndim - n_axes :])
    runs, channels, plane = 1, length, 1
    cut = Cut(runs, sets, length, channels, plane, centred)  # keywords would slow a small call
    return _apply(x, _flat(weight), _flat(bias), cut, eps)


def group_norm(
    x: Array, groups: int, weight: Array | None, bias: Array | None, eps: float
) -> Array:
    channels, plane = x.shape[1], math.prod(x.shape[2:])
    sets, length = x.shape[0] * groups, channels // groups * plane
    cut = Cut(runs=1, sets=sets, length=length, channels=channels, plane=plane)
    return _apply(x, weight, bias, cut, eps)


def _by_channel(
    x: Array,
    weight: Array | None,
    bias: Array | None,
    eps: float,
    given: Moments = _NONE,
    running: Moments = _NONE,
    momentum: float = 0.0,
) -> Array:
    runs, channels, plane = *x.shape[:2], math.prod(x.shape[2:])
    if x.device is CPU and not x.is_contiguous and (last := xt.moveaxis(x, 1, -1)).is_contiguous:
        rows = last.reshape(runs * plane, channels)
        y = _by_channel(rows, weight, bias, eps, given, running, momentum)
        return xt.moveaxis(y.reshape(last.shape), -1, 1)
    gathered = plane < _SHORT_PLANE and runs > 1 and x.device is not CPU
    if gathered:
        x, runs, plane = xt.swapaxes(x, 0, 1), 1, runs * plane
    fixed = given is not _NONE
    cut = Cut(runs, sets=channels, length=plane, channels=channels, plane=plane, fixed=fixed)
    y = _apply(x, weight, bias, cut, eps, given, running, momentum)
    return xt.ascontiguousarray(xt.swapaxes(y, 0, 1)) if gathered else y


def _for_kernel(moment: Array, x: Array) -> Array:
    """`moment` itself if it is dense and has the dtype that `x` is computed in, or such a copy."""
    dtype = widened(x.dtype)
    dense = moment.is_contiguous and _native.address(moment) % moment.itemsize == 0
    return moment if dense and moment.dtype == dtype else moment.astype(dtype)


def batch_norm(
    x: Array,
    weight: Array | None,
    bias: Array | None,
    eps: float,
    running: tuple[Array, Array] | None = None,
    momentum: float = 0.0,
) -> Array:
    """`running` is a mean and a variance, which are updated in place."""
    if running is None:
        return _by_channel(x, weight, bias, eps)
    moved = [_for_kernel(moment, x) for moment in running]
    y = _by_channel(x, weight, bias, eps, running=Moments(*moved), momentum=momentum)
    for moment, new in zip(running, moved, strict=True):
        if new is not moment:
            moment[...] = new
    return y


def batch_norm_eval(
    x: Array, mean: Array, variance: Array, weight: Array | None, bias: Array | None, eps: float
) -> Array:
    mean, variance = _for_kernel(mean, x), _for_kernel(variance, x)
    if x.ndim > 2:
        return _by_channel(x, weight, bias, eps, Moments(mean, variance))
    # These few steps are as quick as the CPU's kernel, and a GPU's would gather the columns first.
    scale = xt.rsqrt(variance + eps)
    y = (x - mean) * (scale if weight is None else scale * weight)
    return (y if bias is None else y + bias).astype(x.dtype, copy=False)
