"""Products that read float16, bfloat16 and int8 operands as they are stored."""

from itertools import product

import numpy as np
import pytest
from arrays import BFLOAT16, HALVES, LAYOUTS, make, normal, quiet, read, threads

import xtensor as xt

pytestmark = pytest.mark.usefixtures("on_the_cpu")

PAIRS = [
    (BFLOAT16, BFLOAT16),
    ("float16", "float16"),
    ("float32", "int8"),
    ("int8", "float16"),
    (BFLOAT16, "float32"),
    ("float16", BFLOAT16),
]
each_pair = pytest.mark.parametrize("dtypes", PAIRS, ids=str)


def small_integers(shape, seed):
    """Their products are exact in float32, so a result may only be rounded, and only once."""
    return np.random.default_rng(seed).integers(-100, 101, shape).astype(np.float64)


def check(shapes, dtypes, layouts):
    a, b = small_integers(shapes[0], 0) // 16, small_integers(shapes[1], 1)
    x, y = (make(v.astype(d), how) for v, d, how in zip((a, b), dtypes, layouts, strict=True))
    found = read(x @ y)
    assert found.dtype == xt.result_type(x, y)
    expected = np.asarray(a @ b).astype(np.float32).astype(found.dtype)
    assert found.shape == expected.shape
    assert np.array_equal(found, expected), (shapes, layouts)


@each_pair
@pytest.mark.parametrize(
    "shapes",
    [
        ((1031,), (1031,)),
        ((4200,), (4200, 7)),
        ((70, 301), (301,)),
        ((1, 129), (129, 301)),
        ((3, 77), (77, 4203)),
        ((7, 130), (130, 151)),
        ((23, 40), (40, 333)),
        ((101, 531), (531, 277)),
        ((101, 1062), (1062, 277)),
        ((2, 33, 34), (2, 34, 35)),
        ((40, 6000), (6000, 50)),
        ((130, 17), (17, 3)),
        ((5, 20000), (20000, 3)),
        ((3, 1, 9, 40), (2, 40, 50)),
        ((3, 70, 40), (40, 70)),
    ],
    ids=str,
)
def test_each_strategy_in_each_orientation(shapes, dtypes):
    for layouts in product(["contiguous", "transposed"], repeat=2):
        check(shapes, dtypes, layouts)


@each_pair
def test_any_strides(dtypes):
    for layout, rows in product(LAYOUTS, [2, 70]):
        check(((rows, 66), (66, 150)), dtypes, (layout, layout))


@pytest.mark.parametrize("dtypes", PAIRS[:3], ids=str)
def test_every_edge_of_a_tile(dtypes):
    for step, layout in product(range(67), ["contiguous", "transposed"]):
        shapes = (1 + step % 7, 128 + step), (128 + step, 300 + step)
        check(shapes, dtypes, ("contiguous", layout))


@pytest.mark.parametrize(
    "shapes",
    [((700, 16), (16, 900)), ((5, 300, 16), (5, 16, 300)), ((16,), (16, 300_001))],
    ids=str,
)
def test_a_large_result_is_rounded_in_pieces(shapes):
    check(shapes, PAIRS[0], ("contiguous", "contiguous"))


@pytest.mark.parametrize("dtype", [*HALVES, np.dtype("int8")], ids=str)
@pytest.mark.parametrize("rows", [1, 30])
@pytest.mark.parametrize("layout", ["contiguous", "transposed"])
def test_every_value_is_widened_exactly(dtype, rows, layout):
    values = np.arange(2**16).astype(f"uint{8 * dtype.itemsize}").view(dtype)
    places = np.arange(len(values))
    matrix = np.zeros((32, len(values)), dtype)
    matrix[places % 32, places] = values
    found = read(xt.ones((rows, 32), dtype=xt.float32) @ make(matrix, layout))
    with quiet():
        np.testing.assert_array_equal(found[-1], values.astype(np.float32))


@pytest.mark.parametrize("layout", ["contiguous", "transposed"])
@pytest.mark.parametrize("powers", [(-130, 100), (100, -130), (-65, -65), (-56, -56), (127, 1)])
def test_bfloat16_keeps_the_ends_of_its_range(powers, layout):
    """A processor's own instruction for bfloat16 flushes subnormal factors and sums to zero."""
    a, b = np.zeros((2, 300, 400)), np.zeros((2, 400, 70))
    a[-1, -1, -1], b[-1, -1, -1] = np.exp2(powers)
    found = make(a.astype(BFLOAT16), layout) @ make(b.astype(BFLOAT16), layout)
    with quiet():
        assert np.array_equal(read(found), (a @ b).astype(BFLOAT16))


@pytest.mark.parametrize("dtype", HALVES, ids=str)
@pytest.mark.parametrize("layout", ["contiguous", "transposed"])
def test_a_matrix_times_its_transpose_is_rounded_once(dtype, layout):
    a = normal(200, 2048).astype(dtype)
    x, exact = make(a, layout), a.astype(float) @ a.astype(float).T
    half_a_unit = 0.501 * xt.finfo(dtype).eps
    np.testing.assert_allclose(read(x @ x.T).astype(float), exact, half_a_unit, atol=2e-4)


@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_long_sums_do_not_stall_or_overflow_on_the_way(dtype):
    x = xt.full(2**15, 256, dtype=dtype)
    x[2**14 + 1 :] = -256
    assert float(x @ xt.ones_like(x)) == 512


@pytest.mark.parametrize("dtypes", PAIRS[:3], ids=str)
@pytest.mark.parametrize("shape", [(1, 1500, 700), (9, 600, 500), (300, 600, 300)], ids=str)
def test_threads_do_not_change_a_bit(shape, dtypes):
    m, k, n = shape
    for layout in "contiguous", "transposed":
        a = make(normal(m, k).astype(dtypes[0]))
        b = make((20 * normal(k, n, seed=1)).astype(dtypes[1]), layout)
        found = set()
        for count in 1, 3:
            with threads(count):
                found.add(read(a @ b).tobytes())
        assert len(found) == 1


@pytest.mark.parametrize("dtypes", PAIRS[:3], ids=str)
def test_a_weight_is_not_copied(dtypes):
    x, weight = xt.ones((1, 1024), dtype=dtypes[0]), xt.ones((1024, 1024), dtype=dtypes[1])
    read(weight[0])
    xt.empty_cache()
    before = xt.memory_stats().allocated
    read(x @ weight), read(x @ weight.T)
    assert xt.memory_stats().peak - before < weight.nbytes / 4
