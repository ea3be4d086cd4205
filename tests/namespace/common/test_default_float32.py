"""Under the default float32, only an array of doubles gives a result in double precision."""

from operator import attrgetter

import numpy as np
import pytest
from arrays import quiet, read
from calls import CALLS, matrix
from numpy_cases import all_cases

import xtensor as xt
import xtensor.numpy as xnp
from xtensor.autograd import checkpoint, grad, jvp, vmap

DOUBLES = (np.float64, np.complex128)


def single():
    return xt.defaults(dtype=xt.float32)


def names(size):
    i = np.arange(1, size + 1)
    values = {"i": i, "u": i.astype("uint64"), "mask": i % 3 > 0, "x": (i / 7).astype("float32")}
    return values | {"h": values["x"].astype("float16"), "d": i / 7}


EXPRESSIONS = {
    "float32": """i / 4; x * i; x / mask.sum(); 1.0 - mask; xp.where(mask, 0., -1e9); i * 0.5;
        i / i; mask / mask.sum(); xp.sqrt(i); 10000 ** (i / 8); xp.where(mask, x, i); u + i;
        i.mean(); mask.mean(); i.std(); xp.var(i); x / np.sqrt(64); np.sqrt(64) * x;
        x * np.int64(3);
        x.clip(max=np.log(2)); i.clip(0.5, np.sqrt(5)); xp.full(2, np.log(2)) * x[0];
        xp.clip(i, 0.5, 2);
        i * np.float64(0.5); x @ i; x.dot(i); xp.concat((x, i)); xp.stack((i, x));
        i[0] / i[-1]; i[0] * 0.5; i[0] * np.float64(2); xp.einsum("i,i", x, i); xp.maximum(x, i);
        x * np.arange(len(x)); xp.linalg.vector_norm(i); i // 2.5; h * x""",
    "float16": "h * i; h / mask.sum(); h * np.float64(2); h * np.float32(2)",
    "float64": "d * i; x * d; d[0] * 2.0; x * d[0]; i[0] * d[0]; xp.concat((x, d)); d @ x",
    "complex64": "i * 1j; x * np.complex128(1j); xp.fft.fft(i); (x + 0j) * i",
    "int64": "i * 2; i // 2; mask + 1; i.sum()",
}
ROWS = [(code.strip(), dtype) for dtype, text in EXPRESSIONS.items() for code in text.split(";")]


@pytest.mark.parametrize(("code", "dtype"), ROWS)
@pytest.mark.parametrize("size", [3, 5000])
def test_expressions(code, dtype, size):
    given = names(size)
    in_double = {k: x.astype("float64") if x.dtype.kind == "f" else x for k, x in given.items()}
    with quiet():
        expected = np.asarray(eval(code, {"xp": np, "np": np, **in_double})).astype(dtype)
    with single():
        found = eval(code, {"xp": xt, "np": np} | {k: xt.asarray(x) for k, x in given.items()})
    assert found.dtype == dtype
    tolerance = 1e-3 if dtype == "float16" else 2e-5
    scale = abs(expected).max() if "fft" in code else 0
    np.testing.assert_allclose(read(found), expected, rtol=tolerance, atol=tolerance * scale)


def test_only_the_result_is_rounded():
    with single():
        i, x = xt.asarray([2**24 + 1]), xt.asarray([2.0**24])
        assert (i - x).tolist() == (i % 2.0).tolist() == (i - 2.0**24).tolist() == [1]
        assert xt.sin(i).tolist() == [np.float32(np.sin(2**24 + 1))]
        assert xt.std(xt.asarray([2**40, 2**40 + 2])) == 1
        assert (xt.asarray([2.0**100]) * np.float64(2.0**-200)).tolist() == [2.0**-100]


def test_comparisons_stay_exact():
    with single():
        i, x = xt.asarray([2**24 + 1]), xt.asarray([2.0**24])
        assert (i > x).tolist() == (i != 2.0**24).tolist() == [True]
        assert xt.isin(i, x).tolist() == xt.isin(i, 2.0**24).tolist() == [False]
        assert xt.searchsorted(x, i).tolist() == [1]
        assert not xt.allclose(i, x, rtol=0)
        assert not xt.can_cast(xt.int64, xt.float32)
        assert xt.result_type(xt.int64, xt.float32) == xt.float32
        assert xt.linspace(0, 10**15 + 2, 4, dtype=xt.int64)[1] == (10**15 + 2) // 3


