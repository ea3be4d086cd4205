"""`nn.init`: what it writes, where to, and what it refuses."""

import math

import mpmath
import numpy as np
import pytest
from arrays import make, read
from torch_twins import torch

import xtensor as xt
from xtensor import nn
from xtensor.nn import _initializers, init

ARGUMENTS = {"constant_": (0.5,), "sparse_": (0.5,)}
FILLERS = [name for name in init.__all__ if name.endswith("_")]
RANDOM = [
    name for name in FILLERS if name not in ["constant_", "dirac_", "eye_", "ones_", "zeros_"]
]


def call(name, x, **options):
    return getattr(init, name)(x, *ARGUMENTS.get(name, ()), **options)


def shape_for(name):
    return (4, 6, 3) if name == "dirac_" else (4, 6)


def drawn(name, shape, *args, dtype="float32", **options):
    x = xt.zeros(shape, dtype=dtype)
    getattr(init, name)(x, *args, generator=xt.random.Generator(0), **options)
    return read(x).astype(float)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("uniform_", {}),
        ("uniform_", {"a": -3, "b": 0.5}),
        ("normal_", {}),
        ("normal_", {"mean": 2, "std": 0.1}),
        ("trunc_normal_", {}),
        ("trunc_normal_", {"std": 0.02}),
        ("trunc_normal_", {"mean": 1, "std": 2, "a": 0, "b": 5}),
        ("trunc_normal_", {"a": -math.inf, "b": 0.3}),
        ("xavier_uniform_", {}),
        ("xavier_uniform_", {"gain": 3}),
        ("xavier_normal_", {"gain": 0.5}),
        ("kaiming_uniform_", {"a": math.sqrt(5)}),
        ("kaiming_uniform_", {"mode": "fan_out", "nonlinearity": "tanh"}),
        ("kaiming_normal_", {}),
        ("kaiming_normal_", {"mode": "FAN_OUT", "nonlinearity": "linear"}),
        ("orthogonal_", {"gain": 2}),
        ("sparse_", {"sparsity": 0.3, "std": 2}),
    ],
)
def test_distributions_are_pytorchs(name, options):
    shape = (50, 800) if name == "sparse_" else (50, 200, 2, 2)
    torch.manual_seed(0)
    own = np.sort(drawn(name, shape, **options).ravel())
    other = np.sort(getattr(torch.nn.init, name)(torch.empty(shape), **options).numpy().ravel())
    # Kolmogorov and Smirnov's distance, which chance takes this far once in ten thousand times.
    distance = np.abs(np.searchsorted(own, own) - np.searchsorted(other, own)).max() / own.size
    assert distance < 2.23 * math.sqrt(2 / own.size)
    assert own.std() == pytest.approx(other.std(), rel=0.02)


@pytest.mark.parametrize(
    ("a", "b"), [(5, 6), (-math.inf, -20), (50, math.inf), (-60.01, -60), (0, 1e-20)]
)
def test_truncation_far_from_the_mean_or_to_a_sliver(a, b):
    x = drawn("trunc_normal_", 10_000, 0, 1, a, b, dtype="float64")
    assert a <= x.min() and x.max() <= b
    with mpmath.workdps(60):
        cdf = mpmath.ncdf if a < 0 else lambda z: -mpmath.ncdf(-z)
        for share in 0.1, 0.5, 0.9:
            found = (cdf(float(np.quantile(x, share))) - cdf(a)) / (cdf(b) - cdf(a))
            assert float(found) == pytest.approx(share, abs=0.02)


def test_half_types_are_drawn_without_bias():
    assert abs(drawn("uniform_", 400_000, -1, 1, dtype="bfloat16").mean()) < 0.002


@pytest.mark.parametrize(
    ("name", "shape", "args"),
    [
        ("constant_", (), (0.3,)),
        ("constant_", (2, 3), (-math.inf,)),
        ("ones_", (3,), ()),
        ("zeros_", (3,), ()),
        ("eye_", (3, 5), ()),
        ("eye_", (5, 3), ()),
        ("dirac_", (3, 5, 4), ()),
        ("dirac_", (6, 2, 3, 2), (2,)),
        ("dirac_", (6, 3, 1, 3, 5), (3,)),
    ],
)
def test_fixed_values_are_pytorchs(name, shape, args):
    own = getattr(init, name)(xt.full(shape, 7, dtype=xt.float32), *args)
    other = getattr(torch.nn.init, name)(torch.full(shape, 7.0), *args)
    np.testing.assert_array_equal(read(own), other.numpy(), strict=True)


def test_gains_and_fans_are_pytorchs():
    names = [
        "linear",
        "conv1d",
        "conv3d",
        "conv_transpose2d",
        "sigmoid",
        "tanh",
        "relu",
        "leaky_relu",
        "selu",
    ]
    for args in [*zip(names), ("leaky_relu", 0.2), ("relu", 0.2)]:
        assert init.calculate_gain(*args) == pytest.approx(torch.nn.init.calculate_gain(*args))
    assert init._calculate_fan_in_and_fan_out(xt.zeros((2, 3, 5, 7))) == (105, 70)


