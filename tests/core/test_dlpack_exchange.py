"""DLPack's C exchange API, called as a consumer in C would call it."""

import ctypes
import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from capsules import AllocationError, ExchangeApi, Producer, delete, read_tensor

import xtensor as xt
from xtensor import _native

pytestmark = pytest.mark.usefixtures("on_the_cpu")

API = ExchangeApi(xt.Array)
EXPORTS = {"managed": lambda x: delete(API.export(x)), "borrowed": API.borrow}
every_export = pytest.mark.parametrize("export", EXPORTS.values(), ids=EXPORTS)
VIEWS = {
    "whole": (lambda x: x, [3, 1]),
    "reversed": (lambda x: x[::-1, ::2], [-3, 2]),
    "transposed": (lambda x: x.T, [1, 3]),
    "empty": (lambda x: x[:0], [3, 1]),
    "0-d": (lambda x: x[1, 2], []),
    "8-d": (lambda x: xt.as_strided(x, (1,) * 7 + (6,), (24,) * 7 + (4,)), [6] * 7 + [1]),
}


def test_the_table_is_of_version_1_3_and_has_no_older_one():
    assert (tuple(API.table.version), API.table.previous) == ((1, 3), None)
    assert API.stream((1, 0)) is None


@pytest.mark.parametrize(("view", "strides"), VIEWS.values(), ids=VIEWS)
def test_exported_and_borrowed_fields(view, strides):
    x = view(xt.zeros((2, 3), dtype=xt.int32))
    expected = {
        "data": x.data_ptr if x.size else 0,
        "device": (1, 0),
        "dtype": (0, 32, 1),
        "shape": list(x.shape),
        "strides": strides,
    }
    managed = API.export(x)
    assert read_tensor(managed.tensor) == read_tensor(API.borrow(x)) == expected
    assert (tuple(managed.version), managed.flags) == ((1, 3), 0)
    assert managed.tensor.strides
    delete(managed)


def test_a_round_trip_shares_memory_and_frees_it_after_the_last_user():
    source = np.arange(4.0)
    alive = weakref.ref(source)
    x = API.adopt(API.export(xt.asarray(source)[::-1]))
    x[0] = 9
    assert type(x) is xt.Array and source[3] == 9
    del source
    assert alive() is not None
    del x
    assert alive() is None


def test_read_only_is_passed_on_where_it_can_be_said_and_else_refused():
    x = xt.asarray(b"abc")
    with pytest.raises(ValueError, match="read-only"):
        API.adopt(API.export(x))[0] = 1
    with pytest.raises(BufferError, match="read-only"):
        API.borrow(x)


@every_export
def test_what_cannot_be_exported(export):
    with pytest.raises(BufferError, match=r"byte strides \(9,\)"):
        export(xt.asarray(np.ones(4, dtype="i1,f8")["f1"]))
    with pytest.raises(TypeError, match="ndarray"):
        export(np.ones(1))


@every_export
def test_watchers_are_told_of_each_export_and_the_memory_is_shared_while_it_lasts(export):
    x, told = xt.ones(3), []

    def watcher(array):
        told.append(array.shape)

    _native.watch(x, watcher)
    view = x[1:]
    export(view), export(view)
    # A managed tensor has been deleted by now, but nothing tells when a loan ends.
    assert told == [(2,), (2,)] and _native.is_shared(x) == (export is EXPORTS["borrowed"])
    managed = API.export(view)
    assert _native.is_shared(x)
    delete(managed)


@every_export
def test_a_layer_can_refuse_an_export(export):
    def refuse(layer, primitive, *args):
        raise RuntimeError(f"no {primitive.name}")

    x = xt.ones(3)
    view = x[1:]
    _native.Layer(1, {_native.export: refuse}).set(x, True)
    with pytest.raises(RuntimeError, match="no export"):
        export(view)
    assert not _native.is_shared(x)


def test_memory_that_a_layer_substitutes_can_be_owned_but_not_borrowed():
    x = xt.ones(2)
    _native.Layer(1, {_native.export: lambda _, primitive, x: xt.full(2, 5.0)}).set(x, True)
    assert API.adopt(API.export(x)).tolist() == [5, 5]
    with pytest.raises(BufferError, match="other memory"):
        API.borrow(x)


