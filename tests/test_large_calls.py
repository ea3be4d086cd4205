"""The CPU's ways with large arrays: shared sorts and FFTs, tall factorisations, casts in blocks."""

import numpy as np
import pytest
from arrays import Near, assert_matches, make, quiet, read, sample, threads, wide

import xtensor as xt
from xtensor._cpu.sharing import share

pytestmark = pytest.mark.usefixtures("on_the_cpu")


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16", "bool"])
@pytest.mark.parametrize(
    ("shape", "axis"), [((600_001,), 0), ((1, 300_001, 1), 1), ((701, 401), 0), ((3, 90_001), 1)]
)
def test_a_shared_sort(shape, axis, dtype):
    values = sample(shape, np.dtype(dtype))
    with threads(3):
        assert_matches(xt.sort(make(values), axis=axis), np.sort(values, axis, kind="stable"))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft"])
@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        ("", {}),
        ("", {"n": 611, "axis": 0, "norm": "ortho"}),
        ("", {"n": 300, "norm": "forward"}),
        ("n", {}),
        ("n", {"s": (600, 451), "axes": (2, 0), "norm": "ortho"}),
        ("n", {"s": (-1, 451), "axes": (2, 0)}),
    ],
)
def test_a_shared_transform(name, suffix, options, dtype):
    values = normal(403, 2, 350).astype(dtype)
    values = values if name == "rfft" else values + 1j * values[::-1]
    reference = getattr(np.fft, name + suffix)
    expected = reference(wide(values), **options)
    near = Near(expected, reference(values, **options).dtype, 16, abs(expected).max())
    with threads(3):
        assert_matches(getattr(xt.fft, name + suffix)(make(values, "reversed"), **options), near)


def test_an_error_in_any_part_reaches_the_caller():
    with threads(3), pytest.raises(ZeroDivisionError):
        share(lambda part: 1 / part, [1, 2, 0, 3])


TALL = {
    "plain": lambda a: a,
    "single precision": lambda a: a.astype(np.float32),
    "condition 1e4": lambda a: a * np.logspace(0, -4, 12) @ np.linalg.qr(normal(12, 12))[0],
    "condition 1e9": lambda a: a * np.logspace(0, -9, 12) @ np.linalg.qr(normal(12, 12))[0],
    "a large top": lambda a: np.concat([a[:12] * 1e8, a[12:]]),
    "a top of zeros": lambda a: np.concat([0 * a[:12], a[12:]]),
    "zeros below the top": lambda a: np.concat([a[:12], 0 * a[12:]]),
    "equal columns": lambda a: a[:, [0, *range(11)]],
    "huge": lambda a: a * 1e170,
    "tiny": lambda a: a * 1e-170,
}


@pytest.mark.parametrize("kind", TALL)
def test_tall_factorisations_are_backward_stable(kind):
    a = TALL[kind](normal(12_000, 12))
    u, s, vh = read(xt.linalg.svd(make(a, "transposed"), full_matrices=False))
    q, r = read(xt.linalg.qr(make(a)))
    close = 100 * np.finfo(a.dtype).eps
    assert {factor.dtype for factor in (u, s, vh, q, r)} == {a.dtype}
    assert not np.tril(r, -1).any()
    assert abs(s - np.linalg.svdvals(wide(a))).max() < close * s[0]
    for left, right in (wide(u), s[:, None] * vh), (wide(q), r):
        assert abs(left.T @ left - np.eye(12)).max() < close
        assert abs(left @ right - a).max() < close * s[0]


def test_tall_factors_have_the_signs_of_lapack():
    a = normal(12_000, 12) * np.arange(1, 13)
    factors = *xt.linalg.svd(make(a), full_matrices=False), *xt.linalg.qr(make(a))
    expected = *np.linalg.svd(a, full_matrices=False), *np.linalg.qr(a)
    for factor, values in zip(factors, expected, strict=True):
        np.testing.assert_allclose(read(factor), values, atol=1e-10)


@pytest.mark.parametrize(
    "dtypes", [("int8", "float64"), ("float16", "float16"), ("bool", "int32"), ("float32", "F")]
)
@pytest.mark.parametrize(
    "shapes",
    [
        ((1500, 1501), (1501,)),
        ((1501,), (1501, 1500)),
        ((2_200_000,), (2_200_000,)),
        ((2100, 1030), (1030, 5)),
        ((3, 1, 500, 1500), (2, 1500, 3)),
        ((700,), (5, 700, 700)),
    ],
)
def test_a_product_casts_a_block_at_a_time(shapes, dtypes):
    a, b = (
        np.rint(normal(*shape, seed=seed)).astype(dtype)
        for seed, (shape, dtype) in enumerate(zip(shapes, dtypes, strict=True))
    )
    # Sums of small whole numbers are exact in any order.
    expected = np.asarray(a.real.astype(float) @ b.real.astype(float))
    product = make(a) @ make(b)
    assert product.dtype == np.result_type(a, b)
    np.testing.assert_array_equal(read(product), expected.astype(product.dtype), strict=True)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "planted", [(9, 9), (-9, 9), (np.inf, -np.inf), (9, np.nan), (np.nan,) * 2]
)
def test_extremes_wherever_they_lie_in_a_line(planted, dtype):
    values = normal(203, 203).astype(dtype)
    places = np.arange(203)
    values[places, places], values[places, places * 7 % 203] = planted
    for name in "max", "min", "argmax", "argmin":
        with quiet():
            expected = getattr(np, name)(values, axis=1)
        assert_matches(getattr(xt, name)(make(values), axis=1), expected)
