"""Exchange with CuPy and PyTorch on a real GPU."""

import gc
from importlib import import_module
from types import SimpleNamespace

import pytest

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


def on_stream(stream, function, **options):
    with stream:
        return function(**options)


def test_torch_sees_work_queued_on_our_stream(cupy, torch):
    with cupy.cuda.Stream(non_blocking=True), torch.cuda.stream(torch.cuda.Stream()):
        x = xt.zeros(2**26, dtype=xt.float32)
        for _ in range(200):
            x += 1
        assert torch.from_dlpack(x).min().item() == 200
