"""Nothing passes between a query and a key that is hidden from it, in kernels and composite."""

import math

import numpy as np
import pytest
from arrays import make, read
from fused_cases import without_kernels

import xtensor as xt
from xtensor.autograd import vjp
from xtensor.nn import functional as F


@without_kernels()
def by_composite(*args, **options):
    return F.scaled_dot_product_attention(*args, **options)


both_ways = pytest.mark.parametrize("attend", [F.scaled_dot_product_attention, by_composite])


def reference(q, k, v, g, allowed):
    """The result and gradients of one head, query by query, from only the keys that each sees."""
    y, by_q, by_k, by_v = np.zeros(g.shape), *map(np.zeros_like, (q, k, v))
    scale = q.shape[-1] ** -0.5
    with np.errstate(all="ignore"):
        for i, seen in enumerate(allowed):
            if seen.any():
                scores = k[seen] @ q[i] * scale
                p = np.exp(scores - scores.max())
                p /= p.sum()
                y[i], slopes = p @ v[seen], v[seen] @ g[i]
                slopes = p * (slopes - p @ slopes) * scale
                by_q[i] = slopes @ k[seen]
                by_k[seen] += slopes[:, None] * q[i]
                by_v[seen] += p[:, None] * g[i]
    return y, by_q, by_k, by_v


def assert_close(found, expected):
    np.testing.assert_allclose(read(found), expected, rtol=1e-9, atol=1e-12)


@both_ways
@pytest.mark.parametrize("length", [2, 5])
@pytest.mark.parametrize("poison", [math.nan, math.inf, -math.inf])
def test_a_later_value_reaches_only_later_queries(attend, length, poison):
    v = np.full((length, 2), 3.0)
    v[-1, 0] = poison
    assert_close(attend(xt.ones((length, 1)), xt.ones((length, 1)), make(v), is_causal=True), v)


def test_dropout_keeps_later_values_out():
    ones, v = xt.ones((2, 1)), make([[3.0], [math.nan]])
    y = F.scaled_dot_product_attention(ones, ones, v, dropout_p=0.5, is_causal=True)
    assert y[0, 0].item() in (0, 6)


@both_ways
@pytest.mark.parametrize("length", [7, 130])
@pytest.mark.parametrize("kind", ["causal", "bool", "additive"])
@pytest.mark.parametrize("poisoned", [0, 1, 2], ids=list("qkv"))
def test_a_nan_reaches_only_what_sees_it(attend, length, kind, poisoned):
    rng = np.random.default_rng(length)
    *operands, g = rng.normal(size=(4, length, 3))
    operands[poisoned][length - 3, 1] = math.nan
    allowed, options = np.tri(length, dtype=bool), {"is_causal": True}
    if kind != "causal":
        allowed = rng.random((length, length)) < 0.4
        allowed[1] = False
        mask = allowed if kind == "bool" else np.where(allowed, 0, -math.inf)
        options = {"attn_mask": make(mask)}
    y, pull_back = vjp(lambda *x: attend(*x, **options), *map(make, operands))
    for found, expected in zip(
        (y, *pull_back(make(g))), reference(*operands, g, allowed), strict=True
    ):
        assert_close(found, expected)


@both_ways
@pytest.mark.parametrize("kind", ["causal", "keys", "pairs"])
def test_padding_changes_no_gradient_of_a_layer(attend, kind):
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=(2, 9, 4)), make(rng.normal(size=(12, 4)))
    real = np.arange(9) < 6

    def layer(w, x, **options):
        return attend(*xt.unstack(F.linear(make(x), w).reshape(2, -1, 3, 4), axis=2), **options)

    causal = kind == "causal"
    y, pull_back = vjp(lambda w: layer(w, x[:, :6].copy(), is_causal=causal), w)
    x[:, 6:] = rng.choice([math.nan, math.inf, -math.inf], (2, 3, 4))
    mask = None if causal else make(real if kind == "keys" else real & real[:, None])
    found, padded = vjp(lambda w: layer(w, x, attn_mask=mask, is_causal=causal)[:, :6], w)
    assert_close(found, read(y))
    assert_close(padded(y)[0], read(pull_back(y)[0]))
