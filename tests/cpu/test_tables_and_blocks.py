"""`isin` by a table, long ranges by blocks, and shifts in place.

Only the CPU goes these ways, but every device must give the same results.
"""

import itertools

import numpy as np
import pytest
from arrays import INTEGERS, assert_matches, make, sample

import xtensor as xt

LEAST, MOST = -(2**63), 2**63 - 1
# Around the least count that goes by blocks of 4096, and around a whole number of them.
COUNTS = [2**16, 2**16 + 1, 17 * 4096 - 1, 17 * 4096]


def check_isin(values, candidates, layout="contiguous"):
    known = set(candidates.ravel().tolist())
    found = np.reshape([value in known for value in values.ravel().tolist()], values.shape)
    for invert in (False, True):
        actual = xt.isin(make(values, layout), make(candidates), invert=invert)
        assert_matches(actual, found != invert, f"{values.dtype} in {candidates.dtype}, {invert=}")


@pytest.mark.parametrize("low", [LEAST, LEAST + 1, -20, 0, 2**32 - 20, MOST - 41, MOST - 40])
def test_isin_with_differences_that_wrap(low):
    centres = [LEAST, 0, MOST, low, low + 2**63, low + 2**32]
    values = [(c + i - LEAST) % 2**64 + LEAST for c in centres for i in range(-90, 90)]
    check_isin(np.array(values), np.array([low + i for i in (40, 0, 7, 7, 39)]))
    check_isin(np.array(values), np.array([low]))
    check_isin(np.array(values), np.array([LEAST, low, MOST]))


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_isin_of_mixed_dtypes(dtype):
    for other in INTEGERS:
        ends = [np.iinfo(other).min, np.iinfo(other).max - 9]
        values = np.concatenate([np.arange(-400, 400).astype(dtype), sample((300,), dtype)])
        for low in ends:
            check_isin(values, np.array([low, low + 3, low + 9], other))
    check_isin(values, np.array([np.iinfo(np.int8).min, -1, 127], np.int8))


def test_isin_of_each_shape_and_layout():
    rng = np.random.default_rng(0)
    values, candidates = rng.integers(-900, 900, (2, 37, 31))
    for layout in ("transposed", "reversed", "stepped", "misaligned"):
        check_isin(values, candidates, layout)
    for few in (values[:0], values[0, :1], np.array(candidates[3, 3])):
        check_isin(few, candidates)


@pytest.mark.parametrize("count", COUNTS)
def test_long_ranges_of_integers(count):
    widest = (2**64 - 1) // (count - 1)  # its multiples wrap halfway
    for first, step in [(0, 1), (-5, 3), (7, -2), (LEAST, widest), (MOST, -widest)]:
        steps = range(first, first + count * step, step)
        expected = np.fromiter(steps, np.int64, count)
        assert_matches(xt.arange(steps.start, steps.stop, step), expected, steps)


@pytest.mark.parametrize("count", COUNTS)
def test_long_ranges_of_floats(count):
    places = np.arange(count, dtype=float)
    assert_matches(xt.arange(count, dtype=xt.float64), places)
    assert_matches(xt.arange(1.5, 1.5 - count / 4, -0.25, dtype=xt.float64), 1.5 - places / 4)
    assert_matches(xt.linspace(-1, 2.3, count, dtype=xt.float64), np.linspace(-1, 2.3, count))


@pytest.mark.parametrize("ends", [(LEAST, MOST), (MOST, LEAST), (-3, 1000)])
def test_long_linspaces_of_integers(ends):
    (first, last), count = ends, 2**16 + 5
    expected = np.array([first + i * (last - first) // (count - 1) for i in range(count)])
    assert_matches(xt.linspace(first, last, count, dtype=xt.int64), expected)


def test_a_range_shares_no_memory_with_the_next():
    for count in (4096, 70_000):
        xt.arange(count)[...] = -1
        assert_matches(xt.arange(70_000), np.arange(70_000))


def check_assignment(values, to, source):
    x, expected = make(values), values.copy()
    x[to] = source(x)
    expected[to] = source(values)
    assert_matches(x, expected, f"{values.shape}, {to}")


@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "float64", "complex128"])
def test_shifts_in_place(dtype):
    most = 2**20 // np.dtype(dtype).itemsize  # that are moved without a copy
    pattern = sample((1009,), dtype, "tame")
    for count, by in [*itertools.product([2, 33, 1000], [1, 17]), (most, 1), (most + 1, 1)]:
        values = np.resize(pattern, count + by)
        check_assignment(values, np.s_[by:], lambda x, by=by: x[:-by])
        check_assignment(values, np.s_[:-by], lambda x, by=by: x[by:])


def test_overlaps_of_matrices_that_are_shifts_or_not():
    values = np.arange(36.0).reshape(6, 6)
    for to, source in [
        (np.s_[1:], lambda x: x[:-1]),
        (np.s_[:, 1:], lambda x: x[:, :-1]),
        (np.s_[1:], lambda x: x[2]),
        (np.s_[1:], lambda x: x[2:3]),
        (np.s_[1:], lambda x: x[None, :-1]),
        (np.s_[:], lambda x: x.T),
        (np.s_[:], lambda x: x[::-1]),
        (np.s_[1:], lambda x: x.view(np.int64)[:-1]),
    ]:
        check_assignment(values, to, source)


def test_a_shift_comes_between_the_work_before_and_after_it():
    values = np.arange(5000.0)
    x = make(values) + 1
    before = x * 2
    x[1:] = x[:-1]
    assert_matches(x * 2, np.append(1, values[:-1] + 1) * 2)
    assert_matches(before, (values + 1) * 2)
