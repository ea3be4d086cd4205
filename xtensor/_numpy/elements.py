"""Arguments of the functions that move elements: what is viewed, what is written, and where."""

from collections.abc import Sequence
from typing import Any

from xtensor import _native
from xtensor._namespace.array.conversion import asarray
from xtensor._namespace.common.arguments import require_option
from xtensor._namespace.common.limits import NESTING
from xtensor._namespace.common.types import PYTHON_SCALARS, DeviceLike, DType
from xtensor._namespace.standard.data_types import int64
from xtensor._native import Array
from xtensor._numpy.casting import cast, require_cast
from xtensor._numpy.operands import Declined, movable, operand


def viewable(value: Any, device: DeviceLike | None = None) -> Array:
    """`movable`, for making a view. A scalar must not change, so it is copied."""
    x = value if type(value) is Array else movable(value, device)
    return asarray(x) if _native.is_scalar(x) else x


def read_only(x: Array) -> Array:
    """A view that refuses writes."""
    view = x[...]
    _native.set_readonly(view, True)
    return view


def plain(name: str, value: Any) -> Any:
    """An option with Python's numbers in place of any Arrays."""
    if isinstance(value, Array):
        require_option(name, value)
        return value.tolist()
    if type(value) in (list, tuple) and Array in map(type, value):
        return [plain(name, item) for item in value]
    return value


def device_like(device: DeviceLike | None, like: Any) -> DeviceLike | None:
    """The device of a new array. A `like=` of another library asks for that library's array."""
    if like is None:
        return device
    if not isinstance(like, Array):
        raise Declined
    return like.device if device is None else device


def as_elements(
    value: Any, dtype: DType, device: DeviceLike | None, casting: Any = "unsafe"
) -> Array:
    """`value` in this dtype. `casting` binds only arrays; Python's integers must fit."""
    if type(value) in PYTHON_SCALARS:
        return _native.full(shape=(), value=value, dtype=dtype, device=device)
    x = movable(value, device)
    if x.dtype == dtype:
        return x
    if isinstance(value, NESTING):
        checked = dtype.kind in "iu" and x.dtype.kind != "c"
        return asarray(value, dtype=dtype, device=x.device) if checked else cast(x, dtype)
    return cast(x, dtype, "unsafe" if _native.is_scalar(x) else casting)


def as_positions(value: Any, device: DeviceLike | None, casting: Any = "same_kind") -> Array:
    """Indices or counts as int64. Floats are truncated, unless they come as an array."""
    x = operand(value, device)
    if x.dtype == int64:
        return x
    if not isinstance(value, NESTING) and not _native.is_scalar(x):
        require_cast(x.dtype, int64, casting)
    return _native.astype(x, dtype=int64)


def memory_order(arrays: Sequence[Array]) -> list[int]:
    """The axes from the slowest to the fastest, as NumPy walks these arrays together.

    An axis that is broadcast or has one element says nothing, and where the arrays disagree the
    order stays row-major.
    """
    steps = [[abs(s) * (n > 1) for n, s in zip(x.shape, x.strides, strict=True)] for x in arrays]
    order: list[int] = []
    for axis in reversed(range(arrays[0].ndim)):
        place = 0
        for i, other in enumerate(order):
            faster = [step[axis] < step[other] for step in steps if step[axis] and step[other]]
            if not all(faster):
                break
            if faster:
                place = i + 1
        order.insert(place, axis)
    return order
