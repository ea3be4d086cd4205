"""Bad arguments get an error that names the cause, and change nothing."""

import math

import mock_device
import numpy as np
import pytest

import xtensor as xt
from xtensor import nn
from xtensor.nn import functional as F
from xtensor.nn import optim


def ones(*shape):
    return xt.ones(shape, dtype=xt.float32)


def weights():
    return [nn.Parameter([1, 2])]


def attend(*batches, **options):
    return F.scaled_dot_product_attention(*[ones(n, 2, 2) for n in batches], **options)


REFUSALS = {
    TypeError: {
        r"input is float64.*astype\(input, xtensor.float32\)": lambda: nn.Linear(2, 2)(np.ones(2)),
        "real floating, not int64": lambda: F.relu(xt.arange(2)),
        "real floating, not complex": lambda: F.tanh([1j]),
        "bias is float64": lambda: F.linear(ones(2), ones(2, 2), xt.ones(2)),
        "in_features must be an integer": lambda: nn.Linear(2.0, 2),
        "dtype must be a real floating": lambda: nn.LayerNorm(2, dtype=xt.int8),
        "input must be integers": lambda: nn.Embedding(2, 2)([0.5]),
        "target must be integers": lambda: F.cross_entropy(ones(2, 3), ones(2)),
        "target must be an array, not None": lambda: F.mse_loss(ones(2), None),
        "must be Arrays": lambda: F.batch_norm(ones(2, 1), [0], [1], training=True),
        "bool or floating": lambda: attend(1, 1, 1, attn_mask=[1, 0]),
        "a sequence of arrays": lambda: optim.SGD(weights()[0]),
        "not a Linear": lambda: optim.SGD(nn.Linear(1, 1)),
        "lr must be a number": lambda: optim.Adam(weights(), lr="0.1"),
        "detach": lambda: F.elu(ones(1), nn.Parameter(1)),
    },
    ValueError: {
        r"not \(3,\) and \(2, 2\)": lambda: nn.Linear(2, 2)(ones(3)),
        "has 2 channels.*needs 3": lambda: nn.Conv2d(3, 1, 1)(ones(2, 4, 4)),
        "conv2d: a kernel.*does not fit": lambda: nn.Conv2d(1, 1, 3, dilation=2)(ones(1, 4, 4)),
        "groups=2 must divide": lambda: nn.Conv2d(3, 2, 1, groups=2),
        "stride must be at least 1": lambda: nn.Conv2d(1, 1, 1, stride=(1, 0)),
        "must be below 2": lambda: F.max_pool2d(ones(1, 2, 2), 1, stride=2**62),
        "needs a stride of 1": lambda: nn.Conv2d(1, 1, 3, 2, "same"),
        "padding_mode must be": lambda: nn.Conv2d(1, 1, 3, padding_mode="edge"),
        "too small for reflect": lambda: nn.Conv2d(1, 1, 1, 1, 2, padding_mode="reflect")(
            ones(1, 2, 2)
        ),
        "more than half": lambda: F.avg_pool2d(ones(1, 4, 4), 2, padding=2),
        "max_pool2d: a kernel": lambda: F.max_pool2d(ones(1, 2, 2), 3),
        "only the batch may be empty": lambda: F.adaptive_avg_pool2d(ones(1, 0, 2), 1),
        "more than one value": lambda: nn.BatchNorm1d(2)(ones(1, 2)),
        "must have 4 axes": lambda: nn.BatchNorm2d(2)(ones(3, 2)),
        r"\(batch, 4, ...\)": lambda: nn.GroupNorm(2, 4, affine=False)(ones(3, 2)),
        "needs both running": lambda: F.batch_norm(ones(2, 2), None, None),
        r"does not end in \(3,\)": lambda: nn.RMSNorm(3)(ones(3, 2)),
        "p must be from 0 to 1": lambda: nn.Dropout(math.nan),
        "cannot be halved": lambda: F.glu(ones(3)),
        "axis 2 is out of bounds": lambda: F.softmax(ones(3), 2),
        "padding_idx 2": lambda: nn.Embedding(2, 2, 2),
        r"\(3,\), which does not broadcast to \(3, 1\)": lambda: F.mse_loss(ones(3, 1), ones(3)),
        "reduction must be": lambda: F.l1_loss(ones(3), ones(3), reduction="avg"),
        r"that is \(2,\), not \(2, 1\)": lambda: F.cross_entropy(ones(2, 3), [[0], [1]]),
        "weight has shape": lambda: F.nll_loss(ones(1, 3), [0], [1, 2]),
        "input must hold probabilities": lambda: F.binary_cross_entropy([1.5], [1]),
        "must be 1 or -1": lambda: F.hinge_embedding_loss(ones(2), [0, 1]),
        "not both": lambda: attend(1, 1, 1, attn_mask=[True], is_causal=True),
        r"but are \(4, 2, 2\), \(2, 2, 2\)": lambda: attend(4, 2, 2),
        "no parameters": lambda: optim.SGD([]),
        "given twice": lambda: optim.SGD(weights() * 2),
        "writable leaves": lambda: optim.SGD([weights()[0] * 2]),
        "nesterov needs": lambda: optim.SGD(weights(), nesterov=True),
        "betas must be": lambda: optim.AdamW(weights(), betas=(0.9, 1)),
    },
    IndexError: {
        "index -1 is negative": lambda: nn.Embedding(2, 2)([0, -1]),
        "index 2 is out of bounds": lambda: nn.Embedding(2, 2)([2]),
        "target -1 is not one of 3": lambda: F.nll_loss(ones(1, 3), [-1]),
        "3": lambda: F.cross_entropy(ones(1, 3), [3]),
    },
    NotImplementedError: {"ModuleList defines no forward": lambda: nn.ModuleList()(1)},
}


@pytest.mark.parametrize(
    ("error", "message"), [(error, message) for error in REFUSALS for message in REFUSALS[error]]
)
def test_refusals(error, message):
    with pytest.raises(error, match=message):
        REFUSALS[error][message]()


def test_an_input_on_another_device():
    with pytest.raises(ValueError, match=r"input is on mock.*input\.to_device"):
        nn.Linear(2, 2, device="cpu")(xt.asarray(np.ones(2, "float32"), device=mock_device.device))


def test_a_refused_step_changes_nothing():
    first, second = weights() + weights()
    optimizer = optim.SGD([{"params": first}, {"params": second}])
    first.grad, second.grad = [1, 1], [1, math.inf]
    optimizer.param_groups[1]["lr"] = -1
    with pytest.raises(ValueError, match="lr must be at least 0"):
        optimizer.step()
    with pytest.raises(RuntimeError, match="norm of the gradients is inf"):
        optim.clip_grad_norm_([first, second], 0.1, error_if_nonfinite=True)
    assert first.tolist() == [1, 2] and first.grad.tolist() == [1, 1]
