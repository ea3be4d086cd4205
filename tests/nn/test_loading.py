"""Building a model without filling it, and loading it without a second copy."""

import gc
import os
import sys
import threading

import numpy as np
import pytest
from arrays import read
from processes import run

import xtensor as xt
from xtensor import nn


def network():
    model = nn.Sequential(
        nn.Embedding(9, 4, 2), nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Linear(4, 9)
    )
    model[3].weight = model[0].weight
    return model


def unfilled():
    with nn.skip_init():
        return network()


def values(model):
    return {key: read(x).tolist() for key, x in model.state_dict().items()}


def test_skip_init_writes_and_draws_nothing():
    before = xt.random.get_state()
    model = unfilled()
    assert xt.random.get_state() == before
    assert not any(xt.any(p) for p in model.parameters())
    assert model[2].running_var.tolist() == [1] * 4
    with nn.skip_init():  # no checkpoint may hold what is no parameter
        assert nn.init.eye_(xt.zeros((2, 2))).tolist() == [[1, 0], [0, 1]]
    model[1].reset_parameters()
    assert xt.any(model[1].weight)


def test_skip_init_holds_for_one_thread_and_ends_with_an_error():
    made = []
    with pytest.raises(KeyError), nn.skip_init():
        thread = threading.Thread(target=lambda: made.append(nn.Linear(3, 3)))
        thread.start()
        thread.join()
        raise KeyError
    assert xt.any(made[0].weight) and xt.any(nn.Linear(3, 3).weight)


@pytest.mark.parametrize("assign", [False, True])
def test_a_loaded_model_trains_as_the_saved_one(tmp_path, assign):
    saved, model = network(), unfilled()
    optimizers = [nn.optim.Adam(m.parameters(), lr=0.1) for m in (saved, model)]
    nn.save(saved.state_dict(), tmp_path / "weights")
    state = nn.load(tmp_path / "weights")
    model.load_state_dict(state, assign=assign)
    assert xt.shares_memory(model[1].weight.detach(), state["1.weight"]) == assign
    assert model[3].weight is model[0].weight
    for each, optimizer in zip((saved, model), optimizers, strict=True):
        nn.functional.cross_entropy(each([1, 5, 3]), [0, 1, 2]).backward()
        optimizer.step()
    assert values(model) == values(saved)


def test_assign_takes_the_floating_dtype_but_keeps_statistics_precise():
    state = {k: x.astype(xt.bfloat16) for k, x in network().state_dict().items()}
    del state["3.weight"]
    model = unfilled()
    model.load_state_dict(state, assign=True)
    assert {p.dtype for p in model.parameters()} == {xt.bfloat16}
    assert (model[2].running_var.dtype, model[2].num_batches_tracked.dtype) == (
        xt.float32,
        xt.int64,
    )
    assert all(p.requires_grad for p in model.parameters())


@pytest.mark.parametrize(
    "weight",
    [
        lambda: np.arange(4.0, dtype="float32").reshape(2, 2).T,
        lambda: np.arange(4.0).astype(">f4").reshape(2, 2).T,
        lambda: xt.reshape(xt.arange(4, dtype=xt.float32), (2, 2)).T,
        lambda: xt.asarray([[0, 9, 2], [1, 9, 3]], dtype=xt.float32)[:, ::2],
        lambda: [[0, 2], [1, 3]],
        lambda: [[0.0, 2.0], [1.0, 3.0]],
    ],
)
def test_assigned_weights_of_any_layout_train(weight):
    layer, given = nn.Linear(2, 2), weight()
    bias = xt.broadcast_to(xt.asarray(1, dtype=xt.float32), (2,))
    layer.load_state_dict({"weight": given, "bias": bias}, assign=True)
    layer([[1, 2]]).sum().backward()
    nn.optim.SGD(layer.parameters(), lr=1).step()
    assert values(layer) == {"weight": [[-1, 0], [0, 1]], "bias": [0, 0]}
    assert layer.weight.dtype == xt.float32
    if isinstance(given, np.ndarray):
        assert given.tolist() == [[0, 2], [1, 3]]


