"""A module of xtensor and of PyTorch side by side. Importing this skips a file without PyTorch."""

from itertools import product

import numpy as np
import pytest
from arrays import make, read

from xtensor import nn

torch = pytest.importorskip("torch", reason="needs the peers extra")


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape)


def chances(*shape, seed=0):
    return 1 / (1 + np.exp(normal(*shape, seed=seed)))


def classes(count, *shape):
    return np.random.default_rng(0).integers(0, count, shape)


def grid(**choices):
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


def assert_close(own, other, tolerance=1e-10):
    own, other = read(own.detach()), other.detach().numpy()
    np.testing.assert_allclose(own, other, rtol=tolerance, atol=tolerance, strict=True)


def assert_same_state(own, other, tolerance=1e-10):
    assert list(own.state_dict()) == list(other.state_dict())
    for x, y in zip(own.state_dict().values(), other.state_dict().values(), strict=True):
        assert_close(x, y, tolerance)


def for_torch(options):
    return {
        key.replace("axis", "dim"): torch.tensor(x) if isinstance(x, np.ndarray) else x
        for key, x in options.items()
    }


def need_recent_torch(feature):
    """For what an older PyTorch, such as that of a GPU's image, cannot be the oracle of."""
    if torch.__version__ < "2.13":
        pytest.skip(f"PyTorch {torch.__version__} may lack {feature}")


def twins(name, args=(), options=None, dtype="float64"):
    """A module of each library, with the same random parameters."""
    if name.startswith(("BatchNorm", "GroupNorm", "InstanceNorm")) and "bias" in (options or {}):
        need_recent_torch(f"the bias option of {name}")
    own = getattr(nn, name)(*args, **(options or {})).to(dtype=dtype)
    other = getattr(torch.nn, name)(*args, **for_torch(options or {})).to(getattr(torch, dtype))
    for seed, x in enumerate(other.parameters()):
        x.data.copy_(torch.tensor(normal(*x.shape, seed=seed)))
    own.load_state_dict(other.state_dict())
    return own, other


def compare(own, other, *inputs, tolerance=1e-10, layout="contiguous"):
    """Results, and gradients by floating inputs and by parameters."""
    xs, ys = [make(x, layout) for x in inputs], [torch.tensor(x) for x in inputs]
    for x, y in zip(xs, ys, strict=True):
        x.requires_grad = y.requires_grad = y.is_floating_point()
    found, expected = own(*xs), other(*ys)
    assert_close(found, expected, tolerance)
    seed = normal(*found.shape, seed=9).astype(found.dtype)
    found.backward(make(seed))
    expected.backward(torch.tensor(seed))
    if isinstance(own, nn.Module):
        xs, ys = [*xs, *own.parameters()], [*ys, *other.parameters()]
        assert_same_state(own, other, tolerance)
    for x, y in zip(xs, ys, strict=True):
        if y.grad is not None:
            assert_close(x.grad, y.grad, tolerance)
