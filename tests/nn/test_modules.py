"""Modules as containers of state, and training, with no other library to compare with."""

import copy
import gc
import pickle
import tracemalloc
import weakref
from pathlib import Path

import numpy as np
import pytest
from arrays import read

import xtensor as xt
from xtensor import _native, nn
from xtensor.autograd import check_grads
from xtensor.nn import functional as F


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = nn.Parameter([1, 2, 3])
        self.body = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3, affine=False))
        self.head = nn.Linear(3, 3, bias=False)
        self.head.weight = self.body[0].weight
        self.register_buffer("shift", xt.ones(3, dtype=xt.float32), persistent=False)

    def forward(self, x):
        return self.head(self.body(x) * self.scale + self.shift)


ROWS = [[1, 2, 3], [0, -1, 5], [2, 2, 0]]


@pytest.fixture(autouse=True)
def seeded():
    xt.random.seed(0)


def step(model, optimizer):
    optimizer.zero_grad()
    loss = F.cross_entropy(model(ROWS), [0, 1, 2])
    loss.backward()
    optimizer.step()
    return loss


def test_members_are_found_once_and_in_order():
    model = Tied()
    assert list(dict(model.named_parameters())) == ["scale", "body.0.weight", "body.0.bias"]
    assert list(dict(model.named_modules())) == ["", "body", "body.0", "body.1", "head"]
    assert len(list(model.parameters(recurse=False))) == 1 and len(list(model.buffers())) == 4
    assert "head.weight" in model.state_dict() and "shift" not in model.state_dict()
    assert not any(x.requires_grad for x in model.state_dict().values())
    assert not any(module.training for module in model.eval().modules())
    visited = []
    assert model.apply(visited.append) is visited[-1] and visited[0] is model.body[0]
    assert repr(model).splitlines()[:3] == [
        "Tied(",
        "  (body): Sequential(",
        "    (0): Linear(in_features=3, out_features=3, bias=True)",
    ]


def test_members_cannot_be_lost_by_mistake():
    model = Tied()
    with pytest.raises(TypeError, match="scale must stay a Parameter"):
        model.scale = model.scale * 2
    with pytest.raises(TypeError, match="head must stay a Module"):
        model.head = F.relu
    with pytest.raises(ValueError, match="without dots"):
        model.add_module("a.b", nn.ReLU())
    model.shift = nn.Parameter([0, 0, 0])
    assert "shift" in dict(model.named_parameters())
    model.head.owner = model
    with pytest.raises(ValueError, match="contains itself"):
        model.state_dict()


def test_containers():
    a, b, c = nn.ReLU(), nn.Tanh(), nn.Linear(1, 1)
    row = nn.ModuleList([a, c]).insert(1, b).append(a)
    assert list(row) == [a, b, c, a] and row[-2] is c and list(row[1:3]) == [b, c]
    del row[0]
    row[0] = a
    assert list(row) == [a, c, a] and list(row.state_dict()) == ["1.weight", "1.bias"]
    assert list(nn.Sequential(a, b, c)[1:].append(a)) == [b, c, a]
    assert nn.Sequential({"first": a, "last": c}).last is c
    with pytest.raises(TypeError, match="holds Modules"):
        row.extend([b, F.relu])
    assert len(row) == 3


def test_freezing_and_clearing():
    model = Tied()
    model.body.requires_grad_(False)
    before = read(model.head.weight.detach())
    step(model, nn.optim.AdamW(model.parameters()))
    assert model.head.weight.tolist() == before.tolist() and model.scale.tolist() != [1, 2, 3]
    model.zero_grad(set_to_none=False)
    assert model.scale.grad.tolist() == [0, 0, 0] and model.head.weight.grad is None
    model.zero_grad()
    assert model.scale.grad is None


def test_moving_keeps_parameters_and_optimisers():
    model = Tied().to("cpu")
    model.body[0].bias.requires_grad = False
    optimizer, scale = nn.optim.Adam(model.parameters()), model.scale
    step(model, optimizer)
    grad, device = scale.grad.tolist(), xt.empty(0).device
    model.to(device, xt.float64)
    assert model.scale is scale and model.head.weight is model.body[0].weight
    assert scale.grad.tolist() == grad and not model.body[0].bias.requires_grad
    assert model.body[1].num_batches_tracked.dtype == xt.int64
    step(model, optimizer)
    moved = scale, scale.grad, model.shift, optimizer.state_dict()["state"][0]["exp_avg"]
    assert all(x.dtype == xt.float64 and x.device == device for x in moved)
    with pytest.raises(TypeError, match="real floating"):
        model.to(dtype=xt.int32)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_train_as_the_original_does(clone):
    model = Tied()
    model.body[0].bias.requires_grad = False
    optimizer = nn.optim.Adam(model.parameters(), lr=0.1)
    step(model, optimizer)
    twin, twins_optimizer = clone((model, optimizer))
    assert type(twin.scale) is nn.Parameter and twin.head.weight is twin.body[0].weight
    assert not twin.body[0].bias.requires_grad and not _native.is_shared(model.scale)
    losses = [step(model, optimizer).item() for _ in range(3)]
    assert [step(twin, twins_optimizer).item() for _ in range(3)] == losses


