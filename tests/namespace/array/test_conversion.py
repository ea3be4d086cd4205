"""`asarray` on data as people hold it, and NumPy's ways into an Array."""

import array
import ctypes
import enum
import hashlib
from fractions import Fraction

import numpy as np
import pytest

import xtensor as xt

pytestmark = pytest.mark.usefixtures("on_the_cpu")

VALUES = np.arange(12.0).reshape(3, 4)


def misaligned(values):
    return np.frombuffer(bytearray(1) + values.tobytes(), values.dtype, offset=1).reshape(
        values.shape
    )


def in_records(values):
    records = np.zeros(values.shape, "i1,f8")
    records["f1"] = values
    return records["f1"]


class HasArray:
    def __array__(self, dtype=None, copy=None):
        return VALUES


FORMS = {
    "fortran": np.asfortranarray(VALUES),
    "reversed": VALUES[::-1, ::-1].copy()[::-1, ::-1],
    "big-endian": VALUES.astype(">f8"),
    "misaligned": misaligned(VALUES),
    "record field": in_records(VALUES),
    "nothing masked": np.ma.array(VALUES),
    "lists": VALUES.tolist(),
    "tuples of scalars": tuple(map(tuple, VALUES)),
    "list of big-endian rows": [VALUES.astype(">f8")[i] for i in range(3)],
    "list of ndarrays": list(VALUES),
    "list of arrays": list(xt.asarray(VALUES)),
    "lists of 0-d arrays": [list(row) for row in xt.asarray(VALUES)],
    "arrays after a list": [VALUES[0].tolist(), *xt.asarray(VALUES[1:])],
    "memoryview": memoryview(VALUES),
    "ctypes": np.ctypeslib.as_ctypes(VALUES),
    "__array__": HasArray(),
}


@pytest.mark.parametrize("data", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_result(data):
    x = xt.asarray(data)
    assert (x.dtype, x.tolist()) == (xt.float64, VALUES.tolist())
    assert xt.sum(data, axis=0).tolist() == VALUES.sum(0).tolist()
    assert (xt.exp(x) @ x.T).tolist() == (xt.exp(VALUES) @ VALUES.T).tolist()
    assert xt.asarray(data, dtype=xt.int8).tolist() == VALUES.tolist()


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        (True, "bool"),
        (3, "int64"),
        (2**63, "uint64"),
        (0.5, "float64"),
        (1j, "complex128"),
        ([], "float64"),
        ([True, 2], "int64"),
        (range(3), "int64"),
        (np.float16(1), "float16"),
        (np.longlong(1), "int64"),
        (enum.IntEnum("Level", "low").low, "int64"),
        (b"ab", "uint8"),
        (array.array("f", [1, 2]), "float32"),
    ],
)
def test_inferred_dtypes(data, dtype):
    assert xt.asarray(data).dtype == dtype


@pytest.mark.parametrize(
    "source", [np.zeros(3), array.array("i", [0] * 3), bytearray(3), (ctypes.c_int16 * 3)()]
)
def test_buffers_are_shared_unless_a_copy_is_asked_for(source):
    xt.asarray(source, copy=True)[0] = 1
    xt.asarray(source)[1] = 2
    xt.asarray(source, copy=False)[2] = 3
    assert list(source) == [0, 2, 3]


def test_a_buffer_cannot_be_resized_under_an_array():
    source = bytearray(4)
    x = xt.asarray(source)
    with pytest.raises(BufferError):
        source.extend(bytes(10_000))
    assert x.tolist() == [0] * 4


def test_a_memory_mapped_file(tmp_path):
    np.save(tmp_path / "values.npy", VALUES)
    x = xt.asarray(np.load(tmp_path / "values.npy", mmap_mode="r"))
    assert x.tolist() == VALUES.tolist()
    with pytest.raises(ValueError, match="read-only"):
        x[0] = 1


def test_bools_that_hold_other_bytes():
    mask = xt.asarray(np.tile(np.array([0, 1, 2, 128], np.uint8), 50).view(bool))
    assert xt.sum(mask).item() == xt.nonzero(mask)[0].size == 150
    assert xt.sum(xt.astype(mask, xt.float32)).item() == xt.cumulative_sum(mask)[-1].item() == 150
    assert (~mask).tolist() == [True, False, False, False] * 50
    assert xt.all(mask[1:-1][:2] == mask[2:][:2]) and xt.argmax(mask).item() == 1
    assert xt.unique_counts(mask).counts.tolist() == [50, 150]


@pytest.mark.parametrize(
    ("data", "options"),
    [
        ([1], {}),
        (1.0, {}),
        (VALUES.astype(">f8"), {}),
        (VALUES, {"dtype": xt.float32}),
        (xt.ones(2), {"dtype": xt.float32}),
    ],
)
def test_copy_false_refuses_what_needs_a_copy(data, options):
    with pytest.raises(ValueError, match="copy=False"):
        xt.asarray(data, copy=False, **options)


