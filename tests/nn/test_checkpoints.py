"""Files that `nn.save` writes and `nn.load` reads, and state dicts that do not fit."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from arrays import DTYPES, LAYOUTS, make, sample

import xtensor as xt
from xtensor import _native, nn
from xtensor.nn import functional as F

FLOAT8 = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.safetensors"


def through(path, state):
    nn.save(state, path)
    return nn.load(path)


def contents(state):
    if isinstance(state, dict):
        return {key: contents(value) for key, value in state.items()}
    return (state.dtype, state.shape, state.tobytes()) if isinstance(state, xt.Array) else state


def write_header(path, header, data=b""):
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


def test_every_dtype_and_layout(path):
    state = {
        f"{dtype}.{layout}": make(sample((3, 4), dtype), layout)
        for dtype in DTYPES
        for layout in LAYOUTS
        if dtype != np.complex128
    }
    state |= {name: xt.arange(6.0).astype(name).reshape(2, 3).T for name in FLOAT8}
    state |= {"0-d": xt.asarray(1.5), "empty": xt.ones((2, 0)), "tracked": nn.Parameter([1])}
    state |= {"broadcast": xt.broadcast_to(xt.arange(2), (3, 2))}
    loaded = through(path, state)
    assert contents(loaded) == contents(state) and list(loaded) == list(state)
    assert all(x.device == xt.empty(0).device for x in loaded.values())
    assert nn.load(path, device="cpu")["0-d"].device == "cpu"
    # Autograd would have to copy memory that counts as shared at each use.
    assert not _native.is_shared(state["tracked"]) and not _native.is_shared(loaded["0-d"])


def test_views_are_saved_whole(path):
    a = xt.arange(10)
    loaded = through(path, {"t": xt.asarray([[0, 1, 2], [3, 4, 5]]).T, "a": a, "tail": a[5:]})
    assert loaded["t"].tolist() == [[0, 3], [1, 4], [2, 5]]
    loaded["a"][5] = -1
    assert loaded["a"].size == 10 and loaded["tail"].tolist() == [5, 6, 7, 8, 9]


def test_plain_values_come_back_as_they_were(path):
    state = {"a": {1: (2**64 - 1, 0.1), "1": [None, True, "é", {}]}, "best": float("inf")}
    assert through(path, state) == state and through(path, {}) == {}
    assert through(path, {"x": [np.arange(2, dtype=">i4")]})["x"][0].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("state", "error", "message"),
    [
        ({"a": {"z": np.ones(1, complex)}}, TypeError, r"'a\.z' is complex128"),
        ({"a": np.array(["x"])}, TypeError, "cannot store 'a'"),
        ({"model": nn.ReLU()}, TypeError, "'model' is a ReLU"),
        (nn.ReLU(), TypeError, "state_dict"),
        ({(1, 2): 3}, TypeError, "a key must be"),
        ({"a.b": np.ones(1), "a": {"b": np.ones(1)}}, ValueError, r"'a\.b' would be used twice"),
    ],
)
def test_what_cannot_be_saved(path, state, error, message):
    with pytest.raises(error, match=message):
        nn.save(state, path)
    assert not list(path.parent.iterdir())


def test_saving_is_atomic(path, monkeypatch):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    nn.save({"step": 1}, path)
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match=r"No space.*run\.safetensors"):
        nn.save({"step": 2}, path)
    assert nn.load(path) == {"step": 1} and list(path.parent.iterdir()) == [path]
    with pytest.raises(FileNotFoundError, match="absent/x"):
        nn.save({}, path.parent / "absent" / "x")


def test_saving_keeps_links_and_permissions(path):
    path.touch()
    path.chmod(0o640)
    (link := path.with_name("latest")).symlink_to(path)
    nn.save({"step": 1}, link)
    assert nn.load(path) == {"step": 1} and path.stat().st_mode & 0o777 == 0o640


def test_damaged_and_foreign_files(path):
    nn.save({"x": xt.arange(9)}, path)
    whole = path.read_bytes()
    for content in b"", whole[:5], whole[:40], whole[:-1], whole + b"0", b"PK\x03\x04" * 9:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"run\.safetensors is cut short, or no safetensors"):
            nn.load(path)
    for header, message in (
        ({"__metadata__": {"xtensor_format": "2"}}, "format 2; upgrade"),
        ({"__metadata__": {"xtensor_tree": '{"dict":[["a",{"array":"a"}]]}'}}, "damaged.*'a'"),
        ({"x": {"dtype": "F8_E8M0", "shape": [0], "data_offsets": [0, 0]}}, "'x'.*F8_E8M0"),
    ):
        write_header(path, header)
        with pytest.raises(ValueError, match=message):
            nn.load(path)


def start(seed, name="AdamW", **options):
    xt.random.seed(seed)
    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(), nn.Linear(4, 2))
    return model, getattr(nn.optim, name)(model.parameters(), **options)


def train(model, optimizer, steps):
    for _ in range(steps):
        optimizer.zero_grad()
        x = xt.random.normal(size=(8, 3), dtype=xt.float32)
        F.mse_loss(model(x), x[:, :2]).backward()
        optimizer.step()
        optimizer.param_groups[0]["lr"] *= 0.9


def snapshot(model, optimizer):
    states = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
    return {**states, "random": xt.random.get_state()}


def resume(path, model, optimizer):
    state = nn.load(path)
    model.load_state_dict(state["model"])
    optimizer.load_state_dict(state["optimizer"])
    xt.random.set_state(state["random"])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("SGD", {"momentum": 0.9, "dampening": 0.5}),
        ("Adam", {"amsgrad": True}),
        ("RMSprop", {"momentum": 0.5, "centered": True}),
    ],
)
def test_a_resumed_run_equals_an_unbroken_one(path, name, options):
    run = start(0, name, **options)
    train(*run, 3)
    nn.save(snapshot(*run), path)
    train(*run, 3)
    expected = contents(snapshot(*run))
    resume(path, *(run := start(1, name)))
    train(*run, 3)
    assert contents(snapshot(*run)) == expected


def test_the_first_format_still_opens():
    """The file holds `snapshot` of `start(0)` after 3 steps. Never write it anew."""
    resume(Path(__file__).parents[1] / "fixtures/checkpoint-1.safetensors", *(run := start(1)))
    model, optimizer = run
    assert model[3].bias.tolist() == [0.4373946487903595, -0.4296954274177551]
    assert int(model[1].num_batches_tracked) == optimizer.state_dict()["state"][5]["step"] == 3
    assert optimizer.param_groups[0]["betas"] == (0.9, 0.999) and xt.random.get_state() == (0, 10)
    train(*run, 1)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda s: s.pop("3.bias"), ValueError, r"missing keys \['3.bias'\]"),
        (lambda s: s.update(extra=[1]), ValueError, r"unexpected keys \['extra'\]"),
        (lambda s: s.update({"3.bias": [1]}), ValueError, r"'3.bias' has shape \(1,\).*\(2,\)"),
        (lambda s: s.update({"3.bias": [1j, 1]}), TypeError, r"cannot load '3\.bias'"),
        (lambda s: s.update({"3.bias": None}), TypeError, r"cannot load '3\.bias'"),
    ],
)
def test_a_state_that_does_not_fit_leaves_the_model_alone(change, error, message):
    model, state = start(0)[0], start(1)[0].state_dict()
    before = contents(model.state_dict())
    change(state)
    with pytest.raises(error, match=message):
        model.load_state_dict(state)
    assert contents(model.state_dict()) == before


def test_loading_part_of_a_state_and_the_models_own_memory():
    norm = nn.BatchNorm1d(1)
    state = {"weight": norm.bias, "bias": norm.weight, "running_mean": [3], "other": 1}
    assert norm.load_state_dict(state, strict=False) == (["running_var"], ["other"])
    assert [x.item() for x in norm.state_dict().values()] == [0, 1, 3, 1, 0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s: s["state"][5].pop("exp_avg"), r"state.5 lacks the keys \['exp_avg'\]"),
        (lambda s: s["state"][5].update(exp_avg=[1]), r"'state\.5\.exp_avg' has shape"),
        (lambda s: s["state"][5].update(other=[1, 2]), "unexpected key 'other'"),
        (lambda s: s["state"].update({6: {}}), r"keys \[6\]"),
        (lambda s: s["param_groups"][0]["params"].pop(), r"\[5\] parameters"),
        (lambda s: s.update(start(0, "SGD")[1].state_dict()), "lacks the keys.*betas"),
        (lambda s: s.update(start(0, "Adam")[1].state_dict()), "decoupled_weight_decay"),
    ],
)
def test_a_state_that_does_not_fit_leaves_the_optimiser_alone(change, message):
    model, optimizer = start(0)
    train(model, optimizer, 1)
    state = optimizer.state_dict()
    train(model, optimizer, 1)
    before = contents(optimizer.state_dict())
    change(state)
    with pytest.raises(ValueError, match=message):
        optimizer.load_state_dict(state)
    assert contents(optimizer.state_dict()) == before
