"""New arrays from shapes and numbers."""

import numpy as np
import pytest
from arrays import COMPLEX, DTYPES, FLOATS, INTEGERS, Near, assert_matches, make
from records import Record, call, each

import xtensor as xt


def _dtype(d):
    return d.maybe(d.choice(DTYPES))


def _like(d, *args):
    return call(d.array(), *args, dtype=_dtype(d))


def _full_arguments(d):
    shape = d.shape()
    row = d.array(FLOATS + INTEGERS, d.partner(shape), "signs")
    return call(
        shape, d.choice([True, 7, 2.5, -0.0, np.float32(3), np.int8(4), row]), dtype=_dtype(d)
    )


def _verify_empty(result, prototype, dtype):
    expected = (np.empty_like if isinstance(prototype, np.ndarray) else np.empty)(prototype, dtype)
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)


def _arange_arguments(d):
    count = d.choice([5, 0, 1, 2, 17, 100, -3])
    if d.flag():
        step = d.choice([1, -1])
        start = d.integer(0, 20) + max(-count * step, 0)  # so that every dtype holds the values
        return call(start, start + count * step, step, dtype=d.maybe(d.choice(DTYPES[:8])))
    start, step = d.choice([0, -3, 0.1, 1e6]), d.choice([1, 3, -2, 0.1, -0.25, 1e-3])
    stop = start + d.choice([count, 40_000]) * step + d.choice([0, 1])
    return call(start, stop, step, dtype=d.maybe(d.choice(FLOATS[:2] + COMPLEX)))


def _arange(start, stop, step, dtype):
    """NumPy's length, but not its values, which repeat the rounding of the first step."""
    model = np.arange(start, stop, step)
    dtype = model.dtype if dtype is None else dtype
    return Near(start + np.arange(len(model)) * step, dtype, 1, abs(start))


def _linspace_arguments(d):
    ends = [d.choice([0, 1, -7, 2.5, 100, 1e-3, 3 - 2j]) for _ in range(2)]
    dtypes = COMPLEX if complex in map(type, ends) else FLOATS + COMPLEX + INTEGERS[:4]
    num = d.choice([5, 0, 1, 2, 50, 99, 40_000])
    return call(*ends, num, dtype=d.maybe(d.choice(dtypes)), endpoint=d.flag())


def _linspace(start, stop, num, dtype, endpoint):
    values = np.linspace(start, stop, num, endpoint=endpoint)
    if dtype is not None and dtype.kind == "i":
        return np.linspace(start, stop, num, dtype=dtype, endpoint=endpoint)
    return Near(values, values.dtype if dtype is None else dtype, 2, abs(start))


def _eye_arguments(d):
    size = d.choice([3, 0, 1, 70]), d.choice([None, 0, 2, 5, 65])
    return call(*size, k=d.integer(-6, 6), dtype=d.choice(DTYPES))


def _meshgrid_arguments(d):
    vectors = [d.array(shape=(n,)) for n in d.small_shape()]
    return call(*vectors, indexing=d.choice(["xy", "ij"]))


def _triangle(d):
    return call(d.array(min_dims=2), k=d.choice([0, 1, -1, 2, -3, 100, -100]))


def _logspace_arguments(d):
    options = {
        "base": d.choice([10.0, 2, 0.5]),
        "endpoint": d.flag(),
        "dtype": d.choice([None, "f4"]),
    }
    return call(d.choice([0, -3.5]), d.choice([2, 7.25]), d.integer(0, 60), **options)


def _logspace(*args, dtype, **options):
    return Near(np.logspace(*args, **options), np.dtype(dtype), 64)


RECORDS = [
    Record("empty", lambda d: call(d.small_shape(), dtype=_dtype(d)), verify=_verify_empty),
    Record("zeros", lambda d: call(d.shape(), dtype=_dtype(d))),
    Record("ones", lambda d: call(d.shape(), dtype=_dtype(d))),
    Record("full", _full_arguments),
    Record(
        "empty_like",
        lambda d: call(d.array(shape=d.small_shape()), dtype=_dtype(d)),
        verify=_verify_empty,
    ),
    Record("zeros_like", _like),
    Record("ones_like", _like),
    Record("full_like", lambda d: _like(d, d.choice([True, 7, 2.5]))),
    Record("arange", _arange_arguments, _arange),
    Record("linspace", _linspace_arguments, _linspace),
    Record("eye", _eye_arguments),
    Record("meshgrid", _meshgrid_arguments),
    Record("tril", _triangle),
    Record("triu", _triangle),
    Record(
        "asarray",
        lambda d: call(d.array(kind="signs"), dtype=d.choice([None, *COMPLEX]), copy=True),
    ),
    Record("logspace", _logspace_arguments, _logspace),
]


@each(RECORDS)
def test_matches_the_reference(record, data):
    record.check(data)


@pytest.mark.parametrize(
    ("args", "dtype"),
    [
        ((5,), None),
        ((2.5,), None),
        ((True,), None),
        ((2,), bool),
        ((np.int8(2), np.int8(7)), np.int64),
        ((2**62, 2**62 + 5), None),
        ((2**63 - 3, 2**63 - 1), None),
        ((2**64 - 4, 2**64 - 1), np.uint64),
        ((-(2**63), 2**63 - 1, 2**62), None),
        ((250, 0, -50), np.uint8),
        ((-128, 128, 255), np.int8),
        ((0.0, 5.0), np.int32),
        ((0, 1, np.inf), None),
        ((0, -1, np.inf), None),
        ((0, 1e-300, 1e300), None),
        ((-0.0, 2), None),
    ],
    ids=str,
)
def test_arange_at_the_edges(args, dtype):
    assert_matches(xt.arange(*args, dtype=dtype), np.arange(*args, dtype=dtype))


def test_arange_and_linspace_take_0d_arrays():
    assert_matches(xt.arange(make(1), make(4)), np.arange(1, 4))
    assert_matches(xt.linspace(make(0.0), make(1.0), make(3)), np.linspace(0, 1, 3))


def test_linspace_dtypes():
    assert_matches(xt.linspace(np.float32(0), 1, 3), np.linspace(np.float32(0), 1, 3))
    assert_matches(xt.linspace(0, 1, 3, dtype=xt.bool), np.array([False, True, True]))
    with xt.defaults(dtype=xt.float32):
        assert xt.linspace(0, 1, 3).dtype == xt.float32
        assert xt.linspace(0, 1j, 3).dtype == xt.complex64


def test_linspace_at_extreme_magnitudes():
    top = np.finfo(float).max
    assert_matches(xt.linspace(-top, top, 3), np.array([-top, 0, top]))
    assert_matches(xt.linspace(0, 1e-323, 9), np.linspace(0, 1e-323, 9))


def test_zeros_are_zero_in_memory_that_was_used_before():
    for size in (10, 5000, 300_000):
        xt.ones(size)
        assert_matches(xt.zeros(size), np.zeros(size))