@pytest.mark.parametrize("shape", [(5, 9), (9, 5), (4, 2, 3), (1, 1)])
def test_orthogonal_matrices(shape):
    x = drawn("orthogonal_", shape, 3, dtype="float64").reshape(shape[0], -1)
    np.testing.assert_allclose(np.linalg.svd(x, compute_uv=False), 3)


def test_orthogonal_matrices_favour_no_sign():
    assert abs((np.diag(drawn("orthogonal_", (150, 150))) > 0).mean() - 0.5) < 0.15


def test_each_sparse_column_has_zeros_of_its_own():
    zeros = drawn("sparse_", (10, 2000), 0.25) == 0
    assert (zeros.sum(axis=0) == 3).all()
    np.testing.assert_allclose(zeros.mean(axis=1), 0.3, atol=0.04)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
@pytest.mark.parametrize("name", FILLERS)
def test_a_view_of_a_parameter_is_written_unrecorded(name, dtype):
    rows, *rest = shape_for(name)
    p = nn.Parameter(xt.full((2 * rows, *rest), 7, dtype=dtype))
    view = p[::2]
    assert call(name, view) is view
    values = read(p.detach()).astype(float)
    assert (values[1::2] == 7).all() and (abs(values[::2]) < 7).all()
    p.sum().backward()
    assert (read(p.grad) == 1).all()


@pytest.mark.parametrize("name", RANDOM)
def test_a_generator_decides_alone_whatever_the_strides(name):
    state = xt.random.get_state()
    a, b, c = (
        read(call(name, x, generator=xt.random.Generator(seed)))
        for x, seed in [(xt.zeros((4, 6)), 1), (xt.zeros((6, 4)).T, 1), (xt.zeros((4, 6)), 2)]
    )
    assert (a == b).all() and (a != c).any() and xt.random.get_state() == state
    xt.random.seed(1)
    assert (read(call(name, xt.zeros((4, 6)))) == a).all()


@pytest.mark.parametrize("name", FILLERS)
def test_all_work_is_left_to_fill(name, monkeypatch):
    given, state = [], xt.random.get_state()
    monkeypatch.setattr(_initializers, "fill", lambda x, values: given.append(callable(values)))
    assert (read(call(name, xt.full(shape_for(name), 7.0))) == 7).all()
    assert given == [True] and xt.random.get_state() == state


@pytest.mark.parametrize("name", FILLERS)
def test_empty_arrays(name):
    x = xt.zeros((0, 0, 0)[: len(shape_for(name))])
    assert call(name, x) is x


@pytest.mark.parametrize("value", [np.float32(2), np.array(2), 2])
def test_constants_as_users_hold_them(value):
    for given in value, make(np.array(value)):
        assert init.constant_(xt.zeros(2), given).tolist() == [2, 2]
    assert not init.constant_(xt.zeros(2), nn.Parameter(2.0)).requires_grad


@pytest.mark.parametrize(
    ("error", "message", "attempt"),
    [
        (TypeError, "zeros_: needs an xtensor Array", lambda x: init.zeros_(None)),
        (TypeError, "normal_: needs an xtensor Array", lambda x: init.normal_(np.zeros(2))),
        (TypeError, "normal_: tensor must be real", lambda x: init.normal_(x.astype(int))),
        (TypeError, "normal_: generator", lambda x: init.normal_(x, generator=torch.Generator())),
        (TypeError, "constant_: val must be a number", lambda x: init.constant_(x, [1, 2])),
        (ValueError, "ones_: .* read-only", lambda x: init.ones_(xt.broadcast_to(x, (3, 2, 2)))),
        (ValueError, "uniform_: b must be at least 1", lambda x: init.uniform_(x, 1, 0)),
        (ValueError, "normal_: std must be at least 0", lambda x: init.normal_(x, 0, -1)),
        (ValueError, "normal_: mean must be finite", lambda x: init.normal_(x, math.inf)),
        (ValueError, "trunc_normal_: b must be", lambda x: init.trunc_normal_(x, a=3)),
        (
            ValueError,
            "trunc_normal_: no finite",
            lambda x: init.trunc_normal_(x, 0, 1, *[np.inf] * 2),
        ),
        (ValueError, "xavier_normal_: .* 2 or more axes", lambda x: init.xavier_normal_(x[0])),
        (ValueError, "eye_: .* of 2 axes", lambda x: init.eye_(x[None])),
        (ValueError, "dirac_: .* 3 to 5 axes", lambda x: init.dirac_(x)),
        (ValueError, "dirac_: .* 3 equal groups", lambda x: init.dirac_(x[..., None], 3)),
        (ValueError, "kaiming_normal_: mode", lambda x: init.kaiming_normal_(x, mode="in")),
        (ValueError, "calculate_gain: nonlinearity", lambda x: init.calculate_gain("gelu")),
        (ValueError, "sparse_: sparsity", lambda x: init.sparse_(x, 2)),
    ],
)
def test_refusals_write_nothing(error, message, attempt):
    x = xt.full((2, 2), 7.0)
    with pytest.raises(error, match=f"^{message}"):
        attempt(x)
    assert (read(x) == 7).all()