def test_pickles_name_only_public_places():
    model = nn.Sequential(nn.Linear(1, 1), nn.BatchNorm1d(1), nn.MSELoss())
    assert b"nn._" not in pickle.dumps((model, nn.optim.AdamW(model.parameters())))


def test_an_early_pickle_still_opens():
    """The file holds a Linear of weight [[1, 2]] and bias [3], and a new BatchNorm1d."""
    model = pickle.loads((Path(__file__).parents[1] / "fixtures/module-1.pickle").read_bytes())
    assert model.eval()([[1, 1]]).item() == pytest.approx(6, rel=1e-4)
    assert len(model.state_dict()) == 7 and all(x.requires_grad for x in model.parameters())


def test_dropout():
    x = nn.Parameter(xt.ones(4000))
    y = nn.Dropout(0.75)(x)
    y.sum().backward()
    assert set(y.tolist()) == {0, 4} and abs(y.mean().item() - 1) < 0.1
    assert x.grad.tolist() == y.tolist() != F.dropout(x, 0.75).tolist()
    assert nn.Dropout(0.75).eval()(x) is x
    ones = xt.ones((500, 2))
    mixed = F.scaled_dot_product_attention(ones, ones[:2], ones[:2], dropout_p=0.5)
    assert set(mixed.flatten().tolist()) == {0, 1, 2}


def test_lists_and_numpy_arrays_are_inputs():
    layer = nn.Linear(3, 2)
    expected = layer(xt.asarray(ROWS, dtype=xt.float32)).tolist()
    assert layer(ROWS).tolist() == layer(np.asfortranarray(ROWS, "float32")).tolist() == expected
    assert F.relu([-1, 2]).tolist() == [0.0, 2.0]
    table = nn.Embedding.from_pretrained(ROWS)
    assert table(np.array([2, 0], "uint8")).tolist() == [ROWS[2], ROWS[0]]
    assert table([]).shape == (0, 3) and not table.weight.requires_grad


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision(dtype):
    model = Tied().to(dtype=dtype)
    optimizer = nn.optim.SGD(model.parameters(), lr=0.1, momentum=0.5)
    losses = [step(model, optimizer) for _ in range(5)]
    assert losses[-1].dtype == model.scale.dtype == dtype and losses[-1] < losses[0]
    many = F.nll_loss(xt.full((70_000, 1), -2, dtype=dtype), xt.zeros(70_000, dtype=xt.int64))
    assert many.item() == 2


@pytest.mark.parametrize(
    "function",
    [
        F.binary_cross_entropy,
        F.binary_cross_entropy_with_logits,
        F.kl_div,
        F.cross_entropy,
        lambda x, y: F.huber_loss(x, y, delta=0.2),
        lambda x, y: F.mish(x) * F.elu(-y) * F.hardswish(y),
    ],
)
def test_second_derivatives(function):
    check_grads(function, [xt.random.uniform(0.1, 0.9, (3, 4)) for _ in range(2)])


@pytest.mark.usefixtures("on_the_cpu")
def test_memory_is_flat_without_the_collector():
    model = Tied()
    optimizer = nn.optim.Adam(model.parameters())
    gc.disable()
    try:
        for _ in range(100):
            step(model, optimizer)
        objects = len(gc.get_objects())
        for _ in range(800):
            step(model, optimizer)
        assert len(gc.get_objects()) - objects < 100
        tracemalloc.start()
        for _ in range(100):
            step(model, optimizer)
        assert tracemalloc.get_traced_memory()[0] < 30_000
        alive = weakref.ref(model.scale)
        del model, optimizer
        assert alive() is None
    finally:
        tracemalloc.stop()
        gc.enable()


def test_pytorchs_data_attribute_is_refused():
    with pytest.raises(AttributeError, match="detach"):
        nn.Parameter([1.0]).data = xt.zeros(1)


def test_backward_after_a_move_raises_and_changes_nothing():
    layer = nn.Linear(2, 1)
    loss = layer([1.0, 2.0]).sum()
    layer.to(dtype=xt.float64)
    with pytest.raises(RuntimeError, match="has moved"):
        loss.backward()
    assert layer.weight.grad is None
    layer([1.0, 2.0]).sum().backward()
    assert layer.weight.grad.tolist() == [[1, 2]]
