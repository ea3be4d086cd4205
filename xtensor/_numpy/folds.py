"""The options that NumPy's reductions share: `dtype`, `out`, `keepdims`, `initial` and `where`."""

from operator import index
from typing import Any, NamedTuple

import numpy as np

from xtensor import _native
from xtensor._namespace.array.conversion import as_result, convert
from xtensor._namespace.common.arguments import distinct_axes
from xtensor._namespace.common.dtypes import is_floating
from xtensor._namespace.common.types import PYTHON_SCALARS, DType, Shape
from xtensor._native import Array, Primitive, ops, reductions
from xtensor._numpy.casting import cast, require_cast
from xtensor._numpy.operands import NO_VALUE, destination, movable, operand, optional_dtype
from xtensor._numpy.results import into


class Fold(NamedTuple):
    """A reduction, and the ufunc whose `reduce` it is."""

    name: str
    reduce: "Primitive[..., Array]"
    combine: "Primitive[..., Array]"
    identity: bool | None  # as a bool, it changes no dtype
    widens: bool = False  # whether the primitive takes a dtype


SUM = Fold("add", reductions.sum, ops.add, False, widens=True)
PROD = Fold("multiply", reductions.prod, ops.multiply, True, widens=True)
MAX = Fold("maximum", reductions.max, ops.maximum, None)
MIN = Fold("minimum", reductions.min, ops.minimum, None)
ALL = Fold("logical_and", reductions.all, ops.logical_and, True)
ANY = Fold("logical_or", reductions.any, ops.logical_or, False)


def is_set(flag: Any) -> bool:
    """Whether an option such as `keepdims` was given, and is true."""
    return flag is not NO_VALUE and bool(flag)


def lenient_axis(x: Array, axis: Any) -> Any:
    """`axis`, or None for the axes 0 and -1 of a 0-d array, which NumPy's ufuncs accept."""
    if x.ndim or axis is None or isinstance(axis, tuple):
        return axis
    return None if index(axis) in (0, -1) else axis


def reduced_shape(shape: Shape, axes: tuple[int, ...], keepdims: bool) -> Shape:
    return tuple([1 if i in axes else n for i, n in enumerate(shape) if keepdims or i not in axes])


def selection(x: Array, where: Any) -> Array | None:
    """The option `where` as a mask of x's shape, or None if it leaves nothing out."""
    if where is NO_VALUE or where is True:
        return None
    mask = operand(False if where is None else where, x.device)
    if isinstance(where, Array | np.ndarray):
        require_cast(mask.dtype, np.dtype(bool), "safe")
    return _native.broadcast_to(convert(mask, bool), shape=x.shape)


def total_dtype(x: Array, dtype: Any, out: Any) -> DType | None:
    """The dtype that a sum or product is taken in, if the options choose it."""
    if out is None:
        return optional_dtype(dtype)
    target = destination(out)
    return _native.result_type((x, target)) if dtype is None else optional_dtype(dtype)


def without_imaginary(x: Array, dtype: DType | None) -> Array:
    """`x`, cast if that drops imaginary parts, which the primitives refuse to do."""
    return cast(x, dtype) if dtype is not None and x.dtype.kind == "c" != dtype.kind else x


def _start(initial: Any, dtype: DType, x: Array) -> Array:
    if type(initial) in PYTHON_SCALARS:
        return movable(np.array(initial, dtype), x.device)
    start = operand(initial, x.device)
    if start.ndim:
        raise ValueError(f"initial must be a scalar, but has shape {start.shape}")
    return cast(start, dtype)


def _may_be_negative_zero(initial: Any) -> bool:
    if isinstance(initial, Array):
        return True
    return bool(initial == 0 and (np.signbit(np.real(initial)) or np.signbit(np.imag(initial))))


