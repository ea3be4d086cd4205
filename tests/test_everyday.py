"""The functions beyond the standard that compose from others, against NumPy in double precision."""

from functools import partial
from string import ascii_letters

import numpy as np
import pytest
from arrays import (
    BOOL,
    COMPLEX,
    DTYPES,
    FLOATS,
    HALVES,
    INTEGERS,
    REAL,
    Near,
    assert_matches,
    is_floating,
    make,
    promoted,
    real_dtype,
    sample,
    wide,
)
from records import Operand, Record, call, each

import xtensor as xt


def _floating(dtype):
    return dtype if is_floating(dtype) else np.dtype(float)


def _ulps(dtype, otherwise=16):
    return 1 if dtype in HALVES else otherwise


def _with_gaps(d, dtypes=DTYPES):
    x = d.array(dtypes, kind="tame", writable=True)
    if is_floating(x.dtype):
        x.values[d.rng().random(x.shape) < d.choice([0.2, 0.0, 0.9])] = np.nan
    return x


def _skipping(d, **options):
    x = _with_gaps(d)
    return call(x, axis=d.axes(x.ndim), keepdims=d.flag(), **options)


def _nansum(x, **options):
    if not is_floating(x.dtype):
        return np.sum(x, **options)
    return Near(np.nansum(wide(x), **options), x.dtype, 8, np.nansum(abs(wide(x)), **options))


def _nanmean(x, **options):
    return Near(np.nanmean(wide(x), **options), _floating(x.dtype), _ulps(x.dtype, 64), 1)


def _nanspread(function, x, correction, **options):
    values = function(wide(x), ddof=correction, **options)
    values = np.where(np.isinf(values), np.nan, values)
    return Near(values, real_dtype(_floating(x.dtype)), _ulps(x.dtype, 64), 1)


def _nanextreme(function, x, **options):
    return Near(function(wide(x) if x.dtype in HALVES else x, **options), x.dtype)


def _ordered_arguments(d, *q, **options):
    x = _with_gaps(d, REAL) if d.integer(0, 3) == 0 else d.array(REAL, kind="tame")
    if x.size == 0:
        x = d.array([x.dtype], (2, 3), "tame")
    return call(x, *q, axis=d.axes(x.ndim), keepdims=d.flag(), **options)


def _quantile_arguments(d):
    q = d.choice([0.5, 0, 1, 0.3, [0.1, 0.75], Operand(d.rng().random((2, 3)))])
    methods = ["linear", "midpoint", "lower", "higher", "nearest"]
    return _ordered_arguments(d, q, method=d.choice(methods))


def _quantile(x, q=0.5, method="linear", **options):
    dtype = _floating(x.dtype) if method in ("linear", "midpoint") else x.dtype
    return Near(np.quantile(wide(x), q, method=method, **options), dtype, _ulps(dtype), 9)


def _observations(d):
    count, rowvar, dtype = d.integer(4, 40), d.flag(), d.choice([*FLOATS, *COMPLEX, INTEGERS[1]])
    shapes = [d.choice([(count,), (2, count), (5, count)]) for _ in range(d.integer(1, 2))]
    return (
        [d.array([dtype], s if rowvar else s[::-1], "tame", writable=True) for s in shapes],
        rowvar,
        count,
    )


def _cov_arguments(d):
    arrays, rowvar, count = _observations(d)
    fweights = d.maybe(d.laid_out(d.rng().integers(1, 4, count)))
    aweights = d.maybe(d.laid_out(d.rng().random(count) + 0.5))
    return call(
        *arrays, rowvar=rowvar, correction=d.integer(0, 1), fweights=fweights, aweights=aweights
    )


def _corrcoef_arguments(d):
    arrays, rowvar, _ = _observations(d)
    return call(*arrays, rowvar=rowvar)


def _second_moments(function, *arrays, **options):
    if "correction" in options:
        options["ddof"] = options.pop("correction")
    values, dtype = function(*map(wide, arrays), **options), _floating(arrays[0].dtype)
    return Near(values, dtype, _ulps(dtype), np.max(abs(values)))


