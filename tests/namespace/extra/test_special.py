"""Special functions against mpmath for accuracy, and against SciPy for dtypes and edge cases."""

from functools import cache

import mpmath
import numpy as np
import pytest
from arrays import (
    DTYPES,
    FLOATS,
    HALVES,
    LAYOUTS,
    Near,
    assert_matches,
    make,
    quiet,
    read,
    sample,
    special_values,
    wide,
)

import xtensor as xt
from xtensor import special

EXACT = {
    "erf": mpmath.erf,
    "erfc": mpmath.erfc,
    "expit": lambda x: 1 / (1 + mpmath.exp(-x)),
    "gammaln": lambda x: mpmath.loggamma(x).real,
    "ndtr": lambda x: mpmath.erfc(-x / mpmath.sqrt(2)) / 2,
}
SUMS = ["logsumexp", "softmax", "log_softmax"]
pytestmark = pytest.mark.covers(*[f"special.{name}" for name in (*EXACT, *SUMS)])
every_op = pytest.mark.parametrize("name", EXACT)


@pytest.fixture
def scipy_special():
    return pytest.importorskip("scipy.special", reason="needs SciPy")


@cache
def arguments(dtype):
    rng = np.random.default_rng(0)
    tiny = rng.standard_normal(30) * 10.0 ** rng.uniform(-30, 0, 30)
    parts = [rng.uniform(-limit, limit, 70) for limit in (1.2, 6, 15, 39)]
    return np.concatenate([tiny, *parts]).astype(dtype)


def exactly(name, values):
    with mpmath.workdps(30):
        kind = complex if values.dtype.kind == "c" else float
        return np.array([kind(EXACT[name](mpmath.mpmathify(x))) for x in wide(values).tolist()])


@every_op
@pytest.mark.parametrize("dtype", FLOATS[:2], ids=str)
def test_accuracy(name, dtype):
    x = arguments(dtype)
    assert_matches(getattr(special, name)(make(x)), Near(exactly(name, x), dtype, 4))


@pytest.mark.parametrize("name", ["erf", "erfc", "ndtr"])
def test_complex_accuracy(name):
    parts = np.array([0, 1e-9, -0.3, 0.45, -0.75, 1, 2.13, -3.5, 6.2, -6.4, 15])
    z = (parts[:, None] + 1j * parts).ravel()
    for dtype in np.dtype("complex128"), np.dtype("complex64"):
        exact = exactly(name, z.astype(dtype))
        # A rounding of z**2 is magnified that many times.
        scale = abs(exact * z * z) * (dtype.itemsize == 16)
        assert_matches(getattr(special, name)(make(z.astype(dtype))), Near(exact, dtype, 6, scale))


@pytest.mark.parametrize("name", ["erf", "erfc"])
def test_complex_extremes(name, scipy_special):
    pairs = [(np.inf, 1), (-np.inf, 1), (0, np.inf), (0, -30), (1e200, 3), (np.nan, 1), (1, np.nan)]
    z = np.array([complex(*pair) for pair in pairs])
    np.testing.assert_array_equal(
        read(getattr(special, name)(make(z))), getattr(scipy_special, name)(z)
    )


@every_op
def test_dtypes_and_special_values_are_scipys(name, scipy_special):
    function, reference = getattr(special, name), getattr(scipy_special, name)
    for dtype in DTYPES:
        if dtype.kind == "c" and name in ("expit", "gammaln"):
            with pytest.raises(TypeError, match=f"{name}: not defined for complex"):
                function(make(np.ones(2, dtype)))
        elif dtype.kind != "c":
            x = special_values(dtype)
            result = dtype if dtype in FLOATS else np.dtype(float)
            exact = reference(wide(x))
            if name == "gammaln":  # SciPy overflows on subnormal numbers
                tiny = (x != 0) & (abs(wide(x)) < 1e-300)
                exact[tiny] = -np.log(abs(wide(x[tiny])))
            scale = 0 if name in ("erf", "gammaln") else float(np.finfo(np.float32).tiny)
            assert_matches(function(make(x)), Near(exact, result, 16, scale), dtype)
    assert_matches(special.erf(make([-0.0, 0.0])), np.array([-0.0, 0.0]))
    assert (special.erfc(0).item(), special.ndtr(0).item(), special.expit(0).item()) == (
        1,
        0.5,
        0.5,
    )


@every_op
def test_a_result_depends_on_no_neighbour_or_layout(name):
    function, x = getattr(special, name), sample((37, 9), np.float32)
    expected = read(function(make(x)))
    assert_matches(xt.stack([function(row) for row in make(x)]), expected)
    for layout in LAYOUTS:
        out = make(np.zeros_like(x), layout)
        assert function(make(x, layout), out) is out
        assert_matches(out, expected, layout)


