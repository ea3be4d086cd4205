"""The scatter family against NumPy's `ufunc.at`, `put_along_axis` and `bincount`."""

import numpy as np
import pytest
from arrays import (
    DTYPES,
    FLOATS,
    HALVES,
    INTEGERS,
    LAYOUTS,
    Near,
    assert_matches,
    is_floating,
    make,
    read,
    sample,
    threads,
    wide,
)
from records import Record, call, compare, each

import xtensor as xt
from xtensor import _native

UFUNCS = {"sum": np.add, "mean": np.add, "prod": np.multiply, "min": np.minimum, "max": np.maximum}


def _positions(d, extent, shape):
    dtype = d.choice(INTEGERS)
    limit = min(extent, 127)
    return d.laid_out(
        d.rng().integers(-limit if dtype.kind == "i" else 0, limit, shape).astype(dtype)
    )


def _lines(d, dtypes=DTYPES, kind="tame"):
    """An array that is not empty, an axis, and positions along it for each line."""
    shape = d.choice([(5,), (300,), (3, 4), (4, 70), (70, 2), (2, 3, 4), (3, 1, 20)])
    x, axis = d.array(dtypes, shape, kind, writable=True), d.axis(len(shape))
    extents = [d.choice([n, n, 1]) for n in shape]
    extents[axis] = d.choice([4, 1, 0, 9])
    sent = list(shape)
    sent[axis] = extents[axis]
    values = d.array([x.dtype], d.partner(tuple(sent)), kind)
    return x, _positions(d, shape[axis], extents), values, axis


def _widest(x):
    return wide(x) if is_floating(x.dtype) else x.copy()


def _scatter_reduce(x, indices, values, reduce, axis, include_self):
    key = list(np.indices(x.shape, sparse=True))
    key[axis] = indices.astype(int)
    *key, values = np.broadcast_arrays(*key, values)
    key, counts = tuple(key), np.zeros(x.shape, int)
    result = wide(x) if reduce == "mean" else _widest(x)
    np.add.at(counts, key, 1)
    if not include_self:
        result[key] = {"sum": 0, "mean": 0, "prod": 1}.get(reduce, values)
    UFUNCS[reduce].at(result, key, values.astype(result.dtype))
    if reduce == "mean":
        result /= np.maximum(counts + include_self, 1)
    dtype = x.dtype if is_floating(x.dtype) else result.dtype
    summed = reduce in ("sum", "mean")
    return Near(result, dtype, 8 * (summed or reduce == "prod"), 4 * summed)


def _scatter_reduce_arguments(d):
    reduce = d.choice(list(UFUNCS))
    extreme = reduce in ("min", "max") and d.flag()
    x, indices, values, axis = _lines(d, FLOATS, "ties") if extreme else _lines(d)
    return call(x, indices, values, reduce, axis=axis, include_self=d.flag())


def _index_add(x, indices, values, axis, alpha):
    result = _widest(x)
    key = (slice(None),) * (axis % x.ndim) + (indices.astype(int),)
    np.add.at(result, key, np.broadcast_to(_widest(values) * alpha, result[key].shape))
    return Near(result, x.dtype, 8, 8)


def _index_add_arguments(d):
    x, _, _, axis = _lines(d)
    indices = _positions(d, x.shape[axis], d.choice([(6,), (), (0,), (2, 3)]))
    values = d.array(
        [x.dtype], d.partner(np.take(x.values, indices.astype(int), axis).shape), "tame"
    )
    return call(x, indices, values, axis=axis, alpha=True if x.dtype == bool else d.choice([1, 2]))


def _bincount_arguments(d):
    shape = (d.choice([5, 1, 700, 40_000]),)
    x = d.laid_out(d.rng().integers(0, 100, shape).astype(d.choice([*INTEGERS, np.dtype(bool)])))
    return call(x, d.maybe(d.array(DTYPES[:-2], shape, "signs")), d.choice([0, 3, 120]))


