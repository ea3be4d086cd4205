"""Joining arrays, and cutting them apart."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._namespace.common.arguments import along, one_axis
from xtensor._namespace.common.dtypes import is_float8
from xtensor._namespace.common.types import PYTHON_SCALARS, DType
from xtensor._namespace.extra import split_and_stack
from xtensor._namespace.standard import manipulation_functions as standard
from xtensor._native import Array
from xtensor._numpy.calls import native
from xtensor._numpy.casting import cast, require_cast
from xtensor._numpy.elements import memory_order, plain
from xtensor._numpy.operands import Declined, destination, device_among, movable, optional_dtype
from xtensor._numpy.results import into, with_axes_restored
from xtensor._numpy.shapes import at_least

__all__ = [
    "append",
    "array_split",
    "column_stack",
    "concat",
    "concatenate",
    "dsplit",
    "dstack",
    "hsplit",
    "hstack",
    "split",
    "stack",
    "unstack",
    "vsplit",
    "vstack",
]


def parts_of(name: str, arrays: Any) -> list[Array]:
    """The items of a sequence, which may be an array itself."""
    if type(arrays) not in (list, tuple):
        if isinstance(arrays, Array | np.ndarray):
            arrays = movable(arrays)
        elif not hasattr(arrays, "__getitem__") or isinstance(arrays, dict):
            raise TypeError(f'{name}: arrays to stack must be passed as a "sequence" type')
        elif not isinstance(arrays, Sequence):
            raise Declined
    parts = list(arrays)
    if not parts:
        raise ValueError(f"{name}: need at least one array to join")
    if set(map(type, parts)) != {Array}:
        device = device_among(parts)
        parts = [movable(part, device) for part in parts]
    first = parts[0].dtype
    for part in parts:
        if part.dtype is not first and (is_float8(first) or is_float8(part.dtype)):
            raise Declined
    return parts


def _in_their_order(parts: Sequence[Array], axis: int) -> Array:
    """Join into an array that lies in memory as the parts do."""
    ndim = parts[0].ndim
    if ndim > 1 and not all(part.is_contiguous for part in parts):
        number = one_axis("concatenate", axis, ndim)
        others = {(x.ndim, x.shape[:number], x.shape[number + 1 :]) for x in parts}
        if len(others) == 1 and (order := memory_order(parts)) != sorted(order):
            turned = [_native.permute_dims(part, axes=order) for part in parts]
            return with_axes_restored(_native.concat(*turned, axis=order.index(number)), order)
    return _native.concat(*parts, axis=axis)


def _joined(
    parts: Sequence[Array],
    axis: int,
    out: Any = None,
    dtype: Any = None,
    casting: Any = "same_kind",
) -> Any:
    if out is None and dtype is None and casting == "same_kind":
        return _in_their_order(parts, axis)
    if out is not None and dtype is not None:
        raise TypeError("concatenate: only takes `out` or `dtype` as an argument, but not both")
    wanted = optional_dtype(dtype) if out is None else destination(out).dtype
    wanted = _native.result_type(parts) if wanted is None else wanted
    require_cast(parts[0].dtype, wanted, casting)  # this also refuses an unknown rule
    return into(out, _in_their_order([cast(part, wanted, casting) for part in parts], axis))


def _beside_weak(item: Any, part: Array, dtype: DType) -> Array:
    if type(item) not in PYTHON_SCALARS:
        return standard.flat(part)
    return _native.full(shape=1, value=item, dtype=dtype, device=part.device)


@native
def concatenate(
    arrays: Any,
    /,
    axis: int | None = 0,
    out: Any = None,
    *,
    dtype: Any = None,
    casting: Any = "same_kind",
) -> Any:
    """Join along an existing axis, or with `axis=None` flatten and join."""
    parts = parts_of("concatenate", arrays)
    if axis is not None:
        return _joined(parts, axis, out, dtype, casting)
    # Only here can Python's numbers be joined, and they do not widen the result.
    pairs = list(zip(arrays, parts, strict=True))
    if out is None and dtype is None and not {*map(type, arrays)} <= {*PYTHON_SCALARS}:
        common = _native.result_type([a if type(a) in PYTHON_SCALARS else x for a, x in pairs])
        return _joined([_beside_weak(a, x, common) for a, x in pairs], 0, casting=casting)
    return _joined([standard.flat(part) for part in parts], 0, out, dtype, casting)


concat = concatenate


@native
def stack(
    arrays: Any, axis: int = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> Any:
    """Join arrays of one shape along a new axis."""
    parts = parts_of("stack", arrays)
    shapes = {part.shape for part in parts}
    if len(shapes) > 1:
        raise ValueError(f"stack: all input arrays must have the same shape, not {sorted(shapes)}")
    axis = one_axis("stack", axis, parts[0].ndim + 1)
    key = along(axis, None)
    return _joined([part[key] for part in parts], axis, out, dtype, casting)


@native
def unstack(x: Any, /, *, axis: int = 0) -> tuple[Array, ...]:
    """A view for each position along an axis, or the scalars of a vector."""
    whole = movable(x)
    if whole.ndim == 1 and one_axis("unstack", axis, 1) == 0:
        return tuple(whole)
    return standard.unstack(whole, axis=axis)


@native
def hstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Any:
    """Join along the second axis, or vectors and numbers end to end."""
    parts = [x if x.ndim else x[None] for x in parts_of("hstack", tup)]
    return _joined(parts, int(parts[0].ndim > 1), None, dtype, casting)


@native
def vstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Any:
    """Join along the first axis. A vector counts as a row."""
    return _joined([at_least(2, x) for x in parts_of("vstack", tup)], 0, None, dtype, casting)


@native
def dstack(tup: Any) -> Array:
    """Join along the third axis, which `atleast_3d` gives to each array."""
    return _in_their_order([at_least(3, x) for x in parts_of("dstack", tup)], 2)


@native
def column_stack(tup: Any) -> Array:
    """Join along the second axis. A vector counts as a column."""
    parts = parts_of("column_stack", tup)
    return _in_their_order([x if x.ndim > 1 else at_least(1, x)[:, None] for x in parts], 1)


@native
def append(arr: Any, values: Any, axis: int | None = None) -> Array:
    """A copy with `values` joined on at the end of an axis. Without one, both are flattened."""
    parts = parts_of("append", (arr, values))
    if axis is None:
        return _native.concat(*[x if x.ndim == 1 else standard.flat(x) for x in parts], axis=0)
    return _in_their_order(parts, axis)


def _cuts(name: str, value: Any) -> Any:
    """The positions to cut at, or the number of sections, which may come as a float."""
    cuts = plain(name, value)
    return int(cuts) if isinstance(cuts, float | np.floating) else cuts


@native
def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    """`split`, except that the first sections may be one element longer than the rest."""
    cuts = _cuts("array_split", indices_or_sections)
    return list(split_and_stack.array_split(movable(ary), cuts, axis))


@native
def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    """Views of so many equal sections along an axis, or of those between the given positions."""
    return list(split_and_stack.split(movable(ary), _cuts("split", indices_or_sections), axis))


def _split_along(name: str, x: Array, cuts: Any, axis: int) -> list[Array]:
    if x.ndim <= axis:
        raise ValueError(f"{name} only works on arrays of {axis + 1} or more dimensions")
    return split(x, cuts, axis)


@native
def hsplit(ary: Any, indices_or_sections: Any) -> list[Array]:
    """`split` along the second axis, or the only one of a vector."""
    x = movable(ary)
    return _split_along("hsplit", x, indices_or_sections, int(x.ndim > 1))


@native
def vsplit(ary: Any, indices_or_sections: Any) -> list[Array]:
    """`split` along the first of two or more axes."""
    x = movable(ary)
    if x.ndim < 2:
        raise ValueError("vsplit only works on arrays of 2 or more dimensions")
    return split(x, indices_or_sections, 0)


@native
def dsplit(ary: Any, indices_or_sections: Any) -> list[Array]:
    """`split` along the third axis."""
    return _split_along("dsplit", movable(ary), indices_or_sections, 2)
