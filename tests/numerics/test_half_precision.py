"""Half types give what float32 gives, rounded once."""

import copy
import pickle

import numpy as np
import pytest
from arrays import Near, assert_matches, read

import xtensor as xt
from xtensor import nn
from xtensor.nn import optim

HALVES = ["float16", "bfloat16"]
BINARY = ["add", "subtract", "multiply", "divide", "floor_divide", "remainder", "pow", "maximum"]
BINARY += ["minimum", "atan2", "copysign", "hypot", "logaddexp"]
UNARY = ["square", "reciprocal", "sqrt", "rsqrt", "exp", "expm1", "log", "log1p", "sin", "tan"]
UNARY += ["sinh", "tanh", "asinh", "sum", "prod", "mean", "var", "std", "nanmean", "nanstd"]


def drawn(shape, dtype, seed=0):
    rng = np.random.default_rng(seed)
    return xt.asarray(rng.standard_normal(shape) * 10.0 ** rng.uniform(-5, 4, shape), dtype=dtype)


def rounded(x, dtype):
    return read(x.astype(dtype))


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("name", BINARY)
def test_ops_with_a_python_number(name, dtype):
    function, x = getattr(xt, name), drawn(300, dtype)
    wide = x.astype(xt.float32)
    for number in 100_000, 1e-9, 0.1, -2049, 1.0003, 3e7:
        assert_matches(function(x, number), rounded(function(wide, number), dtype), number)
        assert_matches(function(number, x), rounded(function(number, wide), dtype), number)


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("name", UNARY)
def test_functions_of_one_array(name, dtype):
    function, x = getattr(xt, name), drawn((40, 5), dtype)
    options = {"axis": 1} if UNARY.index(name) >= UNARY.index("sum") else {}
    assert_matches(
        function(x, **options), rounded(function(x.astype(xt.float32), **options), dtype)
    )


def test_a_python_number_is_not_rounded_first():
    x = xt.asarray([0.001], dtype=xt.float16)
    assert (x * 100_000).tolist() == [100.0625]
    assert xt.multiply(x, 100_000, out=xt.empty(1)).tolist() == [100.0625]
    assert xt.index_add(0 * x, [0], x, alpha=100_000).tolist() == [100.0625]
    assert xt.addmm(x, x[None], xt.ones_like(x[None]), alpha=100_000).tolist() == [[100.0625]]
    assert xt.addmm(x, x[None], 0 * x[None], beta=100_000).tolist() == [[100.0625]]
    large = xt.full((1, 1), 1024, dtype=xt.float16)
    assert xt.addmm(0, large, large, alpha=2**-10).tolist() == [[1024]]
    assert (large / 2**20).tolist() == [[2**-10]]
    x *= 100_000
    assert x.tolist() == [100.0625]


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "complex64"])
def test_a_python_number_beyond_single_precision(dtype):
    x = xt.asarray([2.0**-100, 0, 1], dtype=dtype)
    expected = [2.0**100, 0, np.inf]
    assert (x * 2**200).tolist() == (x / 2.0**-200).tolist() == expected
    assert (x * 2**200).dtype == x.dtype
    assert xt.multiply(x, 2.0**200, out=xt.empty(3, dtype=xt.complex128)).tolist() == expected


@pytest.mark.parametrize("dtype", [*HALVES, "float32"])
def test_a_comparison_rounds_the_number(dtype):
    x = xt.asarray([0.1], dtype=dtype)
    assert (x == 0.1) & (x <= 0.1) & (x >= 0.1)
    assert xt.nextafter(x, 0.1) == x


def test_composed_functions_round_once():
    a, b = xt.asarray([[300, 300, 0], [300, 301, 0]], dtype=xt.float16)
    assert xt.linalg.cross(a, b).tolist() == [0, 0, 300]
    large = xt.asarray(60_000, dtype=xt.float16)
    assert not xt.isclose(large, -large, rtol=1.5)


OPTIMIZERS = {
    "plain SGD": lambda p: optim.SGD(p, lr=1e-3),
    "SGD": lambda p: optim.SGD(p, lr=1e-3, momentum=0.9, dampening=0.5, weight_decay=0.01),
    "Adam": lambda p: optim.Adam(p, amsgrad=True),
    "AdamW": optim.AdamW,
    "RMSprop": lambda p: optim.RMSprop(p, momentum=0.5, centered=True, maximize=True),
}


def take_steps(optimizer, gradients):
    (x,) = optimizer.param_groups[0]["params"]
    for g in gradients:
        x.grad = xt.asarray(g, dtype=x.dtype)
        optimizer.step()
    return x.detach()


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("name", OPTIMIZERS)
@pytest.mark.parametrize("step", [1, 2], ids=["contiguous", "strided"])
def test_an_optimizers_run(name, dtype, step):
    start, gradients = drawn(50, dtype), abs(drawn((60, 50), dtype, 1))
    gradients[::7] = 0
    half = OPTIMIZERS[name]([xt.repeat(start, step)[::step].detach()])
    half.param_groups[0]["params"][0].requires_grad = True
    single = OPTIMIZERS[name]([nn.Parameter(start.astype(xt.float32))])
    found, expected = take_steps(half, gradients), take_steps(single, gradients)
    assert_matches(found, rounded(expected, dtype))
    states = [optimizer.state_dict()["state"].get(0, {}) for optimizer in (half, single)]
    for key in states[1].keys() - {"step"}:
        assert_matches(states[0][key], read(states[1][key]), key)


def parameter(value, dtype):
    return nn.Parameter(xt.asarray([value], dtype=dtype))


