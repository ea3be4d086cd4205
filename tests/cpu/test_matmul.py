"""The CPU matrix product: every strategy, tile edge and block edge, against NumPy in float64."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import xtensor as xt

pytestmark = pytest.mark.usefixtures("on_the_cpu")

FLOATS = ["float32", "float64"]
EXACT = ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]

# (m, k, n). Each ends in ragged tiles, and most span several blocks or tasks.
SHAPES = {
    "tiny": (3, 3, 3),
    "tiny and tall": (30001, 4, 4),
    "one tile": (5, 9, 7),
    "blocked": (101, 530, 277),
    "tall": (2501, 3, 17),
    "wide": (13, 5, 4500),
    "outer product": (150, 1, 310),
    "small result and long k": (19, 9001, 21),
    "dot": (1, 100003, 1),
    "matrix by vector": (67, 4200, 1),
    "vector by matrix": (1, 600, 301),
    "short rows by vector": (9001, 7, 1),
    "few rows": (15, 530, 203),
    "few rows by long rows": (3, 41, 4200),
    "few columns": (203, 300, 7),
}


def embedded(x, shape, index):
    """`x` as a view into a larger array, whose other items would spoil any result they reached."""
    view = np.full(shape, np.nan if x.dtype.kind == "f" else 1, x.dtype)[index]
    view[...] = x
    return view


def padded(x):
    *batch, rows, columns = x.shape
    return embedded(x, (*batch, rows + 1, columns + 131), np.s_[..., :rows, 1 : columns + 1])


def gapped(x):
    *batch, rows, columns = x.shape
    return embedded(x, (*batch, 2 * rows, 3 * columns), np.s_[..., ::2, ::3])


def misaligned(x):
    view = np.empty(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    view[...] = x
    return view


def rows_first(x):
    return x


def columns_first(x):
    return x.mT.copy().mT


def flipped(x):
    return np.flip(np.flip(x).copy())


def rows_flipped(x):
    return np.flip(np.flip(x, -2).copy(), -2)


def repeated_row(x):
    return np.broadcast_to(x[..., :1, :], x.shape)


def repeated_column(x):
    return np.broadcast_to(x[..., :1], x.shape)


ORDERS = list(itertools.product([rows_first, columns_first], repeat=2))
ODD_LAYOUTS = [padded, gapped, misaligned, flipped, rows_flipped, repeated_row, repeated_column]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(autouse=True)
def several_threads():
    before = xt.get_num_threads()
    xt.set_num_threads(2)
    yield
    xt.set_num_threads(before)


def operands(rng, m, k, n, dtype, a_batch=(), b_batch=()):
    def draw(*shape):
        if dtype == "bool":  # sparse enough for about half of the result to be false
            return rng.random(shape) < 0.8 / k**0.5
        if dtype in FLOATS:  # whole numbers, so that every order of summation is exact
            return rng.integers(-8, 9, shape).astype(dtype)
        limits = np.iinfo(dtype)
        return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)

    return draw(*a_batch, m, k), draw(*b_batch, k, n)


def product(a, b):
    return np.asarray(xt.asarray(a) @ xt.asarray(b))


def check(a, b):
    wide = np.float64 if a.dtype.kind == "f" else a.dtype
    with np.errstate(invalid="ignore"):
        expected = (a.astype(wide, order="C") @ b.astype(wide, order="C")).astype(a.dtype)
    result = product(a, b)
    assert result.dtype == a.dtype
    assert np.array_equal(result, expected, equal_nan=True), (
        f"{a.shape} with strides {a.strides} @ {b.shape} with strides {b.strides}"
    )


@pytest.mark.parametrize("dtype", FLOATS + EXACT)
@pytest.mark.parametrize("shape", SHAPES)
def test_every_strategy_in_both_orders(rng, shape, dtype):
    a, b = operands(rng, *SHAPES[shape], dtype)
    for a_order, b_order in ORDERS:
        check(a_order(a), b_order(b))


@pytest.mark.parametrize("layout", ODD_LAYOUTS)
@pytest.mark.parametrize("shape", SHAPES)
def test_odd_layouts(rng, shape, layout):
    m, k, n = (min(extent, 5001) for extent in SHAPES[shape])
    a, b = operands(rng, m, k, n, "float32")
    check(layout(a), layout(b))
    check(layout(a.mT).mT, b)
    check(a, layout(b.mT).mT)


@pytest.mark.parametrize("dtype", [*FLOATS, "bool", "int16", "int64"])
def test_every_edge_of_an_outer_tile(rng, dtype):
    a, b = operands(rng, 13, 5, 130, dtype)
    for m, n in itertools.product([1, 2, 3, 4, 5, 6, 7, 13], [*range(1, 67), 128, 130]):
        check(a[:m], b[:, :n])


@pytest.mark.parametrize("dtype", [*FLOATS, "bool", "int16", "int64"])
def test_every_edge_of_an_inner_tile(rng, dtype):
    a, b = operands(rng, 9, 400, 9, dtype)
    b = columns_first(b)
    for m, n in itertools.product(range(1, 10), repeat=2):
        check(a[:m], b[:, :n])
    for k, m in itertools.product(range(1, 131), [1, 5]):
        check(a[:m, :k], b[:k, :1])


@pytest.mark.parametrize("dtype", FLOATS + EXACT)
def test_every_tiny_size(rng, dtype):
    for m, k, n in itertools.product([1, 3], range(1, 6), range(1, 6)):
        a, b = operands(rng, m, k, n, dtype, (5,), (5,))
        check(a, b)
        check(columns_first(a), columns_first(b))


@pytest.mark.parametrize("dtype", FLOATS)
def test_depths_around_the_ends_of_blocks(rng, dtype):
    for k in [16, 17, 256, 257, 512, 513, 2048, 2049, 4096, 4097]:
        for m, n in [(1, 1), (5, 2), (2, 140), (49, 140)]:
            check(*operands(rng, m, k, n, dtype))


@pytest.mark.parametrize(
    "shape", [(3, 3, 3), (17, 18, 19), (1, 40, 33), (33, 40, 1), (1, 3000, 1), (4, 2100, 5)]
)
@pytest.mark.parametrize(
    ("a_batch", "b_batch"),
    [((3,), (3,)), ((7, 19), (7, 19)), ((5, 9), ()), ((), (5, 9)), ((5, 1, 3), (4, 1))],
)
def test_batches(rng, shape, a_batch, b_batch):
    a, b = operands(rng, *shape, "float32", a_batch, b_batch)
    for a_order, b_order in ORDERS:
        check(a_order(a), b_order(b))
    check(a[::-1], b[::-1])
    check(np.asfortranarray(a), np.asfortranarray(b))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", SHAPES)
def test_rounding_is_small_and_the_same_for_any_thread_count(rng, shape, dtype):
    m, k, n = SHAPES[shape]
    a, b = rng.standard_normal((m, k), dtype), rng.standard_normal((k, n), dtype)
    expected = a.astype(np.float64) @ b.astype(np.float64)
    bound = 16 * np.finfo(dtype).eps * (np.abs(a) @ np.abs(b))
    for a_order, b_order in ORDERS:
        results = []
        for threads in [1, 2, 7]:
            xt.set_num_threads(threads)
            results.append(product(a_order(a), b_order(b)))
        assert len({result.tobytes() for result in results}) == 1
        assert np.all(np.abs(results[0] - expected) <= bound)


@pytest.mark.parametrize("special", [np.nan, np.inf])
@pytest.mark.parametrize("shape", SHAPES)
def test_nan_and_infinity_reach_only_their_row_or_column(rng, shape, special):
    a, b = operands(rng, *SHAPES[shape], "float32")
    bad_a, bad_b = a.copy(), b.copy()
    bad_a[-1, -1] = bad_b[-1, -1] = special
    a[0, -1] = b[-1, 0] = 0
    for a_order, b_order in ORDERS:
        check(a_order(bad_a), b_order(b))
        check(a_order(a), b_order(bad_b))


@pytest.mark.parametrize("shape", SHAPES)
def test_any_nonzero_byte_is_true(rng, shape):
    a, b = operands(rng, *SHAPES[shape], "bool")
    raw_a, raw_b = (a * np.uint8(2)).view(bool), (b * np.uint8(128)).view(bool)
    assert np.array_equal(product(raw_a, raw_b).view(np.uint8), a @ b)


@pytest.mark.parametrize("side", [1, 2])
def test_long_float32_sums_do_not_stall(side):
    k = 2**25
    ones = np.broadcast_to(np.ones((side, 1), np.float32), (side, k))
    assert np.all(product(ones, ones.mT) == k)


def test_calls_from_several_threads_at_once(rng):
    pairs = [operands(rng, *shape, "float32") for shape in SHAPES.values()]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda pair: check(*pair), pairs * 3))
