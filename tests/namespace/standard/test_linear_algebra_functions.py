"""Products of vectors, matrices and tensors, against NumPy in double precision."""

from functools import partial

import numpy as np
import pytest
from arrays import COMPLEX, FLOATS, INTEGERS, Near, assert_matches, make, promoted, wide
from hypothesis import given
from hypothesis import strategies as st
from products import draw_pair, draw_side, draw_vectors, product
from records import Draw, Record, call, compare, each

import xtensor as xt


def _matmul_arguments(d):
    batch, (m, k, n) = d.small_shape(0, 2), (draw_side(d) for _ in range(3))
    left, right = (*d.partner(batch), m, k), (*d.partner(batch), k, n)
    return call(*draw_pair(d, d.choice([left, left, (k,)]), d.choice([right, right, (k,)])))


def _tensordot_arguments(d):
    first, summed, last = (d.small_shape(0, 2) for _ in range(3))
    x, y = draw_pair(d, first + summed, summed + last)
    if d.flag():
        return call(x, y, axes=len(summed))
    axes = [i - len(summed) for i in range(len(summed))], [-1 - i for i in range(len(summed))]
    return call(x, d.laid_out(y.T), axes=axes)


def _addmm_arguments(d):
    m, k, n = (d.choice([3, 1, 17, 0]) for _ in range(3))
    left, right = d.choice([(m, k), (k,), (2, m, k)]), d.choice([(k, n), (k,), (2, k, n)])
    shape = np.matmul(np.zeros(left), np.zeros(right)).shape
    dtypes = [*FLOATS[:2], COMPLEX[0], INTEGERS[0]]
    c, a, b = (d.array(dtypes, s, "tame") for s in (d.partner(shape), left, right))
    return call(c, a, b, alpha=d.choice([1, 2, 0.5]), beta=d.choice([1, 0, -3, 0.25]))


def _addmm(c, a, b, alpha, beta):
    dtype = promoted(c, a, b, alpha, beta)
    slack = 2**29 if np.float32 == promoted(a, b) != dtype else 1
    return Near(beta * wide(c) + alpha * (wide(a) @ wide(b)), dtype, 16 * slack, 30)


RECORDS = [
    Record("matmul", _matmul_arguments, partial(product, np.matmul)),
    Record("vecdot", lambda d: draw_vectors(d, draw_side(d)), partial(product, np.vecdot)),
    Record("tensordot", _tensordot_arguments, partial(product, np.tensordot)),
    Record("addmm", _addmm_arguments, _addmm),
]


@each(RECORDS)
def test_matches_the_reference(record, data):
    record.check(data)


@given(data=st.data())
def test_the_matmul_operator_takes_numpy_arrays_on_either_side(data):
    d = Draw(data)
    operands, side = list(_matmul_arguments(d)[0]), d.integer(0, 1)
    operands[side] = d.choice([operands[side], operands[side].values])
    compare(lambda x, y: x @ y, partial(product, np.matmul), call(*operands))


def test_in_place_matmul_writes_through_a_view():
    expected = np.arange(32.0).reshape(2, 4, 4)
    x = make(expected)
    for base in x, expected:
        view = base[:, ::2, 1:]
        view @= base[0, :3, :3]
    assert_matches(x, expected)


def test_addmm_does_not_read_what_beta_drops():
    assert xt.addmm(make([np.nan]), xt.ones((1, 2)), xt.ones(2), beta=0).tolist() == [2]


def test_addmm_refuses_an_addend_that_does_not_broadcast():
    x = xt.ones((2, 3))
    with pytest.raises(ValueError, match="does not broadcast"):
        xt.addmm(x[None, :, :2], x, x.T)
