"""Complex numbers to and from angles, against NumPy in double precision."""

import numpy as np
import pytest
from arrays import FLOATS, Near, make, promoted, real_dtype, wide
from records import Record, call, each
from reductions import floating_dtype

import xtensor as xt


def _angle(x, deg):
    dtype = real_dtype(floating_dtype(x.dtype))
    return Near(np.angle(wide(x), deg), dtype, 4)


def _polar_arguments(d):
    size = d.array(FLOATS, kind="tame")
    return call(size, d.array([size.dtype], d.partner(size.shape), "tame"))


def _polar(size, angle):
    return Near(wide(size) * np.exp(1j * wide(angle)), promoted(size, 1j), 4, abs(wide(size)))


RECORDS = [
    Record("angle", lambda d: call(d.array(), deg=d.flag()), _angle),
    Record("polar", _polar_arguments, _polar),
]


@each(RECORDS)
def test_matches_the_reference(record, data):
    record.check(data)


def test_out():
    assert xt.angle(make([1j, -1]), deg=True, out=xt.zeros(2)).tolist() == [90, 180]
    assert xt.polar(2, 0, out=xt.zeros(2, dtype=xt.complex64)).tolist() == [2, 2]


def test_a_complex_angle_is_refused():
    x = xt.ones((2, 3))
    with pytest.raises(TypeError, match="must be real"):
        xt.polar(x, 1j)
