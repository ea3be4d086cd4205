"""The distributions against SciPy's, from tiny parameters to huge ones.

Every test is seeded, and a fit fails about one honest seed in a million.
"""

import mpmath
import numpy as np
import pytest
from arrays import FLOATS, assert_matches, make, read, wide
from scipy import stats

import xtensor as xt
from xtensor._namespace.extra import random_rejection
from xtensor.autograd import check_grads, variable
from xtensor.random import Generator

N = 20_000
LEVEL = 1e-6


def assert_fits(values, distribution):
    assert stats.kstest(values, distribution.cdf).pvalue > LEVEL


def assert_counts_fit(values, distribution):
    """Pearson's test, on cells that reach into both tails."""
    levels = [0.001, 0.01, *np.linspace(0.05, 0.95, 19), 0.99, 0.999]
    edges = np.unique(distribution.ppf(levels))
    edges = edges[distribution.sf(edges) > 1e-4]
    expected = values.size * np.diff([0, *distribution.cdf(edges), 1])
    counts = np.bincount(np.searchsorted(edges, values), minlength=expected.size)
    assert values.dtype == np.int64 and stats.chisquare(counts, expected).pvalue > LEVEL


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_the_plain_forms_are_uniform_and_normal_with_their_defaults(dtype):
    g, twin = Generator(0), Generator(0)
    assert_matches(g.random((3, 5), dtype), read(twin.uniform(size=(3, 5), dtype=dtype)))
    assert_matches(g.standard_normal(7, dtype), read(twin.normal(size=7, dtype=dtype)))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_floats_come_in_every_dtype(dtype):
    g, two = Generator(1), make(np.array(2, dtype))
    for x, distribution in [
        (g.exponential(two, N), stats.expon(scale=2)),
        (g.gamma(two, 3, N), stats.gamma(2, scale=3)),
        (g.beta(2, 5, N, dtype=dtype), stats.beta(2, 5)),
        (g.multivariate_normal(two[None], [[9]], N)[:, 0], stats.norm(2, 3)),
    ]:
        assert x.dtype == dtype
        assert_fits(wide(read(x)), distribution)


@pytest.mark.parametrize("shape", [0.02, 0.7, 1, 1.3, 30, 1e5])
def test_gamma(shape):
    assert_fits(read(Generator(2).gamma(shape, size=N)), stats.gamma(shape))


@pytest.mark.parametrize(("a", "b"), [(0.02, 4), (0.5, 0.5), (1, 1), (40, 0.7), (1e6, 3e6)])
def test_beta(a, b):
    assert_fits(read(Generator(3).beta(a, b, N)), stats.beta(a, b))


@pytest.mark.parametrize("lam", [0.002, 0.8, 9.99, 10, 17.3, 400.5, 1e9])
def test_poisson(lam):
    assert_counts_fit(read(Generator(4).poisson(lam, N)), stats.poisson(lam))


@pytest.mark.parametrize(
    ("n", "p"), [(1, 0.3), (19, 0.5), (20, 0.5), (33, 0.68), (900, 0.999), (10**9, 0.4)]
)
def test_binomial(n, p):
    assert_counts_fit(read(Generator(5).binomial(n, p, N)), stats.binom(n, p))


def test_huge_parameters_reach_their_limits():
    g = Generator(6)
    assert_fits((read(g.gamma(1e26, size=N)) - 1e26) / 1e13, stats.norm)
    assert_fits((read(g.beta(2e20, 2e20, N)) - 0.5) * 4e10, stats.norm)
    assert_fits(read(g.beta(2, 1e300, N)) * 1e300, stats.gamma(2))
    assert np.allclose(read(g.gamma(1.7e308, size=9)), 1.7e308)
    for counts, spread in (g.poisson(2**62, N), 2**31), (g.binomial(2**63 - 1, 0.5, N), 2**30.5):
        offsets = read(counts) - 2**62
        assert_fits(offsets / spread, stats.norm)
        assert_counts_fit(offsets % 8, stats.randint(0, 8))
    for lam in 3, 30:
        assert_counts_fit(read(g.binomial(10**18, lam * 1e-18, N)), stats.poisson(lam))
    failures = 2**55 + 1 - read(g.binomial(2**55 + 1, 1 - 2**-53, N))
    assert_counts_fit(failures, stats.poisson(4))


def test_tiny_parameters_reach_their_limits():
    g = Generator(7)
    for tiny in 1e-20, 1e-320:
        ends = read(g.beta(tiny, 3 * tiny, N))
        assert np.isin(ends, [0, 1]).all()
        assert_counts_fit(ends.astype(int), stats.bernoulli(0.25))
    zeros = [0.0, -0.0, 1e-320]
    for x in g.gamma(zeros), g.gamma(2, 0), g.exponential(0), g.poisson(zeros):
        assert not read(x).any()
    assert g.binomial([[0], [7]], [0, 1e-320, 1]).tolist() == [[0, 0, 0], [0, 0, 7]]


