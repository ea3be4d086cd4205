"""Reductions and scans. Products are differentiated without division, so zeros are no trouble."""

import math
from typing import Any

import xtensor as xt
from xtensor import _native
from xtensor._namespace import statistics
from xtensor._namespace.arguments import distinct_axes
from xtensor._namespace.data_types import widened
from xtensor._namespace.types import Shape
from xtensor._native import Array
from xtensor.autograd._calls import define, mark_constant, substitute
from xtensor.autograd._rules.elementwise import conj


def _kept(g: Array, shape: Shape, axis: Any) -> Array:
    """A reduction's result with its axes back, at length 1."""
    if g.ndim in (0, len(shape)):
        return g
    axes = distinct_axes("backward", axis, len(shape))
    return g.reshape([1 if i in axes else n for i, n in enumerate(shape)])


def _extreme(g: Array, x: Array, axis: Any, y: Array) -> Array:
    """Equal extremes share the gradient."""
    found = (x == _kept(y, x.shape, axis)) | xt.isnan(x)
    count = xt.sum(found, axis=axis, keepdims=True, dtype=widened(g.dtype))
    return xt.where(found, _kept(g, x.shape, axis) / count, 0)


def _products_before(x: Array) -> Array:
    return xt.cumulative_prod(x, axis=-1, include_initial=True)[..., :-1]


def products_of_others(x: Array) -> Array:
    """Along the last axis."""
    return _products_before(x) * _products_before(x[..., ::-1])[..., ::-1]


def _prod(g: Array, x: Array, axis: Any) -> Array:
    axes = distinct_axes("backward", axis, x.ndim)
    last, kept = range(-len(axes), 0), x.ndim - len(axes)
    moved = xt.moveaxis(x, axes, last)
    lines = moved.reshape(*moved.shape[:kept], math.prod(moved.shape[kept:]))
    others = xt.moveaxis(products_of_others(lines).reshape(moved.shape), last, axes)
    return _kept(g, x.shape, axis) * conj(others)


def _deviation(g: Array, x: Array, axis: Any, centre: Array) -> tuple[Array, Array]:
    by_x = 2 * _kept(g, x.shape, axis) * (x - centre)
    return by_x, -xt.sum(by_x, axis=axis, keepdims=True)


def _lines(g: Array, axis: int, initial: bool) -> Array:
    return xt.moveaxis(g, axis, -1)[..., bool(initial) :]


def _cumulative_sum(g: Array, axis: int, initial: bool) -> Array:
    totals = xt.cumulative_sum(_lines(g, axis, initial)[..., ::-1], axis=-1)
    return xt.moveaxis(totals[..., ::-1], -1, axis)


def _cumulative_prod(g: Array, x: Array, axis: int, initial: bool) -> Array:
    """Solves `totals[i] = g[i] + x[i + 1] * totals[i + 1]`, doubling the reach at each step."""
    totals, x = _lines(g, axis, initial), conj(xt.moveaxis(x, axis, -1))
    factors, reach = x[..., 1:], 1
    while reach < x.shape[-1]:
        nearer = totals[..., :-reach] + factors * totals[..., reach:]
        totals = xt.concat([nearer, totals[..., -reach:]], axis=-1)
        factors, reach = factors[..., :-reach] * factors[..., reach:], 2 * reach
    return xt.moveaxis(totals * _products_before(x), -1, axis)


def _running(function: Any) -> Any:
    def gathered(x: Array, axis: int) -> Array:
        positions = function(x.detach(), axis=axis, return_indices=True).indices
        return _native.take_along_axis(x, positions, axis, True)

    return gathered


define(
    _native.sum,
    "x axis keepdims dtype",
    x=lambda g, shape, axis: xt.broadcast_to(_kept(g, shape, axis), shape),
)
define(_native.prod, "x axis keepdims dtype", x=_prod)
define(_native.max, "x axis keepdims", x=_extreme)
define(_native.min, "x axis keepdims", x=_extreme)
define(_native.deviation, "x axis keepdims centre", x__centre=_deviation)
define(_native.cumulative_sum, "x axis dtype initial", x=_cumulative_sum)
define(_native.cumulative_prod, "x axis dtype initial", x=_cumulative_prod)
substitute(statistics.real_variance, statistics.two_passes)
substitute(_native.cumulative_max, _running(xt.cumulative_max))
substitute(_native.cumulative_min, _running(xt.cumulative_min))
mark_constant(_native.any, _native.all, _native.argmax, _native.argmin)
