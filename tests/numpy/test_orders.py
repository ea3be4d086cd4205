"""Ties and partitions, which NumPy leaves unspecified, but which programs print."""

import numpy as np
import pytest

import xtensor as xt
import xtensor.numpy as xnp

SHAPES = [(12,), (300,), (9000,), (7, 40), (600, 500)]


def tied(shape, dtype):
    return np.random.default_rng(0).integers(0, 9, shape).astype(dtype)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("dtype", ["int8", "int64", "float32", "complex128"])
def test_the_cpu_arranges_as_numpy_does(on_the_cpu, shape, dtype):
    a = tied(shape, dtype)
    for name, args in ("argsort", (0,)), ("partition", (5,)), ("argpartition", ([1, -2], 0)):
        found = getattr(xnp, name)(xt.asarray(a), *args)
        np.testing.assert_array_equal(found.to_numpy(), getattr(np, name)(a, *args), strict=True)


def test_ties_that_a_sample_misses_are_numpys_too(on_the_cpu):
    a = np.random.default_rng(0).random(20_000)
    a[1:500:5] = 0.5
    assert xnp.argsort(xt.asarray(a)).tolist() == np.argsort(a).tolist()


def test_a_partition_is_one_on_any_device():
    x = xt.asarray(tied(50, float))
    for parted in xnp.partition(x, 20), x[xnp.argpartition(x, 20)]:
        values = parted.tolist()
        assert max(values[:20]) <= values[20] <= min(values[21:])
        assert sorted(values) == sorted(x.tolist())


def test_the_gradient_of_a_partition_goes_where_each_element_came_from():
    x = xt.asarray(np.random.default_rng(0).random(300))
    gradient = xt.autograd.grad(lambda v: xt.sum(xnp.partition(v, 9) * xt.arange(300.0)))(x)
    assert xnp.partition(x, 9)[gradient.astype(xt.int64)].tolist() == x.tolist()


def test_a_sorted_copy_keeps_the_order_in_memory():
    x = xt.asarray(tied((4, 6), float)).T
    assert xnp.sort(x).strides == xnp.partition(x, 1, 0).strides == x.strides
    assert xnp.argsort(x, 0).is_contiguous


@pytest.mark.parametrize(
    ("error", "match", "call"),
    [
        (ValueError, "sort kind", lambda: xnp.sort([1], kind="bubble")),
        (ValueError, "same time", lambda: xnp.argsort([1], kind="stable", stable=True)),
        (ValueError, "no fields", lambda: xnp.sort([1], order="name")),
        (ValueError, "out of bounds", lambda: xnp.partition([1, 2], 2)),
        (TypeError, "must be integer", lambda: xnp.argpartition([1, 2], 1.0)),
        (ValueError, "same shape", lambda: xnp.lexsort(([1], [1, 2]))),
        (ValueError, "side", lambda: xnp.searchsorted([1], 1, "middle")),
        (ValueError, "table", lambda: xnp.isin([1.0], [1.0], kind="table")),
    ],
)
def test_errors(error, match, call):
    with pytest.raises(error, match=match):
        call()


@pytest.mark.parametrize(
    ("values", "positions"),
    [
        ([1, np.nan, 1, 0.0, -0.0, np.nan, 3], [6, 0, 2, 3, 4, 1, 5]),
        (np.int8([-128, 5, 127, 5]), [2, 1, 3, 0]),
        (np.uint8([0, 255, 1]), [1, 2, 0]),
        ([False, True, False], [1, 0, 2]),
        ([complex(np.nan, 1), complex(1, np.nan), 1 + 1j, 1 + 2j, 2], [4, 3, 2, 1, 0]),
    ],
)
def test_a_descending_sort_keeps_ties_in_order_and_nans_last(values, positions):
    x, wanted = xnp.array(values), np.array(values)[positions]
    assert xnp.argsort(x, descending=True).tolist() == positions
    np.testing.assert_array_equal(xnp.sort(x, descending=True).tolist(), wanted)
    x.sort(descending=True)
    np.testing.assert_array_equal(x.tolist(), wanted)
    with pytest.raises(ValueError, match="at the same time"):
        xnp.sort(x, kind="stable", descending=True)
