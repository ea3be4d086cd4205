"""Evenly spaced numbers, rounded as NumPy rounds them, since programs compare and print them."""

import math
from operator import index
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._namespace.array.conversion import as_result, convert
from xtensor._namespace.common.arguments import require_option
from xtensor._namespace.common.conditions import holds_anywhere
from xtensor._namespace.common.defaults import CPU, resolve_device
from xtensor._namespace.common.dtypes import is_float8, is_floating, widened
from xtensor._namespace.common.types import PYTHON_SCALARS, DeviceLike, DType
from xtensor._namespace.standard import creation_functions
from xtensor._namespace.standard.creation_functions import BLOCK, FIRST_BLOCK, in_blocks
from xtensor._namespace.standard.data_types import float64, int64
from xtensor._namespace.standard.manipulation_functions import broadcast_arrays, moveaxis
from xtensor._native import Array, ops, reductions
from xtensor._numpy.calls import native
from xtensor._numpy.casting import cast
from xtensor._numpy.elements import device_like
from xtensor._numpy.operands import (
    NO_VALUE,
    Declined,
    device_among,
    held_dtype,
    operand,
    optional_dtype,
)

__all__ = ["arange", "geomspace", "linspace", "logspace"]

# Below this, float64 holds whole numbers and their differences.
_EXACT = 2**52


def counting(count: int, device: DeviceLike | None, dtype: DType = int64) -> Array:
    """0, 1 and so on, short of `count`, which is not negative."""
    if resolve_device(device) is not CPU:
        return convert(creation_functions.arange(count, device=device), dtype)
    if count <= BLOCK:
        return _native.astype(FIRST_BLOCK[:count], dtype=dtype)
    return in_blocks(0, 1, count, dtype)


def number(name: str, value: Any) -> Any:
    """One of Python's or NumPy's numbers."""
    if type(value) in PYTHON_SCALARS:
        return value
    if isinstance(value, Array):
        require_option(name, value)
        value = np.array(value.tolist(), value.dtype)
    if not isinstance(value, np.generic | np.ndarray) or value.dtype.kind not in "biufc":
        raise Declined
    if value.ndim:
        raise TypeError(f"{name}: expected a number, not an array of shape {value.shape}")
    return np.asarray(value)[()]


def _length(start: Any, stop: Any, step: Any, dtype: DType) -> int:
    span = stop - start
    steps = span / step
    if steps == 0 and span != 0:  # the quotient has underflowed
        return int(math.copysign(1, steps.real) > 0)
    both = dtype.kind == "c" and isinstance(steps, complex)
    parts = (steps.real, steps.imag) if both else (float(steps),)
    if any(map(math.isnan, parts)):
        raise ValueError(f"arange: cannot compute length from {start} to {stop} by {step}")
    if max(map(abs, parts)) >= 2**63:
        raise ValueError(f"arange: Maximum allowed size exceeded from {start} to {stop} by {step}")
    return max(math.ceil(min(parts)), 0)


def _progression(
    first: Any, step: Any, count: int, dtype: DType, device: DeviceLike | None
) -> Array:
    """`first + i * step`, rounded after each operation."""
    if count > BLOCK and dtype == int64 and resolve_device(device) is CPU:
        return in_blocks(first, step, count, dtype)
    values = counting(count, device, dtype)
    if step != 1:
        ops.multiply(values, step, out=values)
    return ops.add(values, first, out=values) if first else values


def _continued(head: Any, count: int, device: DeviceLike | None) -> Array:
    """The progression that starts with these two numbers, in their dtype's own arithmetic."""
    if head.dtype.kind == "b":
        raise TypeError("arange: is only supported for booleans if the result has at most length 2")
    wide = head.astype(widened(head.dtype))
    values = _progression(wide.item(0), (wide[1:] - wide[:1]).item(), count, wide.dtype, device)
    if head.dtype.kind not in "iu":
        values[0], values[1] = wide.tolist()
    return convert(values, head.dtype)


def _typed_range(start: Any, stop: Any, step: Any, dtype: Any, device: DeviceLike | None) -> Array:
    """`arange` of any numbers, whose first two values are cast to the dtype and set the step."""
    device = device or device_among((start, stop, step))
    start, stop, step = (number("arange", n) for n in (start, stop, 1 if step is None else step))
    if dtype is None:
        dtype = np.result_type(int64, *map(np.array, (start, stop, step)))
    dtype = held_dtype(dtype)
    if is_float8(dtype):
        raise Declined
    count = _length(start, stop, step, dtype)
    head = np.empty(min(count, 2), dtype)
    for i in range(head.size):
        head[i] = start + step if i else start
    return _continued(head, count, device) if count > 2 else operand(head, device).copy()


