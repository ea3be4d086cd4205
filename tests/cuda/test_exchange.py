"""Both protocols against hand-made partners, which show what is asked of each stream."""

import sys
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from capsules import AllocationError, ExchangeApi, Producer, read_capsule, read_tensor

import xtensor as xt
from xtensor._cuda import driver

PER_THREAD = 2
FLOAT8 = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]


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
        ({"typestr": "|V2"}, TypeError, "not supported"),
        ({"stream": 0}, ValueError, "stream"),
        ({"data": (np.ones(1).ctypes.data, False)}, ValueError, "no GPU"),
    ],
)
def test_a_bad_array_interface(changes, error, cause):
    with pytest.raises(error, match=cause):
        xt.asarray(described(xt.ones(1), **changes))


def test_the_typestr_that_cupy_and_torch_give_bfloat16_is_read_as_that():
    x = xt.asarray([1.5, -3], dtype=xt.bfloat16)
    imported = xt.asarray(described(x.view(xt.uint16), typestr="<V2"))
    assert (imported.dtype, imported.data_ptr) == (xt.bfloat16, x.data_ptr)
    assert imported.tolist() == [1.5, -3]


@pytest.mark.parametrize("dtype", FLOAT8)
def test_float8_is_imported_only_if_its_owner_says_which(dtype):
    x = xt.astype(xt.asarray([1.5, -3]), dtype)
    source = described(x.view(xt.uint8), typestr=x.dtype.str)
    with pytest.raises(TypeError, match="which 8-bit type"):
        xt.asarray(source)
    source.dtype = x.dtype
    assert xt.asarray(source).tolist() == [1.5, -3]


@pytest.mark.parametrize("dtype", ["bfloat16", *FLOAT8])
def test_no_array_interface_offers_numbers_as_raw_bytes(dtype):
    x = xt.astype(xt.ones(2), dtype)
    with pytest.raises(AttributeError, match=f"{dtype}; use from_dlpack"):
        _ = x.__cuda_array_interface__
    # A consumer that finds no interface asks NumPy next.
    with pytest.raises(TypeError, match="from_dlpack"):
        np.asarray(x)


@pytest.mark.parametrize("options", [{}, {"copy": True}, {"dtype": xt.int8}, {"device": "cpu"}])
def test_an_import_asks_for_the_array_interface_once(options):
    x, asked = xt.ones(2), []

    class Source:
        @property
        def __cuda_array_interface__(self):
            asked.append(self)
            return x.__cuda_array_interface__

    assert xt.asarray(Source(), **options).tolist() == [1, 1]
    assert len(asked) == 1


class OnItsOwnGpu:
    """Like a tensor of PyTorch, exports only while its GPU is the current one."""

    def __init__(self, x):
        self.x, self.current = x, None

    @contextmanager
    def make_current(self, index):
        self.current = index
        yield
        self.current = None

    def data_ptr(self):
        return self.x.data_ptr

    def untyped_storage(self):
        return self.x

    def is_neg(self):
        return False

    def __dlpack_device__(self):
        return self.x.__dlpack_device__()

    def __dlpack__(self, **options):
        if self.current != self.x.device.index:
            raise BufferError("another GPU is current")
        return self.x.__dlpack__(**options)


@pytest.fixture
def on_the_last_gpu():
    return OnItsOwnGpu(xt.arange(3.0, device=f"cuda:{xt.cuda.device_count() - 1}"))


@pytest.mark.parametrize("convert", [xt.from_dlpack, xt.asarray])
def test_torch_is_switched_to_the_gpu_of_its_tensor(convert, on_the_last_gpu, monkeypatch):
    tensor = on_the_last_gpu
    tensor.is_cpu = False
    torch = SimpleNamespace(Tensor=OnItsOwnGpu, cuda=SimpleNamespace(device=tensor.make_current))
    monkeypatch.setitem(sys.modules, "torch", torch)
    x = convert(tensor)
    assert (x.device, x.data_ptr, tensor.current) == (tensor.x.device, tensor.x.data_ptr, None)


def test_other_producers_are_asked_with_their_gpu_current(on_the_last_gpu, monkeypatch):
    source = on_the_last_gpu
    runtime = type(source.x.device._runtime)
    monkeypatch.setattr(runtime, "calling", lambda self: source.make_current(self.index))
    assert (xt.from_dlpack(source).data_ptr, source.current) == (source.x.data_ptr, None)


@pytest.fixture
def api():
    return ExchangeApi(xt.Array)


def test_the_c_api_exchanges_device_arrays_and_orders_nothing(api, calls, on_the_last_gpu):
    x = on_the_last_gpu.x[::-1]
    calls.clear()
    managed = api.export(x)
    fields = read_tensor(managed.tensor)
    assert fields == read_tensor(api.borrow(x))
    assert (fields["device"], fields["data"]) == ((2, x.device.index), x.data_ptr)
    back = api.adopt(managed)
    assert not calls
    back[0] = 9
    assert (back.device, x.tolist()) == (x.device, [9, 1, 0])


def test_the_c_api_allocates_on_each_gpu(api):
    for index in range(xt.cuda.device_count()):
        x = api.adopt(api.allocate((2, 3), device=(2, index)))
        x[...] = 2
        assert (x.device, xt.sum(x).item()) == (f"cuda:{index}", 12)


@pytest.mark.parametrize(
    ("shape", "device", "kind", "cause"),
    [
        ((2**40,), (2, 0), "MemoryError", "cannot allocate"),
        ((1,), (2, 99), "RuntimeError", "no device cuda:99"),
        ((1,), (13, 0), "BufferError", "type 13"),
    ],
)
def test_what_the_c_api_cannot_allocate(api, shape, device, kind, cause):
    with pytest.raises(AllocationError, match=cause) as caught:
        api.allocate(shape, device=device)
    assert caught.value.args[0] == kind


@pytest.mark.parametrize("stream", [1, PER_THREAD, 0x7F12_3456_7000])
def test_the_c_api_gives_the_current_stream_of_the_gpu_asked_for(api, stream, monkeypatch):
    last = xt.cuda.device_count() - 1
    runtime = type(xt.Device("cuda")._runtime)
    monkeypatch.setattr(runtime, "current_stream", lambda self: stream if self.index == last else 5)
    assert api.stream((2, last)) == api.stream((13, last)) == stream
    assert api.stream((1, 0)) is None


def test_the_c_api_names_the_default_stream_and_refuses_a_missing_gpu(api):
    assert api.stream((2, 0)) == xt.Device("cuda")._runtime.current_stream() != 0
    with pytest.raises(RuntimeError, match="no device cuda:99"):
        api.stream((2, 99))


def test_the_c_api_refuses_misaligned_device_memory(api):
    producer = producer_of(xt.zeros(40, dtype=xt.uint8), shape=(4,), byte_offset=3)
    with pytest.raises(BufferError, match="aligned"):
        api.adopt(producer.managed)
    assert producer.deletions == 0
