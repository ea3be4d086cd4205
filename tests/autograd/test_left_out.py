"""What a selection leaves out changes neither a program's value nor its gradient."""

import math

import numpy as np
import pytest
from arrays import make, read

import xtensor as xt
from xtensor import fft, linalg, special
from xtensor.autograd import check_grads, grad, hessian, jacobian, jvp, value_and_grad
from xtensor.nn import functional as F

POISONS = [math.nan, math.inf, -math.inf]


def sinc(x):
    return xt.where(x != 0, xt.sin(x) / x, 1)


def overwritten(x):
    y = xt.sin(x) / x
    y[x == 0] = 1
    return y


def written_twice(x):
    y = xt.zeros(1)
    y[[0, 0]] = xt.sqrt(x)
    return y


def total(function):
    return lambda *args: xt.sum(function(*args))


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (sinc, math.cos(4) / 4 - math.sin(4) / 16),
        (overwritten, math.cos(4) / 4 - math.sin(4) / 16),
        (written_twice, 0.25),
        (lambda x: xt.sqrt(x)[1], 0.25),
        (lambda x: xt.sqrt(x)[[1, 1]], 0.5),
        (lambda x: xt.log(x)[x > 0], 0.25),
        (lambda x: xt.max(xt.sqrt(x)), 0.25),
        (lambda x: xt.maximum(xt.log(x), -9), 0.25),
        (lambda x: xt.clip(1 / x, 0, 9), -1 / 16),
        (lambda x: F.relu(xt.log(x) - 1), 0.25),
        (lambda x: F.max_pool2d(xt.sqrt(x).reshape(1, 1, 2), (1, 2)), 0.25),
        (lambda x: xt.nansum(x / x * x), 1),
        (lambda x: xt.sort(xt.log(x))[-1], 0.25),
        (lambda x: xt.floor(xt.sqrt(x)), 0),
        (lambda x: xt.log(x * (1 + 0j)).real[1], 0.25),
        (lambda x: xt.triu(xt.stack([x + 1, xt.log(x)]))[1], 0.25),
        (lambda x: xt.as_strided(xt.log(x)[1:], (2, 3), (0, 0)), 1.5),
    ],
)
def test_the_slope_under_a_selection_is_zero(function, expected):
    assert grad(total(function))(make([0.0, 4.0])).tolist() == [0, pytest.approx(expected)]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: xt.sqrt(x) ** 2,
        lambda x: xt.sqrt(x) * 0,
        lambda x: (xt.sqrt(x) ** 2)[0],
        lambda x: xt.where(x < 1, xt.sqrt(x) ** 2, 0),
        lambda x: (lambda y: y[1] + y * y)(xt.sqrt(x)),
        lambda x: (lambda y: y * y + y[1])(xt.sqrt(x)),
        lambda x: (lambda y: xt.where(x > 1, y, y * y))(xt.sqrt(x)),
        lambda x: (lambda y: y[:1] ** 2 + y[1:])(xt.sqrt(x)),
        lambda x: special.logsumexp(xt.log(x)),
    ],
)
def test_a_zero_from_arithmetic_does_not_hide_an_infinite_slope(function):
    assert math.isnan(grad(total(function))(make([0.0, 4.0]))[0])


def test_every_transform_leaves_out_alike():
    x = make([0.0, 4.0])
    assert jvp(sinc, (x,), (xt.ones(2),))[1][0] == 0
    assert hessian(total(sinc))(x)[0].tolist() == [0, 0]
    assert jacobian(xt.sqrt)(x).tolist() == [[math.inf, 0], [0, 0.25]]


@pytest.mark.parametrize("outer", [lambda y: y[1], special.logsumexp], ids=["index", "logsumexp"])
def test_logsumexp_of_a_row_without_terms(outer):
    x = make([[-math.inf, -math.inf], [1.0, 1.0]])
    found = grad(lambda x: outer(special.logsumexp(x, axis=1)))(x)
    assert found.tolist() == [[0, 0], [0.5, 0.5]]


def test_rows_that_nanvar_skips():
    x = make([[math.nan, math.nan, math.nan], [1.0, math.nan, 3.0], [5.0, math.nan, math.nan]])
    for function, slope in (xt.nanvar, 2), (xt.nanstd, 0.5**0.5):
        found = grad(lambda x, f=function: xt.nansum(f(x, axis=1, correction=1)))(x)
        assert read(found) == pytest.approx(np.array([[0, 0, 0], [-slope, 0, slope], [0, 0, 0]]))


def _images(x):
    return x.reshape(-1, 1, 2, 2)


def _matrices(x, w):
    a = (x * w[0]).reshape(-1, 2, 2)
    return a @ a.mT + xt.eye(2)


def _filled(x, w):
    out = xt.zeros(x.shape)
    for i in range(len(x)):
        out[i] = xt.sin(x[i] @ w)
    return out


