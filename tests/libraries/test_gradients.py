"""Gradients through SciPy's own array-agnostic code."""

import os
import subprocess
import sys

import numpy as np
import pytest
from scipy import optimize

import xtensor as xt
from xtensor.autograd import grad, hessian, jacfwd, jacobian

PROGRAM = """
import numpy as np
from scipy import fft, integrate, special, stats

import xtensor as xt
from xtensor.autograd import check_grads, grad

x = xt.asarray(np.random.default_rng(0).uniform(0.5, 2, (3, 7)))
for function in [
    special.logsumexp,
    lambda x: special.logsumexp(x, axis=1, b=x[::-1]),
    lambda x: special.softmax(x, axis=0),
    special.ndtr,
    lambda x: stats.skew(x, axis=1),
    lambda x: stats.skew(x, axis=1, bias=False),
    stats.kurtosis,
    stats.zscore,
    stats.gmean,
    stats.entropy,
    lambda x: stats.entropy(x, x[::-1] + 1, base=2, axis=1),
    lambda x: stats.ttest_1samp(x, 1.0, axis=1).pvalue,
    integrate.trapezoid,
    fft.rfft,
]:
    check_grads(function, [x])

# An outcome that cannot happen changes nothing for the others.
slopes = grad(stats.entropy)(xt.asarray([0.2, 0.8, 0.0]))
assert xt.allclose(slopes[:2], grad(stats.entropy)(xt.asarray([0.2, 0.8])))
"""
TRANSFORMS = """
import numpy as np
from scipy import special, stats

import xtensor as xt
from xtensor.autograd import hessian, jacfwd, vmap

data = np.random.default_rng(0).uniform(0.5, 2, (4, 3, 7))
x, step = data[0, 0], 1e-4 * np.eye(7)
for function in [
    special.logsumexp,
    lambda x: special.logsumexp(x, b=x[..., ::-1] - 0.6),
    stats.skew,
    lambda x: stats.skew(x, bias=False),
    stats.kurtosis,
    stats.gmean,
    stats.variation,
]:
    for batch in data, data[0]:
        found = vmap(function)(xt.asarray(batch))
        np.testing.assert_allclose(found, [function(row) for row in batch], rtol=1e-12)
    slopes = [(function(x + e) - function(x - e)) / 2e-4 for e in step]
    np.testing.assert_allclose(jacfwd(function)(xt.asarray(x)), slopes, atol=1e-6)
    corners = [(a, b) for a in (1, -1) for b in (1, -1)]
    curvatures = [
        [sum(a * b * function(x + a * e + b * d) for a, b in corners) / 4e-8 for e in step]
        for d in step
    ]
    for found in hessian(function)(xt.asarray(x)), vmap(hessian(function))(xt.asarray(data[0]))[0]:
        np.testing.assert_allclose(found, curvatures, atol=1e-5)
"""


@pytest.mark.parametrize("program", [PROGRAM, TRANSFORMS], ids=["gradients", "transforms"])
def test_first_and_second_derivatives(program):
    # SciPy reads this variable once, at import.
    environment = os.environ | {"SCIPY_ARRAY_API": "1"}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)


@pytest.mark.parametrize(
    "solve",
    [
        lambda f, x: optimize.least_squares(f, x, jac=jacfwd(f)).x,
        lambda f, x: optimize.least_squares(f, x, jac=jacobian(f), method="lm").x,
        lambda f, x: optimize.least_squares(f, x, jac=jacobian(f), bounds=(0, 9)).x,
        lambda f, x: optimize.root(f, x, jac=jacobian(f)).x,
        lambda f, x: optimize.fsolve(f, x, fprime=jacobian(f)),
        *[
            lambda f, x, m=m: (
                optimize.minimize(e := energy(f), x, method=m, jac=grad(e), tol=1e-12).x
            )
            for m in ("BFGS", "L-BFGS-B", "SLSQP")
        ],
        *[
            lambda f, x, m=m: (
                optimize.minimize(e := energy(f), x, method=m, jac=grad(e), hess=hessian(e)).x
            )
            for m in ("trust-exact", "Newton-CG", "trust-constr")
        ],
    ],
)
def test_scipys_solvers_take_derivatives_as_they_come(solve):
    found = solve(lambda x: xt.asarray(x) ** 2 - xt.asarray([2.0, 3.0]), [1.0, 1.0])
    assert type(found) is np.ndarray and found == pytest.approx([2**0.5, 3**0.5], abs=1e-4)


def energy(residuals):
    return lambda x: xt.sum(residuals(x) ** 2)
