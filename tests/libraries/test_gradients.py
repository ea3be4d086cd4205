"""Gradients through SciPy's own array-agnostic code."""

import os
import subprocess
import sys

PROGRAM = """
import numpy as np
from scipy import fft, integrate, special, stats

import xtensor as xt
from xtensor.autograd import check_grads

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
    integrate.trapezoid,
    fft.rfft,
]:
    check_grads(function, [x])
"""


def test_first_and_second_derivatives():
    # SciPy reads this variable once, at import.
    environment = os.environ | {"SCIPY_ARRAY_API": "1"}
    subprocess.run([sys.executable, "-c", PROGRAM], env=environment, check=True)
