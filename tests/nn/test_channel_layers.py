"""Instance norms, the batch norm of volumes, and the dropout of whole channels."""

import numpy as np
import pytest
from arrays import make, read
from torch_twins import assert_close, assert_same_state, compare, grid, normal, torch, twins

import xtensor as xt
from xtensor import nn
from xtensor.nn import functional as F

NORMS = [
    ("BatchNorm3d", (2, 3, 2, 4, 3)),
    ("BatchNorm1d", (5, 3)),
    *[
        (f"InstanceNorm{rank}d", (*batch, 3, *(5, 2, 3)[:rank]))
        for rank in (1, 2, 3)
        for batch in [(), (2,)]
    ],
]
SETTINGS = grid(affine=[False, True], track_running_stats=[False, True])
SETTINGS += grid(track_running_stats=[True], momentum=[0.7, None])
SETTINGS += [{"affine": True, "bias": False, "eps": 0.1}]


@pytest.mark.parametrize(("name", "shape"), NORMS, ids=str)
def test_norms_in_training_and_after(name, shape):
    for options in [{}, *SETTINGS]:
        own, other = twins(name, (3,), options)
        compare(own, other, 2 * normal(*shape) + 1)
        compare(own, other, normal(*shape, seed=1), layout="reversed")
        compare(own.eval(), other.eval(), normal(*shape, seed=2))


@pytest.mark.parametrize(("name", "shape"), [("InstanceNorm1d", (2, 3, 9)), NORMS[1]])
def test_half_types_keep_float32_statistics(name, shape):
    own, other = twins(name, (3,), {"track_running_stats": True}, "float32")
    own.to(dtype=xt.float16)
    other.half().float()
    x = (400 * normal(*shape)).astype("float16")  # its variance is too large for float16
    for training in True, False:
        found = own.train(training)(make(x))
        assert_close(found, other.train(training)(torch.tensor(x).float()).half(), 1e-3)
    assert_close(own.running_var, other.running_var, 1e-6)


def test_an_empty_batch_leaves_the_statistics():
    own, other = twins("InstanceNorm1d", (3,), {"track_running_stats": True})
    assert own(make(np.zeros((0, 3, 4)))).shape == (0, 3, 4)
    assert_same_state(own, other)


def test_refusals_of_instance_norms():
    x = make(normal(2, 3, 4).astype("float32"))
    with pytest.raises(ValueError, match=r"instance_norm: .*more than one value"):
        F.instance_norm(x[..., :1])
    with pytest.raises(ValueError, match="instance_norm: needs both running statistics"):
        F.instance_norm(x, use_input_stats=False)
    with pytest.raises(ValueError, match="InstanceNorm3d: input must have 4 or 5 axes"):
        nn.InstanceNorm3d(3)(x)
    with pytest.raises(ValueError, match=r"InstanceNorm1d: input must be \(batch, 4"):
        nn.InstanceNorm1d(4, affine=True)(x)
    with pytest.warns(UserWarning, match="3 channels, not 4"):
        assert xt.all(nn.InstanceNorm1d(4)(x) == F.instance_norm(x))


@pytest.mark.parametrize(
    ("rank", "channels", "plane"),
    [
        (1, (20, 30), (3,)),
        (1, (600,), (3,)),
        (2, (20, 30), (2, 3)),
        (2, (20, 30), (3,)),
        (2, (20, 30), ()),
        (3, (20, 30), (2, 2, 2)),
        (3, (600,), (2, 2, 2)),
    ],
)
def test_dropout_takes_whole_channels(rank, channels, plane):
    xt.random.seed(0)
    layer, x = getattr(nn, f"Dropout{rank}d")(0.75), make(np.ones(channels + plane))
    x.requires_grad = True
    y = layer(x)
    y.sum().backward()
    found = read(y.detach()).reshape(600, -1)
    assert (found == found[:, :1]).all() and set(found[:, 0]) == {0, 4}
    assert 110 < np.count_nonzero(found[:, 0]) < 190
    assert len(np.unique(found.reshape(20, -1), axis=0)) == 20
    assert xt.all(x.grad == y.detach())
    assert layer.eval()(x) is x


def test_dropout_of_everything_in_place():
    x = make(np.full((2, 3, 4), np.inf))
    assert nn.Dropout1d(1, inplace=True)(x) is x and not xt.any(x)
    with pytest.raises(ValueError, match="dropout3d: input must have 4 or 5 axes"):
        F.dropout3d(x)
