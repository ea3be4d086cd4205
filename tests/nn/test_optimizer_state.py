"""`optimizer.state`, and optimisers that users write as they would for PyTorch."""

import copy
import pickle
from collections import defaultdict, deque

import mock_device
import numpy as np
import pytest
from arrays import read

import xtensor as xt
from xtensor import nn
from xtensor.autograd import no_grad, variable
from xtensor.nn import optim


class Lion(optim.Optimizer):
    def __init__(self, params, lr=0.1, betas=(0.9, 0.99)):
        super().__init__(params, {"lr": lr, "betas": betas})

    @no_grad()
    def step(self, closure=None):
        self.state["calls"] = self.state.get("calls", 0) + 1
        for group in self.param_groups:
            for p in group["params"]:
                state, (fast, slow) = self.state[p], group["betas"]
                if len(state) == 0:
                    state.update(mean=xt.zeros_like(p), step=0.5, note=("a", None), norms=[])
                    state["flips"] = {"count": xt.zeros_like(p, dtype=xt.int32)}
                state["step"] += 1
                state["norms"].append(abs(p.grad).sum())
                sign = xt.sign(fast * state["mean"] + (1 - fast) * p.grad)
                state["flips"]["count"] += sign != xt.sign(state["mean"])
                p -= group["lr"] / state["step"] * sign + 0.01 * state["mean"]
                state["mean"] *= slow
                state["mean"] += (1 - slow) * p.grad


class AveragedSGD(optim.SGD):
    def __init__(self, params):
        super().__init__(params, lr=0.1, momentum=0.5, dampening=0.5)

    def step(self):
        for p in self.param_groups[0]["params"]:
            self.state[p]["mean"] = (self.state[p].get("mean", 0) + p.detach()) / 2
        super().step()


def start(kind, dtype="float32"):
    xt.random.seed(0)
    model = nn.Linear(3, 2, dtype=dtype)
    return model, kind(model.parameters())


def train(model, optimizer, steps):
    for _ in range(steps):
        optimizer.zero_grad()
        (model([[1, -2, 0.5]]) ** 2).sum().backward()
        optimizer.step()
    return contents([model.state_dict(), optimizer.state_dict()])


def contents(value):
    if isinstance(value, dict):
        return {key: contents(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(contents, value))
    return (value.dtype, value.tolist()) if isinstance(value, xt.Array) else value


def through_a_file(run, kind, folder):
    nn.save({"model": run[0].state_dict(), "optimizer": run[1].state_dict()}, folder / "run")
    saved, (model, optimizer) = nn.load(folder / "run"), start(kind, run[0].weight.dtype)
    model.load_state_dict(saved["model"])
    optimizer.load_state_dict(saved["optimizer"])
    return model, optimizer


@pytest.mark.parametrize("kind", [Lion, AveragedSGD, optim.Adagrad, optim.Adadelta])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_run_resumes_from_a_file_a_pickle_or_a_copy(kind, dtype, tmp_path):
    run = start(kind, dtype)
    train(*run, 3)
    twins = through_a_file(run, kind, tmp_path), pickle.loads(pickle.dumps(run)), copy.deepcopy(run)
    expected = train(*run, 3)
    assert [train(*twin, 3) for twin in twins] == [expected] * 3


def test_what_a_subclass_adds_leaves_the_update_alone():
    plain = start(lambda params: optim.SGD(params, lr=0.1, momentum=0.5, dampening=0.5))
    assert train(*start(AveragedSGD), 3)[0] == train(*plain, 3)[0]


def test_saved_and_loaded_states_are_copies():
    (model, first), (other, second) = start(Lion), start(Lion)
    train(model, first, 1)
    saved = first.state_dict()
    before = contents(saved)
    second.load_state_dict(saved)
    train(model, first, 1), train(other, second, 1)
    assert contents(saved) == before and before["state"]["calls"] == 1


def test_the_state_follows_its_parameter():
    model, optimizer = start(Lion)
    train(model, optimizer, 1)
    state = optimizer.state[model.bias]
    for dtype, expected in ("float64", "float64"), ("float16", "float32"), ("float64", "float64"):
        train(model.to(dtype=dtype), optimizer, 1)
        assert state["mean"].dtype == state["norms"][0].dtype == expected
        assert state["flips"]["count"].dtype == xt.int32
    model.to(mock_device.device)
    assert optimizer.state_dict()["state"][1]["mean"].device is mock_device.device
    assert optimizer.state[model.bias] is state
    assert state["flips"]["count"].device is state["norms"][0].device is mock_device.device


def test_loading_moves_and_widens_arrays_but_never_narrows_them():
    x = nn.Parameter(xt.ones(2, dtype="float32", device=mock_device.device))
    optimizer = Lion([x])
    state = {key: xt.ones(2, dtype=key) for key in ("float16", "float64", "bool")}
    state |= {"recent": deque([xt.ones(1)], maxlen=2), "host": np.ones(1)}
    optimizer.load_state_dict(optimizer.state_dict() | {"state": {0: state}})
    *arrays, recent, host = optimizer.state[x].values()
    assert [a.dtype.name for a in arrays] == ["float32", "float64", "bool"]
    assert {a.device for a in (*arrays, *recent)} == {x.device}
    assert recent.maxlen == 2 and type(host) is np.ndarray


@pytest.mark.parametrize("leaf", [nn.Parameter, variable])
def test_it_is_a_mapping_by_identity(leaf):
    a, b = leaf(xt.ones(2)), leaf(xt.ones(2))
    optimizer = optim.Adam([a, b])
    state, a.grad = optimizer.state, [1, 2]
    optimizer.step()
    assert a in state and b not in state and state.get(b) is state.pop(b, None) is None
    ((key, value),) = state.items()
    assert key is a and value is state[a] and value["step"] == 1 and "exp_avg" in repr(state)
    np.testing.assert_allclose(read(value["exp_avg"]), [0.1, 0.2])
    twin = copy.deepcopy(optimizer)
    assert twin.state[twin.param_groups[0]["params"][0]]["step"] == 1
    with pytest.raises(KeyError):
        state.pop(b)
    assert state.setdefault(b, {"step": 7}) == state[b] == {"step": 7} and len(state) == 2
    del state[b]
    assert state[b] == {} and state.pop(a) is value
    state.clear()
    assert not state and optimizer.state_dict()["state"] == {}


@pytest.mark.parametrize(
    "reset", [lambda o: o.state.clear(), lambda o: setattr(o, "state", defaultdict(dict))]
)
def test_the_state_can_be_reset(reset):
    model, optimizer = start(optim.Adam)
    train(model, optimizer, 2)
    twin = copy.deepcopy(model)
    reset(optimizer)
    assert train(model, optimizer, 2) == train(twin, optim.Adam(twin.parameters()), 2)


def test_a_key_that_could_pass_for_a_parameters_number_is_refused():
    optimizer = start(Lion)[1]
    optimizer.state[0] = 1
    with pytest.raises(TypeError, match="must be parameters or strings, not 0"):
        optimizer.state_dict()
