"""What the cases of numpy.linalg and numpy.fft cannot express: signs, errors and warnings."""

import numpy as np
import pytest
from numpy_cases import complexes, floats

import xtensor as xt
import xtensor.numpy as xnp

SQUARE, WIDE = np.eye(2), np.ones((2, 3))


@pytest.mark.usefixtures("on_the_cpu")
@pytest.mark.parametrize("draw", [floats, complexes])
@pytest.mark.parametrize(
    "call",
    [
        lambda linalg, a: linalg.eig(a),
        lambda linalg, a: linalg.eigh(a),
        lambda linalg, a: linalg.eigh(a, "U"),
        lambda linalg, a: linalg.qr(a[:, :3], "complete"),
        lambda linalg, a: linalg.svd(a[:3]),
        lambda linalg, a: linalg.svd(a, hermitian=True),
        lambda linalg, a: linalg.lstsq(a[:, :3], a[:, 4])[::3],
    ],
)
def test_factors_are_numpys_to_the_last_digit(call, draw):
    a = draw(5, 5)
    for ours, theirs in zip(call(xnp.linalg, a), call(np.linalg, a), strict=True):
        np.testing.assert_array_equal(ours.to_numpy(), theirs, strict=True)


@pytest.mark.parametrize(
    "call",
    [
        lambda xp: xp.linalg.inv(WIDE),
        lambda xp: xp.linalg.inv(SQUARE.astype(np.float16)),
        lambda xp: xp.linalg.solve(SQUARE, np.ones(3)),
        lambda xp: xp.linalg.eig(SQUARE * np.nan),
        lambda xp: xp.linalg.eigh(SQUARE, "X"),
        lambda xp: xp.linalg.qr(SQUARE, "thin"),
        lambda xp: xp.linalg.lstsq(WIDE, np.ones(3)),
        lambda xp: xp.linalg.pinv(WIDE, 0.1, rtol=0.1),
        lambda xp: xp.linalg.matrix_power(SQUARE, 0.5),
        lambda xp: xp.linalg.cond(np.ones((0, 0))),
        lambda xp: xp.linalg.norm(WIDE, 3),
        lambda xp: xp.linalg.norm(WIDE[0], "fro"),
        lambda xp: xp.linalg.norm(WIDE[None], 1),
        lambda xp: xp.linalg.norm(WIDE, axis=2),
        lambda xp: xp.linalg.norm(WIDE, axis=[0, 1]),
        lambda xp: xp.linalg.multi_dot([SQUARE]),
        lambda xp: xp.linalg.tensorsolve(WIDE, np.ones(2)),
        lambda xp: xp.fft.fft([]),
        lambda xp: xp.fft.rfft([1j, 2]),
        lambda xp: xp.fft.fft(WIDE, norm="unit"),
        lambda xp: xp.fft.fft(WIDE, out=np.empty(3, complex)),
        lambda xp: xp.fft.fft(WIDE, out=np.empty((2, 3))),
        lambda xp: xp.fft.fftfreq(4.0),
    ],
)
def test_errors_have_numpys_type(call):
    with pytest.raises((TypeError, ValueError)) as theirs:
        call(np)
    with pytest.raises(TypeError if issubclass(theirs.type, TypeError) else theirs.type):
        call(xnp)


def test_failures_have_the_words_that_programs_look_for():
    with pytest.raises(np.linalg.LinAlgError, match=r"^Singular matrix$"):
        xnp.linalg.solve(xt.ones((2, 2)), [1, 2])
    with pytest.raises(np.linalg.LinAlgError, match=r"^Matrix is not positive definite$"):
        xnp.linalg.cholesky(-SQUARE)


def test_sizes_without_axes_are_deprecated():
    with pytest.warns(DeprecationWarning, match="axes"):
        assert xnp.fft.fftn(WIDE, s=[4]).shape == (2, 4)
    with pytest.warns(DeprecationWarning, match="None"):
        assert xnp.fft.irfft2(WIDE, s=(3, None)).shape == (3, 4)


def test_an_infinity_spoils_the_singular_values_of_its_own_matrix_only():
    stack = xt.asarray([[[np.inf, 1], [1, 2]], [[1, 0], [0, 2]]])
    xnp.testing.assert_allclose(xnp.linalg.svdvals(stack), [[np.nan, np.nan], [2, 1]])
    xnp.testing.assert_allclose(xnp.linalg.norm(stack, 2, axis=(1, 2)), [np.nan, 2])
    xnp.testing.assert_allclose(xnp.linalg.cond(stack), [np.inf, 2])
    with pytest.raises(np.linalg.LinAlgError, match="infinity"):
        xnp.linalg.matrix_rank(stack)
    with pytest.raises(np.linalg.LinAlgError, match="NaN"):
        xnp.linalg.svdvals([[np.nan, np.inf]])
