"""New arrays from shapes and numbers."""

import cmath
import math
from operator import index
from typing import Any, Literal

import numpy as np

from xtensor import _native
from xtensor._namespace.array.conversion import as_array, asarray, convert
from xtensor._namespace.common.arguments import require_choice, require_matrices, require_option
from xtensor._namespace.common.defaults import CPU, default_float, resolve_device
from xtensor._namespace.common.shortcuts import Shortcut
from xtensor._namespace.common.types import (
    PYTHON_SCALARS,
    ArrayLike,
    DeviceLike,
    DType,
    DTypeLike,
    Scalar,
    ShapeLike,
)
from xtensor._namespace.standard.data_type_functions import iinfo
from xtensor._namespace.standard.data_types import float64, int64
from xtensor._native import Array, ops, reductions

BLOCK = 4096
FIRST_BLOCK = _native.from_numpy(np.arange(BLOCK))
_native.set_shared(FIRST_BLOCK, False)


@Shortcut(_native.empty, shape=..., dtype=None)
def empty(
    shape: ShapeLike, *, dtype: DTypeLike | None = None, device: DeviceLike | None = None
) -> Array:
    """An array whose elements are not initialised."""
    return _native.empty(shape=shape, dtype=dtype, device=device)


@Shortcut(_native.full, shape=..., value=0.0, dtype=None)
def zeros(
    shape: ShapeLike, *, dtype: DTypeLike | None = None, device: DeviceLike | None = None
) -> Array:
    """An array of zeros."""
    return _native.full(shape=shape, value=0.0, dtype=dtype, device=device)


@Shortcut(_native.full, shape=..., value=1.0, dtype=None)
def ones(
    shape: ShapeLike, *, dtype: DTypeLike | None = None, device: DeviceLike | None = None
) -> Array:
    """An array of ones."""
    return _native.full(shape=shape, value=1.0, dtype=dtype, device=device)


