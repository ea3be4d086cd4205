"""Small activations, vector functions and changes of shape, against PyTorch."""

import inspect
import math
import pickle
from itertools import cycle

import numpy as np
import pytest
from arrays import HALVES, make, read
from torch_twins import assert_close, classes, compare, grid, normal, torch, twins

import xtensor as xt
from xtensor import nn
from xtensor.autograd import checkpoint, grad, jvp, variable, vmap
from xtensor.nn import functional as F

TF = torch.nn.functional
KINKS = np.concatenate([[0, 0.5, 6, 3, -3, 1, -1, 2, 20, -30, 800, -800], 2 * normal(12)])
KINKS = KINKS.reshape(2, 6, 2)
ANY_SHAPE = [[KINKS], [KINKS[0, 0, 0]], [KINKS[:0]]]
A, B = normal(3, 4, 5), normal(3, 4, 5, seed=1)
PAIRS = [[A, B], [A[:, :1], B[:1]], [A, B[0, 0]], [A[:0], B[:0]], [A * 0, B]]

# Each row: the class, its sets of options, and its sets of inputs.
LAYERS = [
    *[(name, [{}], ANY_SHAPE) for name in ("ReLU6", "Hardsigmoid", "SELU", "Softsign", "Identity")],
    ("Hardtanh", [{}, {"min_val": 0.5, "max_val": 3}], ANY_SHAPE),
    ("CELU", grid(alpha=[1, 0.25]), ANY_SHAPE),
    ("CELU", [{"alpha": -2}], [[A]]),
    ("Softplus", [{}, *grid(beta=[2.5, -0.5, 1], threshold=[1, 100])], ANY_SHAPE),
    ("PReLU", [{}], [*ANY_SHAPE, [KINKS[0, 0]]]),
    ("PReLU", [{"num_parameters": 6}], [[KINKS], [KINKS[..., 0]], [KINKS[:0]]]),
    ("Softmin", grid(dim=[0, 1, -1]), [[KINKS]]),
    ("CosineSimilarity", grid(dim=[0, 1, -1]), PAIRS),
    ("PairwiseDistance", [{}, *grid(p=[1, 3, math.inf], eps=[0.1], keepdim=[True])], PAIRS),
    ("Unflatten", grid(dim=[1, -2], unflattened_size=[(2, 3), [-1, 1, 2]]), [[KINKS], [KINKS[:0]]]),
]
NAMES = [row[0] for row in LAYERS]


@pytest.mark.parametrize(("name", "choices", "inputs"), LAYERS, ids=NAMES)
def test_values_and_gradients(name, choices, inputs):
    layouts = cycle(["contiguous", "transposed", "reversed", "stepped"])
    # PyTorch's slope of the hard sigmoid is a float32, whatever the dtype.
    tolerance = 1e-7 if name == "Hardsigmoid" else 1e-10
    for options in choices:
        own, other = twins(name, (), options)
        for xs in inputs:
            compare(own, other, *xs, layout=next(layouts), tolerance=tolerance)
            assert_close(own(*map(make, xs)), other(*map(torch.tensor, xs)))
    narrow = [x.astype("float32") for x in inputs[0]]
    compare(*twins(name, (), choices[-1], "float32"), *narrow, tolerance=3e-5)


@pytest.mark.parametrize("dtype", HALVES, ids=str)
@pytest.mark.parametrize(("name", "choices", "inputs"), LAYERS, ids=NAMES)
def test_half_types_round_once(name, choices, inputs, dtype):
    layer = getattr(nn, name)(**choices[0])
    xs = [make(x).astype(dtype) for x in inputs[0]]
    expected = layer(*[x.astype("float32") for x in xs]).astype(dtype)
    found = layer.to(dtype=dtype)(*xs)
    np.testing.assert_array_equal(read(found.detach()), read(expected.detach()), strict=True)


