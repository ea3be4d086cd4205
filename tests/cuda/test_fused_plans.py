"""Each way in which a kernel of `nn` can be planned. compute-sanitizer runs these too."""

import numpy as np
import pytest
from arrays import BFLOAT16, read
from attention_cases import check_spread
from fused_cases import (
    SMALL,
    Call,
    Of,
    attention_case,
    class_targets,
    conv_case,
    each_of,
    random_mask,
    running_moments,
)
from step_cases import ADAM, SGD

import xtensor as xt
from xtensor import _native, nn
from xtensor._cuda.fused import KERNELS, attention, convolution
from xtensor._cuda.fused.convolver import Convolver
from xtensor.nn._fused import steps

HALVES = pytest.mark.parametrize("dtype", ["float16", BFLOAT16], ids=str)
# Too few sets to fill a card, and long enough to be split.
SPLIT = [
    ("softmax", Of(2, 50_001), -1),
    ("log_softmax", Of(1, 50_000), -1),
    (
        "cross_entropy",
        Of(4, 50_001),
        class_targets(4, 50_001),
        Of(50_001, tracked=False, positive=True),
        -100,
        0.1,
    ),
    ("cross_entropy", Of(2, 50_001), class_targets(2, 50_001), None, -100, 0.0),
    ("layer_norm", Of(2, 50_000), 1, Of(50_000), Of(50_000), 1e-3),
    ("group_norm", Of(2, 4, 24_000), 2, Of(4), Of(4), 1e-3),
    ("batch_norm", Of(50, 3, 1000), Of(3), Of(3), 1e-3),
    ("batch_norm_eval", Of(50, 3, 999), *running_moments(3), Of(3), Of(3), 1e-3),
]
IN_PIECES = [
    conv_case(5, 6, 6, 12, 3, padding=1, groups=2),
    conv_case(2, 3, (30, 21), 7, (3, 2), stride=(2, 1), padding=(2, 1), dilation=(2, 1)),
    attention_case((2, 3), 20, 20, 4, 6, causal=True),
    attention_case((3,), 9, 30, 4, 4, causal=True),
    attention_case((2, 2), 33, 13, 5, 3, random_mask(2, 1, 33, 13)),
    attention_case((2,), 3, 700, 4, 4, Of(3, 700, tracked=False)),
]
DEPTHWISE = [
    conv_case(3, 5, (9, 7), 5, 3, padding=1, groups=5),
    conv_case(2, 4, (21, 6), 8, (3, 2), stride=(2, 1), padding=(2, 1), dilation=(2, 3), groups=2),
    conv_case(1, 3, (1, 9000), 6, (1, 5), groups=3),
]


@pytest.fixture
def small_pieces(monkeypatch, fresh_plans):
    monkeypatch.setattr(convolution, "METHODS", [convolution.Patches])
    monkeypatch.setattr(Convolver, "scratch_bytes", 15_000)
    monkeypatch.setattr(attention, "TILE_SCORES", 330)
    monkeypatch.setattr(attention, "CAUSAL_ROWS", 8)


def test_every_planner_is_named_after_a_fused_op():
    assert {_native.registry[name].family for name in KERNELS} == {"fused"}


@each_of(SPLIT)
def test_few_long_sets_are_shared_among_blocks(case, launched):
    for dtype in "float32", "float64":
        Call(case, dtype).check()
    kernels = [kernel for kernel in launched if kernel[:5] == "Sets<"]
    assert kernels and all(", 1, Walk<1, " in kernel[-30:] for kernel in kernels)


@each_of(IN_PIECES)
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.usefixtures("small_pieces")
def test_products_in_pieces(case, dtype):
    Call(case, dtype).check()


@pytest.mark.parametrize("poisoned", ["k", "g", "mask"])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.usefixtures("small_pieces")
def test_a_nan_spreads_no_further_in_tiles(poisoned, dtype, launched):
    check_spread(nn.functional.scaled_dot_product_attention, dtype, poisoned)
    assert any(kernel[:12] == "AddNonFinite" for kernel in launched)


@each_of(DEPTHWISE)
@pytest.mark.parametrize("dtype", [BFLOAT16, "float32", "float64"], ids=str)
def test_convolutions_that_need_no_patches(case, dtype, launched):
    Call(case, dtype).results()
    assert not any(kernel[:8] == "Patches<" for kernel in launched)
    Call(case, dtype).check()


