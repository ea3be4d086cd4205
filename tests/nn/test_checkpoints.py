"""Files that `nn.save` writes and `nn.load` reads, and state dicts that do not fit."""

import gzip
import json
import os
import pickle
import stat
import tracemalloc
import zipfile
from concurrent.futures import ThreadPoolExecutor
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


def test_a_read_only_file_is_kept(path):
    nn.save({"step": 1}, path)
    path.chmod(0o444)
    (link := path.with_name("latest")).symlink_to(path)
    for place in path, link:
        with pytest.raises(PermissionError, match=f"read-only.*{place.name}"):
            nn.save({"step": 2}, place)
    assert nn.load(path) == {"step": 1} and len(list(path.parent.iterdir())) == 2


def test_saving_to_a_folder_or_a_loop_of_links(path):
    with pytest.raises(IsADirectoryError):
        nn.save({}, path.parent)
    path.symlink_to(path)
    with pytest.raises(OSError, match="symbolic links"):
        nn.save({}, path)
    assert path.is_symlink()


def test_a_checkpoint_goes_through_a_pipe(path):
    os.mkfifo(path)
    state = {"x": xt.arange(10**5), "step": 1}  # more than a pipe holds
    with ThreadPoolExecutor(1) as pool:
        saved = pool.submit(nn.save, state, path)
        assert contents(nn.load(path)) == contents(state)
        saved.result()
    assert stat.S_ISFIFO(path.stat().st_mode)


def test_saving_writes_into_a_device():
    ours, theirs = os.openpty()
    try:
        nn.save({"step": 1}, os.ttyname(theirs))
        assert stat.S_ISCHR(os.stat(os.ttyname(theirs)).st_mode) and os.read(ours, 8)
    finally:
        os.close(ours)
        os.close(theirs)


@pytest.mark.usefixtures("on_the_cpu")
def test_loading_holds_the_arrays_once(path):
    nn.save({"x": xt.zeros(2**22, dtype=xt.uint8)}, path)
    tracemalloc.start()
    try:
        nn.load(path)
        assert tracemalloc.get_traced_memory()[1] < 1.25 * 2**22
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(tmp_path, save):
    a = np.arange(6).reshape(2, 3)
    arrays = {name: a.astype(name) for name in ["?", "u1", ">i4", "f2", ">f8", "c16"]}
    arrays |= {"layer/0.w": np.asfortranarray(a), "0-d": np.float32(2), "empty": np.ones((0, 2))}
    save(tmp_path / "a.npz", **arrays, names=["cat", "dog"])
    loaded = nn.load(tmp_path / "a.npz")
    assert loaded.pop("names") == ["cat", "dog"] and list(loaded) == list(arrays)
    for key, x in loaded.items():
        expected = arrays[key]
        assert (x.dtype.name, x.shape) == (expected.dtype.name, expected.shape)
        assert x.tolist() == expected.tolist() and x.device == xt.empty(0).device
        x[...] = x.copy()
    save(tmp_path / "a.npz")
    assert nn.load(tmp_path / "a.npz") == {}
    for dtype in "M8[D]", "V2", "i4,i4":
        save(tmp_path / "a.npz", odd=np.zeros(1, dtype))
        with pytest.raises(ValueError, match=r"'odd' has dtype .*numpy\.load"):
            nn.load(tmp_path / "a.npz")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "LFS.*git lfs pull"),
        (b"\n<!DOCTYPE html>\n<html>", "HTML page.*download"),
        (b'<?xml version="1.0"?><Error>', "XML.*download"),
        (b"GGUF\x03\0\0\0" + bytes(16), "GGUF.*gguf package"),
        (b"\x89HDF\r\n\x1a\n" + bytes(16), "HDF5.*h5py"),
        (b"\x08\x07\x12\x07pytorch\x1a\x052.1.0", "ONNX.*onnx package"),
        (b"\x93NUMPY\x01\0v\0{'descr'", r"NumPy array.*numpy\.load"),
        (pickle.dumps({"a": 1}), r"plain pickle.*pickle\.load"),
        (gzip.compress(b"weights", mtime=0), "compressed.*unpack"),
        (b'{"model_type": "gpt2"}', "JSON.*no weight_map"),
        (b'{"weight_map": {"a', "JSON that is cut short"),
        (b"Entry not found", "starts with b'Entry not found'"),
    ],
)
def test_a_file_of_another_kind_is_named(path, content, message):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=rf"run\.safetensors: .*{message}"):
        nn.load(path)


@pytest.mark.parametrize(
    ("member", "message"), [("model.weights.h5", "Keras"), ("a/model.pt", r"a/model\.pt.*unpack")]
)
def test_an_archive_of_another_kind_is_named(path, member, message):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(member, "")
    with pytest.raises(ValueError, match=message):
        nn.load(path)


@pytest.fixture
def index(tmp_path):
    """Two shards, which as in Hugging Face's cache are links to files in another folder."""
    (folder := tmp_path / "snapshot").mkdir()
    places = {"b": "model-00002-of-00002.safetensors", "a": "model-00001-of-00002.safetensors"}
    for key, name in places.items():
        nn.save({key: xt.asarray([ord(key)])}, tmp_path / key)
        (folder / name).symlink_to(f"../{key}")
    (tmp_path / "index").write_text(json.dumps({"weight_map": places}))
    (folder / "model.safetensors.index.json").symlink_to("../index")
    return folder / "model.safetensors.index.json"


