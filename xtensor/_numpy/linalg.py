"""The part of `numpy.linalg` that is composed of factorisations and products."""

import math
from collections.abc import Sequence
from itertools import pairwise
from operator import index
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from xtensor import _native
from xtensor._namespace.array.conversion import convert
from xtensor._namespace.common.arguments import distinct_axes
from xtensor._namespace.common.conditions import holds_everywhere
from xtensor._namespace.common.dtypes import floating_dtype
from xtensor._namespace.standard import linalg as standard
from xtensor._namespace.standard import linear_algebra_functions
from xtensor._namespace.standard.data_types import float64, int32
from xtensor._namespace.standard.linalg_factorisations import lapack_operand, require_stack
from xtensor._namespace.standard.manipulation_functions import moveaxis
from xtensor._native import Array, ops, reductions
from xtensor._numpy import diagonals, products
from xtensor._numpy.calls import native_in
from xtensor._numpy.factorisations import inv, linalg_operand, solve, svd
from xtensor._numpy.operands import NO_VALUE, movable, operand, operands

__all__ = [
    "cross",
    "diagonal",
    "lstsq",
    "matmul",
    "matrix_power",
    "matrix_transpose",
    "multi_dot",
    "outer",
    "pinv",
    "tensordot",
    "tensorinv",
    "tensorsolve",
    "trace",
    "vecdot",
]

native = native_in(np.linalg)

_EPSILON = 2.0**-52
_MANY_ELEMENTS, _MANY_ROWS_PER_COLUMN = 2**17, 16


@native
def pinv(a: Any, rcond: Any = None, hermitian: bool = False, *, rtol: Any = NO_VALUE) -> Array:
    """The pseudo-inverse, without the singular values up to `rcond` times the largest.

    `rtol` is another name for that ratio, which by default is 1e-15. `rtol=None` takes that of
    `matrix_rank`.
    """
    if rcond is not None and rtol is not NO_VALUE:
        raise ValueError("pinv: `rtol` and `rcond` can't be both set.")
    x = linalg_operand(a)
    ratio = rcond if rcond is not None else 1e-15 if rtol is NO_VALUE else rtol
    ratio = None if ratio is None else operand(ratio, x.device)
    require_stack("pinv", x, square=False)
    if not math.prod(x.shape[-2:]):
        return x.mT.copy()
    if not hermitian:
        return standard.pinv(x, rtol=ratio)
    return standard.invert_factors(svd(x, hermitian=True), x, ratio)


@native
def lstsq(a: Any, b: Any, rcond: Any = None) -> tuple[Array, Array, Array, Array]:
    """The shortest X that brings `a @ X` nearest to `b`, the residuals, a's rank and its values.

    Singular values up to `rcond` times the largest count as zero. The sums of squared residuals
    are given only if `a` has more rows than columns and full rank, and else are empty.
    """
    a, b = map(linalg_operand, operands(a, b))
    if a.ndim != 2 or b.ndim not in (1, 2) or len(a) != len(b):
        raise LinAlgError(f"lstsq: Incompatible dimensions: {a.shape} and {b.shape}")
    dtype = _native.result_type((floating_dtype(a.dtype), floating_dtype(b.dtype)))
    # As in LAPACK, a ratio that is not between 0 and 1 stands for the rounding error.
    ratio = _EPSILON * max(a.shape) if rcond is None else rcond if 0 < rcond < 1 else _EPSILON / 2
    a, b = (convert(x, _native.result_type((x, float64))) for x in (a, b))
    columns = b[:, None] if b.ndim == 1 else b
    # LAPACK's own routine gives NumPy's last digits. The thin SVD is faster only if `a` is tall.
    is_tall = a.size >= _MANY_ELEMENTS and len(a) >= _MANY_ROWS_PER_COLUMN * a.shape[1]
    by_library = a.device == "cpu" and not is_tall
    a = lapack_operand("lstsq", a, finite=by_library)
    solution, rank, s = standard.least_squares(a, columns, float(ratio), by_library=by_library)
    residuals = s[:0]
    if a.shape[0] > a.shape[1] and (holds_everywhere(rank == a.shape[1]) or rank == a.shape[1]):
        residuals = reductions.sum(ops.square(abs(a @ solution - columns)), axis=0)
    solution = convert(solution[:, 0] if b.ndim == 1 else solution, dtype)
    real = solution.real.dtype
    return solution, convert(residuals, real), convert(rank, int32), convert(s, real)


@native
def matrix_power(a: Any, n: int) -> Array:
    """Each square matrix multiplied by itself `n` times; for negative `n`, its inverse."""
    x = operand(a)
    require_stack("matrix_power", x, square=True)
    if index(n) < 0:
        x = inv(x)
    return x if abs(n) == 1 else standard.matrix_power(x, abs(index(n)))


