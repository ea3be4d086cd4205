"""Pickles of arrays."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from arrays import DTYPES, assert_matches, make, overlaps, sample

import xtensor as xt


class Labelled(xt.Array):
    pass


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
    stored = pickle.loads((Path(__file__).parents[2] / "fixtures" / "arrays-1.pickle").read_bytes())
    assert stored["device"] == "cpu" and stored["dtype"] == xt.float64
    for dtype in DTYPES:
        assert_matches(stored[dtype.name], np.arange(6).reshape(2, 3).T.astype(dtype))
