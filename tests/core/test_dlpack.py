"""DLPack against NumPy and against hand-made capsules."""

import ctypes
import gc
import threading
import weakref

import numpy as np
import pytest
from capsules import Producer, read_capsule

import xtensor as xt

pytestmark = pytest.mark.usefixtures("on_the_cpu")

STANDARD = list(xt.__array_namespace_info__().dtypes())
VIEWS = {
    "whole": lambda a: a,
    "reversed": lambda a: a[::-1, ::-1],
    "stepped": lambda a: a[1::2, ::3],
    "transposed": lambda a: a.T,
    "empty": lambda a: a[:0],
    "0-d": lambda a: a[1, 2, ...],
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
@pytest.mark.parametrize("dtype", [*STANDARD, "float16"])
def test_memory_is_shared_both_ways(dtype, view):
    source = view(np.arange(24).reshape(4, 6).astype(dtype))
    x = xt.from_dlpack(source)
    back = np.from_dlpack(x)
    assert (x.shape, x.dtype, x.tolist()) == (source.shape, source.dtype, source.tolist())
    x[...] = 1
    assert (source == 1).all() and (back == 1).all()
    back[...] = 0
    assert not xt.any(x)


def test_negative_strides_are_shared_as_they_are():
    source = np.arange(4)
    x = xt.from_dlpack(source[::-1])
    assert x.tolist() == [3, 2, 1, 0]
    x[0] = 9
    assert source[3] == 9
    assert read_capsule(x.__dlpack__())["strides"] == [-1]


def test_read_only_is_honoured_and_passed_on():
    source = np.arange(3)
    source.flags.writeable = False
    x = xt.from_dlpack(source)
    for target in x, x[1:]:
        with pytest.raises(ValueError, match="read-only"):
            target[0] = 7
    assert source.tolist() == [0, 1, 2]
    assert not np.from_dlpack(x).flags.writeable
    with pytest.raises(BufferError, match="read-only"):
        x.__dlpack__()
    assert read_capsule(x.__dlpack__(copy=True))["data"] != x.data_ptr
    copied = xt.from_dlpack(source, copy=True)
    copied[0] = 7
    assert source[0] == 0


@pytest.mark.parametrize(
    ("max_version", "name"),
    [
        (None, "dltensor"),
        ((0, 8), "dltensor"),
        ((1, 0), "dltensor_versioned"),
        ((7, 1), "dltensor_versioned"),
    ],
)
def test_exported_fields(max_version, name):
    x = xt.zeros((2, 3), dtype=xt.bfloat16).T
    fields = read_capsule(x.__dlpack__(max_version=max_version))
    assert fields["name"] == name
    assert (fields["data"], fields["shape"], fields["strides"]) == (x.data_ptr, [3, 2], [1, 3])
    assert (fields["dtype"], fields["device"]) == ((4, 16, 1), (1, 0))
    assert fields["deleter"]
    assert fields["version"] == ((1, 3) if name == "dltensor_versioned" else ())


@pytest.mark.parametrize("max_version", [None, (1, 0)])
def test_an_empty_array_is_exported_with_null_data_and_with_strides(max_version):
    fields = read_capsule(xt.ones((2, 3))[:0].__dlpack__(max_version=max_version))
    assert (fields["data"], fields["shape"], fields["strides"]) == (0, [0, 3], [3, 1])


def test_a_producer_is_told_the_newest_version_that_is_understood():
    producer = Producer(np.ones(1), shape=(1,))
    xt.from_dlpack(producer)
    assert producer.options == {"max_version": (1, 3)}


def test_flags():
    def flags(x, **options):
        return read_capsule(x.__dlpack__(max_version=(1, 0), **options))["flags"]

    x = xt.ones(3)
    stretched = xt.broadcast_to(x, (2, 3))
    assert [flags(x), flags(x, copy=False), flags(x, copy=True)] == [0, 0, 2]
    assert [flags(stretched), flags(stretched, copy=True)] == [1, 2]


def test_what_cannot_be_exported():
    x = xt.ones(3)
    with pytest.raises(BufferError, match=r"\(8, 0\)"):
        x.__dlpack__(dl_device=(8, 0))
    with pytest.raises(ValueError, match="stream"):
        x.__dlpack__(stream=1)
    field = xt.asarray(np.ones(4, dtype="i1,f8")["f1"])
    with pytest.raises(BufferError, match=r"byte strides \(9,\)"):
        field.__dlpack__()
    assert np.from_dlpack(field, copy=True).tolist() == [1, 1, 1, 1]


@pytest.mark.parametrize("versioned", [True, False])
def test_null_strides_offset_and_misalignment(versioned):
    memory = np.frombuffer(bytearray(3) + np.arange(6.0).tobytes(), np.uint8)
    x = xt.from_dlpack(Producer(memory, shape=(2, 3), byte_offset=3, versioned=versioned))
    assert (x * 2).tolist() == [[0, 2, 4], [6, 8, 10]]
    assert x.data_ptr == memory.ctypes.data + 3


def test_null_data_when_empty():
    assert xt.sum(xt.from_dlpack(Producer(None, shape=(0, 3))), axis=0).tolist() == [0, 0, 0]


def test_a_wrapped_negative_stride_as_cupy_exports_it():
    memory = np.arange(4, dtype=np.float32)
    producer = Producer(memory, shape=(4,), strides=(2**62 - 1,), byte_offset=12, dtype=(2, 32, 1))
    assert xt.from_dlpack(producer).tolist() == [3, 2, 1, 0]


def test_legacy_imports_are_read_only():
    memory = np.arange(3.0)
    x = xt.from_dlpack(Producer(memory, shape=(3,), versioned=False))
    with pytest.raises(ValueError, match="read-only"):
        x += 1
    copied = xt.from_dlpack(Producer(memory, shape=(3,), versioned=False), copy=True)
    copied += 1
    assert (memory.tolist(), copied.tolist()) == ([0, 1, 2], [1, 2, 3])


def test_an_import_whose_elements_overlap_is_read_only():
    x = xt.from_dlpack(Producer(np.ones(1), shape=(3,), strides=(0,)))
    with pytest.raises(ValueError, match="share memory"):
        x *= 2


def test_a_copy_by_the_producer_is_refused_under_copy_false():
    with pytest.raises(BufferError, match="copy=False") as caught:
        xt.from_dlpack(Producer(np.ones(1), shape=(1,), flags=2), copy=False)
    assert isinstance(caught.value, ValueError)


@pytest.mark.parametrize("versioned", [True, False])
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_the_deleter_runs_once_after_the_last_user(order, versioned):
    producer = Producer(np.arange(3.0), shape=(3,), versioned=versioned)
    x = xt.from_dlpack(producer)
    users = [x, x[1:], np.from_dlpack(x)]
    del x
    for position in order:
        assert producer.deletions == 0
        users[position] = None
    gc.collect()
    assert producer.deletions == 1


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"shape": (-1,)}, "negative"),
        ({"shape": (2**40, 2**40)}, "too big"),
        ({"shape": (1,) * 65}, "65"),
        ({"ndim": -1}, "-1"),
        ({"shape": (3,), "strides": (2**62,)}, "overflow"),
        ({"shape": (2**20,), "strides": (2**50,)}, "overflow"),
        ({"shape": (2,), "strides": (-(2**58),)}, "out of memory"),
        ({"dtype": (2, 128, 1)}, "128 bits"),
        ({"dtype": (2, 32, 4)}, "4 lanes"),
        ({"device": (8, 0)}, "type 8"),
        ({"major": 2}, "version 2"),
        ({"memory": None}, "address"),
    ],
)
def test_a_bad_capsule_is_refused_and_left_to_its_producer(fields, cause):
    producer = Producer(**{"memory": np.ones(4), "shape": (1,), **fields})
    with pytest.raises(BufferError, match=cause):
        xt.from_dlpack(producer)
    assert producer.capsule_name() == "dltensor_versioned"
    assert producer.deletions == 0


