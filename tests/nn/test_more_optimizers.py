"""Adagrad, Adadelta, L-BFGS and `clip_grad_value_`."""

import copy
import math

import numpy as np
import pytest
from arrays import make, read
from torch_twins import assert_close, grid, normal, torch

import xtensor as xt
from xtensor import nn
from xtensor.nn import optim

COMMON = {"weight_decay": [0, 0.1], "maximize": [False, True]}
RULES = [
    *[("Adagrad", o) for o in grid(lr_decay=[0, 0.2], **COMMON)],
    ("Adagrad", {"initial_accumulator_value": 0.5, "eps": 0.1}),
    *[("Adadelta", o) for o in grid(**COMMON)],
    ("Adadelta", {"rho": 0.5, "eps": 0.01, "lr": 0.3}),
]


def parameters(*values):
    return [nn.Parameter(x) for x in values], [torch.nn.Parameter(torch.tensor(x)) for x in values]


def keys(optimizer):
    return {index: set(state) for index, state in optimizer.state_dict()["state"].items()}


@pytest.mark.parametrize(("name", "options"), RULES)
def test_adagrad_and_adadelta(name, options):
    xs, ys = parameters(normal(3, 4), normal(), normal(0), normal(5))
    own, other = (
        getattr(library, name)([{"params": p[:3]}, {"params": p[3], "lr": 0.1}], **options)
        for library, p in ((optim, xs), (torch.optim, ys))
    )
    for step in range(8):
        assert keys(own) == keys(other)
        for k, (x, y) in enumerate(zip(xs, ys, strict=True)):
            g, absent = np.asarray(normal(*x.shape, seed=step)), (step + k) % 3 == 1
            x.grad, y.grad = (None, None) if absent else (make(g, "reversed"), torch.tensor(g))
        assert own.step(lambda: 5) == other.step(lambda: 5)
        if step in (0, 4):
            own.state.clear()
            own.load_state_dict(other.state_dict())
    for x, y in zip(xs, ys, strict=True):
        assert_close(x, y)


def test_a_group_of_adagrad_has_its_own_starting_sum():
    a, b = nn.Parameter([1]), nn.Parameter([1])
    optimizer = optim.Adagrad([{"params": a, "initial_accumulator_value": 9}], lr=1)
    optimizer.add_param_group({"params": b, "initial_accumulator_value": 48})
    a.grad = b.grad = [4]
    optimizer.step()
    assert [a.item(), b.item()] == pytest.approx([1 - 4 / 5, 1 - 4 / 8])


@pytest.mark.parametrize("kind", [optim.Adagrad, optim.Adadelta])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_half_parameter_is_the_float32_one_rounded(kind, dtype):
    values = xt.asarray(normal(4, 9000), dtype=dtype)  # large enough to be fused
    half, single = nn.Parameter(values[0]), nn.Parameter(values[0].astype(xt.float32))
    optimizer = kind([half, single], lr=0.003, weight_decay=0.1)
    for g in values[1:]:
        half.grad, single.grad = g, g.astype(xt.float32)
        optimizer.step()
    assert xt.all(half == single.astype(dtype))
    assert xt.all(optimizer.state[half]["master_param"] == single)


def valley(a, b):
    return (10 * (a[:, 1:] - a[:, :-1] ** 2) ** 2).sum() + ((1 - a) ** 2).sum() + (b - 2) ** 4


def closure_of(optimizer, loss, seen=None):
    params = optimizer.param_groups[0]["params"]

    def closure():
        optimizer.zero_grad()
        value = loss(*params)
        value.backward()
        if seen is not None:
            seen.append(value.item())
        return value

    return closure


SEARCH = {"line_search_fn": "strong_wolfe"}


@pytest.mark.parametrize(
    "options",
    [
        {"lr": 0.2, "max_iter": 5},
        {"lr": 0.1, "max_iter": 9, "max_eval": 4, "history_size": 2},
        {"lr": 0.5, "tolerance_change": 0.5},
        *[SEARCH | o for o in grid(lr=[1e-3, 1, 30], max_iter=[1, 2, 6])],
        SEARCH | {"lr": 300, "max_iter": 4, "max_eval": 40, "history_size": 3},
        SEARCH | {"tolerance_grad": 0.5},
    ],
    ids=str,
)
def test_lbfgs_tries_the_points_that_pytorch_does(options, tmp_path):
    xs, ys = parameters(normal(2, 3) / 2, normal(), normal(2))
    found, expected = [], []
    own, other = optim.LBFGS(xs, **options), torch.optim.LBFGS(ys, **options)
    for step in range(4):
        if step == 2:
            torch.save(other.state_dict(), tmp_path / "state")
            (own := optim.LBFGS(xs)).load_state_dict(nn.load(tmp_path / "state"))
        with xt.autograd.no_grad():
            loss = own.step(closure_of(own, lambda a, b, unused: valley(a, b), found))
        other_loss = other.step(closure_of(other, lambda a, b, unused: valley(a, b), expected))
        assert_close(loss, other_loss, 1e-8)
        assert keys(own) == keys(other)
    np.testing.assert_allclose(found, expected, rtol=1e-8)
    for key in "n_iter", "func_evals":
        assert own.state[xs[0]][key] == other.state[ys[0]][key]
    for x, y in zip(xs, ys, strict=True):
        assert_close(x, y, 1e-8)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_lbfgs_resumes_and_converges(dtype, tmp_path):
    xs = [nn.Parameter(xt.zeros(shape, dtype=dtype)) for shape in ((1, 3), ())]
    first = optim.LBFGS(xs, max_iter=6, **SEARCH)
    first.step(closure_of(first, valley))
    nn.save(first.state_dict(), tmp_path / "state")
    second, third = optim.LBFGS(copy.deepcopy(xs)), copy.deepcopy(first)
    second.load_state_dict(nn.load(tmp_path / "state"))
    for optimizer in first, second, third:
        for _ in range(5):
            optimizer.step(closure_of(optimizer, valley))
        assert [x.tolist() for x in optimizer.param_groups[0]["params"]] == [x.tolist() for x in xs]
    assert valley(*xs).item() < 1e-3 and first.state[xs[0]]["d"].dtype == xt.float32


