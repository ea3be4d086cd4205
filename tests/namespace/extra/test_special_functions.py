"""The table of special functions: mpmath for accuracy, SciPy for edge cases, and derivatives."""

import math
from functools import cache

import mpmath
import numpy as np
import pytest
from arrays import FLOATS, Near, assert_matches, make, quiet, read
from special_references import INNER, SPECIALS, evaluated

import xtensor as xt
from xtensor import special
from xtensor._native import ops
from xtensor.autograd import check_grads, grad, variable

INF, NAN = math.inf, math.nan
every_function = pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.covers(f"special.{name}")) for name in SPECIALS]
)


@pytest.fixture
def scipy_special():
    return pytest.importorskip("scipy.special", reason="needs SciPy")


@cache
def arity(name):
    return len(SPECIALS[name].arguments(float))


@every_function
@pytest.mark.parametrize("dtype", FLOATS[:2], ids=str)
def test_accuracy(name, dtype):
    row = SPECIALS[name]
    arguments = row.arguments(dtype, 12 if dtype == FLOATS[0] else 4)
    with quiet():
        exact = evaluated(row.exact, *arguments)
        scale = np.nan_to_num(abs(exact * np.log(abs(exact))) / 2) if row.steep else row.floor
    ulps, scale = (row.ulps, scale) if dtype == FLOATS[0] else (4, row.floor)
    assert_matches(getattr(special, name)(*map(make, arguments)), Near(exact, dtype, ulps, scale))


# Where SciPy has a value that is not the function's, and a test below has the right one.
SCIPY_ERRS = {
    **dict.fromkeys(["sindg", "cosdg", "tandg"], np.isinf),
    "pseudo_huber": lambda delta, r: np.isinf(r) & ~np.isfinite(delta),
    "polygamma": lambda n, x: (n % 1 != 0) | np.isinf(n),
    "zeta": lambda x, q: ~np.isfinite(x),
    "stdtrit": lambda df, p: p == 0,
}


@every_function
def test_edge_cases_are_scipys(name, scipy_special):
    edges = [-INF, -2, -1.5, -1, -0.0, 0, 0.5, 1, 2, INF, NAN]
    arguments = [x.ravel() for x in np.meshgrid(*[edges] * arity(name))]
    with quiet():
        if name in SCIPY_ERRS:
            arguments = [x[~SCIPY_ERRS[name](*arguments)] for x in arguments]
        expected = getattr(scipy_special, name)(*arguments)
    found = getattr(special, name)(*map(make, arguments))
    assert_matches(found, Near(expected, expected.dtype, 128, 0.1))  # SciPy's gammaincc needs these


def test_values_that_scipy_misses():
    assert special.stdtrit([0.5, 3, INF], 0).tolist() == [-INF] * 3
    assert special.zeta([1e20, INF], 2).tolist() == [0, 0]
    assert special.sinc([-3.0, 1, 1e300]).tolist() == [0, 0, 0]
    assert xt.all(xt.isnan(special.sindg([INF, -INF]))) and xt.isnan(special.polygamma(0.5, 1))
    assert special.sindg(360 * 2.0**60).item() == 0


def test_exact_values():
    assert special.gamma(xt.arange(1, 24)).tolist() == [float(math.factorial(n)) for n in range(23)]
    assert special.exp10(xt.arange(23)).tolist() == [float(10**n) for n in range(23)]
    turns = xt.arange(-720, 720, 90)
    assert special.sindg(turns).tolist() == [0, 1, 0, -1] * 4
    assert special.cosdg(turns).tolist() == [1, 0, -1, 0] * 4
    assert special.tandg([-90, 0, 45, 90, 270]).tolist() == [-INF, 0, 1, INF, INF]
    assert special.psi is special.digamma


