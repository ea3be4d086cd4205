"""Stacks of small matrices across vector lanes, beside LAPACK, which is the general path."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from arrays import LAYOUTS, make, threads

import xtensor as xt
import xtensor.numpy as xnp

pytestmark = pytest.mark.usefixtures("on_the_cpu")
EPS = np.finfo(float).eps
SIZES = [1, 2, 3, 4, 5, 8, 9, 16]
CALLS = {
    "inv": lambda xp, a: xp.linalg.inv(a),
    "det": lambda xp, a: xp.linalg.det(a),
    "sign": lambda xp, a: xp.linalg.slogdet(a)[0],
    "logabsdet": lambda xp, a: xp.linalg.slogdet(a)[1],
    "solve": lambda xp, a: xp.linalg.solve(a, a[..., :2] + 1),
    "solve for a vector": lambda xp, a: xp.linalg.solve(a, xp.ones(a.shape[-1], dtype=a.dtype)),
    "cholesky": lambda xp, a: xp.linalg.cholesky(a),
    "eigvalsh": lambda xp, a: xp.linalg.eigvalsh(a),
    "eigh": lambda xp, a: xp.abs(xp.linalg.eigh(a)[1]),
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def conditioned(count, n, condition, symmetric=False):
    """Random matrices whose singular values run from 1 down to 1 / condition."""
    u, v = np.linalg.qr(np.random.default_rng(n).standard_normal((2, count, n, n)))[0]
    a = u * np.geomspace(1, 1 / condition, n) @ (u if symmetric else v).mT
    return (a + a.mT) / 2 if symmetric else a


def worst(residual):
    return float(np.linalg.norm(residual, axis=(-2, -1)).max()) / EPS


@each_call
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_values_are_lapacks(layout, dtype, call):
    for n in SIZES:
        for stack in (), (1,), (3, 7):
            a = conditioned(21, n, 10, True)[: np.prod(stack, dtype=int)].reshape(*stack, n, n)
            a = (a + np.triu(a, 1) / 16).astype(dtype)
            found, expected = call(xt, make(a, layout)).to_numpy(), call(np, a)
            assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
            close = np.finfo(dtype).eps * (1 if dtype == "float32" else 1000)
            np.testing.assert_allclose(found, expected, atol=close * abs(expected).max() + EPS)


@pytest.mark.parametrize("condition", [10, 1e5, 1e10, 1e15])
@pytest.mark.parametrize("n", SIZES[1:])
def test_residuals_are_as_small_as_lapacks(n, condition):
    a, s = conditioned(200, n, condition), conditioned(200, n, min(condition, 1e13), True)
    b = conditioned(200, n, 1)

    def residuals(linalg):
        x, inverse, factor, values, vectors = (
            np.asarray(y).astype(np.longdouble)
            for y in (linalg.solve(a, b), linalg.inv(a), linalg.cholesky(s), *linalg.eigh(s))
        )
        return [
            worst((a @ x - b) / np.linalg.norm(x, axis=(1, 2), keepdims=True)),
            worst((a @ inverse - np.eye(n)) / np.linalg.norm(inverse, axis=(1, 2), keepdims=True)),
            worst(factor @ factor.mT - s),
            worst(s @ vectors - vectors * values[:, None]),
            worst(vectors.mT @ vectors - np.eye(n)),
        ]

    assert (np.divide(residuals(xt.linalg), residuals(np.linalg)) < 2).all()


def outcome(call, xp, a):
    try:
        with np.errstate(all="ignore"):
            return np.asarray(call(xp, xp.asarray(a)))
    except np.linalg.LinAlgError:
        return None


HARD = [
    np.zeros((3, 3)),
    np.ones((3, 3)),
    np.arange(1.0, 10).reshape(3, 3),
    np.array([[0.1, 0.2, 0.3], [0.2, 0.4, 0.6], [0.3, 0.6, 1.0]]),
    np.array([[0.0, 0, 1], [0, 1, 0], [1, 0, 0]]),
    np.diag([1.0, -1, 2]),
    np.diag([1e-200, 1, 1e200]),
    *(np.diag([1, 2, 3]) * scale + scale / 4 for scale in (1e-300, 1e-150, 1e150, 1e300)),
    *(np.array([[2, 0, 0], [0, 3, x], [0, x, 4]]) for x in (np.nan, np.inf)),
    np.diag([1, np.inf, 2]),
]


@pytest.mark.parametrize("name", [name for name in CALLS if name != "eigh"])
@pytest.mark.parametrize("hard", HARD, ids=map(str, range(len(HARD))))
def test_singular_extreme_and_non_finite_matrices_fare_as_in_lapack(hard, name):
    stack = conditioned(12, 3, 10, True).reshape(3, 4, 3, 3)
    stack[1, 2] = hard
    for a in hard, stack:
        found, expected = (outcome(CALLS[name], xp, a) for xp in (xt, np))
        assert (found is None) == (expected is None)
        if expected is not None:
            near_zero = 20 * EPS * (name in ("eigvalsh", "logabsdet"))
            np.testing.assert_allclose(found, expected, rtol=1e-10, atol=near_zero)


def test_determinants_of_two_rows_are_as_exact_as_lapacks():
    a = np.concatenate([conditioned(100, 2, condition) for condition in (10, 1e5, 1e10, 1e15)])
    exact = [Fraction(p) * Fraction(s) - Fraction(q) * Fraction(r) for (p, q), (r, s) in a.tolist()]
    ours, theirs = (abs(np.asarray(xp.linalg.det(a)) - np.array(exact, float)) for xp in (xt, np))
    assert ours.max() <= theirs.max()
    values = [0, 1, -3, 1e-300, 1e-170, 1e170, 1e300, np.inf, np.nan]
    extreme = np.reshape(list(product(values, repeat=4)), (-1, 2, 2))
    found, expected = (outcome(CALLS["det"], xp, extreme) for xp in (xt, np))
    # LAPACK's multipliers can underflow, and then it loses a whole product.
    p, q, r, s = extreme.reshape(-1, 4).T.astype(np.longdouble)
    with np.errstate(all="ignore"):
        is_right = np.isclose(found, p * s - q * r, 1e-12, 0)
    assert (is_right | np.isclose(found, expected, 1e-12, 0, equal_nan=True)).all()


def test_matrices_of_small_integers_are_singular_where_lapack_finds_them_so():
    for n in 2, 3, 4:
        a = np.random.default_rng(n).integers(-3, 4, (3000, n, n)) / 10
        assert ((xt.linalg.det(a) == 0).to_numpy() == (np.linalg.det(a) == 0)).all()


@each_call
def test_a_matrix_has_the_same_bits_alone_and_in_a_stack(call):
    a = conditioned(3001, 4, 100, True)
    with threads(3):
        together = call(xt, xt.asarray(a))
    for i in 0, 13, 3000:
        assert together[i].tobytes() == call(xt, xt.asarray(a[i])).tobytes()


@each_call
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("n", [1, 2, 3, 4])
def test_dense_stacks_that_are_moved_by_shuffles_equal_strided_ones(n, dtype, call):
    a = conditioned(3 * 1101, n, 10, True).astype(dtype).reshape(3, 1101, n, n)
    a = a + np.triu(a, 1) / 16
    a[1, 700] *= 1e-30 if dtype == "float32" else 1e-250
    strided = xt.asarray(a.repeat(2, axis=1))[:, ::2]
    for cut in slice(None), slice(1, None), slice(5):
        assert call(xt, xt.asarray(a)[:, cut]).tobytes() == call(xt, strided[:, cut]).tobytes()


def test_numpys_eigh_keeps_the_signs_of_lapack():
    a = conditioned(20, 3, 10)
    for triangle in "LU":
        assert xnp.linalg.eigh(a, triangle)[1].tolist() == np.linalg.eigh(a, triangle)[1].tolist()
        found, expected = (xp.linalg.eigvalsh(a, triangle) for xp in (xnp, np))
        np.testing.assert_allclose(found, expected, atol=20 * EPS)
