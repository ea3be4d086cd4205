"""The recurrent kernels against their composite form, and the layers under the transforms."""

import numpy as np
import pytest
from arrays import make, normal, read, threads
from fused_cases import without_kernels
from transform_checks import arrays_of, assert_close, check_all, check_vmap

import xtensor as xt
from xtensor import nn
from xtensor.autograd import checkpoint, grad, no_grad, variable, vmap

KINDS = {
    "tanh": nn.RNN,
    "relu": lambda *sizes, **options: nn.RNN(*sizes, nonlinearity="relu", **options),
    "GRU": nn.GRU,
    "LSTM": nn.LSTM,
    "projected": lambda n, units, **options: nn.LSTM(n, units, proj_size=units * 3 // 4, **options),
}
each_kind = pytest.mark.parametrize("kind", KINDS)


def build(kind, inputs, units, dtype="float64", **options):
    xt.random.seed(0)
    return KINDS[kind](inputs, units, dtype=dtype, **options)


def results(layer, steps, batch, lengths=None):
    """Outputs with and without a tape, and all gradients."""
    dtype = layer.weight_ih_l0.dtype

    def leaf(*shape):
        return variable(make(normal(*shape)).astype(dtype))

    x, count = leaf(steps, batch, layer.input_size), 1 + layer.bidirectional
    state = [leaf(count, batch, layer.proj_size or layer.hidden_size)]
    state += [leaf(count, batch, layer.hidden_size)] if layer.mode == "LSTM" else []
    hx = state if layer.mode == "LSTM" else state[0]
    with no_grad():
        found = arrays_of(layer(x, hx, lengths=lengths))
    tracked = arrays_of(layer(x, hx, lengths=lengths))
    layer.zero_grad()
    sum(xt.sum(y * leaf(*y.shape).detach()) for y in tracked).backward()
    found += [y.detach() for y in tracked] + [p.grad for p in (x, *state, *layer.parameters())]
    return [*map(read, found)]


# Ragged vectors and panels, threads by sequences and by units, and weights packed or not.
SIZES = [
    (5, 19, 9, 3, None, "float32"),
    (3, 70, 6, 53, np.arange(53) * 5 % 7, "float32"),
    (3, 275, 5, 5, [5, 0, 2, 5, 4], "float64"),
    (4, 150, 1, 60, None, "float64"),
]


@pytest.mark.usefixtures("on_the_cpu")
@pytest.mark.parametrize(
    ("kind", "inputs", "units", "steps", "batch", "lengths", "dtype"),
    [
        *[(kind, *sizes) for kind in KINDS for sizes in SIZES],
        ("GRU", 2, 530, 17, 1, None, "float32"),  # deeper than a block
        # The steps come in several pieces.
        ("projected", 2, 32, 30, 150, None, "float64"),
        ("GRU", 2, 43, 20, 500, np.arange(500) % 21, "float64"),
    ],
    ids=lambda x: str(x)[:12],
)
def test_kernels_equal_the_composite_on_any_threads(
    kind, inputs, units, steps, batch, lengths, dtype
):
    layer = build(kind, inputs, units, dtype, bidirectional=True)
    with threads(1):
        found = results(layer, steps, batch, lengths)
        expected = without_kernels()(results)(layer, steps, batch, lengths)
    for x, y in zip(found, expected, strict=True):
        np.testing.assert_allclose(x, y, rtol=0, atol=64 * np.finfo(dtype).eps * abs(y).max())
    for count in 2, 7:
        with threads(count):
            for x, y in zip(results(layer, steps, batch, lengths), found, strict=True):
                np.testing.assert_array_equal(x, y)


@each_kind
def test_frozen_weights_leave_the_other_gradients_as_they_are(kind):
    layer, x = build(kind, 2, 4), normal(5, 4, 2)
    layer(x)[0].sum().backward()
    for p, expected in [(p, p.grad) for p in layer.parameters()]:
        layer.requires_grad_(False)
        p.requires_grad = True
        layer(x)[0].sum().backward()
        assert_close(p.grad, expected)


def as_function(layer):
    names = list(layer.state_dict())

    def function(x, *weights, lengths=None):
        given = dict(zip(names, weights, strict=True))
        return arrays_of(nn.functional_call(layer, given, x, {"lengths": lengths}))

    return function, list(layer.state_dict().values())


@each_kind
def test_under_every_transform(kind):
    function, weights = as_function(build(kind, 1, 2))
    check_all(lambda *args: function(*args, lengths=[1, 2]), [make(normal(2, 2, 1)), *weights])


@pytest.mark.parametrize("kind", ["GRU", "projected"])
def test_per_sample_gradients_with_their_own_lengths(kind):
    function, weights = as_function(build(kind, 2, 3, bidirectional=True))
    lengths = np.array([2, 3, 0])
    x = np.where(np.arange(3)[:, None] < lengths[:, None, None], normal(3, 3, 2), np.nan)

    def loss(weights, x, length):
        return sum(xt.sum(xt.sin(y)) for y in function(x, *weights, lengths=length))

    def gradients(x, length):
        return grad(loss, (0, 1))(weights, x, length)

    check_vmap(gradients, make(x), make(lengths))
    assert all(xt.all(xt.isfinite(g)) for g in arrays_of(vmap(gradients)(make(x), make(lengths))))
    with pytest.raises(ValueError, match="lengths from 0 to the input's 3 steps"):
        vmap(gradients)(make(x), make(lengths + 1))


def test_under_checkpoint():
    layer, found = build("LSTM", 2, 3, num_layers=2), []

    def run(x):
        return layer(x, lengths=[2, 4])[0]

    for function in run, checkpoint(run):
        layer.zero_grad()
        function(make(normal(4, 2, 2))).sum().backward()
        found.append([p.grad for p in layer.parameters()])
    assert_close(*found)


@each_kind
@pytest.mark.parametrize("filler", [np.nan, np.inf])
def test_steps_that_a_loss_leaves_out_spoil_no_gradient(kind, filler):
    layer, found = build(kind, 2, 4), []
    present = np.arange(4)[:, None, None] < np.array([4, 0, 2])[:, None]
    for value in filler, 0:
        layer.zero_grad()
        x = variable(make(np.where(present, normal(4, 3, 2), value)))
        xt.where(present, layer(x)[0], 0).sum().backward()
        found.append([p.grad for p in (x, *layer.parameters())])
    assert_close(*found)
