"""Complex sums and products on real vectors, and the product of a matrix with its transpose."""

import itertools

import numpy as np
import pytest
from arrays import (
    COMPLEX,
    LAYOUTS,
    REAL,
    Near,
    assert_matches,
    combine,
    is_floating,
    make,
    quiet,
    read,
    real_dtype,
    sample,
    special_values,
    threads,
    wide,
)

import xtensor as xt

pytestmark = pytest.mark.usefixtures("on_the_cpu")
each_complex = pytest.mark.parametrize("dtype", COMPLEX, ids=str)

# The shapes of two operands.
PRODUCTS = {
    "matrix by vector": ((7, 33), (33,)),
    "vector by matrix": ((33,), (33, 7)),
    "row by column": ((1, 70), (70, 1)),
    "tiny": ((2, 2), (2, 2)),
    "outer": ((9, 1), (1, 11)),
    "ragged": ((13, 19), (19, 17)),
    "the most terms": ((16, 32), (32, 32)),
    "just more terms": ((16, 33), (33, 32)),
    "stacks": ((5, 3, 6), (5, 6, 4)),
    "stacks of dots": ((5, 1, 37), (5, 37, 1)),
    "one right matrix": ((4, 3, 5, 6), (6, 2)),
    "one left matrix": ((5, 6), (4, 3, 6, 2)),
    "stack by vector": ((4, 1, 9), (9,)),
    "vector by stack": ((9,), (4, 9, 3)),
    "crossed stacks": ((4, 1, 2, 5), (3, 5, 3)),
    "no depth": ((3, 0), (0, 4)),
    "no stack": ((0, 3, 2), (2, 4)),
}


def whole(shape, dtype, seed=0):
    """Small whole parts, so that every order of summation is exact."""
    return combine(*np.random.default_rng(seed).integers(-4, 5, (2, *shape)), dtype)


def check_product(a, b, layouts=("contiguous", "contiguous")):
    actual = make(a, layouts[0]) @ make(b, layouts[1])
    assert_matches(actual, Near(wide(a) @ wide(b), a.dtype), f"{a.shape} @ {b.shape}, {layouts}")


@each_complex
def test_complex_sums_of_every_length(dtype):
    for length in [*range(70), 255, 1025, 2**15 - 1, 2**15, 100_003]:
        values = whole((length,), dtype, length)
        for layout in ("contiguous", "misaligned", "stepped"):
            assert_matches(xt.sum(make(values, layout)), Near(wide(values).sum(), dtype), length)
    values = whole((5, 83), dtype)
    for axis in (0, 1):
        assert_matches(xt.sum(make(values), axis=axis), Near(wide(values).sum(axis), dtype))


@each_complex
def test_the_parts_of_a_sum_stay_apart(dtype):
    for special, place in itertools.product([np.inf, np.nan], range(37)):
        odd, ones = np.ones((2, 37))
        odd[place] = special
        assert_matches(xt.sum(make(combine(odd, ones, dtype))), combine(special, 37, dtype))
        assert_matches(xt.sum(make(combine(ones, odd, dtype))), combine(37, special, dtype))


def test_a_long_sum_of_complex64_is_rounded_once():
    values = combine(*np.random.default_rng(0).random((2, 300_001)), np.complex64)
    assert_matches(xt.sum(make(values)), wide(values).sum().astype(np.complex64))


def plain_product(a, b):
    with quiet():
        real, imag = a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real
    return combine(real, imag, a.dtype)


@each_complex
def test_elementwise_products_round_as_the_plain_formula(dtype):
    for length in [*range(1, 36), 1001]:
        a, b = (sample((length,), dtype, seed=seed) for seed in (0, 1))
        for layout in ("contiguous", "misaligned", "reversed"):
            assert_matches(make(a, layout) * make(b, layout), plain_product(a, b), length)
        assert_matches(make(a) * make(b[0]), plain_product(a, b[0]))
        for target in (0, 1):
            memory = [make(np.append(values, dtype.type(77))) for values in (a, b)]
            xt.multiply(memory[0][:-1], memory[1][:-1], out=memory[target][:-1])
            assert_matches(memory[target], np.append(plain_product(a, b), dtype.type(77)))


@each_complex
def test_elementwise_products_of_special_values(dtype):
    parts = special_values(real_dtype(dtype))
    values = combine(parts[:, None], parts, dtype).ravel()
    a, b = values[:, None], values[::5]
    assert_matches(make(a) * make(b), plain_product(a, b))


@each_complex
def test_complex_inner_products_of_every_length(dtype):
    for length in [*range(40), 2047, 2049, 4096, 4097, 100_003]:
        a, b = whole((length,), dtype), whole((length,), dtype, 1)
        for layout in ("contiguous", "misaligned", "reversed"):
            check_product(a, b, (layout, "contiguous"))
            actual = xt.vecdot(make(a), make(b, layout))
            assert_matches(actual, Near(np.vdot(wide(a), wide(b)), dtype), length)


