"""Both protocols against hand-made partners, which show what is asked of each stream."""

from types import SimpleNamespace

import numpy as np
import pytest
from capsules import Producer, read_capsule

import xtensor as xt
from xtensor._cuda import driver

PER_THREAD = 2


def orders(calls):
    return [(call[2], call[4]) for call in calls if call[0] == "order_streams"]


def described(x, **changes):
    """An object with nothing but x's interface."""
    return SimpleNamespace(__cuda_array_interface__=x.__cuda_array_interface__ | changes, owner=x)


def producer_of(x, **fields):
    memory = SimpleNamespace(ctypes=SimpleNamespace(data=x.data_ptr), owner=x)
    return Producer(memory, **{"device": (2, 0), **fields})


@pytest.mark.parametrize(
    ("current", "consumer", "expected"),
    [(1, None, []), (1, 1, []), (1, 2, [(1, 2)]), (2, None, [(2, 1)]), (2, 2, []), (2, -1, [])],
)
def test_the_consumers_stream_waits_for_ours(current, consumer, expected, calls, monkeypatch):
    x = xt.ones(3)
    monkeypatch.setattr(driver, "current_stream", lambda index: current)
    fields = read_capsule(x.__dlpack__(stream=consumer))
    assert (fields["device"], fields["data"]) == (x.__dlpack_device__(), x.data_ptr)
    assert orders(calls) == expected and len(calls) == len(expected)


@pytest.mark.parametrize(("stream", "error"), [(0, ValueError), (-2, ValueError), (1.0, TypeError)])
def test_bad_streams(stream, error):
    with pytest.raises(error, match="stream"):
        xt.ones(3).__dlpack__(stream=stream)


@pytest.mark.parametrize("versioned", [True, False])
@pytest.mark.parametrize("device_type", [2, 13], ids=["device", "managed"])
def test_a_producer_is_given_our_stream(device_type, versioned, monkeypatch):
    x = xt.arange(4.0)
    monkeypatch.setattr(driver, "current_stream", lambda index: PER_THREAD)
    producer = producer_of(x, shape=(4,), device=(device_type, 0), versioned=versioned)
    imported = xt.from_dlpack(producer)
    assert (producer.stream, imported.device, imported.data_ptr) == (2, x.device, x.data_ptr)
    assert xt.from_dlpack(producer_of(x, shape=(4,)), copy=True).data_ptr != x.data_ptr


def test_a_host_consumer_gets_a_copy():
    x = xt.arange(4.0)[::-1]
    assert np.from_dlpack(x, device="cpu").tolist() == [3, 2, 1, 0]
    fields = read_capsule(x.__dlpack__(dl_device=(1, 0), max_version=(1, 0), stream=None))
    assert (fields["device"], fields["flags"]) == ((1, 0), 2)
    with pytest.raises(BufferError, match="copy=False") as caught:
        x.__dlpack__(dl_device=(1, 0), copy=False)
    assert isinstance(caught.value, ValueError)


def test_misaligned_device_memory_is_copied_and_never_faults():
    raw = xt.asarray(np.frombuffer(bytes(3) + np.arange(4.0).tobytes(), np.uint8))
    shifted = described(
        raw, typestr="<f8", shape=(4,), strides=None, data=(raw.data_ptr + 3, False)
    )
    for convert, source in [
        (xt.from_dlpack, lambda: producer_of(raw, shape=(4,), byte_offset=3)),
        (xt.asarray, lambda: shifted),
    ]:
        assert (convert(source()) + 1).tolist() == [1, 2, 3, 4]
        with pytest.raises(BufferError, match="aligned"):
            convert(source(), copy=False)


def test_the_array_interface_describes_any_view():
    x = xt.reshape(xt.arange(6, dtype=xt.int16), (2, 3))
    view = x[::-1, 1:]
    assert view.__cuda_array_interface__ == {
        "version": 3,
        "shape": (2, 2),
        "typestr": "<i2",
        "strides": (-6, 2),
        "data": (view.data_ptr, False),
        "stream": driver.current_stream(0),
    }
    assert xt.broadcast_to(x, (2, 2, 3)).__cuda_array_interface__["data"] == (x.data_ptr, True)
    assert x[:0].__cuda_array_interface__["data"][0] == 0
    assert not hasattr(x.to_device("cpu"), "__cuda_array_interface__")


def test_an_import_by_the_array_interface_shares_memory_and_waits_for_its_producer(calls):
    x = xt.arange(6.0)
    imported = xt.asarray(described(x[::-2], stream=PER_THREAD))
    assert orders(calls) == [(PER_THREAD, driver.current_stream(0))]
    imported[0] = 9
    assert x.tolist() == [0, 1, 2, 3, 4, 9]
    assert xt.asarray(described(x, strides=None, shape=(2, 3), stream=None))[1, 2].item() == 9
    assert xt.asarray(described(x[:0])).shape == (0,)
    with pytest.raises(ValueError, match="read-only"):
        xt.asarray(described(x, data=(x.data_ptr, True)))[0] = 1


@pytest.mark.parametrize(
    ("changes", "error", "cause"),
    [
        ({"mask": object()}, TypeError, "mask"),
        ({"typestr": ">f8"}, TypeError, "byte order"),
        ({"typestr": "|V8"}, TypeError, "not supported"),
        ({"stream": 0}, ValueError, "stream"),
        ({"data": (np.ones(1).ctypes.data, False)}, ValueError, "no GPU"),
    ],
)
def test_a_bad_array_interface(changes, error, cause):
    with pytest.raises(error, match=cause):
        xt.asarray(described(xt.ones(1), **changes))
