"""Derivatives as functions, against known values."""

from collections import namedtuple

import numpy as np
import pytest
from arrays import Near, assert_matches, make

import xtensor as xt
from xtensor.autograd import (
    check_grads,
    custom_vjp,
    grad,
    hessian,
    jacobian,
    jvp,
    no_grad,
    value_and_grad,
    variable,
    vjp,
)


def test_grad_nests():
    third = grad(grad(grad(lambda x: x**4)))(2.0)
    assert third == 48 and not third.requires_grad
    # An inner derivative does not mistake the outer variable for its own.
    assert grad(lambda x: x * grad(lambda y: x + y)(x))(3.0) == 1
    assert grad(lambda x: grad(lambda y: x * y * y)(2.0))(3.0) == 4


def test_arguments_may_be_containers_and_may_be_written_to():
    def function(scale, parts, *, power):
        parts["b"][0] *= scale
        return xt.sum(parts["a"] ** power) + parts["b"][0], "note"

    parts = {"a": [1.0, 2.0], "b": [make(3.0)], "unused": make([1.0])}
    (value, aux), (by_scale, by_parts) = value_and_grad(function, (0, 1), has_aux=True)(
        2.0, parts, power=2
    )
    assert (value, aux, by_scale, parts["b"][0]) == (11, "note", 3, 3)
    assert (by_parts["a"].tolist(), by_parts["b"], by_parts["unused"].tolist()) == (
        [2, 4],
        [2],
        [0],
    )


def test_a_gradient_stays_differentiable_by_outer_leaves():
    w = variable(3.0)
    slope = grad(lambda x: w * w * x)(1.0)
    assert w.grad is None
    slope.backward()
    assert w.grad == 6
    with no_grad():
        slope = grad(lambda x: w * w * x)(1.0)
    assert slope == 9 and not slope.requires_grad


def test_vjp_jvp_jacobian_and_hessian():
    x = make([1.0, 2.0])

    def function(x):
        return xt.stack([x[0] * x[1], x[1] ** 3, x[0]])

    value, pull_back = vjp(function, x)
    assert [pull_back(g)[0].tolist() for g in ([1, 0, 0], [0, 1, 1])] == [[2, 1], [1, 12]]
    again, slope = jvp(function, (x,), ([1.0, 10.0],))
    assert value.tolist() == again.tolist() == [2, 8, 1] and slope.tolist() == [12, 120, 1]
    assert not slope.requires_grad
    assert jacobian(function)(x).tolist() == [[2, 1], [0, 12], [1, 0]]
    assert hessian(lambda x: function(x).sum())(x).tolist() == [[0, 1], [1, 12]]
    assert jacobian(lambda x: x[:0])(x).shape == (0, 2)
    assert jvp(lambda z: z * z, (1 + 2j,), (1j,))[1] == -4 + 2j
    check_grads(lambda x, t: jvp(function, (x,), (t,)), [x, x + 1])


def test_complex_gradients_follow_pytorch():
    assert grad(lambda z: abs(z) ** 2)(3 + 4j) == 6 + 8j


@custom_vjp
def softplus(x, scale):
    return xt.log1p(xt.exp(x)) * scale, xt.argmax(x)


softplus.defvjp(
    lambda x, scale: (softplus(x, scale), (x, scale)),
    lambda saved, g: (g[0] * saved[1] / (1 + xt.exp(-saved[0])), None),
)


def test_custom_vjp_has_higher_derivatives():
    assert grad(lambda x: softplus(x, 2)[0])(1000.0) == 2
    check_grads(lambda x: softplus(x, 3)[0], [make([0.3, -1.0])], order=3)


def test_custom_vjp_may_leave_xtensor_and_its_residuals_are_safe():
    @custom_vjp
    def cube(x):
        return xt.asarray(np.asarray(x.to_device("cpu")) ** 3, device=x.device)

    cube.defvjp(lambda x: (cube(x), x), lambda x, g: (3 * x * x * g,))
    x = variable([2.0])
    y = cube(x)
    x.detach()[0] = 0
    y.backward()
    assert (y.tolist(), x.grad.tolist()) == ([8], [12])


