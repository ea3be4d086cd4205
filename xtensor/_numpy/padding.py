"""Padding the edges of an array."""

from collections.abc import Callable
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._namespace.common.arguments import one_axis
from xtensor._namespace.extra import padding
from xtensor._native import Array, ops, reductions
from xtensor._numpy import quantiles, statistics
from xtensor._numpy.calls import native
from xtensor._numpy.casting import cast
from xtensor._numpy.creation import allocated
from xtensor._numpy.elements import plain
from xtensor._numpy.operands import Declined, movable, operand
from xtensor._numpy.ranges import linspace
from xtensor._numpy.results import axis_order

__all__ = ["pad"]

_STATISTICS: dict[str, Callable[..., Array]] = {
    "maximum": reductions.max,
    "minimum": reductions.min,
    "mean": statistics.mean,
    "median": quantiles.median,
}
# The one option that each mode takes.
_OPTIONS = {
    "constant": "constant_values",
    "linear_ramp": "end_values",
    "reflect": "reflect_type",
    "symmetric": "reflect_type",
    **dict.fromkeys(("edge", "wrap", "empty")),
    **dict.fromkeys(_STATISTICS, "stat_length"),
}


def _count_pairs(argument: str, counts: Any, ndim: int) -> Any:
    """A (before, after) pair of integers for each axis."""
    if type(counts) is int and counts >= 0:
        return [(counts, counts)] * ndim
    table = np.asarray(plain("pad", counts))
    if table.dtype.kind not in "iu":
        if argument == "pad_width":
            raise TypeError(f"pad: `pad_width` must be of integral type, not {table.dtype}")
        table = np.rint(table).astype(np.intp)
    if table.size and table.min() < 0:
        raise ValueError(f"pad: {argument} is {counts}, but an index can't contain negative values")
    return np.broadcast_to(table, (ndim or 1, 2))[:ndim].tolist()


def _widths(pad_width: Any, ndim: int) -> Any:
    if not isinstance(pad_width, dict):
        return _count_pairs("pad_width", pad_width, ndim)
    widths = [(0, 0)] * ndim
    for axis, width in pad_width.items():
        (widths[one_axis("pad", axis, ndim)],) = _count_pairs("pad_width", width, 1)
    return widths


def _value_pairs(values: Any, x: Array, dtype: Any) -> Any:
    """A (before, after) pair for each axis. An Array's values stay in sight of its layers."""
    if type(values) in (int, float) and (values == 0 or x.dtype.kind in "fc"):
        return [(values, values)] * x.ndim
    table = _native.broadcast_to(cast(movable(values, x.device), dtype), shape=(x.ndim or 1, 2))
    return [(table[axis, 0], table[axis, 1]) for axis in range(x.ndim)]


def _reflect_oddly(lines: Array, filled: int, mode: str) -> None:
    """Turn what is filled about its last point, again and again."""
    while filled < len(lines):
        mirrored = lines[: filled - (mode == "reflect")][::-1][: len(lines) - filled]
        lines[filled : filled + len(mirrored)] = 2 * lines[filled - 1 : filled] - mirrored
        filled += len(mirrored)


def _statistic(mode: str, lines: Array, count: int | None) -> Array:
    """Of the last `count` elements along the first axis."""
    near = lines if count is None else lines[max(len(lines) - count, 0) :]
    value = _STATISTICS[mode](near, axis=0, keepdims=True)
    return ops.round(value) if lines.dtype.kind in "iu" else value


def _fill(lines: Array, length: int, mode: str, option: Any) -> None:
    """Fill the first axis from its first `length` elements."""
    if mode == "linear_ramp":
        ramp = linspace(option, lines[length - 1], len(lines) - length, False, dtype=lines.dtype)
        lines[length:] = ramp[::-1]
    elif mode in _STATISTICS:
        lines[length:] = _statistic(mode, lines[:length], option)
    elif option == "odd" and length > 1:
        _reflect_oddly(lines, length, mode)
    else:
        padding.extend(lines, length, mode)


def _option_pairs(x: Array, mode: str, options: dict[str, Any]) -> Any:
    """The mode's option for each side of each axis."""
    name = _OPTIONS[mode]
    if unknown := set(options) - {name}:
        raise ValueError(f"pad: unsupported keyword arguments for mode {mode!r}: {unknown}")
    if name in ("constant_values", "end_values"):
        return _value_pairs(options.get(name, 0), x, x.dtype if mode == "constant" else None)
    value = options.get(name) if name else None
    if name == "stat_length" and value is not None:
        counts = _count_pairs(name, value, x.ndim)
        if mode in ("maximum", "minimum") and any(0 in pair for pair in counts):
            raise ValueError("pad: stat_length of 0 yields no value for padding")
        return counts
    return [(value, value)] * x.ndim


def _require_elements(x: Array, widths: Any) -> None:
    for axis, pair in enumerate(widths):
        if any(pair) and not x.shape[axis]:
            raise ValueError(
                f"pad: can't extend empty axis {axis} using modes other than 'constant' or 'empty'"
            )


@native
def pad(array: Any, pad_width: Any, mode: Any = "constant", **kwargs: Any) -> Array:
    """A copy that is longer at both ends of each axis.

    `pad_width`, and the options `constant_values`, `end_values` and `stat_length`, are one number,
    one (before, after) pair, or a pair for each axis. A function as the mode runs in NumPy.
    """
    if callable(mode):
        raise Declined
    x = movable(array)
    widths = _widths(pad_width, x.ndim)
    if mode not in _OPTIONS:
        raise ValueError(f"pad: mode '{mode}' is not supported")
    if mode not in padding.PAD_MODES or kwargs.get("reflect_type") == "odd":
        x = operand(x)
    pairs = _option_pairs(x, mode, kwargs)
    result = allocated(padding.padded_shape(x, widths), axis_order(x, "A"), x.dtype, x.device)
    inner = padding.centre(result, x, widths)
    if mode == "constant":
        padding.fill_margins(result, inner, pairs)
    elif mode != "empty" and x.size:
        for axis, side, lines in padding.margins(result, inner, mode):
            _fill(lines, x.shape[axis], mode, pairs[axis][side])
    elif mode != "empty":
        _require_elements(x, widths)
    return result
