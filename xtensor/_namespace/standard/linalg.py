"""The part of `linalg` that is composed from other functions."""

import math
from numbers import Number
from operator import index
from typing import Any, Literal, NamedTuple

from numpy.linalg import LinAlgError

from xtensor import _native
from xtensor._core.primitive import primitive
from xtensor._namespace.array.conversion import (
    among,
    as_array,
    as_wide_float,
    before_cast,
    beside,
    convert,
)
from xtensor._namespace.common.arguments import (
    distinct_axes,
    require_choice,
    require_matrices,
    require_option,
)
from xtensor._namespace.common.dtypes import is_half, widened
from xtensor._namespace.common.library_calls import call_by_name
from xtensor._namespace.common.scaling import scaled_back
from xtensor._namespace.common.types import ArrayLike, Axes, DTypeLike
from xtensor._namespace.standard.creation_functions import broadcast_scalar, eye, full
from xtensor._namespace.standard.data_type_functions import finfo
from xtensor._namespace.standard.linalg_factorisations import (
    SVDResult,
    inv,
    require_stack,
    svd,
    svdvals,
)
from xtensor._namespace.standard.linear_algebra_functions import paired_vectors
from xtensor._namespace.standard.manipulation_functions import stack, unstack
from xtensor._native import COMPUTABLE, FLOATING, REAL_FLOATING, Array, ops, reductions


def cross(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Array:
    """Cross products of the 3-vectors along an axis. Other axes broadcast."""
    left, right = paired_vectors("cross", x1, x2, axis)
    if left.shape[-1] != 3:
        raise ValueError(f"cross: vectors must have 3 elements, not {left.shape[-1]}")
    dtype = _native.result_type((left, right))
    a, b = (unstack(convert(x, widened(dtype)), axis=-1) for x in (left, right))
    products = stack([a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3)], axis=axis)
    return convert(products, dtype)


def diagonal(x: ArrayLike, /, *, offset: int = 0) -> Array:
    """A view of each matrix's diagonal, `offset` places above the main one."""
    return _native.diagonal(x, offset=offset)


def trace(x: ArrayLike, /, *, offset: int = 0, dtype: DTypeLike | None = None) -> Array:
    """The sum of each matrix's diagonal, `offset` places above the main one."""
    x = x if dtype is None else before_cast(x, dtype)
    return reductions.sum(_native.diagonal(x, offset=offset), axis=-1, dtype=dtype)


