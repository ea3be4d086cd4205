"""Differences, derivatives and integrals of sampled functions."""

from collections.abc import Callable
from operator import index
from typing import Any

from xtensor import _native
from xtensor._namespace.array.conversion import convert
from xtensor._namespace.common.arguments import along, distinct_axes, one_axis
from xtensor._namespace.common.conditions import holds_everywhere
from xtensor._namespace.standard import utility_functions
from xtensor._namespace.standard.data_types import float64
from xtensor._native import Array, reductions
from xtensor._numpy.calls import native
from xtensor._numpy.casting import cast
from xtensor._numpy.operands import NO_VALUE, operand, operands, weak_operands
from xtensor._numpy.results import axis_order, with_axes_restored

__all__ = ["diff", "ediff1d", "gradient", "trapezoid"]

_BUT_FIRST, _BUT_LAST, _INTERIOR = slice(1, None), slice(-1), slice(1, -1)


@native
def diff(
    a: Any, n: int = 1, axis: int = -1, prepend: Any = NO_VALUE, append: Any = NO_VALUE
) -> Array:
    """Differences of neighbours along an axis, taken `n` times, after extending either end."""
    if n == 0:
        same: Array = a
        return same
    x = operand(a)
    if n == 1 and x.ndim == 1 and axis in (0, -1) and prepend is append is NO_VALUE:
        return x[1:] != x[:-1] if x.dtype.kind == "b" else x[1:] - x[:-1]
    if not x.ndim:
        raise ValueError("diff: needs input that is at least one dimensional")
    first, last = (None if end is NO_VALUE else operand(end, x.device) for end in (prepend, append))
    return utility_functions.diff(x, axis=axis, n=n, prepend=first, append=last)


@native
def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Array:
    """Differences of neighbours among all elements, between the numbers `to_begin` and `to_end`."""
    x = operand(ary).reshape(-1)
    ends = [None if end is None else operand(end, x.device) for end in (to_begin, to_end)]
    parts = [x[1:] - x[:-1]]
    for place, name, end in zip((0, 2), ("to_begin", "to_end"), ends, strict=True):
        if end is not None:
            try:
                parts.insert(place, cast(end.reshape(-1), x.dtype, "same_kind"))
            except TypeError:
                raise TypeError(
                    f"ediff1d: the dtype of `{name}` must be compatible with {x.dtype} under the "
                    f"`same_kind` rule, but is {end.dtype}"
                ) from None
    return parts[0] if len(parts) == 1 else _native.concat(*parts, axis=0)


@native
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Array:
    """The integral along an axis by the trapezoidal rule, for samples at `x` or `dx` apart."""
    y, widths = weak_operands(y, dx) if x is None else operands(y, x)
    y = operand(y)
    own_axis = one_axis("trapezoid", axis, y.ndim)
    if x is not None and widths.ndim == 1:
        widths = diff(widths)[(..., *[None] * (y.ndim - own_axis - 1))]
    elif x is not None:
        widths = diff(widths, axis=axis)
    heights = y[along(own_axis, _BUT_FIRST)] + y[along(own_axis, _BUT_LAST)]
    return reductions.sum(widths * heights / 2.0, axis=axis)


def _steps(spacing: Any, length: int) -> Any:
    """One step as a number or a 0-d Array, or if they differ, the vector of all steps."""
    if not isinstance(spacing, Array) or not spacing.ndim:
        return spacing
    if spacing.ndim != 1:
        raise ValueError("gradient: distances must be either scalars or 1d")
    if spacing.size != length:
        raise ValueError(
            f"gradient: when 1d, distances must match the length of the axis: {spacing.size} != "
            f"{length}"
        )
    steps = diff(convert(spacing, float64) if spacing.dtype.kind in "iu" else spacing)
    # The formula for equal steps leaves out the middle sample, which may be NaN. But it would
    # give the coordinates a wrong derivative.
    is_even = not steps.requires_grad and holds_everywhere(steps == steps[0])
    return steps[0] if is_even else steps


