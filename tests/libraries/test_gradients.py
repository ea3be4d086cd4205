"""Gradients through SciPy's own array-agnostic code."""

import os
import subprocess
import sys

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


def test_first_and_second_derivatives():
    # SciPy reads this variable once, at import.
    environment = os.environ | {"SCIPY_ARRAY_API": "1"}
    subprocess.run([sys.executable, "-c", PROGRAM], env=environment, check=True)
