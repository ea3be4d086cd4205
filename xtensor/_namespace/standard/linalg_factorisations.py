"""The part of `linalg` that LAPACK computes. Half types give float32, and integers the default."""

import math
from typing import Literal, NamedTuple

from numpy.linalg import LinAlgError

from xtensor import _native
from xtensor._namespace.array.conversion import among, as_array, as_wide_float, beside, convert
from xtensor._namespace.common.arguments import require_choice
from xtensor._namespace.common.conditions import holds_everywhere
from xtensor._namespace.common.library_calls import library_primitive
from xtensor._namespace.common.types import ArrayLike
from xtensor._namespace.standard.data_types import float64
from xtensor._namespace.standard.manipulation_functions import broadcast_shapes
from xtensor._native import Array, ops, reductions

library_cholesky = library_primitive("linalg.cholesky")
library_det = library_primitive("linalg.det")
library_eig = library_primitive("linalg.eig")
library_eigh = library_primitive("linalg.eigh", "UPLO", "any_sign")
library_eigvals = library_primitive("linalg.eigvals")
library_eigvalsh = library_primitive("linalg.eigvalsh", "UPLO")
library_inv = library_primitive("linalg.inv")
library_qr = library_primitive("linalg.qr", "mode")
library_slogdet = library_primitive("linalg.slogdet")
library_solve = library_primitive("linalg.solve", operands=("a", "b"))
library_svd = library_primitive("linalg.svd", "full_matrices", "compute_uv")


class EigResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class QRResult(NamedTuple):
    Q: Array
    R: Array


class SlogdetResult(NamedTuple):
    sign: Array
    logabsdet: Array


class SVDResult(NamedTuple):
    U: Array
    S: Array
    Vh: Array


def require_stack(name: str, x: Array, *, square: bool) -> None:
    if x.ndim < 2 or (square and x.shape[-1] != x.shape[-2]):
        needed = "square matrices" if square else "at least 2 dimensions"
        raise LinAlgError(f"{name}: needs {needed}, but the shape is {x.shape}")


def _require_few_if_empty(name: str, x: Array) -> None:
    """The library visits each row and column, even where it holds nothing and so took no memory."""
    if x.size == 0 and math.prod(x.shape[:-2]) * max(1, *x.shape[-2:]) >= 2**31:
        raise ValueError(f"{name}: shape {x.shape} has too many empty rows or columns")


def lapack_operand(name: str, x: ArrayLike, *, square: bool = False, finite: bool = False) -> Array:
    """`x` as a stack of matrices that the library can take."""
    x = as_array(x)
    require_stack(name, x, square=square)
    _require_few_if_empty(name, x)
    # LAPACK's iterations may never end on such input.
    if finite and not holds_everywhere(ops.isfinite(x)):
        raise LinAlgError(f"{name}: the input holds NaN or infinity")
    return x if x.dtype is float64 else as_wide_float(x)


def _as_complex(x: Array) -> Array:
    return convert(x, _native.result_type((x, 1j)))


def cholesky(x: ArrayLike, /, *, upper: bool = False) -> Array:
    """The triangular L with `x == L @ conj(L).mT`, or with `upper` its conjugate transpose."""
    x = lapack_operand("cholesky", x, square=True)
    factor: Array = library_cholesky(x.mT if upper else x)
    return factor.mT if upper else factor


def det(x: ArrayLike, /) -> Array:
    """The determinant of each matrix."""
    result: Array = library_det(lapack_operand("det", x, square=True))
    return result


def slogdet(x: ArrayLike, /) -> SlogdetResult:
    """The sign of each determinant, and the logarithm of its magnitude."""
    return SlogdetResult(*library_slogdet(lapack_operand("slogdet", x, square=True)))


def eig(x: ArrayLike, /) -> EigResult:
    """Eigenvalues, and unit eigenvectors as columns. Both are always complex."""
    return EigResult(
        *map(_as_complex, library_eig(lapack_operand("eig", x, square=True, finite=True)))
    )


def eigvals(x: ArrayLike, /) -> Array:
    """The eigenvalues of each matrix, always as complex numbers."""
    return _as_complex(library_eigvals(lapack_operand("eigvals", x, square=True, finite=True)))


def eigh(x: ArrayLike, /) -> EigResult:
    """Ascending eigenvalues and eigenvectors of Hermitian matrices, from the lower triangle."""
    x = lapack_operand("eigh", x, square=True)
    return EigResult(*library_eigh(x, UPLO="L", any_sign=True))


def eigvalsh(x: ArrayLike, /) -> Array:
    """Ascending eigenvalues of Hermitian matrices, from the lower triangle."""
    return hermitian_eigenvalues(x, "L")


def hermitian_eigenvalues(x: ArrayLike, triangle: str) -> Array:
    """`eigvalsh` from the triangle "L" or "U"."""
    x = lapack_operand("eigvalsh", x, square=True)
    # LAPACK finds the eigenvalues of [[nan, 0], [0, 1]] to be zeros.
    spoilt = reductions.any(ops.isnan(_native.diagonal(x)), axis=-1, keepdims=True)
    return ops.where(spoilt, math.nan, library_eigvalsh(x, UPLO=triangle))


def inv(x: ArrayLike, /) -> Array:
    """The inverse of each matrix. A singular one raises LinAlgError."""
    result: Array = library_inv(lapack_operand("inv", x, square=True))
    return result


def qr(x: ArrayLike, /, *, mode: Literal["reduced", "complete"] = "reduced") -> QRResult:
    """Orthonormal Q and upper triangular R with `x == Q @ R`. "complete" makes Q square."""
    require_choice("qr", "mode", mode, "reduced", "complete")
    return QRResult(*library_qr(lapack_operand("qr", x), mode=mode))


def solve(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The X with `x1 @ X == x2`, where `x2` is one vector or a stack of matrices."""
    x1 = lapack_operand("solve", among((x2,), x1), square=True)
    x2 = beside(x1, x2)
    x2 = x2 if x2.dtype is float64 else as_wide_float(x2)
    if x2.shape[-2:][:1] != x1.shape[-1:]:
        raise ValueError(f"solve: shapes {x1.shape} and {x2.shape} do not match")
    if x2.ndim > 1 and (x1.shape[:-2] != x2.shape[:-2] or not x2.size):  # CuPy does not broadcast
        stack = broadcast_shapes(x1.shape[:-2], x2.shape[:-2])
        x1, x2 = (_native.broadcast_to(x, shape=stack + x.shape[-2:]) for x in (x1, x2))
        _require_few_if_empty("solve", x2)
    result: Array = library_solve(x1, x2)
    return result


def svd(x: ArrayLike, /, *, full_matrices: bool = True) -> SVDResult:
    """U, descending singular values S, and Vh. Without `full_matrices`, `x == U * S @ Vh`."""
    x = lapack_operand("svd", x, finite=True)
    return SVDResult(*library_svd(x, full_matrices=bool(full_matrices), compute_uv=True))


def svdvals(x: ArrayLike, /) -> Array:
    """The singular values of each matrix, in descending order."""
    x = lapack_operand("svdvals", x, finite=True)
    result: Array = library_svd(x, full_matrices=False, compute_uv=False)
    return result
