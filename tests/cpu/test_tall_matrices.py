"""The thin SVD and QR of tall matrices."""

import numpy as np
import pytest
from arrays import make, normal, read, wide

import xtensor as xt

pytestmark = pytest.mark.usefixtures("on_the_cpu")


TALL = {
    "plain": lambda a: a,
    "single precision": lambda a: a.astype(np.float32),
    "condition 1e4": lambda a: a * np.logspace(0, -4, 12) @ np.linalg.qr(normal(12, 12))[0],
    "condition 1e9": lambda a: a * np.logspace(0, -9, 12) @ np.linalg.qr(normal(12, 12))[0],
    "a large top": lambda a: np.concat([a[:12] * 1e8, a[12:]]),
    "a top of zeros": lambda a: np.concat([0 * a[:12], a[12:]]),
    "zeros below the top": lambda a: np.concat([a[:12], 0 * a[12:]]),
    "equal columns": lambda a: a[:, [0, *range(11)]],
    "huge": lambda a: a * 1e170,
    "tiny": lambda a: a * 1e-170,
}


@pytest.mark.parametrize("kind", TALL)
def test_tall_factorisations_are_backward_stable(kind):
    a = TALL[kind](normal(12_000, 12))
    u, s, vh = read(xt.linalg.svd(make(a, "transposed"), full_matrices=False))
    q, r = read(xt.linalg.qr(make(a)))
    close = 100 * np.finfo(a.dtype).eps
    assert {factor.dtype for factor in (u, s, vh, q, r)} == {a.dtype}
    assert not np.tril(r, -1).any()
    assert abs(s - np.linalg.svdvals(wide(a))).max() < close * s[0]
    for left, right in (wide(u), s[:, None] * vh), (wide(q), r):
        assert abs(left.T @ left - np.eye(12)).max() < close
        assert abs(left @ right - a).max() < close * s[0]


@pytest.mark.parametrize(
    "matrix",
    [
        lambda: normal(12_000, 12) * np.arange(1, 13),
        # Rounding decides some signs where columns are orthogonal.
        lambda: np.cos(np.outer(np.linspace(0, 3, 12_000), np.arange(12))),
        lambda: np.vander(np.linspace(-1, 1, 70_000), 2),
    ],
    ids=["random", "cosines", "a line"],
)
def test_tall_factors_have_the_signs_of_lapack(matrix):
    a = matrix()
    factors = *xt.linalg.svd(make(a), full_matrices=False), *xt.linalg.qr(make(a))
    expected = *np.linalg.svd(a, full_matrices=False), *np.linalg.qr(a)
    for factor, values in zip(factors, expected, strict=True):
        np.testing.assert_allclose(read(factor), values, atol=1e-10)
