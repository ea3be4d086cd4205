"""Medians and quantiles, against NumPy in double precision."""

import numpy as np
import pytest
from arrays import REAL, Near, assert_matches, make, wide
from records import Operand, Record, call, each
from reductions import draw_with_gaps, floating_dtype, ulps_for

import xtensor as xt


def _ordered_arguments(d, *q, **options):
    x = draw_with_gaps(d, REAL) if d.integer(0, 3) == 0 else d.array(REAL, kind="tame")
    if x.size == 0:
        x = d.array([x.dtype], (2, 3), "tame")
    return call(x, *q, axis=d.axes(x.ndim), keepdims=d.flag(), **options)


def _quantile_arguments(d):
    q = d.choice([0.5, 0, 1, 0.3, [0.1, 0.75], Operand(d.rng().random((2, 3)))])
    methods = ["linear", "midpoint", "lower", "higher", "nearest"]
    return _ordered_arguments(d, q, method=d.choice(methods))


def _quantile(x, q=0.5, method="linear", **options):
    dtype = floating_dtype(x.dtype) if method in ("linear", "midpoint") else x.dtype
    return Near(np.quantile(wide(x), q, method=method, **options), dtype, ulps_for(dtype), 9)


RECORDS = [
    Record("median", _ordered_arguments, _quantile),
    Record("quantile", _quantile_arguments, _quantile),
]


@each(RECORDS)
def test_matches_the_reference(record, data):
    record.check(data)


def test_quantiles_of_infinities_huge_numbers_and_nothing():
    assert xt.median(make([[1, np.inf], [1e308, 1.5e308]]), axis=1).tolist() == [np.inf, 1.25e308]
    assert xt.quantile(make([-np.inf, 0, np.inf]), [0, 0.5, 1]).tolist() == [-np.inf, 0, np.inf]
    assert_matches(xt.median(xt.zeros((2, 0)), axis=1), np.full(2, np.nan))


@pytest.mark.parametrize(
    ("code", "error", "cause"),
    [
        ("xt.quantile(x, 1.5)", ValueError, "between 0 and 1"),
        ("xt.quantile(x, [0.5, xt.nan])", ValueError, "between 0 and 1"),
        ("xt.quantile(x, 0.5, method='cubic')", ValueError, "method must be"),
        ("xt.median(x * 1j)", TypeError, "complex128"),
    ],
)
def test_bad_arguments(code, error, cause):
    with pytest.raises(error, match=cause):
        eval(code, {"xt": xt, "x": xt.ones((2, 3))})
