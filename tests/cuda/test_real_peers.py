"""Exchange with CuPy and PyTorch on a real GPU."""

import gc
from importlib import import_module
from types import SimpleNamespace

import pytest
from capsules import ExchangeApi, read_tensor

import xtensor as xt

pytestmark = pytest.mark.real_gpu

DTYPES = [*xt.__array_namespace_info__().dtypes(), "float16"]


@pytest.fixture
def cupy():
    return import_module("cupy")


@pytest.fixture
def torch():
    return import_module("torch")


def interface_only(array):
    return SimpleNamespace(__cuda_array_interface__=array.__cuda_array_interface__, owner=array)


@pytest.mark.parametrize("dtype", DTYPES)
def test_cupy_shares_memory_by_both_protocols(cupy, dtype):
    source = cupy.arange(12).reshape(3, 4).astype(dtype)[::-1, ::2]
    for x in xt.from_dlpack(source), xt.asarray(source), xt.asarray(interface_only(source)):
        assert (x.data_ptr, x.dtype, x.tolist()) == (source.data.ptr, dtype, source.tolist())
        for back in cupy.from_dlpack(x), cupy.asarray(interface_only(x)):
            assert (back.data.ptr, back.tolist()) == (x.data_ptr, x.tolist())
    x[0, 0] = 0
    assert source[0, 0].item() == 0


@pytest.mark.parametrize("dtype", [*DTYPES, "bfloat16"])
def test_torch_shares_memory_by_dlpack(torch, dtype):
    source = torch.arange(12).reshape(3, 4).to(getattr(torch, dtype)).cuda().T
    x = xt.from_dlpack(source)
    assert (x.data_ptr, x.tolist()) == (source.data_ptr(), source.tolist())
    assert torch.from_dlpack(x).data_ptr() == x.data_ptr


def test_torch_shares_memory_by_the_array_interface(torch):
    x = xt.arange(6.0)
    tensor = torch.as_tensor(interface_only(x), device="cuda")
    assert tensor.data_ptr() == xt.asarray(interface_only(tensor)).data_ptr == x.data_ptr


def test_owners_outlive_their_names(cupy):
    x, array = xt.from_dlpack(cupy.full(10**6, 3.0)), cupy.from_dlpack(xt.full(10**6, 4.0))
    gc.collect()
    for _ in range(5):
        cupy.zeros(10**6), xt.zeros(10**6)
    assert xt.all(x == 3) and (array == 4).all()


def test_pinned_memory_may_change_right_after_an_upload(torch):
    pinned = torch.ones(2**25, pin_memory=True)
    x = xt.from_dlpack(pinned).to_device("cuda")
    pinned.zero_()
    assert xt.all(x == 1)


@pytest.mark.parametrize("exchange", [xt.from_dlpack, lambda a: xt.asarray(interface_only(a))])
def test_work_queued_on_a_producers_stream_is_seen(cupy, exchange):
    theirs, ours = (cupy.cuda.Stream(non_blocking=True) for _ in range(2))
    with theirs:
        source = cupy.zeros(2**26, "f4")
        for _ in range(200):
            source += 1
        described = interface_only(source)
    # CuPy knows only of its current stream, so that is the one to hand over from.
    producer = SimpleNamespace(
        __cuda_array_interface__=described.__cuda_array_interface__,
        __dlpack_device__=source.__dlpack_device__,
        __dlpack__=lambda **options: on_stream(theirs, source.__dlpack__, **options),
    )
    with ours:
        assert xt.min(exchange(producer)).item() == 200


def on_stream(stream, function, /, **options):
    with stream:
        return function(**options)


def test_torch_sees_work_queued_on_our_stream(cupy, torch):
    with cupy.cuda.Stream(non_blocking=True), torch.cuda.stream(torch.cuda.Stream()):
        x = xt.zeros(2**26, dtype=xt.float32)
        for _ in range(200):
            x += 1
        assert torch.from_dlpack(x).min().item() == 200


