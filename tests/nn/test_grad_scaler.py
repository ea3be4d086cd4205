"""`nn.GradScaler`."""

import copy
import math
import pickle

import numpy as np
import pytest
from recorder import Recorder
from torch_twins import assert_close, normal, torch

import xtensor as xt
from xtensor import nn
from xtensor.nn import optim


def train(scaler, optimizers, clip, steps):
    """Two accumulated passes, and two optimisers whose gradients overflow at different times."""
    (a,), (b,) = (optimizer.param_groups[0]["params"] for optimizer in optimizers)
    states = []
    for step in steps:
        for part in 1, 2:
            first = (a**2).sum() * (math.inf if step in (3, 12) else part)
            second = (b**3).sum() * (math.nan if step in (3, 4) else part)
            for loss in scaler.scale((first, second)):
                loss.backward()
        scaler.unscale_(optimizers[0])
        clip(a, 1.0)
        for optimizer in optimizers:
            scaler.step(optimizer)
            optimizer.zero_grad()
        scaler.update(100.0 if step == 14 else None)
        states.append(scaler.state_dict())
    return states


@pytest.mark.parametrize(
    "options", [{}, {"init_scale": 1000.1, "growth_factor": 1.7, "backoff_factor": 0.3}]
)
def test_a_run_is_pytorchs(options, tmp_path):
    values = normal(3).astype("float32"), normal().astype("float32")
    xs, ys = [*map(nn.Parameter, values)], [torch.nn.Parameter(torch.tensor(x)) for x in values]
    own = [optim.SGD(xs[:1], 0.1, 0.9), optim.Adam(xs[1:])], optim.clip_grad_norm_
    other = [torch.optim.SGD(ys[:1], 0.1, 0.9), torch.optim.Adam(ys[1:])]
    other = other, torch.nn.utils.clip_grad_norm_
    scaler = nn.GradScaler(growth_interval=3, **options)
    theirs = torch.amp.GradScaler("cpu", growth_interval=3, **options)
    assert train(scaler, *own, range(9)) == train(theirs, *other, range(9))
    nn.save(theirs.state_dict(), tmp_path / "scaler")
    (scaler := nn.GradScaler("cpu")).load_state_dict(nn.load(tmp_path / "scaler"))
    scaler = pickle.loads(pickle.dumps(scaler))
    assert train(scaler, *own, range(9, 17)) == train(theirs, *other, range(9, 17))
    assert scaler.get_scale() == theirs.get_scale() and scaler.is_enabled()
    for x, y in zip(xs, ys, strict=True):
        assert_close(x, y, 1e-6)


def ready(scaler=None, dtype="float32"):
    x, scaler = nn.Parameter(xt.ones(2, dtype=dtype)), scaler or nn.GradScaler()
    scaler.scale(x.sum()).backward()
    return scaler, optim.SGD([x], lr=0.5), x


def test_gradients_that_float16_would_lose_survive():
    x, scaler = nn.Parameter([1.0]), nn.GradScaler()
    optimizer, weight = optim.SGD([x], lr=2.0**29), xt.asarray([2**-15], dtype="float16")
    loss = ((x.astype(xt.float16) * weight).astype(xt.float32) * 2**-15).sum()
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    assert x.item() == 0.5


def test_the_scaled_loss_does_not_overflow_a_half_type():
    loss = xt.asarray(2, dtype="float16")
    scaled, (again,) = nn.GradScaler().scale([loss, (loss,)])
    assert scaled.item() == again.item() == 2**17 and scaled.dtype == xt.float32


@pytest.mark.parametrize("dtype", ["bfloat16", "float64"])
def test_gradients_of_other_dtypes(dtype):
    scaler, optimizer, x = ready(dtype=dtype)
    scaler.step(optimizer)
    assert (x.tolist(), x.grad.tolist()) == ([0.5, 0.5], [1, 1])


