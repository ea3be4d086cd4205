"""`reduce` and `accumulate`.

A ufunc is reorderable if its operands may be combined in any grouping. Those without a reduction
primitive are combined as a tree. The others must go one element after another, which NumPy does.
"""

from functools import partial
from operator import index
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._namespace.array.conversion import convert
from xtensor._namespace.common.arguments import along, distinct_axes
from xtensor._namespace.common.dtypes import widened
from xtensor._namespace.common.types import DType
from xtensor._namespace.extra.nan_reductions import nanmax, nanmin
from xtensor._namespace.standard.manipulation_functions import moveaxis
from xtensor._native import Array, ops, reductions
from xtensor._numpy import folds
from xtensor._numpy.casting import cast
from xtensor._numpy.operands import NO_VALUE, Declined, device_among, operand
from xtensor._numpy.results import into
from xtensor._numpy.ufunc_calls import (
    Loop,
    as_returned,
    dtype_option,
    loop_dtypes,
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


def _axes(axis: Any, x: Array) -> tuple[int, ...]:
    for one in axis if isinstance(axis, tuple) else () if axis is None else (axis,):
        if isinstance(one, bool | np.bool):
            raise TypeError("an integer is required as an axis, not a bool")
        index(one)
    return distinct_axes("reduce", folds.lenient_axis(x, axis), x.ndim)


def single_axis(method: str, x: Array, axis: Any) -> int:
    axes = _axes(axis, x)
    if x.ndim == 0:
        raise TypeError(f"cannot {method} on a scalar")
    if len(axes) != 1:
        raise ValueError(f"{method} does not allow multiple axes")
    return axes[0]


def _identity(loop: Loop, dtype: DType, like: Array) -> Array | None:
    """The ufunc's identity as a 0-d Array. The -1 of `bitwise_and` wraps to all ones."""
    if loop.ufunc.identity is None:
        return None
    return operand(np.array(loop.ufunc.identity).astype(dtype), like.device)


def _halved(loop: Loop, x: Array, axis: int) -> Array:
    """Combine the two halves of an axis until one element is left."""
    left_over = []
    while (length := x.shape[axis]) > 1:
        half = length // 2
        if length % 2:
            left_over.append(x[along(axis, slice(-1, None))])
        x = loop.kernel(x[along(axis, slice(half))], x[along(axis, slice(half, 2 * half))])
    for last in reversed(left_over):
        x = loop.kernel(x, last)
    return x


def _tree(loop: Loop, x: Array, axis: Any = None, keepdims: bool = False) -> Array:
    """What a reduction primitive would give, for a reorderable ufunc that has none."""
    axes, result = distinct_axes("reduce", axis, x.ndim), convert(x, widened(x.dtype))
    shape, identity = folds.reduced_shape(x.shape, axes, keepdims), _identity(loop, result.dtype, x)
    if identity is not None and x.size == 0:
        return _native.astype(_native.broadcast_to(identity, shape=shape), dtype=x.dtype)
    for one in axes:
        result = _halved(loop, result, one)
    if identity is not None:  # with which `hypot` and `gcd` drop the sign of a lone element
        result = loop.kernel(identity, result)
    return _native.astype(_native.reshape(result, shape=shape), dtype=x.dtype)


def _difference(x: Array, axis: Any = None, keepdims: bool = False) -> Array:
    """`subtract.reduce`: the first element, less the sum of the others."""
    for one in distinct_axes("reduce", axis, x.ndim):
        first, rest = x[along(one, slice(1) if keepdims else 0)], x[along(one, slice(1, None))]
        total = reductions.sum(rest, axis=one, keepdims=keepdims, dtype=widened(x.dtype))
        return convert(first - total, x.dtype)
    return ops.copy(x)


def _as_fold(loop: Loop, x: Array, dtype: DType) -> folds.Fold:
    name, primitive = loop.ufunc.__name__, fold_of(loop, dtype)
    if primitive in ("sum", "prod"):
        return folds.SUM if primitive == "sum" else folds.PROD
    run: Any = partial(_tree, loop)
    if primitive and dtype.kind == "b":
        run = reductions.any if primitive == "max" else reductions.all
    elif primitive:
        run = getattr(reductions, primitive)
    elif name == "subtract":
        run = _difference
    elif name in ("fmax", "fmin") and dtype.kind != "c":
        run = nanmax if name == "fmax" else nanmin
    identity: Any = _identity(loop, dtype, x)
    combine: Any = lambda a, b: convert(loop.kernel(a, b), dtype)  # noqa: E731
    return folds.Fold(name, run, combine, identity)


def reduce(
    loop: Loop, array: Any, axis: Any, dtype: Any, out: Any, keepdims: Any, initial: Any, where: Any
) -> Any:
    x, dtype, given = prepared(loop, "reduce", array, dtype, out)
    name, axes = loop.ufunc.__name__, _axes(axis, x)
    keepdims = keepdims is not NO_VALUE and bool(index(keepdims))
    if not is_reorderable(loop) and len(axes) > 1:
        raise ValueError(
            f"reduction operation '{name}' is not reorderable, so at most one axis may be specified"
        )
    if not is_reorderable(loop) and name != "subtract":
        raise Declined
    how = _as_fold(loop, x, dtype)
    x = x if how.widens else cast(x, dtype)
    if name == "subtract" and initial is not NO_VALUE and initial is not None:
        how, x = folds.SUM, -x
    return finished(
        folds.fold(how, x, axes, dtype, None, keepdims, initial, where), dtype, given, out
    )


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
        x = folds.without_imaginary(x, dtype)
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
