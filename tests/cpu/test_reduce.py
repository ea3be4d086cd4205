"""The vector loops of reductions."""

import numpy as np
import pytest
from arrays import (
    assert_matches,
    make,
    normal,
    quiet,
)

import xtensor as xt

pytestmark = pytest.mark.usefixtures("on_the_cpu")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "planted", [(9, 9), (-9, 9), (np.inf, -np.inf), (9, np.nan), (np.nan,) * 2]
)
def test_extremes_wherever_they_lie_in_a_line(planted, dtype):
    values = normal(203, 203).astype(dtype)
    places = np.arange(203)
    values[places, places], values[places, places * 7 % 203] = planted
    for name in "max", "min", "argmax", "argmin":
        with quiet():
            expected = getattr(np, name)(values, axis=1)
        assert_matches(getattr(xt, name)(make(values), axis=1), expected)
