"""Sorts by ranking and by counting, and searches for values that come in order."""

import numpy as np
import pytest
from arrays import LAYOUTS, REAL, assert_matches, make, read, sample, threads
from ordering import comparable, stable_argsort, stable_sort

import xtensor as xt

pytestmark = pytest.mark.usefixtures("on_the_cpu")

# Around each instruction set's lanes and longest ranked line, and the most that the kernel sorts.
LENGTHS = [*range(12), 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 257, 1024, 1025]


def check_sorts(values, layout="contiguous", axis=-1):
    x = make(values, layout)
    for descending in (False, True):
        context = f"{values.shape}, {layout}, {axis=}, {descending=}"
        order = stable_argsort(values, axis, descending)
        assert_matches(xt.argsort(x, axis=axis, descending=descending), order, context)
        ordered = np.take_along_axis(values, order, axis)
        assert_matches(xt.sort(x, axis=axis, descending=descending), ordered, context)


@pytest.mark.parametrize("dtype", REAL, ids=str)
def test_short_lines_of_every_length(dtype):
    for length in LENGTHS:
        for kind in ("ties", "wild"):
            check_sorts(sample((length,), dtype, kind, seed=length))


@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "float32", "uint64"])
def test_lines_along_each_axis_of_each_layout(dtype):
    for layout in LAYOUTS:
        for shape in [(3, 9, 37), (7, 131)]:
            for axis in range(len(shape)):
                check_sorts(sample(shape, dtype, "ties"), layout, axis)


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_the_least_and_greatest_keys_are_not_taken_for_padding(dtype):
    ends = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
    for length in LENGTHS:
        check_sorts(np.random.default_rng(length).choice(ends, length))


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8"])
def test_bytes_are_counted_in_parts(dtype, count):
    rng = np.random.default_rng(0)
    with threads(count):
        for shape in [(2**16,), (2**16 + 1,), (2, 140_001), (900, 5)]:
            values = rng.integers(0, 2 if dtype == "bool" else 256, shape).astype(dtype)
            check_sorts(values, "reversed" if len(shape) > 1 else "contiguous")
        check_sorts(np.ones(70_000, dtype))


def test_bytes_in_the_most_parts():
    values = np.random.default_rng(0).integers(-128, 128, 2**20 + 77, np.int8)
    with threads(3):
        assert_matches(xt.argsort(make(values)), stable_argsort(values))


@pytest.mark.parametrize("length", [5, 32, 128, 129, 3000])
def test_bools_of_any_byte_sort_by_their_truth(length):
    raw = np.random.default_rng(0).choice(np.array([0, 0, 1, 2, 128, 255], np.uint8), length)
    x = xt.asarray(raw.view(bool))
    for descending in (False, True):
        assert_matches(
            xt.argsort(x, descending=descending), stable_argsort(raw != 0, -1, descending)
        )
        truths = read(xt.sort(x, descending=descending)).view(np.uint8) != 0
        assert_matches(truths, stable_sort(raw != 0, -1, descending))


def check_search(ordered, values, layout="contiguous"):
    for side in ("left", "right"):
        found = xt.searchsorted(make(ordered, layout), make(values, layout), side=side)
        assert_matches(found, np.searchsorted(comparable(ordered), comparable(values), side), side)


@pytest.mark.parametrize("dtype", REAL, ids=str)
def test_searches_for_values_in_order(dtype):
    for length, count in [(31, 100), (33, 500), (300, 301), (300, 5000), (2000, 1000)]:
        for kind in ("ties", "wild"):
            ordered = stable_sort(sample((length,), dtype, kind))
            values = stable_sort(sample((count,), dtype, kind, seed=1))
            check_search(ordered, values)
            check_search(ordered, ordered, "reversed")


def test_searches_at_every_distance_from_the_last_batch():
    """Sixteen values are sought at once, among the 32 places from where the last one went."""
    ordered = np.arange(0, 200, 2)
    for last in (0, 1, 2, 20, 134, 135, 136, 137, 138, 199):
        ends = [(last + low, last + high) for low in (-3, -1, 0, 1) for high in range(58, 69)]
        batches = [[np.full(16, last), np.linspace(*end, 16).astype(int)] for end in ends]
        check_search(ordered, np.ravel(batches))


def test_searches_for_values_that_are_nearly_in_order():
    rng = np.random.default_rng(0)
    values = np.arange(20_001) / 10
    values[rng.integers(0, values.size, 300)] = rng.uniform(-5, 2005, 300)
    with threads(3):
        check_search(np.arange(2000.0), values)
        check_search(np.arange(2000.0), values[::-1])
