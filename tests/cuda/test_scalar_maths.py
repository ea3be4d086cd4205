"""Scalar maths where a GPU's instructions, compiler or library differ from the host's."""

import re
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from arrays import FLOATS, Near, assert_matches, make, quiet, read, special_values
from planted import run_planted
from real_ranges import TRANSCENDENTAL, edge_values, power_operands, whole_range

import xtensor as xt
from xtensor._cuda import gpu
from xtensor._cuda.tensor import SMALL

INTEGERS = [np.dtype(name) for name in ("int8", "int16", "uint16", "int32", "int64")]
IN_DOUBLE = ["tan", "sinh", "asinh", "acosh", "atanh", "atan2", "hypot"]
# Small arrays and large ones have different kernels.
both_kernels = pytest.mark.parametrize("size", [64, SMALL + 64])


def nans(dtype, size):
    """NaNs, of which every second has its sign bit set, and which those are."""
    bits = np.full(size, np.nan, dtype).view(f"u{dtype.itemsize}")
    sign = 1 << 8 * dtype.itemsize - 1
    bits[::2] &= sign - 1
    bits[1::2] |= sign
    return make(bits.view(dtype)), np.arange(size) % 2 == 1


def sign_bits(x):
    return read(x).view(f"i{x.itemsize}") < 0


@both_kernels
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_the_sign_of_a_nan_is_read_and_written(dtype, size):
    x, negative = nans(dtype, size)
    assert_matches(xt.signbit(x), negative)
    assert_matches(xt.copysign(xt.ones_like(x), x), np.where(negative, -1, 1).astype(dtype))
    assert_matches(sign_bits(xt.copysign(x, xt.flip(x))), ~negative)
    assert_matches(sign_bits(-x), ~negative)
    assert not sign_bits(abs(x)).any()


@pytest.mark.parametrize("source", FLOATS, ids=str)
def test_casts_keep_the_sign_of_a_nan(source):
    x, negative = nans(source, 64)
    for target in FLOATS:
        cast = xt.astype(x, target)
        assert xt.all(xt.isnan(cast))
        assert_matches(sign_bits(cast), negative, target)