@pytest.mark.parametrize(("name", "choices", "inputs"), LAYERS, ids=NAMES)
def test_transforms(name, choices, inputs):
    own, other = twins(name, (), choices[0])
    x, *rest = inputs[0]
    batch, seed = np.stack([x, x[::-1] / 2]), normal(*x.shape)

    def ours(x):
        return (own(x, *map(make, rest)) ** 2).sum()

    def theirs(x):
        return (other(x, *map(torch.tensor, rest)) ** 2).sum()

    slopes = torch.stack([torch.func.grad(theirs)(torch.tensor(x)) for x in batch])
    assert_close(vmap(grad(checkpoint(ours)))(make(batch)), slopes, 1e-7)
    along = (slopes[0] * torch.tensor(seed)).sum()
    assert_close(jvp(ours, (make(x),), (make(seed),))[1], along, 1e-7)


@pytest.mark.parametrize("name", sorted({*NAMES, "Softmax", "LogSoftmax", "GLU", "Flatten"}))
def test_arguments_are_those_of_torch(name):
    own, other = (inspect.signature(getattr(m, name)).parameters.values() for m in (nn, torch.nn))
    other = [p for p in other if p.name not in ("min_value", "max_value")]  # these are deprecated
    current = [(p.name, p.default) for p in other if name != "Softsign"]  # which has no __init__
    assert [(p.name, p.default) for p in own if "axis" not in p.name] == current


@pytest.mark.parametrize("name", ["relu6", "hardtanh", "hardsigmoid", "selu", "celu"])
def test_in_place(name):
    def written(functions):
        def function(x):
            y = x * 1
            assert getattr(functions, name)(y, inplace=True) is y
            return y

        return function

    compare(written(F), written(TF), KINKS, tolerance=1e-7)


def test_the_slope_of_prelu_starts_at_init():
    assert nn.PReLU(2, init=0.5).weight.tolist() == [0.5, 0.5]


@pytest.mark.parametrize("options", grid(p=[2, 1, 3.5, math.inf], dim=[1, (0, -1)], eps=[1e-12, 4]))
def test_normalize(options):
    for x in A, A * 0, A * 1e-20:
        compare(lambda x: F.normalize(x, **options), lambda x: TF.normalize(x, **options), x)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_nothing_overflows_on_the_way(dtype):
    most, close = float(np.finfo(dtype).max), pytest.approx
    x = variable(xt.asarray([[0.75 * most, most], [3, 4], [0, 0]], dtype=dtype))
    units = np.array([[0.6, 0.8], [0.6, 0.8], [0, 0]])
    assert read(F.normalize(x).detach()) == close(units, rel=1e-3)
    assert read(F.normalize(x, p=1).detach()) == close(units / 1.4, rel=1e-3)
    assert F.cosine_similarity(x, -x).tolist() == close([-1, -1, 0], rel=1e-3)
    assert F.pairwise_distance(x[:1] / 2, 0 * x[:1]).tolist() == close([0.625 * most], rel=1e-3)
    ends = variable(xt.asarray([-math.inf, -most, most, math.inf], dtype=dtype))
    for function, values, slopes in [
        (F.softsign, [-1, -1, 1, 1], [0, 0, 0, 0]),
        (F.hardsigmoid, [0, 0, 1, 1], [0, 0, 0, 0]),
        (F.softplus, [0, 0, most, math.inf], [0, 0, 1, 1]),
        (lambda x: F.softplus(x, 4, math.inf), [0, 0, most, math.inf], [0, 0, 1, 1]),
        (lambda x: F.celu(x, 0.5), [-0.5, -0.5, most, math.inf], [0, 0, 1, 1]),
    ]:
        ends.grad, y = None, function(ends)
        y.backward(xt.ones_like(y))
        assert (y.tolist(), ends.grad.tolist()) == (values, slopes)


def test_the_slope_of_softsign_does_not_cancel():
    slope = grad(F.softsign)(xt.asarray(1e6, dtype="float32"))
    assert float(slope) == pytest.approx((1 + 1e6) ** -2, rel=1e-6, abs=0)


