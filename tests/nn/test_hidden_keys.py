"""Nothing passes between a query and a key that is hidden from it, in kernels and composite."""

import math

import numpy as np
import pytest
from arrays import BFLOAT16, make, read
from attention_cases import check_spread, poisoned_case, reference
from fused_cases import without_kernels

import xtensor as xt
from xtensor.autograd import grad, vjp
from xtensor.nn import functional as F


@without_kernels()
def by_composite(*args, **options):
    return F.scaled_dot_product_attention(*args, **options)


both_ways = pytest.mark.parametrize("attend", [F.scaled_dot_product_attention, by_composite])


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
@pytest.mark.parametrize("dtype", ["float64", "float16", BFLOAT16], ids=str)
@pytest.mark.parametrize("poisoned", ["q", "k", "v", "g", "mask"])
def test_a_nan_does_not_spread_through_queries_that_are_left_out(attend, dtype, poisoned):
    check_spread(attend, dtype, poisoned)


@pytest.mark.parametrize("poisoned", ["k", "v", "mask"])
def test_nor_does_it_in_a_second_derivative(poisoned):
    operands, g, mask, rows = poisoned_case(0, "float64", poisoned)

    def curvatures(q, k, v, mask, rows):
        def loss(*x):
            return xt.sum(F.scaled_dot_product_attention(*x, make(mask))[make(rows)] ** 2)

        def steepness(*x):
            return sum(xt.sum(slopes * make(g[0])) for slopes in grad(loss, (0, 1, 2))(*x))

        return grad(steepness, (1, 2))(*map(make, (q, k, v)))

    q, k, v = operands
    alone = curvatures(q[rows], k, v, mask[rows], rows[rows])
    for found, expected in zip(curvatures(q, k, v, mask, rows), alone, strict=True):
        assert np.isfinite(read(expected)).any()
        assert_close(found, read(expected))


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
