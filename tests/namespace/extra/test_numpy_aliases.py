"""The names that xtensor takes from NumPy for other libraries' sake."""

import numpy as np
from arrays import INTEGERS
from records import Record, call, each


def _transpose(d):
    x = d.array()
    return call(x, d.maybe(d.distinct_axes(x.ndim, x.ndim)))


def _running(d):
    x = d.array(INTEGERS, min_dims=1)
    return call(x, d.maybe(d.axis(x.ndim)), d.maybe(np.int16))


RECORDS = [
    Record("transpose", _transpose, view=True),
    Record("diag", lambda d: call(d.array(shape=(min(d.shape(1)[0], 300),)), d.maybe(-1) or 1)),
    Record("diag", lambda d: call(d.array(shape=d.shape(2)[:2]), d.maybe(-1) or 1), view=True),
    Record("cumsum", _running),
    Record("cumprod", _running),
]


@each(RECORDS)
def test_against_numpy(record, data):
    record.check(data)
