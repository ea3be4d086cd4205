"""Complex functions: special values, branch cuts and extreme magnitudes."""

import itertools

import mpmath
import numpy as np
import pytest
from arrays import COMPLEX, Near, assert_matches, combine, make, quiet, read, special_values

import xtensor as xt

C99 = ["sqrt", "exp", "log", "sin", "cos", "tan", "asin", "acos", "atan"]
C99 += ["sinh", "cosh", "tanh", "asinh", "acosh", "atanh"]
PRECISE = {
    **{name: getattr(mpmath, name) for name in [*C99, "expm1", "log1p", "log10", "sign"]},
    "log2": lambda z: mpmath.log(z, 2),
    "reciprocal": lambda z: 1 / z,
    "abs": abs,
}
# Their values swing or overflow with a large argument, and mpmath labours over them.
PERIODIC = ["exp", "expm1", "sin", "cos", "tan", "sinh", "cosh", "tanh"]
inf, nan = np.inf, np.nan

pytestmark = pytest.mark.parametrize("dtype", COMPLEX, ids=str)


@pytest.mark.parametrize("name", [*C99, "log2", "log10", "log1p"])
def test_special_values_and_both_sides_of_the_cuts_follow_c99(name, dtype):
    z = special_values(dtype)
    result = read(getattr(xt, name)(make(z)))
    with quiet():
        expected = getattr(np, name)(z.astype(complex))
    for own, other in (result.real, expected.real), (result.imag, expected.imag):
        # With an argument that is not finite, many signs of zeros and infinities are left open.
        free = ~np.isfinite(z) & ((other == 0) | (np.isinf(other) & np.isnan(expected)))
        assert_matches(abs(own), Near(abs(other), own.dtype, 8), z)
        signed = ~free & ~np.isnan(other)
        assert_matches(np.signbit(own[signed]), np.signbit(other[signed]), z[signed])


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("expm1", (0, 0), (0, 0)),
        ("expm1", (-0.0, 0), (0, 0)),
        ("expm1", (inf, 0), (inf, 0)),
        ("expm1", (1, inf), (nan, nan)),
        ("expm1", (-inf, 1), (-1, 0)),
        ("expm1", (-inf, inf), (-1, 0)),
        ("expm1", (-inf, nan), (-1, 0)),
        ("expm1", (inf, nan), (inf, nan)),
        ("expm1", (nan, 0), (nan, 0)),
        ("tanh", (inf, 2), (1, 0)),
        ("tanh", (0, inf), (0, nan)),
        ("tanh", (0, nan), (0, nan)),
        ("sqrt", (-inf, 1), (0, inf)),
        ("sqrt", (inf, -1), (inf, -0.0)),
        ("acos", (inf, 1), (0, -inf)),
        ("sign", (0, 0), (0, 0)),
        ("sign", (nan, 1), (nan, nan)),
        ("sign", (inf, 1), (nan, 0)),
        ("round", (2.5, -3.5), (2, -4)),
    ],
)
def test_special_cases(name, given, expected, dtype):
    assert_matches(getattr(xt, name)(make(combine(*given, dtype))), combine(*expected, dtype))


def test_classification_and_magnitude_of_special_values(dtype):
    z = special_values(dtype)
    for name in ("isnan", "isinf", "isfinite", "conj", "negative", "logical_not"):
        assert_matches(getattr(xt, name)(make(z)), getattr(np, name)(z))
    assert_matches(xt.abs(make(z)), Near(np.abs(z), z.real.dtype, 1))
    for name in ("equal", "not_equal"):
        assert_matches(
            getattr(xt, name)(make(z[:, None]), make(z)), getattr(np, name)(z[:, None], z)
        )


def _assert_precise(name, function, *operands):
    with mpmath.workprec(2300 if name.startswith("a") else 200):
        points = zip(*[map(mpmath.mpc, z.tolist()) for z in operands], strict=True)
        expected = np.array([complex(function(*point)) for point in points])
    result = read(getattr(xt, name)(*map(make, operands)))
    with quiet():
        finite = np.isfinite(expected.astype(operands[0].dtype))
    expected = expected.real if name == "abs" else expected
    # Halved, so that the magnitude of each is finite.
    near = Near(expected[finite] / 2, result.dtype, 4)
    assert_matches(result[finite] / 2, near, [z[finite] for z in operands])
    assert np.isinf(result[~finite]).all()


@pytest.mark.parametrize("name", PRECISE)
def test_near_branch_points_and_at_extreme_magnitudes(name, dtype):
    info = np.finfo(dtype)
    parts = [info.smallest_subnormal, 1e-9, 1 - info.epsneg, 1, 1.7]
    if name in PERIODIC:
        parts += [np.pi / 2, 23, np.log(info.max) + 0.2]
    else:
        parts += [np.sqrt(info.max) * 2, info.max * 0.9]
    parts = np.array(parts, info.dtype)
    signs = np.random.default_rng(0).choice([1, -1], (2, len(parts), len(parts)))
    z = combine(signs[0] * parts[:, None], signs[1] * parts, dtype).ravel()
    _assert_precise(name, PRECISE[name], z)


def test_division_at_extreme_magnitudes(dtype):
    info = np.finfo(dtype)
    sizes = [info.smallest_subnormal * 8, info.tiny, 1, np.sqrt(info.max) * 4, info.max * 0.9]
    pairs = [(a, b) for a, b in itertools.product(map(float, sizes), repeat=2) if a / b < 1e30]
    x, y = np.array(pairs).T
    x, y = (x * (1 + 0.75j)).astype(dtype), (y * (0.625 - 1j)).astype(dtype)
    _assert_precise("divide", lambda a, b: a / b, x, y)


def test_whole_powers_are_exact(dtype):
    z = np.array([1j, 1 + 1j, -2], dtype)
    assert_matches(make(z) ** 4, Near([1, -4, 16], dtype))
    assert_matches(make(z) ** -2, Near([-1, -0.5j, 0.25], dtype))
    assert_matches(make(np.zeros(2, dtype)) ** make(np.array([0, 2], dtype)), Near([1, 0], dtype))
