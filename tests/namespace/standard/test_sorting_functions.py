"""Sorts and top-k."""

import numpy as np
import pytest
from arrays import REAL, Near, assert_matches, make, sample
from ordering import draw_mixed, stable_argsort, stable_sort
from records import Operand, Record, call, compare, each

import xtensor as xt


def _sort_arguments(d):
    x = draw_mixed(d, min_dims=1)
    return call(x, axis=d.choice([d.axis(x.ndim), -1, 0, None]), descending=d.flag())


def _unstable_arguments(d):
    return call(draw_mixed(d, REAL, min_dims=1), descending=d.flag(), stable=False)


def _top_k_arguments(d):
    x = draw_mixed(d, REAL, min_dims=1)
    axis = d.axis(x.ndim)
    k = min(x.shape[axis], d.choice([1, 3, 0, 40, 10**6]))
    return call(x, k, axis=axis, mode=d.choice(["largest", "smallest"]))


def _top_k(x, k, axis=-1, mode="largest"):
    order = stable_argsort(x, axis, mode == "largest")
    nan_last = np.argsort(np.take_along_axis(x != x, order, axis), axis, stable=True)
    order = np.take(np.take_along_axis(order, nan_last, axis), np.arange(k), axis)
    return np.take_along_axis(x, order, axis), order


RECORDS = [
    Record("argsort", _sort_arguments, stable_argsort),
    Record("sort", _sort_arguments, stable_sort),
    Record(
        "sort",
        _unstable_arguments,
        lambda x, descending, stable: Near(stable_sort(x, -1, descending), x.dtype),
    ),
    Record("top_k", _top_k_arguments, _top_k),
]


@each(RECORDS)
def test_matches_the_reference(record, data):
    record.check(data)


def _distributions(size):
    rng = np.random.default_rng(size)
    yield np.arange(size)
    yield np.arange(size, 0, -1, dtype=np.float32)
    yield np.zeros(size)
    yield rng.integers(0, 2**64, size, np.uint64)
    # Clusters within clusters, which take a radix sort through all its levels.
    yield (1 << rng.integers(0, 63, size)) + rng.integers(0, 3, size)
    yield np.where(rng.random(size) < 0.01, 1e300, 1 + rng.integers(0, 99, size) * 2.0**-52)
    yield sample((size,), np.float32, "ties")
    yield sample((size,), np.int8)


@pytest.mark.parametrize("size", [24, 25, 2047, 2049, 16385, 70_001])
def test_order_is_stable_for_awkward_distributions(size):
    for i, values in enumerate(_distributions(size)):
        x, descending = Operand(values), (i + size) % 2 == 1
        compare(xt.argsort, stable_argsort, call(x, descending=descending))
        compare(xt.top_k, _top_k, call(x, 20, mode="largest" if descending else "smallest"))


@pytest.mark.parametrize("dtype", REAL, ids=str)
@pytest.mark.parametrize("descending", [False, True])
def test_every_dtype_sorts_stably(dtype, descending):
    x = Operand(np.stack([sample((300,), dtype, kind, 3) for kind in ("ties", "wild")]))
    compare(xt.sort, stable_sort, call(x, descending=descending))
    compare(xt.argsort, stable_argsort, call(x, descending=descending))
    compare(xt.top_k, _top_k, call(x, 290, mode="largest" if descending else "smallest"))


@pytest.mark.parametrize("dtype", REAL[:4], ids=str)
def test_an_unstable_sort_keeps_every_negative_zero(dtype):
    values = np.random.default_rng(0).choice([0.0, -0.0, 1.0], 500).astype(dtype)
    result = xt.sort(make(values), stable=False)
    assert int(xt.sum(xt.signbit(result))) == np.signbit(values).sum()


@pytest.mark.parametrize("ordered", [True, False])
def test_top_k_picks_the_same_elements_sorted_or_not(ordered):
    values, indices = xt.top_k(make([3, 9, 1, 7, 8]), 3, sorted=ordered)
    pairs = list(zip(values.tolist(), indices.tolist(), strict=True))
    assert (pairs if ordered else sorted(pairs, reverse=True)) == [(9, 1), (8, 4), (7, 3)]


def test_top_k_puts_nan_last_and_the_earlier_of_equals_first():
    x = make([np.nan, 2, 5, 2, 5])
    assert xt.top_k(x, 5).indices.tolist() == [2, 4, 1, 3, 0]
    assert xt.top_k(x, 5, mode="smallest").indices.tolist() == [1, 3, 2, 4, 0]
    assert xt.top_k(x, 2).values.tolist() == [5, 5]


@pytest.mark.parametrize("dtype", ["float32", "float64", "int8", "uint64", "bool"])
@pytest.mark.parametrize("kind", ["tame", "wild", "ties"])
def test_top_k_of_lines_long_enough_for_a_threshold(kind, dtype):
    for seed, (k, length) in enumerate([(1, 128), (10, 1027), (40, 3001), (300, 5000)]):
        values = sample((3, length), dtype, kind, seed)
        ranks = np.unique(values, return_inverse=True)[1].reshape(values.shape)
        for mode, keys in ("smallest", ranks), ("largest", np.where(values != values, 1, -ranks)):
            expected = np.argsort(keys, kind="stable")[:, :k]
            assert_matches(xt.top_k(make(values), k, mode=mode).indices, expected)


@pytest.mark.real_gpu
@pytest.mark.parametrize("decimals", [0, 9])
def test_top_k_of_a_line_that_is_read_in_blocks(decimals):
    rng = np.random.default_rng(0)
    values = rng.normal(size=2**20 + 77).round(decimals)
    values[rng.integers(values.size, size=9)] = np.nan
    for mode, keys in ("smallest", values), ("largest", -values):
        expected = np.argsort(keys, kind="stable")[:40]
        assert_matches(xt.top_k(make(values), 40, mode=mode).indices, expected)