def test_float16_converts_exactly_and_rounds_to_even():
    every = np.arange(2**16, dtype=np.uint16).view(np.float16)
    assert_matches(xt.astype(make(every), xt.float32), every.astype(np.float32))
    ordered = np.append(every[:0x7C00].astype(np.float32), np.float32(2**16))
    ties = (ordered[1:] + ordered[:-1]) / 2
    x = np.concatenate([ties, -np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    with quiet():
        assert_matches(xt.astype(make(x), xt.float16), x.astype(np.float16))


@pytest.mark.parametrize("architecture", [80, 90, 100])
def test_nvrtc_leaves_signs_and_wrapping_to_operations_on_bits(architecture):
    """The simulator cannot show these: they are what the device's compiler makes of the source."""
    from cuda.bindings import nvrtc

    source = """
        #include "common.cuh"
        using namespace xt::ops::table;
        template <class T> void signs(T* x) {
          x[0] = negative_::apply(x[0], x[0], x[0]), x[1] = abs_::apply(x[1], x[1], x[1]);
        }
        extern "C" __global__ void run(float* x, double* y, int* n) {
          signs(x), signs(y);
          n[0] = add_::apply(n[0], 1, 1) > n[0];
        }"""
    names, texts = (
        [text.encode() for text in part] for part in zip(*gpu.headers().items(), strict=True)
    )
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"signs.cu", len(names), texts, names)
    options = [b"-arch=sm_%d" % architecture, b"--std=c++20", b"-default-device"]
    assert nvrtc.nvrtcCompileProgram(program, 3, options) == (nvrtc.nvrtcResult.NVRTC_SUCCESS,)
    ptx = bytearray(nvrtc.nvrtcGetPTXSize(program)[1])
    nvrtc.nvrtcGetPTX(program, ptx)
    nvrtc.nvrtcDestroyProgram(program)
    assert not re.findall(rb"\b(?:neg|abs)\.f\d+", ptx)
    assert b"setp" in ptx, "n + 1 > n was taken to be always true"


@both_kernels
@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integer_ops_wrap(dtype, size):
    info = np.iinfo(dtype)
    edges = [info.min, info.min + 1, info.max, info.max - 1, info.max // 2 + 1, 1, 2]
    edges.append(-1 if info.min else 3)
    a, b = (np.resize(grid, size) for grid in np.meshgrid(*[np.array(edges, dtype)] * 2))
    with quiet():
        for name in "negative", "abs", "square":
            assert_matches(getattr(xt, name)(make(a)), getattr(np, name)(a), name)
        for name in "add", "subtract", "multiply", "floor_divide", "remainder":
            assert_matches(getattr(xt, name)(make(a), make(b)), getattr(np, name)(a, b), name)


@pytest.mark.parametrize("dtype", INTEGERS[-2:], ids=str)
def test_integer_folds_wrap(dtype):
    info = np.iinfo(dtype)
    x = np.random.default_rng(0).integers(info.min, info.max, (600, 3), dtype) | 1
    for name in "sum", "prod", "cumulative_sum", "cumulative_prod":
        for values in x, x[:, 0]:
            found = getattr(xt, name)(make(values), axis=0, dtype=dtype)
            assert_matches(found, getattr(np, name)(values, axis=0, dtype=dtype), name)
    for name in "sum", "prod":
        places = xt.zeros(599, dtype=xt.int64)
        found = xt.scatter_reduce(make(x[:1, 0]), places, make(x[1:, 0]), name)
        assert_matches(found, getattr(np, name)(x[:, 0], dtype=dtype, keepdims=True), name)


@pytest.mark.simulated
@pytest.mark.parametrize("expression", ["n + 1", "-2 - n", "n * 2", "-(~n)", "~n / (n - n - 1)"])
def test_the_simulator_faults_on_signed_overflow(expression, monkeypatch):
    from simulator.driver import DeviceFault

    x = xt.full(512, 2**31 - 1, dtype=xt.int32)
    with pytest.raises(DeviceFault, match=r"signed overflow at planted\.cuh"):
        run_planted(f"const int n = items[t]; items[256 + t] = {expression};", x, monkeypatch)


def assert_within(ulps, name, *operands):
    """Single precision, against NumPy in double."""
    with quiet():
        exact = getattr(np, name)(*[x.astype(float) for x in operands])
    assert_matches(getattr(xt, name)(*map(make, operands)), Near(exact, np.float32, ulps), name)


def singles():
    with quiet():
        return np.concatenate([whole_range(np.float32, 4000), edge_values(np.float32)])


@pytest.mark.parametrize("name", [name for name in TRANSCENDENTAL if name not in IN_DOUBLE])
def test_cudas_own_functions_in_single_precision(name):
    assert_within(3, name, singles())


@pytest.mark.parametrize("name", IN_DOUBLE)
def test_functions_that_compute_in_double_are_rounded_once(name):
    x = singles()
    operands = x, np.random.default_rng(1).permutation(x)
    assert_within(0.51, name, *operands[: getattr(np, name).nin])


def test_single_precision_pow_over_the_whole_range():
    with quiet():
        assert_within(1, "pow", *power_operands(np.float32, 20_000))


def test_single_precision_pow_is_exact_where_it_can_be():
    cases = [(x, y, x**y) for x in range(-300, 301) for y in range(25) if abs(x**y) <= 2**24]
    cases += [(2, n, 2.0**n) for n in range(-149, 128)] + [(n * n, 0.5, n) for n in range(4096)]
    x, y, expected = np.array(cases, np.float32).T
    assert_matches(make(x) ** make(y), expected)


def test_single_precision_pow_at_special_values():
    x, y = (grid.ravel() for grid in np.meshgrid(*[edge_values(np.float32)] * 2))
    with quiet():
        # NumPy's scalars follow C, where its array loop takes shortcuts.
        exact = np.array([a**b for a, b in zip(x.astype(float), y.astype(float), strict=True)])
    found = xt.pow(make(x), make(y))
    assert_matches(found, Near(exact, np.float32, 1))
    assert_matches(sign_bits(found)[exact == exact], np.signbit(exact[exact == exact]))


def exactly(function, x):
    """As long doubles, so that the reference has no rounding error to speak of."""
    with mpmath.workdps(50):
        return np.array([np.longdouble(mpmath.nstr(function(value), 25)) for value in x.tolist()])


@pytest.mark.parametrize("name", ["asinh", "acosh"])
def test_inverse_hyperbolic_functions_in_double_precision(name):
    with quiet():
        x = whole_range(np.float64, 300)
        x = x[np.isfinite(x) & ((x >= 1) | (name == "asinh"))]
        edges = special_values(np.dtype(float))
        assert_matches(getattr(xt, name)(make(edges)), Near(getattr(np, name)(edges), float, 3))
    assert_matches(getattr(xt, name)(make(x)), Near(exactly(getattr(mpmath, name), x), float, 3))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["erfc", "ndtr"])
def test_the_tail_of_the_error_function(name, dtype):
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.uniform(-limit, limit, 700) for limit in (1, 7, 40)]).astype(dtype)
    exact = exactly(mpmath.erfc if name == "erfc" else mpmath.ncdf, x)
    assert_matches(getattr(xt.special, name)(make(x)), Near(exact, dtype, 4))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_gammaln_among_its_negative_zeros(dtype):
    zeros = np.array(
        [-2.4570247382208006, -2.7476826467274127, -3.14358088834998, -3.955294284858598]
    )
    offsets = np.outer([1, -1], 10.0 ** -np.arange(2, 13)).ravel()
    poles = np.arange(-23, -2)
    x = np.concatenate([(zeros[:, None] + offsets).ravel(), (poles[:, None] + offsets).ravel()])
    x = np.append(x, np.random.default_rng(0).uniform(-24, -2, 500)).astype(dtype)
    x = x[x != np.rint(x)]
    exact = exactly(lambda value: mpmath.loggamma(value).real, x)
    assert_matches(xt.special.gammaln(make(x)), Near(exact, dtype, 4))
    assert xt.all(xt.special.gammaln(make(poles.astype(dtype))) == np.inf)


def test_whole_powers_in_double_precision_are_rounded_once():
    bases = np.r_[2.0, 3, 5, 7, 10, -10, np.random.default_rng(0).uniform(-1.5, 1.5, 20)]
    exponents = np.r_[-25:34, 100, -150]
    found = xt.pow(xt.asarray(bases[:, None]), xt.asarray(exponents, dtype=xt.float64))
    assert found.tolist() == [[float(Fraction(x) ** int(n)) for n in exponents] for x in bases]
