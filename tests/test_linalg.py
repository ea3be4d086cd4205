"""Products and the `linalg` extension, against NumPy in double precision."""

from functools import partial

import numpy as np
import pytest
from arrays import (
    BOOL,
    DTYPES,
    HALVES,
    Near,
    assert_matches,
    is_floating,
    make,
    promoted,
    real_dtype,
    sample,
    wide,
)
from hypothesis import given
from hypothesis import strategies as st
from records import Draw, Record, call, compare, each
from test_statistics import total

import xtensor as xt


def library_dtype(*arrays):
    """The dtype that factorisations and transforms work in."""
    own = [x.dtype if is_floating(x.dtype) else np.float64 for x in arrays]
    return np.result_type(*[np.float32 if dtype in HALVES else dtype for dtype in own])


def _pair(d, first, second, dtypes=DTYPES):
    x = d.array(dtypes, first, "tame")
    return x, d.array(d.choice([[x.dtype], dtypes]), second, "tame")


def _side(d):
    return d.choice([3, 2, 1, 5, 0, 17, 40])


def _matmul_arguments(d):
    batch, (m, k, n) = d.small_shape(0, 2), (_side(d) for _ in range(3))
    left, right = (*d.partner(batch), m, k), (*d.partner(batch), k, n)
    return call(*_pair(d, d.choice([left, left, (k,)]), d.choice([right, right, (k,)])))


def _product(function, x, y, **options):
    dtype = promoted(x, y)
    x, y = x.astype(dtype), y.astype(dtype)
    if not is_floating(dtype):
        return function(x, y, **options)
    if function is np.linalg.cross:
        scale = abs(wide(x)).max(initial=0) * abs(wide(y)).max(initial=0)
    else:
        scale = function(abs(wide(x)), abs(wide(y)), **options)
    return Near(function(wide(x), wide(y), **options), dtype, 1 if dtype in HALVES else 8, scale)


def _vectors(d, length, dtypes=DTYPES):
    before, after = d.small_shape(0, 2), d.small_shape(0, 1)
    pair = _pair(d, (*before, length, *after), (*d.partner(before), length, *after), dtypes)
    return call(*pair, axis=-1 - len(after))


def _tensordot_arguments(d):
    first, summed, last = (d.small_shape(0, 2) for _ in range(3))
    x, y = _pair(d, first + summed, summed + last)
    if d.flag():
        return call(x, y, axes=len(summed))
    axes = [i - len(summed) for i in range(len(summed))], [-1 - i for i in range(len(summed))]
    return call(x, d.laid_out(y.T), axes=axes)


def _matrices(d, square=False, hermitian=False, dtypes=DTYPES):
    """Well-conditioned ones; the Hermitian ones are positive definite."""
    rows = d.choice([3, 2, 1, 5, 0])
    shape = (*d.small_shape(0, 2), rows, rows if square else d.choice([3, 2, 1, 5, 0]))
    dtype = d.choice(dtypes)
    values = sample(shape, dtype, "tame", d.integer(0, 2**16))
    values = wide(values) * (0.25 if dtype.kind in "iu" else 1) * (dtype != BOOL)
    values = values + values.mT.conj() if hermitian else values
    return d.laid_out((values + 30 * np.eye(*shape[-2:])).astype(dtype))


def _square(d):
    return call(_matrices(d, True))


def _hermitian(d, **options):
    return call(_matrices(d, True, True), **options)


def _close(values, dtype, ulps=64):
    return Near(values, dtype, ulps, np.abs(values).max(initial=0))


def _library(function, real=False):
    def reference(*arrays, **options):
        dtype = library_dtype(*arrays)
        values = function(*map(wide, arrays), **options)
        return _close(values, real_dtype(dtype) if real else dtype)

    return reference


def _slogdet(x):
    (sign, size), dtype = np.linalg.slogdet(wide(x)), library_dtype(x)
    return _close(sign, dtype), _close(size, real_dtype(dtype))


def _solve_arguments(d):
    x = _matrices(d, True)
    shape = d.choice([x.shape[-1:], (*d.partner(x.shape[:-2]), x.shape[-1], d.integer(0, 3))])
    return call(x, d.array(d.choice([[x.dtype], DTYPES]), shape, "tame"))


def _assert_orthonormal(columns):
    product = columns.mT.conj() @ columns
    identity = np.broadcast_to(np.eye(columns.shape[-1]), product.shape)
    assert_matches(product, _close(identity, columns.dtype))


