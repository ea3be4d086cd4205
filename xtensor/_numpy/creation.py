"""New arrays of one value, and the simple matrices."""

from collections.abc import Sequence
from operator import index
from typing import Any

from xtensor import _native
from xtensor._namespace.common.arguments import integers
from xtensor._namespace.common.types import DeviceLike, DType, DTypeLike, ShapeLike
from xtensor._namespace.standard.data_types import float64, int64
from xtensor._native import Array, reductions
from xtensor._numpy.calls import native
from xtensor._numpy.casting import cast
from xtensor._numpy.elements import as_elements, device_like
from xtensor._numpy.operands import device_among, held_dtype, movable, operand, optional_dtype
from xtensor._numpy.results import axis_order, copied, order_letter, with_axes_restored

__all__ = [
    "empty",
    "empty_like",
    "eye",
    "full",
    "full_like",
    "identity",
    "ones",
    "ones_like",
    "tri",
    "vander",
    "zeros",
    "zeros_like",
]


def allocated(shape: Sequence[int], axes: Sequence[int], dtype: DType, device: Any) -> Array:
    """An uninitialised array whose axes lie in this order, from the slowest to the fastest."""
    turned = _native.empty(shape=[shape[axis] for axis in axes], dtype=dtype, device=device)
    return with_axes_restored(turned, axes)


def _new(shape: ShapeLike, value: Any, dtype: DType, order: Any, device: Any) -> Array:
    """An array of a Python number, or with None an uninitialised one."""
    letter = order if order == "C" else order_letter(order)
    if letter == "F":
        extents = integers("shape", shape)
        turned = _new(extents[::-1], value, dtype, "C", device)
        return with_axes_restored(turned, range(len(extents))[::-1])
    if letter != "C":
        raise ValueError(f"only 'C' or 'F' order is permitted, not {order!r}")
    if value is None:
        return _native.empty(shape=shape, dtype=dtype, device=device)
    return _native.full(shape=shape, value=value, dtype=dtype, device=device)


@native
def empty(
    shape: ShapeLike,
    dtype: Any = None,
    order: Any = "C",
    *,
    device: DeviceLike | None = None,
    like: Any = None,
) -> Array:
    """An array whose elements are not initialised."""
    dtype = float64 if dtype is None else held_dtype(dtype)
    if order == "C" and like is None:
        return _native.empty(shape=shape, dtype=dtype, device=device)
    return _new(shape, None, dtype, order, device_like(device, like))


@native
def zeros(
    shape: ShapeLike,
    dtype: Any = None,
    order: Any = "C",
    *,
    device: DeviceLike | None = None,
    like: Any = None,
) -> Array:
    """An array of zeros."""
    dtype = float64 if dtype is None else held_dtype(dtype)
    if order == "C" and like is None:
        return _native.full(shape=shape, value=0, dtype=dtype, device=device)
    return _new(shape, 0, dtype, order, device_like(device, like))


@native
def ones(
    shape: ShapeLike,
    dtype: Any = None,
    order: Any = "C",
    *,
    device: DeviceLike | None = None,
    like: Any = None,
) -> Array:
    """An array of ones."""
    dtype = float64 if dtype is None else held_dtype(dtype)
    return _new(shape, 1, dtype, order, device_like(device, like))


def _filler(value: Any, dtype: DType, device: DeviceLike | None) -> Any:
    """A Python number that `full` takes for this dtype, or else an Array of it."""
    if type(value) in (bool, int) or (type(value) is float and dtype.kind in "fc"):
        return value
    if type(value) in (float, complex):
        return cast(movable(value, device), dtype)
    return as_elements(value, dtype, device)


def _filled(x: Array, values: Any) -> Array:
    if isinstance(values, Array) and values.device != x.device:
        values = _native.transfer(values, device=x.device)
    _native.assign(x, values)
    return x


@native
def full(
    shape: ShapeLike,
    fill_value: Any,
    dtype: Any = None,
    order: Any = "C",
    *,
    device: DeviceLike | None = None,
    like: Any = None,
) -> Array:
    """An array of one value, or of an array broadcast to `shape`. By default it has its dtype."""
    dtype, device = optional_dtype(dtype), device_like(device, like)
    if dtype is None and type(fill_value) is float:
        return _new(shape, fill_value, float64, order, device)
    if dtype is None and type(fill_value) is int and abs(fill_value) < 2**63:
        return _new(shape, fill_value, int64, order, device)
    value = movable(fill_value, device) if dtype is None else _filler(fill_value, dtype, device)
    if isinstance(value, Array):
        return _filled(_new(shape, None, value.dtype, order, device or value.device), value)
    return _new(shape, value, dtype, order, device)


