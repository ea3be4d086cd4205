"""What PyTorch programs do with modules, and that must not go wrong in silence."""

import copy
import pickle

import pytest
from torch_twins import torch

import xtensor as xt
from xtensor import nn
from xtensor.nn import functional as F


def test_a_fused_module_stays_a_module():
    model = nn.Sequential(nn.Linear(2, 2), xt.fuse(nn.Sequential(nn.Tanh(), nn.Tanh())))
    assert xt.fuse(model) is model and list(model.state_dict()) == ["0.weight", "0.bias"]
    x = xt.ones((2**16, 2), dtype=xt.float32)
    with xt.fuse(enabled=False), xt.autograd.no_grad():
        expected = xt.tanh(xt.tanh(F.linear(x, model[0].weight, model[0].bias)))
        for twin in model, copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
            xt.fuse.report(reset=True)
            assert xt.all(twin(x) == expected) and xt.fuse.report().groups


@pytest.mark.parametrize("make", [torch.nn.Dropout, lambda: torch.nn.Parameter(torch.ones(2))])
def test_pytorchs_members_are_refused(make):
    with pytest.raises(TypeError, match=r"Module\.left is PyTorch's"):
        nn.Module().left = make()


def test_to_takes_pytorchs_device():
    assert nn.Linear(1, 1).to(torch.device("cpu")).weight.device == "cpu"


def test_a_quantised_weight_can_become_a_parameter_again():
    layer = nn.quantize(nn.Linear(2, 2))
    expected = layer([[1, 2]]).tolist()[0]
    layer.weight = nn.Parameter(layer.weight.dequantize())
    assert sorted(layer.state_dict()) == ["bias", "weight"]
    assert layer([[1, 2]]).tolist()[0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", ["mse_loss", "l1_loss", "binary_cross_entropy_with_logits"])
def test_a_half_output_meets_a_float32_target_in_float32(name):
    x, target = (
        xt.asarray([0.5, 2.0], dtype=xt.bfloat16),
        xt.asarray([0.501, 0.3], dtype=xt.float32),
    )
    found = getattr(F, name)(x, target)
    expected = getattr(torch.nn.functional, name)(
        torch.tensor([0.5, 2]), torch.tensor([0.501, 0.3])
    )
    assert found.dtype == xt.float32 and found.item() == pytest.approx(expected.item())
