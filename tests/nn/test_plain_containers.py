"""Parameters that only a plain list or dict leads to are not lost in silence."""

from types import SimpleNamespace

import pytest

from xtensor import nn


@pytest.mark.parametrize(
    "make",
    [
        lambda: [nn.ReLU(), nn.Linear(1, 1)],
        lambda: {"a": nn.Sequential(nn.Linear(1, 1))},
        lambda: [("name", nn.Linear(1, 1))],
        lambda: (nn.Parameter([1]),),
    ],
)
def test_a_layer_in_a_plain_container_is_an_error(make):
    model = nn.Sequential(nn.Linear(1, 1))
    model[0].extra = make()
    for use in model.parameters, model.state_dict:
        with pytest.raises(TypeError, match=r"Linear\.extra is a plain container.*ModuleList"):
            use()


def test_containers_that_lose_nothing_are_fine():
    model = nn.Sequential(nn.Linear(1, 1), nn.Linear(1, 1))
    model.order = [model[1], model[0], nn.ReLU(), model[0].weight]
    model.teacher = SimpleNamespace(model=nn.Linear(1, 1))
    model[0].parent = [model]
    model.history = history = [0.5]
    history.append(history)
    assert list(model.state_dict()) == ["0.weight", "0.bias", "1.weight", "1.bias"]
    assert len(list(model[0].parameters())) == 2
