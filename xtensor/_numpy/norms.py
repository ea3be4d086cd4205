"""The norms of `numpy.linalg`, and the condition numbers and ranks that follow from them."""

import math
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from xtensor import _native
from xtensor._namespace.array.conversion import as_wide_float, convert
from xtensor._namespace.common.arguments import distinct_axes
from xtensor._namespace.common.dtypes import is_half
from xtensor._namespace.standard import linalg as standard
from xtensor._namespace.standard.creation_functions import eye
from xtensor._namespace.standard.data_types import float32, float64
from xtensor._namespace.standard.linalg_factorisations import require_stack
from xtensor._namespace.standard.linalg_factorisations import svdvals as finite_svdvals
from xtensor._namespace.standard.manipulation_functions import moveaxis
from xtensor._native import Array, ops, reductions
from xtensor._numpy.calls import native_in
from xtensor._numpy.factorisations import inv, linalg_operand, slogdet, svd, svdvals
from xtensor._numpy.operands import operand

__all__ = ["cond", "matrix_norm", "matrix_rank", "norm", "vector_norm"]

native = native_in(np.linalg)

_MATRIX_ORDERS = None, "fro", "f", "nuc", 1, -1, 2, -2, math.inf, -math.inf
# The matrix norms that are vector norms of the singular values.
_SPECTRAL_ORDERS = {"nuc": 1, 2: math.inf, -2: -math.inf}
_euclidean = reductions.norm


def _vector_norm(x: Array, ord: Any, axis: Any, keepdims: bool) -> Array:
    if isinstance(ord, str):
        raise ValueError(f"Invalid norm order {ord!r} for vectors")
    ord = 2 if ord is None else ord
    if ord == 2 and x.dtype.kind == "c":
        # Two passes over the parts cost less than the magnitude of each element.
        real, imag = (_euclidean(part, axis=axis, keepdims=keepdims) for part in (x.real, x.imag))
        return ops.hypot(real, imag)
    return standard.vector_norm(x, axis=axis, keepdims=keepdims, ord=ord)


def _matrix_norm(x: Array, ord: Any, axis: Any, keepdims: bool) -> Array:
    axes = distinct_axes("norm", axis, x.ndim)
    if ord not in _MATRIX_ORDERS:
        raise ValueError(f"Invalid norm order {ord!r} for matrices")
    matrices = x if axes == (x.ndim - 2, x.ndim - 1) else moveaxis(x, axes, (-2, -1))
    if is_half(x.dtype):
        matrices = as_wide_float(matrices)
    if ord in _SPECTRAL_ORDERS:
        result = standard.vector_norm(svdvals(matrices), axis=-1, ord=_SPECTRAL_ORDERS[ord])
    else:
        result = standard.matrix_norm(matrices, ord="fro" if ord == "f" else ord)
    if is_half(x.dtype):
        result = convert(result, x.dtype)
    kept = [1 if i in axes else n for i, n in enumerate(x.shape)]
    return _native.reshape(result, shape=kept) if keepdims else result


def _axes(axis: Any, ndim: int) -> tuple[int, ...]:
    if axis is None or isinstance(axis, tuple):
        return tuple(range(ndim)) if axis is None else axis
    try:
        return (int(axis),)
    except (TypeError, ValueError):
        raise TypeError(f"norm: axis must be None, an integer or a tuple, not {axis!r}") from None


@native
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Array:
    """A norm of the vectors along one axis, or of the matrices on two.

    Without `ord` and `axis` it is the Euclidean length of all elements.
    """
    is_plain = ord is None and type(x) is Array and (x.dtype is float64 or x.dtype is float32)
    if is_plain and axis is None and not keepdims:
        return _euclidean(x)
    if is_plain and type(axis) is int and x.ndim:
        return _euclidean(x, axis=axis, keepdims=bool(keepdims))
    x, axes = operand(x), None
    if ord is not None or axis is not None:
        axes = _axes(axis, x.ndim)
    if axes is None or len(axes) == 1:
        return _vector_norm(x, ord, axes, bool(keepdims))
    if len(axes) != 2:
        raise ValueError(f"norm: needs one axis or two, not {len(axes)}")
    return _matrix_norm(x, ord, axes, bool(keepdims))


@native
def vector_norm(x: Any, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Array:
    """`sum(abs(x) ** ord) ** (1 / ord)` over the axes. `ord` may be infinite, or 0 for a count."""
    return _vector_norm(operand(x), ord, axis, bool(keepdims))


@native
def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: Any = "fro") -> Array:
    """`norm` over the last two axes."""
    return _matrix_norm(operand(x), ord, (-2, -1), bool(keepdims))


def _by_inverse(x: Array, p: Any) -> Array:
    require_stack("cond", x, square=True)
    is_singular = slogdet(_native.as_constant(x)).sign == 0
    identity = eye(x.shape[-1], dtype=x.dtype, device=x.device)
    inverse = inv(ops.where(is_singular[..., None, None], identity, x))
    return ops.where(is_singular, math.inf, matrix_norm(x, ord=p) * matrix_norm(inverse, ord=p))


@native
def cond(x: Any, p: Any = None) -> Array:
    """The norm of order `p` of each matrix, times that of its inverse: infinite if it has none."""
    x = linalg_operand(x)
    if not math.prod(x.shape[-2:]):
        raise LinAlgError(f"cond is not defined on empty arrays, such as one of shape {x.shape}")
    if p in (None, 2, -2):
        s = svdvals(x)
        ratio = s[..., -1] / s[..., 0] if p == -2 else s[..., 0] / s[..., -1]
    else:
        ratio = _by_inverse(x, p)
    had_nan = reductions.any(ops.isnan(x), axis=(-2, -1))
    return ops.where(ops.isnan(ratio) & ~had_nan, math.inf, ratio)


@native
def matrix_rank(A: Any, tol: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Any:
    """How many singular values exceed `tol`, or `rtol` times the largest.

    By default `rtol` is the longer side times the dtype's epsilon.
    """
    if tol is not None and rtol is not None:
        raise ValueError("matrix_rank: `tol` and `rtol` can't be both set.")
    x = operand(A)
    tol, rtol = (None if t is None else operand(t, x.device) for t in (tol, rtol))
    if x.ndim < 2:
        return int(reductions.any(x))
    # NumPy counts none of an infinite matrix's singular values, and reports a rank of 0.
    s = svd(x, compute_uv=False, hermitian=True) if hermitian else finite_svdvals(linalg_operand(x))
    counted = standard.above_cutoff(s, x, rtol) if tol is None else s > tol[..., None]
    return reductions.sum(counted, axis=-1)
