"""The `linalg` extension, against NumPy in double precision."""

from functools import partial

import numpy as np
import pytest
from arrays import (
    BOOL,
    COMPLEX,
    DTYPES,
    FLOATS,
    HALVES,
    Near,
    assert_matches,
    is_floating,
    make,
    real_dtype,
    sample,
    wide,
)
from factorisations import (
    close,
    from_library,
    library_dtype,
    verify_eig,
    verify_eigh,
    verify_eigvals,
    verify_qr,
    verify_svd,
)
from products import draw_pair, draw_side, draw_vectors, product
from records import Record, call, each
from reductions import reference_total

import xtensor as xt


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


def _slogdet(x):
    (sign, size), dtype = np.linalg.slogdet(wide(x)), library_dtype(x)
    return close(sign, dtype), close(size, real_dtype(dtype))


def _solve_arguments(d):
    x = _matrices(d, True)
    shape = d.choice([x.shape[-1:], (*d.partner(x.shape[:-2]), x.shape[-1], d.integer(0, 3))])
    return call(x, d.array(d.choice([[x.dtype], DTYPES]), shape, "tame"))


def _matrix_power(x, n):
    if n >= 0 and not is_floating(x.dtype):
        return np.linalg.matrix_power(x, n)
    values = np.linalg.matrix_power(wide(x), n)
    dtype = library_dtype(x) if n < 0 else x.dtype
    return close(values, dtype, 2 if dtype in HALVES else 64)


def _deficient(d):
    """Matrices whose last row is zero, and tolerances for them."""
    x = _matrices(d, dtypes=[dtype for dtype in DTYPES if dtype != BOOL])
    x.values[..., -1:, :] *= d.flag()
    tolerances = d.laid_out(d.rng().choice([0.01, 2], d.partner(x.shape[:-2])))
    return call(x, rtol=d.choice([None, 0.01, tolerances]))


def _pinv(x, rtol):
    return close(np.linalg.pinv(wide(x), rtol=rtol), library_dtype(x))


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


def _lstsq_arguments(d):
    rows, columns, dtype = d.integer(1, 9), d.integer(1, 5), d.choice([FLOATS[0], COMPLEX[0]])
    matrix = sample((rows, columns), dtype, "tame", d.integer(0, 99))
    if d.flag():
        matrix[:, -1] = matrix[:, 0]
    return call(d.laid_out(matrix), d.array([dtype], d.choice([(rows,), (rows, 2)]), "tame"))


def _lstsq(a, b):
    solution, _, rank, values = np.linalg.lstsq(a, b)
    errors = np.atleast_1d(np.sum(abs(a @ solution - b) ** 2, axis=0))
    near = [Near(x, x.dtype, 2**14, 1) for x in (solution, errors, values)]
    return *near[:2], np.int64(rank), near[2]


_NUMERIC = [dtype for dtype in DTYPES if dtype != BOOL]
RECORDS = [
    Record(
        "linalg.cross", lambda d: draw_vectors(d, 3, _NUMERIC), partial(product, np.linalg.cross)
    ),
    Record(
        "linalg.outer",
        lambda d: call(*draw_pair(d, [draw_side(d)], [draw_side(d)])),
        partial(product, np.outer),
    ),
    Record("linalg.diagonal", _offset, view=True),
    Record(
        "linalg.trace",
        _offset,
        lambda x, offset: reference_total(np.sum, np.linalg.diagonal(x, offset=offset), axis=-1),
    ),
    Record(
        "linalg.cholesky", lambda d: _hermitian(d, upper=d.flag()), from_library(np.linalg.cholesky)
    ),
    Record("linalg.det", _square, from_library(np.linalg.det)),
    Record("linalg.slogdet", _square, _slogdet),
    Record("linalg.inv", _square, from_library(np.linalg.inv)),
    Record("linalg.solve", _solve_arguments, from_library(np.linalg.solve)),
    Record("linalg.eig", _square, verify=verify_eig),
    Record("linalg.eigvals", _square, verify=verify_eigvals),
    Record("linalg.eigh", _hermitian, verify=verify_eigh),
    Record("linalg.eigvalsh", _hermitian, from_library(np.linalg.eigvalsh, real=True)),
    Record(
        "linalg.qr",
        lambda d: call(_matrices(d), mode=d.choice(["reduced", "complete"])),
        verify=verify_qr,
    ),
    Record("linalg.svd", lambda d: call(_matrices(d), full_matrices=d.flag()), verify=verify_svd),
    Record(
        "linalg.svdvals", lambda d: call(_matrices(d)), from_library(np.linalg.svdvals, real=True)
    ),
    Record(
        "linalg.matrix_power", lambda d: call(_matrices(d, True), d.integer(-3, 3)), _matrix_power
    ),
    Record("linalg.matrix_rank", _deficient, _matrix_rank),
    Record("linalg.pinv", _deficient, _pinv),
    Record("linalg.vector_norm", _vector_norm_arguments, partial(_norm, np.linalg.vector_norm)),
    Record("linalg.matrix_norm", _matrix_norm_arguments, partial(_norm, np.linalg.matrix_norm)),
    Record("linalg.lstsq", _lstsq_arguments, _lstsq),
]


@each(RECORDS)
def test_matches_the_reference(record, data):
    record.check(data)


def test_hermitian_functions_read_one_triangle():
    values = np.array([[4, 1 + 1j], [2 - 1j, 9]])
    for upper in (False, True):
        expected = np.linalg.cholesky(values, upper=upper)
        assert_matches(xt.linalg.cholesky(make(values), upper=upper), close(expected, complex))
    assert_matches(xt.linalg.eigvalsh(make(values)), close(np.linalg.eigvalsh(values), float))


def test_a_vector_has_the_rank_of_one_row():
    assert [int(xt.linalg.matrix_rank(make(x))) for x in ([1, 2], [0, 0], 3)] == [1, 0, 1]


def test_singular_matrices():
    x = make([[1.0, 2], [2, 4]])
    assert_matches(xt.linalg.slogdet(x), (np.array(0.0), np.array(-np.inf)))
    assert_matches(xt.linalg.matrix_rank(x), np.array(1))
    assert_matches(xt.linalg.pinv(x), close(np.array([[1, 2], [2, 4]]) / 25, float))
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


def test_lstsq_takes_stacks():
    a, b = sample((2, 6, 3), float, "tame"), sample((6, 2), float, "tame")
    assert_matches(xt.linalg.lstsq(make(a), b).solution, Near(np.linalg.pinv(a) @ b, float, 99, 1))


def test_lstsq_refuses_operands_that_differ_in_their_rows():
    x = xt.ones((2, 3))
    with pytest.raises(xt.linalg.LinAlgError, match="differ in their rows"):
        xt.linalg.lstsq(x, x.T)
