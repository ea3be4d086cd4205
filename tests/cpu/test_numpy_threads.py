"""Large sorts and FFTs, whose lines are shared among threads."""

import numpy as np
import pytest
from arrays import Near, assert_matches, make, normal, sample, threads, wide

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


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft"])
@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        ("", {}),
        ("", {"n": 611, "axis": 0, "norm": "ortho"}),
        ("", {"n": 300, "norm": "forward"}),
        ("n", {}),
        ("n", {"s": (600, 451), "axes": (2, 0), "norm": "ortho"}),
        ("n", {"s": (-1, 451), "axes": (2, 0)}),
    ],
)
def test_a_shared_transform(name, suffix, options, dtype):
    values = normal(403, 2, 350).astype(dtype)
    values = values if name == "rfft" else values + 1j * values[::-1]
    reference = getattr(np.fft, name + suffix)
    expected = reference(wide(values), **options)
    near = Near(expected, reference(values, **options).dtype, 16, abs(expected).max())
    with threads(3):
        assert_matches(getattr(xt.fft, name + suffix)(make(values, "reversed"), **options), near)


def test_an_error_in_any_part_reaches_the_caller():
    with threads(3), pytest.raises(ZeroDivisionError):
        parallel_for_each(lambda part: 1 / part, [1, 2, 0, 3])
