"""Checkpoints to and from PyTorch, safetensors, transformers and huggingface_hub themselves."""

import argparse
import collections
import json
import os
import random
import zipfile

import numpy as np
import pytest
from processes import run

import xtensor as xt
from xtensor import _native, nn

torch = pytest.importorskip("torch", reason="needs the peers extra")
hub = pytest.importorskip("huggingface_hub", reason="needs the peers extra")
safetensors_torch = pytest.importorskip("safetensors.torch")

DTYPES = "bool uint8 uint16 uint32 uint64 int8 int16 int32 int64 float16 bfloat16 float32 float64"
DTYPES += " complex64 complex128 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz"


@pytest.fixture
def path(tmp_path):
    torch.manual_seed(0)
    return tmp_path / "model.pt"


def listed(state):
    """Tensors of either library as comparable values."""
    if isinstance(state, dict):
        return {key: listed(value) for key, value in state.items()}
    if isinstance(state, xt.Array | torch.Tensor):
        return str(state.dtype).removeprefix("torch."), tuple(state.shape), state.tolist()
    return state


def through(path, state, **options):
    torch.save(state, path, **options)
    return nn.load(path)


def rewrite(path, change, compression=zipfile.ZIP_STORED):
    """Pass each member of an archive through `change(name, content)`. None drops it."""
    with zipfile.ZipFile(path) as archive:
        members = {name: change(name, archive.read(name)) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            if content is not None:
                archive.writestr(name, content)


def tied(library):
    model = library.Sequential(library.Embedding(5, 3), library.Linear(3, 3), library.Linear(3, 5))
    model[2].weight = model[0].weight
    return model


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_every_dtype_of_torch(path, protocol):
    state = {n: torch.arange(6).reshape(2, 3).to(getattr(torch, n)).T[1:] for n in DTYPES.split()}
    loaded = through(path, state, pickle_protocol=protocol)
    assert listed(loaded) == listed(state) and list(loaded) == list(state)
    assert all(x.device == xt.empty(0).device for x in loaded.values())
    assert not any(map(_native.is_shared, loaded.values()))


def test_strides_and_shared_storages(path):
    a, z = torch.arange(24.0).reshape(2, 3, 4), torch.tensor([1 + 2j, 3 - 4j])
    marked = torch.ones(2)
    marked.note = "an attribute"
    state = {
        "a": a,
        "permuted": a.permute(2, 0, 1),
        "sliced": a[1, ::2, 1::2],
        "expanded": a[0, :, :1].expand(2, 3, 5),
        "windows": a.flatten().unfold(0, 4, 3),
        "unused stride": a.as_strided((1, 2), (2**60, 1)),
        "channels last": a[None].contiguous(memory_format=torch.channels_last),
        "0-d": a[1, 2, 3],
        "empty": a[2:],
        "no storage": torch.empty(0, 3),
        "conjugate": z.conj(),
        "negated": z.conj().imag.clone()._neg_view(),
        "parameter": torch.nn.Parameter(torch.ones(2)),
        "marked": marked,
    }
    loaded = through(path, state)
    assert listed(loaded) == listed(state) and not loaded["parameter"].requires_grad
    loaded["a"][1, 0, 1] = -1
    assert loaded["sliced"][0, 0] == loaded["permuted"][1, 1, 0] == -1
    (x := loaded["sliced"]).requires_grad = True
    x.sum().backward()
    assert x.grad.tolist() == [[1, 1], [1, 1]] and not loaded["a"].requires_grad


@pytest.mark.parametrize("protocol", [2, 5])
def test_plain_values(path, protocol):
    state = {
        "numbers": [1, 2**70, 0.5, 1j, True, None],
        "text": ("é", b"\xff", b"", bytearray(b"a")),
        "sets": [{1}, frozenset("a"), collections.Counter([3, 3])],
        7: collections.OrderedDict(size=torch.Size([2, 3])),
    }
    loaded = through(path, state, pickle_protocol=protocol)
    assert loaded == state and type(loaded[7]) is dict
    assert through(path, [torch.float16, torch.device("cuda", 1)]) == [xt.float16, "cuda:1"]
    assert through(path, torch.arange(2)).tolist() == [0, 1]


def test_files_from_other_machines_and_settings(path):
    def big_endian(name, content):
        if name.endswith("data/0"):
            return np.frombuffer(content, "<c8").astype(">c8").tobytes()
        return b"big" if name.endswith("byteorder") else content

    state = {"z": torch.tensor([1 + 2j, 3j])}
    for change in (
        big_endian,
        lambda name, content: None if name.endswith("byteorder") else content,
        lambda name, content: content.replace(b"\x03\0\0\0cpu", b"\x06\0\0\0cuda:3"),
    ):
        torch.save(state, path)
        rewrite(path, change, zipfile.ZIP_DEFLATED)
        assert listed(nn.load(path)) == listed(state)
    torch.serialization.set_crc32_options(False)
    try:
        assert listed(through(path, state)) == listed(state)
    finally:
        torch.serialization.set_crc32_options(True)
    assert listed(nn.load(path.rename(path.with_name("poids é.safetensors")))) == listed(state)


def test_loading_does_not_import_torch(path):
    torch.save(torch.nn.BatchNorm1d(2).state_dict(), path)
    program = f"""
        import sys
        from xtensor import nn
        print(nn.load({str(path)!r})["weight"].tolist(), "torch" in sys.modules)
    """
    assert run(program) == "[1.0, 1.0] False"


def test_a_run_that_torch_began_resumes(path):
    def step(model, optimizer, tokens):
        optimizer.zero_grad()
        (model(tokens) ** 2).mean().backward()
        optimizer.step()

    theirs, ours = tied(torch.nn), tied(nn)
    their_optimizer = torch.optim.AdamW(theirs.parameters(), lr=0.1)
    step(theirs, their_optimizer, torch.arange(5))
    state = through(path, {"model": theirs.state_dict(), "optimizer": their_optimizer.state_dict()})
    ours.load_state_dict(state["model"])
    (optimizer := nn.optim.AdamW(ours.parameters())).load_state_dict(state["optimizer"])
    step(theirs, their_optimizer, torch.arange(5))
    step(ours, optimizer, xt.arange(5))
    for key, x in theirs.state_dict().items():
        np.testing.assert_allclose(ours.state_dict()[key].tolist(), x.tolist(), atol=1e-5)


class MakesAFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("protocol", [2, 4])
def test_nothing_in_a_file_is_run(path, protocol):
    marker = path.with_name("ran")
    for value, name in (
        (MakesAFolder(marker), "mkdir"),
        (torch.nn.Linear(1, 1), "torch.nn.modules.linear.Linear"),
        (argparse.Namespace(lr=1), "argparse.Namespace"),
        (np.ones(1), "numpy"),
        (torch.eye(2).to_sparse(), "sparse"),
        (torch.empty(1, device="meta"), "meta"),
        (torch.Tensor, "torch.Tensor"),
        (torch.ones(1).untyped_storage(), "a storage"),
    ):
        with pytest.raises(ValueError, match=rf"model\.pt: its pickle names .*{name}.*state_dict"):
            through(path, {"x": value}, pickle_protocol=protocol)
    with path.open("wb") as file:
        np.savez(file, x=np.array([MakesAFolder(marker)]))
    with pytest.raises(ValueError, match=r"'x'.*pickled objects"):
        nn.load(path)
    assert not marker.exists()


@pytest.mark.parametrize(
    ("member", "change", "message"),
    [
        ("data/0", lambda content: content[:-4], "wrong size"),
        ("data/0", lambda content: None, "no item named"),
        ("byteorder", lambda content: b"middle", "byte order"),
        ("data.pkl", lambda content: content[:-9], "damaged"),
        ("data.pkl", lambda content: content.replace(b"K\x07\x85", b"K\x08\x85"), "past the end"),
        ("data.pkl", lambda content: content.replace(b"QK\0", b"QJ\xff\xff\xff\xff"), "impossible"),
        ("data.pkl", lambda content: b"\x80\x02]q\0h\0a.", "nested too deeply"),
        ("data.pkl", lambda content: b"\x80\x02ctorch\nSize\n}b.", "a changed torch.Size"),
    ],
)
def test_a_torch_file_whose_parts_do_not_fit(path, member, change, message):
    torch.save({"x": torch.ones(7)}, path)
    rewrite(path, lambda name, content: change(content) if name.endswith(member) else content)
    with pytest.raises(ValueError, match=message):
        nn.load(path)


@pytest.mark.usefixtures("on_the_cpu")
@pytest.mark.parametrize("save", [torch.save, np.savez, np.savez_compressed])
def test_a_damaged_archive_is_refused_or_reads_the_same(path, save):
    state = {"a": torch.arange(40.0), "b": torch.arange(3)}
    with path.open("wb") as file:
        if save is torch.save:
            save(state, file)
        else:
            save(file, **{key: x.numpy() for key, x in state.items()})
    whole, rng = path.read_bytes(), random.Random(0)
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << rng.randrange(8)]) + whole[at + 1 :])
        try:
            loaded = nn.load(path)
        except ValueError as error:
            assert "model.pt" in str(error)
        else:
            assert listed(loaded) == listed(state), at
    for length in range(0, len(whole), 7):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=r"model\.pt"):
            nn.load(path)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_torchs_other_files_say_what_they_are(path):
    model = torch.nn.Linear(1, 1)
    for protocol in 2, 4:
        options = {"_use_new_zipfile_serialization": False, "pickle_protocol": protocol}
        with pytest.raises(ValueError, match=r"legacy format.*torch\.save\(torch\.load"):
            through(path, model.state_dict(), **options)
    torch.jit.trace(model, torch.ones(1)).save(path)
    with pytest.raises(ValueError, match=r"TorchScript.*torch\.jit\.load"):
        nn.load(path)
    assert listed(through(path, torch.jit.load(path).state_dict())) == listed(model.state_dict())