def test_shards_load_by_their_index_or_folder(index):
    for other in "pytorch_model.bin", "._model.safetensors", "config.json":
        index.with_name(other).touch()
    for place in index, str(index.parent):
        assert [(k, x.item()) for k, x in nn.load(place).items()] == [("b", 98), ("a", 97)]
    index.with_name("model.safetensors").touch()
    with pytest.raises(ValueError, match=r"several checkpoints.*'model\.safetensors'"):
        nn.load(index.parent)
    with pytest.raises(FileNotFoundError, match="no safetensors file"):
        nn.load(index.parents[1])


def test_an_index_that_does_not_fit_its_folder(index):
    for name, error, message in (
        ("../a", ValueError, "outside its folder"),
        ("sub/../../a", ValueError, "outside its folder"),
        ("..\\a", ValueError, "outside its folder"),
        (str(index.parents[1] / "a"), ValueError, "outside its folder"),
        (None, ValueError, "damaged"),
        (index.name, ValueError, "where a shard should be"),
        ("model-00002-of-00002.safetensors", ValueError, "'a' is in .* which lacks it"),
        ("absent.safetensors", FileNotFoundError, "absent"),
    ):
        index.write_text(json.dumps({"weight_map": {"a": name}}))
        with pytest.raises(error, match=message):
            nn.load(index)


def test_damaged_files(path):
    nn.save({"x": xt.arange(9)}, path)
    whole = path.read_bytes()
    for content in b"", whole[:5], whole[:40], whole[:-1], whole + b"0", b"PK\x03\x04" * 9:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"run\.safetensors: .*(empty|cut short|damaged)"):
            nn.load(path)
    for header, message in (
        ({"__metadata__": {"xtensor_format": "2"}}, "format 2; upgrade"),
        ({"__metadata__": {"xtensor_tree": '{"dict":[["a",{"array":"a"}]]}'}}, "damaged.*'a'"),
        ({"x": {"dtype": "F8_E8M0", "shape": [0], "data_offsets": [0, 0]}}, "'x'.*F8_E8M0"),
        ({"x": {"dtype": "U8", "shape": [0, 2**62, 8], "data_offsets": [0, 0]}}, "impossible"),
        ({"x": {"dtype": "U8", "shape": [2**50], "data_offsets": [0, 2**50]}}, "cut short"),
        ({"x": {"dtype": "U8", "shape": [-1], "data_offsets": [1, 0]}}, "'x' make no array"),
        ({"x": {"dtype": "U8", "shape": [2], "data_offsets": [0, 0]}}, "'x' make no array"),
        ({"x": {"dtype": "U8", "shape": [0], "data_offsets": [1, 1]}}, "'x' overlaps or leaves"),
        ({"x": 1}, "'x' make no array"),
        ({"__metadata__": [1]}, "metadata is damaged"),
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


def tied():
    model = nn.Sequential(nn.Embedding(2, 2), nn.Linear(2, 2))
    model[1].weight = model[0].weight
    return model


@pytest.mark.parametrize("key", ["0.weight", "1.weight"])
def test_tied_weights_need_one_of_their_keys(key):
    model = tied()
    assert model.load_state_dict({key: [[1, 2], [3, 4]], "1.bias": [0, 0]}) == ([], [])
    assert model[0].weight.tolist() == [[1, 2], [3, 4]] and model[1].weight is model[0].weight
    assert model.load_state_dict({}, strict=False)[0] == ["0.weight", "1.weight", "1.bias"]
    with pytest.raises(ValueError, match="missing keys"):
        nn.Sequential(nn.Embedding(2, 2), nn.Linear(2, 2, bias=False)).load_state_dict(
            {key: xt.eye(2)}
        )


@pytest.mark.parametrize("strict", [True, False])
def test_different_values_for_tied_weights_are_refused(strict):
    model, weight = tied(), [[1, 2], [3, np.nan]]
    before = contents(model.state_dict())
    state = {"0.weight": weight, "1.weight": [[1, 2], [3, 4]], "1.bias": [0, 0]}
    with pytest.raises(ValueError, match=r"'0\.weight' and '1\.weight' are tied"):
        model.load_state_dict(state, strict)
    assert contents(model.state_dict()) == before
    model.load_state_dict(state | {"1.weight": np.float16(weight)}, strict)
    np.testing.assert_equal(model[0].weight.tolist(), weight)
    assert model.load_state_dict(tied().state_dict(), strict) == ([], [])


def test_a_layer_that_is_used_twice():
    layer, untied = nn.Linear(1, 1), nn.Sequential(nn.Linear(1, 1), nn.Linear(1, 1))
    model = nn.Sequential(layer, layer)
    with pytest.raises(ValueError, match="are tied"):
        model.load_state_dict(untied.state_dict())
    model.load_state_dict({"0.weight": [[2]], "1.bias": [1]})
    assert model([1]).item() == 7


def test_buffers_that_are_views_of_one_another():
    model, whole = nn.Module(), xt.zeros((2, 2))
    views = {"whole": whole, "flipped": whole.T[::-1], "left": whole[:, 0], "right": whole[:, 1]}
    for name, x in views.items():
        model.register_buffer(name, x)
    model.load_state_dict({"whole": [[1, 2], [3, 4]], "flipped": [[2, 4], [1, 3]]})
    for other in {"flipped": [[1, 2], [3, 4]]}, {"right": [2, 5]}:
        with pytest.raises(ValueError, match="are tied"):
            model.load_state_dict({"whole": [[1, 2], [3, 4]], **other})
    assert whole.tolist() == [[1, 2], [3, 4]]
    missing, _ = model.load_state_dict({"left": [5, 6]}, strict=False)
    assert missing == ["whole", "flipped", "right"]
    model.load_state_dict({"left": [5, 6], "right": [7, 8]}, strict=False)
    assert whole.tolist() == [[5, 7], [6, 8]]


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