def _like(a: Any, value: Any, dtype: Any, order: Any, shape: Any, device: Any) -> Array:
    x = a if type(a) is Array else movable(a, device)
    dtype = x.dtype if dtype is None else held_dtype(dtype)
    device = x.device if device is None else device
    if order == "K" and x.is_contiguous:
        return _new(x.shape if shape is None else shape, value, dtype, "C", device)
    axes, extents = axis_order(x, order), x.shape if shape is None else integers("shape", shape)
    if len(extents) != x.ndim:
        letter = order_letter(order, "K")
        fortran = letter == "F" or (letter == "A" and list(axes) != sorted(axes))
        return _new(extents, value, dtype, "F" if fortran else "C", device)
    return with_axes_restored(_new([extents[i] for i in axes], value, dtype, "C", device), axes)


@native
def empty_like(
    prototype: Any,
    /,
    dtype: Any = None,
    order: Any = "K",
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Array:
    """`empty`, by default with the shape, dtype, order in memory and device of an array."""
    return _like(prototype, None, dtype, order, shape, device)


@native
def zeros_like(
    a: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Array:
    """`zeros`, by default with the shape, dtype, order in memory and device of an array."""
    return _like(a, 0, dtype, order, shape, device)


@native
def ones_like(
    a: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Array:
    """`ones`, by default with the shape, dtype, order in memory and device of an array."""
    return _like(a, 1, dtype, order, shape, device)


@native
def full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Array:
    """`full`, by default with the shape, dtype, order in memory and device of an array."""
    x = movable(a, device or device_among([fill_value]))
    value = _filler(fill_value, x.dtype if dtype is None else held_dtype(dtype), device or x.device)
    if isinstance(value, Array):
        return _filled(_like(x, None, dtype, order, shape, device), value)
    return _like(x, value, dtype, order, shape, device)


@native
def eye(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: Any = float,
    order: Any = "C",
    *,
    device: DeviceLike | None = None,
    like: Any = None,
) -> Array:
    """An N by M matrix of zeros, with ones on the diagonal `k` places above the main one."""
    shape = N, N if M is None else M
    result = _new(shape, 0, held_dtype(dtype), order, device_like(device, like))
    _native.assign(_native.diagonal(result, offset=index(k)), 1)
    return result


@native
def identity(n: int, dtype: Any = None, *, like: Any = None) -> Array:
    """The identity matrix of order `n`."""
    return eye(n, dtype=held_dtype(dtype), device=device_like(None, like))


def lower_triangle(
    rows: int, columns: int, k: int, device: DeviceLike | None, dtype: DTypeLike = bool
) -> Array:
    """A read-only matrix of ones on and below diagonal `k`, whose rows are windows on one line."""
    rows, columns = max(index(rows), 0), max(index(columns), 0)
    line = _native.full(shape=rows + columns, value=False, dtype=dtype, device=device)
    line[: max(rows + index(k) + 1, 0)] = True
    step = line.itemsize
    return _native.as_strided(
        line, shape=(rows, columns), strides=(-step, step), offset=rows * step
    )


@native
def tri(N: int, M: int | None = None, k: int = 0, dtype: Any = float, *, like: Any = None) -> Array:
    """An N by M matrix with ones on and below diagonal `k`, and zeros above it."""
    dtype, device = held_dtype(dtype), device_like(None, like)
    return copied(lower_triangle(N, N if M is None else M, k, device, dtype), "C")


@native
def vander(x: Any, N: int | None = None, increasing: bool = False) -> Array:
    """The matrix whose N columns are powers of a vector, by default from the highest to 0."""
    base = operand(x)
    if base.ndim != 1:
        raise ValueError(f"vander: x must be a one-dimensional array, not of shape {base.shape}")
    count, dtype = base.size if N is None else index(N), _native.result_type((base, int64))
    result = _native.empty(shape=(base.size, count), dtype=dtype, device=base.device)
    if count:
        factors = _native.broadcast_to(base[:, None], shape=(base.size, count - 1))
        powers = reductions.cumulative_prod(factors, axis=1, dtype=dtype, include_initial=True)
        result[:, :: 1 if increasing else -1] = powers
    return result
