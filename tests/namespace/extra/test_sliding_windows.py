"""`sliding_window_view`, against NumPy."""

from records import Record, call, each


def _windows(d):
    x = d.array(min_dims=1)
    axes = d.maybe(tuple(d.axis(x.ndim) for _ in range(d.integer(1, 2))))
    count = len(axes) if axes else min(x.ndim, 3)
    return call(x, tuple(d.choice([2, 1, 3, 0, -1]) for _ in range(count)), axes)


RECORDS = [Record("lib.stride_tricks.sliding_window_view", _windows, view=True)]


@each(RECORDS)
def test_matches_the_reference(record, data):
    record.check(data)
