"""Bytes in and out: buffers and copies."""

import numpy as np
import pytest
from arrays import DTYPES, assert_matches, make, sample
from records import Record, call, each

import xtensor as xt

RECORDS = [Record("ascontiguousarray", lambda d: call(d.array()), np.asarray, view=None)]


@each(RECORDS)
def test_against_numpy(record, data):
    record.check(data)


def test_ascontiguousarray_copies_only_if_it_must():
    x = xt.ones((2, 3))
    assert xt.ascontiguousarray(x) is x
    assert xt.ascontiguousarray(x.T, xt.int8).strides == (2, 1)


@pytest.mark.covers("frombuffer")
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


@pytest.mark.covers("copyto")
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