def test_small_moves_of_lbfgs_add_up_in_a_half_type():
    x = nn.Parameter(xt.ones(1, dtype="bfloat16"))
    optimizer = optim.LBFGS([x], lr=2**-12, max_iter=1)
    for _ in range(32):
        optimizer.step(closure_of(optimizer, xt.sum))
    assert x.item() == 1 - 2**-7


def test_the_line_search_backs_out_of_where_the_loss_is_undefined():
    optimizer = optim.LBFGS([x := nn.Parameter([3.0])], lr=50, max_eval=60, **SEARCH)
    optimizer.step(closure_of(optimizer, lambda x: (x - xt.log(x)).sum()))
    assert x.item() == pytest.approx(1, abs=1e-3)


def test_an_error_in_a_trial_leaves_the_parameters_where_they_were():
    optimizer = optim.LBFGS([x := nn.Parameter([3.0])], **SEARCH)
    with pytest.raises(KeyError):
        optimizer.step(closure_of(optimizer, lambda x: {3: x.sum()}[x.item()]))
    assert x.item() == 3


def test_the_closure_of_lbfgs_may_clamp_the_parameters():
    def loss(x):
        x.detach()[...] = x.detach().clip(0, 1)
        return ((x - 0.9) ** 4).sum() + x[0]

    (x,), (y,) = parameters(normal(5) * 2)
    for optimizer in optim.LBFGS([x], max_iter=5), torch.optim.LBFGS([y], max_iter=5):
        optimizer.step(closure_of(optimizer, loss))
    assert_close(x, y)


def test_a_state_that_does_not_fit_lbfgs_is_refused():
    optimizer = optim.LBFGS([nn.Parameter([3.0])])
    optimizer.step(closure_of(optimizer, lambda x: (x**4).sum()))
    with pytest.raises(ValueError, match=r"state\.0\..* has shape \(1,\)"):
        optim.LBFGS([nn.Parameter([1, 2])]).load_state_dict(optimizer.state_dict())


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, "Adagrad: lr_decay", lambda p: optim.Adagrad(p, lr_decay=-1)),
        (ValueError, "Adadelta: rho", lambda p: optim.Adadelta(p, rho=1.5)),
        (ValueError, "one group", lambda p: optim.LBFGS([{"params": x} for x in p])),
        (ValueError, "line_search_fn", lambda p: optim.LBFGS(p, line_search_fn="wolfe")),
        (ValueError, "history_size", lambda p: optim.LBFGS(p, history_size=0)),
        (TypeError, "needs a closure", lambda p: optim.LBFGS(p).step(None)),
        (TypeError, "closure must be a number", lambda p: optim.LBFGS(p).step(lambda: None)),
        (ValueError, r"one number.*\(2,\)", lambda p: optim.LBFGS(p).step(lambda: p[0])),
        (ValueError, "clip_value", lambda p: optim.clip_grad_value_(p, -1)),
    ],
)
def test_refusals(error, message, call):
    with pytest.raises(error, match=message):
        call([nn.Parameter([1, 2]), nn.Parameter([3])])


@pytest.mark.parametrize("dtype", ["float64", "float16"])
@pytest.mark.parametrize("limit", [0, 0.5, 1e9, math.inf])
def test_clipping_by_value(dtype, limit):
    values = np.array([-3, -0.25, 0.75, math.nan], dtype)
    a, b, without = (nn.Parameter(values) for _ in range(3))
    a.grad = b.grad = shared = make(values, "reversed")
    assert optim.clip_grad_value_(iter([a, without]), limit) is None
    np.testing.assert_array_equal(read(a.grad), np.clip(values.astype(float), -limit, limit))
    np.testing.assert_array_equal(read(shared), values)
    assert without.grad is None
