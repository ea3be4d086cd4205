"""Splitting, stacking and swapping axes, against NumPy."""

import numpy as np
import pytest
from arrays import FLOATS, INTEGERS
from records import Operand, Record, call, each

import xtensor as xt


def _split_arguments(d):
    x = d.array(min_dims=1)
    cuts = d.choice([1, 2, 3, 7, [1], [], [2, -1, 99], np.array([0, 3]), Operand(np.array([1, 1]))])
    return call(x, cuts, axis=d.axis(x.ndim))


def _stack_arguments(d):
    shape = d.small_shape()
    return call([d.array(FLOATS[:2] + INTEGERS, shape) for _ in range(d.integer(0, 3))])


def _swap_arguments(d):
    x = d.array(min_dims=1)
    return call(x, d.axis(x.ndim), d.axis(x.ndim))


RECORDS = [
    Record("split", _split_arguments, view=True),
    Record("array_split", _split_arguments, view=True),
    Record("hstack", _stack_arguments),
    Record("vstack", _stack_arguments),
    Record("swapaxes", _swap_arguments, view=True),
]


@each(RECORDS)
def test_matches_the_reference(record, data):
    record.check(data)


@pytest.mark.parametrize(
    ("code", "error", "cause"),
    [
        ("xt.split(x, 0)", ValueError, "at least 1 section"),
        ("xt.split(x, 2, axis=1)", ValueError, "no 2 equal sections"),
        ("xt.split(x, 1.5)", TypeError, "float"),
    ],
)
def test_bad_arguments(code, error, cause):
    with pytest.raises(error, match=cause):
        eval(code, {"xt": xt, "x": xt.ones((2, 3))})