def _split_arguments(d):
    x = d.array(min_dims=1)
    cuts = d.choice([1, 2, 3, 7, [1], [], [2, -1, 99], np.array([0, 3]), Operand(np.array([1, 1]))])
    return call(x, cuts, axis=d.axis(x.ndim))


def _stack_arguments(d):
    shape = d.small_shape()
    return call([d.array(FLOATS[:2] + INTEGERS, shape) for _ in range(d.integer(0, 3))])


def _swap_arguments(d):
    x = d.array(min_dims=1)
    return call(x, d.axis(x.ndim), d.axis(x.ndim))


def _pad_arguments(d):
    x = d.array(shape=d.small_shape(1) if d.flag() else d.choice([(70, 33), (1,), (4099,)]))
    rng = d.rng()
    widths = d.choice([2, 0, (1, 13), rng.integers(0, 9, (x.ndim, 2)).tolist(), -1, (1, 2, 3)])
    mode = d.choice(["constant", "edge", "reflect", "symmetric", "wrap"])
    if mode == "constant" and d.flag():
        values = d.choice([7, (1, 2), rng.integers(0, 9, (x.ndim, 2)).tolist()])
        return call(x, widths, constant_values=values)
    return call(x, widths, mode=mode)


def _einsum_arguments(d):
    rng, dtypes = (
        d.rng(),
        d.choice([FLOATS[:1], [*FLOATS[:2], *COMPLEX, *INTEGERS[:4], BOOL], [BOOL]]),
    )
    extents = {c: d.choice([2, 3, 1, 4, 2, 3, 0]) for c in rng.choice(list(ascii_letters), 5)}
    hidden, terms, operands = d.small_shape(0, 2), [], []
    for _ in range(d.integer(1, 4)):
        labels = list(rng.choice(list(extents), d.integer(0, 3)))
        own = {c: 1 if rng.random() < 0.1 else n for c, n in extents.items()}
        shape, at = [own[c] for c in labels], d.integer(0, len(labels))
        if d.flag():
            labels.insert(at, "...")
            shape[at:at] = d.partner(hidden)
        terms.append("".join(labels))
        operands.append(d.array(dtypes, shape, "signs"))
    used = rng.permutation([c for c in extents if c in "".join(terms)])
    output = "->" + d.choice(["...", "...", ""]) + "".join(used[: d.integer(0, 3)])
    return call(", ".join(terms) + d.choice([output, ""]), *operands)


def _einsum(subscripts, *operands):
    values = np.einsum(subscripts, *operands)
    return Near(values, values.dtype)


def _addmm_arguments(d):
    m, k, n = (d.choice([3, 1, 17, 0]) for _ in range(3))
    left, right = d.choice([(m, k), (k,), (2, m, k)]), d.choice([(k, n), (k,), (2, k, n)])
    shape = np.matmul(np.zeros(left), np.zeros(right)).shape
    dtypes = [*FLOATS[:2], COMPLEX[0], INTEGERS[0]]
    c, a, b = (d.array(dtypes, s, "tame") for s in (d.partner(shape), left, right))
    return call(c, a, b, alpha=d.choice([1, 2, 0.5]), beta=d.choice([1, 0, -3, 0.25]))


def _addmm(c, a, b, alpha, beta):
    dtype = promoted(c, a, b, alpha, beta)
    slack = 2**29 if np.float32 == promoted(a, b) != dtype else 1
    return Near(beta * wide(c) + alpha * (wide(a) @ wide(b)), dtype, 16 * slack, 30)


def _lstsq_arguments(d):
    rows, columns, dtype = d.integer(1, 9), d.integer(1, 5), d.choice([FLOATS[0], COMPLEX[0]])
    matrix = sample((rows, columns), dtype, "tame", d.integer(0, 99))
    if d.flag():
        matrix[:, -1] = matrix[:, 0]
    return call(d.laid_out(matrix), d.array([dtype], d.choice([(rows,), (rows, 2)]), "tame"))


