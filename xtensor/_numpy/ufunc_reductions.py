"""`reduce` and `accumulate`.

A ufunc is reorderable if its operands may be combined in any grouping. Those without a reduction
primitive are combined as a tree. The others must go one element after another, which NumPy does.
"""

import math
from operator import index
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._namespace.array.conversion import convert
from xtensor._namespace.common.arguments import along, one_axis
from xtensor._namespace.common.dtypes import widened
from xtensor._namespace.common.types import PYTHON_SCALARS, DType
from xtensor._namespace.extra.nan_reductions import nanmax, nanmin
from xtensor._namespace.standard.manipulation_functions import moveaxis
from xtensor._native import Array, ops, reductions
from xtensor._numpy.operands import NO_VALUE, Declined, device_among, operand
from xtensor._numpy.results import cast, into
from xtensor._numpy.ufunc_calls import (
    Loop,
    as_returned,
    dtype_option,
    loop_dtypes,
    mask_of,
    outputs_of,
    target_of,
)

_FOLDS = {"add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min"}
_FOLDS_OF_INTEGERS = _FOLDS | {"fmax": "max", "fmin": "min"}
_FOLDS_OF_BOOLS = {
    **dict.fromkeys(("add", "maximum", "fmax", "logical_or", "bitwise_or"), "max"),
    **dict.fromkeys(("multiply", "minimum", "fmin", "logical_and", "bitwise_and"), "min"),
}
_FOLDS_BY_KIND = {"b": _FOLDS_OF_BOOLS, "i": _FOLDS_OF_INTEGERS, "u": _FOLDS_OF_INTEGERS}


def fold_of(loop: Loop, dtype: DType) -> str | None:
    """The name of the reduction primitive that repeats this ufunc on this dtype."""
    return _FOLDS_BY_KIND.get(dtype.kind, _FOLDS).get(loop.ufunc.__name__)


def is_reorderable(loop: Loop) -> bool:
    return loop.ufunc.identity is not None or loop.ufunc.__name__ in _FOLDS_OF_INTEGERS


def require_binary(loop: Loop, method: str) -> None:
    if loop.ufunc.signature is not None:
        raise RuntimeError("Reduction not defined on ufunc with signature")
    if loop.ufunc.nin != 2:
        raise ValueError(f"{method} only supported for binary functions")
    if loop.ufunc.nout != 1:
        raise ValueError(f"{method} only supported for functions returning a single value")


def prepared(loop: Loop, method: str, array: Any, dtype: Any, out: Any) -> tuple[Array, DType, Any]:
    """The operand of a reduction, the dtype that it is done in, and the output or None."""
    require_binary(loop, method)
    (given,) = (None,) if out is None else outputs_of(loop.ufunc, (), out)
    target = target_of(given)
    x = operand(array, device_among((target,)))
    fixed = None if dtype is None else (dtype_option(dtype), None, None)
    dtypes = loop_dtypes(loop.ufunc, (target, x, None), fixed, "unsafe", reduction=True)
    if dtypes[0] != dtypes[1]:
        raise Declined  # ldexp, which goes one element after another
    return x, dtypes[0], given


def _axes(axis: Any, ndim: int) -> tuple[int, ...]:
    if axis is None:
        return tuple(range(ndim))
    listed = axis if isinstance(axis, tuple) else (axis,)
    if any(isinstance(one, bool | np.bool) for one in listed):
        raise TypeError("an integer is required as an axis, not a bool")
    if ndim == 0 and listed is not axis and index(axis) in (0, -1):
        return ()
    axes = tuple([one_axis("reduce", one, ndim) for one in listed])
    if len(set(axes)) < len(axes):
        raise ValueError(f"duplicate value in 'axis': {axis}")
    return axes


def single_axis(method: str, x: Array, axis: Any) -> int:
    axes = _axes(axis, x.ndim)
    if x.ndim == 0:
        raise TypeError(f"cannot {method} on a scalar")
    if len(axes) != 1:
        raise ValueError(f"{method} does not allow multiple axes")
    return axes[0]


def identity_of(loop: Loop, dtype: DType, like: Array) -> Array:
    """The ufunc's identity as a 0-d Array. The -1 of `bitwise_and` wraps to all ones."""
    value = np.array(loop.ufunc.identity).astype(dtype)[()]
    return _native.full(shape=(), value=value, dtype=dtype, device=like.device)


def _initial(value: Any, dtype: DType, like: Array) -> Array:
    start = operand(np.array(value, dtype) if type(value) in PYTHON_SCALARS else value, like.device)
    if start.ndim:
        raise ValueError(f"setting an array element with a sequence: initial is {start.shape}")
    return cast(start, dtype)


def _tree(loop: Loop, x: Array, axes: tuple[int, ...]) -> Array:
    """Combine the two halves of each axis until one element is left. The axes are kept."""
    for axis in axes:
        left_over = []
        while (length := x.shape[axis]) > 1:
            half = length // 2
            if length % 2:
                left_over.append(x[along(axis, slice(-1, None))])
            x = loop.kernel(x[along(axis, slice(half))], x[along(axis, slice(half, 2 * half))])
        for last in reversed(left_over):
            x = loop.kernel(x, last)
    return x