def test_many_loans_are_valid_at_once():
    memory = xt.zeros(1000)
    views = [memory[::step] for step in range(1, 500)]
    loans = [API.borrow(view) for view in views + views]
    gc.collect()
    assert [loan.strides[0] for loan in loans] == 2 * list(range(1, 500))


def test_a_loan_keeps_nothing_after_its_array_has_died():
    def count_references():
        return sum(type(item) is weakref.ref for item in gc.get_objects())

    source = np.ones(1)
    alive, before = weakref.ref(source), count_references()
    arrays = [xt.asarray(source) for _ in range(1000)]
    for x in arrays:
        API.borrow(x)
    del x, arrays, source
    assert alive() is None and count_references() <= before


def test_a_loan_follows_an_array_to_other_contents():
    x = xt.ones((2, 3))
    API.borrow(x)
    _native.swap_contents(x, xt.ones(5, dtype=xt.int8))
    fields = read_tensor(API.borrow(x))
    assert (fields["data"], fields["shape"], fields["strides"]) == (x.data_ptr, [5], [1])


def test_an_import_calls_the_deleter_once():
    memory = np.frombuffer(bytearray(3) + np.arange(3.0).tobytes(), np.uint8)
    producer = Producer(memory, shape=(3,), strides=(1,), byte_offset=3)
    x = API.adopt(producer.managed)
    assert (x.tolist(), _native.is_shared(x), producer.deletions) == ([0, 1, 2], True, 0)
    del x
    assert producer.deletions == 1


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"shape": (-1,)}, "negative"),
        ({"dtype": (2, 32, 4)}, "4 lanes"),
        ({"device": (8, 0)}, "type 8"),
        ({"major": 2}, "version 2"),
        ({"memory": None}, "address"),
    ],
)
def test_a_refused_import_stays_with_the_caller(fields, cause):
    producer = Producer(**{"memory": np.ones(4), "shape": (1,), **fields})
    with pytest.raises(BufferError, match=cause):
        API.adopt(producer.managed)
    assert producer.deletions == 0


@pytest.mark.parametrize(("shape", "strides"), [((2, 3), [3, 1]), ((), []), ((0, 3), [3, 1])])
def test_an_allocation_is_dense_and_writable(shape, strides):
    managed = API.allocate(shape, dtype=(4, 16, 1))
    fields = read_tensor(managed.tensor)
    assert (fields["strides"], tuple(managed.version), managed.flags) == (strides, (1, 3), 0)
    assert (fields["data"] == 0) == (0 in shape)
    x = API.adopt(managed)
    x[...] = 2
    assert (x.shape, x.dtype, x.data_ptr) == (shape, xt.bfloat16, fields["data"])


def test_threads_allocate_without_the_gil():
    def fill(value):
        managed = API.allocate((1000,), dtype=(1, 8, 1))
        ctypes.memset(managed.tensor.data, value, 1000)
        return managed

    with ThreadPoolExecutor(4) as pool:
        arrays = [API.adopt(managed) for managed in pool.map(fill, range(200))]
    assert [set(x.tolist()) for x in arrays] == [{value} for value in range(200)]


@pytest.mark.parametrize(
    ("prototype", "kind", "cause"),
    [
        ({"shape": (-1,)}, "ValueError", "negative"),
        ({"shape": (2**40, 2**40)}, "ValueError", "too big"),
        ({"shape": (2**58,)}, "MemoryError", "alloc"),
        ({"ndim": 65}, "BufferError", "65 dimensions"),
        ({"dtype": (2, 128, 1)}, "BufferError", "128 bits"),
        ({"device": (8, 0)}, "BufferError", "type 8"),
        ({"device": (3, 0)}, "BufferError", "type 3"),
    ],
)
def test_the_allocator_reports_to_its_callback_and_not_to_python(prototype, kind, cause):
    with pytest.raises(AllocationError, match=cause) as caught:
        API.allocate(**{"shape": (1,), **prototype})
    assert caught.value.args[0] == kind


def test_an_unknown_device_has_no_stream():
    with pytest.raises(BufferError, match="type 8"):
        API.stream((8, 0))
