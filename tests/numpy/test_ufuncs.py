"""What the table of cases cannot say of ufuncs: dtypes, errors, outputs and long inputs."""

import pickle
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import xtensor as xt
import xtensor.numpy as xnp

NAMES = sorted(name for name in np.__all__ if isinstance(getattr(np, name), np.ufunc))
ELEMENTWISE = [n for n in NAMES if getattr(np, n).__name__ == n and not getattr(np, n).signature]
COMPOSED = ["divmod", "fmax", "fmin", "frexp", "heaviside", "logaddexp2", "modf", "sign", "spacing"]
SPECIAL = np.array([0.0, -0.0, 1, -2.5, 7, 1e-310, 1e308, np.inf, -np.inf, np.nan])


def host(x):
    return x.to_numpy() if isinstance(x, xt.Array) else x


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


def test_each_ufunc_stands_for_numpys():
    for name in NAMES:
        ours, theirs = getattr(xnp, name), getattr(np, name)
        assert type(ours) is xnp.ufunc
        assert isinstance(theirs, xnp.ufunc)
        assert ours is getattr(xnp, theirs.__name__) is pickle.loads(pickle.dumps(ours))
        assert {ours: name}[theirs] == name
        assert repr(ours) == repr(theirs)
        for member in "nin", "nout", "nargs", "identity", "types", "ntypes", "signature":
            assert getattr(ours, member) == getattr(theirs, member)
    assert not isinstance(xnp.clip, xnp.ufunc)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", ELEMENTWISE)
def test_dtypes_and_refusals_are_numpys(name):
    ours, theirs = getattr(xnp, name), getattr(np, name)
    arrays = [np.array([1, 3], code) for code in "?bLefD"]
    for values in product(arrays, *[[*arrays, 2, 0.5]] * (theirs.nin - 1)):
        given = [xt.asarray(x) if isinstance(x, np.ndarray) else x for x in values]
        try:
            expected = theirs(*values)
        except TypeError:
            with pytest.raises(TypeError):
                ours(*given)
            continue
        for found, wanted in zip(as_tuple(ours(*given)), as_tuple(expected), strict=True):
            assert found.dtype == wanted.dtype
            assert_allclose(host(found), wanted, rtol=2e-3, atol=1e-7)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", COMPOSED)
def test_special_values(name):
    values = (SPECIAL, SPECIAL[:, None])[: getattr(np, name).nin]
    found, expected = getattr(xnp, name)(*map(xt.asarray, values)), getattr(np, name)(*values)
    for ours, theirs in zip(as_tuple(found), as_tuple(expected), strict=True):
        assert_allclose(host(ours), theirs, rtol=1e-14, atol=1e-320)


def test_an_infinite_part_decides_the_sign():
    z = np.array([complex(0, np.inf), complex(-np.inf, np.nan), complex(np.inf, np.inf), 3 + 4j])
    assert_allclose(host(xnp.sign(xt.asarray(z))), [1j, -1, np.nan, 0.6 + 0.8j])


def test_ldexp_saturates():
    x, exponents = np.float16([1, 1, 2**-24, 2**15]), np.array([2**40, -(2**40), 39, -39])
    assert xnp.ldexp(xt.asarray(x), exponents).tolist() == [np.inf, 0, 2**15, 2**-24]


def test_numbers_alone_give_numpys_scalars():
    assert type(xnp.add(1, 2.0)) is np.float64
    assert type(xnp.add(1, 2, dtype=np.uint8)) is np.uint8


def test_outputs_are_returned_themselves():
    for out, x in (xt.zeros(2), xt.asarray([1.5, 2.5])), (np.zeros(2), np.array([1.5, 2.5])):
        assert xnp.add(x, x, out) is xnp.add(x, 1, out=(out,)) is out
        assert out.tolist() == [2.5, 3.5]
        assert xnp.add.accumulate(x, out=out) is xnp.matmul([[1, 0], [0, 1]], x, out=out) is out
        assert out.tolist() == [1.5, 2.5]


def test_two_outputs_may_overwrite_the_inputs():
    a, b = xt.asarray([7, 9]), xt.asarray([2, 5])
    assert xnp.divmod(a, b, out=(a, b))[1] is b
    assert (a.tolist(), b.tolist()) == ([3, 1], [1, 4])


def test_nothing_is_written_if_an_output_is_refused():
    first = xt.zeros(2)
    with pytest.raises(ValueError, match="broadcast"):
        xnp.modf(xt.full(2, 1.5), first, xt.zeros(1))
    with pytest.raises(TypeError, match="Cannot cast"):
        xnp.modf(xt.full(2, 1.5), first, xt.zeros(2, dtype=xt.int64))
    assert first.tolist() == [0, 0]