def _even_slopes(at: Callable[[Any], Array], h: Any, edge_order: int) -> tuple[Array, Array, Array]:
    """The slopes at the first sample, the inner ones and the last. `at` picks samples."""
    inner = (at(slice(2, None)) - at(slice(-2))) / (2.0 * h)
    if edge_order == 1:
        return (at(1) - at(0)) / h, inner, (at(-1) - at(-2)) / h
    first = -1.5 / h * at(0) + 2.0 / h * at(1) + -0.5 / h * at(2)
    return first, inner, 0.5 / h * at(-3) + -2.0 / h * at(-2) + 1.5 / h * at(-1)


def _end_slope(near: Array, far: Array, end: Array, second: Array, third: Array) -> Array:
    """Of the parabola through three samples, at the first. `near` and `far` are the steps."""
    span = near + far
    return (
        -(2.0 * near + far) / (near * span) * end
        + span / (near * far) * second
        - near / (far * span) * third
    )


def _uneven_slopes(
    at: Callable[[Any], Array], steps: Array, edge_order: int, later_axes: int
) -> tuple[Array, Array, Array]:
    """`_even_slopes`, from the parabola through each sample and its neighbours."""
    column = steps[(..., *[None] * later_axes)]
    back, ahead = column[:-1], column[1:]
    span = back + ahead
    inner = (
        -ahead / (back * span) * at(slice(-2))
        + (ahead - back) / (back * ahead) * at(_INTERIOR)
        + back / (ahead * span) * at(slice(2, None))
    )
    if edge_order == 1:
        return (at(1) - at(0)) / steps[0], inner, (at(-1) - at(-2)) / steps[-1]
    first = _end_slope(steps[0], steps[1], at(0), at(1), at(2))
    return first, inner, _end_slope(-steps[-1], -steps[-2], at(-1), at(-2), at(-3))


def _slopes(f: Array, axis: int, spacing: Any, edge_order: int) -> Array:
    if f.shape[axis] <= edge_order:
        raise ValueError(
            f"gradient: axis {axis} of shape {f.shape} is too small for edge_order {edge_order}"
        )
    steps, leading = _steps(spacing, f.shape[axis]), (slice(None),) * axis

    def at(place: Any) -> Array:
        return f[(*leading, place)]

    if getattr(steps, "ndim", 0):
        parts = _uneven_slopes(at, steps, edge_order, f.ndim - axis - 1)
    else:
        parts = _even_slopes(at, steps, edge_order)
    order = axis_order(f, "K")
    result = _native.empty(shape=[f.shape[i] for i in order], dtype=f.dtype, device=f.device)
    result = with_axes_restored(result, order)
    for place, part in zip((0, _INTERIOR, -1), parts, strict=True):
        result[(*leading, place)] = cast(part, f.dtype)
    return result


@native
def gradient(f: Any, *varargs: Any, axis: Any = None, edge_order: int = 1) -> Any:
    """The slopes of samples along each axis: an array for one axis, and else a tuple of them.

    `varargs` is one step for all axes, or for each a step or the coordinates. Inner samples get
    central differences, and the ends one-sided ones of the order `edge_order`, 1 or 2.
    """
    f, *spacings = weak_operands(f, *varargs)
    f = operand(f)
    axes = distinct_axes("gradient", axis, f.ndim)
    if not spacings or (len(spacings) == 1 and not getattr(spacings[0], "ndim", 0)):
        spacings = (spacings or [1.0]) * len(axes)
    if len(spacings) != len(axes):
        raise TypeError(
            f"gradient: invalid number of arguments: {len(spacings)} spacings for {len(axes)} axes"
        )
    if index(edge_order) > 2:
        raise ValueError(f"gradient: 'edge_order' greater than 2 not supported: {edge_order}")
    f = convert(f, float64) if f.dtype.kind in "biu" else f
    slopes = [_slopes(f, i, h, edge_order) for i, h in zip(axes, spacings, strict=True)]
    return slopes[0] if len(slopes) == 1 else tuple(slopes)
