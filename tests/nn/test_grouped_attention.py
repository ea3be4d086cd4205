"""Query heads that share their keys and values."""

import math

import numpy as np
import pytest
from arrays import make, read
from torch_twins import compare, for_torch, normal, torch

import xtensor as xt
from xtensor.nn import _attention
from xtensor.nn import functional as F


def compare_grouped(*inputs, layout="contiguous", **options):
    theirs = torch.nn.functional.scaled_dot_product_attention
    compare(
        lambda *x: F.scaled_dot_product_attention(*x, enable_gqa=True, **options),
        lambda *x: theirs(*x, enable_gqa=True, **for_torch(options)),
        *inputs,
        layout=layout,
    )


def operands(queries, key_heads=2, value_heads=2):
    return normal(2, 6, queries, 4), normal(2, key_heads, 7, 4), normal(2, value_heads, 7, 3)


@pytest.mark.parametrize("queries", [1, 3, 9])
@pytest.mark.parametrize("varies", ["", "s", "ls", "ns", "hs", "l", "nhls"])
def test_masks_that_vary_along_any_axes(queries, varies):
    shape = [n if a in varies else 1 for a, n in zip("nhls", (2, 6, queries, 7), strict=True)]
    compare_grouped(*operands(queries), attn_mask=normal(*shape) > -0.5)
    compare_grouped(*operands(queries), normal(*shape))


@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize("queries", [1, 9])
@pytest.mark.parametrize("heads", [(1, 1), (3, 3), (6, 6), (2, 3), (1, 2)])
def test_any_numbers_of_heads(heads, queries, is_causal):
    compare_grouped(*operands(queries, *heads), is_causal=is_causal, layout="transposed")


@pytest.mark.parametrize("is_causal", [False, True])
def test_batches_that_broadcast_or_are_empty(is_causal):
    q, k, v = operands(5)
    compare_grouped(q, k[0], v[:1], is_causal=is_causal)
    compare_grouped(q[0], k[0], v[0], is_causal=is_causal)
    for empty in (q[:0], k[:0], v[:0]), (q[:, :, :0], k, v), (q, k[:, :, :0], v[:, :, :0]):
        y = F.scaled_dot_product_attention(*map(make, empty), is_causal=is_causal, enable_gqa=True)
        assert y.shape == (*empty[0].shape[:-1], 3) and not read(y).any()


@pytest.mark.parametrize("queries", [1, 9])
@pytest.mark.parametrize("is_causal", [False, True])
def test_a_cache_is_read_where_it_lies(queries, is_causal, monkeypatch):
    cache, seen, attend = xt.ones((2, 2, 2, 20, 4)), [], _attention.attend
    monkeypatch.setattr(_attention, "attend", lambda *x: seen.extend(x[1:3]) or attend(*x))
    q, (k, v) = xt.ones((2, 6, queries, 4)), cache[..., :7, :]
    F.scaled_dot_product_attention(q, k, v, is_causal=is_causal, enable_gqa=True)
    cache[...] = 5
    assert [x.min().item() for x in seen] == [5, 5]


@pytest.mark.parametrize("queries", [1, 9])
def test_the_unused_end_of_a_cache_may_hold_anything(queries):
    q, k, v = operands(queries)
    expected = F.scaled_dot_product_attention(q, k[:, :, :5], v[:, :, :5], enable_gqa=True)
    k[:, :, 5:], v[:, :, 5:] = math.nan, math.inf
    found = F.scaled_dot_product_attention(q, k, v, np.arange(7) < 5, enable_gqa=True)
    np.testing.assert_allclose(read(found), read(expected), rtol=1e-10)


@pytest.mark.parametrize("is_causal", [False, True])
def test_each_head_has_a_dropout_of_its_own(is_causal):
    xt.random.seed(0)
    q, kv = xt.ones((4, 50, 1)), xt.ones((2, 50, 1))
    y = read(F.scaled_dot_product_attention(q, kv, kv, None, 0.5, is_causal, enable_gqa=True))
    assert (y[0] != y[1]).any() and y.mean() == pytest.approx(1, abs=0.1)
