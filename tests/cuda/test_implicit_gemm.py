"""Convolution that stores no patches, against the CPU in float64."""

import numpy as np
import pytest
from arrays import BFLOAT16
from fused_cases import Call, conv_case, each_of

import xtensor as xt
from xtensor._cuda.backend import backends
from xtensor._cuda.fused import convolution
from xtensor._cuda.fused.convolver import Convolver
from xtensor._cuda.fused.implicit_gemm import ImplicitGemm

CASES = [
    conv_case(3, 3, 7, 6, 3, padding=1),
    conv_case(2, 8, (12, 10), 72, 3, padding=1),
    conv_case(1, 20, (9, 11), 130, (2, 3), stride=(2, 1), padding=(2, 0), dilation=(2, 3)),
    conv_case(5, 18, 6, 12, 3, stride=2, padding=1, groups=2),
    conv_case(2, 40, (1, 150), 8, (1, 5)),
    conv_case(3, 16, 14, 16, 1),
    conv_case(2, 8, 5, 9, 1, dilation=2**27),
]
LARGE = [
    conv_case(9, 64, 56, 64, 3, padding=1),
    conv_case(8, 256, 7, 512, 3, padding=1),
    conv_case(3, 3, 224, 64, 7, stride=2, padding=3),
]


def the_gpu():
    xt.empty(0)  # which opens it
    return backends[0].gpu


def check(case, dtype):
    call = Call(case, dtype)
    found = call.results()
    with xt.defaults(device="cpu"):
        exact = Call(case, dtype, arrange=lambda x: x.astype(xt.float64)).results()
    for got, want in zip(found, exact, strict=True):
        # A result is rounded once, after sums in float32.
        eps = float(xt.finfo(dtype).eps)
        summing = (1e-5 if dtype == "float32" else 1e-4) * abs(want).max()
        np.testing.assert_allclose(got.astype(float), want, 0.51 * eps, summing)


@each_of(CASES)
@pytest.mark.parametrize("dtype", ["float16", BFLOAT16], ids=str)
def test_values_and_gradients(case, dtype, launched):
    check(case, dtype)
    assert any(kernel[:9] == "Convolve<" for kernel in launched)
    if dtype == BFLOAT16:
        assert any(kernel[:22] == "ConvolveBackToWeights<" for kernel in launched)


@each_of(CASES)
def test_float32(case, launched, monkeypatch):
    monkeypatch.setattr(convolution, "METHODS", [ImplicitGemm, convolution.Patches])
    monkeypatch.setattr(the_gpu(), "multiprocessors", 0)
    check(case, "float32")
    assert {"Convolve", "ConvolveBackToWeights"} <= {str(k).partition("<")[0] for k in launched}


@pytest.mark.only_cublas
@each_of([conv_case(3, 8, (16, 9), 5, 1), conv_case(2, 16, (1, 200), 8, 1)])
@pytest.mark.parametrize("dtype", [BFLOAT16, "float32"], ids=str)
def test_one_tap_goes_to_cublas_as_it_lies(case, dtype, launched):
    check(case, dtype)
    assert any(call[0] == "gemm" for call in launched)
    assert not any(call[:8] == "Patches<" for call in launched)


def test_a_few_filters_over_many_channels(launched, monkeypatch):
    monkeypatch.setattr(the_gpu(), "resident_blocks", 1)
    check(conv_case(3, 20, 9, 3, 3, padding=1), "float32")
    assert any(call[:7] == "Direct<" for call in launched)


@each_of([CASES[0], CASES[3], CASES[5]])
def test_a_batch_in_pieces(case, monkeypatch, fresh_plans):
    monkeypatch.setattr(Convolver, "scratch_bytes", 5000)
    check(case, BFLOAT16)


def test_a_bias_is_added_before_the_sum_is_rounded():
    weight = xt.asarray([256, 1, 0, 0, 0, 0, 0, 0], dtype=xt.bfloat16).reshape(1, 8, 1, 1)
    x, bias = xt.ones((1, 8, 16, 8), dtype=xt.bfloat16), xt.full(8, -256, dtype=xt.bfloat16)
    assert xt.all(xt.nn.functional.conv2d(x, xt.tile(weight, (8, 1, 1, 1)), bias) == 1)


@pytest.mark.only_cublas
def test_an_image_too_large_for_a_piece_goes_by_rows(monkeypatch, launched):
    monkeypatch.setattr(Convolver, "scratch_bytes", 900)
    check(CASES[1], BFLOAT16)
    assert not any(kernel[:8] == "Convolve" for kernel in launched)


@pytest.mark.real_gpu
@each_of(LARGE)
@pytest.mark.parametrize("dtype", [BFLOAT16, "float32"], ids=str)
def test_the_layers_of_a_real_network(case, dtype):
    check(case, dtype)
