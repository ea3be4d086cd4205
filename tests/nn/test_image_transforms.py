"""The layers for images and signals under autograd's transforms."""

from functools import partial

import numpy as np
import pytest
from arrays import make, read
from torch_twins import assert_close, normal, torch

import xtensor as xt
from xtensor.autograd import checkpoint, grad, jvp, vmap
from xtensor.nn import functional as F

# Each takes either library's `functional`, and an input of shape (2, 4, 4, 6).
CALLS = {
    "max_pool1d": lambda F, x: F.max_pool1d(x[0], 3, 2, 1),
    "max_pool3d": lambda F, x: F.max_pool3d(x, 2, return_indices=True)[0],
    "indices": lambda F, x: F.max_pool3d(x, 2, return_indices=True)[1] * x[:, :2, :2, :3],
    "avg_pool3d": lambda F, x: F.avg_pool3d(x, 3, 2, 1),
    "adaptive_max_pool2d": lambda F, x: F.adaptive_max_pool2d(x, (3, 4)),
    "global maximum": lambda F, x: F.adaptive_max_pool2d(x, 1),
    "instance_norm": lambda F, x: F.instance_norm(x),
    "nearest": lambda F, x: F.interpolate(x, scale_factor=2),
    "bicubic": lambda F, x: F.interpolate(x, (7, 3), mode="bicubic"),
    "pixel_shuffle": lambda F, x: F.pixel_shuffle(x, 2),
    "constant": lambda F, x: F.pad(x, (1, -1, 0, 2), value=3.0),
    "replicate": lambda F, x: F.pad(x, (1, 3, 2, 0), "replicate"),
}


@pytest.mark.parametrize("name", CALLS)
def test_transforms(name):
    own, other = partial(CALLS[name], F), partial(CALLS[name], torch.nn.functional)
    batch = normal(2, 2, 4, 4, 6)
    xs, ys = make(batch), torch.tensor(batch)

    def cubed(function):
        return lambda x: (function(x) ** 3).sum()

    slope, expected = grad(cubed(own)), torch.func.grad(cubed(other))
    assert_close(vmap(own)(xs), torch.stack([*map(other, ys)]))
    assert_close(vmap(slope)(xs), torch.stack([*map(expected, ys)]))
    assert_close(grad(checkpoint(cubed(own)))(xs[0]), expected(ys[0]))
    tangent = torch.autograd.functional.jvp(other, ys[0], ys[1])[1]
    assert_close(jvp(own, (xs[0],), (xs[1],))[1], tangent)
    curvature = torch.autograd.functional.vhp(cubed(other), ys[0], ys[1])[1]
    assert_close(jvp(slope, (xs[0],), (xs[1],))[1], curvature)
    assert_close(grad(lambda x: xt.sum(slope(x) * xs[1]))(xs[0]), curvature)


@pytest.mark.parametrize(
    "layer",
    [
        partial(F.pad, pad=(1, 1), mode="reflect"),
        partial(F.interpolate, scale_factor=2, mode="linear"),
    ],
)
def test_what_a_selection_leaves_out_gets_no_nan(layer):
    x = make(np.array([[[1.0, 2, 3, 4, 0]]]))
    found = read(grad(lambda x: layer(xt.log(x))[..., :3].sum())(x))
    assert np.isfinite(found).all() and found[0, 0, 0] > 0