@each_of(SMALL)
def test_bfloat16(case):
    Call(case, BFLOAT16).check()


@pytest.mark.only_cublas
@HALVES
@each_of([("linear", Of(3, 8), Of(4, 8), Of(4)), IN_PIECES[0], IN_PIECES[2]])
def test_half_types_reach_cublas_as_they_are(case, dtype, launched):
    Call(case, dtype).results()
    assert {call[2] for call in launched if call[0] == "gemm"} == {np.dtype(dtype)}


@pytest.mark.usefixtures("small_pieces")
def test_attention_holds_no_matrix_of_scores(monkeypatch):
    from xtensor._cuda import driver

    x, sizes, allocate = (
        xt.autograd.variable(xt.ones((128, 2), dtype=xt.float32)),
        [],
        driver.allocate,
    )
    monkeypatch.setattr(driver, "allocate", lambda at, n: sizes.append(n) or allocate(at, n))
    nn.functional.scaled_dot_product_attention(x, x, x, is_causal=True).backward(x.detach())
    assert 0 < max(sizes) < 128 * 128


def test_an_outlier_in_first_place_costs_a_norm_no_accuracy():
    values = np.full((1, 30_000), 0.1, np.float32)
    values[0, 0] = 1e4
    exact = values.astype(float)
    found = read(nn.functional.layer_norm(xt.asarray(values), values.size, eps=0))
    np.testing.assert_allclose(found, (exact - exact.mean()) / exact.std(), rtol=1e-6)


@pytest.mark.parametrize("step", [1, 2], ids=["contiguous", "strided"])
def test_running_statistics(step):
    values = np.random.default_rng(0).standard_normal((4, 3, 16))
    mean, variance = (xt.ones(3 * step)[::step] for _ in range(2))
    nn.functional.batch_norm(xt.asarray(values), mean, variance, training=True, momentum=0.25)
    np.testing.assert_allclose(read(mean), 0.75 + values.mean((0, 2)) / 4, rtol=1e-14)
    np.testing.assert_allclose(read(variance), 0.75 + values.var((0, 2), ddof=1) / 4, rtol=1e-14)


@pytest.mark.parametrize(("count", "launches"), [(3, 1), (40, 1), (70, 2)])
@pytest.mark.parametrize("skip", [0, 1], ids=["aligned", "misaligned"])
def test_one_launch_steps_many_parameters(count, launches, skip, launched):
    found = {}
    for device in "cpu", "cuda":
        rng = np.random.default_rng(0)
        parameters = [
            (
                *(xt.asarray(rng.random(2 + 37 * k), device=device)[skip:] for _ in range(4)),
                None,
                None,
            )
            for k in range(count)
        ]
        launched.clear()
        steps.adam_step.update(parameters, rate=0.1, decay=0.1, **ADAM)
        made = len(launched)
        found[device] = np.concatenate([read(x) for arrays in parameters for x in arrays[:4]])
    assert made == launches
    np.testing.assert_allclose(found["cuda"], found["cpu"], rtol=0, atol=1e-15)


@pytest.mark.parametrize(("count", "launches"), [(3, 1), (63, 1), (70, 2)])
def test_one_launch_steps_many_half_parameters(count, launches, launched):
    parameters = [nn.Parameter(xt.ones(2 + 37 * k, dtype=xt.float16)) for k in range(count)]
    for k, x in enumerate(parameters):
        x.grad = xt.full_like(x.detach(), k)
    optimizer = nn.optim.SGD(parameters, lr=0.5, momentum=0.5)
    optimizer.step()
    launched.clear()
    optimizer.step()
    assert len(launched) == launches
    assert [set(x.detach().tolist()) for x in parameters] == [{1 - 1.25 * k} for k in range(count)]


def test_parameters_that_share_memory_are_stepped_in_turn():
    x, g = xt.zeros(3000), xt.ones(2000)
    steps.sgd_step.update(
        [(x[:2000], g, None, None), (x[1000:], g, None, None)], rate=1, decay=0, **SGD
    )
    assert x[::1000].tolist() == [-1, -2, -1]
