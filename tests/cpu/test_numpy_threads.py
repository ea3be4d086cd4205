"""Large sorts, whose lines are shared among threads."""

import numpy as np
import pytest
from arrays import assert_matches, make, sample, threads

import xtensor as xt
from xtensor._cpu.numpy_threads import parallel_for_each

pytestmark = pytest.mark.usefixtures("on_the_cpu")


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16", "bool"])
@pytest.mark.parametrize(
    ("shape", "axis"), [((600_001,), 0), ((1, 300_001, 1), 1), ((701, 401), 0), ((3, 90_001), 1)]
)
def test_a_shared_sort(shape, axis, dtype):
    values = sample(shape, np.dtype(dtype))
    with threads(3):
        assert_matches(xt.sort(make(values), axis=axis), np.sort(values, axis, kind="stable"))


def test_an_error_in_any_part_reaches_the_caller():
    with threads(3), pytest.raises(ZeroDivisionError):
        parallel_for_each(lambda part: 1 / part, [1, 2, 0, 3])
