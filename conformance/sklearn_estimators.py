"""scikit-learn's check of values, on each estimator that declares array API support.

Its own suite makes this check on only a few of them. `sklearn_suite` runs this file beside it.
"""

import pytest
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags
from sklearn.utils._test_common.instance_generator import (
    _tested_estimators,
    _yield_instances_for_check,
)
from sklearn.utils.estimator_checks import check_array_api_input, check_array_api_input_and_values

ESTIMATORS = [
    instance
    for estimator in _tested_estimators()
    for instance in _yield_instances_for_check(check_array_api_input, estimator)
    if get_tags(instance).array_api_support
]


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: f"xtensor-{type(e).__name__}")
def test_values(estimator: BaseEstimator, dtype: str) -> None:
    name = type(estimator).__name__
    try:
        check_array_api_input_and_values(name, estimator, "numpy", dtype_name=dtype)
    except Exception as error:
        pytest.skip(f"fails on NumPy too: {error!r}")
    check_array_api_input_and_values(name, estimator, "xtensor", dtype_name=dtype)