def test_a_capsule_is_used_only_once():
    producer = Producer(np.ones(1), shape=(1,))
    x = xt.from_dlpack(producer)
    with pytest.raises(BufferError, match="unused"):
        xt.from_dlpack(producer)
    assert x.tolist() == [1]


def test_objects_without_dlpack():
    with pytest.raises(AttributeError, match="list has no __dlpack__"):
        xt.from_dlpack([1, 2])


@pytest.mark.parametrize("export", [np.from_dlpack, np.asarray, memoryview, xt.Array.__dlpack__])
def test_an_export_keeps_the_owner_alive_and_no_longer(export):
    source = np.arange(5.0)
    alive = weakref.ref(source)
    exported = export(xt.from_dlpack(source)[1:])
    del source
    gc.collect()
    assert alive() is not None
    del exported
    assert alive() is None


def test_exported_memory_is_not_reused():
    exported = np.from_dlpack(xt.full(1000, 7.0))
    others = [xt.zeros(1000) for _ in range(10)]
    assert (exported == 7).all() and not xt.any(xt.stack(others))


def test_the_deleter_runs_on_another_thread_without_the_gil():
    source = np.ones(3)
    alive = weakref.ref(source)
    fields = read_capsule(xt.asarray(source).__dlpack__(), consume=True)
    del source
    assert alive() is not None
    deleter = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(fields["deleter"])
    thread = threading.Thread(target=deleter, args=(fields["address"],))
    thread.start()
    thread.join()
    assert alive() is None


def test_a_long_chain_of_exchanges_is_freed_without_recursion():
    source = np.ones(1)
    alive = weakref.ref(source)
    for _ in range(50_000):
        source = np.from_dlpack(xt.from_dlpack(source))
    del source
    assert alive() is None


def test_two_imports_of_one_buffer_overlap_safely():
    memory = np.arange(100_000.0)
    expected = np.concatenate([[0], memory[1:] + memory[:-1]])
    later, earlier = xt.from_dlpack(memory[1:]), xt.from_dlpack(memory[:-1])
    later += earlier
    np.testing.assert_array_equal(memory, expected)
