"""Reductions that skip NaN, against NumPy in double precision."""

from functools import partial

import numpy as np
import pytest
from arrays import HALVES, Near, is_floating, real_dtype, wide
from records import Record, call, each
from reductions import draw_with_gaps, floating_dtype, ulps_for

import xtensor as xt


def _skipping(d, **options):
    x = draw_with_gaps(d)
    return call(x, axis=d.axes(x.ndim), keepdims=d.flag(), **options)


def _spread(d):
    return _skipping(d, correction=d.choice([0, 1, 2]))


def _nansum(x, **options):
    if not is_floating(x.dtype):
        return np.sum(x, **options)
    return Near(np.nansum(wide(x), **options), x.dtype, 8, np.nansum(abs(wide(x)), **options))


def _nanmean(x, **options):
    return Near(np.nanmean(wide(x), **options), floating_dtype(x.dtype), ulps_for(x.dtype, 64), 1)


def _nanspread(function, x, correction, **options):
    values = function(wide(x), ddof=correction, **options)
    values = np.where(np.isinf(values), np.nan, values)
    return Near(values, real_dtype(floating_dtype(x.dtype)), ulps_for(x.dtype, 64), 1)


def _nanextreme(function, x, **options):
    return Near(function(wide(x) if x.dtype in HALVES else x, **options), x.dtype)


RECORDS = [
    Record("nansum", _skipping, _nansum),
    Record("nanmean", _skipping, _nanmean),
    Record("nanmax", _skipping, partial(_nanextreme, np.nanmax)),
    Record("nanmin", _skipping, partial(_nanextreme, np.nanmin)),
    Record("nanvar", _spread, partial(_nanspread, np.nanvar)),
    Record("nanstd", _spread, partial(_nanspread, np.nanstd)),
]


@each(RECORDS)
def test_matches_the_reference(record, data):
    record.check(data)


def test_the_dtype_of_a_mean_must_be_floating():
    x = xt.ones((2, 3))
    with pytest.raises(TypeError, match="must be floating"):
        xt.nanmean(x, dtype=xt.int8)
