"""`isclose` and `allclose`, against NumPy."""

import numpy as np
import pytest
from arrays import COMPLEX, FLOATS, INTEGERS, make
from records import Record, call, each

import xtensor as xt


def _closeness_arguments(d):
    x = d.array([*FLOATS[:2], *COMPLEX, INTEGERS[1]])
    nudge = d.choice([0, 1e-7, 1e-2]) * d.rng().integers(0, 2, x.shape)
    with np.errstate(all="ignore"):
        other = d.laid_out((x.values * (1 + nudge)).astype(x.dtype))
    options = d.choice([{}, {"rtol": 0.1}, {"rtol": 0, "atol": 1.0}])
    return call(x, d.choice([other, other, 1, 0.5]), equal_nan=d.flag(), **options)


RECORDS = [Record("isclose", _closeness_arguments)]


@each(RECORDS)
def test_matches_the_reference(record, data):
    record.check(data)


@pytest.mark.covers("allclose")
def test_allclose_gives_a_bool():
    x = make([1.0, np.inf, np.nan])
    assert xt.allclose(x, [1 + 1e-9, np.inf, np.nan], equal_nan=True) is True
    assert xt.allclose(x, x) is xt.allclose(1, 1.1) is False


def test_out():
    out = xt.zeros(2)
    assert xt.isclose(make([1, 2]), 1, out=out) is out and out.tolist() == [1, 0]
