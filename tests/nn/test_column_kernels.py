"""The kernels that work down columns: batch norm of short planes, and softmax on an early axis."""

import math

import numpy as np
import pytest
from arrays import threads
from fused_cases import Call, Of, case_label, each_of, running_moments, without_kernels

import xtensor as xt
from xtensor.autograd import check_grads, grad, variable, vmap
from xtensor.nn import functional as F

INF, NAN = math.inf, math.nan


def batch_norm_case(*shape):
    return "batch_norm", Of(*shape), Of(shape[1]), Of(shape[1]), 1e-3


SMALL = [
    batch_norm_case(4, 3, 2),
    ("softmax", Of(2, 2, 16), 1),
    ("log_softmax", Of(2, 2, 9), 0),
]
# Either side of a vector, a strip and a band, and with several samples in a row.
LARGE = [
    *[batch_norm_case(*shape) for shape in [(9, 17), (70, 300), (9, 1030), (11001, 3), (99, 5, 3)]],
    batch_norm_case(17, 45, 3, 3),
    ("batch_norm", Of(131, 20), None, None, 1e-3),
    ("batch_norm_eval", Of(67, 5, 2), *running_moments(5), Of(5), Of(5), 1e-3),
    *[
        (name, Of(*shape), 1)
        for name in ("softmax", "log_softmax")
        for shape in [(2, 1, 17), (3, 21, 530), (1, 70, 4, 4)]
    ],
]


@each_of(SMALL + LARGE)
def test_values_and_gradients_on_any_number_of_threads(case):
    Call(case, "float64").check()
    call, found = Call(case, "float32"), []
    call.check()
    for count in 1, 3:
        with threads(count):
            found.append([x.tobytes() for x in call.results()])
    assert found[0] == found[1]


@each_of(SMALL)
def test_second_derivatives_and_gradients_by_example(case):
    call = Call(case)
    x, *rest = (call.args[i] for i in call.places)
    check_grads(call.function, [x, *rest], 2)
    weights, batch = call.random(x.shape), call.random((3, *x.shape))
    slopes = grad(lambda x: xt.sum(call.function(x, *rest) * weights))
    assert xt.allclose(vmap(slopes)(batch), xt.stack([slopes(x) for x in batch]))


def test_batch_norm_of_channels_that_lie_last():
    def last(x):
        return xt.moveaxis(xt.moveaxis(x, 1, -1).copy(), -1, 1) if x.ndim > 2 else x

    case = batch_norm_case(3, 5, 4, 6)
    for got, want in zip(Call(case, arrange=last).results(), Call(case).results(), strict=True):
        np.testing.assert_allclose(got, want, atol=1e-13)


def test_each_column_keeps_its_range_and_accuracy():
    noise = np.random.default_rng(0).standard_normal((20_001, 1))
    values = (noise * [1, 1e30, 1e-30, 1, 1e36] + [1000, 0, 0, 0, 3e38]).astype(np.float32)
    values[7, 3] = NAN
    mean, variance = xt.zeros(5, dtype=xt.float32), xt.ones(5, dtype=xt.float32)
    y = F.batch_norm(xt.asarray(values), mean, variance, training=True, momentum=1.0, eps=1e-70)
    wide = values.astype(float)
    np.testing.assert_allclose(y.tolist(), (wide - wide.mean(0)) / wide.std(0), atol=2e-6)
    np.testing.assert_allclose(mean[::4].tolist(), wide.mean(0)[::4], rtol=1e-7)
    assert variance[0].item() == pytest.approx(wide[:, 0].var(ddof=1), rel=1e-6)


EXTREMES = [[-INF] * 3, [-INF, 1, 2], [INF, 1, INF], [1, NAN, 2], [1e30, -1e30, 0], [-0.0, 0, 0]]


@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
def test_infinities_and_nan_stay_in_their_columns(name):
    call = Call((name, Of(3, 18), 0), "float32")
    call.args[0] = xt.asarray(EXTREMES * 3, dtype=xt.float32).T.copy()
    for got, want in zip(call.results(), without_kernels()(call.results)(), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6)


def test_columns_that_are_left_out_give_no_nan():
    values = np.ones((3, 16))
    values[1, 0] = NAN
    x = variable(xt.asarray(values))
    F.softmax(x, 0)[0, 1:].sum().backward()
    np.testing.assert_allclose(x.grad.T.tolist(), [[0, 0, 0]] + [[2 / 9, -1 / 9, -1 / 9]] * 15)


def test_a_long_column_sums_to_one():
    y = F.softmax(
        xt.zeros((20_000, 16), dtype=xt.float32) + xt.eye(20_000, 16, dtype=xt.float32), 0
    )
    assert xt.max(abs(xt.sum(y, axis=0, dtype=xt.float64) - 1)) < 3e-7


@pytest.mark.parametrize("shape", [(2, 3, 17), (2, 9, 10, 30)], ids=case_label)
@pytest.mark.parametrize("weighs", [False, True])
@pytest.mark.parametrize("smoothing", [0.0, 0.2])
def test_cross_entropy_of_maps_is_that_of_their_rows(shape, weighs, smoothing):
    rng, classes = np.random.default_rng(0), shape[1]
    rows = rng.standard_normal((math.prod(shape) // classes, classes))
    rows[:12, :3] = EXTREMES * 2
    target = np.where(np.arange(len(rows)) % 5 == 3, -100, rng.integers(0, classes, len(rows)))
    weight = xt.arange(float(classes)) if weighs else None
    g = xt.asarray(rng.standard_normal(len(rows)))

    def results(logits, target, wrap=lambda f: f):
        x = variable(xt.asarray(logits).copy())
        losses = wrap(F.cross_entropy)(
            x, target, weight, reduction="none", label_smoothing=smoothing
        )
        losses.reshape(-1).backward(g)
        return losses.reshape(-1).tolist(), xt.moveaxis(x.grad, 1, -1).reshape(-1).tolist()

    places = shape[0], *shape[2:]
    maps = np.moveaxis(rows.reshape(*places, classes), -1, 1), target.reshape(places)
    for wrap in (lambda f: f), without_kernels():
        for got, want in zip(results(*maps, wrap), results(rows, target, wrap), strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-12, atol=1e-14)


def test_cross_entropy_of_maps_under_transforms():
    rng = np.random.default_rng(0)
    x, target = xt.asarray(rng.standard_normal((3, 2, 3, 16))), rng.integers(0, 3, (2, 16))

    def loss(x):
        return F.cross_entropy(x, target, reduction="none", label_smoothing=0.1)[:, 2:].sum()

    check_grads(loss, [x[0]], 2)
    assert xt.allclose(vmap(grad(loss))(x), xt.stack([grad(loss)(each) for each in x]))
    target[1, 5] = 3
    for function in loss, without_kernels()(loss):
        with pytest.raises(IndexError, match="class 3 is out of range for 3 classes"):
            function(x[0])