def test_a_disabled_scaler_only_steps():
    scaler, optimizer, x = ready(nn.GradScaler(enabled=False))
    scaler.unscale_(optimizer), scaler.load_state_dict({})
    assert scaler.step(optimizer, lambda: 7) == 7 and x.tolist() == [0.5, 0.5]
    scaler.update()
    assert scaler.scale(x) is x and not scaler.is_enabled()
    assert (scaler.get_scale(), scaler.state_dict()) == (1, {})


def test_shared_gradients_and_parameters_are_unscaled_once():
    scaler, first, x = ready()
    y = nn.Parameter([1, 1])
    y.grad = x.grad
    second, third = optim.SGD([x, y], lr=0.25), optim.SGD([x], lr=1)
    scaler.step(first), scaler.step(second)
    assert (x.tolist(), y.tolist()) == ([0.25, 0.25], [0.75, 0.75])
    third.zero_grad()
    scaler.scale(x.sum()).backward()
    scaler.step(third)
    assert x.tolist() == [-0.75, -0.75]


@pytest.mark.parametrize(("scale", "gradient"), [(2.0**-126, math.nan), (2.0**127, 1)])
def test_the_scale_stays_within_float32(scale, gradient):
    scaler, optimizer, x = ready(nn.GradScaler(init_scale=scale, growth_interval=1))
    x.grad = [gradient, 0]
    scaler.step(optimizer), scaler.update()
    assert scaler.get_scale() == scale and x.tolist() == [1, 1]


def test_an_iteration_reads_one_value():
    model, scaler = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 1)), nn.GradScaler()
    optimizer, recorder = optim.Adam(model.parameters()), Recorder()
    scaler.scale(model([1, 2]).sum()).backward()
    with recorder.layer:
        scaler.unscale_(optimizer)
        optim.clip_grad_norm_(model.parameters(), 1)
        scaler.step(optimizer), scaler.update(), scaler.get_scale()
    reads = [name for name in recorder.names if xt._native.registry[name].family == "read"]
    assert len(reads) == 1 and "adam_step" in recorder.names


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (RuntimeError, r"unscale_\(\) has already", lambda s, o: (s.unscale_(o), s.unscale_(o))),
        (RuntimeError, r"unscale_: step\(\) has", lambda s, o: (s.step(o), s.unscale_(o))),
        (RuntimeError, r"step: step\(\) has", lambda s, o: (s.step(o), s.step(o))),
        (RuntimeError, "no closure", lambda s, o: s.step(o, closure=print)),
        (RuntimeError, "no closure", lambda s, o: s.step(o, print)),
        (RuntimeError, r"no step\(\)", lambda s, o: s.update()),
        (RuntimeError, "nothing was scaled", lambda s, o: nn.GradScaler().step(o)),
        (RuntimeError, "has a gradient", lambda s, o: (o.zero_grad(), s.step(o))),
        (RuntimeError, "cannot be copied", lambda s, o: (s.step(o), copy.copy(s))),
        (RuntimeError, "is empty", lambda s, o: s.load_state_dict({})),
        (ValueError, "lacks the keys", lambda s, o: s.load_state_dict({"scale": 1})),
        (ValueError, "float16 gradients", lambda s, o: s.step(ready(s, "float16")[1])),
        (ValueError, "new_scale", lambda s, o: s.update(0)),
        (ValueError, "growth_factor", lambda s, o: nn.GradScaler(growth_factor=1)),
        (ValueError, "backoff_factor", lambda s, o: s.set_backoff_factor(1)),
        (TypeError, "init_scale by name", lambda s, o: nn.GradScaler(1024.0)),
        (TypeError, "needs Arrays", lambda s, o: s.scale(np.ones(2))),
        (TypeError, "needs an Optimizer", lambda s, o: s.step(nn.ReLU())),
    ],
)
def test_misuse(error, message, call):
    scaler, optimizer, _ = ready()
    with pytest.raises(error, match=message):
        call(scaler, optimizer)
    assert scaler.get_scale() == 2**16