def _verify_qr(result, x, mode):
    q, r = result
    assert [q.shape, r.shape] == [part.shape for part in np.linalg.qr(wide(x), mode)]
    _assert_orthonormal(q)
    assert not np.tril(r, -1).any()
    assert_matches(q @ r, _close(wide(x), library_dtype(x)))


def _verify_svd(result, x, full_matrices):
    u, s, vh = result
    expected, dtype, k = np.linalg.svd(wide(x), full_matrices), library_dtype(x), s.shape[-1]
    assert (u.shape, vh.shape) == (expected.U.shape, expected.Vh.shape)
    _assert_orthonormal(u)
    _assert_orthonormal(vh.mT)
    assert_matches(s, _close(expected.S, real_dtype(dtype)))
    assert_matches(u[..., :k] * s[..., None, :] @ vh[..., :k, :], _close(wide(x), dtype))


def _verify_eigh(result, x):
    values, vectors = result
    assert_matches(values, _library(np.linalg.eigvalsh, real=True)(x))
    _assert_orthonormal(vectors)
    assert_matches(vectors * values[..., None, :], _close(wide(x) @ vectors, library_dtype(x)))


def _verify_eigvals(values, x):
    """In any order, they have the power sums that are the traces of x's powers."""
    dtype = np.result_type(library_dtype(x), 1j)
    assert values.dtype == dtype
    assert values.shape == x.shape[:-1]
    for power in range(1, x.shape[-1] + 1):
        expected = np.linalg.trace(np.linalg.matrix_power(wide(x), power))
        assert_matches(np.sum(values**power, axis=-1), _close(expected, dtype))


def _verify_eig(result, x):
    values, vectors = result
    _verify_eigvals(values, x)
    assert_matches(vectors * values[..., None, :], _close(wide(x) @ vectors, values.dtype))
    assert_matches(
        np.linalg.norm(vectors, axis=-2), _close(np.ones(values.shape), values.real.dtype)
    )


def _matrix_power(x, n):
    if n >= 0 and not is_floating(x.dtype):
        return np.linalg.matrix_power(x, n)
    values = np.linalg.matrix_power(wide(x), n)
    dtype = library_dtype(x) if n < 0 else x.dtype
    return _close(values, dtype, 2 if dtype in HALVES else 64)


def _deficient(d):
    """Matrices whose last row is zero, and tolerances for them."""
    x = _matrices(d, dtypes=[dtype for dtype in DTYPES if dtype != BOOL])
    x.values[..., -1:, :] *= d.flag()
    tolerances = d.laid_out(d.rng().choice([0.01, 2], d.partner(x.shape[:-2])))
    return call(x, rtol=d.choice([None, 0.01, tolerances]))


def _pinv(x, rtol):
    return _close(np.linalg.pinv(wide(x), rtol=rtol), library_dtype(x))


def _matrix_rank(x, rtol):
    if x.size == 0:
        return np.zeros(x.shape[:-2], int)
    return np.linalg.matrix_rank(wide(x), rtol=rtol)


def _vector_norm_arguments(d):
    x, order = d.array(kind="tame"), d.choice([2, 1, 0, np.inf, -np.inf, 3, 0.5, -1, -2])
    return call(x, axis=d.axes(x.ndim), keepdims=d.flag(), ord=order)


