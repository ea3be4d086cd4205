"""`ufunc.at`, which updates the elements that a subscript selects, and counts every repeat."""

import math
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._namespace.common.types import DType
from xtensor._namespace.standard.creation_functions import arange, broadcast_scalar
from xtensor._namespace.standard.data_types import int64
from xtensor._namespace.standard.indexing import key_item, resolve_key
from xtensor._namespace.standard.manipulation_functions import flat
from xtensor._native import Array
from xtensor._numpy.casting import cast
from xtensor._numpy.operands import Declined, destination, operand
from xtensor._numpy.ufunc_calls import Loop, call, loop_dtypes
from xtensor._numpy.ufunc_ranges import reduce_ranges
from xtensor._numpy.ufunc_reductions import (
    fold_of,
    is_reorderable,
)

# `at` works on a copy of only the selected elements if the target has this many times more.
_SPARSE = 16


def _require_at_arguments(ufunc: Any, b: Any) -> None:
    if ufunc.signature is not None:
        raise TypeError(f"{ufunc.__name__}.at does not support ufunc with non-trivial signature")
    if ufunc.nout != 1:
        raise ValueError("Only single output ufuncs supported at this time")
    if ufunc.nin == 2 and b is None:
        raise ValueError("second operand needed for ufunc")
    if ufunc.nin == 1 and b is not None:
        raise ValueError("second operand provided when ufunc is unary")


def at(loop: Loop, a: Any, indices: Any, b: Any) -> None:
    _require_at_arguments(loop.ufunc, b)
    x = operand(destination(a))
    # NumPy's `at` ignores the read-only flag, and would write.
    if _native.is_readonly(x):
        raise ValueError(f"{loop.ufunc.__name__}.at: the destination is read-only")
    values = [] if b is None else [operand(b, x.device)]
    dtype = loop_dtypes(loop.ufunc, [x, *values, x], None, "unsafe")[-1]
    key = tuple([key_item(x, i) for i in (indices if isinstance(indices, tuple) else (indices,))])
    if not any(isinstance(item, Array) for item in key):  # then no element is selected twice
        view = x[key if any(item is ... for item in key) else (*key, ...)]
        call(loop, (view, *values, view), casting="unsafe")
        return
    subtracts = loop.ufunc is np.subtract
    rounds_each_step = _family(dtype) != _family(x.dtype)
    if rounds_each_step or not (subtracts or is_reorderable(loop)):
        raise Declined
    view, positions, axis = resolve_key(x, key)
    fold = "sum" if subtracts else fold_of(loop, dtype)
    terms = -cast(values[0], dtype) if subtracts else values[0]
    _require_fit(terms, view, positions, axis)
    if fold is None:
        _combine_sorted(loop, view, cast(terms, dtype), positions, axis)
    else:
        _combine(fold, view, terms, positions, axis, dtype if dtype.kind == "f" else view.dtype)


def _family(dtype: Any) -> str:
    return {"u": "i", "V": "f"}.get(dtype.kind, str(dtype.kind))


def _selected_shape(x: Array, positions: tuple[Array, ...], axis: int) -> tuple[int, ...]:
    shapes = {p.shape for p in positions}
    if len(shapes) > 1:
        return _native.gather(
            broadcast_scalar(0, x.shape, int64, x.device), positions, axis=axis
        ).shape
    return x.shape[:axis] + shapes.pop() + x.shape[axis + len(positions) :]


def _require_fit(values: Array, x: Array, positions: tuple[Array, ...], axis: int) -> None:
    """Unlike an assignment, `at` takes no values with extra axes of length one."""
    if values.ndim > x.ndim - len(positions) + max(p.ndim for p in positions):
        shape = _selected_shape(x, positions, axis)
        raise ValueError(f"array is not broadcastable to correct shape: {values.shape}, {shape}")


def _representatives(x: Array, positions: tuple[Array, ...], axis: int) -> Array:
    """For each index, the number of the last one that selects the same place of `x`."""
    extents = x.shape[axis : axis + len(positions)]
    # Only the places that are written are read, so the table is never filled.
    table = _native.empty(shape=extents, dtype=int64, device=x.device)
    shape = _selected_shape(table, positions, 0)
    _native.scatter(
        table, arange(math.prod(shape), device=x.device).reshape(shape), positions, axis=0
    )
    return _native.gather(table, positions, axis=0)


def _merged(x: Array, axis: int, count: int) -> Array:
    """`x` with `count` axes made one, which is then at `axis`."""
    size = math.prod(x.shape[axis : axis + count])
    return _native.reshape(x, shape=(*x.shape[:axis], size, *x.shape[axis + count :]))


def _combine(
    fold: str, x: Array, values: Array, positions: tuple[Array, ...], axis: int, working: DType
) -> None:
    places = math.prod(x.shape[axis : axis + len(positions)])
    if x.size < 2**14 or max(p.size for p in positions) * _SPARSE > places:
        totals = _native.accumulate(cast(x, working), values, positions, axis=axis, op=fold)
        _native.assign(x, totals)
        return
    slots = _representatives(x, positions, axis)
    selected = cast(_merged(_native.gather(x, positions, axis=axis), axis, slots.ndim), working)
    totals = _native.accumulate(selected, values, slots, axis=axis, op=fold, trusted=True)
    _native.scatter(x, _native.gather(totals, slots, axis=axis, trusted=True), positions, axis=axis)


def _combine_sorted(
    loop: Loop, x: Array, values: Array, positions: tuple[Array, ...], axis: int
) -> None:
    """Sort the values by their place, and reduce each run."""
    slots, old = _representatives(x, positions, axis), _native.gather(x, positions, axis=axis)
    terms = _merged(_native.broadcast_to(values, shape=old.shape), axis, slots.ndim)
    if old.size == 0:
        return
    order = _native.argsort(flat(slots), axis=0)
    ordered = flat(slots)[order]
    is_first = _native.full(shape=ordered.shape, value=True, dtype=bool, device=x.device)
    is_first[1:] = ordered[1:] != ordered[:-1]
    starts = _native.flatnonzero(is_first)
    stops = _native.concat(starts[1:], broadcast_scalar(order.size, 1, int64, x.device), axis=0)
    totals = reduce_ranges(loop, _native.gather(terms, order, axis=axis), starts, stops, axis)
    runs = _native.searchsorted(ordered[starts], slots, right=False)
    new = loop.kernel(cast(old, values.dtype), _native.gather(totals, runs, axis=axis))
    _native.scatter(x, cast(new, x.dtype), positions, axis=axis)
