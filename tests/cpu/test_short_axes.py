"""Copies whose inner axes are all short, and dot products of vectors that lie side by side."""

from itertools import permutations

import numpy as np
import pytest

import xtensor as xt

pytestmark = pytest.mark.usefixtures("on_the_cpu")


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "int64", "complex128"])
@pytest.mark.parametrize("shape", [(7, 301, 2, 16), (3, 5, 2, 9, 4)], ids=str)
def test_copies_in_any_order_of_the_axes(shape, dtype):
    values = np.random.default_rng(0).integers(0, 256, shape).astype(dtype)
    for axes in permutations(range(len(shape))):
        want, view = values.transpose(axes), xt.permute_dims(xt.asarray(values), axes)
        assert np.array_equal(view.reshape(-1, copy=True), want.reshape(-1))
        room = xt.zeros((*want.shape, 2), dtype=dtype)
        room[::-1, ..., 1] = view
        assert np.array_equal(room[::-1], np.stack([0 * want, want], axis=-1))


@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "float32", "complex64"])
def test_dot_products_of_columns_are_those_of_rows(dtype):
    parts = np.random.default_rng(0).integers(-9, 10, (2, 2, 50, 3, 7))
    a, b = xt.asarray((parts[0] + 1j * parts[1] if "complex" in dtype else parts[0]).astype(dtype))
    for axis in 0, 1:
        rows = [xt.ascontiguousarray(xt.moveaxis(x, axis, -1)) for x in (a, b)]
        got, want = xt.vecdot(a, b, axis=axis), xt.vecdot(*rows)
        assert (got.dtype, got.tolist()) == (want.dtype, want.tolist())


def test_products_of_half_columns_may_overflow_where_their_sum_does_not():
    a = xt.asarray([[300, 1], [300, 1]], dtype=xt.float16)
    b = xt.asarray([[300, 1], [-299, 1]], dtype=xt.float16)
    assert xt.vecdot(a, b, axis=0).tolist() == [300, 2]
