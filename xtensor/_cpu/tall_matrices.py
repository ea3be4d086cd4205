"""The thin SVD and QR of a tall matrix, with the long side left to xtensor's matmul.

LAPACK starts both with Householder reflections, which on few columns run at the speed of memory.
Those depend only on the top square of the matrix and on the inner products of the columns below it.
So a square with the same inner products stands in for the rest, and gives the same factors, signs
included, unless rounding decides a sign. Then LAPACK gets the whole matrix.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from xtensor import _native

# Smaller or squarer matrices are left to LAPACK.
_FEWEST_ELEMENTS, _FEWEST_ROWS_PER_COLUMN = 2**17, 16
# Up to this condition number of the Gram matrix, its eigenvectors make the columns so nearly
# orthogonal that Cholesky's factor is as accurate as Householder's.
_WORST_CONDITION = 1e10
# If the sum of all squares lies between these, none overflows or loses bits that matter.
_LEAST, _MOST = 1e-200, 1e200
# A relative change well above rounding, and how far it may move a vector. The square of that
# distance is below rounding.
_NUDGE, _STEADY = 1e-13, 3e-8
# A right singular vector that starts with less than this may come from a bidiagonal matrix that
# falls apart, which LAPACK treats in another way.
_NEGLIGIBLE = 1e-11


def _if_steady(factorise: Callable[[Any], Any], a: Any) -> list[Any] | None:
    """The factors, as the mean of those of two matrices on either side of `a`, if they agree."""
    pattern = np.sin(np.arange(1.0, a.size + 1) ** 2).reshape(a.shape)
    nudge = _NUDGE * pattern * np.abs(a).max(axis=0)
    above, below = factorise(a + nudge), factorise(a - nudge)
    if np.abs(above[0] - below[0]).max() > _STEADY:
        return None
    return [x / 2 + y / 2 for x, y in zip(above, below, strict=True)]


def _factorise(factorise: Callable[[Any], Any], a: Any) -> Any:
    is_tall = a.ndim == 2 and len(a) >= _FEWEST_ROWS_PER_COLUMN * a.shape[1]
    if not is_tall or a.dtype.kind != "f" or a.size < _FEWEST_ELEMENTS:
        return factorise(a)
    n = a.shape[1]
    # NumPy factorises float32 in float64 too.
    rest = _native.from_numpy(a[n:]).astype(np.float64, copy=False)
    gram = np.asarray(rest.T @ rest)
    if not _LEAST < gram.trace() < _MOST:
        return factorise(a)
    values, vectors = np.linalg.eigh(gram)
    if values[-1] > _WORST_CONDITION * values[0]:
        return factorise(a)
    turned = rest @ _native.from_numpy(vectors)
    triangle = np.linalg.cholesky(np.asarray(turned.T @ turned)).T
    factors = _if_steady(factorise, np.concat([a[:n], triangle @ vectors.T]))
    if factors is None or (len(factors) == 3 and np.abs(factors[2][:, 0]).min() < _NEGLIGIBLE):
        return factorise(a)
    left, *others = factors
    below = turned @ _native.from_numpy(np.linalg.solve(triangle, left[n:]))
    whole = np.asarray(_native.concat(_native.from_numpy(left[:n]), below, axis=0))
    return tuple(factor.astype(a.dtype, copy=False) for factor in (whole, *others))


def _svd(a: Any, full_matrices: bool, compute_uv: bool) -> Any:
    svd = partial(np.linalg.svd, full_matrices=full_matrices, compute_uv=compute_uv)
    return _factorise(svd, a) if compute_uv and not full_matrices else svd(a)


def _qr(a: Any, mode: Any) -> Any:
    return _factorise(np.linalg.qr, a) if mode == "reduced" else np.linalg.qr(a, mode)


FUNCTIONS = {"linalg.svd": _svd, "linalg.qr": _qr}