def _lstsq(a, b):
    solution, _, rank, values = np.linalg.lstsq(a, b)
    errors = np.atleast_1d(np.sum(abs(a @ solution - b) ** 2, axis=0))
    near = [Near(x, x.dtype, 2**14, 1) for x in (solution, errors, values)]
    return *near[:2], np.int64(rank), near[2]


def _closeness_arguments(d):
    x = d.array([*FLOATS[:2], *COMPLEX, INTEGERS[1]])
    nudge = d.choice([0, 1e-7, 1e-2]) * d.rng().integers(0, 2, x.shape)
    with np.errstate(all="ignore"):
        other = d.laid_out((x.values * (1 + nudge)).astype(x.dtype))
    options = d.choice([{}, {"rtol": 0.1}, {"rtol": 0, "atol": 1.0}])
    return call(x, d.choice([other, other, 1, 0.5]), equal_nan=d.flag(), **options)


def _angle(x, deg):
    dtype = real_dtype(_floating(x.dtype))
    return Near(np.angle(wide(x), deg), dtype, 4)


def _polar_arguments(d):
    size = d.array(FLOATS, kind="tame")
    return call(size, d.array([size.dtype], d.partner(size.shape), "tame"))


def _polar(size, angle):
    return Near(wide(size) * np.exp(1j * wide(angle)), promoted(size, 1j), 4, abs(wide(size)))


def _logspace_arguments(d):
    options = {
        "base": d.choice([10.0, 2, 0.5]),
        "endpoint": d.flag(),
        "dtype": d.choice([None, "f4"]),
    }
    return call(d.choice([0, -3.5]), d.choice([2, 7.25]), d.integer(0, 60), **options)


def _logspace(*args, dtype, **options):
    return Near(np.logspace(*args, **options), np.dtype(dtype), 64)


def _spread(d):
    return _skipping(d, correction=d.choice([0, 1, 2]))


RECORDS = [
    Record("nansum", _skipping, _nansum),
    Record("nanmean", _skipping, _nanmean),
    Record("nanmax", _skipping, partial(_nanextreme, np.nanmax)),
    Record("nanmin", _skipping, partial(_nanextreme, np.nanmin)),
    Record("nanvar", _spread, partial(_nanspread, np.nanvar)),
    Record("nanstd", _spread, partial(_nanspread, np.nanstd)),
    Record("median", _ordered_arguments, _quantile),
    Record("quantile", _quantile_arguments, _quantile),
    Record("cov", _cov_arguments, partial(_second_moments, np.cov)),
    Record("corrcoef", _corrcoef_arguments, partial(_second_moments, np.corrcoef)),
    Record("split", _split_arguments, view=True),
    Record("array_split", _split_arguments, view=True),
    Record("hstack", _stack_arguments),
    Record("vstack", _stack_arguments),
    Record("swapaxes", _swap_arguments, view=True),
    Record("pad", _pad_arguments),
    Record("einsum", _einsum_arguments, _einsum, view=None),
    Record("addmm", _addmm_arguments, _addmm),
    Record("linalg.lstsq", _lstsq_arguments, _lstsq),
    Record("isclose", _closeness_arguments),
    Record("angle", lambda d: call(d.array(), deg=d.flag()), _angle),
    Record("polar", _polar_arguments, _polar),
    Record("logspace", _logspace_arguments, _logspace),
]
WITHOUT_RECORDS = ["allclose"]


@each(RECORDS)
def test_against_numpy(record, data):
    record.check(data)


def test_allclose_gives_a_bool():
    x = make([1.0, np.inf, np.nan])
    assert xt.allclose(x, [1 + 1e-9, np.inf, np.nan], equal_nan=True) is True
    assert xt.allclose(x, x) is xt.allclose(1, 1.1) is False


