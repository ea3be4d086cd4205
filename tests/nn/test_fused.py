"""Each kernel behind `nn` against its composite form, in values and gradients."""

import math
from functools import partial

import numpy as np
import pytest
from fused_cases import (
    FUNCTIONS,
    SMALL,
    Call,
    Of,
    attention_case,
    case_label,
    class_targets,
    conv_case,
    each_of,
    random_mask,
    running_moments,
    without_kernels,
)

import xtensor as xt
from xtensor import _native
from xtensor.autograd import check_grads, variable
from xtensor.nn import functional as F

INF, NAN = math.inf, math.nan
# Either side of a vector, a block of a sum, a tile and a band.
EDGES = [
    *[(name, Of(n)) for name in ("relu", "silu") for n in (1, 16, 17)],
    *[("gelu", Of(n), tanh) for n in (15, 33) for tanh in (False, True)],
    *[(name, Of(3, n), -1) for name in ("softmax", "log_softmax") for n in (1, 16, 17, 1030)],
    ("softmax", Of(4, 3, 5), 0),
    ("softmax", Of(4, 3, 16), -2),
    *[("cross_entropy", Of(7, n), class_targets(7, n), None, -100, 0.1) for n in (1, 16, 1030)],
    *[("layer_norm", Of(3, n), 1, Of(n), None, 1e-3) for n in (1, 16, 1030)],
    ("rms_norm", Of(2, 3, 17), 2, None, 1e-3),
    ("group_norm", Of(3, 12), 3, Of(12), Of(12), 1e-3),
    ("group_norm", Of(2, 4, 5, 7), 1, None, Of(4), 1e-3),
    ("group_norm", Of(2, 4, 1030), 4, Of(4), None, 1e-3),
    ("batch_norm", Of(1, 3, 5), None, None, 1e-3),
    ("batch_norm", Of(40, 1, 9), Of(1), Of(1), 1e-3),
    ("batch_norm_eval", Of(1, 3), *running_moments(3), Of(3), Of(3), 1e-3),
    ("batch_norm_eval", Of(4, 3, 2), *running_moments(3), None, None, 1e-3),
    *[conv_case(3, 2, (3, n), filters, 3, padding=1) for n, filters in [(1, 1), (5, 8), (37, 11)]],
    conv_case(2, 5, 7, 3, 1),
    conv_case(1, 5, 7, 3, 1, stride=2),
    conv_case(1, 2, 3, 2, 1, padding=2),
    conv_case(1, 3, (9, 40), 4, 7, stride=2, padding=3),
    conv_case(2, 2, 13, 3, (3, 2), stride=(4, 3), padding=(0, 5), dilation=(2, 3)),
    conv_case(1, 2, (20, 6), 3, (4, 1), stride=(3, 1), padding=(2, 0), dilation=(2, 1)),
    conv_case(1, 2, 8, 3, 3, padding=9, dilation=9),
    conv_case(3, 6, 9, 12, 3, stride=2, padding=1, groups=6),
    conv_case(1, 1, (2, 1100), 16, (1, 3)),
    conv_case(1, 2, 4, 140, 4),
    conv_case(1, 80, 20, 140, (1, 3), groups=2),
    *[conv_case(1, 2, (1, n), 17, 1) for n in (40, 48, 80)],
    conv_case(1, 2, 4, 3, 2, stride=2**31 - 1),
    conv_case(1, 2, 4, 3, 2, stride=2**63 - 1),
    *[
        ("max_pool2d", Of(2, 3, 7, n), kernel, stride, (1, 1), (1, 1), ceil)
        for n, kernel, stride, ceil in [(40, (3, 3), (2, 2), False), (9, (2, 3), (3, 1), True)]
    ],
    ("max_pool2d", Of(1, 2, 9, 9), (9, 9), (9, 9), (0, 0), (1, 1), False),
    ("avg_pool2d", Of(1, 2, 6, 37), (3, 3), (2, 2), (1, 1), True, True, None),
    ("avg_pool2d", Of(1, 2, 7, 7), (2, 2), (3, 3), (0, 0), False, True, -3),
    ("adaptive_avg_pool2d", Of(2, 3, 7, 17), (1, 1)),
    ("adaptive_avg_pool2d", Of(2, 3, 7, 17), (1, 2)),
    attention_case((), 64, 96, 16, 70),
    attention_case((1,), 65, 97, 1, 1, causal=True),
    attention_case((2, 2), 33, 100, 5, 3, random_mask(2, 1, 1, 100)),
    attention_case((), 130, 20, 4, 4, Of(130, 20, tracked=False), True),
    (
        "attention",
        Of(2, 3, 6, 4),
        Of(2, 1, 7, 4),
        Of(7, 5),
        random_mask(4, 1, 1, 6, 7),
        False,
        -1.0,
    ),
]
# Enough for several tasks.
LARGE = [
    ("gelu", Of(40_000), False),
    ("softmax", Of(200, 90), 1),
    ("log_softmax", Of(9000, 2), 1),
    ("cross_entropy", Of(200, 90), class_targets(200, 90), None, -100, 0.0),
    ("layer_norm", Of(500, 100), 1, Of(100), Of(100), 1e-3),
    ("group_norm", Of(10, 6, 900), 2, Of(6), Of(6), 1e-3),
    ("batch_norm", Of(10, 6, 900), Of(6), Of(6), 1e-3),
    conv_case(3, 50, 19, 17, 3, padding=1),
    conv_case(5, 4, 40, 4, 3, padding=1, groups=4),
    ("max_pool2d", Of(3, 5, 70, 70), (2, 2), (2, 2), (0, 0), (1, 1), False),
    ("avg_pool2d", Of(3, 5, 50, 50), (2, 2), (2, 2), (0, 0), False, True, None),
    attention_case((2,), 150, 200, 8, 8, causal=True),
]
EMPTY = [
    ("linear", Of(3, 0), Of(2, 0), Of(2)),
    ("linear", Of(0, 2, 3), Of(2, 3), Of(2)),
    ("relu", Of(0)),
    ("softmax", Of(3, 0), -1),
    ("log_softmax", Of(0, 3), -1),
    ("cross_entropy", Of(0, 3), class_targets(0, 3), None, -100, 0.1),
    ("layer_norm", Of(0, 3), 1, Of(3), Of(3), 1e-3),
    ("group_norm", Of(0, 4, 2), 2, Of(4), None, 1e-3),
    ("batch_norm_eval", Of(0, 3, 2), *running_moments(3), Of(3), None, 1e-3),
    conv_case(0, 2, 5, 3, 3),
    conv_case(1, 2, 5, 0, 3),
    ("max_pool2d", Of(0, 2, 4, 4), (2, 2), (2, 2), (0, 0), (1, 1), False),
    ("avg_pool2d", Of(0, 2, 4, 4), (2, 2), (2, 2), (0, 0), False, True, None),
    ("adaptive_avg_pool2d", Of(1, 2, 4, 4), (0, 2)),
    attention_case((2,), 5, 0, 3, 2),
    attention_case((2,), 0, 5, 3, 2),
]