def _signed(total: Array, x: Array, mask: Array | None, axis: Any, keepdims: bool) -> Array:
    """`total` as if summed from -0.0. The primitive starts at 0.0, so it never gives -0.0."""
    if total.dtype.kind == "c":
        result = _native.empty(shape=total.shape, dtype=total.dtype, device=total.device)
        result.real = _signed(total.real, x.real, mask, axis, keepdims)
        result.imag = _signed(total.imag, x.imag, mask, axis, keepdims)
        return result
    signs = ops.signbit(x) if mask is None else ops.signbit(x) | ~mask
    # Negating twice like this changes nothing but the sign of a zero.
    return ops.where(reductions.all(signs, axis=axis, keepdims=keepdims), -(0 - total), total)


def fold(
    how: Fold, a: Any, axis: Any, dtype: Any, out: Any, keepdims: Any, initial: Any, where: Any
) -> Any:
    """Reduce `a` with all of NumPy's options."""
    x = movable(a) if how is ALL or how is ANY else operand(a)
    if dtype is out is None and initial is where is NO_VALUE and x.ndim and x.size:
        return how.reduce(x, axis=axis, keepdims=keepdims is not NO_VALUE and keepdims)
    dtype, mask = total_dtype(x, dtype, out), selection(x, where)
    axis, keepdims = lenient_axis(x, axis), is_set(keepdims)
    axes = distinct_axes(how.name, axis, x.ndim)
    options = {"dtype": dtype} if how.widens else {}
    x = without_imaginary(x, dtype) if how.widens else x
    is_empty = 0 in [x.shape[i] for i in axes]
    filler: Any = None if initial is None else how.identity
    start = None
    if initial is not NO_VALUE and initial is not None:
        # The reduction of one element has the dtype of the result.
        one = _native.full(shape=1, value=False, dtype=x.dtype, device=x.device)
        start = _start(initial, how.reduce(one, **options).dtype, x)
        filler = start if how.identity is None else filler
    if filler is None and mask is not None:
        raise ValueError(
            f"reduction operation '{how.name}' does not have an identity, so to use a where mask "
            "one has to specify 'initial'"
        )
    if filler is None and is_empty:
        raise ValueError(f"zero-size array to reduction operation {how.name} which has no identity")
    if start is not None and is_empty:
        shape = reduced_shape(x.shape, axes, keepdims)
        return into(out, as_result(_native.broadcast_to(start, shape=shape).copy()))
    x = x if mask is None else ops.where(mask, x, filler)
    result = how.reduce(x, axis=axis, keepdims=keepdims, **options)
    is_float_sum = how is SUM and is_floating(x.dtype) and is_floating(result.dtype)
    if is_float_sum and start is not None and _may_be_negative_zero(initial):
        result = _signed(result, x, mask, axis, keepdims)
    return into(out, result if start is None else how.combine(start, result))


def locate(reduce: "Primitive[..., Array]", a: Any, axis: Any, out: Any, keepdims: Any) -> Any:
    """The position of an extreme."""
    x, keepdims = operand(a), keepdims is not NO_VALUE and keepdims
    if not x.ndim:
        axis = lenient_axis(x, axis)
    elif not x.size and 0 in [x.shape[i] for i in distinct_axes(reduce.name, axis, x.ndim)]:
        raise ValueError(f"attempt to get {reduce.name} of an empty sequence")
    if out is None:
        return reduce(x, axis=axis, keepdims=keepdims)
    require_cast(destination(out).dtype, np.dtype(np.intp), "safe")
    return into(out, reduce(x, axis=axis, keepdims=keepdims))


def scan(
    run: "Primitive[..., Array]", x: Array, axis: Any, dtype: Any, out: Any, initial: bool = False
) -> Any:
    """A running total along an axis, or without one through the flattened array."""
    if axis is None or not x.ndim:
        x, axis = x if x.ndim == 1 else _native.reshape(x, shape=-1), 0 if axis is None else axis
    if dtype is out is None:
        return run(x, axis=axis, include_initial=initial)
    dtype = total_dtype(x, dtype, out)
    return into(
        out, run(without_imaginary(x, dtype), axis=axis, dtype=dtype, include_initial=initial)
    )
