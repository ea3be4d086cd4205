"""Containers, custom rules and outside buffers, where values enter and leave the tape."""

import numpy as np
import pytest
from arrays import make

import xtensor as xt
from xtensor.autograd import custom_vjp, grad, hessian, jacobian, jvp, no_grad, variable


@pytest.mark.parametrize("container", [tuple, list, lambda pair: dict(enumerate(pair))])
def test_a_custom_rule_on_a_container(container):
    product = custom_vjp(lambda p: p[0] * p[1])
    product.defvjp(lambda p: (product(p), p), lambda p, g: (container([g * p[1], g * p[0]]),))
    a, b = variable([2.0, 3.0]), variable([10.0, 100.0])
    y = product(container([a, b]))
    xt.sum(y).backward()
    assert (y.tolist(), a.grad.tolist(), b.grad.tolist()) == ([20, 300], [10, 100], [2, 3])
    with no_grad():
        assert product(container([a, b])).tolist() == [20, 300]


def with_backward(backward):
    sine = custom_vjp(xt.sin)
    sine.defvjp(lambda x: (sine(x), x), lambda x, g: (backward(x, g),))
    return sine


@pytest.mark.usefixtures("on_the_cpu")
@pytest.mark.parametrize(
    "backward",
    [
        lambda x, g: np.asarray(g) * np.cos(np.asarray(x)),
        lambda x, g: np.asarray(g.detach()) * np.cos(np.asarray(x.detach())),
        lambda x, g: xt.asarray(g.detach().tolist()) * xt.cos(x),
        lambda x, g: g.detach() - xt.mean(g.detach()),
    ],
)
def test_a_backward_that_leaves_xtensor_has_no_derivative(backward):
    sine, x, w = with_backward(backward), make([0.0, 1.0]), variable([1.0, 2.0])
    with pytest.raises(RuntimeError, match="the backward of sin"):
        jvp(sine, (x,), (x,))
    with pytest.raises(RuntimeError, match="the backward of sin"):
        hessian(lambda x: xt.sum(sine(x)))(x)
    # First derivatives need none, even where they stay tracked.
    expected = backward(x, w.detach())
    assert grad(lambda x: xt.sum(w * sine(x)))(x).tolist() == expected.tolist()


@pytest.mark.usefixtures("on_the_cpu")
def test_residuals_that_leave_xtensor_stop_only_second_derivatives():
    sine = with_backward(lambda x, g: g * xt.asarray(np.cos(np.asarray(x.detach()))))
    assert jvp(sine, (0.0,), (3.0,))[1] == 3
    with pytest.raises(RuntimeError, match="the backward of sin"):
        hessian(sine)(1.0)


def test_a_backward_may_be_zero_or_ignore_its_residuals():
    assert jvp(with_backward(lambda x, g: xt.zeros_like(g)), (1.0,), (1.0,))[1] == 0
    assert hessian(with_backward(lambda x, g: g))(1.0) == 0


def test_clip_has_slope_one_at_a_single_bound():
    x = make([-1.0, 0.0, 1.0])
    assert grad(lambda x: xt.sum(xt.clip(x, min=0)))(x).tolist() == [0, 1, 1]
    assert grad(lambda x: xt.sum(xt.clip(x, max=0)))(x).tolist() == [1, 1, 0]
    assert grad(lambda low: xt.sum(xt.clip(x, min=low)))(0.0) == 1


def test_hessian_and_jacobian_of_containers():
    found = hessian(lambda p: p["a"] ** 2 * xt.sum(p["b"]))({"a": 3.0, "b": [1.0, 4.0]})
    assert (found["a"]["a"], found["a"]["b"].tolist()) == (10, [6, 6])
    assert (found["b"]["a"].tolist(), found["b"]["b"].tolist()) == ([6, 6], [[0, 0], [0, 0]])
    assert jacobian(lambda x: (x * x, {"y": 2 * x}))(3.0) == (6, {"y": 2})


@pytest.mark.usefixtures("on_the_cpu")
def test_the_variance_of_a_large_array():
    x = xt.zeros((4200, 1024))
    x[:, 0] = 1024
    found = grad(lambda x: xt.sum(xt.var(x, axis=1)))(x)
    assert found[-1, :2].tolist() == [1023 / 512, -1 / 512]
    with no_grad():
        assert xt.all(xt.var(variable(x), axis=1) == 1023)


def test_nothing_stays_tracked_after_grad():
    buffer, seen = xt.zeros(2), []

    def function(x):
        buffer[0] = x
        seen.extend([x, x * x])
        return xt.sum(buffer**2) + seen[1]

    found = [grad(function)(3.0), grad(function)(4.0)]
    assert found == [12, 8] and buffer.tolist() == [4, 0]
    assert not any(x.requires_grad for x in (*found, buffer, *seen))
    with pytest.raises(ZeroDivisionError):
        grad(lambda x: function(x) + 1 / 0)(1.0)
    assert not buffer.requires_grad


def test_a_buffer_keeps_the_history_that_comes_from_outside():
    w, buffer = variable(2.0), xt.zeros(1)

    def function(x):
        buffer[0] = w * x
        return buffer[0]

    with no_grad():
        grad(function)(3.0)
    assert not buffer.requires_grad
    grad(function)(3.0)
    xt.sum(buffer).backward()
    assert w.grad == 3


def test_a_buffer_of_an_inner_grad_lasts_as_long_as_the_outer():
    buffer = xt.zeros(1)

    def inner(y):
        buffer[0] = y**3
        return buffer[0]

    assert grad(lambda x: grad(inner)(x) + buffer[0])(2.0) == 24 and not buffer.requires_grad