# Each maps the rows of `x` to rows, one by one, with the help of the (4, 4) matrix `w`.
LAYERS = {
    "elementwise": lambda x, w: xt.tanh(x * w[0]) / (2 + xt.sin(x)) + xt.hypot(x, w[1]),
    "matmul": lambda x, w: x @ w,
    "matmul from the left": lambda x, w: (w @ x.T).T,
    "matrix by vector": lambda x, w: x * (x @ w[0])[:, None] * (w[1] @ x.T)[:, None],
    "stacked matmul": lambda x, w: (x[:, None] @ (x[:, None] * w))[:, 0],
    "einsum": lambda x, w: xt.einsum("bi,ij,bj->bj", x, w, x),
    "linear": lambda x, w: F.linear(x, w, w[0]),
    "activations": lambda x, w: F.gelu(x * w[0]) + F.silu(x) + F.relu(x * w[1]) + F.elu(x),
    "softmax": lambda x, w: F.softmax(x * w[0], -1) + F.log_softmax(x @ w, 1),
    "logsumexp": lambda x, w: x - special.logsumexp(x * w[0], axis=1, keepdims=True),
    "layer_norm": lambda x, w: F.layer_norm(x, (4,), w[0], w[1]) + F.rms_norm(x, (4,), w[2]),
    "group_norm": lambda x, w: F.group_norm(x, 1, w[0], w[1]),
    "batch_norm": lambda x, w: F.batch_norm(x, xt.zeros(4), xt.ones(4), w[0], w[1]),
    "conv2d": lambda x, w: F.conv2d(_images(x), w[None, None, :3, :3], padding=1).reshape(-1, 4),
    "pooling": lambda x, w: (
        x * (F.avg_pool2d(_images(x**2), 2) + F.max_pool2d(_images(x), 2))[:, 0, 0]
    ),
    "reductions": lambda x, w: xt.stack(
        [f(x * w[0], axis=1) for f in (xt.prod, xt.std, xt.max, linalg.vector_norm)], axis=1
    ),
    "scans": lambda x, w: xt.cumulative_prod(x * w[0], axis=1) + xt.cumulative_sum(x**2, axis=1),
    "rearranging": lambda x, w: xt.concat([x[:, 2:] ** 2, xt.sort(x * w[0])[:, ::-2]], axis=1),
    "copying reshape": lambda x, w: (x * w[0]).T.reshape(-1).reshape(4, -1).T ** 2,
    "scatter": lambda x, w: xt.scatter_reduce(x**2, make([[0, 0, 1, 3]]), x * w[0], "sum"),
    "fft": lambda x, w: fft.ifft(fft.fft(x * w[0]) ** 2).real,
    "determinant": lambda x, w: x * linalg.slogdet(_matrices(x, w))[1][:, None],
    "writes": _filled,
}
KEPT = np.array([True, False, True, True, False])
SELECTIONS = {
    "where": lambda y: xt.where(make(KEPT)[:, None], y, 0),
    "mask": lambda y: y[make(KEPT)],
    "indices": lambda y: y[[0, 2, 3]],
    "slices": lambda y: xt.concat([y[:1], y[2:4]]),
}


@pytest.mark.parametrize("name", LAYERS)
def test_poison_in_rows_that_are_left_out(name):
    rng = np.random.default_rng(sorted(LAYERS).index(name))
    for select in SELECTIONS.values():
        x, w = rng.uniform(-1, 1, (5, 4)), make(rng.uniform(-1, 1, (4, 4)))
        other = LAYERS[rng.choice(sorted(LAYERS))]

        def layers(x, w, other=other):
            return xt.sin(other(LAYERS[name](x * w[3], w), w))

        # The reference never sees the other rows, and selects nothing.
        value, (by_x, by_w) = value_and_grad(total(layers), (0, 1))(make(x[KEPT]), w)
        x[~KEPT] = rng.choice([*POISONS, 0.5], (2, 4))
        found = value_and_grad(lambda x, w, s=select, f=layers: xt.sum(s(f(x, w))), (0, 1))(
            make(x), w
        )
        assert float(found[0]) == pytest.approx(float(value))
        assert read(found[1][0])[KEPT] == pytest.approx(read(by_x))
        assert not read(found[1][0])[~KEPT].any()
        assert read(found[1][1]) == pytest.approx(read(by_w))


@pytest.mark.parametrize("name", LAYERS)
def test_higher_derivatives_under_a_selection(name):
    rng = np.random.default_rng(1)
    x, w = rng.uniform(-1, 1, (5, 4)), rng.uniform(-1, 1, (4, 4))
    x[~KEPT] = math.nan
    check_grads(lambda w: LAYERS[name](make(x) * w[3], w)[make(KEPT)], [make(w)])


def test_later_elements_of_a_scan_are_left_out():
    x = make([2.0, 3.0, math.nan])
    assert grad(lambda x: xt.cumulative_prod(x)[1])(x).tolist() == [3, 2, 0]
    assert grad(lambda x: xt.cumulative_sum(x * x)[1])(x).tolist() == [4, 6, 0]


