"""Pickles and checkpoints that release 0.1.0 wrote. Never write these fixtures anew."""

import pickle
import pkgutil
from pathlib import Path

import numpy as np
import pytest

import xtensor as xt
from xtensor import nn

FIXTURES = Path(__file__).parent / "fixtures"
RUNS = [f"{o}-{dtype}" for o in ("SGD", "Adam", "RMSprop") for dtype in ("float16", "bfloat16")]


def unpickled(name):
    return pickle.loads((FIXTURES / f"{name}.pickle").read_bytes())


def check_resumes(model, optimizer, run):
    """`run` has the weight and state after 3 steps, and PyTorch's float64 weight after 5."""
    state = optimizer.state_dict()["state"][0]
    for key, expected in run["state"].items():
        assert (state[key] if key == "step" else state[key].tolist()) == expected, key
    assert model.weight.tolist() == run["weight"]
    for gradient in [-0.5, 0.25, 0.5], [-0.25, 0.5, -0.25]:
        optimizer.zero_grad()
        model([gradient]).sum().backward()
        optimizer.step()
    # The weights are of order 1, and were rounded at each step.
    tolerance = 2 * xt.finfo(model.weight.dtype).eps
    np.testing.assert_allclose(model.weight.tolist(), run["resumed"], rtol=0, atol=tolerance)


@pytest.mark.usefixtures("on_the_cpu")
@pytest.mark.parametrize("name", RUNS)
def test_a_pickle_with_half_precision_optimiser_state_resumes(name):
    run = unpickled("half-optimizers-1")[name]
    assert run["model"].weight.dtype.name == name.split("-")[1]
    check_resumes(run["model"], run["optimizer"], run)


@pytest.mark.parametrize("name", RUNS)
def test_a_checkpoint_with_half_precision_optimiser_state_resumes(name):
    run = nn.load(FIXTURES / "half-optimizers-1.safetensors")[name]
    kind, dtype = name.split("-")
    model = nn.Linear(3, 1, bias=False, dtype=dtype)
    optimizer = getattr(nn.optim, kind)(model.parameters())
    model.load_state_dict(run["model"])
    optimizer.load_state_dict(run["optimizer"])
    check_resumes(model, optimizer, run)


def test_every_private_name_that_a_pickle_can_hold_resolves():
    """A line has a module and a name in it, and then the public name of that object, if it had one.

    A module that has moved since is served by `xtensor._old_pickles`.
    """
    lines = (FIXTURES / "private-names-1.txt").read_text().splitlines()
    assert len(lines) > 400
    for module, name, *public in map(str.split, lines):
        found = pickle.loads(b"\x80\x04c%s\n%s\n." % (module.encode(), name.encode()))
        if public:
            assert found is pkgutil.resolve_name(*public), (module, name)
        else:
            assert isinstance(found, type), (module, name)


def test_pickled_results_keep_their_fields():
    results = unpickled("objects-1")["results"]
    assert len(results) == 16 and results["svd"][0].S.tolist() == [4, 3]
    assert type(results["svd"][0]) is type(xt.linalg.svd(xt.eye(2)))
    for result, fields in results.values():
        for name, expected in fields.items():
            value = getattr(result, name)
            assert (value.tolist() if isinstance(value, xt.Array) else value) == expected


@pytest.mark.usefixtures("on_the_cpu")
def test_a_pickled_generator_goes_on():
    stored = unpickled("objects-1")
    assert stored["generator"].state == (7, 1)
    assert stored["draw"](size=3).tolist() == stored["next"]
    assert stored["generator"].state == (7, 2)


@pytest.mark.usefixtures("on_the_cpu")
def test_a_pickled_module_that_holds_functions_trains():
    model = unpickled("objects-1")["holder"]
    gelu, tanh, softmax, total = model.steps
    assert (gelu, tanh, total) == (nn.functional.gelu, xt.tanh, xt.Array.sum)
    assert softmax(model([2, 0.5])).tolist() == [0.5, 0.5]
    total(model([2, 3])).backward()
    nn.optim.SGD(model.parameters(), lr=1).step()
    assert model.weight.tolist() == [[-1, -3], [-2, -1]]


@pytest.mark.usefixtures("on_the_cpu")
def test_other_pickled_objects_work():
    stored = unpickled("objects-1")
    assert stored["info"].default_device() is stored["device"] is xt.Device("cpu")
    assert stored["dtypes"] == [xt.float64, xt.bfloat16]
    assert stored["custom_vjp"](xt.zeros(1)).tolist() == [0]
    with stored["no_grad"]:
        assert not (nn.Parameter([1]) * 2).requires_grad
    no_copy, tracked = stored["errors"]
    assert isinstance(no_copy, ValueError) and "detach" in str(tracked)


@pytest.mark.usefixtures("on_the_cpu")
def test_a_pickle_of_each_kind_of_module_computes_what_it_did():
    stored = unpickled("every-module-1")
    assert len(stored) == 42
    for name, (module, inputs, expected) in stored.items():
        assert type(module) is getattr(nn, name) and repr(module).startswith(name)
        np.testing.assert_allclose(module(*inputs).tolist(), expected, atol=1e-5, err_msg=name)