@every_function
def test_dtypes_scalars_and_out(name):
    function, count = getattr(special, name), arity(name)
    x = make([1.0, 2.0])
    expected = read(function(*[x] * (count - 1), x / 4))
    out = xt.zeros((3, 2))
    assert function(*[[1, 2]] * (count - 1), x / 4, out) is out
    assert_matches(out, np.broadcast_to(expected, (3, 2)))
    assert_matches(function(*[1] * (count - 1), 0.25), expected[0])
    assert_matches(function(*[x.astype(xt.int8)] * count), read(function(*[x] * count)))
    half = function(*[1] * (count - 1), (x[:1] / 4).astype(xt.float16))
    assert_matches(half, Near(expected[:1], np.dtype("float16"), 0.51))
    if name not in COMPLEX:
        with pytest.raises(TypeError, match=f"{name}: not defined for complex"):
            function(*[x * 1j] * count)


COMPLEX = ["gamma", "digamma", "erfcx", "log_ndtr", "sinc", "xlogy", "xlog1py"]


@pytest.mark.parametrize("name", COMPLEX)
def test_complex_accuracy(name):
    parts = np.array([1e-9, -0.3, 0.45, -0.75, 1.1, 2.13, -3.5, 6.2, -11.4, 15.3])
    z = (parts[:, None] + 1j * parts).ravel()
    exact = evaluated(SPECIALS[name].exact, *[z] * arity(name))
    found = getattr(special, name)(*[make(z)] * arity(name))
    # A rounding of the exponent, which is up to z**2, is magnified that many times.
    assert_matches(found, Near(exact, z.dtype, 64, abs(exact * z * z) / 4))


def test_the_slope_of_a_complex_digamma():
    z = np.array([-30.4 + 0.2j, -0.5 - 3j, 0.1j, 0.6 + 1j, 2 - 50j, 1e5 + 1j])
    slopes = grad(lambda z: xt.sum(special.digamma(z).real))(make(z))
    assert_matches(slopes, Near(evaluated(lambda z: mpmath.psi(1, z), z).conj(), z.dtype, 64))


def test_riemanns_zeta():
    x = np.array([-250.5, -171.3, -20.1, -4, -1, -1e-8, -1e-20, 0, 0.5, 1 - 1e-9, 1.01, 3, 45, 70])
    exact = evaluated(INNER["riemann_zeta"], x)
    assert_matches(special.zeta(make(x)), Near(exact, float, 32, abs(exact) * (x < 0) * -x / 16))
    assert_matches(special.zeta([1, INF, -INF, NAN]), np.array([INF, 1, NAN, NAN]))


def test_negative_arguments():
    x = -np.random.default_rng(0).uniform(0, 30, 30)
    assert_matches(special.digamma(make(x)), Near(evaluated(mpmath.digamma, x), float, 4, 1))
    # The sum from far below zero is nearly that over all integers, pi**2 / sin(pi q)**2.
    assert_matches(special.zeta(2, -1e15 - 0.5), Near(math.pi**2, float, 4))


def test_huge_shapes_reach_the_normal_limit():
    z = make([-4.0, -1.0, 0.5, 3.0])
    normal = Near(read(special.ndtr(z)), float, 2**-34 / 2**-52)
    assert_matches(special.gammainc(2.0**80, 2.0**80 + 2**40 * z), normal)
    assert_matches(special.betainc(2.0**79, 2.0**79, 0.5 + z / 2**41), normal)
    assert_matches(special.stdtr(2.0**80, z), normal)


@pytest.mark.covers("special.multigammaln")
def test_multigammaln():
    a = np.array([[1.6, 2.5], [40, 1e6]])
    exact = evaluated(lambda a: sum(mpmath.loggamma(a - j / 2) for j in range(4)), a)
    for d in 4, 4.0, xt.asarray(4):
        found = special.multigammaln(make(a), d)
        assert_matches(found, Near(exact + 3 * math.log(math.pi), float, 4))
    with pytest.raises(ValueError, match="above"):
        special.multigammaln(make(a), 5)
    for d in 2.5, -1, [2]:
        with pytest.raises(ValueError, match="one whole number"):
            special.multigammaln(make(a), d)


