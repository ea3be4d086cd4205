"""The routines of cuSOLVER and cuBLAS that `cupy.linalg` calls, computed by LAPACK.

They take pointers to column-major matrices, work in the precision of their input, and report
through `info`. NVIDIA does not say what NaN or infinity does to a factorisation. Users have met
silence, a wrong `info` and a failed call, so here the call always fails.
"""

from functools import partial
from types import SimpleNamespace

import numpy as np
from scipy.linalg import lapack

from simulator.ndarray import at

LOWER, UPPER = 0, 1
_DTYPES = {"s": "f", "d": "d", "c": "F", "z": "D"}
_WORKSPACE = 16


class CUSOLVERError(RuntimeError):
    pass


def _lapack(name, dtype):
    return lapack.get_lapack_funcs(name, dtype=np.dtype(dtype))


def _matrix(address, dtype, rows, columns, leading):
    if leading < max(rows, 1):
        raise CUSOLVERError("CUSOLVER_STATUS_INVALID_VALUE")
    return at(int(address), dtype, (rows, columns), (1, leading))


def _vector(address, dtype, length):
    return at(address, dtype, (length,), (1,))


def _report(info, status):
    _vector(info, "i", 1)[0] = status


def _finite(a):
    if not np.isfinite(a).all():
        raise CUSOLVERError("CUSOLVER_STATUS_EXECUTION_FAILED")
    return a


def getrf(dtype, handle, m, n, a, lda, work, pivots, info):
    a = _finite(_matrix(a, dtype, m, n, lda))
    a[...], rows, status = _lapack("getrf", dtype)(a)
    _vector(pivots, "i", min(m, n))[...] = rows + 1
    _report(info, status)


def getrs(dtype, handle, trans, n, columns, a, lda, pivots, b, ldb, info):
    b = _matrix(b, dtype, n, columns, ldb)
    factors = _matrix(a, dtype, n, n, lda), _vector(pivots, "i", n) - 1
    b[...], status = _lapack("getrs", dtype)(*factors, b, trans)
    _report(info, status)


def potrf(dtype, handle, uplo, n, a, lda, work, size, info):
    a = _matrix(a, dtype, n, n, lda)
    _finite(np.tril(a) if uplo == LOWER else np.triu(a))
    a[...], status = _lapack("potrf", dtype)(a, lower=uplo == LOWER, clean=False)
    _report(info, status)


def geqrf(dtype, handle, m, n, a, lda, tau, work, size, info):
    a = _finite(_matrix(a, dtype, m, n, lda))
    a[...], _vector(tau, dtype, min(m, n))[...], _, status = _lapack("geqrf", dtype)(a)
    _report(info, status)


def orgqr(dtype, handle, m, n, k, a, lda, tau, work, size, info):
    a = _matrix(a, dtype, m, n, lda)
    a[...], _, status = _lapack("orgqr", dtype)(a, _vector(tau, dtype, k))
    _report(info, status)


def gesvd(dtype, handle, job_u, job_vt, m, n, a, lda, s, u, ldu, vt, ldvt, work, size, rwork, info):
    if m < n:
        raise CUSOLVERError("CUSOLVER_STATUS_INVALID_VALUE")
    matrix = _finite(_matrix(a, dtype, m, n, lda))
    left, values, right, status = _lapack("gesvd", dtype)(matrix, full_matrices=chr(job_u) == "A")
    matrix[...] = np.nan
    _vector(s, dtype.lower(), n)[...] = values
    for job, factor, own in (chr(job_u), left, (u, ldu)), (chr(job_vt), right, (vt, ldvt)):
        if job != "N":
            address, leading = (a, lda) if job == "O" else own
            _matrix(address, dtype, *factor.shape, leading)[...] = factor
    _report(info, status)


