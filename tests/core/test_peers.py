"""Exchange with PyTorch and JAX, which the `peers` extra installs."""

import gc

import pytest
from capsules import ExchangeApi, read_tensor

import xtensor as xt

torch = pytest.importorskip("torch", reason="needs the peers extra")
jnp = pytest.importorskip("jax.numpy", reason="needs the peers extra")

pytestmark = pytest.mark.usefixtures("on_the_cpu")

DTYPES = [*xt.__array_namespace_info__().dtypes(), "float16", "bfloat16"]
NARROW = [name for name in DTYPES if not name.endswith(("int64", "float64", "128"))]


@pytest.mark.parametrize("convert", [xt.from_dlpack, xt.asarray])
@pytest.mark.parametrize("dtype", DTYPES)
def test_from_torch_shares_memory(dtype, convert):
    tensor = torch.arange(12).reshape(3, 4).to(getattr(torch, dtype)).T[::2]
    x = convert(tensor)
    assert (x.dtype, x.data_ptr) == (getattr(xt, dtype), tensor.data_ptr())
    assert x.tolist() == tensor.tolist()
    x[1, 2] = 0
    assert tensor[1, 2].item() == 0


@pytest.mark.parametrize("dtype", DTYPES)
def test_to_torch_shares_memory(dtype):
    x = xt.astype(xt.reshape(xt.arange(12), (3, 4)), getattr(xt, dtype)).T[::2]
    tensor = torch.from_dlpack(x)
    assert (tensor.dtype, tensor.data_ptr()) == (getattr(torch, dtype), x.data_ptr)
    assert tensor.tolist() == x.tolist()
    tensor[1, 2] = 0
    assert x[1, 2].item() == 0


def test_owners_outlive_their_names():
    x = xt.from_dlpack(torch.full((100_000,), 3.0))
    tensor = torch.from_dlpack(xt.full(100_000, 4.0))
    gc.collect()
    for _ in range(5):
        torch.zeros(100_000), xt.zeros(100_000)
    assert xt.all(x == 3) and (tensor == 4).all()


def test_an_expanded_tensor_is_read_only():
    tensor = torch.ones(1).expand(3)
    with pytest.raises(ValueError, match="read-only"):
        xt.from_dlpack(tensor).__imul__(2)
    assert tensor.tolist() == [1, 1, 1]


def test_a_lazy_conjugate_is_refused_and_not_misread():
    with pytest.raises(BufferError, match="conjugate"):
        xt.asarray(torch.tensor([1j]).conj())


@pytest.mark.parametrize("kind", [torch.as_tensor, lambda t: torch.nn.Parameter(t, False)])
def test_a_lazy_negation_is_applied(kind):
    tensor = kind(torch.tensor([1j, 2j]).conj().imag)
    assert tensor.is_neg()
    assert xt.from_dlpack(tensor).tolist() == xt.asarray(tensor).tolist() == [-1, -2]
    with pytest.raises(BufferError, match="negated"):
        xt.from_dlpack(tensor, copy=False)


@pytest.mark.parametrize("dtype", DTYPES)
def test_torch_and_xtensor_exchange_through_their_c_apis(dtype):
    ours, theirs = ExchangeApi(xt.Array), ExchangeApi(torch.Tensor)
    source = torch.arange(12).reshape(3, 4).to(getattr(torch, dtype)).T[::2]
    x = ours.adopt(theirs.export(source))
    back = theirs.adopt(ours.export(x))
    assert (x.dtype, back.dtype) == (getattr(xt, dtype), source.dtype)
    assert x.tolist() == back.tolist() == source.tolist()
    assert read_tensor(ours.borrow(x)) == read_tensor(theirs.borrow(source))
    back[1, 2] = 0
    assert source[1, 2].item() == x[1, 2].item() == 0