# By the last argument, on both sides of each change of formula.
SLOPES = {
    "exprel": ((), [-30, -0.26, -1e-9, 0, 0.24, 0.9, 1.1, 712]),
    "sinc": ((), [-7.3, -0.26, 1e-9, 0, 0.24, 2]),
    "erfcx": ((), [-5, 0, 6.9, 7.1, 1e4]),
    "log_ndtr": ((), [-1e4, -20, -1, 0, 3, 30]),
    "logit": ((), [1e-3, 0.24, 0.5, 0.99]),
    "i1": ((), [-3, 0, 1e-9, 0.24, 0.26, 30]),
    "i1e": ((), [-3, -0.24, 1e-3, 0.26]),
    "j1": ((), [-3, 0, 1e-9, 0.24, 0.26, 30]),
    "cosdg": ((), [-90, 0, 180, 400]),
    "boxcox": ((3,), [-2, -1e-9, 1e-12, 0.8, 1]),
    "inv_boxcox": ((0.3,), [-2.5, -1e-9, 1e-12, 9]),
    "pseudo_huber": ((2,), [-5, 0, 1]),
    "gammainc": ((2500,), [2400, 2499, 2600]),
    "betainc": ((300, 2.5), [0.9, 0.999]),
    "stdtr": ((3,), [-40, 0.1, 2]),
}


@pytest.mark.parametrize("name", SLOPES)
def test_first_and_second_derivatives_are_accurate(name):
    leading, points = SLOPES[name]

    def function(x):
        return getattr(special, name)(*leading, x)

    def exact(x):
        return SPECIALS[name].exact(*map(mpmath.mpf, leading), x)

    x = np.array(points, float)
    for order, ulps in (1, 2**9), (2, 2**16):
        function = grad(lambda x, f=function: xt.sum(f(x)))
        with quiet():
            slopes = evaluated(lambda x, n=order: mpmath.diff(exact, x, n, h=1e-11), x)
        floor = np.where(abs(slopes) < 1e-20, 1e-4, 1e-6)  # a zero slope is missed by a rounding
        assert_matches(function(make(x)), Near(slopes, float, ulps, floor), order)


@pytest.mark.parametrize(
    "name",
    ["rel_entr", "kl_div", "xlogy", "xlog1py", "huber", "pseudo_huber", "boxcox1p", "betaln"],
)
def test_gradients_by_both_arguments(name):
    function, a, b = getattr(special, name), make([[0.4], [2.5]]), make([0.3, 1.2, 7])
    check_grads(function, [a, b])
    check_grads(lambda b: (function(2, b), function(b, 0.7)), [b])


def test_gradients_at_zero():
    zero = make([0.0])
    assert grad(lambda x: xt.sum(special.xlogy(x, math.e)))(zero).tolist() == [1]
    check_grads(lambda p: (special.boxcox(3, p), special.inv_boxcox(3, p)), [zero])
    for function in special.entr, lambda x: special.rel_entr(x, x), lambda y: special.xlogy(0, y):
        assert grad(lambda x, f=function: xt.sum(f(x)))(zero).tolist() == [0]
    slopes = grad(lambda x: xt.sum(special.gammainc([0.5, 1, 2], x)))(xt.zeros(3))
    assert slopes.tolist() == [INF, 1, 0]
    slopes = grad(lambda x: xt.sum(special.betainc([1, 2, 3], [3, 1, 1], x)))(make([0.0, 0, 1]))
    assert_matches(slopes, Near([3, 0, 3], float, 8))


@pytest.mark.parametrize("name", ["gamma_density", "beta_density"])
def test_densities(name):
    shapes = [np.array([1e-5, 0.5, 3, 12, 150, 1e6])] * (1 + (name == "beta_density"))
    x = shapes[0] * 1.001 if len(shapes) == 1 else np.full(6, 0.5003)
    found = getattr(ops, name)(*map(make, shapes), make(x))
    assert_matches(found, Near(evaluated(INNER[name], *shapes, x), float, 16))


@pytest.mark.parametrize(
    "name",
    [
        "gammainc",
        "gammaincc",
        "chdtr",
        "betainc",
        "betaincc",
        "stdtr",
        "stdtrit",
        "zeta",
        "polygamma",
    ],
)
def test_a_missing_derivative_is_an_error(name):
    y = getattr(special, name)(variable(2.0), *[0.5] * (arity(name) - 1))
    with pytest.raises(NotImplementedError, match=f"{name}.*not implemented"):
        y.backward()
