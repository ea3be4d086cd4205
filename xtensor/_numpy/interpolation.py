"""Linear interpolation in a table."""

import math
from typing import Any

from xtensor import _native
from xtensor._namespace.array.conversion import as_result, convert
from xtensor._namespace.common.conditions import holds_everywhere
from xtensor._namespace.standard.data_types import complex128, float64, int64
from xtensor._native import Array, ops, reductions
from xtensor._numpy.calls import native, numpy_can_read
from xtensor._numpy.casting import cast
from xtensor._numpy.operands import Declined, operand, operands

__all__ = ["interp"]

# From this many points, and half as many as there are knots, a table of slopes pays.
_MANY_POINTS = 2**11


def _ascends(x: Array) -> bool:
    return holds_everywhere(x[:-1] <= x[1:])


def _taken(table: Array, places: Array) -> Array:
    return _native.gather(table, places, axis=0, trusted=True)


def _knots_passed(knots: Array, x: Array) -> Array:
    """How many knots lie at or below each of many points."""
    if x.size < 2 * knots.size or not _ascends(x):
        return _native.searchsorted(knots, x, right=True)
    # Looking for the knots among ordered points takes fewer searches.
    starts = _native.searchsorted(x, knots, right=False)
    marks = _native.full(shape=x.size + 1, value=0, dtype=int64, device=x.device)
    marks = _native.accumulate(marks, 1, starts, axis=0, op="sum", trusted=True)
    return reductions.cumulative_sum(marks[:-1], axis=0)


def _by_table(x: Array, xp: Array, fp: Array) -> Array | None:
    """`_by_neighbours` in fewer passes over the points, or None unless all slopes are finite."""
    widths = xp[1:] - xp[:-1]
    slopes = (fp[1:] - fp[:-1]) / widths
    if not holds_everywhere(ops.isfinite(slopes * widths)):
        return None
    slopes = _native.concat(
        slopes, _native.full(shape=1, value=0.0, dtype=float64, device=x.device), axis=0
    )
    places = _knots_passed(xp[1:], x)
    y = ops.clip(x, xp[0], xp[-1])
    y -= _taken(xp, places)
    y *= _taken(slopes, places)
    y += _taken(fp, places)
    return y


def _by_neighbours(x: Array, xp: Array, fp: Array) -> Array:
    """The line through the knots on either side of each point, and the end values outside."""
    places = _native.searchsorted(xp[1:-1], x, right=True)
    x0, x1, f0, f1 = (_taken(table, places) for table in (xp, xp[1:], fp, fp[1:]))
    slope = (f1 - f0) / (x1 - x0)
    y = slope * (x - x0) + f0
    if x.device != "cpu" or not holds_everywhere(ops.isfinite(y)):
        # With infinite values, the line may be defined only from its other end, or be level.
        y = ops.where(ops.isnan(y), slope * (x - x1) + f1, y)
        is_level = ops.isnan(y) & (f0 == f1) & (x > x0)
        y = ops.where(is_level | ((x == x0) & (y != f0)), f0, y)
    return ops.where(x >= x1, f1, ops.where(x < x0, f0, y))


def _interpolated(x: Array, xp: Array, fp: Array) -> Array:
    """For a vector of points and real values."""
    if xp.size == 1:
        return _native.broadcast_to(fp, shape=x.shape).copy()
    if x.size >= max(_MANY_POINTS, xp.size // 2) and x.device == "cpu":
        y = _by_table(x, xp, fp)
        if y is not None:
            return y
    return _by_neighbours(x, xp, fp)


def _one_period(xp: Array, fp: Array, period: Any) -> tuple[Array, Array]:
    """The knots in order from 0 to the period, and one more beyond each end."""
    xp = xp % period
    order = _native.argsort(xp, axis=0)
    xp, fp = _taken(xp, order), _taken(fp, order)
    return (
        _native.concat(xp[-1:] - period, xp, xp[:1] + period, axis=0),
        _native.concat(fp[-1:], fp, fp[:1], axis=0),
    )


@native
def interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Array:
    """The values at `x` of the broken line through the points `(xp, fp)`, where `xp` ascends.

    Outside it they are `left` and `right`, by default the first and last of `fp`. With a `period`
    the line repeats, and `xp` may be in any order.
    """
    x, xp, fp = operands(x, xp, fp)
    dtype = complex128 if fp.dtype.kind == "c" else float64
    x, xp, fp = cast(x, float64, "safe"), cast(xp, float64, "safe"), convert(fp, dtype)
    if xp.ndim != 1 or fp.shape != xp.shape:
        raise ValueError(
            f"interp: fp and xp are not of the same length, or no vectors: {fp.shape}, {xp.shape}"
        )
    if not xp.size and x.size:
        raise ValueError("interp: the array of sample points is empty")
    if not x.size:
        return convert(x, dtype, copy=True)
    if period is not None:
        if period == 0:
            raise ValueError("interp: period must be a non-zero value")
        period, left, right = abs(operand(period, x.device)), None, None
        x, (xp, fp) = x % period, _one_period(xp, fp, period)
    # Among knots that are out of order, the result depends on the path of NumPy's search.
    if xp.device == "cpu" and not _ascends(xp):
        raise Declined
    points = x.reshape(-1)
    # NumPy walks ordered points and knots side by side, in one pass where a table takes ten.
    if (
        xp.size > max(x.size // 16, _MANY_POINTS)
        and numpy_can_read((x, xp, fp, left, right))
        and _ascends(points)
    ):
        raise Declined
    if dtype is float64:
        y = _interpolated(points, xp, fp)
    else:
        y = _native.empty(shape=x.size, dtype=dtype, device=x.device)
        y.real, y.imag = _interpolated(points, xp, fp.real), _interpolated(points, xp, fp.imag)
        y = ops.where(ops.isnan(points) & (xp.size > 1), math.nan, y)
    if left is not None:
        y = ops.where(points < xp[0], cast(operand(left, x.device), dtype, "safe"), y)
    if right is not None:
        y = ops.where(points > xp[-1], cast(operand(right, x.device), dtype, "safe"), y)
    return y if x.ndim == 1 else as_result(y.reshape(x.shape))