def full(
    shape: ShapeLike,
    fill_value: ArrayLike,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Array:
    """An array filled with a scalar, or with an array that broadcasts to `shape`."""
    if type(fill_value) in PYTHON_SCALARS:
        return _native.full(shape=shape, value=fill_value, dtype=dtype, device=device)
    if dtype is None and isinstance(fill_value, float | complex):  # NumPy's doubles are such
        dtype = _native.result_type((fill_value,))
    value = asarray(fill_value, dtype=dtype, device=device)
    return _native.reshape(_native.broadcast_to(value, shape=shape), shape=shape, copy=True)


def _like(x: ArrayLike, dtype: DTypeLike | None, device: DeviceLike | None) -> dict[str, Any]:
    x = as_array(x)
    return {
        "shape": x.shape,
        "dtype": x.dtype if dtype is None else dtype,
        "device": x.device if device is None else device,
    }


@Shortcut("filled_like", x=..., value=None)
def empty_like(
    x: ArrayLike, /, *, dtype: DTypeLike | None = None, device: DeviceLike | None = None
) -> Array:
    """`empty` with x's shape, and by default its dtype and device."""
    return empty(**_like(x, dtype, device))


@Shortcut("filled_like", x=..., value=0)
def zeros_like(
    x: ArrayLike, /, *, dtype: DTypeLike | None = None, device: DeviceLike | None = None
) -> Array:
    """`zeros` with x's shape, and by default its dtype and device."""
    return zeros(**_like(x, dtype, device))


@Shortcut("filled_like", x=..., value=1)
def ones_like(
    x: ArrayLike, /, *, dtype: DTypeLike | None = None, device: DeviceLike | None = None
) -> Array:
    """`ones` with x's shape, and by default its dtype and device."""
    return ones(**_like(x, dtype, device))


def full_like(
    x: ArrayLike,
    /,
    fill_value: ArrayLike,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Array:
    """`full` with x's shape, and by default its dtype and device."""
    return full(fill_value=fill_value, **_like(x, dtype, device))


def _number(name: str, value: Any) -> Any:
    """A Python number, from a scalar or 0-d array of any library."""
    require_option(name, value)
    if isinstance(value, Array | np.ndarray | np.generic) and value.ndim == 0:
        value = value.item()
    if not isinstance(value, int | float | complex):
        raise TypeError(f"{name}: expected a number, not {type(value).__name__}")
    return value


def in_blocks(first: int, step: int, count: int, dtype: DType) -> Array:
    """Whole numbers as a block plus offsets: one pass on all threads, where a scan is serial."""
    result = _native.empty(shape=count, dtype=dtype, device=CPU)
    rows, rest = divmod(count, BLOCK)
    offsets = convert(_multiples(step, rows + 1, int64, CPU) * BLOCK + first, dtype)
    block = convert(FIRST_BLOCK * step, dtype)
    body = _native.reshape(result[: count - rest], shape=(rows, BLOCK))
    ops.add(offsets[:rows, None], block, out=body)
    ops.add(offsets[rows:], block[:rest], out=result[count - rest :])
    return result


def _multiples(step: int, count: int, dtype: DType, device: DeviceLike | None) -> Array:
    """0, step, 2 * step and so on, as a running sum, which is exact for whole numbers."""
    if count == 0:
        return _native.empty(shape=0, dtype=dtype, device=device)
    if count > 16 * BLOCK and dtype in (int64, float64) and resolve_device(device) is CPU:
        return in_blocks(0, step, count, dtype)
    steps = broadcast_scalar(step, count - 1, dtype, device)
    return reductions.cumulative_sum(steps, axis=0, dtype=dtype, include_initial=True)


def _progression(start: complex, step: complex, count: int, device: DeviceLike | None) -> Array:
    """start + i * step in double precision."""
    values = _multiples(1, count, float64, device)
    real = not isinstance(step, complex)
    values = ops.multiply(values, step, out=values if real else None)
    ops.add(values, start, out=values)
    values[:1] = start  # 0 * step + start is NaN for an infinite step, and never -0.0
    return values


def _arange_length(first: float, end: float, gap: float) -> int:
    """How many of first, first + gap and so on fall short of `end`."""
    if gap == 0:
        raise ZeroDivisionError("arange: step must not be 0")
    whole = isinstance(first + end + gap, int)
    steps = -((first - end) // gap) if whole else (end - first) / gap
    if not -math.inf < steps < 2**63:
        raise ValueError(f"arange: cannot count from {first} to {end} in steps of {gap}")
    # The quotient may have underflowed to 0.
    return max(math.ceil(steps), int(first < end if gap > 0 else first > end))


@Shortcut("arange", start=..., stop=None, step=1)
def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Array:
    """Numbers from `start` in steps of `step`, short of `stop`. One argument alone is `stop`."""
    bounds = (0, start, step) if stop is None else (start, stop, step)
    first, end, gap = (_number("arange", value) for value in bounds)
    integral = dtype is not None and _native.as_dtype(dtype).kind in "iu"
    if integral and all(map(_is_whole, (first, end, gap))):
        first, end, gap = int(first), int(end), int(gap)
    count, whole = _arange_length(first, end, gap), isinstance(first + end + gap, int)
    chosen = _native.as_dtype(dtype) if dtype is not None else int64 if whole else default_float()
    if chosen.kind == "b" and count > 2:
        raise TypeError(f"arange: bool has no {count} distinct values")
    if not whole or chosen.kind not in "iu":
        return convert(_progression(first, gap, count, device), chosen)

    limits = iinfo(chosen)
    for value in (first, first + (count - 1) * gap)[:count]:
        if not limits.min <= value <= limits.max:
            raise OverflowError(f"arange: {value} is out of bounds for {chosen}")
    # The step need not fit the dtype: wrapped, it still leads to the same values.
    values = _multiples((gap - limits.min) % 2**limits.bits + limits.min, count, chosen, device)
    return ops.add(values, first, out=values) if first and count else values


def _is_whole(value: complex) -> bool:
    return isinstance(value, int) or (isinstance(value, float) and value.is_integer())


def _integer_linspace(
    first: int, last: int, intervals: int, count: int, dtype: DType, device: DeviceLike | None
) -> Array:
    """`first + i * (last - first) // intervals`, exactly. An overflow on the way cancels out."""
    limits = iinfo(dtype)
    for value in (first, first + (count - 1) * (last - first) // intervals)[:count]:
        if not limits.min <= value <= limits.max:
            raise OverflowError(f"linspace: {value} is out of bounds for {dtype}")
    step, spare = divmod(last - first, intervals)
    first, step = ((n + 2**63) % 2**64 - 2**63 for n in (first, step))
    places = _multiples(1, count, int64, device)
    # `places * spare` may not fit, but what a close guess at its quotient leaves over does.
    extra = _native.astype(convert(places, float64) * (spare / intervals), dtype=int64)
    extra += (places * spare - extra * intervals) // intervals
    return _native.astype(places * step + extra + first, dtype=dtype)


def linspace(
    start: Scalar,
    stop: Scalar,
    /,
    num: int,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    endpoint: bool = True,
) -> Array:
    """`num` evenly spaced numbers from `start` to `stop`, or short of it without `endpoint`."""
    first, last = _number("linspace", start), _number("linspace", stop)
    if index(num) < 0:
        raise ValueError(f"linspace: num must not be negative, but is {num}")
    intervals = max(1, index(num) - bool(endpoint))
    integral = dtype is not None and _native.as_dtype(dtype).kind in "iu"
    if integral and _is_whole(first) and _is_whole(last):
        return _integer_linspace(
            int(first), int(last), intervals, index(num), _native.as_dtype(dtype), device
        )
    step = (last - first) / intervals
    if not cmath.isfinite(step):
        values = _progression(first / 2, (last / 2 - first / 2) / intervals, num, device) * 2
        values[:1] = first
    elif step == 0 and first != last:
        values = _multiples(1, num, float64, device) / intervals * (last - first) + first
    else:
        values = _progression(first, step, num, device)
    if endpoint and num > 1:
        values[-1] = last
    if dtype is None:
        typed = hasattr(start, "dtype") or hasattr(stop, "dtype")
        dtype = _native.result_type((start, stop, 1.0 if typed else default_float()))
    elif integral:
        values = convert(ops.floor(values, out=values), dtype)
        # One end may still be an integer that float64 has rounded.
        if isinstance(first, int):
            values[:1] = first
        if isinstance(last, int) and endpoint and num > 1:
            values[-1] = last
    return convert(values, dtype)


def logspace(
    start: Scalar,
    stop: Scalar,
    /,
    num: int = 50,
    *,
    base: float = 10.0,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    endpoint: bool = True,
) -> Array:
    """`base` to the powers `linspace(start, stop, num)`, computed in double precision."""
    first, last = _number("logspace", start), _number("logspace", stop)
    wide = _native.result_type((float64, first, last))
    powers = linspace(first, last, num, dtype=wide, device=device, endpoint=endpoint)
    values = ops.pow(_number("logspace", base), powers)
    if dtype is None:
        dtype = _native.result_type((default_float(), 1j if values.dtype.kind == "c" else 1.0))
    return convert(values, dtype)


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Array:
    """A matrix with ones on the diagonal `k` places above the main one, and zeros elsewhere."""
    result = zeros((n_rows, n_rows if n_cols is None else n_cols), dtype=dtype, device=device)
    _native.assign(_native.diagonal(result, offset=k), 1)
    return result


def meshgrid(*arrays: ArrayLike, indexing: Literal["xy", "ij"] = "xy") -> tuple[Array, ...]:
    """Coordinate arrays of the grid that the vectors span. "xy" swaps the first two axes."""
    require_choice("meshgrid", "indexing", indexing, "xy", "ij")
    vectors = [as_array(x) for x in arrays]
    axes = list(range(len(vectors)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    shape = [vectors[axis].size for axis in axes]
    lines = [
        _native.reshape(x, shape=[x.size] + [1] * (len(axes) - axis - 1))
        for x, axis in zip(vectors, axes, strict=True)
    ]
    return tuple(full(shape, line) for line in lines)


def _diagonal_numbers(name: str, x: Array, k: int) -> tuple[Array, Array]:
    """Column numbers, and for each row the column that diagonal `k` crosses it in."""
    require_matrices(name, x)
    rows, columns = x.shape[-2:]
    k = max(-rows, min(index(k), columns))
    return arange(columns, device=x.device), arange(k, k + rows, device=x.device)[:, None]


def tril(x: ArrayLike, /, *, k: int = 0) -> Array:
    """Each matrix with zeros above the diagonal `k` places above the main one."""
    x = as_array(x)
    columns, crossings = _diagonal_numbers("tril", x, k)
    return ops.where(columns <= crossings, x, False)


def triu(x: ArrayLike, /, *, k: int = 0) -> Array:
    """Each matrix with zeros below the diagonal `k` places above the main one."""
    x = as_array(x)
    columns, crossings = _diagonal_numbers("triu", x, k)
    return ops.where(columns >= crossings, x, False)


def broadcast_scalar(
    value: Scalar, shape: ShapeLike, dtype: DType, device: DeviceLike | None
) -> Array:
    """A read-only array of one value, which takes no memory."""
    element = _native.full(shape=(), value=value, dtype=dtype, device=device)
    return _native.broadcast_to(element, shape=shape)