@each_complex
@pytest.mark.parametrize("name", PRODUCTS)
def test_complex_matrix_products(name, dtype):
    left, right = PRODUCTS[name]
    a, b = whole(left, dtype), whole(right, dtype, 1)
    for layout in LAYOUTS:
        check_product(a, b, (layout, "contiguous"))
        check_product(a, b, ("padded", layout))
    check_product(np.broadcast_to(a[..., :1], left), b, ("broadcast", "contiguous"))
    check_product(a, np.broadcast_to(b[:1], right), ("contiguous", "broadcast"))


@pytest.mark.parametrize(
    "shapes",
    [((7283, 3, 2), (7283, 2, 3)), ((1, 3, 1, 50, 2), (13, 2, 110)), ((66_001, 1, 2), (2,))],
)
def test_long_complex_stacks_go_in_pieces(shapes):
    with threads(3):
        check_product(whole(shapes[0], np.complex64), whole(shapes[1], np.complex64, 1))


def test_complex_products_of_mixed_dtypes():
    a = whole((41,), np.complex64)
    for b in (whole((41,), np.complex128, 1), whole((41,), np.complex128, 1).real):
        for x, y in [(a, b), (b, a)]:
            assert_matches(make(x) @ make(y), Near(wide(x) @ wide(y), np.complex128))
            assert_matches(xt.vecdot(make(x), make(y)), Near(np.vdot(x, y), np.complex128))


def test_a_long_inner_product_of_complex64_is_accurate_on_any_threads():
    a, b = combine(*np.random.default_rng(0).random((2, 2, 500_001)), np.complex64)
    results = []
    for count in (1, 3):
        with threads(count):
            results.append(read(xt.vecdot(make(a), make(b))))
    assert_matches(results[0], Near(np.vdot(wide(a), wide(b)), np.complex64, ulps=4))
    assert_matches(results[1], results[0])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_real_matrices_that_lie_as_complex_vectors_do(dtype):
    for depth in [*range(1, 40), 4097, 70_001]:
        a, b = np.random.default_rng(depth).integers(-4, 5, (2, 3, depth, 2)).astype(dtype)
        assert_matches(make(a).mT @ make(b), Near(wide(a).mT @ wide(b), dtype), depth)
        assert_matches(make(a[0]).T @ make(b[0]), Near(wide(a[0]).T @ wide(b[0]), dtype), depth)


def gram_operand(shape, dtype):
    rng = np.random.default_rng(0)
    if dtype.kind == "b":  # sparse enough for about half of the result to be false
        return rng.random(shape) < 0.8 / shape[-1] ** 0.5
    return rng.integers(0 if dtype.kind == "u" else -3, 4, shape).astype(dtype)


def gram(values):
    exact = wide(values) @ wide(values).mT
    return (exact if is_floating(values.dtype) else exact.astype(np.int64)).astype(values.dtype)


@pytest.mark.parametrize("dtype", REAL, ids=str)
def test_a_matrix_by_its_own_transpose(dtype):
    for shape in [(127, 32), (128, 32), (131, 33), (301, 45), (129, 1100)]:
        values = gram_operand(shape, dtype)
        expected = gram(values)
        for count, layout in itertools.product([1, 2, 5], ["contiguous", "transposed"]):
            # Or a reused block would hold the right result already.
            values, expected = np.roll(values, 1, 0), np.roll(expected, 1, (0, 1))
            with threads(count):
                x = make(values, layout)
                assert_matches(x @ x.T, Near(expected, dtype), f"{shape}, {layout}, {count}")


@pytest.mark.skipif(
    len(xt._native.instruction_sets()[1]) == 1,
    reason="a build without the x86 loops multiplies in NumPy's BLAS, whose two products differ",
)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", [(131, 67), (523, 35), (133, 2051)])
def test_the_spared_half_has_the_bits_of_the_product_with_a_copy(shape, dtype):
    values = sample(shape, dtype, "tame")
    values[5, 7], values[-2, 3] = np.inf, np.nan
    for layout in ("contiguous", "transposed", "reversed", "stepped"):
        x = make(values, layout)
        expected = read(x @ make(values, layout).T)
        for count in (1, 4):
            with threads(count):
                assert_matches(x @ x.T, expected, f"{layout}, {count} threads")


def test_products_that_only_look_symmetric():
    values = gram_operand((2, 140, 140), np.dtype("float64"))
    cases = [
        lambda x: x[0] @ x[0],
        lambda x: x[0].T @ x[0].T,
        lambda x: x[0] @ x[0, :130].T,
        lambda x: x[0, 1:] @ x[0, :-1].T,
        lambda x: x[0, :, :70] @ x[0, :, ::2].T,
        lambda x: x @ x.mT,
        lambda x: x[:1] @ x[:1].mT,
        lambda x: x @ x[0].T,
        lambda x: x[0].reshape(2, 70, 140) @ x[0].T,
    ]
    for number, case in enumerate(cases):
        assert_matches(case(make(values)), Near(case(values), values.dtype), number)