def test_matrices_of_a_stack_that_are_left_out():
    a = make([[[2.0, 0], [0, 4]], [[1, math.nan], [0, 1]]])
    assert grad(lambda a: linalg.inv(a)[0, 0, 0])(a).tolist() == [
        [[-0.25, 0], [0, 0]],
        [[0, 0]] * 2,
    ]
    found = grad(lambda a: linalg.solve(a, xt.ones(2))[0, 0])(a)
    assert found.tolist() == [[[-0.25, -0.125], [0, 0]], [[0, 0]] * 2]


@pytest.mark.parametrize("fused", [True, False])
def test_poison_in_ignored_samples(fused):
    rng = np.random.default_rng(2)
    x, w = rng.normal(size=(5, 4)), make(rng.normal(size=(3, 4)))
    target = np.where(KEPT, [0, 1, 2, 1, 0], -100)

    def loss(w, x, target):
        logits = F.linear(make(x), w)
        if fused:
            return F.cross_entropy(logits, make(target))
        return F.nll_loss(F.log_softmax(logits, 1), make(target))

    expected = read(grad(loss)(w, x[KEPT], target[KEPT]))
    x[~KEPT] = math.nan
    assert read(grad(loss)(w, x, target)) == pytest.approx(expected)


INF, HALVES = math.inf, [[0.5, 0.5, 0.0]]


@pytest.mark.parametrize(
    ("loss", "x", "value", "slopes"),
    [
        (lambda p: F.kl_div(xt.log(p), p, reduction="sum"), HALVES, 0, [[0, 0, 0]]),
        (lambda p: F.kl_div(xt.log(p), HALVES, reduction="sum"), HALVES, 0, [[-1, -1, 0]]),
        (lambda x: F.kl_div(x, x, log_target=True), [[0, -INF]], 0, [[0, 0]]),
        (lambda x: F.cross_entropy(x, HALVES), [[1, 1, -INF]], math.log(2), [[0, 0, 0]]),
        (lambda x: F.cross_entropy(x, [0]), [[INF, 1, -INF]], 0, [[0, 0, 0]]),
        (lambda x: F.cross_entropy(x, [[1.0, 0]]), [[INF, 1]], 0, [[0, 0]]),
        (lambda x: F.cross_entropy(x, [1]), [[INF, 1]], INF, [[1, -1]]),
        (lambda x: F.cross_entropy(x, [0], [1, 0], label_smoothing=0.5), [[1, -INF]], 0, [[0, 0]]),
        (lambda x: F.cross_entropy(x, [0], [1, 0], label_smoothing=0.5), [[INF, 1]], 0, [[0, 0]]),
        (lambda x: F.cross_entropy(x, [1], [1, 0], reduction="sum"), [[1, -INF]], 0, [[0, 0]]),
        (lambda x: F.nll_loss(x, [1], [1, 0], reduction="sum"), [[0, -INF]], 0, [[0, 0]]),
        (lambda x: F.binary_cross_entropy_with_logits(x, [1, 0]), [INF, -INF], 0, [0, 0]),
        (lambda x: F.binary_cross_entropy_with_logits(x, [1], [0]), [math.nan], 0, [0]),
        (lambda x: F.softmax(x, 0)[0, 0], [[INF] * 20, [1] * 20], 1, [[0] * 20] * 2),
    ],
)
def test_terms_of_weight_zero_and_infinite_logits(loss, x, value, slopes):
    found = value_and_grad(loss)(make(np.array(x, float)))
    assert float(found[0]) == pytest.approx(value)
    assert read(found[1]) == pytest.approx(np.array(slopes))


def test_the_triangle_that_is_not_read():
    for factorise in linalg.cholesky, linalg.eigvalsh:
        assert (
            grad(lambda x, f=factorise: xt.sum(f(xt.sqrt(x))))(make([[4.0, 0], [1, 9]]))[0, 1] == 0
        )


def test_what_dropout_drops():
    xt.random.seed(0)
    assert set(F.dropout(xt.full(64, math.inf)).tolist()) == {0, math.inf}
    assert set(grad(lambda x: xt.sum(F.dropout(xt.sqrt(x))))(xt.zeros(64)).tolist()) == {
        0,
        math.inf,
    }


@pytest.mark.parametrize(
    ("function", "slopes"),
    [(xt.nanmean, [1 / 4, 1 / 12]), (xt.nanvar, [-1 / 2, 1 / 6]), (xt.nanstd, [-1 / 4, 1 / 12])],
)
def test_a_computed_nan_that_a_reduction_skips(function, slopes):
    found = grad(lambda x: function(xt.sqrt(x)))(make([-1.0, 1, 9]))
    assert found.tolist() == pytest.approx([0, *slopes])