def _misaligned(x):
    if x.device != "cpu":
        return x
    moved = xt.zeros(x.nbytes + 1, dtype=xt.uint8)[1:].view(x.dtype).reshape(x.shape)
    moved[...] = x
    return moved


LAYOUTS = {
    "reversed": lambda x: xt.flip(xt.flip(x).reshape(-1, copy=True).reshape(x.shape)),
    "transposed": lambda x: xt.ascontiguousarray(x.transpose()).transpose(),
    "stepped": lambda x: xt.stack([x, x], axis=-1)[..., 0],
    "broadcast": lambda x: xt.broadcast_to(x[..., :1], x.shape),
    "misaligned": _misaligned,
}


@each_of(SMALL + EDGES + LARGE + EMPTY)
def test_values_and_gradients(case):
    for dtype in "float32", "float64":
        Call(case, dtype).check()


@each_of(SMALL)
def test_layouts_and_half_precision(case):
    for arrange in LAYOUTS.values():
        Call(case, "float64", arrange).check()
    Call(case, "float16").check()


@each_of(SMALL + EDGES)
def test_the_composite_forms_of_backward_kernels(case):
    Call(case).check(backward=without_kernels()(xt.Array.backward))


@pytest.mark.usefixtures("on_the_cpu")
def test_every_fused_op_has_a_kernel():
    ops = [op for op in _native.registry.values() if op.family == "fused"]
    assert len(ops) > 25
    for dtype in xt.float32, xt.float64:
        for op in ops:
            assert _native.has_kernel(op, (xt.ones(1, dtype=dtype),) * len(op.operands)), op.name


@each_of(SMALL)
def test_derivatives_to_second_order(case):
    call = Call(case)
    check_grads(call.function, [call.args[i] for i in call.places], 2)


@each_of(LARGE)
def test_threads_do_not_change_a_bit(case):
    call, before, found = Call(case, "float32"), xt.get_num_threads(), []
    try:
        for threads in 1, 3:
            xt.set_num_threads(threads)
            found.append([x.tobytes() for x in call.results()])
    finally:
        xt.set_num_threads(before)
    assert found[0] == found[1]