@native
def arange(
    start_or_stop: Any = NO_VALUE,
    /,
    stop: Any = None,
    step: Any = 1,
    dtype: Any = None,
    *,
    start: Any = NO_VALUE,
    device: DeviceLike | None = None,
    like: Any = None,
) -> Array:
    """Numbers from `start` in steps of `step`, short of `stop`. One argument alone is `stop`."""
    if start_or_stop is not NO_VALUE:
        if start is not NO_VALUE:
            raise TypeError("arange: start is given both by position and by name")
        start, stop = (0, start_or_stop) if stop is None else (start_or_stop, stop)
    elif stop is None:
        raise TypeError("arange() requires stop to be specified.")
    elif start is NO_VALUE:
        start = 0
    if like is not None:
        device = device_like(device, like)
    if dtype is None and type(start) is type(stop) is type(step) is int:
        if step and -_EXACT < start < _EXACT and -_EXACT < stop < _EXACT and abs(step) < _EXACT:
            return _progression(start, step, len(range(start, stop, step)), int64, device)
    elif dtype is None and {type(start), type(stop), type(step)} <= {int, float}:
        count = _length(start, stop, step, float64)
        if count > 2 and abs(start) + abs(step) < _EXACT:
            values = _progression(start, (start + step) - start, count, float64, device)
            values[0], values[1] = start, start + step
            return values
    return _typed_range(start, stop, step, dtype, device)


def _ends(*values: Any, device: DeviceLike | None = None) -> list[Array]:
    """The values in their common floating dtype, to which Python's numbers give only a kind."""
    device = device or device_among(values)
    ends = [x if type(x) in PYTHON_SCALARS else operand(x, device) for x in values]
    floating = [x for x in ends if isinstance(x, Array) and is_floating(x.dtype)]
    dtype = _native.result_type([*ends, floating[0] if floating else float64])
    return [
        convert(x, dtype, device=device)
        if isinstance(x, Array)
        else _native.full(shape=(), value=x, dtype=dtype, device=device)
        for x in ends
    ]


def _between_floats(
    start: float, stop: float, num: int, intervals: int, device: DeviceLike | None
) -> tuple[Array, Array]:
    values, step = counting(num, device, float64), (stop - start) / intervals
    if step == 0:
        ops.divide(values, intervals, out=values)
    ops.multiply(values, step or stop - start, out=values)
    ops.add(values, start, out=values)
    return values, _native.full(shape=(), value=step, dtype=float64, device=values.device)


def _between_arrays(start: Array, stop: Array, num: int, intervals: int) -> tuple[Array, Any]:
    span = stop - start
    places = convert(counting(num, span.device, widened(span.real.dtype)), span.dtype)
    places = _native.reshape(places, shape=(num,) + (1,) * span.ndim)
    if intervals <= 0:
        return places * span + start, math.nan
    # NumPy divides complex numbers by way of the reciprocal.
    step = span * (1 / intervals) if span.dtype.kind == "c" else span / intervals
    # A step that underflows would leave every value at the start, so the places are divided then.
    vanished = reductions.any(step == 0)
    places = ops.where(vanished, places / intervals, places)
    values = places * ops.where(vanished, span, step)
    return ops.add(values, start, out=values), step


def _along(values: Array, axis: int) -> Array:
    return moveaxis(values, 0, axis) if axis != 0 else values


@native
def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
    *,
    device: DeviceLike | None = None,
) -> Any:
    """`num` evenly spaced values from `start` to `stop`, or short of it without `endpoint`.

    The ends may be arrays, and `axis` is then the new one. `retstep` also returns the spacing.
    """
    num, dtype = index(num), optional_dtype(dtype)
    if num < 0:
        raise ValueError(f"linspace: Number of samples, {num}, must be non-negative.")
    intervals = num - 1 if endpoint else num
    if type(start) in (int, float) and type(stop) in (int, float) and intervals > 0:
        stop = float(stop)
        values, step = _between_floats(float(start), stop, num, intervals, device)
    else:
        start, stop = _ends(start, stop, device=device)
        values, step = _between_arrays(start, stop, num, intervals)
    if endpoint and num > 1:
        values[-1] = stop
    if dtype is not None and dtype.kind in "iu":
        values = ops.floor(values)
    values = cast(_along(values, axis), dtype)
    if not retstep:
        return values
    return values, as_result(step) if isinstance(step, Array) else step


@native
def logspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    base: Any = 10.0,
    dtype: Any = None,
    axis: int = 0,
) -> Array:
    """`base` to the powers `linspace(start, stop, num)`. The base may be an array too."""
    dtype, device = optional_dtype(dtype), device_among((start, stop, base))
    start, stop, base = (
        x if type(x) in PYTHON_SCALARS else operand(x, device) for x in (start, stop, base)
    )
    powers = linspace(start, stop, num, endpoint, device=device)
    if isinstance(base, Array):
        powers = powers[(slice(None),) + (None,) * (base.ndim + 1 - powers.ndim)]
    return cast(_along(ops.pow(base, powers), axis), dtype)


@native
def geomspace(
    start: Any, stop: Any, num: int = 50, endpoint: bool = True, dtype: Any = None, axis: int = 0
) -> Array:
    """`num` values with a constant ratio from `start` to `stop`, which are met exactly."""
    device = device_among((start, stop))
    first, last, dtype = operand(start, device), operand(stop, device), optional_dtype(dtype)
    if holds_anywhere((first == 0) | (last == 0)):
        raise ValueError("geomspace: Geometric sequence cannot include zero")
    common = _native.result_type((first, last, float64 if dtype is None else dtype))
    common = float64 if common.kind in "biu" else common
    first, last = broadcast_arrays(convert(first, common), convert(last, common))
    # Turned so that it starts on the positive axis, the sequence needs no negative logarithm.
    turn = ops.sign(first)
    first, last = first / turn, last / turn
    values = logspace(ops.log10(first), ops.log10(last), num, endpoint)
    values[:1] = first
    if endpoint and num > 1:
        values[-1] = last
    return cast(_along(values * turn, axis), dtype)
