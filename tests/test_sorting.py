"""Sorting, searching and sets."""

import numpy as np
import pytest
from arrays import (
    BOOL,
    DTYPES,
    HALVES,
    INTEGERS,
    REAL,
    Near,
    assert_matches,
    make,
    promoted,
    sample,
    wide,
)
from records import Operand, Record, call, compare, each

import xtensor as xt


def _plain(x):
    return wide(x) if x.dtype in HALVES else x


def _mixed(d, dtypes=DTYPES, shape=None, min_dims=0):
    return d.array(dtypes, shape, d.choice(["ties", "wild"]), min_dims)


def _sort_arguments(d):
    x = _mixed(d, min_dims=1)
    return call(x, axis=d.choice([d.axis(x.ndim), -1, 0, None]), descending=d.flag())


def _argsort(x, axis=-1, descending=False):
    if axis is None:
        x, axis = x.ravel(), 0
    if not descending:
        return np.argsort(_plain(x), axis, stable=True)
    return x.shape[axis] - 1 - np.flip(_argsort(np.flip(x, axis), axis), axis)


def _sort(x, axis=-1, descending=False):
    return np.take_along_axis(x, _argsort(x, axis, descending), axis)


def _unstable_arguments(d):
    return call(_mixed(d, REAL, min_dims=1), descending=d.flag(), stable=False)


def _top_k_arguments(d):
    x = _mixed(d, REAL, min_dims=1)
    axis = d.axis(x.ndim)
    k = min(x.shape[axis], d.choice([1, 3, 0, 40, 10**6]))
    return call(x, k, axis=axis, mode=d.choice(["largest", "smallest"]))


def _top_k(x, k, axis=-1, mode="largest"):
    order = _argsort(x, axis, mode == "largest")
    nan_last = np.argsort(np.take_along_axis(x != x, order, axis), axis, stable=True)
    order = np.take(np.take_along_axis(order, nan_last, axis), np.arange(k), axis)
    return np.take_along_axis(x, order, axis), order


def _searchsorted_arguments(d):
    x = _mixed(d, shape=(d.choice([5, 0, 1, 2, 16, 17, 1000]),))
    values = _mixed(d, d.choice([[x.dtype], DTYPES]))
    side = d.choice(["left", "right"])
    if d.flag():
        return call(x, values, side=side, sorter=d.laid_out(_argsort(x.values)))
    return call(d.laid_out(_sort(x.values)), values, side=side)


def _searchsorted(x, values, **options):
    dtype = promoted(x, values)
    return np.searchsorted(_plain(x.astype(dtype)), _plain(values.astype(dtype)), **options)


def _unique_all(x):
    """Each NaN is a value of its own, and of the two zeros the first stands for both."""
    elements = x.ravel()
    order = _argsort(elements)
    starts = np.ones(x.size, bool)
    starts[1:] = elements[order[1:]] != elements[order[:-1]]
    inverse = np.empty(x.size, int)
    inverse[order] = np.cumsum(starts) - 1
    counts = np.bincount(inverse, minlength=0)
    assert len(counts) == len(np.unique(_plain(x), equal_nan=False))
    return elements[order[starts]], order[starts], inverse.reshape(x.shape), counts


def _isin_arguments(d):
    x = _mixed(d)
    candidates = _mixed(d, d.choice([[x.dtype], DTYPES]), d.choice([d.small_shape(), (70,)]))
    return call(x, d.choice([candidates, candidates, 1, 2.5, -1, 1000]), invert=d.flag())


def _isin(x, candidates, invert):
    if np.isscalar(candidates):
        return (x == candidates) != invert
    return (_plain(x)[..., None] == _plain(candidates).ravel()).any(axis=-1) != invert


def _unique(d):
    return call(_mixed(d))


RECORDS = [
    Record("argsort", _sort_arguments, _argsort),
    Record("sort", _sort_arguments, _sort),
    Record(
        "sort",
        _unstable_arguments,
        lambda x, descending, stable: Near(_sort(x, -1, descending), x.dtype),
    ),
    Record("top_k", _top_k_arguments, _top_k),
    Record("searchsorted", _searchsorted_arguments, _searchsorted),
    Record("nonzero", lambda d: call(_mixed(d, min_dims=1)), lambda x: np.nonzero(x != 0)),
    Record("unique_all", _unique, _unique_all),
    Record("unique_counts", _unique, lambda x: _unique_all(x)[::3]),
    Record("unique_inverse", _unique, lambda x: _unique_all(x)[::2]),
    Record("unique_values", _unique, lambda x: _unique_all(x)[0]),
    Record("isin", _isin_arguments, _isin),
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
        compare(xt.argsort, _argsort, call(x, descending=descending))
        compare(xt.top_k, _top_k, call(x, 20, mode="largest" if descending else "smallest"))


@pytest.mark.parametrize("dtype", REAL, ids=str)
@pytest.mark.parametrize("descending", [False, True])
def test_every_dtype_sorts_stably(dtype, descending):
    x = Operand(np.stack([sample((300,), dtype, kind, 3) for kind in ("ties", "wild")]))
    compare(xt.sort, _sort, call(x, descending=descending))
    compare(xt.argsort, _argsort, call(x, descending=descending))
    compare(xt.top_k, _top_k, call(x, 290, mode="largest" if descending else "smallest"))


@pytest.mark.parametrize("dtype", REAL[:4], ids=str)
def test_an_unstable_sort_keeps_every_negative_zero(dtype):
    values = np.random.default_rng(0).choice([0.0, -0.0, 1.0], 500).astype(dtype)
    result = xt.sort(make(values), stable=False)
    assert int(xt.sum(xt.signbit(result))) == np.signbit(values).sum()


def test_top_k_puts_nan_last_and_the_earlier_of_equals_first():
    x = make([np.nan, 2, 5, 2, 5])
    assert xt.top_k(x, 5).indices.tolist() == [2, 4, 1, 3, 0]
    assert xt.top_k(x, 5, mode="smallest").indices.tolist() == [1, 3, 2, 4, 0]
    assert xt.top_k(x, 2).values.tolist() == [5, 5]


def test_results_have_the_standards_field_names():
    x = make([1])
    assert xt.unique_all(x)._fields == ("values", "indices", "inverse_indices", "counts")
    assert xt.unique_counts(x)._fields == ("values", "counts")
    assert xt.unique_inverse(x)._fields == ("values", "inverse_indices")


@pytest.mark.parametrize("dtype", [*INTEGERS, BOOL], ids=str)
@pytest.mark.parametrize("value", [-1, 0, 1, 0.5, 1000, 2**63, 2**70, -(2**70), np.nan])
def test_searching_for_a_python_scalar(value, dtype):
    x = make(np.array([0, 1, 1], dtype))
    assert int(xt.searchsorted(x, value)) == sum(not item >= value for item in (0, 1, 1))
    assert bool(xt.isin(value, x)) == (value in (0, 1))


def test_isin_tells_large_integers_of_either_sign_apart():
    signed = make([-1, 2**53 + 1, 2**63 - 1])
    unsigned = make(np.array([2**64 - 1, 2**53, 2**63 - 1], np.uint64))
    assert xt.isin(signed, unsigned).tolist() == [False, False, True]
    assert xt.isin(unsigned, signed).tolist() == [False, False, True]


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