def test_adam_with_small_gradients():
    optimizer = optim.Adam([parameter(2, "float16")], lr=0.01)
    assert_matches(take_steps(optimizer, [[0.002], [0]]), Near([1.9833], xt.float16, 0.5))


def test_small_changes_add_up():
    optimizer = optim.Adam([parameter(2, "bfloat16")])
    assert take_steps(optimizer, [[1]] * 1000).tolist() == [1]
    squares = optimizer.state_dict()["state"][0]["exp_avg_sq"]
    assert_matches(squares, Near([1 - 0.999**1000], xt.float32, 200))


@pytest.mark.parametrize("dtype", HALVES)
def test_a_write_to_a_parameter_overrides_its_master(dtype):
    optimizer = optim.SGD([nn.Parameter(xt.ones(2, dtype=dtype))], lr=2**-13)
    take_steps(optimizer, [[1, 1]])[0] = 0
    assert take_steps(optimizer, [[0, 1]] * 63).tolist() == [0, 1 - 2**-7]


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_resumed_run_equals_an_unbroken_one(name):
    gradients = drawn((12, 9), "bfloat16")
    first = OPTIMIZERS[name]([nn.Parameter(xt.ones(9, dtype="bfloat16"))])
    second = OPTIMIZERS[name]([nn.Parameter(take_steps(first, gradients[:6]))])
    second.load_state_dict(first.state_dict())
    third = pickle.loads(pickle.dumps(first))
    for optimizer in first, second, third:
        take_steps(optimizer, gradients[6:])
    for key, value in first.state_dict()["state"][0].items():
        assert all(xt.all(o.state_dict()["state"][0][key] == value) for o in (second, third))


@pytest.mark.parametrize("dtype", HALVES)
def test_state_that_was_stored_in_half_precision(dtype):
    half, single = (optim.Adam([parameter(2, own)], lr=0.1) for own in (dtype, "float32"))
    moments = {"exp_avg": [0.25], "exp_avg_sq": [0.125]}
    state = {"step": 3} | {key: xt.asarray(value, dtype=dtype) for key, value in moments.items()}
    stored = half.state_dict() | {"state": {0: state}}
    unpickled = copy.deepcopy(half)
    (x,) = unpickled.param_groups[0]["params"]
    unpickled.state[x] = dict(state)
    half.load_state_dict(stored), single.load_state_dict(stored)
    expected = rounded(take_steps(single, [[0.5]] * 3), dtype)
    for optimizer in half, unpickled:
        assert_matches(optimizer.state_dict()["state"][0]["exp_avg"], np.float32([0.25]))
        assert_matches(take_steps(optimizer, [[0.5]] * 3), expected)


def test_state_follows_a_parameter_to_another_dtype():
    model = nn.Linear(1, 1, bias=False)
    optimizer = optim.SGD(model.parameters(), momentum=0.5)
    for dtype, keys in [("float32", 1), ("float16", 2), ("float64", 1)]:
        model.to(dtype=dtype)
        take_steps(optimizer, [[[1]]])
        state = optimizer.state_dict()["state"][0]
        assert [x.dtype for x in state.values()] == [xt.result_type(dtype, xt.float32)] * keys
    assert state["momentum_buffer"].tolist() == [[1.75]]


def test_a_centred_variance_does_not_round_below_zero():
    optimizer = optim.RMSprop(
        [nn.Parameter(xt.ones(50, dtype="float32"))], alpha=0.7, centered=True
    )
    assert xt.all(xt.isfinite(take_steps(optimizer, [drawn(50, "float32")] * 80)))


def final_loss(make_optimizer, dtype):
    xt.random.seed(0)
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((128, 8))
    classes = xt.asarray(np.argmax(np.sin(inputs[:, :4]) + rng.normal(0, 0.7, (128, 4)), axis=1))
    model = nn.Sequential(nn.Linear(8, 12), nn.LayerNorm(12), nn.GELU(), nn.Linear(12, 4))
    optimizer, losses = make_optimizer(model.to(dtype=dtype).parameters()), []
    for _ in range(150):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(xt.asarray(inputs, dtype=dtype)), classes)
        loss.backward()
        optim.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        losses.append(loss.detach().item())
    assert losses[-1] < 0.8 * losses[0]
    return losses[-1]


@pytest.mark.parametrize(
    "make_optimizer", [optim.AdamW, lambda p: optim.SGD(p, 6e-3, 0.9)], ids=["AdamW", "SGD"]
)
def test_a_small_network_trains_as_in_float32(make_optimizer):
    expected = final_loss(make_optimizer, "float32")
    for dtype in HALVES:
        assert final_loss(make_optimizer, dtype) == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("affine", [True, False])
def test_running_statistics_neither_stall_nor_overflow(dtype, affine):
    dtype = getattr(xt, dtype)
    x = xt.asarray([[[0.0, 1024] * 4]] * 2, dtype=dtype)
    made = nn.BatchNorm1d(1, momentum=0.02, affine=affine, dtype=dtype)
    for norm in made, nn.BatchNorm1d(1, momentum=0.02, affine=affine).to(dtype=dtype):
        for _ in range(300):
            assert norm(x).dtype == dtype
        left = 0.98**300
        assert norm.running_mean.item() == pytest.approx(512 * (1 - left), rel=1e-4)
        assert norm.running_var.item() == pytest.approx(512**2 * 16 / 15 * (1 - left), rel=1e-4)
        assert norm.eval()(x)[0, 0, 1].item() == pytest.approx(0.97, abs=0.01)
