"""Bytes in and out: buffers, copies and pickles."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from arrays import DTYPES, assert_matches, make, overlaps, sample
from records import Record, call, each

import xtensor as xt


class Labelled(xt.Array):
    pass


RECORDS = [Record("ascontiguousarray", lambda d: call(d.array()), np.asarray, view=None)]
WITHOUT_RECORDS = ["frombuffer", "copyto"]


@each(RECORDS)
def test_against_numpy(record, data):
    record.check(data)


def test_ascontiguousarray_copies_only_if_it_must():
    x = xt.ones((2, 3))
    assert xt.ascontiguousarray(x) is x
    assert xt.ascontiguousarray(x.T, xt.int8).strides == (2, 1)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_bytes_there_and_back(dtype):
    values = sample((3, 4), dtype)
    raw = make(values, "transposed").tobytes()
    assert raw == values.tobytes()
    assert_matches(xt.frombuffer(raw, dtype), values.ravel())
    assert_matches(xt.frombuffer(b"x" + raw, dtype, count=4, offset=1), values[0])


def test_frombuffer_shares_memory_and_minds_byte_order():
    memory = bytearray(b"\0\1\0\2")
    assert xt.frombuffer(memory, ">u2").tolist() == [1, 2]
    xt.frombuffer(memory, xt.uint8, device="cpu")[0] = 9
    assert memory[0] == 9
    with pytest.raises(ValueError, match="read-only"):
        xt.frombuffer(b"ab", xt.uint8, device="cpu")[0] = 1
    with pytest.raises(ValueError, match="multiple of element size"):
        xt.frombuffer(b"abc")
    with pytest.raises(ValueError, match="smaller than requested"):
        xt.frombuffer(memory, xt.int16, 3)


def test_copyto_crosses_dtypes_and_devices():
    x, host = xt.zeros((2, 3), dtype=xt.int8), np.zeros((3, 2), np.float32)
    xt.copyto(x, xt.asarray([1.5, 2.5, -3.5], device="cpu"))
    xt.copyto(x[1, 1:], 7)
    xt.copyto(host.T, x)
    assert host.T.tolist() == x.tolist() == [[1, 2, -3], [1, 7, 7]]
    with pytest.raises(ValueError, match="cannot broadcast"):
        xt.copyto(x, host)
    with pytest.raises(TypeError, match="must be an array"):
        xt.copyto([0], 1)


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_pickles_are_whole_writable_and_on_the_same_device(protocol):
    for dtype in DTYPES:
        for shape, layout in ((), "contiguous"), ((0, 2), "contiguous"), ((2, 3), "reversed"):
            values = sample(shape, dtype)
            x = make(values, layout)
            again = pickle.loads(pickle.dumps(x, protocol))
            assert_matches(again, values)
            assert again.device == x.device and not overlaps(again, x)
            again[...] = 0
    pickle.loads(pickle.dumps(xt.broadcast_to(make([1]), (1, 1)), protocol))[0] = 2


def test_a_view_pickles_only_its_own_elements():
    assert len(pickle.dumps(xt.zeros(10**5)[:2])) < 300


@pytest.mark.usefixtures("on_the_cpu")
def test_out_of_band_pickles_do_not_copy():
    x, buffers = xt.arange(1000), []
    data = pickle.dumps(x, 5, buffer_callback=buffers.append)
    assert len(data) < 200
    assert pickle.loads(data, buffers=buffers).data_ptr == x.data_ptr
    with pytest.raises(pickle.UnpicklingError, match="3 bytes are no int64 array"):
        pickle.loads(data, buffers=[b"abc"])


def test_a_subclass_and_its_attributes_survive():
    x = Labelled([1, 2])
    x.label = "pair"
    again = pickle.loads(pickle.dumps(x))
    assert (type(again), again.label, again.tolist()) == (Labelled, "pair", [1, 2])


def test_other_byte_orders_and_later_formats():
    assert xt._unpickle(1, xt.Array, b"\0\1", "int16", "big", (), "cpu").item() == 1
    with pytest.raises(pickle.UnpicklingError, match="upgrade xtensor"):
        xt._unpickle(2)


def test_a_stored_pickle_of_format_1_opens():
    stored = pickle.loads((Path(__file__).parent / "fixtures" / "arrays-1.pickle").read_bytes())
    assert stored["device"] == "cpu" and stored["dtype"] == xt.float64
    for dtype in DTYPES:
        assert_matches(stored[dtype.name], np.arange(6).reshape(2, 3).T.astype(dtype))