RECORDS = [
    Record("scatter_reduce", _scatter_reduce_arguments, _scatter_reduce),
    Record("index_add", _index_add_arguments, _index_add),
    Record(
        "bincount",
        _bincount_arguments,
        lambda x, w, n: np.bincount(x.astype(int), w if w is None else wide(w), n),
    ),
]


@each(RECORDS)
def test_matches_the_reference(record, data):
    record.check(data)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("reduce", UFUNCS)
def test_every_reduction_in_every_dtype(reduce, dtype):
    x, values = sample((2, 5), dtype, "tame"), sample((2, 9), dtype, "tame", 1)
    indices = np.array([[0, 0, 0, 2, -1, 4, 2, 0, 3]])
    for include_self in True, False:
        arguments = call(x, indices, values, reduce, axis=1, include_self=include_self)
        compare(xt.scatter_reduce, _scatter_reduce, arguments)


@pytest.mark.parametrize("reduce", ["sum", "prod", "mean", "min", "max"])
def test_scatter_reduce_agrees_with_pytorch(reduce):
    torch = pytest.importorskip("torch", reason="needs the peers extra")
    x, values, indices = (
        sample((4, 3), float, "tame"),
        sample((5, 3), float, "tame"),
        np.arange(15).reshape(5, 3) % 2,
    )
    name = f"a{reduce}" if reduce in ("min", "max") else reduce
    for own in True, False:
        expected = torch.scatter_reduce(
            torch.tensor(x), 0, torch.tensor(indices), torch.tensor(values), name, include_self=own
        )
        found = xt.scatter_reduce(x, indices, values, reduce, axis=0, include_self=own)
        assert_matches(found, Near(expected.numpy(), x.dtype, 4, 1))


@pytest.mark.usefixtures("on_the_cpu")
@pytest.mark.parametrize("shape", [(3000, 64), (150, 1100), (200_000,)], ids=str)
def test_the_cpu_adds_in_order_on_any_number_of_threads(shape):
    values = sample(shape, np.float32, "tame")
    indices = np.random.default_rng(0).integers(-37, 37, shape[0])
    expected = np.zeros((37, *shape[1:]), np.float32)
    np.add.at(expected, indices, values)
    for count, layout in (1, "contiguous"), (3, "misaligned"), (4, "transposed"):
        with threads(count):
            found = xt.index_add(np.zeros_like(expected), indices, make(values, layout))
            assert_matches(found, expected)
            with pytest.raises(IndexError, match="index 37 is out of bounds"):
                xt.index_add(expected, np.append(indices[1:], 37), values)


@pytest.mark.usefixtures("on_the_cpu")
@pytest.mark.parametrize("rows", [(130, 1), (130, 600)], ids=str)
def test_several_arrays_of_positions_keep_the_order_too(rows):
    rng, values = np.random.default_rng(0), sample((2, 130, 600), np.float32, "tame")
    key = rng.integers(-5, 5, rows), rng.integers(-9, 9, (130, 600))
    expected = np.zeros((2, 5, 9), np.float32)
    np.add.at(expected, (slice(None), *key), values)
    for count in 1, 4:
        with threads(count):
            found = _native.accumulate(np.zeros_like(expected), values, *key, axis=1, op="sum")
        assert_matches(found, expected)


@pytest.mark.parametrize("dtype", ["float32", "int8", "complex64", "complex128"])
def test_many_values_for_one_place_all_count(dtype):
    values = np.resize(np.array([1, -1, -1], dtype), 601)
    for op in "sum", "prod", "min", "max":
        found = xt.scatter_reduce(make(values[:2]), make(np.zeros(601, int)), make(values), op)
        expected = [UFUNCS[op].reduce(np.append(values, values[0]), dtype=dtype), -1]
        assert_matches(found, Near(np.array(expected, dtype), np.dtype(dtype)))


@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_half_types_are_rounded_once(dtype):
    x, indices = xt.zeros(1, dtype=dtype), xt.zeros(4096, dtype=xt.int64)
    assert xt.index_add(x, indices, 1).tolist() == [4096]
    assert xt.scatter_reduce(x, indices, 64, "mean", include_self=False).tolist() == [64]