@native
def tensorsolve(a: Any, b: Any, axes: Any = None) -> Array:
    """The X with `tensordot(a, X, X.ndim) == b`, once these axes of `a` have moved to its end."""
    a, b = operands(a, b)
    if axes is not None:
        a = moveaxis(a, distinct_axes("tensorsolve", axes, a.ndim), range(-len(axes), 0))
    shape = a.shape[b.ndim - a.ndim :]
    side = math.prod(shape)
    if a.size != side**2:
        raise LinAlgError(f"tensorsolve: shape {a.shape} is no square matrix for shape {b.shape}")
    return solve(a.reshape(side, side), b.reshape(b.size)).reshape(shape)


@native
def tensorinv(a: Any, ind: int = 2) -> Array:
    """The inverse under `tensordot(..., a, ind)`, where the first `ind` axes count the rows."""
    x = operand(a)
    if ind <= 0:
        raise ValueError(f"tensorinv: ind must be positive, but is {ind}")
    rows, columns = x.shape[:ind], x.shape[ind:]
    return inv(x.reshape(math.prod(columns), math.prod(rows))).reshape(columns + rows)


def _cheapest_cuts(sides: Sequence[int]) -> dict[tuple[int, int], int]:
    """Where to cut each run of matrices in two. Matrix i is `sides[i]` by `sides[i + 1]`."""
    cost = dict.fromkeys(pairwise(range(len(sides))), 0)
    cuts = {}
    for length in range(2, len(sides)):
        for start in range(len(sides) - length):
            stop = start + length
            cost[start, stop], cuts[start, stop] = min(
                (cost[start, i] + cost[i, stop] + sides[start] * sides[i] * sides[stop], i)
                for i in range(start + 1, stop)
            )
    return cuts


@native
def multi_dot(arrays: Any, *, out: Any = None) -> Array:
    """The product of several matrices, in the cheapest order. The first and last may be vectors."""
    if len(arrays) < 2:
        raise ValueError(f"multi_dot: needs at least two arrays, not {len(arrays)}")
    chain = operands(*arrays)
    if len(chain) == 2:
        return products.dot(chain[0], chain[1], out)
    first, *middle, last = chain
    if {first.ndim, last.ndim} - {1, 2} or any(x.ndim != 2 for x in middle):
        raise LinAlgError(f"multi_dot: needs matrices, not shapes {[x.shape for x in chain]}")
    ends = math.prod(first.shape[:-1]), math.prod(last.shape[1:])
    cuts = _cheapest_cuts([ends[0], *map(len, chain[1:]), ends[1]])

    def product(start: int, stop: int, out: Any = None) -> Array:
        if stop - start == 1:
            return chain[start]
        return products.dot(
            product(start, cuts[start, stop]), product(cuts[start, stop], stop), out
        )

    return product(0, len(chain), out)


@native
def cross(x1: Any, x2: Any, /, *, axis: int = -1) -> Array:
    """Cross products of the 3-vectors along an axis. Other axes broadcast."""
    x1, x2 = operands(x1, x2)
    if x1.shape[axis] != 3 or x2.shape[axis] != 3:
        raise ValueError(
            "cross: the input arrays must be (arrays of) 3-dimensional vectors, but have "
            f"{x1.shape[axis]} and {x2.shape[axis]} elements"
        )
    return products.cross(x1, x2, axis=axis)


@native
def outer(x1: Any, x2: Any, /) -> Array:
    """The matrix of all products of two vectors' elements."""
    x1, x2 = operands(x1, x2)
    if x1.ndim != 1 or x2.ndim != 1:
        raise ValueError(f"Input arrays must be one-dimensional, not {x1.shape} and {x2.shape}")
    return products.outer(x1, x2)


@native
def diagonal(x: Any, /, *, offset: int = 0) -> Array:
    """A read-only view of each matrix's diagonal, `offset` places above the main one."""
    return diagonals.diagonal(movable(x), offset, -2, -1)


@native
def trace(x: Any, /, *, offset: int = 0, dtype: Any = None) -> Any:
    """The sum of each matrix's diagonal, `offset` places above the main one."""
    return diagonals.trace(operand(x), offset, -2, -1, dtype)


@native
def matmul(x1: Any, x2: Any, /) -> Array:
    """The matrix product `x1 @ x2`. Stacks broadcast, and a vector loses its axis."""
    return _native.matmul(*operands(x1, x2))


@native
def tensordot(x1: Any, x2: Any, /, *, axes: Any = 2) -> Array:
    """Sum products over pairs of axes: two lists of them, or x1's last and x2's first `axes`."""
    x1, x2 = operands(x1, x2)
    return products.tensordot(x1, x2, axes)


@native
def vecdot(x1: Any, x2: Any, /, *, axis: int = -1) -> Array:
    """Dot products of the vectors along an axis, with `x1` conjugated. Other axes broadcast."""
    x1, x2 = operands(x1, x2)
    return linear_algebra_functions.vecdot(x1, x2, axis=axis)


@native
def matrix_transpose(x: Any, /) -> Array:
    """A view with the last two axes swapped."""
    a = movable(x)
    if a.ndim < 2:
        raise ValueError(f"matrix_transpose: the array must be at least 2-dimensional: {a.shape}")
    return a.mT
