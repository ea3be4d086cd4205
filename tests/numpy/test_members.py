"""The Array's methods that forward to a function, against NumPy's."""

import numpy as np
import pytest
from arrays import assert_matches, make

import xtensor as xt


@pytest.mark.parametrize(
    "method",
    [
        "astype('int8')",
        "reshape(4, -1)",
        "reshape((2, 12))",
        "reshape(-1)",
        "transpose()",
        "transpose(1, 0, 3, 2)",
        "transpose([3, 2, 0, 1])",
        "squeeze()",
        "squeeze(1)",
        "flatten()",
        "sum()",
        "sum(0, 'complex64')",
        "mean((0, 2), keepdims=True)",
        "min(axis=-1)",
        "max()",
        "any(0)",
        "all(keepdims=True)",
        "real",
        "imag",
    ],
)
def test_methods_take_numpys_arguments(method):
    values = np.arange(24.0).reshape(2, 1, 3, 4)
    assert_matches(eval(f"x.{method}", {"x": make(values, "transposed")}), eval(f"values.{method}"))


def test_real_and_imag_can_be_set():
    x = make([1 + 2j])
    x.real += 2
    x.imag = -1
    assert x.tolist() == [3 - 1j]


def test_a_real_array_has_no_imag_to_set():
    x = xt.ones((2, 3))
    with pytest.raises(TypeError, match="no imaginary part"):
        x.imag = 1


def test_an_integer_scalar_selects_a_view_as_an_integer_does():
    x = xt.zeros((2, 2))
    x[xt.argmax(xt.asarray([0, 1]))][0] = 1
    x[xt.asarray(0)][0] = 2  # a 0-d array selects a copy
    assert x.tolist() == [[0, 0], [1, 0]]


def test_a_copy_in_another_order_keeps_its_gradient():
    slope = xt.autograd.grad(lambda x: (x.copy("F") * x.astype("f8", order="F")).sum())
    assert slope(xt.ones((2, 3))).tolist() == [[2] * 3] * 2


def test_a_tracked_array_keeps_its_layout_and_its_memory():
    x = xt.ones(4)
    x.requires_grad = True
    with pytest.raises(ValueError, match="use reshape"):
        x.shape = 2, 2
    assert x.shape == (4,) and not hasattr(x, "data") and not hasattr(x, "ctypes")


def test_the_shape_can_be_set_while_work_is_pending():
    with xt.fuse():
        x = xt.ones(50_000) + 1
        y = x * 2
        x.shape = 2, -1
        x[1] = 0
    assert (x.sum(1).tolist(), y.shape, y.min()) == ([50_000, 0], (50_000,), 4)


def test_resizing_refuses_to_leave_a_view_behind():
    x = xt.ones(2)
    view = x[1:]
    with pytest.raises(ValueError, match="referenced"):
        x.resize(3)
    del view
    x.resize(3)
    assert x.tolist() == [1, 1, 0]


def test_a_subclass_may_have_attributes_of_those_names():
    class Labelled(xt.Array):
        pass

    x = Labelled([1.0])
    x.data = x.base = "mine"
    assert (x.data, x.base) == ("mine", "mine")


def test_dropping_imaginary_parts_is_refused_outside_a_program_for_numpy():
    z = xt.asarray([1j])
    with pytest.raises(TypeError, match="imaginary"):
        z.astype(float)
    with pytest.raises(TypeError, match="imaginary"):
        xt.zeros(1)[:] = z
