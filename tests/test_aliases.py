"""The names that xtensor takes from NumPy for xarray's sake."""

import numpy as np
from arrays import INTEGERS
from records import Record, call, each


def _transpose(d):
    x = d.array()
    return call(x, d.maybe(d.distinct_axes(x.ndim, x.ndim)))


def _running(d):
    x = d.array(INTEGERS, min_dims=1)
    return call(x, d.maybe(d.axis(x.ndim)), d.maybe(np.int16))


def _windows(d):
    x = d.array(min_dims=1)
    axes = d.maybe(tuple(d.axis(x.ndim) for _ in range(d.integer(1, 2))))
    count = len(axes) if axes else min(x.ndim, 3)
    return call(x, tuple(d.choice([2, 1, 3, 0, -1]) for _ in range(count)), axes)


RECORDS = [
    Record("transpose", _transpose, view=True),
    Record("cumsum", _running),
    Record("cumprod", _running),
    Record("lib.stride_tricks.sliding_window_view", _windows, view=True),
]


@each(RECORDS)
def test_against_numpy(record, data):
    record.check(data)
