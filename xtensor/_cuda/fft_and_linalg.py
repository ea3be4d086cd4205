"""CuPy's FFTs and linear algebra, made to give the results and exceptions that NumPy's do.

The functions take and give CuPy's arrays. Sizes of transforms have been checked to be positive.
"""

from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

from xtensor._cuda import driver


def function(name: str) -> Any:
    """What NumPy has under a dotted name."""
    return _ADAPTED.get(name) or attrgetter(name)(driver.library)


def _irfft(a: Any, n: int | None, axis: int, norm: str | None) -> Any:
    """The first term of a real signal's transform is real, and so is the middle one for even `n`.

    NumPy ignores their imaginary parts, while cuFFT's result is undefined unless they are zero.
    """
    n = 2 * (a.shape[axis] - 1) if n is None else n
    terms = a.swapaxes(axis, -1)[..., : n // 2 + 1]
    if terms.dtype.kind == "c":
        terms = terms.copy()
        terms.imag[..., :: n if n % 2 else n // 2] = 0
    return driver.library.fft.irfft(terms, n, -1, norm).swapaxes(axis, -1)


def _along_axes(name: str, a: Any, s: Sequence[int], axes: Sequence[int], norm: str | None) -> Any:
    """`fftn`, `ifftn` or `rfftn`, where `name` is the transform along the last of the axes."""
    # CuPy refuses an empty batch, and resizes an axis that is named twice before either transform.
    if a.size == 0 or len(set(axes)) < len(axes):
        for n, axis in zip(s[::-1], axes[::-1], strict=True):
            a = getattr(driver.library.fft, name)(a, n, axis, norm)
            name = name.removeprefix("r")
        return a
    # cuFFT reads real items in aligned pairs, and CuPy 14.2 hands it any contiguous view.
    if name == "rfft" and a.data.ptr % (2 * a.itemsize):
        a = a.copy()
    # CuPy 14.2 resizes nothing if `s == a.shape`, whatever the axes. A list never equals a shape.
    return getattr(driver.library.fft, f"{name}n")(a, list(s), axes, norm)


def _irfftn(a: Any, s: Sequence[int], axes: Sequence[int], norm: str | None) -> Any:
    """In two steps, as one plan of cuFFT would need the input to be Hermitian along every axis."""
    if len(axes) > 1:
        # Here NumPy takes the axes from first to last.
        a = _along_axes("ifft", a, s[-2::-1], axes[-2::-1], norm)
    return _irfft(a, s[-1], axes[-1], norm)


def _each(change: Callable[[Any], Any], result: Any) -> Any:
    return tuple(map(change, result)) if isinstance(result, tuple) else change(result)


def _factorise(name: str, compute: Callable[..., Any] | None, *arrays: Any, **options: Any) -> Any:
    """Matrices with NaN or infinity go to the host's LAPACK, and others to `compute` or CuPy.

    cuSOLVER does not define what it makes of them: it may fail, find them singular, or go on.
    """
    cupy = driver.library
    if cupy.isfinite(arrays[0]).all():
        return (compute or getattr(cupy.linalg, name))(*arrays, **options)
    with np.errstate(all="ignore"):
        result = getattr(np.linalg, name)(*map(cupy.asnumpy, arrays), **options)
    return _each(cupy.asarray, result)


def _transposed(a: Any) -> Any:
    return a.swapaxes(-1, -2)


def _inv(a: Any) -> Any:
    """CuPy factorises the transpose of what it is given. In LAPACK's order, equal rows cancel."""
    cupy = driver.library
    return cupy.ascontiguousarray(
        _transposed(cupy.linalg.inv(cupy.ascontiguousarray(_transposed(a))))
    )


def _phases(vectors: Any) -> Any:
    """Factors that make the first sizeable item of each column positive.

    cuSOLVER's own signs depend on whether a matrix comes alone or in a stack.
    """
    cupy, sizes = driver.library, abs(vectors)
    # At a share of the largest that no symmetry brings about, rounding decides nothing.
    first = (sizes > 0.6 * sizes.max(axis=-2, keepdims=True)).argmax(axis=-2)
    items = cupy.take_along_axis(vectors, first[..., None, :], -2)
    return items.conj() / abs(items)


def _eigh(a: Any, **options: Any) -> Any:
    values, vectors = driver.library.linalg.eigh(a, **options)
    return values, vectors * _phases(vectors) if vectors.size else vectors


def _svd(a: Any, compute_uv: bool, **options: Any) -> Any:
    found = driver.library.linalg.svd(a, compute_uv=compute_uv, **options)
    if not compute_uv or not a.size:
        return found
    u, s, vh = found
    left, paired = _phases(u), s.shape[-1]
    right = _transposed(_phases(_transposed(vh)))
    right[..., :paired, :] = _transposed(left[..., :paired]).conj()
    return u * left, s, vh * right


def _in_double(name: str, a: Any) -> Any:
    """As in NumPy. A determinant is the exponential of a sum, which magnifies its rounding."""
    wide = _transposed(a).astype(np.result_type(a.dtype, float), copy=False)  # as in `_inv`
    result = getattr(driver.library.linalg, name)(wide)
    return _each(lambda x: x.astype(a.dtype if x.dtype.kind == "c" else a.real.dtype), result)


def _solve(a: Any, b: Any) -> Any:
    cupy = driver.library
    # CuPy cannot step through matrices that have no columns, but a singular `a` must still raise.
    if b.ndim > 1 and b.shape[-1] == 0:
        return cupy.linalg.solve(a, cupy.zeros((*b.shape[:-1], 1), b.dtype))[..., :0]
    return cupy.linalg.solve(a, b)


def _matrix_by_matrix(name: str, a: Any) -> Any:
    """`eig` or `eigvals`. CuPy loops too, but checks only that the last matrix converged."""
    cupy = driver.library
    compute = getattr(cupy.linalg, name)
    if a.ndim == 2 or a.size == 0:
        return compute(a)
    results = [_matrix_by_matrix(name, part) for part in a]
    if name == "eig":
        return tuple(map(cupy.stack, zip(*results, strict=True)))
    return cupy.stack(results)


# Callers have already refused NaN and infinity for `eig`, `eigvals` and `svd`.
_ADAPTED: dict[str, Callable[..., Any]] = {
    "fft.irfft": _irfft,
    **{f"fft.{name}n": partial(_along_axes, name) for name in ("fft", "ifft", "rfft")},
    "fft.irfftn": _irfftn,
    **{
        f"linalg.{name}": partial(_factorise, name, None) for name in ("cholesky", "eigvalsh", "qr")
    },
    **{
        f"linalg.{name}": partial(_factorise, name, partial(_in_double, name))
        for name in ("det", "slogdet")
    },
    "linalg.inv": partial(_factorise, "inv", _inv),
    "linalg.eigh": partial(_factorise, "eigh", _eigh),
    "linalg.svd": _svd,
    "linalg.solve": partial(_factorise, "solve", _solve),
    **{f"linalg.{name}": partial(_matrix_by_matrix, name) for name in ("eig", "eigvals")},
}