@pytest.mark.covers("put_along_axis")
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("axis", [0, -1, 1, None])
def test_put_along_axis(layout, axis):
    expected = sample((3, 4, 5), np.float32)
    shape = [1, 4, 5] if axis is not None else [7]
    shape[axis or 0] = 7
    limit = expected.size if axis is None else 3
    indices = np.random.default_rng(0).integers(-limit, limit, shape)
    x = make(expected, layout)
    for values in sample(shape, np.float64, "tame"), 2, [3.5]:
        assert xt.put_along_axis(x, indices, values, axis) is None
        np.put_along_axis(expected, indices, values, axis)
        assert_matches(x, expected)


def test_bincount_of_nothing_and_of_complex_weights():
    assert_matches(xt.bincount([], minlength=2), np.zeros(2, int))
    assert_matches(xt.bincount(xt.zeros(0, dtype=xt.uint8)), np.zeros(0, int))
    assert_matches(xt.bincount([1, 1], [1j, 2]), np.array([0, 2 + 1j]))


BAD = [
    (lambda x: xt.put_along_axis(x, [[0, 3]], 1), IndexError, "index 3 is out of bounds"),
    (lambda x: xt.put_along_axis(x.T, [0, 6], 1, None), IndexError, "out of bounds"),
    (lambda x: xt.put_along_axis(x, [0], 1), ValueError, "differ in length"),
    (lambda x: xt.put_along_axis(x, [[0]] * 3, 1), IndexError, "cannot be broadcast"),
    (lambda x: xt.put_along_axis(x, [[0]], [1, 2]), ValueError, "cannot broadcast"),
    (lambda x: xt.put_along_axis(read(x), [[0]], 1), TypeError, "not a ndarray"),
    (lambda x: xt.put_along_axis(xt.broadcast_to(x[0], (2, 3)), [[0]], 1), ValueError, "read-only"),
    (lambda x: xt.index_add(x, [0, -3], 1), IndexError, "index -3 is out of bounds"),
    (lambda x: xt.index_add(x, np.array([2**64 - 1], np.uint64), 1), IndexError, "out of bounds"),
    (lambda x: xt.index_add(x[:0], [0], 1), IndexError, "out of bounds"),
    (lambda x: xt.index_add(x, [0.0], 1), IndexError, "must be integers"),
    (lambda x: xt.index_add(x, [0], 0.5), TypeError, "do not fit"),
    (lambda x: xt.index_add(x, [0], 1, alpha=0.5), TypeError, "do not fit"),
    (lambda x: xt.index_add(x, [0], [300]), OverflowError, "300"),
    (lambda x: xt.index_add(x, [0], [1, 2]), ValueError, "cannot broadcast"),
    (lambda x: xt.index_add(x, [0], 1, axis=2), np.exceptions.AxisError, "index_add"),
    (lambda x: xt.scatter_reduce(x, [[3]], 1, "mean"), IndexError, "out of bounds"),
    (lambda x: xt.scatter_reduce(x, [[0]], 1, "amax"), ValueError, "reduce must be"),
    (lambda x: xt.bincount(x), ValueError, "needs a vector"),
    (lambda x: xt.bincount([1, -1]), ValueError, "negative integer -1"),
    (lambda x: xt.bincount([1.0]), TypeError, "counts integers"),
    (lambda x: xt.bincount([1], minlength=-1), ValueError, "minlength"),
    (lambda x: xt.bincount([1], [1, 2]), ValueError, "weights have shape"),
    (lambda x: xt.bincount([2**62]), ValueError, "too big"),
]


@pytest.mark.parametrize(("use", "error", "message"), BAD)
def test_bad_arguments_change_nothing(use, error, message):
    values = np.arange(6, dtype=np.int8).reshape(2, 3) + 5
    x = make(values)
    with pytest.raises(error, match=message):
        use(x)
    assert_matches(x, values)
