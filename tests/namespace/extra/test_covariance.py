"""Covariances and correlations, against NumPy in double precision."""

from functools import partial

import numpy as np
import pytest
from arrays import COMPLEX, FLOATS, INTEGERS, Near, wide
from records import Record, call, each
from reductions import floating_dtype, ulps_for

import xtensor as xt


def _observations(d):
    count, rowvar, dtype = d.integer(4, 40), d.flag(), d.choice([*FLOATS, *COMPLEX, INTEGERS[1]])
    shapes = [d.choice([(count,), (2, count), (5, count)]) for _ in range(d.integer(1, 2))]
    return (
        [d.array([dtype], s if rowvar else s[::-1], "tame", writable=True) for s in shapes],
        rowvar,
        count,
    )


def _cov_arguments(d):
    arrays, rowvar, count = _observations(d)
    fweights = d.maybe(d.laid_out(d.rng().integers(1, 4, count)))
    aweights = d.maybe(d.laid_out(d.rng().random(count) + 0.5))
    return call(
        *arrays, rowvar=rowvar, correction=d.integer(0, 1), fweights=fweights, aweights=aweights
    )


def _corrcoef_arguments(d):
    arrays, rowvar, _ = _observations(d)
    return call(*arrays, rowvar=rowvar)


def _second_moments(function, *arrays, **options):
    if "correction" in options:
        options["ddof"] = options.pop("correction")
    values, dtype = function(*map(wide, arrays), **options), floating_dtype(arrays[0].dtype)
    return Near(values, dtype, ulps_for(dtype), np.max(abs(values)))


RECORDS = [
    Record("cov", _cov_arguments, partial(_second_moments, np.cov)),
    Record("corrcoef", _corrcoef_arguments, partial(_second_moments, np.corrcoef)),
]


@each(RECORDS)
def test_matches_the_reference(record, data):
    record.check(data)


@pytest.mark.parametrize(
    ("code", "error", "cause"),
    [
        ("xt.cov(x[None])", ValueError, "at most 2 dimensions"),
        ("xt.cov(x, x.T)", ValueError, "3 and 2 observations"),
        ("xt.cov(x, aweights=[1, -1, 1])", ValueError, "must not be negative"),
        ("xt.cov(x, fweights=[1, 0.5, 1])", TypeError, "whole numbers"),
        ("xt.cov(x, fweights=[1])", ValueError, "do not fit"),
    ],
)
def test_bad_arguments(code, error, cause):
    with pytest.raises(error, match=cause):
        eval(code, {"xt": xt, "x": xt.ones((2, 3))})
