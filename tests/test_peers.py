"""Exchange with PyTorch and JAX, which the `peers` extra installs."""

import gc

import pytest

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
