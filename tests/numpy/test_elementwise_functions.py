"""Views, errors and conventions of the elementwise functions that are no ufuncs."""

import numpy as np
import pytest

import xtensor as xt
import xtensor.numpy as xnp


def test_real_and_imag_are_views():
    z = xt.asarray([1 + 2j])
    xnp.real(z)[0], xnp.imag(z)[0] = 3, 4
    assert z.tolist() == [3 + 4j]


def test_the_imaginary_part_of_a_real_array_is_read_only():
    with pytest.raises(ValueError, match="read-only"):
        xnp.imag(xt.ones(1))[0] = 1


def test_nan_to_num_in_place_returns_its_argument():
    x = xt.asarray([np.nan, 1.0])
    assert xnp.nan_to_num(x, copy=False, nan=5) is x
    assert x.tolist() == [5, 1]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("decimals", [-1, 1, 2, 3])
def test_round_gives_numpys_very_numbers(dtype, decimals):
    x = (np.arange(-2000, 2000) * 0.005).astype(dtype)
    assert xnp.round(xt.asarray(x), decimals).tolist() == np.round(x, decimals).tolist()


def test_clip_gives_the_whole_gradient_at_a_lone_bound():
    slope = xt.autograd.grad(lambda x: xt.sum(xnp.clip(x, 0, None)))
    assert slope(xt.asarray([-1.0, 0.0, 1.0])).tolist() == [0, 1, 1]


def test_where_stores_an_integer_out_of_range_as_numpy_does():
    def outcome(module):
        try:
            return module.where([True, False], -1, module.zeros(2, np.uint8)).tolist()
        except OverflowError:
            return None

    assert outcome(xnp) == outcome(np)


def test_piecewise_calls_no_function_on_nothing():
    x = xt.asarray([1.0, 2.0])
    assert xnp.piecewise(x, [x < 0], [pytest.fail, lambda x: -x]).tolist() == [-1, -2]


def test_a_tolerance_that_is_not_finite_warns():
    with pytest.warns(RuntimeWarning, match="not valid"):
        xnp.isclose(xt.ones(2), 1, atol=np.inf)


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (TypeError, lambda m, x: m.clip(x, 0)),
        (ValueError, lambda m, x: m.clip(x, 0, 1, max=2)),
        (TypeError, lambda m, x: m.clip(x, 0, 0.5, out=x)),
        (TypeError, lambda m, x: m.round(x, 1.5)),
        (TypeError, lambda m, x: m.isposinf(x * 1j)),
        (ValueError, lambda m, x: m.where(x, x)),
        (TypeError, lambda m, x: m.select([x], [x])),
        (ValueError, lambda m, x: m.select([x > 0], [x, x])),
        (ValueError, lambda m, x: m.piecewise(x, [x > 0], [1, 2, 3])),
        (ValueError, lambda m, x: m.choose(x, [x, x])),
        (TypeError, lambda m, x: m.choose(x * 0.0, [x, x])),
    ],
)
def test_errors_have_numpys_types(error, call):
    for module in np, xnp:
        with pytest.raises(error):
            call(module, module.arange(3))