@pytest.mark.parametrize("axis", [None, 0, -1, (0, 2), ()], ids=str)
@pytest.mark.parametrize("dtype", ["float64", "float32", "complex128", "int16"])
def test_sums_of_exponentials(axis, dtype, scipy_special):
    x, b = sample((3, 4, 5), dtype, "tame") * 9, sample((4, 5), dtype, "tame", 1)
    result = np.dtype(float if dtype == "int16" else dtype)
    for name in "softmax", "log_softmax", "logsumexp":
        exact = getattr(scipy_special, name)(wide(x), axis)
        scale = 30 * abs(exact) if name == "softmax" else 1
        assert_matches(
            getattr(special, name)(make(x, "transposed"), axis), Near(exact, result, 4, scale)
        )
    size, sign = special.logsumexp(make(x), axis, make(b), keepdims=True, return_sign=True)
    exact_size, exact_sign = scipy_special.logsumexp(wide(x), axis, wide(b), True, True)
    assert_matches(size, Near(exact_size, np.finfo(result).dtype, 8, 1))
    assert_matches(sign, Near(exact_sign, result, 64))


INF = np.inf
EDGES = [[-INF, -INF], [INF, 1], [INF, -INF], [INF, INF], [np.nan, 1], [-INF, 2], [1000, 1000]]
EDGES += [[-1000, -1001], [0, -40], [1e-20, -50]]


@pytest.mark.parametrize("name", SUMS)
def test_edge_cases_of_the_sums(name, scipy_special):
    with quiet():
        expected = getattr(scipy_special, name)(np.array(EDGES), axis=1)
        if name != "logsumexp":  # SciPy gives NaN, where entries of +inf share all the weight
            rows = np.array(EDGES)
            limit = (rows == INF) / (rows == INF).sum(1, keepdims=True)
            unbounded = rows.max(1, keepdims=True) == INF
            expected = np.where(unbounded, limit if name == "softmax" else np.log(limit), expected)
    assert_matches(getattr(special, name)(EDGES, axis=1), Near(expected, expected.dtype, 4))


@pytest.mark.parametrize("return_sign", [False, True])
@pytest.mark.parametrize(
    ("a", "b"),
    [
        ([1, INF], [2, 0]),
        ([np.nan, 1], [0, 1]),
        ([0, 10000], [1, 0]),
        ([1, 1], [1, -1]),
        ([1, 2], [1, -1]),
        ([1, 2], [0, 0]),
        ([1, 2], [INF, 1]),
        ([0, -40], [1, -1]),
        ([0, -40], [1e-30, 1]),
        ([INF, 1], [-1, 1]),
        (3, [1, 2]),
        ([], []),
        ([1, 2], 0.5),
    ],
)
def test_weights(a, b, return_sign, scipy_special):
    expected = scipy_special.logsumexp(a, b=b, return_sign=return_sign)
    found = special.logsumexp(a, b=b, return_sign=return_sign)
    np.testing.assert_allclose(read(found), expected, rtol=1e-15)


@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_half_types_are_rounded_once(dtype):
    x = np.zeros(70_000, dtype)
    assert_matches(special.logsumexp(make(x), b=1.0), np.array(np.log(x.size)).astype(dtype))
    assert_matches(special.softmax(make(x)), np.full(x.size, 1 / x.size).astype(dtype))
    assert_matches(special.log_softmax(make(x)), np.full(x.size, -np.log(x.size)).astype(dtype))


def test_empty_and_0_d_arrays_and_bad_axes():
    assert_matches(special.logsumexp(xt.zeros((2, 0)), axis=1), np.full(2, -INF))
    assert_matches(special.logsumexp(2.0, keepdims=True), np.array([2.0]))
    assert special.softmax(xt.zeros((0, 3)), 0).shape == special.log_softmax(xt.zeros((0, 3))).shape
    assert (special.softmax(5).item(), special.log_softmax(5).item()) == (1, 0)
    for function in special.logsumexp, special.softmax, special.log_softmax:
        with pytest.raises(np.exceptions.AxisError, match=function.__name__):
            function([1.0], axis=1)


@pytest.mark.parametrize("function", [special.softmax, special.log_softmax])
@pytest.mark.parametrize("axis", [None, 0, 1, (0, 1), ()], ids=str)
def test_a_softmax_is_a_new_row_major_array(function, axis):
    y = function(xt.autograd.variable([[1.0, 2, 4], [3, 5, 6]]), axis)
    loss = xt.sum(y * y)
    y.retain_grad()  # which on a view would have to come before its use
    loss.backward()
    assert y.is_contiguous and y.grad.tolist() == (2 * y).tolist()
