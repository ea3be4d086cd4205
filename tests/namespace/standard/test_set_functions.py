"""Unique values and membership."""

import numpy as np
from arrays import DTYPES, make
from ordering import comparable, draw_mixed, stable_argsort
from records import Record, call, each

import xtensor as xt


def _unique_all(x):
    """Each NaN is a value of its own, and of the two zeros the first stands for both."""
    elements = x.ravel()
    order = stable_argsort(elements)
    starts = np.ones(x.size, bool)
    starts[1:] = elements[order[1:]] != elements[order[:-1]]
    inverse = np.empty(x.size, int)
    inverse[order] = np.cumsum(starts) - 1
    counts = np.bincount(inverse, minlength=0)
    assert len(counts) == len(np.unique(comparable(x), equal_nan=False))
    return elements[order[starts]], order[starts], inverse.reshape(x.shape), counts


def _isin_arguments(d):
    x = draw_mixed(d)
    candidates = draw_mixed(d, d.choice([[x.dtype], DTYPES]), d.choice([d.small_shape(), (70,)]))
    return call(x, d.choice([candidates, candidates, 1, 2.5, -1, 1000]), invert=d.flag())


def _isin(x, candidates, invert):
    if np.isscalar(candidates):
        return (x == candidates) != invert
    return (comparable(x)[..., None] == comparable(candidates).ravel()).any(axis=-1) != invert


def _unique(d):
    return call(draw_mixed(d))


RECORDS = [
    Record("unique_all", _unique, _unique_all),
    Record("unique_counts", _unique, lambda x: _unique_all(x)[::3]),
    Record("unique_inverse", _unique, lambda x: _unique_all(x)[::2]),
    Record("unique_values", _unique, lambda x: _unique_all(x)[0]),
    Record("isin", _isin_arguments, _isin),
]


@each(RECORDS)
def test_matches_the_reference(record, data):
    record.check(data)


def test_results_have_the_standards_field_names():
    x = make([1])
    assert xt.unique_all(x)._fields == ("values", "indices", "inverse_indices", "counts")
    assert xt.unique_counts(x)._fields == ("values", "counts")
    assert xt.unique_inverse(x)._fields == ("values", "inverse_indices")


def test_isin_tells_large_integers_of_either_sign_apart():
    signed = make([-1, 2**53 + 1, 2**63 - 1])
    unsigned = make(np.array([2**64 - 1, 2**53, 2**63 - 1], np.uint64))
    assert xt.isin(signed, unsigned).tolist() == [False, False, True]
    assert xt.isin(unsigned, signed).tolist() == [False, False, True]