def nested_in_itself():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("data", "options", "error", "cause"),
    [
        ([[1, 2], [3]], {}, ValueError, "inhomogeneous"),
        ([xt.ones(2), xt.ones(3)], {}, ValueError, r"\(2,\), \(3,\)"),
        (nested_in_itself(), {}, ValueError, "contains itself"),
        ("text", {}, TypeError, "str"),
        (None, {}, TypeError, "NoneType"),
        ({1, 2}, {}, TypeError, "set"),
        ([1, None], {}, TypeError, "object"),
        (np.array(["2020"], "M8[D]"), {}, TypeError, "M8"),
        (np.zeros(2, "i4,i4"), {}, TypeError, "not supported"),
        (np.ma.array([1, 2], mask=[0, 1]), {}, TypeError, "mask"),
        ([np.ma.array([1, 2], mask=[0, 1])], {}, TypeError, "mask"),
        ([None, 1], {"dtype": xt.float64}, TypeError, "object"),
        ([2**70, "3"], {"dtype": xt.float64}, TypeError, "object"),
        (2**64, {}, OverflowError, "out of bounds"),
        (300, {"dtype": xt.uint8}, OverflowError, "300"),
        ([1, -1], {"dtype": xt.uint8}, OverflowError, "-1"),
        (1j, {"dtype": xt.float64}, TypeError, "complex"),
        ([np.ones(2) * 1j], {"dtype": xt.float64}, TypeError, "complex"),
        (["1.5"], {"dtype": xt.float64}, TypeError, "U3"),
        ([1], {"device": "tpu"}, ValueError, "tpu"),
    ],
)
def test_what_cannot_be_an_array(data, options, error, cause):
    with pytest.raises(error, match=cause):
        xt.asarray(data, **options)


@pytest.mark.parametrize("dtype", [*xt.__array_namespace_info__().dtypes(), "float16", "bfloat16"])
def test_numpy_shares_an_arrays_memory(dtype):
    x = xt.zeros((3, 4), dtype=dtype)[::-1, ::2]
    shared = np.asarray(x)
    assert (shared.dtype, shared.strides, shared.ctypes.data) == (x.dtype, x.strides, x.data_ptr)
    assert xt.asarray(shared).data_ptr == x.data_ptr
    assert not np.shares_memory(np.array(x), shared)
    assert not np.asarray(xt.broadcast_to(x, (2, 3, 2))).flags.writeable


def test_the_buffer_protocol():
    x = xt.reshape(xt.arange(6, dtype=xt.int16), (2, 3))
    view = memoryview(x.T)
    assert (view.format, view.shape, view.strides) == ("h", (3, 2), (2, 6))
    view[2, 1] = 50
    assert x[1, 2].item() == 50
    assert hashlib.sha1(x).digest() == hashlib.sha1(np.asarray(x).tobytes()).digest()
    with pytest.raises(BufferError, match="contiguous"):
        hashlib.sha1(x.T)
    with pytest.raises(BufferError, match="bfloat16"):
        memoryview(xt.zeros(1, dtype=xt.bfloat16))


def test_numpy_on_the_left_stays_in_xtensor():
    x = xt.asarray(VALUES, dtype=xt.float32)
    for result, expected in [
        (np.float64(2) * x, 2 * VALUES),
        (VALUES - x, 0 * VALUES),
        (VALUES.T @ x, VALUES.T @ VALUES),
        (x <= VALUES, VALUES >= VALUES),
        (np.maximum(x, VALUES[1]), np.maximum(VALUES, VALUES[1])),
    ]:
        assert type(result) is xt.Array
        assert (result.dtype, result.tolist()) == (expected.dtype, expected.tolist())


def test_other_ufunc_calls_run_in_numpy_on_the_same_memory():
    x, target = xt.asarray(VALUES, copy=True), np.ones((3, 4))
    before = target
    target += x
    assert target is before and target.tolist() == (VALUES + 1).tolist()
    assert np.add.reduce(x, 1).tolist() == VALUES.sum(1).tolist()
    assert np.add(x, 1, out=x, where=x > 9) is x
    assert x[2].tolist() == [8, 9, 11, 12]


def test_one_big_endian_array_in_a_list():
    assert xt.asarray([np.arange(3).astype(">i4")]).tolist() == [[0, 1, 2]]


def test_numbers_of_any_class_convert_to_a_given_dtype():
    assert xt.asarray([2**70, Fraction(1, 2)], dtype=xt.float32).tolist() == [2**70, 0.5]


def test_ufunc_at_honours_read_only():
    with pytest.raises(ValueError, match="read-only"):
        np.add.at(xt.asarray(b"ab"), [0], 1)
