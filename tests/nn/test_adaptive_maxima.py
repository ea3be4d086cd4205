"""The kernel for uneven windows, against a search of each window."""

import math

import numpy as np
import pytest

import xtensor as xt
from xtensor.autograd import variable
from xtensor.nn import functional as F


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("size", "grid"), [((9, 37), (4, 5)), ((3, 2), (5, 3)), ((5, 17), (1, 2))])
def test_the_first_nan_or_else_the_first_maximum_wins(size, grid, dtype):
    rng = np.random.default_rng(0)
    images = rng.choice([-math.inf, 0, 1, math.nan], (4, *size), p=[0.5, 0.3, 0.18, 0.02])
    images[0] = -math.inf
    want, counts = np.empty((4, *grid)), np.zeros(images.shape)
    for image, *place in np.ndindex(want.shape):
        spans = zip(place, size, grid, strict=True)
        window = image, *[slice(p * n // m, -(-(p + 1) * n // m)) for p, n, m in spans]
        want[(image, *place)] = images[window].max()
        counts[window].flat[images[window].argmax()] += 1
    x = variable(xt.asarray(images, dtype=dtype))
    y = F.adaptive_max_pool2d(x, grid)
    y.backward(xt.ones(y.shape, dtype=dtype))
    np.testing.assert_array_equal(y.tolist(), want)
    np.testing.assert_array_equal(x.grad.tolist(), counts)