@pytest.mark.parametrize(
    "save",
    [
        lambda model, folder: safetensors_torch.save_model(model, folder / "model.safetensors"),
        lambda model, folder: hub.save_torch_model(model, folder),
        lambda model, folder: hub.save_torch_model(model, folder, max_shard_size=40),
        lambda model, folder: hub.save_torch_model(model, folder, safe_serialization=False),
        lambda model, folder: hub.save_torch_model(
            model, folder, max_shard_size=40, safe_serialization=False
        ),
    ],
    ids=["safetensors", "hub", "sharded", "bin", "sharded bin"],
)
def test_tied_weights_as_each_library_stores_them(tmp_path, save):
    save(theirs := tied(torch.nn), tmp_path)
    for place in tmp_path, *tmp_path.glob("*.index.json"):
        ours = tied(nn)
        assert ours.load_state_dict(nn.load(place)) == ([], [])
        assert listed(ours.state_dict()) == listed(theirs.state_dict())


def test_huggingface_hub_loads_what_was_saved(tmp_path):
    ours = tied(nn)
    nn.save(ours.state_dict(), tmp_path / "model.safetensors")
    for place in tmp_path, tmp_path / "model.safetensors":
        hub.load_torch_model(theirs := tied(torch.nn), place, strict=True)
        assert listed(theirs.state_dict()) == listed(ours.state_dict())


def test_to_and_from_transformers(tmp_path):
    transformers = pytest.importorskip("transformers", reason="needs the peers extra")
    sizes = {"n_layer": 1, "n_head": 1, "n_embd": 4, "vocab_size": 9, "n_positions": 4}
    config = transformers.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0)
    model = transformers.GPT2LMHeadModel(config).to(torch.bfloat16)
    model.save_pretrained(tmp_path / "theirs", max_shard_size=200)
    index = json.loads((tmp_path / "theirs/model.safetensors.index.json").read_text())
    assert len(set(index["weight_map"].values())) > 1
    state, expected = nn.load(tmp_path / "theirs"), listed(model.state_dict())
    assert listed(state) == {key: x for key, x in expected.items() if key != "lm_head.weight"}
    model.config.save_pretrained(tmp_path / "ours")
    nn.save(state, tmp_path / "ours/model.safetensors")
    again = transformers.GPT2LMHeadModel.from_pretrained(tmp_path / "ours")
    assert listed(again.state_dict()) == expected
