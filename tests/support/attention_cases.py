"""Attention with NaN in one place, and an oracle that says how far that may spread."""

import numpy as np
from arrays import make, read

import xtensor as xt
from xtensor.autograd import vjp

LENGTH, WIDTH = 20, 8


def reference(q, k, v, g, allowed, added=0):
    """The result and gradients of one head, query by query, from only the keys that each sees."""
    y, by_q, by_k, by_v = np.zeros(g.shape), *map(np.zeros_like, (q, k, v))
    scale = q.shape[-1] ** -0.5
    with np.errstate(all="ignore"):
        for i, seen in enumerate(allowed):
            if seen.any():
                scores = k[seen] @ q[i] * scale + np.broadcast_to(added, allowed.shape)[i, seen]
                p = np.exp(scores - scores.max())
                p /= p.sum()
                y[i], slopes = p @ v[seen], v[seen] @ g[i]
                slopes = p * (slopes - p @ slopes) * scale
                by_q[i] = slopes @ k[seen]
                by_k[seen] += slopes[:, None] * q[i]
                by_v[seen] += p[:, None] * g[i]
    return y, by_q, by_k, by_v


def poisoned_case(seed, dtype, poisoned):
    """The operands, the gradient, a mask to add, and the rows of the result that are used."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(4, LENGTH, WIDTH)).astype(dtype).astype(float)
    arrays = dict(zip("qkvg", values, strict=True))
    shape = LENGTH, LENGTH
    arrays["mask"] = np.where(rng.random(shape) < 0.2, rng.integers(-2, 3, shape), -np.inf)
    rows = rng.random(LENGTH) < 0.6
    # Queries 0 and 1 both see key 0. Only the first is used.
    arrays["mask"][:2, 0], rows[:2] = 0, (True, False)
    arrays[poisoned][int(poisoned == "mask"), 0] = np.nan
    return values[:3], values[3], arrays["mask"], rows


def check_spread(attend, dtype, poisoned):
    for seed in range(3):
        operands, g, mask, rows = poisoned_case(seed, dtype, poisoned)
        _, *expected = reference(*operands, g, (mask != -np.inf) & rows[:, None], mask)
        *given, slopes, added = (make(x.astype(dtype)) for x in (*operands, g[rows], mask))
        _, pull_back = vjp(lambda *x, m=added, r=rows: attend(*x, m)[make(r)], *given)
        for found, wanted in zip(pull_back(slopes), expected, strict=True):
            bound = max(4 * float(xt.finfo(dtype).eps), 1e-12) * np.nanmax(abs(wanted))
            np.testing.assert_allclose(read(found).astype(float), wanted, rtol=0, atol=bound)
