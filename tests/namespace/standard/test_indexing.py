"""Subscripts, basic and advanced, for reading and for assignment."""

import operator

import numpy as np
import pytest
from arrays import BOOL, DTYPES, INTEGERS, LAYOUTS, REAL, assert_matches, make, quiet, sample
from hypothesis import given, note, settings
from hypothesis import strategies as st
from records import Draw, Operand, Record, call, compare, each, for_numpy, for_xtensor, outcome

import xtensor as xt

thorough = settings(max_examples=10 * settings().max_examples)


def _positions(d, extent, shape):
    dtype = d.choice([t for t in INTEGERS if np.iinfo(t).max >= extent])
    low = -extent if dtype.kind == "i" else 0
    return d.laid_out(d.rng().integers(low, max(extent, 1), shape).astype(dtype))


def _slice(d, extent):
    start, stop = (d.maybe(d.integer(-extent - 2, extent + 2)) for _ in range(2))
    return slice(start, stop, d.choice([None, -1, 2, -3, 2**70]))


def _key(d, shape, advanced):
    forms = ["all", "slice", "integer", "new"]
    forms += ["positions", "positions", "mask", "bool"] if advanced else []
    block = d.choice([d.small_shape(0, 2), (70,)])
    items, axis, ellipsis = [], 0, d.integer(0, 2 * len(shape) + 1)
    while axis < len(shape) and len(items) < 8:
        extent, form = shape[axis], d.choice(forms)
        if len(items) == ellipsis:
            items.append(...)
            axis = d.integer(axis, len(shape))
            continue
        width = 1
        if form == "integer" and extent:
            item = d.choice([int, int, np.int64])(d.axis(extent))
        elif form == "positions":
            item = _positions(d, extent, d.partner(block))
        elif form == "mask":
            width = d.integer(1, len(shape) - axis)
            item = d.array([BOOL], shape[axis : axis + width])
        elif form in ("new", "bool"):
            width, item = 0, None if form == "new" else d.choice([True, False, np.True_])
        else:
            item = slice(None) if form == "all" else _slice(d, extent)
        if isinstance(item, Operand) and 0 < item.size < 100:
            item = d.choice([item, item, item.values, item.tolist()])
        items.append(item)
        axis += width
    if all(item is not ... for item in items) and d.flag():
        items = items[: d.integer(0, len(items))]
    return items[0] if len(items) == 1 and d.flag() else tuple(items)


def _take_arguments(d):
    x = d.array(min_dims=1)
    axis = d.maybe(d.axis(x.ndim))
    extent = x.size if axis is None else x.shape[axis]
    shape = d.shape() if x.size < 30 else d.small_shape(0, 2)
    return call(x, _positions(d, extent, shape if extent else (0,)), axis=axis)


def _take_along_axis_arguments(d):
    x = d.array(min_dims=1)
    axis = d.axis(x.ndim)
    shape = [d.choice([n, n, 1]) for n in x.shape]
    shape[axis] = d.choice([x.shape[axis], 3, 1, 0]) if x.shape[axis] else 0
    return call(x, _positions(d, x.shape[axis], shape), axis=axis)


RECORDS = [
    Record("take", _take_arguments, lambda x, at, axis: np.take(x, at.astype(int), axis)),
    Record("take_along_axis", _take_along_axis_arguments),
]


@each(RECORDS)
def test_matches_the_reference(record, data):
    record.check(data)


@thorough
@given(data=st.data())
def test_basic_keys_give_views_but_an_element_is_a_copy(data):
    d = Draw(data)
    x = d.array()
    key = _key(d, x.shape, False)
    compare(
        operator.getitem, operator.getitem, call(x, key), view=isinstance(x.values[key], np.ndarray)
    )


@thorough
@given(data=st.data())
def test_advanced_keys(data):
    d = Draw(data)
    x = d.array()
    key = _key(d, x.shape, True)
    note((x, key))
    result = outcome(operator.getitem, x.values, for_numpy(key))
    view = isinstance(result, np.ndarray) and np.may_share_memory(result, x.values)
    compare(operator.getitem, operator.getitem, call(x, key), view=view)


@thorough
@pytest.mark.parametrize("advanced", [False, True])
@given(data=st.data())
def test_assignment(advanced, data):
    d = Draw(data)
    target = d.array(writable=True)
    key = _key(d, target.shape, advanced)
    x, expected = for_xtensor(target), target.values.copy()
    selected = outcome(operator.getitem, expected, for_numpy(key))
    shape = () if isinstance(selected, type) else d.partner(selected.shape)
    value = d.array(d.choice([[x.dtype], REAL[4:]]), shape, "tame")
    if 0 < value.size < 100:
        value = d.choice([value, value, value.values, value.astype(x.dtype).tolist(), 1, 2.5, True])
    note((target, key, value))
    if isinstance(selected, type):
        with pytest.raises(selected):
            x[for_xtensor(key)] = for_xtensor(value)
    else:
        x[for_xtensor(key)] = for_xtensor(value)
        # Where a position is repeated, the last value in row-major order stays.
        places = np.arange(expected.size).reshape(expected.shape)[for_numpy(key)]
        with quiet():
            values = np.broadcast_to(np.asarray(for_numpy(value), x.dtype), places.shape)
        expected.reshape(-1)[places.ravel()] = values.ravel()
    assert_matches(x, expected)