def test_out():
    out = xt.zeros(2)
    assert xt.isclose(make([1, 2]), 1, out=out) is out and out.tolist() == [1, 0]
    assert xt.angle(make([1j, -1]), deg=True, out=out).tolist() == [90, 180]
    assert xt.polar(2, 0, out=xt.zeros(2, dtype=xt.complex64)).tolist() == [2, 2]


def test_quantiles_of_infinities_huge_numbers_and_nothing():
    assert xt.median(make([[1, np.inf], [1e308, 1.5e308]]), axis=1).tolist() == [np.inf, 1.25e308]
    assert xt.quantile(make([-np.inf, 0, np.inf]), [0, 0.5, 1]).tolist() == [-np.inf, 0, np.inf]
    assert_matches(xt.median(xt.zeros((2, 0)), axis=1), np.full(2, np.nan))


def test_addmm_does_not_read_what_beta_drops():
    assert xt.addmm(make([np.nan]), xt.ones((1, 2)), xt.ones(2), beta=0).tolist() == [2]


def test_einsum_avoids_a_huge_outer_product():
    tall, wide = xt.ones((10**5, 2)), xt.ones((2, 10**5))
    assert xt.einsum("ij,jk,k->i", tall, wide, tall[:, 0])[0] == 2 * 10**5


def test_lstsq_takes_stacks():
    a, b = sample((2, 6, 3), float, "tame"), sample((6, 2), float, "tame")
    assert_matches(xt.linalg.lstsq(make(a), b).solution, Near(np.linalg.pinv(a) @ b, float, 99, 1))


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


@pytest.mark.parametrize(
    ("code", "error", "cause"),
    [
        ("xt.quantile(x, 1.5)", ValueError, "between 0 and 1"),
        ("xt.quantile(x, [0.5, xt.nan])", ValueError, "between 0 and 1"),
        ("xt.quantile(x, 0.5, method='cubic')", ValueError, "method must be"),
        ("xt.median(x * 1j)", TypeError, "complex128"),
        ("xt.nanmean(x, dtype=xt.int8)", TypeError, "must be floating"),
        ("xt.cov(x[None])", ValueError, "at most 2 dimensions"),
        ("xt.cov(x, x.T)", ValueError, "3 and 2 observations"),
        ("xt.cov(x, aweights=[1, -1, 1])", ValueError, "must not be negative"),
        ("xt.cov(x, fweights=[1, 0.5, 1])", TypeError, "whole numbers"),
        ("xt.cov(x, fweights=[1])", ValueError, "do not fit"),
        ("xt.split(x, 0)", ValueError, "at least 1 section"),
        ("xt.split(x, 2, axis=1)", ValueError, "no 2 equal sections"),
        ("xt.split(x, 1.5)", TypeError, "float"),
        ("xt.pad(x, 1.5)", TypeError, "float"),
        ("xt.pad(x, 1, 'mean')", ValueError, "mode must be"),
        ("xt.pad(x, 1, 'edge', constant_values=1)", ValueError, "takes no constant_values"),
        ("xt.einsum('ij,jk', x, x)", ValueError, "'j' has lengths 3 and 2"),
        ("xt.einsum('ii', x)", ValueError, "differ in length"),
        ("xt.einsum('ijk', x)", ValueError, "does not label"),
        ("xt.einsum('ij,j', x)", ValueError, "2 terms for 1 operands"),
        ("xt.einsum('ij->k', x)", ValueError, "'k' must be in an operand"),
        ("xt.einsum('i$', x)", ValueError, "must be letters"),
        ("xt.einsum(x, [0, 1])", TypeError, "must be a string"),
        ("xt.addmm(x[None, :, :2], x, x.T)", ValueError, "does not broadcast"),
        ("xt.linalg.lstsq(x, x.T)", xt.linalg.LinAlgError, "differ in their rows"),
        ("xt.polar(x, 1j)", TypeError, "must be real"),
        ("setattr(x, 'imag', 1)", TypeError, "no imaginary part"),
    ],
)
def test_bad_arguments(code, error, cause):
    with pytest.raises(error, match=cause):
        eval(code, {"xt": xt, "x": xt.ones((2, 3))})
