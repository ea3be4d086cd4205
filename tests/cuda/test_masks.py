"""Ordinary training carries no masks of live elements, which a GPU could not tell to be full."""

import xtensor as xt
from xtensor.autograd import _live, variable
from xtensor.nn import functional as F


def test_a_training_step_computes_no_mask(monkeypatch):
    computed, unless_full = [], _live.unless_full
    monkeypatch.setattr(_live, "unless_full", lambda m: computed.append(m) or unless_full(m))
    w, target = variable(xt.ones((12, 4))), xt.zeros(5, dtype=xt.int64)
    h = F.embedding(xt.arange(5), w)
    h = h + F.scaled_dot_product_attention(
        *xt.unstack(F.linear(h, w).reshape(5, 3, 4), axis=1), is_causal=True
    )
    h = F.dropout(F.relu(F.linear(F.layer_norm(h, (4,)), w))) @ w
    logits = F.linear(F.leaky_relu(h), w)
    loss = F.cross_entropy(logits, target) + F.nll_loss(F.log_softmax(logits, 1), target)
    loss = loss + F.cross_entropy(logits, xt.ones_like(logits))
    loss.backward()
    assert [mask.shape for mask in computed if mask is not None] == []