KEYS = [
    np.s_[[0, 1], :, [1, 2]],
    np.s_[:, [0, 1], [1, 2]],
    np.s_[0, :, [1, 2]],
    np.s_[:, 0, [1, 2]],
    np.s_[:, [0], ..., [1, 2]],
    np.s_[:, [0], None, [1, 2]],
    np.s_[None, [[0], [1]], [0, 2]],
    np.s_[..., [True, False, True, False]],
    np.s_[[True, False], :, [3]],
    np.s_[:, True, :, [1]],
    np.s_[True, False],
    np.s_[1, 2, 3, True],
    np.s_[[]],
    np.s_[[[]], 0],
    np.s_[(0, 1), (2, 0)],
    np.s_[range(2), ::-1],
    np.s_[np.array(1), :, np.array(2)],
    np.s_[np.array(1), np.array(0), np.array(2)],
    np.s_[np.array(True)],
    np.s_[[np.array(1), 0]],
    np.s_[[True, 1]],
    np.s_[np.int8(1) : np.uint64(5)],
    np.s_[-(2**70) : 2**70],
    np.s_[()],
]


@pytest.mark.parametrize("key", KEYS, ids=str)
def test_keys_with_rules_of_their_own(key):
    expected = np.arange(24).reshape(2, 3, 4)
    x = make(expected)
    assert_matches(x[key], expected[key])
    x[key] += 100
    expected[key] += 100
    assert_matches(x, expected)


@pytest.mark.parametrize(
    "key", [(), ..., None, True, False, np.array(True), (..., True, None)], ids=str
)
def test_keys_of_a_0d_array(key):
    expected = np.array(5.0)
    x = make(expected)
    assert_matches(x[key], expected[key])
    x[key] = expected[key] = 2
    assert_matches(x, expected)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("size", [7, 64, 65, 1000, 70_001])
def test_masks_of_every_density(size, dtype):
    values = sample((size,), dtype)
    for layout, density in zip(LAYOUTS, [0.5, 0, 1, 0.02, 0.98], strict=False):
        mask = np.random.default_rng(0).random(size) < density
        x, expected = make(values, layout), values.copy()
        assert_matches(x[make(mask)], values[mask])
        x[make(mask)] = make(values[mask][::-1])
        x[make(~mask)] = 1
        expected[mask], expected[~mask] = values[mask][::-1], 1
        assert_matches(x, expected)


def test_the_last_of_repeated_positions_stays():
    positions = np.random.default_rng(0).integers(0, 50, 200_000)
    x, expected = xt.zeros(50, dtype=xt.int64), np.zeros(50, int)
    x[make(positions)] = xt.arange(200_000)
    np.maximum.at(expected, positions, np.arange(200_000))
    assert_matches(x, expected)


@pytest.mark.parametrize("key", [np.s_[0], np.s_[[0]], np.s_[0, :], np.s_[[True, False]]], ids=str)
def test_a_value_may_have_extra_leading_ones(key):
    x = xt.zeros((2, 3))
    x[key] = make([[[[1, 2, 3]]]])
    assert_matches(x, np.array([[1.0, 2, 3], [0, 0, 0]]))


def test_take_reads_bools_as_0_and_1():
    assert_matches(xt.take(make([5, 6, 7]), make([True, False])), np.array([6, 5]))


@pytest.mark.parametrize("dtype", [f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)])
def test_positions_of_every_integer_dtype(dtype):
    values = np.arange(600.0).reshape(300, 2)
    positions = np.array([3, 127, -100 if dtype[0] == "i" else 200, 0], dtype)
    x, i = make(values), make(positions, "stepped")
    assert_matches(x[:, 0][i], values[positions, 0])
    assert_matches(x[i, i % 2], values[positions, positions % 2])
    assert_matches(xt.index_add(xt.zeros(300), i, x[i, 1])[i], values[positions, 1])
    x[i] = values[positions] = -1
    assert_matches(x, values)


@pytest.mark.parametrize("dtype", ["int64", "int32"])
@pytest.mark.parametrize("step", [1, -2])
def test_positions_spread_wider_than_the_cache(dtype, step):
    data = np.arange(3 << 20, dtype="float64")
    a, x = data[::step], xt.asarray(data, copy=True)[::step]
    positions = np.random.default_rng(0).integers(-a.size, a.size, 2001).astype(dtype)
    assert x[xt.asarray(positions)].tolist() == a[positions].tolist()
    a[positions] = x[xt.asarray(positions)] = -1.0
    assert np.array_equal(np.asarray(x.to_device("cpu")), a)
    for outside in a.size, -a.size - 1, np.iinfo(dtype).max, np.iinfo(dtype).min:
        positions[-1] = outside
        with pytest.raises(IndexError, match=f"index {outside} is out of bounds"):
            x[xt.asarray(positions)]