def test_bfloat16_arrives_by_the_array_interface(cupy, torch):
    tensor = torch.tensor([1.5, -3], dtype=torch.bfloat16, device="cuda")
    torch.cuda.synchronize()
    for source in tensor, cupy.from_dlpack(tensor):
        x = xt.asarray(interface_only(source))
        assert (x.dtype, x.data_ptr, x.tolist()) == (xt.bfloat16, tensor.data_ptr(), [1.5, -3])


def test_cupy_takes_bfloat16_by_dlpack_and_never_as_raw_bytes(cupy):
    x = xt.asarray([1.5, -3], dtype=xt.bfloat16)
    array = cupy.from_dlpack(x)
    assert (array.dtype, array.data.ptr, array.get().tolist()) == (x.dtype, x.data_ptr, [1.5, -3])
    with pytest.raises(TypeError, match="from_dlpack"):
        cupy.asarray(x)


def test_empty_arrays_cross_with_their_null_address(cupy, torch):
    x = xt.ones((2, 3))[:0]
    for peer in cupy.from_dlpack(x), torch.from_dlpack(x):
        back = xt.from_dlpack(peer)
        assert (tuple(peer.shape), back.shape, back.device) == ((0, 3), (0, 3), x.device)


def test_only_cupys_asarray_makes_the_host_wait(cupy, torch):
    x, tensor = xt.ones(3), torch.ones(3, device="cuda")
    array = cupy.ones(3)
    exchanges = [
        lambda: cupy.from_dlpack(x),
        lambda: torch.from_dlpack(x),
        lambda: xt.from_dlpack(array),
        lambda: xt.from_dlpack(tensor),
        lambda: xt.asarray(interface_only(array)),
    ]
    stream = cupy.cuda.Stream(non_blocking=True)
    with stream:
        # First uses load code and make streams, either of which may wait for the GPU.
        for exchange in exchanges:
            exchange()
        with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
            torch.cuda._sleep(2 * 10**9)  # clock cycles: about a second
        for exchange in exchanges:
            exchange()
            assert not stream.done
        cupy.asarray(x)
        assert stream.done


def test_torch_exports_from_each_gpu_and_keeps_its_current_one(torch):
    current = torch.cuda.current_device()
    for index in range(torch.cuda.device_count()):
        x = xt.from_dlpack(torch.arange(3, device=f"cuda:{index}"))
        assert (x.device, x.tolist()) == (f"cuda:{index}", [0, 1, 2])
        assert torch.cuda.current_device() == current


def test_torch_and_xtensor_exchange_through_their_c_apis(torch):
    ours, theirs = ExchangeApi(xt.Array), ExchangeApi(torch.Tensor)
    source = torch.arange(6.0, device="cuda").reshape(2, 3).T
    torch.cuda.synchronize()
    x = ours.adopt(theirs.export(source))
    assert (x.device, x.tolist()) == ("cuda:0", source.tolist())
    assert read_tensor(ours.borrow(x)) == read_tensor(theirs.borrow(source))
    assert theirs.adopt(ours.export(x)).data_ptr() == source.data_ptr()
    allocated = theirs.adopt(ours.allocate((4,), device=(2, 0)))
    assert allocated.is_cuda and allocated.fill_(2).sum().item() == 8


def test_work_on_the_stream_that_the_c_api_names_follows_ours(cupy, torch):
    ours, theirs = ExchangeApi(xt.Array), ExchangeApi(torch.Tensor)
    assert ours.stream((2, 0)) == cupy.cuda.runtime.streamLegacy
    stream = cupy.cuda.Stream(non_blocking=True)
    with stream:
        x = xt.zeros(2**26, dtype=xt.float32)
        for _ in range(200):
            x += 1
        assert ours.stream((2, 0)) == stream.ptr
        with torch.cuda.stream(torch.cuda.ExternalStream(ours.stream((2, 0)))):
            assert theirs.adopt(ours.export(x)).min().item() == 200
