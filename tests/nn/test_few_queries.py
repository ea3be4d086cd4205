"""Attention for the one query, or the few, of a step of decoding."""

import math

import numpy as np
import pytest
from arrays import FLOATS, LAYOUTS, make, normal, read

import xtensor as xt
from xtensor.nn import functional as F


def reference(q, k, v, mask):
    q, k, v = (x.astype(np.float64) for x in (q, k, v))
    scores = q @ k.swapaxes(-1, -2) / math.sqrt(q.shape[-1]) + mask
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True) @ v


def assert_close(found, expected, dtype):
    assert found.dtype == dtype
    bound = (1 if dtype.itemsize == 2 else 16) * xt.finfo(dtype).eps
    np.testing.assert_allclose(read(found).astype(np.float64), expected, rtol=bound, atol=bound)


def operands(dtype, queries, keys, depth, width):
    shapes = (queries, depth), (keys, depth), (keys, width)
    return [normal(2, 3, *shape, seed=seed).astype(dtype) for seed, shape in enumerate(shapes)]


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("sizes", [(1, 1, 1, 1), (1, 600, 64, 64), (3, 37, 21, 83)], ids=str)
def test_values_under_each_kind_of_mask(dtype, sizes):
    given = operands(dtype, *sizes)
    arrays = [*map(make, given)]
    attend = F.scaled_dot_product_attention
    seen = normal(3, *sizes[:2], seed=3) > -0.5
    seen[..., 0] = True
    hidden = np.where(seen, 0, -math.inf)
    added = (hidden + normal(sizes[1], seed=4)).astype(dtype)
    later = np.where(np.tri(*sizes[:2]), 0, -math.inf)
    assert_close(attend(*arrays), reference(*given, 0), dtype)
    assert_close(attend(*arrays, make(seen)), reference(*given, hidden), dtype)
    assert_close(attend(*arrays, make(added)), reference(*given, added.astype(float)), dtype)
    assert_close(attend(*arrays, is_causal=True), reference(*given, later), dtype)


@pytest.mark.parametrize("dtype", FLOATS[1:3], ids=str)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_strides(dtype, layout):
    given = operands(dtype, 2, 9, 20, 18)
    found = F.scaled_dot_product_attention(*[make(x, layout) for x in given])
    assert_close(found, reference(*given, 0), dtype)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_the_unused_part_of_a_cache_may_hold_anything(dtype):
    q, k, v = operands(dtype, 2, 30, 16, 16)
    seen = np.arange(30) < np.array([[20], [0]])
    expected = reference(q, k[..., :20, :], v[..., :20, :], 0) * [[1], [0]]
    k[..., 20:, :], v[..., 20:25, :], v[..., 25:, :] = math.nan, math.inf, math.nan
    assert_close(F.scaled_dot_product_attention(*map(make, (q, k, v, seen))), expected, dtype)


@pytest.mark.usefixtures("on_the_cpu")
def test_a_cache_of_a_half_type_is_not_copied():
    q, cache = (xt.ones((4, n, 64), dtype=xt.bfloat16) for n in (1, 2000))
    read(cache[0, 0])
    xt.empty_cache()
    before = xt.memory_stats().allocated
    read(F.scaled_dot_product_attention(q, cache[:, :1500], cache[:, :1500]))
    assert xt.memory_stats().peak - before < cache.nbytes / 8
