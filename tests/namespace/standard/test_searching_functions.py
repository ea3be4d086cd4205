"""`searchsorted` and `nonzero`. The searches that reduce are with the statistical functions."""

import numpy as np
import pytest
from arrays import BOOL, DTYPES, INTEGERS, make, promoted
from ordering import comparable, draw_mixed, stable_argsort, stable_sort
from records import Record, call, each

import xtensor as xt


def _searchsorted_arguments(d):
    x = draw_mixed(d, shape=(d.choice([5, 0, 1, 2, 16, 17, 1000]),))
    values = draw_mixed(d, d.choice([[x.dtype], DTYPES]))
    side = d.choice(["left", "right"])
    if d.flag():
        return call(x, values, side=side, sorter=d.laid_out(stable_argsort(x.values)))
    return call(d.laid_out(stable_sort(x.values)), values, side=side)


def _searchsorted(x, values, **options):
    dtype = promoted(x, values)
    return np.searchsorted(comparable(x.astype(dtype)), comparable(values.astype(dtype)), **options)


RECORDS = [
    Record("searchsorted", _searchsorted_arguments, _searchsorted),
    Record("nonzero", lambda d: call(draw_mixed(d, min_dims=1)), lambda x: np.nonzero(x != 0)),
]


@each(RECORDS)
def test_matches_the_reference(record, data):
    record.check(data)


@pytest.mark.parametrize("dtype", [*INTEGERS, BOOL], ids=str)
@pytest.mark.parametrize("value", [-1, 0, 1, 0.5, 1000, 2**63, 2**70, -(2**70), np.nan])
def test_searching_for_a_python_scalar(value, dtype):
    x = make(np.array([0, 1, 1], dtype))
    assert int(xt.searchsorted(x, value)) == sum(not item >= value for item in (0, 1, 1))
    assert bool(xt.isin(value, x)) == (value in (0, 1))
