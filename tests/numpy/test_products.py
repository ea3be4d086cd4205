"""What the cases of products and calculus cannot express: views, errors and warnings."""

import numpy as np
import pytest
from numpy_cases import floats

import xtensor as xt
import xtensor.numpy as xnp

VECTOR, MATRIX = np.arange(3.0), np.arange(6.0).reshape(2, 3)


@pytest.mark.parametrize(
    "call",
    [
        lambda xp: xp.dot(MATRIX, MATRIX),
        lambda xp: xp.dot(MATRIX, VECTOR, out=np.empty(2, np.float32)),
        lambda xp: xp.dot(MATRIX, VECTOR, out=np.empty(4)[::2]),
        lambda xp: xp.dot(MATRIX, VECTOR, out=np.empty(3)),
        lambda xp: xp.inner(MATRIX.T, VECTOR),
        lambda xp: xp.vdot(MATRIX, VECTOR),
        lambda xp: xp.tensordot(MATRIX, MATRIX, 1),
        lambda xp: xp.cross(np.ones(4), np.ones(4)),
        lambda xp: xp.cross(VECTOR, VECTOR, axisc=1),
        lambda xp: xp.einsum("ij,j", MATRIX),
        lambda xp: xp.einsum(VECTOR, [52]),
        lambda xp: xp.einsum("i->", VECTOR, dtype=int),
        lambda xp: xp.einsum("ij->i", MATRIX, out=np.empty(2, int)),
        lambda xp: xp.convolve([], VECTOR),
        lambda xp: xp.convolve(MATRIX, VECTOR),
        lambda xp: xp.correlate(VECTOR, VECTOR, "middle"),
        lambda xp: xp.diff(1.0),
        lambda xp: xp.diff(VECTOR, -1),
        lambda xp: xp.ediff1d([1, 2], to_end=0.5),
        lambda xp: xp.gradient([1.0]),
        lambda xp: xp.gradient(MATRIX, 1, 2, 3),
        lambda xp: xp.gradient(VECTOR, [0, 1]),
        lambda xp: xp.interp(0, [], []),
        lambda xp: xp.interp(0, VECTOR, [1, 2]),
        lambda xp: xp.interp(1j, VECTOR, VECTOR),
        lambda xp: xp.interp(0, VECTOR, VECTOR, period=0),
    ],
)
def test_errors_have_numpys_type(call):
    with pytest.raises((TypeError, ValueError)) as theirs:
        call(np)
    with pytest.raises(theirs.type):
        call(xnp)


def test_einsum_of_one_operand_is_a_writable_view():
    x = xt.zeros((2, 2))
    xnp.einsum("ii->i", x)[...] = 1
    xnp.einsum(x, [1, 0])[0, 1] = 5
    assert x.tolist() == [[1, 0], [5, 1]]


def test_einsum_gives_the_order_that_is_asked_for():
    b = xt.asarray(MATRIX)
    a = b.T
    assert xnp.einsum("ij,jk->ki", a, b, order="C").is_contiguous
    assert xnp.einsum("ij,jk->ik", a, b, order="F").T.is_contiguous
    assert xnp.einsum("ij,kj->ik", a, a, order="A").T.is_contiguous


def test_out_is_returned_and_may_be_an_operand():
    x = xt.asarray([[1.0, 2], [3, 4]])
    assert xnp.dot(x, x, out=x) is x
    assert xnp.einsum("ij->ji", x, out=x) is x
    assert x.tolist() == [[7, 15], [10, 22]]


@pytest.mark.parametrize(("m", "n"), [(2, 2), (2, 3), (3, 2)])
def test_plane_vectors_cross_with_a_warning(m, n):
    a, b = floats(4, m), floats(4, n)
    with pytest.warns(DeprecationWarning, match="2-dimensional vectors"):
        found = xnp.cross(a, b).to_numpy()
    expected = np.cross(*(np.pad(x, [(0, 0), (0, 3 - x.shape[1])]) for x in (a, b)))
    np.testing.assert_allclose(found, expected[:, 2] if m == n else expected)


@pytest.mark.usefixtures("on_the_cpu")
def test_knots_out_of_order_give_numpys_values():
    x, xp, fp = np.linspace(-1, 4, 11), [3, 0, 2, 1], [1.0, 2, 3, 4]
    assert xnp.interp(x, xp, fp).tolist() == np.interp(x, xp, fp).tolist()


@pytest.mark.usefixtures("on_the_cpu")
@pytest.mark.parametrize("count", [50, 5000])
def test_interpolated_values_are_numpys_to_the_last_digit(count):
    x, xp, fp = floats(count), np.sort(floats(20)), floats(20)
    assert xnp.interp(x, xp, fp).tolist() == np.interp(x, xp, fp).tolist()


def test_a_planned_einsum_casts_to_its_output():
    x, out = xt.asarray(MATRIX), xnp.zeros((2, 2), np.float32)
    with pytest.raises(TypeError, match="safe"):
        xnp.einsum("ij,kj", x, x, out=out)
    assert xnp.einsum("ij,kj", x, x, out=out, optimize=True) is out
    assert out.tolist() == (MATRIX @ MATRIX.T).tolist()
