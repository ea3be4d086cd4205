"""Under the default float32, only an array of doubles gives a result in double precision."""

import inspect
from functools import partial
from operator import attrgetter

import numpy as np
import pytest
from arrays import quiet, read
from calls import CALLS, WITHOUT_DATA, matrix
from numpy_cases import all_cases

import xtensor as xt
import xtensor.numpy as xnp
from xtensor import fft, linalg, special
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
    except (TypeError, ValueError, IndexError):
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


def faults_of(call, *, is_double):
    """How a call breaks the rule. With doubles among its operands, the default plays no part."""
    with quiet():
        pairs = both_ways(call)
    for found, wide in pairs:
        try:
            if found.dtype.kind not in "biufc":
                continue
            if is_double:
                assert found.dtype == wide.dtype
                assert_rounded(found, wide)
            else:
                assert found.dtype not in DOUBLES, found.dtype
                with quiet():
                    assert_rounded(found, wide.astype(found.dtype))
        except AssertionError as error:
            yield " ".join(str(error).split())[:200]


def functions_of_vectors():
    """Each with the number of its required arguments, and whether it takes `out`."""
    for module in (xt, linalg, fft, special):
        for name, function in inspect.getmembers(module, inspect.isfunction):
            if name in module.__all__ and name not in WITHOUT_DATA | {"asarray", "copyto"}:
                parameters = inspect.signature(function).parameters
                count = sum(
                    p.default is p.empty and p.kind != p.VAR_POSITIONAL for p in parameters.values()
                )
                yield name, function, count, "out" in parameters


def operands_by_name(size=3):
    i = np.arange(1, size + 1)
    arrays = {"i": i, "I": i + 2**25, "x": (i / 7).astype("float32"), "d": i / 7, "m": i % 3 > 0}
    arrays |= {"h": arrays["x"].astype("float16"), "j": i.astype("int16")}
    others = {"L": (i / 10).tolist(), "K": (i / 8).tolist(), "s": np.float64(0.375), "f": 0.3}
    return {name: xt.asarray(x) for name, x in arrays.items()} | others


# The operands of these do not promote with each other, or the dtype decides the step.
UNMIXED = {"astype", "broadcast_arrays", "full", "meshgrid", "nextafter", "quantile"}
# They take integers as counts.
COUNTING = {"bincount", "repeat", "tile"}
MIXTURES = {1: "i I m", 2: "dL Ld df xs sx xI Ix Is II iK xL", 3: "ddL Ldd dLL xss xxI Iss"}


# The precision is chosen on the host, and the simulator would compile a kernel for each call.
on_cpu = xt.defaults(device="cpu")


def into_doubles(function, args, size, dtype="float64"):
    return function(*args, out=xt.zeros(size, dtype=dtype))


@on_cpu
def test_functions_follow_the_rule_for_any_mixture_of_operands():
    given, faults = operands_by_name(), []
    for name, function, count, takes_out in functions_of_vectors():
        for letters in MIXTURES.get(count, "").split() if name not in UNMIXED | COUNTING else ():
            args = [given[letter] for letter in letters]
            found = list(faults_of(partial(function, *args), is_double="d" in letters))
            if takes_out:
                dtype = "complex128" if name == "polar" else "float64"
                found += faults_of(partial(into_doubles, function, args, 3, dtype), is_double=True)
            faults += [(name, letters, fault) for fault in found]
    assert not faults, "\n".join(map(str, faults))


def test_a_list_is_not_rounded_on_its_way_to_a_dtype():
    for name, function, count, _ in functions_of_vectors():
        if count == 1 and "dtype" in inspect.signature(function).parameters:
            for values in [0.1, 0.2], [[0.1, 0.2]]:
                call = partial(function, values, dtype=xt.float64)
                assert not list(faults_of(call, is_double=True)), name


@pytest.mark.parametrize("size", [3, 5000])
@on_cpu
def test_ufuncs_follow_the_rule_at_any_size(size):
    given, faults = operands_by_name(size), []
    for theirs in {x for x in vars(np).values() if isinstance(x, np.ufunc)} - {np.nextafter}:
        ufunc = getattr(xnp, theirs.__name__)
        for letters in {1: "I", 2: "xI xs Is dL"}[ufunc.nin].split():
            args = [given[letter] for letter in letters]
            calls = [(partial(ufunc, *args), "d" in letters)]
            if ufunc.signature is None and ufunc.nout == 1:
                calls += [
                    (partial(ufunc, *args, where=given["m"], out=None), "d" in letters),
                    (partial(into_doubles, ufunc, args, size), True),
                ]
            for call, is_double in calls:
                faults += [(ufunc, letters, x) for x in faults_of(call, is_double=is_double)]
    assert not faults, "\n".join(map(str, faults))


DOUBLE_RESULTS = """i.std(dtype="float64"); i.var(0, "float64"); xnp.nanvar(i, dtype=float);
    xnp.var(d, where=m, ddof=.1); xnp.mean(i, out=xt.zeros((), dtype=float)); d * L; d / 1.43 == L;
    xt.asarray(L, dtype=float) == L; xt.asarray(L, dtype=float).searchsorted(L); d @ L; L @ d;
    d.copy().__iadd__(L); xt.where(m, d, L); xt.concat([d, L]); xt.stack([L, d]);
    xt.hstack([d, f]); xt.vstack([L, d]); xt.concat([f, d], axis=None); xt.diff(d, prepend=f);
    xt.linalg.solve(xt.eye(3, dtype=float), L[:3]); xt.linalg.solve([[f]], d[:1]); xt.clip(L, d);
    xt.einsum("i,i", L, d); xt.einsum("i,", d, f); xt.cov(d, L); special.logsumexp(L, b=d);
    grad(lambda y: (y * L).sum())(d); xnp.dot(d, L); xnp.einsum("i,i", i, x, dtype=float);
    xt.index_add(d, i - 1, L); xt.asarray([d, L]);
    xnp.sin([f]); xnp.linspace(0, 1, 7); xnp.zeros(m.sum());
    xnp.asarray(L); xt.addmm(d[:1], [[f]], [[f]]); xt.astype(L, float);
    jvp(lambda y: xt.divide(i, 3, out=y * 1), (d,), (d,))"""
