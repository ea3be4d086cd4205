"""Running maxima and minima against NumPy's `accumulate`, and their positions against PyTorch's."""

from functools import partial

import numpy as np
import pytest
from arrays import DTYPES, Near, assert_matches, make, quiet, sample
from records import Record, call, each

import xtensor as xt

UFUNCS = {"cumulative_max": np.maximum, "cumulative_min": np.minimum}


def _arguments(d):
    x = d.array(kind=d.choice(["wild", "tame"]), min_dims=1)
    return call(x, axis=d.axis(x.ndim))


def _running(ufunc, x, axis):
    return Near(ufunc.accumulate(x, axis=axis), x.dtype)


RECORDS = [Record(name, _arguments, partial(_running, ufunc)) for name, ufunc in UFUNCS.items()]


@each(RECORDS)
def test_matches_the_reference(record, data):
    record.check(data)


@pytest.mark.parametrize("name", UFUNCS)
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_along_and_across(name, dtype):
    x = sample((9, 600), dtype)
    for axis in 0, 1:
        with quiet():
            expected = _running(UFUNCS[name], x, axis)
        assert_matches(getattr(xt, name)(make(x), axis=axis), expected)


@pytest.mark.parametrize("name", UFUNCS)
def test_indices_are_pytorchs(name):
    torch = pytest.importorskip("torch", reason="needs the peers extra")
    x = np.random.default_rng(0).choice([0, 1, 2, -1, np.inf, -np.inf, np.nan], (6, 7, 8))
    for axis in 0, 1, -1:
        expected = getattr(torch, f"cum{name[-3:]}")(torch.tensor(x), axis)
        found = getattr(xt, name)(make(x), axis=axis, return_indices=True)
        assert_matches((found.values, found.indices), [part.numpy() for part in expected])


def test_axes():
    found = xt.cumulative_max([1, 3, 2, 3], return_indices=True)
    assert (found.values.tolist(), found.indices.tolist()) == ([1, 3, 3, 3], [0, 1, 1, 3])
    assert_matches(xt.cumulative_min(2.0), np.array([2.0]))
    assert xt.cumulative_min([], return_indices=True).indices.shape == (0,)
    with pytest.raises(ValueError, match="needs an axis"):
        xt.cumulative_max([[1]])
    with pytest.raises(np.exceptions.AxisError, match="cumulative_min"):
        xt.cumulative_min([1], axis=1)