def leaves(value):
    if isinstance(value, list | tuple):
        return [leaf for item in value for leaf in leaves(item)]
    return [read(value) if isinstance(value, xt.Array) else np.asarray(value)]


def both_ways(call):
    """Pairs of results under the defaults float32 and float64; none if the call is refused."""
    try:
        wide = leaves(call())
    except (TypeError, ValueError):
        return []
    with single():
        return list(zip(leaves(call()), wide, strict=True))


def assert_rounded(found, wide):
    if found.dtype == wide.dtype and found.dtype.kind not in "fc":
        np.testing.assert_array_equal(found, wide)
    else:
        tolerance = 1e-12 if found.dtype in DOUBLES else 4e-6
        scale = np.abs(wide[np.isfinite(wide)]).max(initial=1)
        np.testing.assert_allclose(found, wide, rtol=tolerance, atol=tolerance * scale)


@pytest.mark.parametrize("name", CALLS)
def test_no_function_gives_doubles_from_narrower_arrays(name):
    pairs = [
        pair
        for x in (xt.astype(matrix() * 2, xt.int64), xt.astype(matrix(), xt.float32))
        for pair in both_ways(lambda x=x: CALLS[name](x))
    ]
    assert pairs
    for found, wide in pairs:
        assert found.dtype not in DOUBLES
        if name not in ("normal", "uniform", "svd", "eig"):  # other streams, and free signs
            assert_rounded(found, wide)


def as_arrays(value):
    if type(value) in (list, tuple):
        return type(value)(map(as_arrays, value))
    return xt.asarray(value, copy=True) if type(value) is np.ndarray else value


def test_numpys_functions_lose_no_more_than_the_rounding_of_their_results():
    faults = []
    for case in all_cases():
        function = attrgetter(case.name)(xnp)

        def call(case=case, function=function):
            options = {key: as_arrays(x) for key, x in case.options.items()}
            result = function(*as_arrays(case.args), **options)
            return result if case.view is None else case.view(result)

        for found, wide in both_ways(call) if callable(function) else ():
            try:
                if found.dtype.kind in "biufc":
                    assert_rounded(found, wide)
            except AssertionError:
                faults.append((case.name, found.dtype, wide.dtype))
    assert faults == []


def test_bins_quantiles_and_padding_of_large_integers_stay_exact():
    values = np.arange(10**9, 10**9 + 3000, 3)
    with single():
        x = xt.asarray(values)
        assert xnp.histogram(x, 7)[0].tolist() == np.histogram(values, 7)[0].tolist()
        assert xnp.percentile(x, xt.asarray(33), method="lower") == values[329]
        assert xnp.pad(x[:3], 1, "mean")[0] == values[1]


@pytest.mark.parametrize(
    "draw",
    [
        lambda g: g.poisson(xt.asarray([3, 10**9]), (50, 2)),
        lambda g: g.binomial(xt.asarray([5, 10**9 + 1]), 0.3, (50, 2)),
        lambda g: g.gamma(xt.asarray([1, 7]), size=(50, 2), dtype=xt.float64),
        lambda g: g.normal(0.1, xt.asarray([1, 7]), size=(50, 2), dtype=xt.float64),
        lambda g: g.poisson(1e9 + 1, 50),
        lambda g: g.beta(0.3, 0.7, 50, dtype=xt.float64),
        lambda g: g.choice(3, 50, p=[0.1, 0.2, 0.7]),
    ],
)
def test_draws_of_one_dtype_do_not_depend_on_the_default(draw):
    expected = draw(xt.random.Generator(0)).tolist()
    with single():
        assert draw(xt.random.Generator(0)).tolist() == expected


def test_transforms_stay_in_single_precision():
    def f(x):
        return xt.sum(xt.exp(x * xt.arange(3)) / xt.sum(x > 0))

    with single():
        x = xt.asarray([0.5, 0.25, 0.125])
        found = [grad(f)(x), grad(checkpoint(f))(x), vmap(grad(f))(x[None])[0]]
        assert jvp(f, (x,), (x,))[1].dtype == xt.float32
    for slope in found:
        assert slope.dtype == xt.float32
        np.testing.assert_allclose(read(slope), np.arange(3) * np.exp([0, 0.25, 0.25]) / 3, 1e-6)
