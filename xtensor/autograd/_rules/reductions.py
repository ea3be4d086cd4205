"""Reductions and scans. A product with a zero is differentiated without division."""

import math
from typing import Any

import xtensor as xt
from xtensor import _native
from xtensor._namespace.array.conversion import as_wide_float
from xtensor._namespace.common.arguments import distinct_axes
from xtensor._namespace.common.dtypes import widened
from xtensor._namespace.common.scaling import centred, power_of_two_near, scale_of
from xtensor._namespace.common.types import Shape
from xtensor._namespace.extra import nan_reductions
from xtensor._namespace.standard import linalg
from xtensor._native import Array, reductions
from xtensor.autograd._derivatives import Derivatives, Forward
from xtensor.autograd._layers import CONSTANT, Rule, composed_as, define
from xtensor.autograd._live import from_mask, mask_of
from xtensor.autograd._masking import (
    MOVEMENT,
    REDUCTION,
    LiveOperands,
    MaskContext,
    Masking,
    by_derivative,
)
from xtensor.autograd._rules.elementwise import conj


def _keepdims(g: Array, shape: Shape, axis: Any) -> Array:
    """A reduction's result with its axes back, at length 1."""
    if g.ndim in (0, len(shape)):
        return g
    axes = distinct_axes("backward", axis, len(shape))
    return g.reshape([1 if i in axes else n for i, n in enumerate(shape)])


def _extreme(g: Array, x: Array, axis: Any, y: Array) -> Array:
    """Equal extremes share the gradient."""
    found = (x == _keepdims(y, x.shape, axis)) | xt.isnan(x)
    count = xt.sum(found, axis=axis, keepdims=True, dtype=widened(g.dtype))
    return xt.where(found, _keepdims(g, x.shape, axis) / count, 0)


def _products_before(x: Array) -> Array:
    return xt.cumulative_prod(x, axis=-1, include_initial=True)[..., :-1]


def _is_normal(x: Array) -> Array:
    return xt.isfinite(x) & (abs(x.detach()) >= xt.finfo(x).smallest_normal)


def products_of_others(x: Array) -> Array:
    """For each element, the product of the others along the last axis.

    That is the product of those before it times those after it. Where one of these overflows or
    underflows and the whole product does not, the whole is divided by the element.
    """
    before, after = _products_before(x), _products_before(x[..., ::-1])[..., ::-1]
    whole = xt.prod(x, axis=-1, keepdims=True)
    lost = _is_normal(whole) & ~(_is_normal(before) & _is_normal(after))
    return xt.where(lost, whole / x, before * after)


def _prod(g: Array, x: Array, axis: Any) -> Array:
    axes = distinct_axes("backward", axis, x.ndim)
    last, kept = range(-len(axes), 0), x.ndim - len(axes)
    moved = xt.moveaxis(x, axes, last)
    lines = moved.reshape(*moved.shape[:kept], math.prod(moved.shape[kept:]))
    others = xt.moveaxis(products_of_others(lines).reshape(moved.shape), last, axes)
    return _keepdims(g, x.shape, axis) * conj(others)


def _divisor(shape: Shape, axis: Any, correction: float = 0) -> float:
    freedom = math.prod(shape[i] for i in distinct_axes("backward", axis, len(shape))) - correction
    return freedom if freedom > 0 else math.nan


def _mean(g: Array, shape: Shape, axis: Any) -> Array:
    return xt.broadcast_to(_keepdims(as_wide_float(g), shape, axis) / _divisor(shape, axis), shape)


def _mean_square(g: Array, x: Array, axis: Any) -> Array:
    return x * (_keepdims(as_wide_float(g), x.shape, axis) * (2 / _divisor(x.shape, axis)))


def _unit_slope(direction: Array, g: Array, length: Array) -> Array:
    """`g * direction / length`, for lengths near 1. As for `abs`, the slope at 0 is 0."""
    zero = length == 0
    return direction * xt.where(zero, 0, g / xt.where(zero, 1, length))


def _norm(g: Array, x: Array, axis: Any, y: Array) -> Array:
    # `y` may have overflowed or be subnormal, so it only scales `x`, whose norm is taken again.
    x = x / power_of_two_near(_keepdims(y, x.shape, axis))
    return _unit_slope(x, _keepdims(g, x.shape, axis), reductions.norm(x, axis=axis, keepdims=True))


def _power_norm(g: Array, sizes: Array, axis: Any, ord: float) -> Array:
    ratios = sizes / linalg.power_norm_scale(sizes, axis, ord)
    zero = ratios == 0
    ratios = xt.where(zero, 1, ratios)
    powers = xt.where(zero, 0 if ord > 0 else math.inf, ratios**ord)
    total = xt.sum(powers, axis=axis, keepdims=True)
    flat = (total == 0) | (total == math.inf) if ord < 0 else total == 0
    slopes = ratios ** (ord - 1) * xt.where(flat, 1, total) ** (1 / ord - 1)
    return xt.where(zero | flat, 0, _keepdims(g, sizes.shape, axis) * slopes)


def _var(g: Array, x: Array, axis: Any, correction: float) -> Array:
    factor = _keepdims(as_wide_float(g), x.shape, axis) * (2 / _divisor(x.shape, axis, correction))
    return centred(as_wide_float(x), axis) * factor


