"""NumPy's subclasses, masks and object arrays keep their meaning."""

import operator
from collections import deque
from fractions import Fraction

import numpy as np
import pytest

import xtensor as xt
from xtensor.autograd import variable

pytestmark = [
    pytest.mark.usefixtures("on_the_cpu"),
    pytest.mark.filterwarnings("ignore:the matrix subclass"),
]

SQUARE = [[0, 1], [2, 3]]


@pytest.mark.parametrize("apply", [operator.mul, operator.add, operator.matmul, operator.lt])
def test_a_matrix_has_its_way(apply):
    x, a, m = xt.asarray(SQUARE), np.array(SQUARE), np.matrix(SQUARE)
    for found, expected in (apply(x, m), apply(a, m)), (apply(m, x), apply(m, a)):
        assert (type(found), found.tolist()) == (np.matrix, expected.tolist())


def test_an_update_by_a_matrix_is_in_place_and_elementwise():
    x, a = xt.asarray(SQUARE), np.array(SQUARE)
    assert operator.imul(x, np.matrix(SQUARE)) is x
    assert x.tolist() == operator.imul(a, np.matrix(SQUARE)).tolist()


class Percent(np.ndarray):
    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        plain = [x.view(np.ndarray) / 100 if isinstance(x, Percent) else x for x in inputs]
        return super().__array_ufunc__(ufunc, method, *plain, **options)


@pytest.mark.parametrize(
    "apply", [operator.mul, operator.sub, operator.matmul, operator.ge, divmod, np.add]
)
def test_a_subclass_with_its_own_ufuncs_computes(apply):
    a, shares = np.array([1.0, 2.0]), np.array([50.0, 25.0]).view(Percent)
    assert np.array_equal(apply(xt.asarray(a), shares), apply(a, shares))
    assert np.array_equal(apply(shares, xt.asarray(a)), apply(shares, a))


def test_a_wrapper_that_forwards_attributes_keeps_its_operators():
    class Metres:
        def __getattr__(self, name):
            return getattr(np.ones(2), name)

        def __rmul__(self, other):
            return "metres"

    assert xt.ones(2) * Metres() == "metres"


def test_a_memory_map_is_a_plain_operand(tmp_path):
    mapped = np.memmap(tmp_path / "data", np.float64, "w+", shape=2)
    assert type(xt.ones(2) + mapped) is type(mapped + xt.ones(2)) is xt.Array


MASKED = np.ma.array([1.0, 2.0], mask=[False, True])


@pytest.mark.parametrize(
    "call",
    [
        lambda: xt.asarray([[1.0, 2.0], MASKED]),
        lambda: xt.asarray([np.ones(2), MASKED], dtype=xt.int32),
        lambda: xt.asarray([np.ones((1, 2)), (MASKED,)]),
        lambda: xt.asarray([xt.ones(2), MASKED]),
        lambda: xt.asarray(deque([1.0, MASKED[1]])),
        lambda: xt.from_dlpack(MASKED),
        lambda: xt.frombuffer(MASKED),
        lambda: xt.ones(2) + list(MASKED),
        lambda: xt.ones((2, 2)).__setitem__(..., [[1.0, 2.0], MASKED]),
    ],
)
def test_a_mask_is_never_dropped(call):
    with pytest.raises(TypeError, match="mask"):
        call()


def test_a_mask_that_hides_nothing_may_go():
    assert xt.asarray([[0, 1], np.ma.array([2, 3])]).tolist() == SQUARE


def test_objects_that_are_numbers_take_a_dtype():
    objects = np.array([[Fraction(1, 2), True]], object)
    assert xt.asarray(objects, dtype=xt.float32).tolist() == [[0.5, 1]]
    with pytest.raises(TypeError, match="only bools and numbers"):
        xt.asarray(np.array([1, "2"], object), dtype=xt.float32)


@pytest.mark.parametrize("key", [..., np.s_[::2], np.s_[:, 0], np.s_[::-1, ::-1], np.s_[1:]])
def test_ravel_shares_memory_when_numpy_does(key):
    for ravel in np.ravel, operator.methodcaller("ravel"):
        a, x = np.arange(6).reshape(3, 2), xt.arange(6).reshape(3, 2)
        ravel(a[key])[0] = ravel(x[key])[0] = 9
        assert x.tolist() == a.tolist()


def test_the_array_interface_describes_the_memory():
    class Reader:
        x = xt.arange(6).reshape(2, 3)[::-1, ::2]
        __array_interface__ = x.__array_interface__

    assert np.asarray(Reader()).tolist() == [[3, 5], [0, 2]]
    for x in variable([1.0]), xt.ones(1, dtype=xt.bfloat16):
        assert not hasattr(x, "__array_interface__")
