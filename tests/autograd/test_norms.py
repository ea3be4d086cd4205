"""Norms have slope 0 where a zero leaves them without one, as in PyTorch."""

import numpy as np
import pytest

import xtensor as xt
from xtensor.autograd import value_and_grad


@pytest.mark.parametrize("dtype", [xt.float32, xt.complex128])
@pytest.mark.parametrize("order", [2, 3, 1.5, 1, 0.5, -1, np.inf])
def test_the_gradient_at_zeros(order, dtype):
    def total(x):
        return xt.sum(xt.linalg.vector_norm(x, axis=1, ord=order))

    value, gradient = value_and_grad(total)(xt.asarray([[0, 0], [0, -1]], dtype=dtype))
    assert value.item() == (order > 0)
    assert gradient.tolist() == [[0, 0], [0, -(order > 0)]]
