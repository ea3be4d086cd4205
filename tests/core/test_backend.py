"""The back-end seam: the whole namespace runs on a device that is defined in Python."""

import numpy as np
import pytest
from calls import CALLS, matrix
from mock_device import device, kernels

import xtensor as xt


@pytest.mark.parametrize("name", CALLS)
def test_every_function_stays_on_its_operands_device(name):
    result, expected = CALLS[name](matrix(device)), CALLS[name](matrix("cpu"))
    pairs = (
        zip(result, expected, strict=True) if isinstance(result, tuple) else [(result, expected)]
    )
    for got, wanted in pairs:
        assert (got.device, got.dtype, got.shape) == (device, wanted.dtype, wanted.shape)
        np.testing.assert_allclose(got.tolist(), wanted.tolist(), rtol=1e-13, atol=1e-15)


def test_scalars_travel_with_the_call():
    x = matrix(device)
    kernels.calls.clear()
    y = (x + 1) * np.float32(2)
    assert kernels.calls == {"allocate": 2, "map": 2}
    assert y.tolist() == ((matrix() + 1) * 2).tolist()


def test_assignment():
    x = matrix(device)
    x[[0, 2], [1, 1]] = [7, 8]
    x[1] = 9
    x[x < 1] = -1
    assert x.tolist() == [[4, 7, -1], [9, 9, 9], [-1, 8, 2]]


def test_transfers_take_any_layout():
    x = matrix("cpu")[::-1, 1:].T
    there = x.to_device("mock")
    assert there.device == device and there.to_device(device) is there
    assert there[:, ::2].to_device("cpu").tolist() == x[:, ::2].tolist()
    assert xt.asarray(there, dtype=xt.int8, device="cpu").tolist() == [[0, 3, 1], [2, 0, 0]]


def test_the_default_device():
    with xt.defaults(device="mock"):
        made = [xt.asarray([1]), xt.asarray(np.ones(2)), xt.zeros(1), xt.arange(2), xt.eye(2)]
        made += [xt.linspace(0, 1, 3), xt.fft.fftfreq(4), xt.full(2, 1)]
        assert xt.__array_namespace_info__().default_device() == device
    assert {x.device for x in made} == {device}
    assert xt.zeros(1).device != device


@pytest.mark.parametrize(
    "mix",
    [
        xt.add,
        xt.matmul,
        xt.linalg.solve,
        lambda a, b: xt.concat([a, b]),
        lambda a, b: xt.searchsorted(a[0], b),
        lambda a, b: xt.exp(a, out=b),
        lambda a, b: a[b > 0],
        lambda a, b: a[xt.argsort(b)],
        lambda a, b: a.__setitem__(..., b),
        lambda a, b: a.__setitem__([0, 1, 2], b),
    ],
)
def test_mixing_devices_is_an_error_that_names_both(mix):
    with pytest.raises(ValueError, match=r"cpu and mock|mock and cpu"):
        mix(matrix("cpu"), matrix(device))


def test_the_host_cannot_reach_device_memory_unasked():
    x = matrix(device)
    with pytest.raises(TypeError, match="to_device"):
        np.asarray(x)
    with pytest.raises(BufferError, match="mock"):
        memoryview(x)
    assert np.from_dlpack(x, device="cpu").tolist() == x.tolist()
    assert repr(x[0]) == "Array([4. , 1. , 0.5], dtype=float64, device='mock')"


@pytest.mark.parametrize(
    "move",
    [
        lambda x: x.__dlpack__(dl_device=(1, 0), copy=False),
        lambda x: xt.from_dlpack(x, device="cpu", copy=False),
        lambda x: xt.asarray(x, device="cpu", copy=False),
    ],
)
def test_a_move_without_a_copy_raises_both_types_that_the_standard_names(move):
    with pytest.raises(BufferError, match="copy=False") as caught:
        move(matrix(device))
    assert isinstance(caught.value, ValueError)
