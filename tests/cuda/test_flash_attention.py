"""Attention of half types on tensor cores, against the CPU in float64."""

import numpy as np
import pytest
from arrays import BFLOAT16

import xtensor as xt
from xtensor._cuda.fused import flash_attention
from xtensor.nn.functional import scaled_dot_product_attention as attention

HALVES = pytest.mark.parametrize("dtype", ["float16", BFLOAT16], ids=str)


def draw(dtype, batch, queries, keys, depth, width):
    """q, k, v and the gradient of the result."""
    rng = np.random.default_rng(0)
    shapes = (queries, depth), (keys, depth), (keys, width), (queries, width)
    return [rng.standard_normal((*batch, *shape)).astype(dtype) for shape in shapes]


def results(device, dtype, values, mask, is_causal, arrange=lambda x: x):
    def moved(x):
        return xt.asarray(x, dtype=x.dtype if x.dtype == bool else dtype, device=device)

    *leaves, g = (arrange(moved(x)).detach() for x in values)
    for leaf in leaves:
        leaf.requires_grad = True
    y = attention(*leaves, None if mask is None else moved(mask), is_causal=is_causal)
    y.backward(g)
    found = y.detach(), *(leaf.grad for leaf in leaves)
    return [np.asarray(x.to_device("cpu")).astype(float) for x in found]


def check(values, mask=None, is_causal=False, **how):
    dtype = values[0].dtype
    found = results("cuda", dtype, values, mask, is_causal, **how)
    for got, want in zip(found, results("cpu", "f8", values, mask, is_causal), strict=True):
        bound = float(xt.finfo(dtype).eps) * abs(want[np.isfinite(want)]).max(initial=1)
        np.testing.assert_allclose(got, want, rtol=0, atol=bound)
    return found


@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize(
    "sizes",
    [
        ((), 1, 70, 64, 64),
        ((2,), 140, 140, 16, 16),
        ((), 33, 150, 8, 40),
        ((), 150, 33, 24, 8),
        ((), 40, 50, 128, 72),
    ],
    ids=str,
)
def test_a_pass_is_one_launch_and_its_gradient_two(sizes, is_causal, launched):
    check(draw(BFLOAT16, *sizes), is_causal=is_causal)
    kernels = [kernel.partition("<")[0] for kernel in launched if "Map<" not in kernel]
    assert kernels == ["Attend", "AttendBackToQueries", "AttendBackToKeys"]


@HALVES
@pytest.mark.parametrize("kind", ["bool", "added"])
def test_masks_that_broadcast_and_leave_a_query_blind(kind, dtype):
    rng = np.random.default_rng(1)
    mask = rng.random((2, 1, 20, 70)) < 0.6
    mask[:, :, 3] = False
    if kind == "added":
        mask = np.where(mask, rng.standard_normal(mask.shape), -np.inf).astype(dtype)
    y, *_ = check(draw(dtype, (2, 2), 20, 70, 16, 16), mask)
    assert not y[:, :, 3].any()


def test_a_mask_of_the_least_number_everywhere_weighs_all_keys_alike():
    values = draw(BFLOAT16, (), 20, 30, 16, 16)
    check(values, np.full((20, 30), xt.finfo(BFLOAT16).min, BFLOAT16))


@HALVES
@pytest.mark.parametrize("spoiled", [np.nan, np.inf])
@pytest.mark.parametrize("hiding", ["causal", "mask"])
def test_nothing_in_a_hidden_key_or_value_reaches_a_result(hiding, spoiled, dtype):
    values = draw(dtype, (), 20, 80, 16, 16)
    values[1][25:] = values[2][25:] = spoiled
    mask = None if hiding == "causal" else np.arange(80) < 25
    assert all(np.isfinite(x).all() for x in check(values, mask, hiding == "causal"))


def test_values_whose_weights_underflow_are_left_out_though_they_come_first():
    values = draw(BFLOAT16, (), 20, 80, 16, 16)
    values[2][:70] = np.nan
    found = check(values, np.where(np.arange(80) < 70, -1e9, 0).astype(BFLOAT16))
    assert all(np.isfinite(x).all() for x in found)


def test_a_nan_reaches_only_the_queries_that_see_it():
    values = draw(BFLOAT16, (), 40, 40, 16, 16)
    values[2][30, 5] = np.nan
    y, *_ = check(values, is_causal=True)
    assert np.argwhere(np.isnan(y)).tolist() == [[row, 5] for row in range(30, 40)]


def test_a_weight_that_is_zero_without_any_mask():
    values = draw(BFLOAT16, (), 20, 20, 16, 16)
    values[0][:], values[1][1, 0] = 1, -np.inf
    assert all(np.isfinite(x).all() for x in check(values))


def test_what_all_keys_and_values_share_costs_the_gradients_no_accuracy():
    q, k, v, g = draw(BFLOAT16, (), 32, 64, 64, 64)
    check([q, (k + 3).astype(BFLOAT16), (v + 3).astype(BFLOAT16), g])


def test_a_scaled_gradient_does_not_overflow_float16_on_the_way():
    q, k, v, g = draw("float16", (), 16, 256, 64, 64)
    assert all(np.isfinite(x).all() for x in check([q / 10, k, v, g * 4096]))


@pytest.mark.parametrize(
    "arrange",
    [
        lambda x: xt.swapaxes(xt.ascontiguousarray(xt.swapaxes(x, 1, 2)), 1, 2),
        lambda x: xt.ascontiguousarray(x.mT).mT,
        lambda x: xt.concat([x, x], axis=-1)[..., 16:],
        lambda x: xt.concat([x[..., :1], x], axis=-1)[..., 1:],
        lambda x: xt.ascontiguousarray(x[..., ::-1, :])[..., ::-1, :],
    ],
    ids=["split heads", "transposed", "wider rows", "misaligned", "reversed"],
)
def test_any_layout(arrange):
    check(draw(BFLOAT16, (2, 2), 17, 20, 16, 16), is_causal=True, arrange=arrange)


def test_heads_in_several_bands(monkeypatch, fresh_plans):
    monkeypatch.setattr(flash_attention, "_CACHED_BYTES", 2 * 130 * 32)
    check(draw(BFLOAT16, (3,), 130, 130, 8, 8), is_causal=True)


@pytest.mark.real_gpu
@HALVES
@pytest.mark.parametrize("width", [32, 64, 80, 128])
@pytest.mark.parametrize("is_causal", [False, True])
def test_long_sequences(width, is_causal, dtype):
    check(draw(dtype, (2, 3), 1000, 1100, width, width), is_causal=is_causal)
