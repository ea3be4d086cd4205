"""apache-tvm-ffi, compiled against the real dlpack.h, as a consumer of the C exchange API."""

import weakref

import numpy as np
import pytest

import xtensor as xt

tvm_ffi = pytest.importorskip("tvm_ffi", reason="needs the peers extra")
pytest.importorskip("tvm_ffi.testing")

pytestmark = pytest.mark.usefixtures("on_the_cpu")

DTYPES = [*xt.__array_namespace_info__().dtypes(), "float16", "bfloat16", "float8_e5m2"]


@pytest.fixture
def echo(monkeypatch):
    """A C++ function that returns its argument. Only the table is left to reach it by."""
    monkeypatch.delattr(xt.Array, "__dlpack__")
    return tvm_ffi.get_global_func("testing.echo")


@pytest.mark.parametrize("dtype", DTYPES)
def test_an_array_goes_to_cpp_and_comes_back_as_an_array(echo, dtype):
    x = xt.astype(xt.reshape(xt.arange(6), (2, 3)), dtype).T[::-1]
    back = echo(x)
    assert type(back) is xt.Array and back is not x
    assert (back.data_ptr, back.dtype, back.strides) == (x.data_ptr, x.dtype, x.strides)
    assert back.tolist() == x.tolist()


@pytest.mark.parametrize("shape", [(), (0, 3)])
def test_arrays_without_axes_or_elements(echo, shape):
    assert echo(xt.ones(shape)).shape == shape


def test_memory_lives_as_long_as_the_result(echo):
    source = np.ones(3)
    alive, back = weakref.ref(source), echo(xt.asarray(source))
    del source
    assert alive() is not None
    del back
    assert alive() is None


def test_a_tracked_array_is_refused(echo):
    with pytest.raises(BufferError, match="detach"):
        echo(xt.autograd.variable([1.0, 2.0]))