def _folded(loop: Loop, x: Array, axes: tuple[int, ...], dtype: DType, keepdims: bool) -> Array:
    """A new array, with a reorderable ufunc applied along axes that are not empty."""
    fold, name = fold_of(loop, dtype), loop.ufunc.__name__
    result: Array
    if fold and dtype.kind == "b":
        result = (reductions.any if fold == "max" else reductions.all)(
            x, axis=axes, keepdims=keepdims
        )
    elif fold in ("sum", "prod"):
        x = cast(x, dtype) if x.dtype.kind == "c" else x
        result = getattr(reductions, fold)(x, axis=axes, keepdims=keepdims, dtype=dtype)
    elif fold:
        result = getattr(reductions, fold)(cast(x, dtype), axis=axes, keepdims=keepdims)
    elif name in ("fmax", "fmin") and dtype.kind != "c":
        result = (nanmax if name == "fmax" else nanmin)(
            cast(x, dtype), axis=axes, keepdims=keepdims
        )
    else:
        x = _tree(loop, convert(cast(x, dtype), widened(dtype)), axes)
        if loop.ufunc.identity is not None:  # which `hypot` and `gcd` do not leave as it is
            x = loop.kernel(identity_of(loop, x.dtype, x), x)
        shape = _reduced_shape(x, axes, keepdims)
        result = _native.astype(_native.reshape(x, shape=shape), dtype=dtype)
    return result


def _reduced_shape(x: Array, axes: tuple[int, ...], keepdims: bool) -> list[int]:
    return [1 if i in axes else n for i, n in enumerate(x.shape) if keepdims or i not in axes]


def _difference(
    x: Array, axes: tuple[int, ...], keepdims: bool, start: Array | None, mask: Array | None
) -> Array:
    """`subtract.reduce`: the first element, less the sum of the others."""
    if start is None and axes:
        start = x[along(axes[0], slice(1) if keepdims else 0)]
        x = x[along(axes[0], slice(1, None))]
    if start is None:
        return ops.copy(x)
    x = x if mask is None else ops.where(mask, x, 0)
    return start - reductions.sum(x, axis=axes, keepdims=keepdims, dtype=widened(x.dtype))


def reduce(
    loop: Loop, array: Any, axis: Any, dtype: Any, out: Any, keepdims: Any, initial: Any, where: Any
) -> Any:
    x, dtype, given = prepared(loop, "reduce", array, dtype, out)
    name, mask, axes = loop.ufunc.__name__, mask_of(where, x.device), _axes(axis, x.ndim)
    keepdims = keepdims is not NO_VALUE and bool(index(keepdims))
    if not is_reorderable(loop):
        if len(axes) > 1:
            raise ValueError(
                f"reduction operation '{name}' is not reorderable, so at most one axis may be "
                "specified"
            )
        if name != "subtract":
            raise Declined
    start = None if initial is NO_VALUE or initial is None else _initial(initial, dtype, x)
    is_empty = x.size == 0 and math.prod([x.shape[i] for i in axes]) == 0
    if start is None and (initial is None or loop.ufunc.identity is None):
        if mask is not None:
            raise ValueError(
                f"reduction operation '{name}' does not have an identity, so to use a where mask "
                "one has to specify 'initial'"
            )
        if is_empty:
            raise ValueError(f"zero-size array to reduction operation {name} which has no identity")
    if mask is not None:
        mask = _native.broadcast_to(mask, shape=x.shape)

    if is_empty:
        fill = identity_of(loop, dtype, x) if start is None else start
        result = _native.broadcast_to(fill, shape=_reduced_shape(x, axes, keepdims)).copy()
    elif name == "subtract":
        result = _difference(cast(x, dtype), axes, keepdims, start, mask)
    else:
        if mask is not None:
            # A ufunc without an identity is an extreme, which a repeat of `initial` leaves alone.
            neutral = start if loop.ufunc.identity is None else identity_of(loop, dtype, x)
            x = ops.where(mask, cast(x, dtype), neutral)
        result = _folded(loop, x, axes, dtype, keepdims)
        result = result if start is None else loop.kernel(start, result)
    return finished(result, dtype, given, out)


def finished(result: Array, dtype: DType, given: Any, out: Any) -> Any:
    """What a reduction returns: the output that was given, or else the result."""
    result = cast(result, dtype)
    return as_returned(result, out) if given is None else into(given, result)


def _scan(loop: Loop, x: Array) -> Array:
    """Running results along the first axis, in twice the work of a loop, from those of pairs."""
    result = x.copy()
    if len(x) > 1:
        result[1::2] = odd = _scan(loop, loop.kernel(x[:-1:2], x[1::2]))
        result[2::2] = loop.kernel(odd[: (len(x) - 1) // 2], x[2::2])
    return result


def accumulate(loop: Loop, array: Any, axis: Any, dtype: Any, out: Any) -> Any:
    x, dtype, given = prepared(loop, "accumulate", array, dtype, out)
    axis, fold = single_axis("accumulate", x, axis), fold_of(loop, dtype)
    if not is_reorderable(loop) and loop.ufunc is not np.subtract:
        raise Declined
    if fold in ("sum", "prod"):
        x = cast(x, dtype) if x.dtype.kind == "c" else x
        result = getattr(reductions, f"cumulative_{fold}")(x, axis=axis, dtype=dtype)
    elif fold:
        result = getattr(reductions, f"cumulative_{fold}")(cast(x, dtype), axis=axis)
    elif loop.ufunc is np.subtract:
        x, first = cast(x, dtype), along(axis, slice(1))
        terms = -x
        terms[first] = x[first]
        result = reductions.cumulative_sum(terms, axis=axis, dtype=dtype)
    else:
        lines = moveaxis(convert(cast(x, dtype), widened(dtype)), axis, 0)
        result = _scan(loop, lines)
        result = moveaxis(result, 0, axis).copy() if axis else result
    return finished(result, dtype, given, out)
