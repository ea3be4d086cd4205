"""On the CPU, the real functions stay within 2 ULP over their whole range, special cases too."""

import mpmath
import numpy as np
import pytest
from real_ranges import TRANSCENDENTAL, edge_values, power_operands, whole_range

import xtensor as xt

MAX_ULP = 2
# IEEE 754 allows these one result, so NumPy's is the reference in either precision.
EXACT = [
    *["abs", "ceil", "floor", "negative", "positive", "reciprocal"],
    *["round", "sign", "sqrt", "square", "trunc"],
]
# Per region of the range. A float64 reference costs a call to mpmath.
SAMPLES = {np.float32: 20_000, np.float64: 400}

pytestmark = [
    pytest.mark.usefixtures("on_the_cpu"),
    pytest.mark.parametrize("dtype", [np.float32, np.float64]),
]


@pytest.fixture(autouse=True)
def quiet_numpy():
    with np.errstate(all="ignore"):
        yield


def evaluate(name, *operands):
    result = np.asarray(getattr(xt, name)(*map(xt.asarray, operands)))
    assert result.dtype == operands[0].dtype
    return result


def exact_value(name, *operands):
    if name == "log2":
        return mpmath.log(*operands, 2)
    return getattr(mpmath, "power" if name == "pow" else name)(*operands)


def assert_identical(got, expected):
    np.testing.assert_array_equal(got, expected)
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(got[numbers]), np.signbit(expected[numbers]))


def assert_accurate(name, *operands):
    got = evaluate(name, *operands)
    info = np.finfo(got.dtype)
    wide = [x.astype(np.float64) for x in operands]
    # NumPy's scalar types call the C library for pow; its array loop has shortcuts, such as sqrt
    # for an exponent of 0.5, that break the special cases.
    if name == "pow":
        reference = np.array([x**y for x, y in zip(*wide, strict=True)])
    else:
        reference = getattr(np, name)(*wide)

    special = ~np.isfinite(reference.astype(got.dtype)) | (reference == 0)
    for x in wide:
        special |= ~np.isfinite(x) | (x == 0)
    assert_identical(got[special], reference[special].astype(got.dtype))

    got, reference, *wide = (x[~special] for x in (got, reference, *wide))
    exponent = np.maximum(np.frexp(reference)[1] - 1, info.minexp)
    ulp = np.ldexp(1.0, exponent - info.nmant)
    if got.dtype == np.float32:
        errors = np.abs(got - reference) / ulp
    else:
        rows = np.column_stack([got, ulp, *wide]).tolist()
        with mpmath.workprec(100):
            errors = np.array([float(abs(y - exact_value(name, *x)) / u) for y, u, *x in rows])
    worst = np.argmax(errors)
    assert errors[worst] <= MAX_ULP, f"{name}{tuple(float(x[worst]) for x in wide)}"


@pytest.mark.parametrize("name", TRANSCENDENTAL)
def test_whole_range(name, dtype):
    assert_accurate(name, whole_range(dtype, SAMPLES[dtype]))


@pytest.mark.parametrize("name", TRANSCENDENTAL)
def test_special_values(name, dtype):
    assert_accurate(name, edge_values(dtype))


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_arguments_nearest_to_multiples_of_half_pi(name, dtype):
    if dtype is np.float32:
        x = [252.89821, 505.79642, 52516.434, 2.1999385e10, 16367173 * 2.0**72]
    else:
        x = [45.553093477052, 115689413.36222704, 563416747700.2246, 3380500486201.3477]
        x += [3943917233901.5723, 6381956970095103 * 2.0**797]
    assert_accurate(name, np.array(x, dtype))


@pytest.mark.parametrize("name", EXACT)
def test_exact_functions(name, dtype):
    x = np.concatenate([whole_range(dtype, 1000), edge_values(dtype)])
    if name == "sign":  # the standard leaves the sign of a zero result open
        np.testing.assert_array_equal(evaluate(name, x), np.sign(x))
    else:
        assert_identical(evaluate(name, x), getattr(np, name)(x))


def test_pow_whole_range(dtype):
    assert_accurate("pow", *power_operands(dtype, SAMPLES[dtype]))


def test_pow_special_values(dtype):
    x, y = np.meshgrid(edge_values(dtype), edge_values(dtype))
    assert_accurate("pow", x.ravel(), y.ravel())


def test_representable_powers_are_exact(dtype):
    limit = 2 / np.finfo(dtype).eps
    cases = [(x, y, x**y) for x in range(-100, 101) for y in range(54) if abs(x**y) <= limit]
    x, y, expected = np.array(cases, dtype).T.copy()
    np.testing.assert_array_equal(evaluate("pow", x, y), expected)


def test_logarithms_of_powers_of_the_base_are_exact(dtype):
    info = np.finfo(dtype)
    n = np.arange(info.minexp - info.nmant, info.maxexp)
    np.testing.assert_array_equal(evaluate("log2", np.ldexp(1.0, n).astype(dtype)), n)
    n = np.arange(23 if dtype is np.float64 else 11)
    powers = np.array([float(10 ** int(k)) for k in n], dtype)
    np.testing.assert_array_equal(evaluate("log10", powers), n)


@pytest.mark.parametrize("name", [*TRANSCENDENTAL, "pow"])
def test_result_does_not_depend_on_position_or_neighbours(name, dtype):
    operands = power_operands(dtype, 64)[: 2 if name == "pow" else 1]
    operands = [np.concatenate([np.abs(x), x, edge_values(dtype)]) for x in operands]
    expected = evaluate(name, *operands)

    order = np.random.default_rng(2).permutation(expected.size)
    assert_identical(evaluate(name, *(x[order] for x in operands)), expected[order])
    assert_identical(evaluate(name, *(x[::-3] for x in operands)), expected[::-3])
    for length in range(1, 35):
        piece = slice(length * 31, length * 32)
        assert_identical(evaluate(name, *(x[piece] for x in operands)), expected[piece])


@pytest.mark.parametrize("name", ["atan2", "hypot"])
def test_functions_of_two_arguments(name, dtype):
    x, rng = whole_range(dtype, SAMPLES[dtype]), np.random.default_rng(3)
    near = (x * rng.uniform(-3, 3, x.size)).astype(dtype)
    assert_accurate(name, x, np.where(rng.random(x.size) < 0.5, near, rng.permutation(x)))
    assert_accurate(name, *(x.ravel() for x in np.meshgrid(*[edge_values(dtype)] * 2)))


def test_remainders_are_exact(dtype):
    x = np.concatenate([whole_range(dtype, 2000), np.repeat(edge_values(dtype), 99)])
    rng = np.random.default_rng(4)
    for y in rng.permutation(x), (x / rng.integers(-999, 999, x.size)).astype(dtype):
        assert_identical(evaluate("remainder", x, y), x % y)


def test_logaddexp_over_the_whole_range(dtype):
    x = whole_range(dtype, 2000)
    y = np.random.default_rng(5).permutation(x)
    expected = np.logaddexp(x.astype(np.longdouble), y)
    # The result is the larger operand plus a term that magnifies the rounding of their distance.
    larger, distance = np.maximum(x, y), abs(x.astype(np.longdouble) - y)
    size = abs(larger) + (1 + distance) * np.exp(-distance)
    allowed = 2 * (np.finfo(dtype).eps * size + np.finfo(dtype).smallest_subnormal)
    assert not np.any(abs(evaluate("logaddexp", x, y) - expected) > allowed)
