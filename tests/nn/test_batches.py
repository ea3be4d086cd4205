"""Feeding a model: by `nn.batches`, and by PyTorch's DataLoader."""

import numpy as np
import pytest
from arrays import LAYOUTS, make, read
from torch_twins import assert_same_state, classes, grid, normal, torch

import xtensor as xt
from xtensor import nn
from xtensor.nn import functional as F

DataLoader, TensorDataset = torch.utils.data.DataLoader, torch.utils.data.TensorDataset


@pytest.mark.parametrize("options", grid(batch_size=[1, 3, 5, 11], drop_last=[False, True]))
def test_batches_are_those_of_a_data_loader(options):
    x, y = normal(10, 2, 3), classes(4, 10)
    loader = DataLoader(TensorDataset(torch.tensor(x), torch.tensor(y)), **options)
    expected = [[part.tolist() for part in batch] for batch in loader]
    for data in (x, y.tolist()), (make(x, LAYOUTS[3]), torch.tensor(y)):
        batches = nn.batches(*data, **options)
        assert len(batches) == len(loader)
        for _ in range(2):
            assert [[part.tolist() for part in batch] for batch in batches] == expected


def epochs(batches):
    return [np.concatenate([read(x) for x in batches]).tolist() for _ in range(2)]


def test_each_epoch_has_a_new_order_that_the_seed_decides():
    batches = nn.batches(xt.arange(50), batch_size=8, shuffle=True)
    xt.random.seed(1)
    first, second = epochs(batches)
    assert first != second and sorted(first) == sorted(second) == list(range(50))
    xt.random.seed(1)
    assert epochs(batches) == [first, second]
    state = xt.random.get_state()
    own = nn.batches(range(50), batch_size=8, shuffle=True, generator=xt.random.Generator(1))
    assert epochs(own) == [first, second] and xt.random.get_state() == state


def test_rows_stay_together():
    x = xt.arange(20)
    batches = nn.batches(x, (-x).to_device("cpu"), batch_size=6, shuffle=True, drop_last=True)
    assert [(read(a) + read(b)).tolist() for a, b in batches] == [[0] * 6] * 3


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_write_to_a_batch_leaves_the_data(shuffle):
    data = np.ones((4, 2))
    for x in nn.batches(data, batch_size=4, shuffle=shuffle):
        x /= 255
    assert (data == 1).all()
    assert list(nn.batches(data[:0], batch_size=4, shuffle=shuffle)) == []


@pytest.mark.parametrize(
    ("arrays", "options", "error", "message"),
    [
        ([[1, 2], [3]], {}, ValueError, r"needs first axes of one length.* \(2,\), \(1,\)"),
        ([[1, 2], 3], {}, ValueError, "needs first axes"),
        ([3, [1, 2]], {}, ValueError, "needs first axes"),
        ([], {}, TypeError, "needs at least one array"),
        ([[1]], {"batch_size": 0}, ValueError, "batch_size must be at least 1"),
        ([[1]], {"generator": 0}, TypeError, "generator must be"),
    ],
)
def test_refusals(arrays, options, error, message):
    with pytest.raises(error, match=f"^batches: {message}"):
        nn.batches(*arrays, **{"batch_size": 2, **options})


def models(nn):
    """Each with its loss, inputs and targets. They begin with different kinds of layer."""
    images, labels = normal(10, 1, 4, 4).astype("float32"), classes(3, 10)
    targets = normal(10, 3).astype("float32")
    for first, loss, y in [
        ([nn.Conv2d(1, 4, 3), nn.Flatten()], nn.CrossEntropyLoss(), labels),
        ([nn.Flatten()], nn.MSELoss(), targets),
        ([nn.Identity(), nn.ReLU(), nn.Flatten()], nn.NLLLoss(), labels),
        ([nn.MaxPool2d(1), nn.Flatten()], nn.BCEWithLogitsLoss(), (targets > 0) * np.float32(1)),
        ([nn.BatchNorm2d(1), nn.Flatten()], nn.CrossEntropyLoss(), targets**2),
    ]:
        yield nn.Sequential(*first, nn.Linear(16, 3)), loss, images, y
    words = nn.Sequential(nn.Embedding(5, 2), nn.Flatten(), nn.Linear(8, 3))
    yield words, nn.CrossEntropyLoss(), classes(5, 10, 4), labels


@pytest.mark.usefixtures("on_the_cpu")
@pytest.mark.parametrize("case", range(6))
def test_a_data_loader_feeds_a_model_and_a_loss(case):
    (own, own_loss, *data), (other, other_loss, *_) = (
        list(models(m))[case] for m in (nn, torch.nn)
    )
    own.load_state_dict(other.state_dict())
    loader = DataLoader(TensorDataset(*map(torch.tensor, data)), batch_size=4)
    for model, loss, optim in (own, own_loss, nn.optim), (other, other_loss, torch.optim):
        optimizer = optim.SGD(model.parameters(), lr=0.1)
        for x, y in loader:
            optimizer.zero_grad()
            loss(model(x), y).backward()
            optimizer.step()
    assert_same_state(own, other, 1e-5)


@pytest.mark.usefixtures("on_the_cpu")
def test_the_rest_of_a_loop_takes_tensors_too():
    x, y = normal(6, 3).astype("float32"), classes(3, 6)
    ((inputs, labels),) = DataLoader(list(zip(x, y, strict=True)), batch_size=6)
    scores = nn.Linear(3, 3)(inputs)
    expected = (read(scores.detach()).argmax(1) == y).sum()
    assert (scores.argmax(1) == labels).sum().item() == expected
    assert (labels == scores.argmax(1)).sum().item() == expected
    assert (inputs + scores).requires_grad and (scores - inputs).requires_grad
    assert F.one_hot(labels, 3).tolist() == np.eye(3)[y].tolist()


def test_a_layer_with_weights_moves_tensors_to_its_device():
    (model, loss, x, y), *_ = models(nn)
    found = loss(model(torch.tensor(x)), torch.tensor(y))
    assert found.item() == loss(model(make(x)), make(y)).item()
