"""The kernels of the activations, against their composite forms in float64."""

import math
from functools import partial

import numpy as np
import pytest
from fused_cases import without_kernels

import xtensor as xt
from xtensor.autograd import check_grads, grad, variable, vmap
from xtensor.nn import functional as F

FUNCTIONS = {
    "mish": F.mish,
    "leaky_relu": partial(F.leaky_relu, negative_slope=-0.3),
    "elu": partial(F.elu, alpha=0.7),
    "selu": F.selu,
    "celu": partial(F.celu, alpha=2),
    "softplus": F.softplus,
    "falling softplus": partial(F.softplus, beta=-2, threshold=5),
    "hardtanh": partial(F.hardtanh, min_val=-3, max_val=0.5),
    "relu6": F.relu6,
    "hardsigmoid": F.hardsigmoid,
    "hardswish": F.hardswish,
    "softsign": F.softsign,
}
each_function = pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)


def values_and_slopes(function, points, dtype):
    x = variable(xt.asarray(points, dtype=dtype))
    y = function(x)
    y.backward(xt.ones(x.shape, dtype=dtype))
    return np.array(y.tolist()), np.array(x.grad.tolist())


def check_from_end_to_end(function, dtype):
    sizes = np.r_[np.arange(0, 40, 1 / 32), 2.0 ** np.arange(-60, 127, 3), math.inf, math.nan]
    points, info = np.r_[sizes, -sizes], xt.finfo(dtype)
    values, slopes = values_and_slopes(function, points, dtype)
    wanted = without_kernels()(values_and_slopes)(function, points, "float64")
    bound, tiny = 8 * float(info.eps), 1e3 * float(info.smallest_normal)
    np.testing.assert_allclose(values, wanted[0], rtol=bound, atol=tiny)
    # Slopes cancel where they change sign, but far from there even small ones are accurate.
    np.testing.assert_allclose(slopes, wanted[1], rtol=bound, atol=bound)
    np.testing.assert_allclose(slopes[points < -4], wanted[1][points < -4], 2 * bound, tiny)


@each_function
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_values_and_slopes_from_end_to_end(function, dtype):
    check_from_end_to_end(function, dtype)


@pytest.mark.usefixtures("on_the_cpu")  # a GPU rounds the argument of its erfc
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_gelu_is_accurate_far_into_its_tail(dtype):
    check_from_end_to_end(F.gelu, dtype)


@each_function
def test_transforms(function):
    x = xt.asarray([[-3.5, -1.2, 0.3], [0.9, 2.5, 7.0]])
    check_grads(function, [x], 2)
    slopes = grad(lambda x: function(x).sum())
    assert vmap(slopes)(x).tolist() == slopes(x).tolist()


@each_function
def test_a_nan_that_is_left_out_has_no_gradient(function):
    assert grad(lambda x: function(x)[1])(xt.asarray([math.nan, 1.0]))[0] == 0


@pytest.mark.parametrize("function", [F.relu6, F.hardsigmoid, F.hardswish])
def test_a_flat_part_hides_an_infinite_slope_before_it(function):
    assert grad(lambda x: function(xt.log(x)).sum())(xt.asarray([0.0, 2.0]))[0] == 0


@pytest.mark.parametrize("function", [F.leaky_relu, F.elu, F.mish, F.relu6, F.hardswish])
def test_in_place_keeps_the_gradient(function):
    points = [-4.0, -1.0, 2.0, 7.0]
    got = values_and_slopes(lambda x: function(x * 1, inplace=True), points, "float64")
    np.testing.assert_array_equal(got, values_and_slopes(function, points, "float64"))


@pytest.mark.parametrize("shape", [(), (5,), (700, 37), (9, 5, 3), (2, 3, 70, 90), (3, 1, 4)])
def test_prelu_gives_each_channel_its_slope(shape):
    rng = np.random.default_rng(0)
    x = rng.standard_normal(shape)
    for count in 1, *shape[1:2]:
        slopes = rng.standard_normal(count)
        want = np.where(
            x > 0, x, x * (slopes.reshape(-1, *[1] * (x.ndim - 2)) if shape else slopes[0])
        )
        np.testing.assert_array_equal(F.prelu(xt.asarray(x), xt.asarray(slopes)).tolist(), want)