@pytest.mark.parametrize("name", ["relu6", "hardtanh", "hardsigmoid", "softsign", "softplus"])
def test_nan_stays(name):
    for x in xt.asarray([math.nan]), variable([math.nan]):
        assert xt.isnan(getattr(F, name)(x)).all()


@pytest.mark.parametrize("count", [-1, 7])
def test_one_hot(count):
    for x in classes(5, 3, 4), classes(5), classes(5, 3, 4).T:
        expected = TF.one_hot(torch.tensor(x), count)
        for given in make(x), x.astype("uint8"), x.tolist():
            assert_close(F.one_hot(given, count), expected)
    assert F.one_hot([], 3).shape == (0, 3)
    assert vmap(lambda x: F.one_hot(x, 2))(xt.asarray([1, 0])).tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize("name", ["softmax", "log_softmax", "softmin", "glu", "normalize"])
def test_dim_and_axis_name_the_same(name):
    own, expected = getattr(F, name), getattr(TF, name)(torch.tensor(KINKS), dim=0)
    assert_close(own(make(KINKS), dim=0), expected)
    assert_close(own(make(KINKS), axis=0), expected)
    with pytest.raises(TypeError, match=f"^{name}: got dim=2 and axis=0"):
        own(make(KINKS), dim=2, axis=0)


@pytest.mark.parametrize("name", ["Softmax", "LogSoftmax", "Softmin", "GLU", "CosineSimilarity"])
def test_dim_and_axis_of_a_layer(name):
    for layer in getattr(nn, name)(dim=2), pickle.loads(pickle.dumps(getattr(nn, name)(axis=2))):
        assert layer.dim == layer.axis == 2 and "dim=2" in repr(layer)
        layer.dim = 0
        assert layer.axis == 0


def test_flatten_takes_dims():
    compare(nn.Flatten(start_dim=0, end_dim=1), torch.nn.Flatten(start_dim=0, end_dim=1), A)
    assert repr(nn.Flatten(end_axis=2)) == repr(torch.nn.Flatten(end_dim=2))


def test_softmax_casts_first():
    x = A.astype("float16")
    found = F.softmax(make(x), -1, dtype=xt.float64)
    assert_close(found, TF.softmax(torch.tensor(x), -1, dtype=torch.float64))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        ("nn.Softmax()", TypeError, "Softmax: needs the axis"),
        ("F.softmin(x)", TypeError, "softmin: needs the axis"),
        ("nn.Flatten(0, start_axis=2)", TypeError, "Flatten: got start_dim=0 and start_axis=2"),
        ("nn.Hardtanh(2, 1)", ValueError, "Hardtanh: max_val must be at least 2"),
        ("F.celu(x, 0)", ValueError, "celu: alpha must be finite and not zero"),
        ("F.softplus(x, 0)", ValueError, "softplus: beta must be finite and not zero"),
        ("F.prelu(x, [1, 2])", ValueError, "prelu: weight has shape"),
        ("F.normalize(x[0])", ValueError, "normalize: axis 1 is out of bounds"),
        ("F.cosine_similarity(x, x.T)", ValueError, "cosine_similarity: shapes"),
        ("F.pairwise_distance(1, 2)", ValueError, "pairwise_distance: axis -1"),
        ("F.one_hot([0, 3], 3)", IndexError, "one_hot: 3 is not one of 3 classes"),
        ("F.one_hot([1, -1])", IndexError, "one_hot: -1 is not one of"),
        ("F.one_hot([])", ValueError, "one_hot: an empty array needs num_classes"),
        ("F.one_hot(x)", TypeError, "one_hot: tensor must be integers"),
        ("nn.Unflatten(1, (2, -1))(x)", ValueError, "Unflatten: axis 1 of shape"),
        ("nn.Unflatten(1, (-1, -1))", ValueError, "Unflatten: unflattened_size must"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=f"^{message}"):
        eval(call, {"nn": nn, "F": F, "x": xt.ones((2, 3))})