def test_what_where_leaves_out_is_zero_and_has_no_gradient():
    def masked_log(x):
        return xnp.log(x, where=x > 0, out=None)

    x = xt.asarray([-1.0, 0.0, 1.0])
    assert masked_log(x).tolist() == [0, 0, 0]
    assert xt.autograd.grad(lambda x: xt.sum(masked_log(x)))(x).tolist() == [0, 0, 1]


@pytest.mark.parametrize("order", "CFAK")
def test_order(order):
    assert xnp.negative(xt.ones((3, 2)).T, order=order).is_contiguous == (order == "C")


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (TypeError, lambda m, x: m.add(x)),
        (TypeError, lambda m, x: m.add(x, x, x, out=x)),
        (TypeError, lambda m, x: m.add(x, x, axis=0)),
        (TypeError, lambda m, x: m.add(x, x, dtype=int)),
        (TypeError, lambda m, x: m.add(x, x, where=x, out=None)),
        (TypeError, lambda m, x: m.add(m.astype(x, "f"), 1.0, casting="equiv")),
        (TypeError, lambda m, x: m.add.accumulate(x[0, 0, ...])),
        (TypeError, lambda m, x: m.matmul(x, x.T, keepdims=True)),
        (ValueError, lambda m, x: m.matmul(x, x)),
        (ValueError, lambda m, x: m.matvec(x[0], x[0])),
        (ValueError, lambda m, x: m.sin.reduce(x)),
        (ValueError, lambda m, x: m.subtract.reduce(x, None)),
        (ValueError, lambda m, x: m.fmax.reduce(x[:0])),
        (ValueError, lambda m, x: m.maximum.reduce(x, where=x > 0)),
        (ValueError, lambda m, x: m.add.accumulate(x, None)),
        (ValueError, lambda m, x: m.add.at(x, [0])),
        (ValueError, lambda m, x: m.add.at(x, [0], x[None, :1])),
        (IndexError, lambda m, x: m.add.at(x, [0, 2], 1)),
        (IndexError, lambda m, x: m.add.reduceat(x, [0, -1])),
    ],
)
def test_errors_have_numpys_types(error, call):
    for module in np, xnp:
        x = module.ones((2, 3))
        with pytest.raises(error):
            call(module, x)
        assert x.tolist() == [[1] * 3] * 2


def test_at_refuses_a_read_only_array():
    with pytest.raises(ValueError, match="read-only"):
        xnp.add.at(xt.broadcast_to(xt.zeros(1), (3,)), [0], 1)


def test_what_must_go_in_sequence_runs_in_numpy():
    x = xt.asarray([8, 2, 2], device="cpu")
    assert xnp.divide.accumulate(x).tolist() == [8, 4, 2]
    xnp.add.at(x, [0, 0], 0.75)  # each sum is cut to an integer
    xnp.negative.at(x, [1, 2, 2])
    assert x.tolist() == [8, -2, 2]


@pytest.mark.parametrize("name", ["add", "minimum", "bitwise_xor"])
@pytest.mark.parametrize("count", [2, 40, 3000, 20_000])
@pytest.mark.parametrize("is_sorted", [True, False])
def test_reduceat_with_ranges_of_any_length(name, count, is_sorted):
    draws = np.random.default_rng(count)
    x = draws.integers(-1000, 1000, 50_003)
    starts = np.unique(draws.integers(0, x.size, count))
    if not is_sorted:
        starts = np.r_[starts, x.size - 1, x.size - 3, starts[0], starts[0], x.size - 2]
    found = getattr(xnp, name).reduceat(xt.asarray(x), xt.asarray(starts))
    assert_array_equal(host(found), getattr(np, name).reduceat(x, starts), strict=True)


def test_reduceat_adds_float32_in_double_precision():
    x = xt.asarray(np.tile(np.float32([2**24, 1, 1, -(2**24)]), 3))
    assert xnp.add.reduceat(x, [0, 4, 8]).tolist() == [2, 2, 2]


@pytest.mark.parametrize("name", ["add", "maximum", "bitwise_or"])
def test_at_with_few_places_in_a_large_array(name):
    draws = np.random.default_rng(0)
    x, values = draws.integers(0, 99, (2, 300, 200)), draws.integers(0, 99, (2, 4, 3))
    key = slice(None), np.array([[5], [-295], [7], [5]]), [0, 199, -1]
    ours = xt.asarray(x, copy=True)
    getattr(xnp, name).at(ours, key, xt.asarray(values))
    getattr(np, name).at(x, key, values)
    assert_array_equal(host(ours), x)