def test_assign_ties_nothing_that_the_model_keeps_apart():
    model = nn.Sequential(nn.Linear(2, 2, bias=False), nn.Linear(2, 2, bias=False))
    shared = xt.ones((2, 2), dtype=xt.float32)
    model.load_state_dict({"0.weight": shared, "1.weight": shared}, assign=True)
    assert not xt.shares_memory(model[0].weight.detach(), model[1].weight.detach())


def test_assign_keeps_buffers_that_are_views_of_each_other():
    model = nn.Module()
    model.register_buffer("whole", xt.zeros(3))
    model.register_buffer("part", model.whole[1:])
    model.load_state_dict({"whole": xt.arange(3.0)}, assign=True)
    assert model.part.tolist() == [1, 2] and xt.shares_memory(model.whole, model.part)


@pytest.mark.parametrize("assign", [False, True])
def test_weights_can_be_exchanged_and_a_bad_one_changes_nothing(assign):
    model = nn.Sequential(nn.Linear(2, 2, bias=False), nn.Linear(2, 2, bias=False))
    (a, b), before = model.state_dict().values(), values(model)
    for bad in a[0], a * 1j, "text":
        with pytest.raises((TypeError, ValueError), match=r"1\.weight"):
            model.load_state_dict({"0.weight": b, "1.weight": bad}, assign=assign)
    assert values(model) == before
    model.load_state_dict({"0.weight": b, "1.weight": a}, assign=assign)
    assert list(values(model).values()) == list(before.values())[::-1]


def test_a_deleted_model_frees_its_memory_without_the_collector():
    gc.collect()
    gc.disable()
    try:
        before = xt.memory_stats().allocated
        model = nn.Sequential(nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 512))
        optimizer = nn.optim.Adam(model.parameters())
        model(xt.ones((4, 512), dtype=xt.float32)).sum().backward()
        optimizer.step()
        del model, optimizer
        assert xt.memory_stats().allocated - before < 2**16
    finally:
        gc.enable()


def test_weights_that_are_saved_tied_are_loaded_as_one_unless_they_have_changed(tmp_path):
    path, state = tmp_path / "weights", network().state_dict()
    nn.save({"model": state, "best": state}, path)
    loaded = nn.load(path)
    assert xt.shares_memory(loaded["model"]["0.weight"], loaded["model"]["3.weight"])
    assert not xt.shares_memory(loaded["model"]["0.weight"], loaded["best"]["0.weight"])
    nn.save({"a": state["1.bias"], "b": state["1.bias"]}, path)
    path.write_bytes(path.read_bytes()[:-4] + np.float32(7).tobytes())
    assert [x[-1] == 7 for x in nn.load(path).values()] == [False, True]


MODELS = {
    "sizes": "nn.Sequential(*[copy.deepcopy(nn.Linear(n, n)) for n in [400, 768] * 30])",
    "small": "nn.Sequential(*[nn.Linear(192, 192) for _ in range(1000)])",
    "cast": "nn.Linear(6000, 6000).to(dtype='float16')",
    "tied": "nn.ModuleList([layer := nn.Linear(4000, 4000), layer]); del layer",
}
RESIDENT = """
import copy, os
from xtensor import nn

def resident(field):
    return next(int(s.split()[1]) for s in open("/proc/self/status") if s.startswith(field)) << 10

path = os.environ["WEIGHTS"]
nn.Linear(1, 1)
start = resident("VmRSS")
with nn.skip_init():
    exec("model = " + os.environ["MODEL"])
if not os.path.exists(path):
    raise SystemExit(nn.save(model.state_dict(), path))
model.load_state_dict(nn.load(path), assign=True)
later = bytearray(2**16)
print((resident("VmHWM") - start) / sum(p.nbytes for p in model.parameters()))
del model
print((resident("VmRSS") - start) / 2**20)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="the sanitizer has memory of its own")
@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_model_takes_its_weights_once_and_gives_them_back(tmp_path, name):
    variables = {"WEIGHTS": str(tmp_path / "weights"), "MODEL": MODELS[name]}
    run(RESIDENT, **variables)
    peak, kept = map(float, run(RESIDENT, **variables).split())
    (tmp_path / "weights").unlink()
    assert 0.95 < peak < 1.2 and kept < 75
