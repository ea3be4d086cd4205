"""`pad` in each mode, against NumPy."""

import pytest
from records import Record, call, each

import xtensor as xt


def _pad_arguments(d):
    x = d.array(shape=d.small_shape(1) if d.flag() else d.choice([(70, 33), (1,), (4099,)]))
    rng = d.rng()
    widths = d.choice([2, 0, (1, 13), rng.integers(0, 9, (x.ndim, 2)).tolist(), -1, (1, 2, 3)])
    mode = d.choice(["constant", "edge", "reflect", "symmetric", "wrap"])
    if mode == "constant" and d.flag():
        values = d.choice([7, (1, 2), rng.integers(0, 9, (x.ndim, 2)).tolist()])
        return call(x, widths, constant_values=values)
    return call(x, widths, mode=mode)


RECORDS = [Record("pad", _pad_arguments)]


@each(RECORDS)
def test_matches_the_reference(record, data):
    record.check(data)


@pytest.mark.parametrize(
    ("code", "error", "cause"),
    [
        ("xt.pad(x, 1.5)", TypeError, "float"),
        ("xt.pad(x, 1, 'mean')", ValueError, "mode must be"),
        ("xt.pad(x, 1, 'edge', constant_values=1)", ValueError, "takes no constant_values"),
    ],
)
def test_bad_arguments(code, error, cause):
    with pytest.raises(error, match=cause):
        eval(code, {"xt": xt, "x": xt.ones((2, 3))})