def test_mistakes_in_a_custom_vjp():
    x, identity = variable([1.0, 2.0]), custom_vjp(lambda x: x)
    with pytest.raises(NotImplementedError, match="defvjp"):
        identity(x)
    for backward, error in (lambda _, g: g, TypeError), (lambda _, g: (g[:1],), ValueError):
        identity.defvjp(lambda x: (x, None), backward)
        with pytest.raises(error, match="the backward of"):
            identity(x).sum().backward()
    with pytest.raises(RuntimeError, match="not one of its arguments"):
        custom_vjp(lambda y: x * y)(xt.ones(2))


@pytest.mark.parametrize(
    ("code", "error", "cause"),
    [
        ("grad(xt.exp)([1.0, 2.0])", ValueError, "needs one real number"),
        ("grad(xt.exp)(1)", TypeError, "int64 has no gradient"),
        ("grad(xt.exp, 1)(1.0)", ValueError, "argnums"),
        ("grad(lambda x: (x, x))(1.0)", TypeError, "must return an array"),
        ("grad(xt.exp, has_aux=True)(1.0)", TypeError, "pair"),
        ("jvp(xt.exp, (1.0,), ([1.0, 2.0],))", ValueError, "does not fit"),
        ("jvp(xt.exp, (1.0,), ())", ValueError, "tuple of 1"),
        ("jacobian(lambda x: x * 1j)(1.0)", TypeError, "complex"),
    ],
)
def test_mistakes(code, error, cause):
    with pytest.raises(error, match=cause):
        eval(code)


def test_a_least_squares_gradient():
    a, b = np.arange(6.0).reshape(3, 2), np.ones(3)
    found = grad(lambda w: xt.sum((make(a) @ w - make(b)) ** 2))(make([0.5, -1.0]))
    assert_matches(found, Near(2 * a.T @ (a @ [0.5, -1.0] - b), float, 4))


def test_a_custom_backward_may_write_and_residuals_may_be_any_plain_container():
    square, kept = custom_vjp(lambda x, scale=1: scale * x * x), namedtuple("Kept", "x")

    def backward(residuals, g):
        g *= 2 * residuals.x
        return g, None

    square.defvjp(lambda x, scale: (square(x), kept(x)), backward)
    a, b = variable([3.0]), variable([1.0])
    h = a * 1
    y = square(h, scale=1) + b
    h *= 10
    y.backward()
    assert (a.grad.tolist(), b.grad.tolist()) == ([6], [1])
    square.defvjp(lambda x: (square(x), lambda: x), backward)
    with pytest.raises(TypeError, match="not safe from later writes"):
        square(a)


def test_pytorchs_grad_is_told_xtensors_way():
    x = variable(1.0)
    for outputs in x * x, [x * x]:
        with pytest.raises(TypeError, match=r"takes a function.*grad\(lambda x: f\(x\)"):
            grad(outputs, x)


def test_backward_for_some_inputs():
    a, b, unused = variable(2.0), variable(3.0), variable(1.0)
    middle = a * b
    y = middle * middle * b
    y.backward(inputs=[middle, unused], retain_graph=True)
    y.backward(inputs=a)
    assert (middle.grad, a.grad, b.grad, unused.grad) == (36, 108, None, None)
    with pytest.raises(RuntimeError, match="retain_graph"):
        y.backward(inputs=a)
    for inputs, cause in ([], "empty"), ([xt.ones(1)], "untracked"), ([b[None]], "a view"):
        with pytest.raises((RuntimeError, ValueError), match=cause):
            (b * b).backward(inputs=inputs)


def test_backward_within_a_transform():
    w = variable(2.0)

    def function(x, create_graph):
        (w * w * x).backward(create_graph=create_graph)
        return w.grad * x

    assert grad(function)(3.0, False) == 12
    with pytest.raises(RuntimeError, match="use grad or vjp"):
        grad(function)(3.0, True)
