"""References for factorisations, and checks of the factors that are not unique."""

import numpy as np
from arrays import HALVES, Near, assert_matches, is_floating, real_dtype, wide


def library_dtype(*arrays):
    """The dtype that factorisations and transforms work in."""
    own = [x.dtype if is_floating(x.dtype) else np.float64 for x in arrays]
    return np.result_type(*[np.float32 if dtype in HALVES else dtype for dtype in own])


def close(values, dtype, ulps=64):
    return Near(values, dtype, ulps, np.abs(values).max(initial=0))


def from_library(function, real=False):
    def reference(*arrays, **options):
        dtype = library_dtype(*arrays)
        values = function(*map(wide, arrays), **options)
        return close(values, real_dtype(dtype) if real else dtype)

    return reference


def _assert_orthonormal(columns):
    gram = columns.mT.conj() @ columns
    identity = np.broadcast_to(np.eye(columns.shape[-1]), gram.shape)
    assert_matches(gram, close(identity, columns.dtype))


def verify_qr(result, x, mode):
    q, r = result
    assert [q.shape, r.shape] == [part.shape for part in np.linalg.qr(wide(x), mode)]
    _assert_orthonormal(q)
    assert not np.tril(r, -1).any()
    assert_matches(q @ r, close(wide(x), library_dtype(x)))


def verify_svd(result, x, full_matrices):
    u, s, vh = result
    expected, dtype, k = np.linalg.svd(wide(x), full_matrices), library_dtype(x), s.shape[-1]
    assert (u.shape, vh.shape) == (expected.U.shape, expected.Vh.shape)
    _assert_orthonormal(u)
    _assert_orthonormal(vh.mT)
    assert_matches(s, close(expected.S, real_dtype(dtype)))
    assert_matches(u[..., :k] * s[..., None, :] @ vh[..., :k, :], close(wide(x), dtype))


def verify_eigh(result, x):
    values, vectors = result
    assert_matches(values, from_library(np.linalg.eigvalsh, real=True)(x))
    _assert_orthonormal(vectors)
    assert_matches(vectors * values[..., None, :], close(wide(x) @ vectors, library_dtype(x)))


def verify_eigvals(values, x):
    """In any order, they have the power sums that are the traces of x's powers."""
    dtype = np.result_type(library_dtype(x), 1j)
    assert values.dtype == dtype
    assert values.shape == x.shape[:-1]
    for power in range(1, x.shape[-1] + 1):
        expected = np.linalg.trace(np.linalg.matrix_power(wide(x), power))
        assert_matches(np.sum(values**power, axis=-1), close(expected, dtype))


def verify_eig(result, x):
    values, vectors = result
    verify_eigvals(values, x)
    assert_matches(vectors * values[..., None, :], close(wide(x) @ vectors, values.dtype))
    assert_matches(
        np.linalg.norm(vectors, axis=-2), close(np.ones(values.shape), values.real.dtype)
    )
