"""The part of `numpy.linalg` that LAPACK computes."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from xtensor import _native
from xtensor._namespace.common.arguments import require_choice
from xtensor._namespace.common.conditions import holds_anywhere
from xtensor._namespace.common.dtypes import is_half
from xtensor._namespace.standard import linalg_factorisations as lapack
from xtensor._namespace.standard.linalg_factorisations import (
    EigResult,
    QRResult,
    SlogdetResult,
    SVDResult,
    lapack_operand,
)
from xtensor._native import Array, ops, reductions
from xtensor._numpy.calls import native_in
from xtensor._numpy.operands import Declined, operand, operands

__all__ = [
    "cholesky",
    "det",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
]

native = native_in(np.linalg)

# Householder's reflectors as LAPACK stores them, and spellings that NumPy has deprecated.
_RARE_QR_MODES = "raw", "economic", "e", "full", "f"


class EighResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


def linalg_operand(a: Any) -> Array:
    """`operand`, but half types are refused, as they are by NumPy's factorisations."""
    if type(a) is Array and a.itemsize > 2:
        return a
    x = operand(a)
    if is_half(x.dtype):
        raise TypeError(f"array type {x.dtype} is unsupported in linalg; cast it to float32")
    return x


def _reworded(error: LinAlgError, message: str) -> LinAlgError:
    """Programs look for NumPy's words in the errors that the library itself has raised."""
    return LinAlgError(message) if isinstance(error.__cause__, LinAlgError) else error


@native
def inv(a: Any) -> Array:
    """The inverse of each matrix. A singular one raises LinAlgError."""
    try:
        return lapack.inv(linalg_operand(a))
    except LinAlgError as error:
        raise _reworded(error, "Singular matrix") from None


@native
def solve(a: Any, b: Any) -> Array:
    """The X with `a @ X == b`, where `b` is one vector or a stack of matrices."""
    if type(a) is not Array or type(b) is not Array:
        a, b = operands(a, b)
    try:
        return lapack.solve(linalg_operand(a), linalg_operand(b))
    except LinAlgError as error:
        raise _reworded(error, "Singular matrix") from None


@native
def cholesky(a: Any, /, *, upper: bool = False) -> Array:
    """The triangular L with `a == L @ conj(L).mT`, or with `upper` its conjugate transpose."""
    try:
        factor = lapack.cholesky(linalg_operand(a), upper=upper)
    except LinAlgError as error:
        raise _reworded(error, "Matrix is not positive definite") from None
    return _native.reshape(factor, shape=factor.shape, copy=True) if upper else factor


@native
def det(a: Any) -> Array:
    """The determinant of each matrix."""
    return lapack.det(linalg_operand(a))


@native
def slogdet(a: Any) -> SlogdetResult:
    """The sign of each determinant, and the logarithm of its magnitude."""
    return lapack.slogdet(linalg_operand(a))


def _should_be_real(x: Array, values: Array) -> bool:
    """A GPU's eigenvalues are always complex, while NumPy's may depend on their values."""
    if x.device == "cpu" or x.dtype.kind == "c" or values.dtype.kind != "c":
        return False
    return np.isrealobj(np.linalg.eigvals(np.eye(1))) and not holds_anywhere(values.imag)


@native
def eig(a: Any) -> EigResult:
    """Eigenvalues, and unit eigenvectors as columns. They are real where NumPy's are."""
    x = lapack_operand("eig", linalg_operand(a), square=True, finite=True)
    values, vectors = lapack.library_eig(x)
    if _should_be_real(x, values):
        return EigResult(values.real, vectors.real)
    return EigResult(values, vectors)


@native
def eigvals(a: Any) -> Array:
    """The eigenvalues of each matrix. They are real where NumPy's are."""
    x = lapack_operand("eigvals", linalg_operand(a), square=True, finite=True)
    values: Array = lapack.library_eigvals(x)
    return values.real if _should_be_real(x, values) else values


def _triangle(name: str, UPLO: str) -> str:
    require_choice(name, "UPLO", UPLO.upper(), "L", "U")
    return UPLO.upper()


@native
def eigh(a: Any, UPLO: str = "L") -> EighResult:
    """Ascending eigenvalues and eigenvectors of Hermitian matrices, from one triangle."""
    x = lapack_operand("eigh", linalg_operand(a), square=True)
    return EighResult(*lapack.library_eigh(x, UPLO=_triangle("eigh", UPLO), any_sign=False))


@native
def eigvalsh(a: Any, UPLO: str = "L") -> Array:
    """Ascending eigenvalues of Hermitian matrices, from one triangle."""
    return lapack.hermitian_eigenvalues(linalg_operand(a), _triangle("eigvalsh", UPLO))


@native
def qr(a: Any, mode: str = "reduced") -> Any:
    """Orthonormal Q and upper triangular R with `a == Q @ R`.

    The mode "complete" makes Q square, and "r" gives R alone.
    """
    if mode in _RARE_QR_MODES:
        raise Declined
    require_choice("qr", "mode", mode, "reduced", "complete", "r")
    factors = lapack.library_qr(lapack_operand("qr", linalg_operand(a)), mode=mode)
    return factors if mode == "r" else QRResult(*factors)


def _hermitian_svd(x: Array, compute_uv: bool) -> Any:
    """From the eigenvalues, whose signs go to the right vectors."""
    if not compute_uv:
        return _native.sort(abs(eigvalsh(x)), axis=x.ndim - 2, descending=True)
    values, vectors = eigh(x)
    last = values.ndim - 1
    order = _native.argsort(abs(values), axis=last)[..., ::-1]
    values = _native.take_along_axis(values, order, axis=last, trusted=True)
    u = _native.take_along_axis(vectors, order[..., None, :], axis=last + 1, trusted=True)
    v = ops.where(ops.signbit(values)[..., None, :], -u, u)
    return SVDResult(u, abs(values), ops.conj(v).mT)


@native
def svd(
    a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    """U, descending singular values S, and Vh; or without `compute_uv` only S.

    Without `full_matrices`, `a == U * S @ Vh`. `hermitian` reads only the lower triangle.
    """
    x = linalg_operand(a)
    if hermitian:
        return _hermitian_svd(x, compute_uv)
    return lapack.svd(x, full_matrices=full_matrices) if compute_uv else svdvals(x)


@native
def svdvals(x: Any, /) -> Array:
    """The singular values of each matrix, in descending order. An infinity makes them NaN."""
    x = lapack_operand("svdvals", linalg_operand(x))
    try:
        return lapack.svdvals(x)
    except LinAlgError:
        is_infinite = reductions.any(ops.isinf(x), axis=(-2, -1))[..., None]
        if not holds_anywhere(is_infinite) or holds_anywhere(ops.isnan(x)):
            raise
    return ops.where(is_infinite, math.nan, lapack.svdvals(ops.where(is_infinite[..., None], 0, x)))
