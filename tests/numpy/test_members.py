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