def _matrix_norm_arguments(d):
    order = d.choice(["fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf])
    return call(_matrices(d), keepdims=d.flag(), ord=order)


def _norm(function, x, **options):
    factorised = function is np.linalg.matrix_norm and options["ord"] in ("nuc", 2, -2)
    dtype = x.dtype if x.dtype in HALVES and not factorised else real_dtype(library_dtype(x))
    precise = wide(x) if factorised else x.astype(np.result_type(wide(x), np.longdouble))
    return Near(function(precise, **options), dtype, 1 if dtype in HALVES else 32)


def _offset(d):
    return call(d.array(min_dims=2, kind="tame"), offset=d.choice([0, 1, -1, 3, -70, 70]))


_NUMERIC = [dtype for dtype in DTYPES if dtype != BOOL]
RECORDS = [
    Record("matmul", _matmul_arguments, partial(_product, np.matmul)),
    Record("vecdot", lambda d: _vectors(d, _side(d)), partial(_product, np.vecdot)),
    Record("tensordot", _tensordot_arguments, partial(_product, np.tensordot)),
    Record("linalg.cross", lambda d: _vectors(d, 3, _NUMERIC), partial(_product, np.linalg.cross)),
    Record(
        "linalg.outer",
        lambda d: call(*_pair(d, [_side(d)], [_side(d)])),
        partial(_product, np.outer),
    ),
    Record("linalg.diagonal", _offset, view=True),
    Record(
        "linalg.trace",
        _offset,
        lambda x, offset: total(np.sum, np.linalg.diagonal(x, offset=offset), axis=-1),
    ),
    Record(
        "linalg.cholesky", lambda d: _hermitian(d, upper=d.flag()), _library(np.linalg.cholesky)
    ),
    Record("linalg.det", _square, _library(np.linalg.det)),
    Record("linalg.slogdet", _square, _slogdet),
    Record("linalg.inv", _square, _library(np.linalg.inv)),
    Record("linalg.solve", _solve_arguments, _library(np.linalg.solve)),
    Record("linalg.eig", _square, verify=_verify_eig),
    Record("linalg.eigvals", _square, verify=_verify_eigvals),
    Record("linalg.eigh", _hermitian, verify=_verify_eigh),
    Record("linalg.eigvalsh", _hermitian, _library(np.linalg.eigvalsh, real=True)),
    Record(
        "linalg.qr",
        lambda d: call(_matrices(d), mode=d.choice(["reduced", "complete"])),
        verify=_verify_qr,
    ),
    Record("linalg.svd", lambda d: call(_matrices(d), full_matrices=d.flag()), verify=_verify_svd),
    Record("linalg.svdvals", lambda d: call(_matrices(d)), _library(np.linalg.svdvals, real=True)),
    Record(
        "linalg.matrix_power", lambda d: call(_matrices(d, True), d.integer(-3, 3)), _matrix_power
    ),
    Record("linalg.matrix_rank", _deficient, _matrix_rank),
    Record("linalg.pinv", _deficient, _pinv),
    Record("linalg.vector_norm", _vector_norm_arguments, partial(_norm, np.linalg.vector_norm)),
    Record("linalg.matrix_norm", _matrix_norm_arguments, partial(_norm, np.linalg.matrix_norm)),
]


@each(RECORDS)
def test_matches_the_reference(record, data):
    record.check(data)


@given(data=st.data())
def test_the_matmul_operator_takes_numpy_arrays_on_either_side(data):
    d = Draw(data)
    operands, side = list(_matmul_arguments(d)[0]), d.integer(0, 1)
    operands[side] = d.choice([operands[side], operands[side].values])
    compare(lambda x, y: x @ y, partial(_product, np.matmul), call(*operands))


def test_in_place_matmul_writes_through_a_view():
    expected = np.arange(32.0).reshape(2, 4, 4)
    x = make(expected)
    for base in x, expected:
        view = base[:, ::2, 1:]
        view @= base[0, :3, :3]
    assert_matches(x, expected)


def test_hermitian_functions_read_one_triangle():
    values = np.array([[4, 1 + 1j], [2 - 1j, 9]])
    for upper in (False, True):
        expected = np.linalg.cholesky(values, upper=upper)
        assert_matches(xt.linalg.cholesky(make(values), upper=upper), _close(expected, complex))
    assert_matches(xt.linalg.eigvalsh(make(values)), _close(np.linalg.eigvalsh(values), float))


def test_a_vector_has_the_rank_of_one_row():
    assert [int(xt.linalg.matrix_rank(make(x))) for x in ([1, 2], [0, 0], 3)] == [1, 0, 1]


def test_singular_matrices():
    x = make([[1.0, 2], [2, 4]])
    assert_matches(xt.linalg.slogdet(x), (np.array(0.0), np.array(-np.inf)))
    assert_matches(xt.linalg.matrix_rank(x), np.array(1))
    assert_matches(xt.linalg.pinv(x), _close(np.array([[1, 2], [2, 4]]) / 25, float))
    assert_matches(xt.linalg.pinv(xt.zeros((2, 3))), Near(np.zeros((3, 2)), float))


@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_a_large_half_precision_identity_has_full_rank(dtype):
    assert int(xt.linalg.matrix_rank(xt.eye(130, dtype=dtype))) == 130


def test_results_have_the_standards_field_names():
    x = xt.eye(2)
    assert xt.linalg.eig(x)._fields == xt.linalg.eigh(x)._fields == ("eigenvalues", "eigenvectors")
    assert xt.linalg.qr(x)._fields == ("Q", "R")
    assert xt.linalg.svd(x)._fields == ("U", "S", "Vh")
    assert xt.linalg.slogdet(x)._fields == ("sign", "logabsdet")