SINGLE_RESULTS = """xnp.var(I, where=m); xnp.nanvar(I); xt.cov(x, I); xt.corrcoef(x, I);
    xnp.union1d(I, x); x.clip(s, np.sqrt(2)); i.dot(f); xt.stack([x[0], s]); xt.hstack([x, s]);
    xt.concat([x, s], axis=None); xt.diff(I, prepend=2.**25); xt.diff(x, prepend=s);
    xt.einsum("i,", x, s); special.logsumexp(x, b=s); xnp.gradient(I); xnp.append(x, f);
    xnp.append(i, f); xnp.outer(x, f); xnp.vander(x[:3]); xnp.cov(x); xnp.interp(x, x, x);
    xnp.histogram(I, density=True); xnp.percentile(I, [30, 50]);
    xnp.linalg.slogdet(xnp.diag(i[:3]));
    xnp.where(m, f, 1); xnp.take(L, i - 1);
    xnp.linspace(0, i[-1], 7); xnp.concatenate([x, I]); np.fmax(x, I)"""


@pytest.mark.parametrize("size", [3, 5000])
@pytest.mark.parametrize(
    ("codes", "is_double"),
    [(DOUBLE_RESULTS, True), (SINGLE_RESULTS, False)],
    ids=["double", "single"],
)
def test_calls_with_options_and_lists(codes, is_double, size):
    given = operands_by_name(size) | globals()
    for code in map(str.strip, codes.split(";")):
        eval(code, given)  # `both_ways` passes over a refusal
        assert not list(faults_of(partial(eval, code, given), is_double=is_double)), code


@pytest.mark.parametrize("size", [3, 5000])
def test_integers_do_not_widen_half_precision_in_numpys_functions(size):
    h, j = (operands_by_name(size)[name] for name in "hj")
    with single():
        results = xnp.fmax(h, j), xnp.concatenate([h, j], dtype=None), xnp.append(h, 0.5)
        assert xnp.result_type(h, j) == xnp.result_type(h, np.float64(1)) == xt.float16
    assert {y.dtype for y in results} == {xt.float16}


def test_numpys_result_type_is_that_of_an_op():
    i, x = xt.arange(3), xt.ones(3, dtype=xt.float32)
    with single():
        assert xnp.result_type(i, x) == xnp.result_type(i, 0.5) == xt.float32
        assert xnp.result_type(i, float) == xnp.result_type(0.5) == xt.float64
        assert xnp.dot(x, i, out=xt.zeros(())) == xnp.einsum("i,i", x, i, out=xt.zeros(())) == 3


def test_calls_that_are_left_to_numpy_are_rounded_too():
    i = xt.arange(1, 4, device="cpu")
    with single():
        assert xnp.divide.reduce(i).dtype == xt.float32
        with xnp.errstate(all="raise"):
            assert (i / 3).dtype == xnp.sqrt(i).dtype == xt.float32


def test_a_selection_under_fuse_keeps_the_default_of_its_call():
    i = xt.arange(1, 2**17)
    with xt.fuse():
        with single():
            narrow = i[i > 5] / 7 + 1
        wide = i[i > 5] / 7
        with single():
            assert wide.tolist() == (np.arange(6, 2**17) / 7).tolist()
        assert narrow.tolist() == (np.arange(6, 2**17, dtype="float32") / 7 + 1).tolist()


def as_arrays(value, change):
    if type(value) in (list, tuple):
        return type(value)(as_arrays(item, change) for item in value)
    return xt.asarray(change(value), copy=True) if type(value) is np.ndarray else value


def narrower(x):
    return x.astype({"float64": "float32", "complex128": "complex64"}.get(x.dtype.name, x.dtype))


def whole(x):
    return (x * 9).astype("int64") + 2**25 if x.dtype == "float64" else narrower(x)


def makes_or_moves(function):
    modules = "applying conversion creation grids inspection positions shapes"
    module = inspect.unwrap(function).__module__.rpartition(".")[2]
    return module in modules.split() and function is not xnp.vander


@pytest.mark.parametrize("change", [np.asarray, narrower, whole])
@on_cpu
def test_numpys_functions_follow_the_rule(change):
    faults = []
    for case in all_cases():
        function = attrgetter(case.name)(xnp)
        if not callable(function) or case.name == "nextafter":
            continue
        dtypes = set()

        def noted(x, dtypes=dtypes):
            with quiet():
                dtypes.add((x := change(x)).dtype)
            return x

        def call(case=case, function=function, noted=noted):
            options = {key: as_arrays(x, noted) for key, x in case.options.items()}
            result = function(*as_arrays(case.args, noted), **options)
            return result if case.view is None else case.view(result)

        as_arrays([case.args, *case.options.values()], noted)
        names_dtype = "dtype" in case.options or "signature" in case.options
        names_dtype |= any(isinstance(x, type | np.dtype) for x in case.args)
        keeps = not dtypes or names_dtype or makes_or_moves(function)
        is_double = keeps or any(dtype in DOUBLES for dtype in dtypes)
        faults += [(case.name, x) for x in faults_of(call, is_double=is_double)]
    assert not faults, "\n".join(map(str, faults))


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
