"""Faults that other array libraries have shipped, each with its right result."""

import numpy as np
import pytest
from arrays import FLOATS, SIGNED, assert_matches, make, read, sample, threads

import xtensor as xt


def test_adding_the_transpose_in_place():
    a = make([[0, 1], [2, 3]])
    a += a.T
    assert a.tolist() == [[0, 3], [3, 6]]


@pytest.mark.parametrize("dtype", [xt.int64, xt.float32, xt.complex128], ids=str)
def test_multiplying_a_matrix_by_itself_in_place(dtype):
    a = make(np.array([[1, 2], [3, 4]], dtype))
    a @= a
    assert a.tolist() == [[7, 10], [15, 22]]


def test_a_broadcast_refuses_writes():
    x = make([1, 2, 3])
    b = xt.broadcast_to(x, (3, 3))
    with pytest.raises(ValueError, match="read-only"):
        b *= 2
    assert x.tolist() == [1, 2, 3]


@pytest.mark.real_gpu
def test_float32_sums_do_not_stall():
    assert xt.sum(xt.ones((20_000_000, 2), dtype=xt.float32), axis=0).tolist() == [2e7, 2e7]


@pytest.mark.real_gpu
def test_positions_beyond_32_bits():
    x = xt.zeros(2**31 + 1, dtype=xt.int8)
    x[-1] = 1
    assert int(xt.argmax(x)) == 2**31
    assert x[make([2**31, -1, 0])].tolist() == [1, 1, 0]
    assert x[:: 2**31].tolist() == [0, 1]


def test_a_size_that_wraps_is_refused():
    with pytest.raises(ValueError, match="too"):
        xt.ones((2, 2, 5, 5581, 8681, 49477, 384773))


def test_the_maximum_of_no_lines_and_of_empty_lines():
    assert xt.max(xt.zeros((0, 2)), axis=-1).shape == (0,)
    with pytest.raises(ValueError, match="empty"):
        xt.max(xt.zeros((2, 0)), axis=-1)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_nan_is_both_extremes_and_sorts_last(dtype):
    x = make(np.array([3, np.nan, 1, 5], dtype))
    assert int(xt.argmax(x)) == int(xt.argmin(x)) == 1
    result = xt.sort(make(np.array([1, np.nan, 2, 0], dtype)))
    assert_matches(result, np.array([0, 1, 2, np.nan], dtype))


@pytest.mark.parametrize("dtype", SIGNED, ids=str)
@pytest.mark.parametrize("size", [1, 100])
def test_integer_division_never_traps(size, dtype):
    least, zeros = np.full(size, np.iinfo(dtype).min, dtype), np.zeros(size, dtype)
    assert_matches(divmod(make(least), -1), (least, zeros))
    assert_matches(divmod(1, make(zeros)), (zeros, zeros))


def test_floor_division_rounds_down():
    x, y = make(np.array([[-7, 7, 120], [2, -2, -27]], np.int8))
    assert (x // y).tolist() == [-4, -4, -5]


THREADED = {
    "exp": xt.exp,
    "transposed add": lambda x: x.T + xt.reshape(x, x.shape[::-1]),
    "sum": xt.sum,
    "column sums": lambda x: xt.sum(x, axis=0),
    "row sums": lambda x: xt.sum(x, axis=1),
    "prod": lambda x: xt.prod(1 + x / 100),
    "var": lambda x: xt.var(x, axis=0),
    "argmax": lambda x: xt.argmax(xt.round(x)),
    "cumulative_sum": lambda x: xt.cumulative_sum(x, axis=0),
    "argsort": lambda x: xt.argsort(xt.reshape(xt.round(x * 99), -1)),
    "top_k": lambda x: xt.top_k(xt.reshape(xt.round(x), -1), 50),
    "mask": lambda x: x[x > 0],
    "matmul": lambda x: x.T[:40] @ x[:, :40],
    "vecdot": lambda x: xt.vecdot(x, x, axis=0),
}


@pytest.mark.usefixtures("on_the_cpu")
@pytest.mark.parametrize("name", THREADED)
@pytest.mark.parametrize("shape", [(50_001, 3), (390, 401)], ids=str)
def test_results_do_not_depend_on_the_number_of_threads(shape, name):
    for dtype in FLOATS[:2]:
        x = make(sample(shape, dtype, "tame"))
        with threads(1):
            expected = read(THREADED[name](x))
        for count in (2, 5):
            with threads(count):
                assert_matches(THREADED[name](x), expected)