def _std(g: Array, x: Array, axis: Any, correction: float) -> Array:
    g, x = _keepdims(as_wide_float(g), x.shape, axis), as_wide_float(x)
    x = x / scale_of(x, axis)
    share = g / _divisor(x.shape, axis, correction)
    spread = reductions.std(x, axis=axis, keepdims=True, correction=correction)
    return _unit_slope(centred(x, axis), share, spread)


def _mean_of_present(g: Array, present: Array, axis: Any) -> Array:
    share = _keepdims(g, present.shape, axis) / nan_reductions.count_present(present, axis, g.dtype)
    return xt.where(present, share, 0)


def _spread_of_present(
    g: Array, x: Array, present: Array, axis: Any, correction: float, root: bool
) -> Array:
    offsets, unit = nan_reductions.scaled_deviations(x, present, axis)
    divisors = nan_reductions.count_present(present, axis, x.dtype, correction)
    short = xt.isnan(divisors)  # such a line has the constant result NaN
    share = xt.where(short, 0, _keepdims(g, x.shape, axis)) / xt.where(short, 1, divisors)
    if not root:
        return offsets * unit * (2 * share)
    spread = nan_reductions.spread_of_present(
        offsets, present, axis=axis, keepdims=True, correction=correction, root=True
    )
    return _unit_slope(offsets, share, xt.where(short, 0, spread))


def _scan_axis_last(g: Array, axis: int, include_initial: bool) -> Array:
    return xt.moveaxis(g, axis, -1)[..., bool(include_initial) :]


def _cumulative_sum(g: Array, axis: int, include_initial: bool) -> Array:
    totals = xt.cumulative_sum(_scan_axis_last(g, axis, include_initial)[..., ::-1], axis=-1)
    return xt.moveaxis(totals[..., ::-1], -1, axis)


def _cumulative_prod(g: Array, x: Array, axis: int, include_initial: bool) -> Array:
    """Solves `totals[i] = g[i] + x[i + 1] * totals[i + 1]`, doubling the reach at each step."""
    totals, x = _scan_axis_last(g, axis, include_initial), conj(xt.moveaxis(x, axis, -1))
    factors, reach = x[..., 1:], 1
    while reach < x.shape[-1]:
        nearer = totals[..., :-reach] + factors * totals[..., reach:]
        totals = xt.concat([nearer, totals[..., -reach:]], axis=-1)
        factors, reach = factors[..., :-reach] * factors[..., reach:], 2 * reach
    return xt.moveaxis(totals * _products_before(x), -1, axis)


def _without_nan(reduce: Any, worst: float) -> Rule:
    return composed_as(lambda x, **options: reduce(xt.where(xt.isnan(x), worst, x), **options))


def _cumulative_extreme(function: Any) -> Rule:
    def gathered(x: Array, *, axis: int) -> Array:
        positions = function(x.detach(), axis=axis, return_indices=True).indices
        return _native.take_along_axis(x, positions, axis=axis, trusted=True)

    return composed_as(gathered)


def _sum(g: Array, shape: Shape, axis: Any) -> Array:
    return xt.broadcast_to(_keepdims(g, shape, axis), shape)


def _mask_extreme(ctx: MaskContext) -> LiveOperands:
    return by_derivative(ctx, distinct_axes("backward", ctx.saved["axis"], len(ctx.shapes["x"])))


def _mask_cumulative_prod(ctx: MaskContext) -> LiveOperands:
    if (mask := mask_of(ctx.live)) is None:
        return {}
    axis = ctx.saved["axis"]
    last_first = xt.moveaxis(xt.broadcast_to(mask, ctx.shape), axis, -1)[..., ::-1]
    used = (xt.cumulative_sum(last_first, axis=-1) > 0)[..., ::-1]
    mask = xt.moveaxis(used[..., bool(ctx.saved["include_initial"]) :], -1, axis)
    ctx.clear("x", mask, 1)
    return {"x": from_mask(mask)}


_EXTREME = Derivatives(x=_extreme, masking=Masking(_mask_extreme, selects=True, clears=False))

define(
    reductions.sum,
    Derivatives(x=_sum, masking=REDUCTION._replace(clears=False), forward=Forward.LINEAR),
)
define(reductions.prod, Derivatives(x=_prod))
define(reductions.max, _EXTREME)
define(reductions.number_max, _without_nan(reductions.max, -math.inf))
define(reductions.number_min, _without_nan(reductions.min, math.inf))
define(reductions.min, _EXTREME)
define(reductions.mean, Derivatives(x=_mean, forward=Forward.LINEAR))
define(reductions.mean_square, Derivatives(x=_mean_square))
define(reductions.norm, Derivatives(x=_norm))
define(reductions.var, Derivatives(x=_var))
define(reductions.std, Derivatives(x=_std))
for _reduction in reductions.any, reductions.all, reductions.argmax, reductions.argmin:
    define(_reduction, CONSTANT)
define(linalg.power_norm, Derivatives(sizes=_power_norm))
define(nan_reductions.mean_of_present, Derivatives(x=_mean_of_present))
define(nan_reductions.spread_of_present, Derivatives(x=_spread_of_present))
define(
    reductions.cumulative_sum,
    Derivatives(x=_cumulative_sum, masking=MOVEMENT, forward=Forward.LINEAR),
)
define(
    reductions.cumulative_prod,
    Derivatives(x=_cumulative_prod, masking=Masking(_mask_cumulative_prod)),
)
define(reductions.cumulative_max, _cumulative_extreme(xt.cumulative_max))
define(reductions.cumulative_min, _cumulative_extreme(xt.cumulative_min))