@pytest.mark.parametrize("mean", [10, 25.5, 3e4, 1e9, 1e15])
def test_the_probabilities_that_rejection_compares_with_are_accurate(mean):
    """No sample that a test can afford would show an error of a millionth."""
    k = np.floor(np.maximum(mean + np.linspace(-6, 6, 25) * mean**0.5, 0))
    with mpmath.workdps(40):
        exact = [float(i * mpmath.log(mean) - mean - mpmath.loggamma(i + 1)) for i in k.tolist()]
    found = random_rejection._log_poisson(make(k), xt.asarray(float(mean)), make(k - mean))
    np.testing.assert_allclose(read(found), exact, rtol=0, atol=1e-10)


def test_each_element_follows_its_own_parameters(monkeypatch):
    monkeypatch.setattr(random_rejection, "_BATCH", N + 1)
    g, size = Generator(8), (N, 2)
    for x, shape in zip(read(g.gamma([0.3, 8], size=size)).T, [0.3, 8], strict=True):
        assert_fits(x, stats.gamma(shape))
    for x, b in zip(read(g.beta(2, [0.6, 5], size)).T, [0.6, 5], strict=True):
        assert_fits(x, stats.beta(2, b))
    for x, lam in zip(read(g.poisson([2, 50], size)).T, [2, 50], strict=True):
        assert_counts_fit(x, stats.poisson(lam))
    for x, n in zip(read(g.binomial([9, 300], 0.8, size)).T, [9, 300], strict=True):
        assert_counts_fit(x, stats.binom(n, 0.8))


def test_the_size_of_a_batch_is_part_of_the_stream():
    assert Generator(9).poisson(1e6, 2**17 + 3)[-3:].tolist() == [1000464, 999876, 1001203]


def test_shapes():
    g = Generator(10)
    for draw in g.gamma, g.beta, g.binomial:
        assert draw(3, 0.5).shape == () and draw(3, 0.5, (0, 2)).shape == (0, 2)
        assert draw([[3], [400]], [0.2, 0.5, 0.9]).shape == (2, 3)
    assert g.poisson().shape == g.exponential().shape == () and g.poisson([]).shape == (0,)
    assert g.multivariate_normal([0, 0], np.eye(2)).shape == (2,)
    assert g.multivariate_normal([], np.eye(0), 3).shape == (3, 0)


def test_multivariate_normal_of_stacks_and_of_any_units():
    means = np.array([[1, -2e-9, 0], [0, 3, 1]])
    roots = np.random.default_rng(0).normal(size=(2, 3, 3))
    roots[0] *= [[1e9], [1e-9], [1]]
    x = read(Generator(11).multivariate_normal(means, roots @ roots.mT, (N, 2)))
    for z in np.linalg.solve(roots, (x - means).transpose(1, 2, 0)):
        assert_fits(z.ravel(), stats.norm)
        assert_fits((z**2).sum(0), stats.chi2(3))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_singular_covariance_keeps_vectors_in_its_subspace(dtype):
    line = np.array([0.3, -1.7, 0, 2.9], dtype)
    x = read(Generator(12).multivariate_normal(np.zeros(4), np.outer(line, line), N))
    assert_fits(x[:, 0] / line[0], stats.norm)
    # Rounding leaves variances of about eps across the line.
    atol = 1e-13 if dtype == np.float64 else 1e-2
    np.testing.assert_allclose(x, np.outer(x[:, 0] / line[0], line), rtol=0, atol=atol)


def test_gradients_by_location_and_scale():
    scale, cov = make([0.5, 2.0]), make(np.eye(2))
    check_grads(lambda s: Generator(13).exponential(s, (3, 2)), [scale])
    check_grads(lambda s: Generator(13).gamma([0.5, 4], s, (3, 2)), [scale])
    check_grads(lambda a: Generator(13).choice(a, 5), [scale])
    check_grads(lambda m, c: Generator(13).multivariate_normal(m, c + c.T, 3), [scale, cov])


def test_other_parameters_refuse_a_gradient_or_give_counts():
    g, x = Generator(14), variable([0.5, 0.5])
    singular = x[:, None] * x
    for draw in (
        lambda: g.gamma(x),
        lambda: g.beta(1, x),
        lambda: g.multivariate_normal(x, singular),
    ):
        with pytest.raises(TypeError, match="no derivative"):
            draw()
    assert g.state == (14, 0)
    for counts in g.poisson(x), g.binomial(4, x), g.choice(2, 2, p=x):
        assert counts.dtype == xt.int64 and not counts.requires_grad