@pytest.mark.usefixtures("on_the_cpu")
def test_random_windows():
    rng = np.random.default_rng(0)
    for _ in range(40):
        kernel, stride, dilation, padding = (
            tuple(rng.integers(low, 5, 2).tolist()) for low in (1, 1, 1, 0)
        )
        reach = [
            max(1, d * (k - 1) + 1 - 2 * p)
            for k, d, p in zip(kernel, dilation, padding, strict=True)
        ]
        size = tuple((reach + rng.integers(0, 12, 2)).tolist())
        Call(conv_case(3, 2, size, 2, kernel, stride, padding, dilation)).check()
        padding = tuple(min(p, k // 2) for p, k in zip(padding, kernel, strict=True))
        x = Of(2, 1, size[0] + 8, size[1] + 8)
        Call(("max_pool2d", x, kernel, stride, padding, dilation, bool(size[0] % 2))).check()


EXTREME_ROWS = [[-INF] * 3, [-INF, 1, 2], [INF, 1, 2], [1, NAN, 2], [1e30, -1e30, 0], [-0.0, 0, 0]]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "case",
    [
        ("relu", Of(6, 3)),
        ("silu", Of(6, 3)),
        ("gelu", Of(6, 3), False),
        ("softmax", Of(6, 3), -1),
        ("log_softmax", Of(6, 3), -1),
        ("cross_entropy", Of(6, 3), np.ones(6, np.int64), None, -100, 0.0),
        ("max_pool2d", Of(1, 1, 6, 3), (2, 2), (1, 1), (1, 1), (1, 1), False),
    ],
    ids=case_label,
)
def test_infinities_and_nan(case, dtype):
    call = Call(case, dtype)
    call.args[0] = xt.asarray(EXTREME_ROWS, dtype=dtype).reshape(case[1].shape)
    for got, want in zip(call.results(), without_kernels()(call.results)(), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "function",
    [
        F.gelu,
        partial(F.gelu, approximate="tanh"),
        F.silu,
        F.mish,
        F.hardswish,
        without_kernels()(F.silu),
    ],
    ids=["gelu", "tanh gelu", "silu", "mish", "hardswish", "composite"],
)
def test_gated_activations_reach_their_limits(function, dtype):
    x = variable(xt.asarray([-INF, -1e30, 1e30, INF], dtype=dtype))
    y = function(x)
    y.backward(xt.ones(4, dtype=dtype))
    assert (y.tolist(), x.grad.tolist()) == ([0, 0, *x[2:].tolist()], [0, 0, 1, 1])


@pytest.mark.parametrize("hidden", [False, -INF, -1e30])
def test_queries_that_see_no_key_or_only_late_ones(hidden):
    seen = random_mask(20, 200)
    seen[3], seen[5, :150] = False, False
    mask = seen if hidden is False else np.where(seen, 0, hidden)
    call = Call(attention_case((2,), 20, 200, 4, 3, mask))
    call.check()
    assert call.results()[0][:, 3].any() == (hidden == -1e30)


def test_long_sums_and_large_means_stay_accurate():
    values = 1000 + np.random.default_rng(0).standard_normal((1, 100_000)).astype(np.float32)
    for name, *args in ("layer_norm", 1, None, None, 0.0), ("log_softmax", -1):
        got = FUNCTIONS[name](xt.asarray(values), *args)
        want = without_kernels()(FUNCTIONS[name])(xt.asarray(values, dtype=xt.float64), *args)
        assert xt.max(abs(got - want)) < 2e-4


@pytest.mark.parametrize("wrong", [3, -1])
def test_a_class_out_of_range(wrong):
    target = xt.zeros(2000, dtype=xt.int64)
    target[-1] = wrong
    with pytest.raises(IndexError, match=f"class {wrong} is out of range for 3 classes"):
        FUNCTIONS["cross_entropy"](xt.ones((2000, 3)), target, None, -100, 0.0)


@pytest.mark.usefixtures("on_the_cpu")
def test_attention_holds_no_matrix_of_scores():
    x = variable(xt.ones((1024, 4), dtype=xt.float32))
    xt.empty_cache()
    FUNCTIONS["attention"](x, x, x, None, True, 1.0).backward(x.detach())
    assert xt.memory_stats().cached < 1024 * 1024  # all that was freed is in the cache


@pytest.mark.usefixtures("on_the_cpu")
def test_relu_keeps_no_wide_copy_of_a_half_type():
    x = variable(xt.ones(2**18, dtype=xt.float16))
    before = xt.memory_stats().allocated
    y = F.relu(x)
    assert xt.memory_stats().allocated - before < 2 * y.nbytes


def test_a_kernel_refuses_arrays_of_another_size_or_dtype():
    x = xt.ones((2, 4))
    for weight in xt.ones(3), xt.ones(4, dtype=xt.float32):
        with pytest.raises(ValueError, match="expected 4 contiguous items of float64"):
            FUNCTIONS["layer_norm"](x, 1, weight, None, 1e-5)
