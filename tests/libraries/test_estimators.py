"""Calls of SciPy and scikit-learn that use more of NumPy's spellings than the standard has."""

from processes import run

PROGRAM = """
import numpy as np
from scipy.interpolate import RBFInterpolator
from sklearn import config_context
from sklearn.metrics import roc_auc_score

import xtensor as xt

values, labels = np.random.default_rng(0).random((8, 3)), np.arange(8) % 2
for compute in [
    lambda x, y: RBFInterpolator(x[:, :2], x[:, 2], smoothing=0.1)(x[:2, 1:]),
    lambda x, y: roc_auc_score(y, x[:, 0]),
]:
    with config_context(array_api_dispatch=True):
        found = compute(xt.asarray(values), xt.asarray(labels))
    np.testing.assert_allclose(found, compute(values, labels))
    print(type(found).__name__)
"""


def test_an_interpolator_and_a_metric():
    assert run(PROGRAM, SCIPY_ARRAY_API="1").split() == ["Array", "float"]
