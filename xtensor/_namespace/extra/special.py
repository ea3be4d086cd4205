"""The functions of `xtensor.special`."""

import math
from collections.abc import Callable
from typing import Literal, overload

from xtensor import _native
from xtensor._core.fused import FusedOp
from xtensor._namespace.array.conversion import as_array, as_result, beside, convert
from xtensor._namespace.array.precision import rounded_once
from xtensor._namespace.common.arguments import distinct_axes
from xtensor._namespace.common.dtypes import (
    floating_dtype,
    is_floating,
    is_half,
    require_computable,
    widened,
)
from xtensor._namespace.common.types import PYTHON_SCALARS, ArrayLike, Axes, DType
from xtensor._namespace.extra import softmax as fused
from xtensor._namespace.standard.data_types import float64
from xtensor._namespace.standard.elementwise_functions import real
from xtensor._namespace.standard.manipulation_functions import broadcast_arrays
from xtensor._native import Array, ops, reductions

# The exponential of less than this is finite in every working dtype.
_SAFE_EXPONENT = 88


def erf(x: ArrayLike, /, out: Array | None = None) -> Array:
    """The error function, of a real or complex argument."""
    return ops.erf(x, out=out)


def erfc(x: ArrayLike, /, out: Array | None = None) -> Array:
    """`1 - erf(x)`, accurate where that is tiny."""
    return ops.erfc(x, out=out)


def expit(x: ArrayLike, /, out: Array | None = None) -> Array:
    """The logistic sigmoid, `1 / (1 + exp(-x))`, of a real argument."""
    return ops.expit(x, out=out)


def gammaln(x: ArrayLike, /, out: Array | None = None) -> Array:
    """The logarithm of the gamma function's magnitude, of a real argument; infinite at poles."""
    return ops.gammaln(x, out=out)


def ndtr(x: ArrayLike, /, out: Array | None = None) -> Array:
    """The probability that a standard normal variable is below `x`, accurate far into the tail."""
    return ops.ndtr(x, out=out)


def _in_working_dtype(x: Array, dtype: DType) -> Array:
    return convert(x, widened(dtype))


def _total(x: Array, axes: tuple[int, ...]) -> Array:
    return reductions.sum(x, axis=axes, keepdims=True, dtype=x.dtype)


def _shift(x: Array, axes: tuple[int, ...]) -> Array:
    """What keeps exp(x - shift) from overflow: the largest element, where that is finite."""
    x = _native.as_constant(x)
    if x.size == 0:
        return _total(x, axes)
    largest = reductions.max(x, axis=axes, keepdims=True)
    return ops.where(ops.isfinite(largest), largest, 0)


def _log_of_sum(total: Array, excess: Array) -> Array:
    """`log(total)`, where `excess` is `total - 1` before rounding. Both branches stay finite."""
    near = ops.abs(excess) < 0.5
    return ops.log1p(ops.where(near, excess, 0)) + ops.log(ops.where(near, 1, total))


def _weighted_sums(a: Array, b: Array, axes: tuple[int, ...]) -> tuple[Array, Array, Array]:
    """A shift, the sum of `b * exp(a - shift)`, and that less 1."""
    unweighted = b == 0
    shift = _shift(ops.where(unweighted, -math.inf, real(a)), axes)
    # Only terms that would give NaN are dropped, as the others still depend on their weights.
    shifted = a - shift
    shifted = ops.where(unweighted & ~(real(shifted) < _SAFE_EXPONENT), -math.inf, shifted)
    powers, leading = ops.exp(shifted), shifted == 0
    excess = (_total(b * leading, axes) - 1) + _total(b * (powers - leading), axes)
    return shift, _total(b * powers, axes), excess


def _plain_sums(a: Array, axes: tuple[int, ...]) -> tuple[Array, Array, Array]:
    """The same without weights. Terms of exactly 1 are counted apart, so as to swamp no others."""
    shift = _shift(real(a), axes)
    shifted = a - shift
    leading = shifted == 0
    rest = _total(ops.exp(shifted) - leading, axes)
    count = reductions.sum(leading, axis=axes, keepdims=True, dtype=a.dtype)
    return shift, count + rest, (count - 1) + rest


@overload
def logsumexp(
    a: ArrayLike,
    axis: Axes | None = None,
    b: ArrayLike | None = None,
    keepdims: bool = False,
    return_sign: Literal[False] = False,
) -> Array: ...
@overload
def logsumexp(
    a: ArrayLike,
    axis: Axes | None = None,
    b: ArrayLike | None = None,
    keepdims: bool = False,
    *,
    return_sign: Literal[True],
) -> tuple[Array, Array]: ...
def logsumexp(
    a: ArrayLike,
    axis: Axes | None = None,
    b: ArrayLike | None = None,
    keepdims: bool = False,
    return_sign: bool = False,
) -> Array | tuple[Array, Array]:
    """`log(sum(b * exp(a)))`, without overflow on the way; -inf of no terms.

    A term whose weight in `b` is 0 is left out, whatever it is. A negative sum gives NaN, unless
    `return_sign` asks for a pair: the logarithm of the sum's magnitude, and its sign.
    """
    if _native.needs_double((a, b), None):
        itself: Callable[..., Array] = logsumexp
        return rounded_once(itself, a, axis, b, keepdims, return_sign)
    a = as_array(a)
    if b is None:
        dtype = floating_dtype(a.dtype)
    else:
        b = b if type(b) in PYTHON_SCALARS else beside(a, b)
        dtype = floating_dtype(_native.result_type((a, b)))
    a = _in_working_dtype(a if a.ndim else a[None], dtype)
    if b is not None:
        a, b = broadcast_arrays(a, _in_working_dtype(beside(a, b, a.dtype), dtype))
    axes = distinct_axes("logsumexp", axis, a.ndim)
    shift, total, excess = _plain_sums(a, axes) if b is None else _weighted_sums(a, b, axes)

    def finished(x: Array) -> Array:
        kept = [n for i, n in enumerate(x.shape) if keepdims or i not in axes]
        return convert(as_result(_native.reshape(x, shape=kept)), dtype if is_half(dtype) else None)

    if not return_sign:
        if b is None and dtype.kind != "c":
            # Terms that are all -inf have weights of 0, where the logarithm's slope would give NaN.
            empty = total == 0
            total, excess, shift = total + empty, excess + empty, ops.where(empty, -math.inf, shift)
        return finished(_log_of_sum(total, excess) + shift)
    sign = ops.sign(total if a.size else total - 1)  # SciPy gives no terms the sign of -inf
    size = real(_log_of_sum(total if dtype.kind == "c" else ops.abs(total), excess))
    return finished(size + shift), finished(sign)


def _over_axes(op: FusedOp, x: ArrayLike, axis: Axes | None) -> Array:
    x = as_array(x)
    axes = distinct_axes(op.name, axis, x.ndim)
    axis = axes[0] if len(axes) == 1 else axes
    if not is_floating(x.dtype):  # float32 would lose the differences of large integers
        return convert(op(convert(x, float64), axis=axis), floating_dtype(x.dtype))
    require_computable(x.dtype)
    y: Array = op(x, axis=axis)
    return y


def softmax(x: ArrayLike, axis: Axes | None = None) -> Array:
    """`exp(x)`, scaled to sum to 1 over the axes, and without `axis` over the whole array."""
    return _over_axes(fused.softmax, x, axis)


def log_softmax(x: ArrayLike, axis: Axes | None = None) -> Array:
    """The logarithm of `softmax`, accurate where that underflows."""
    return _over_axes(fused.log_softmax, x, axis)