def outer(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The matrix of all products of two vectors' elements."""
    x1 = among((x2,), x1)
    x2 = beside(x1, x2)
    if x1.ndim != 1 or x2.ndim != 1:
        raise ValueError(f"outer: needs two vectors, but the shapes are {x1.shape} and {x2.shape}")
    return x1[:, None] * x2


def matrix_power(x: ArrayLike, n: int, /) -> Array:
    """Each square matrix multiplied by itself `n` times; for negative `n`, its inverse."""
    x = as_array(x)
    require_stack("matrix_power", x, square=True)
    n = index(n)
    if n == 0:
        return full(x.shape, eye(x.shape[-1], dtype=x.dtype, device=x.device))
    base = inv(x) if n < 0 else x
    result = base
    for bit in f"{abs(n):b}"[1:]:
        result = result @ result
        if bit == "1":
            result = result @ base
    return x.copy() if result is x else result


def above_cutoff(values: Array, x: Array, rtol: ArrayLike | None) -> Array:
    """Which singular values exceed `rtol` times the largest."""
    if rtol is None:
        rtol = max(x.shape[-2:]) * finfo(values).eps
    return values > values[..., :1] * beside(values, rtol, values.dtype)[..., None]


def matrix_rank(x: ArrayLike, /, *, rtol: ArrayLike | None = None) -> Array:
    """How many singular values exceed `rtol` times the largest; by default `max(M, N) * eps`."""
    x = as_array(x)
    if x.ndim < 2:
        x = _native.reshape(x, shape=(1, x.size))
    return reductions.sum(above_cutoff(svdvals(x), x, rtol), axis=-1)


def pinv(x: ArrayLike, /, *, rtol: ArrayLike | None = None) -> Array:
    """The pseudo-inverse, from the singular values that `matrix_rank` would count."""
    x = as_array(x)
    return pseudo_inverse(x, _tolerance(x, rtol))


def _tolerance(x: Array, given: ArrayLike | None) -> Any:
    """As an operand beside `x`. A number is left to take the dtype of the singular values."""
    return given if given is None or isinstance(given, Number) else beside(x, given)


def invert_by_svd(a: Array, rtol: ArrayLike | None) -> Array:
    return invert_factors(svd(a, full_matrices=False), a, rtol)


def invert_factors(factors: SVDResult, a: Array, rtol: ArrayLike | None) -> Array:
    """The pseudo-inverse of `a`, from its thin SVD."""
    u, s, vh = factors
    return ops.conj(vh.mT * _inverted(s, above_cutoff(s, a, rtol))[..., None, :] @ u.mT)


# A primitive, because it is smooth even where singular values are equal, and the SVD is not.
pseudo_inverse = primitive("linalg.pinv", "library", COMPUTABLE)(invert_by_svd)


def _inverted(values: Array, kept: Array) -> Array:
    return kept / ops.where(kept, values, 1)


class LstsqResult(NamedTuple):
    solution: Array
    residuals: Array
    rank: Array
    singular_values: Array


def lstsq(x1: ArrayLike, x2: ArrayLike, /, rcond: ArrayLike | None = None) -> LstsqResult:
    """The shortest X that brings `x1 @ X` nearest to `x2`, a vector or a stack of matrices.

    Singular values up to `rcond` times the largest count as zero; the default is `matrix_rank`'s.
    `residuals` holds the sum of squared errors of each column, whatever the rank.
    """
    x1 = among((x2,), x1)
    x2 = beside(x1, x2)
    require_stack("lstsq", x1, square=False)
    if x2.shape[-2:][:1] != x1.shape[-2:-1]:
        raise LinAlgError(f"lstsq: shapes {x1.shape} and {x2.shape} differ in their rows")
    x1, x2 = as_wide_float(x1), as_wide_float(x2)
    x1 = convert(x1, _native.result_type((x1.dtype, x2.real.dtype)))
    columns = x2[:, None] if x2.ndim == 1 else x2
    solution, rank, s = least_squares(x1, columns, _tolerance(x1, rcond))
    residuals = (abs(x1 @ solution - columns) ** 2).sum(axis=-2)
    return LstsqResult(solution[..., 0] if x2.ndim == 1 else solution, residuals, rank, s)


def solve_by_svd(a: Array, b: Array, rtol: ArrayLike | None) -> tuple[Array, Array, Array]:
    """`pinv(a) @ b` in a more accurate order, with the rank and the singular values."""
    u, s, vh = svd(a, full_matrices=False)
    kept = above_cutoff(s, a, rtol)
    solution = ops.conj(vh.mT) @ (_inverted(s, kept)[..., None] * (ops.conj(u.mT) @ b))
    return solution, kept.sum(axis=-1), s


@primitive("linalg.lstsq", "library", FLOATING)
def least_squares(
    a: Array, b: Array, rtol: ArrayLike | None, *, by_library: bool = False
) -> tuple[Array, Array, Array]:
    """`solve_by_svd`, or the library's own routine, which takes one matrix and a number."""
    if not by_library:
        return solve_by_svd(a, b, rtol)
    solution, _, rank, s = call_by_name("linalg.lstsq", a, b, rcond=rtol)
    return solution, rank, s


def _largest(sizes: Array, axis: Axes | None, keepdims: bool) -> Array:
    """The maximum of numbers that are not negative, and so 0 of none."""
    if sizes.size == 0:
        return reductions.sum(sizes, axis=axis, keepdims=keepdims)
    return reductions.max(sizes, axis=axis, keepdims=keepdims)


def vector_norm(
    x: ArrayLike, /, *, axis: Axes | None = None, keepdims: bool = False, ord: float = 2
) -> Array:
    """`sum(abs(x) ** ord) ** (1 / ord)` over the axes. `ord` may be infinite, or 0 for a count."""
    x = as_array(x)
    if is_half(x.dtype):
        wide = vector_norm(as_wide_float(x), axis=axis, keepdims=keepdims, ord=ord)
        return convert(wide, x.dtype)
    require_option("vector_norm", ord)
    if isinstance(ord, str):
        raise ValueError(f"vector_norm: ord must be a number, not {ord!r}")
    x, ord = as_wide_float(x), float(ord)
    sizes = x if ord == 2 and x.dtype.kind != "c" else ops.abs(x)
    if ord == math.inf:
        return _largest(sizes, axis, keepdims)
    if ord == -math.inf:
        return reductions.min(sizes, axis=axis, keepdims=keepdims)
    if ord in (0, 1):
        terms = sizes if ord == 1 else sizes != 0
        return reductions.sum(terms, axis=axis, keepdims=keepdims, dtype=sizes.dtype)
    if ord == 2:
        return reductions.norm(sizes, axis=axis, keepdims=keepdims)
    return power_norm(sizes, axis=axis, keepdims=keepdims, ord=ord)


def power_norm_scale(sizes: Array, axis: Axes | None, ord: float) -> Array:
    """What to divide by so that the largest of `sizes ** ord` is 1.

    Powers near 0 stay in range as they are, and give weight to sizes whose ratios would not.
    """
    if abs(ord) < 0.25 or sizes.size == 0:
        axes = distinct_axes("vector_norm", axis, sizes.ndim)
        kept = [1 if i in axes else n for i, n in enumerate(sizes.shape)]
        return broadcast_scalar(1, kept, sizes.dtype, sizes.device)
    extreme = reductions.max if ord > 0 else reductions.min
    leading = extreme(_native.as_constant(sizes), axis=axis, keepdims=True)
    return ops.where((leading > 0) & (leading < math.inf), leading, 1)


@primitive("linalg.vector_norm", "reduce", REAL_FLOATING)
def power_norm(sizes: Array, *, axis: Axes | None, keepdims: bool, ord: float) -> Array:
    """A primitive, so that layers do not see the scaling, which could overflow for them."""
    unit = power_norm_scale(sizes, axis, ord)
    norms = reductions.sum((sizes / unit) ** ord, axis=axis, keepdims=True) ** (1 / ord)
    return scaled_back(norms, unit, axis, keepdims)


def matrix_norm(
    x: ArrayLike, /, *, keepdims: bool = False, ord: float | Literal["fro", "nuc"] | None = "fro"
) -> Array:
    """A norm of each matrix: Frobenius, nuclear, or with `ord` 1, 2 or inf the operator norm.

    The negative of a numeric `ord` takes the smallest column sum, singular value or row sum.
    """
    require_choice("matrix_norm", "ord", ord, "fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf, None)
    x = as_array(x)
    require_matrices("matrix_norm", x)
    if ord is None or ord == "fro":
        return vector_norm(x, axis=(-2, -1), keepdims=keepdims)
    if ord == "nuc":
        result = vector_norm(svdvals(x), axis=-1, ord=1)
    else:
        summed_axis = -2 if abs(ord) == 1 else -1
        sizes = svdvals(x) if abs(ord) == 2 else vector_norm(x, axis=summed_axis, ord=1)
        result = vector_norm(sizes, axis=-1, ord=math.copysign(math.inf, ord))
    return result[..., None, None] if keepdims else result