@pytest.mark.parametrize("shape", [(2, 3), (), (0, 3)])
def test_each_takes_what_the_other_allocates(shape):
    ours, theirs = ExchangeApi(xt.Array), ExchangeApi(torch.Tensor)
    tensor, x = theirs.adopt(ours.allocate(shape)), ours.adopt(theirs.allocate(shape))
    tensor[...] = x[...] = 3
    assert tensor.tolist() == x.tolist() == torch.full(shape, 3.0).tolist()


def test_a_plain_tensor_is_imported_through_the_c_api(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "__dlpack__", None)
    tensor = torch.arange(3.0)
    assert xt.from_dlpack(tensor, copy=False).data_ptr == tensor.data_ptr()
    copied = xt.from_dlpack(tensor, copy=True)
    copied += 1
    assert (tensor.tolist(), copied.tolist()) == ([0, 1, 2], [1, 2, 3])


def test_the_c_api_does_not_get_round_the_refusals_of_torch():
    class Private(torch.Tensor):
        def __dlpack__(self, **options):
            raise BufferError("this one is private")

    for tensor, cause in [
        (torch.ones(2, requires_grad=True), "detach"),
        (torch.ones(2).to_sparse(), "layout"),
        (torch.ones(2).as_subclass(Private), "private"),
        (torch.empty(2, dtype=torch.float8_e8m0fnu), "no dtype"),
    ]:
        with pytest.raises(BufferError, match=cause):
            xt.from_dlpack(tensor)


@pytest.mark.parametrize("dtype", NARROW)
def test_exchange_with_jax(dtype):
    source = jnp.arange(12).reshape(3, 4).astype(dtype)
    x = xt.from_dlpack(source)
    assert (x.dtype, x.tolist()) == (getattr(xt, dtype), source.tolist())
    assert x.data_ptr == source.unsafe_buffer_pointer()
    with pytest.raises(ValueError, match="read-only"):
        x[0, 0] = 1

    own = x.copy()
    back = jnp.from_dlpack(own)
    assert (back.dtype, back.tolist()) == (source.dtype, source.tolist())
    assert back.unsafe_buffer_pointer() == own.data_ptr


def test_peers_arrays_are_operands():
    x = xt.ones(2)
    assert (x == torch.ones(2)).tolist() == (x == jnp.ones(2)).tolist() == [True, True]


def test_workers_follow_the_callers_treatment_of_subnormals():
    x = xt.full(10**6, 1e-310)
    torch.set_flush_denormal(True)
    try:
        assert not xt.any(x * 1.0)
    finally:
        torch.set_flush_denormal(False)
    assert xt.all(x * 1.0)


@pytest.mark.parametrize("kind", [torch.as_tensor, lambda t: torch.nn.Parameter(t, False)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_an_import_keeps_its_memory_whatever_happens_to_the_tensor(kind, dtype):
    tensor = kind(torch.ones(2**18, dtype=dtype))
    x = xt.from_dlpack(tensor)
    with pytest.raises(RuntimeError, match="not resizable"):
        tensor.resize_(2**20)
    storage = torch.multiprocessing.reductions.StorageWeakRef(tensor.untyped_storage())
    tensor.set_(torch.zeros(1, dtype=dtype))
    assert not storage.expired()
    assert xt.all(x == 1)
    del x
    assert storage.expired()


def test_a_tensor_that_was_copied_can_be_resized():
    tensor = torch.ones(2)
    x = xt.from_dlpack(tensor, copy=True), xt.asarray(tensor, copy=True)
    tensor.resize_(2**10)
    assert x[0].tolist() == x[1].tolist() == [1, 1]


@pytest.mark.parametrize("convert", [torch.tensor, torch.as_tensor, torch.from_dlpack])
def test_torch_is_refused_the_negative_strides_that_it_aborts_on(convert):
    x = xt.arange(3.0)[::-1]
    with pytest.raises(BufferError, match="negative strides"):
        convert(x)
    assert convert(x.copy()).tolist() == [2, 1, 0]
    assert convert(x[:1]).tolist() == [2]
    assert torch.from_dlpack(x, copy=True).tolist() == [2, 1, 0]
