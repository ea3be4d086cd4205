"""The rows of the op table that only NumPy's ufuncs use, against NumPy."""

import numpy as np
import pytest
from arrays import (
    COMPLEX,
    FLOATS,
    INTEGERS,
    Near,
    assert_matches,
    make,
    quiet,
    sample,
    special_values,
    wide,
)
from elementwise_ops import UFUNC_OPS

from xtensor._native import ops
from xtensor.autograd import check_grads

floats = pytest.mark.parametrize("dtype", FLOATS, ids=str)


def values(dtype):
    return np.concatenate([special_values(dtype), sample((40,), dtype)])


def check(name, *operands, ulps=None):
    dtype = operands[0].dtype
    with quiet():
        exact = UFUNC_OPS[name](*[x if dtype in INTEGERS else wide(x) for x in operands])
        expected = exact.astype(dtype) if ulps is None else Near(exact, dtype, ulps)
    assert_matches(getattr(ops, name)(*map(make, operands)), expected, name)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integers(dtype):
    x = values(dtype)
    check("bitwise_count", x)
    for name in "fmod", "gcd", "floor_divide_as_python":
        check(name, x[:, None], x)


@floats
def test_floats(dtype):
    x = values(dtype)
    check("frexp_exponent", x)
    check("fmod", x[:, None], x)
    check("floor_divide_as_python", x[:, None], x, ulps=1)
    check("cbrt", x, ulps=2)
    check("exp2", x, ulps=2)


@floats
def test_ldexp_rounds_once(dtype):
    steps = np.concatenate([np.arange(8, 30), np.arange(110, 160), np.arange(1015, 1085)])
    steps = np.concatenate([steps, [0, 250, 277, 2040, 2097, 60000, np.inf]])
    check("ldexp", values(dtype)[:, None], np.concatenate([steps, -steps]).astype(dtype))


@pytest.mark.parametrize("dtype", FLOATS[:2], ids=str)
def test_exact_roots_and_powers(dtype):
    info = np.finfo(dtype)
    roots = np.arange(-255, 256) * 2.0 ** np.array(
        [[(info.minexp - info.nmant) // 3 + 1], [0], [30]]
    )
    assert_matches(ops.cbrt(make((roots * roots * roots).astype(dtype))), roots.astype(dtype))
    n = np.arange(-1100, 1100)
    with quiet():
        assert_matches(ops.exp2(make(n.astype(dtype))), np.ldexp(dtype.type(1), n))


@pytest.mark.parametrize("dtype", COMPLEX, ids=str)
def test_complex_exp2(dtype):
    check("exp2", sample((50,), dtype, "tame") * 3, ulps=8)
    assert ops.exp2(make(np.array([10], dtype))).tolist() == [1024]


def test_derivatives():
    a, b = make([[-7.3], [0.4], [5.2]]), make([1.7, -0.9])
    check_grads(lambda a: (ops.cbrt(a), ops.exp2(a * (1 + 1j)), ops.frexp_exponent(a)), [a])
    check_grads(lambda a: (ops.ldexp(a, make([3.0, -2.0])), ops.fmod(a, 2), ops.fmod(9, a)), [a])
    check_grads(lambda a, b: (ops.fmod(a, b), ops.floor_divide_as_python(a, b)), [a, b])
