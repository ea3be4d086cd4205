"""`einsum` on random subscripts, against NumPy."""

from string import ascii_letters

import numpy as np
import pytest
from arrays import BOOL, COMPLEX, FLOATS, INTEGERS, Near
from records import Record, call, each

import xtensor as xt


def _einsum_arguments(d):
    rng, dtypes = (
        d.rng(),
        d.choice([FLOATS[:1], [*FLOATS[:2], *COMPLEX, *INTEGERS[:4], BOOL], [BOOL]]),
    )
    extents = {c: d.choice([2, 3, 1, 4, 2, 3, 0]) for c in rng.choice(list(ascii_letters), 5)}
    hidden, terms, operands = d.small_shape(0, 2), [], []
    for _ in range(d.integer(1, 4)):
        labels = list(rng.choice(list(extents), d.integer(0, 3)))
        own = {c: 1 if rng.random() < 0.1 else n for c, n in extents.items()}
        shape, at = [own[c] for c in labels], d.integer(0, len(labels))
        if d.flag():
            labels.insert(at, "...")
            shape[at:at] = d.partner(hidden)
        terms.append("".join(labels))
        operands.append(d.array(dtypes, shape, "signs"))
    used = rng.permutation([c for c in extents if c in "".join(terms)])
    output = "->" + d.choice(["...", "...", ""]) + "".join(used[: d.integer(0, 3)])
    return call(", ".join(terms) + d.choice([output, ""]), *operands)


def _einsum(subscripts, *operands):
    values = np.einsum(subscripts, *operands)
    return Near(values, values.dtype)


RECORDS = [Record("einsum", _einsum_arguments, _einsum, view=None)]


@each(RECORDS)
def test_matches_the_reference(record, data):
    record.check(data)


def test_einsum_avoids_a_huge_outer_product():
    tall, wide = xt.ones((10**5, 2)), xt.ones((2, 10**5))
    assert xt.einsum("ij,jk,k->i", tall, wide, tall[:, 0])[0] == 2 * 10**5


@pytest.mark.parametrize(
    ("code", "error", "cause"),
    [
        ("xt.einsum('ij,jk', x, x)", ValueError, "'j' has lengths 3 and 2"),
        ("xt.einsum('ii', x)", ValueError, "differ in length"),
        ("xt.einsum('ijk', x)", ValueError, "does not label"),
        ("xt.einsum('ij,j', x)", ValueError, "2 terms for 1 operands"),
        ("xt.einsum('ij->k', x)", ValueError, "'k' must be in an operand"),
        ("xt.einsum('i$', x)", ValueError, "must be letters"),
        ("xt.einsum(x, [0, 1])", TypeError, "must be a string"),
    ],
)
def test_bad_arguments(code, error, cause):
    with pytest.raises(error, match=cause):
        eval(code, {"xt": xt, "x": xt.ones((2, 3))})