def xsyevd(handle, params, vectors, uplo, n, dtype, a, lda, real_dtype, w, *rest):
    a = _matrix(a, dtype, n, n, lda)
    _finite(np.tril(a) if uplo == LOWER else np.triu(a))
    routine = _lapack("heevd" if a.dtype.kind == "c" else "syevd", dtype)
    _vector(w, real_dtype, n)[...], found, status = routine(a, lower=uplo == LOWER)
    a[...] = found if vectors else np.nan
    _report(rest[-1], status)


def xgeev(handle, params, left, right, n, dtype, a, lda, complex_dtype, w, *rest):
    *_, vectors, leading = rest[:6]
    a = _finite(_matrix(a, dtype, n, n, lda))
    *parts, _, found, status = _lapack("geev", dtype)(a, compute_vl=False)
    _vector(w, complex_dtype, n)[...] = parts[0] + 1j * parts[1] if parts[1:] else parts[0]
    a[...] = np.nan
    if right:
        _matrix(vectors, dtype, n, n, leading)[...] = found
    _report(rest[-1], status)


def _batch(pointers, count):
    return enumerate(_vector(pointers, np.uintp, count))


def potrf_batched(dtype, handle, uplo, n, a, lda, info, count):
    for i, matrix in _batch(a, count):
        potrf(dtype, handle, uplo, n, matrix, lda, None, 0, info + 4 * i)


def getrf_batched(dtype, handle, n, a, lda, pivots, info, count):
    for i, matrix in _batch(a, count):
        getrf(dtype, handle, n, n, matrix, lda, None, pivots + 4 * n * i, info + 4 * i)


def getrs_batched(dtype, handle, trans, n, columns, a, lda, pivots, b, ldb, info, count):
    for (i, matrix), (_, side) in zip(_batch(a, count), _batch(b, count), strict=True):
        getrs(dtype, handle, trans, n, columns, matrix, lda, pivots + 4 * n * i, side, ldb, info)


def getri_batched(dtype, handle, n, a, lda, pivots, c, ldc, info, count):
    for (i, matrix), (_, inverse) in zip(_batch(a, count), _batch(c, count), strict=True):
        factors = _matrix(matrix, dtype, n, n, lda), _vector(pivots + 4 * n * i, "i", n) - 1
        _matrix(inverse, dtype, n, n, ldc)[...], status = _lapack("getri", dtype)(*factors)
        _report(info + 4 * i, status)


def _in_each_dtype(**routines):
    """As in `sgetrf`, `dgetrf`, `cgetrf` and `zgetrf`, each with its query for a workspace."""
    found = {}
    for prefix, dtype in _DTYPES.items():
        for name, routine in routines.items():
            found[prefix + name] = partial(routine, dtype)
            found[prefix + name].__name__ = prefix + name
            found[f"{prefix}{name}_bufferSize"] = lambda *args: _WORKSPACE
    return found


cusolver = SimpleNamespace(
    **_in_each_dtype(getrf=getrf, getrs=getrs, potrf=potrf, potrfBatched=potrf_batched),
    **_in_each_dtype(geqrf=geqrf, orgqr=orgqr, ungqr=orgqr, gesvd=gesvd),
    xsyevd=xsyevd,
    xgeev=xgeev,
    xsyevd_bufferSize=lambda *args: (_WORKSPACE, _WORKSPACE),
    xgeev_bufferSize=lambda *args: (_WORKSPACE, _WORKSPACE),
    createParams=object,
    destroyParams=lambda params: None,
    CUSOLVER_EIG_MODE_NOVECTOR=0,
    CUSOLVER_EIG_MODE_VECTOR=1,
)
cublas = SimpleNamespace(
    **_in_each_dtype(
        getrfBatched=getrf_batched, getrsBatched=getrs_batched, getriBatched=getri_batched
    ),
    CUBLAS_FILL_MODE_LOWER=LOWER,
    CUBLAS_FILL_MODE_UPPER=UPPER,
    CUBLAS_OP_N=0,
    CUBLAS_OP_T=1,
)
