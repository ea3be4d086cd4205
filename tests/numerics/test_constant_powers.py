"""For some constant exponents `pow` becomes products and roots, which must give what it would."""

import ml_dtypes
import numpy as np
import pytest
from arrays import FLOATS, INTEGERS, assert_matches, make, quiet, read, sample, special_values
from fusing import CONSTANT_EXPONENTS

each_exponent = pytest.mark.parametrize("exponent", CONSTANT_EXPONENTS)
each_float = pytest.mark.parametrize("dtype", FLOATS, ids=str)


def exact_power(values, exponent):
    """The exponents are an array, as NumPy has short cuts for constants too."""
    with quiet():
        bases = values.astype(float).astype(np.longdouble)
        return np.power(bases, np.full(values.shape, exponent, np.longdouble))


@each_exponent
@each_float
def test_within_two_ulps_over_the_whole_range(dtype, exponent):
    info, rng = ml_dtypes.finfo(dtype), np.random.default_rng(0)
    # Half are anywhere, and half have results near the ends of the range.
    anywhere = rng.uniform(info.minexp - info.nmant, info.maxexp, 50_000)
    ends = rng.choice([info.minexp - info.nmant, info.minexp, info.maxexp], 50_000)
    logarithms = np.concatenate([anywhere, (ends + rng.uniform(-2, 2, 50_000)) / exponent])
    with quiet():
        values = (np.exp2(logarithms) * rng.choice([1, 1, -1], 100_000)).astype(dtype)
        exact = exact_power(values, exponent)
        found, rounded = read(make(values) ** exponent), exact.astype(float).astype(dtype)
        is_finite = np.isfinite(rounded)
    assert_matches(found[~is_finite], rounded[~is_finite])
    exact, found = exact[is_finite], found[is_finite].astype(float)
    binade = np.frexp(np.maximum(abs(exact), float(info.tiny)))[1] - 1
    assert np.max(abs(found - exact) / np.ldexp(np.longdouble(1), binade - info.nmant)) <= 2


@each_exponent
@each_float
def test_zeros_infinities_and_nan(dtype, exponent):
    values = np.array([0, -0.0, 1, -1, 4, -4, np.inf, -np.inf, np.nan] * 5).astype(dtype)
    expected = exact_power(values, exponent).astype(float).astype(dtype)
    assert_matches(make(values) ** exponent, expected)


@pytest.mark.parametrize("exponent", [2, 3, 4])
@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integers_wrap(dtype, exponent):
    values = np.concatenate([special_values(dtype), sample((200,), dtype)])
    assert_matches(make(values) ** exponent, values**exponent)


@each_exponent
@pytest.mark.parametrize("dtype", ["int8", "uint64", "complex64"])
def test_a_float_exponent_promotes_as_any_other(dtype, exponent):
    x = make(np.ones(3, dtype))
    assert_matches(x ** float(exponent), read(x**2.5))
