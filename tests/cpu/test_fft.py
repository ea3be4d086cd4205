"""The CPU's Fourier transforms: exact values, and every route through the code."""

import mpmath
import numpy as np
import pytest
from arrays import LAYOUTS, Near, assert_matches, make, normal, threads, wide

import xtensor as xt

pytestmark = pytest.mark.usefixtures("on_the_cpu")
each_precision = pytest.mark.parametrize("dtype", ["float32", "float64"])
each_kind = pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft"])


def signals(name, lines, n, dtype):
    rng = np.random.default_rng(n)
    parts = rng.standard_normal((2, lines, n // 2 + 1 if name == "irfft" else n)).astype(dtype)
    return parts[0] if name == "rfft" else parts[0] + 1j * parts[1]


def exact(name, x, n, norm=None):
    """In at least 11 bits more than the data have."""
    precise = np.longdouble if x.real.itemsize == 8 else np.float64
    return getattr(np.fft, name)(x.astype(np.result_type(x, precise)), n, norm=norm)


def errors(name, x, n, lines_at_once):
    """The relative root-mean-square errors of xtensor and of NumPy, in units of eps."""
    # NumPy computes a transform that needs no scaling in double precision, whatever it is given.
    norm = "ortho" if x.real.itemsize == 4 else None
    expected, groups = exact(name, x, n, norm), np.split(x, len(x) // lines_at_once)
    ours = np.concatenate([getattr(xt.fft, name)(lines, n=n, norm=norm) for lines in groups])
    unit = np.linalg.norm(expected) * np.finfo(x.dtype).eps
    theirs = getattr(np.fft, name)(x, n, norm=norm)
    return [float(np.linalg.norm(y - expected) / unit) for y in (ours, theirs)]


@pytest.mark.parametrize("n", [12, 97, 151])
def test_the_reference_is_exact(n):
    x = signals("fft", 1, n, "float64")[0]
    with mpmath.workprec(100):
        roots = [mpmath.expjpi(mpmath.mpf(-2 * j) / n) for j in range(n)]
        terms = [mpmath.fdot(x.tolist(), [roots[j * k % n] for j in range(n)]) for k in range(n)]
        highs = np.array([complex(z) for z in terms])
        lows = np.array([complex(z - high) for z, high in zip(terms, highs.tolist(), strict=True)])
    assert np.linalg.norm(exact("fft", x, n) - highs - lows) < 2e-18 * np.linalg.norm(highs)


@each_precision
@each_kind
def test_every_length_to_1024(name, dtype):
    """Half of the even lengths and half of the odd ones come in bundles, and the others singly."""
    found = []
    for n in range(1, 1025):
        x = signals(name, 8 if n > 128 else 1024 // n, n, dtype)
        found.append(errors(name, x, n, len(x) if n // 2 % 2 else 1))
    ours, theirs = np.transpose(found)
    assert ours.mean() <= theirs.mean() and ours.max() <= theirs.max()
    # At a single length, either algorithm may happen to round less.
    assert (ours <= 1.5 * theirs).all(), np.flatnonzero(ours > 1.5 * theirs) + 1


@each_precision
@each_kind
def test_long_lines_of_smooth_and_prime_lengths(name, dtype):
    lengths = 2**18, 10**5, 3**10, 7 * 11 * 13 * 17, 2**7 * 257, 157**2, 65_537, 2 * 10_007
    with threads(3):
        ours, theirs = np.transpose(
            [errors(name, signals(name, 1, n, dtype), n, 1) for n in lengths]
        )
    assert ours.mean() <= theirs.mean() and (ours <= 1.2 * theirs).all()


def assert_like_numpy(name, values, layout, **options):
    reference = getattr(np.fft, name)
    expected = reference(wide(values), **options)
    near = Near(expected, reference(values, **options).dtype, 16, abs(expected).max())
    assert_matches(getattr(xt.fft, name)(make(values, layout), **options), near)


@each_precision
@each_kind
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_axis_of_any_layout_cut_or_padded(layout, name, dtype):
    for shape in (19, 3, 34), (2, 1, 700), (701, 2):
        real = normal(*shape).astype(dtype)
        for values in [real] if name == "rfft" else [real, real + 1j * real[::-1]]:
            for axis, length in enumerate(shape):
                for n in max(length, 2), length // 2 + 1, 2 * length + 1, 2 * length + 2:
                    assert_like_numpy(name, values, layout, n=n, axis=axis, norm="ortho")


@each_precision
@each_kind
@pytest.mark.parametrize(
    "options", [{}, {"s": (600, 451), "axes": (2, 0)}, {"s": (-1, 90), "axes": (2, 2)}]
)
def test_several_axes_on_several_threads(name, options, dtype):
    values = normal(403, 2, 350).astype(dtype)
    with threads(3):
        values = values if name == "rfft" else values + 1j * values[::-1]
        assert_like_numpy(name + "n", values, "reversed", **options, norm="forward")


@each_kind
@pytest.mark.parametrize("shape", [(1, 40_000), (3, 20_011), (70, 600)])
def test_the_bits_do_not_depend_on_the_threads(shape, name):
    x, found = signals(name, *shape, "float64"), set()
    for count in 1, 3, 4:
        with threads(count):
            found.add(getattr(xt.fft, name)(x).tobytes())
    assert len(found) == 1


@each_kind
def test_a_line_with_nan_spoils_no_other(name):
    x = signals(name, 21, 48, "float64")
    clean = getattr(xt.fft, name)(x)
    x[5, 7] = np.nan
    spoilt = xt.any(getattr(xt.fft, name)(x) != clean, axis=1)
    assert xt.nonzero(spoilt)[0].tolist() == [5]


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft"])
@pytest.mark.parametrize("values", [[1, 2, 3, 4], [1, 1, 1, 1], [1, 0, 0, 0, 0, 0, 0, 0], [3, 5]])
def test_whole_numbers_come_out_exact_with_no_negative_zero(values, name):
    found = getattr(xt.fft, name)(values).to_numpy()
    assert found.tobytes() == (getattr(np.fft, name)(values) + 0).tobytes()
