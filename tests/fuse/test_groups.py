"""Chains, stencils, backward passes and the composites of `nn` run in few groups."""

import pytest
from arrays import assert_matches, normal, read
from fusing import count_groups, stored

import xtensor as xt
from xtensor import autograd
from xtensor.nn import functional

pytestmark = pytest.mark.usefixtures("on_the_cpu")


def chain(x, y):
    for _ in range(12):
        x = xt.where(x > y, x - y, xt.sin(x) * y).astype(xt.float32)
    return x


def several_results(x, y):
    common = xt.exp(x - y)
    return common + x, common * y, common > 1


def stencil(x, y):
    flux = (x[1:] - x[:-1]) * y[1:]
    return flux[1:] - flux[:-1]


def updates(x, y):
    z = x * 2
    z += y
    z *= z
    return z


def gradient_of(function):
    return lambda x, y: autograd.grad(lambda x: xt.sum(function(x, y)))(x)


# Each with the most groups that it may take.
PROGRAMS = {
    "chain": (chain, 1),
    "several results": (several_results, 1),
    "stencil": (stencil, 1),
    "updates": (updates, 1),
    "closing reduction": (lambda x, y: xt.sum(x * y + 1, axis=0), 1),
    "standardising": (lambda x, y: (x - xt.mean(x * y, axis=0)) / 2, 2),
    "gradient of a chain": (gradient_of(lambda x, y: xt.tanh(x * y + 1) * xt.exp(-x * x)), 2),
    "gradient of a stencil": (gradient_of(lambda x, y: stencil(x, y) ** 2), 12),
    "hardswish": (lambda x, y: functional.hardswish(x * y), 1),
    "softshrink": (lambda x, y: functional.softshrink(x * y), 1),
    "tanhshrink": (lambda x, y: functional.tanhshrink(x * y), 1),
    "mse_loss": (functional.mse_loss, 1),
    "huber_loss": (functional.huber_loss, 1),
    "gradient of mse_loss": (gradient_of(functional.mse_loss), 2),
    "gradient of huber_loss": (gradient_of(functional.huber_loss), 2),
}


@pytest.mark.parametrize(("function", "most"), PROGRAMS.values(), ids=PROGRAMS)
def test_few_groups(function, most):
    x, y = (stored(normal(200, 300, seed=seed)) for seed in (0, 1))
    groups, result = count_groups(function, x, y)
    assert_matches(result, read(function(x, y)))
    assert 0 < groups <= most
