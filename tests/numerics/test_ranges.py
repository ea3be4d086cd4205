"""Norms, means and spreads, and their gradients, over the whole range of each dtype."""

import math
from functools import partial

import ml_dtypes
import numpy as np
import pytest
from arrays import Near, assert_matches, make, read, whole_numbers
from fused_cases import without_kernels

import xtensor as xt
from xtensor import linalg, nn
from xtensor.autograd import grad, variable
from xtensor.nn import functional as F

FLOATS = ["float16", "bfloat16", "float32", "float64"]
ORDERS = [2, 1, 3, 1.5, 0.5, 40, -1, -7, math.inf]


def stored(values, dtype):
    return np.asarray(values).astype(xt.result_type(dtype))


def exponents(dtype, count=9):
    """Whole numbers below 128 are exact at each of these powers of two, subnormal or not."""
    info = ml_dtypes.finfo(xt.result_type(dtype))
    least, most = info.minexp - info.nmant, info.maxexp - 7
    edges = [least + 20, info.minexp // 2, info.maxexp // 2 - 7, most - 3]
    return sorted({*np.linspace(least, most, count).astype(int).tolist(), *edges})


def scaled(values, exponent):
    with np.errstate(over="ignore", under="ignore"):
        return np.ldexp(values, exponent)


def norm_of(order, x, axis):
    return (np.abs(x) ** order).sum(axis) ** (1 / order) if order < math.inf else abs(x).max(axis)


# The function, NumPy's for ordinary numbers, and the power of the scale in the result.
REDUCTIONS = {
    "mean": (xt.mean, np.mean, 1),
    "std": (xt.std, np.std, 1),
    "var": (partial(xt.var, correction=1), partial(np.var, ddof=1), 2),
    "norm": (linalg.vector_norm, partial(norm_of, 2), 1),
}
SKIPPING = {
    "nanmean": (xt.nanmean, np.nanmean, 1),
    "nanstd": (xt.nanstd, np.nanstd, 1),
    "nanvar": (xt.nanvar, np.nanvar, 2),
}
NORMS = {
    f"norm {p}": (partial(linalg.vector_norm, ord=p), partial(norm_of, p), 1) for p in ORDERS[1:]
}


def check_scaling(case, values, axis, dtype, ulps, layout="contiguous"):
    function, reference, power = case
    plain = reference(values.astype(np.longdouble), axis=axis).astype(float)
    for exponent in exponents(dtype):
        x = make(stored(scaled(values, exponent), dtype), layout)
        expected = Near(scaled(plain, power * exponent), x.dtype, ulps)
        assert_matches(function(x, axis=axis), expected, f"at 2**{exponent}")


@pytest.mark.parametrize("name", REDUCTIONS)
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    ("shape", "axis"),
    [((7,), 0), ((37, 3), 1), ((3, 2500), 1), ((300, 19), 0), ((5, 9, 6), (0, 2))],
)
def test_scaling_by_a_power_of_two(name, dtype, shape, axis):
    check_scaling(REDUCTIONS[name], whole_numbers(shape), axis, dtype, 4)


@pytest.mark.parametrize("name", REDUCTIONS)
@pytest.mark.parametrize(("shape", "axis"), [((150_000,), 0), ((9000, 16), 0)])
def test_scaling_where_the_work_is_cut_into_parts(name, shape, axis):
    check_scaling(REDUCTIONS[name], whole_numbers(shape), axis, "float64", 32, "reversed")


@pytest.mark.parametrize("name", NORMS)
@pytest.mark.parametrize("dtype", FLOATS)
def test_scaling_norms_of_every_order(name, dtype):
    check_scaling(NORMS[name], whole_numbers((5, 9)), 1, dtype, 8)


@pytest.mark.parametrize("name", SKIPPING)
@pytest.mark.parametrize("dtype", FLOATS)
def test_scaling_the_forms_that_skip_nan(name, dtype):
    values = whole_numbers((5, 40))
    values[:, ::3] = np.nan
    check_scaling(SKIPPING[name], values, 1, dtype, 4)


@pytest.mark.parametrize("name", ["mean", "std", "norm"])
@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_scaling_complex_numbers(name, dtype):
    function, reference, _ = REDUCTIONS[name]
    values = whole_numbers((2, 3, 1, 50))
    values = values[0] + 1j * values[1]
    for exponent in exponents(dtype):
        x = xt.asarray(values * 2.0 ** (exponent - 1 if exponent > 0 else exponent), dtype=dtype)
        with np.errstate(over="ignore"):
            expected = reference(values, axis=2) * 2.0 ** (exponent - (exponent > 0))
        found = function(x, axis=2)
        assert_matches(found, Near(expected, found.dtype, 4), f"at 2**{exponent}")


@pytest.mark.parametrize("name", REDUCTIONS)
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("backwards", [False, True])
def test_sizes_that_change_along_a_line(name, axis, backwards):
    """Tiny, then ordinary, then huge: only the last count."""
    function, reference, power = REDUCTIONS[name]
    top = 500 if name == "var" else 1016
    values = abs(whole_numbers((16, 7000)))
    sizes = np.repeat([-1000, 0, top], [2500, 2500, 2000])[:: -1 if backwards else 1]
    expected = scaled(reference(scaled(values, sizes - top), axis=1), power * top)
    x = scaled(values, sizes)
    assert_matches(function(make(x if axis else x.T), axis=axis), Near(expected, x.dtype, 32))


def test_the_values_that_were_lost():
    single = partial(xt.asarray, dtype=xt.float32)
    x = single([5e20, 12e20])
    assert_matches(linalg.vector_norm(x), Near(13e20, x.dtype, 1))
    assert_matches(grad(linalg.vector_norm)(x), Near([5 / 13, 12 / 13], x.dtype, 2))
    assert_matches(linalg.matrix_norm(x[None]), Near(13e20, x.dtype, 1))
    assert_matches(xt.std(single([3e-26, -3e-26])), np.float32(3e-26))
    assert_matches(xt.mean(single([1e37] * 500)), np.float32(1e37))
    assert_matches(linalg.vector_norm(single([30, 20]), ord=1000), np.float32(30))
    sent = xt.scatter_reduce(single([3e38]), [0, 0], single([3e38, 3e38]), "mean")
    assert_matches(sent, np.float32([3e38]))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("count", [2, 40, 5000])
def test_infinities_and_nan_stay_what_they_are(dtype, count):
    values = np.ones((9, count), dtype)
    values[0, -1], values[1, 0], values[2, :2], values[3, 1] = np.inf, -np.inf, np.inf, np.nan
    values[2, 0], values[4] = -np.inf, 0
    for name, (function, reference, _) in REDUCTIONS.items():
        with np.errstate(invalid="ignore"):
            expected = Near(reference(values.astype(float), axis=1), values.dtype, 1)
        assert_matches(function(make(values), axis=1), expected, name)
        assert_matches(function(make(values.T), axis=0), expected, name)


def slopes_of(name, x):
    """The gradient of each row's result, by its formula."""
    count = (x == x).sum(1, keepdims=True)
    offsets = x - np.nanmean(x, 1, keepdims=True)
    if name.endswith("mean"):
        return np.nan_to_num(0 * x + 1 / count)
    if name.endswith("std"):
        return np.nan_to_num(offsets / count / np.nanstd(x, 1, keepdims=True))
    if name.endswith("var"):
        return np.nan_to_num(2 * offsets / (count - (name == "var")))
    order = float(name[5:] or 2)
    return np.sign(x) * (abs(x) / norm_of(order, x, 1)[:, None]) ** (order - 1)


@pytest.mark.parametrize("name", [*REDUCTIONS, *SKIPPING, *list(NORMS)[:-1]])
@pytest.mark.parametrize("dtype", FLOATS)
def test_gradients_at_every_scale(name, dtype):
    function, _, power = (REDUCTIONS | SKIPPING | NORMS)[name]
    values = whole_numbers((3, 12))
    if name in SKIPPING:
        values[:, ::5] = np.nan
    plain = 3 * slopes_of(name, values)
    # Past these, the distances from the mean are themselves out of range.
    for exponent in exponents(dtype)[1:-1] if power == 2 else exponents(dtype):
        x = variable(xt.asarray(stored(scaled(values, exponent), dtype)))
        function(x, axis=1).backward(xt.full(3, 3, dtype=x.dtype))
        expected = scaled(plain, (power - 1) * exponent)
        ulps = 1 if x.itemsize == 2 else 24
        assert_matches(x.grad, Near(expected, x.dtype, ulps, abs(expected).max()), f"{exponent}")


@pytest.mark.parametrize(("dtype", "large"), [("float32", 2.0**26), ("float64", 2.0**55)])
@pytest.mark.parametrize("count", [2, 1000])
def test_a_mean_that_the_dtype_cannot_hold(dtype, large, count):
    signs = np.resize([-1.0, 1.0], count)
    x = xt.asarray(large + 8 * (signs > 0), dtype=dtype)
    assert [float(f(x)) for f in (xt.std, xt.nanstd, xt.var, xt.nanvar)] == [4, 4, 16, 16]
    for weights in None, [1] * count:
        assert_matches(xt.cov(x, correction=0, fweights=weights), Near(16, x.dtype, 16))
    assert_matches(grad(xt.std)(x), Near(signs / count, x.dtype, 2))
    assert_matches(grad(xt.var)(x), Near(8 * signs / count, x.dtype, 2))
    for norm in F.layer_norm, without_kernels()(F.layer_norm):
        assert_matches(norm(x, count, eps=0), Near(signs, x.dtype, 2))


@pytest.mark.parametrize("dtype", FLOATS)
def test_equal_numbers_have_no_spread(dtype):
    for value in 777.7, 0.1, float(xt.finfo(dtype).max):
        x = xt.full((9, 1000), value, dtype=dtype)
        for function in xt.var, xt.std, xt.nanvar, xt.nanstd:
            assert not xt.any(function(x, axis=0)) and not xt.any(function(x, axis=1))
        assert not xt.any(xt.cov(x))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_covariances_and_correlations(dtype):
    values = whole_numbers((3, 200))
    weights = np.arange(200.0)
    for exponent in exponents(dtype):
        x = xt.asarray(scaled(values, [[exponent], [0], [exponent]]), dtype=dtype)
        assert_matches(xt.corrcoef(x), Near(np.corrcoef(values), x.dtype, 8, 1), f"{exponent}")
    exponent = np.finfo(dtype).maxexp // 2 - 7  # the sums overflow, and their means do not
    x = xt.asarray(scaled(values, exponent), dtype=dtype)
    for options in {}, {"fweights": weights}, {"aweights": weights}:
        expected = scaled(np.cov(values, **options), 2 * exponent)
        assert_matches(xt.cov(x, **options), Near(expected, x.dtype, 8, expected.max()))
    found = xt.cov(x, aweights=scaled(weights, exponent + 20))
    assert_matches(found, Near(expected, x.dtype, 8, expected.max()))


@pytest.mark.parametrize("name", [*REDUCTIONS, *SKIPPING, "norm 3", "norm 0.5", "norm -1"])
def test_second_derivatives(name):
    function = (REDUCTIONS | SKIPPING | NORMS)[name][0]
    x = xt.asarray([1.0, -2.5, 4.0, math.nan if name in SKIPPING else 3.0])
    slopes, steps = grad(function), xt.eye(4) * 1e-5
    expected = np.stack([read(slopes(x + h) - slopes(x - h)) / 2e-5 for h in steps])
    np.testing.assert_allclose(read(xt.autograd.hessian(function)(x)), expected, atol=1e-8)


@pytest.mark.parametrize("exponent", [-100, 100])
def test_the_gradient_of_singular_vectors(exponent):
    values = whole_numbers((4, 3))
    slopes = grad(lambda a: xt.sum(linalg.svd(a, full_matrices=False).U[0, :2] ** 2))
    expected = scaled(read(slopes(xt.asarray(values))), -exponent)
    x = xt.asarray(scaled(values, exponent), dtype=xt.float32)
    assert_matches(slopes(x), Near(expected, x.dtype, 64, abs(expected).max()))


@pytest.mark.parametrize("order", [2, 1, 8, math.inf])
@pytest.mark.parametrize(
    ("dtype", "exponent"), [("float16", 9), ("float32", 70), ("float32", 121), ("float64", 900)]
)
def test_clipping_huge_gradients(order, dtype, exponent):
    values = whole_numbers((2, 30))
    parameters = [variable(xt.zeros(30, dtype=dtype)) for _ in values]
    for x, row in zip(parameters, values, strict=True):
        x.grad = xt.asarray(scaled(row, exponent), dtype=dtype)
    norm, found = norm_of(order, values, None), nn.optim.clip_grad_norm_(parameters, 0.5, order)
    assert_matches(found, Near(scaled(norm, exponent), np.result_type(dtype, "float32"), 4))
    assert_matches(xt.stack([x.grad for x in parameters]), Near(values / norm / 2, dtype, 4))


both_forms = pytest.mark.parametrize(
    "form", [lambda function: function, without_kernels()], ids=["kernel", "composite"]
)
# For (2, 4, length): the function, and the axes of (2, 2, 2, length) that it folds.
LAYERS = {
    "layer": (
        lambda x, eps: F.layer_norm(x, x.shape[-1], eps=eps),
        (3,),
    ),
    "rms": (
        lambda x, eps: F.rms_norm(x, x.shape[-1], eps=eps),
        (3,),
    ),
    "group": (
        lambda x, eps: F.group_norm(x, 2, eps=eps),
        (2, 3),
    ),
    "batch": (
        lambda x, eps: F.batch_norm(x, None, None, training=True, eps=eps),
        (0, 3),
    ),
}


@pytest.mark.parametrize("name", LAYERS)
@both_forms
@pytest.mark.parametrize("dtype", FLOATS[1:])
def test_the_norms_of_nn_at_every_scale(name, form, dtype):
    norm, axes = form(LAYERS[name][0]), LAYERS[name][1]
    values, g = whole_numbers((2, 2, 2, 2, 37))
    mean = partial(np.mean, axis=axes, keepdims=True)
    offsets, level = (values, 0) if name == "rms" else (values - mean(values), mean(g))
    spread = np.sqrt(mean(offsets**2))
    y = offsets / spread
    slopes = ((g - level - y * mean(g * y)) / spread).reshape(2, 4, -1)
    for exponent in exponents(dtype):
        x = variable(xt.asarray(stored(scaled(values, exponent), dtype)).reshape(2, 4, -1))
        found = norm(x, 1e-5 if exponent > 40 else 0.0)
        assert_matches(found.detach(), Near(y.reshape(x.shape), x.dtype, 8, 1), f"{exponent}")
        if exponent >= np.finfo("float64" if dtype == "float64" else "float32").minexp + 8:
            found.backward(xt.asarray(g.reshape(x.shape), dtype=dtype))
            expected = scaled(slopes, -exponent)
            assert_matches(x.grad, Near(expected, x.dtype, 16, abs(expected).max()), f"{exponent}")


@pytest.mark.parametrize("name", ["layer", "group", "batch"])
@both_forms
@pytest.mark.parametrize("dtype", FLOATS)
def test_the_norms_of_equal_numbers_are_zero(name, form, dtype):
    for value in 777.7, 0.1, float(xt.finfo(dtype).max) / 3:
        assert not xt.any(form(LAYERS[name][0])(xt.full((2, 4, 1000), value, dtype=dtype), 1e-5))


@pytest.mark.parametrize("shape", [(50, 1000), (3, 9000), (1, 300_000)])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_running_sums_of_positive_floats_never_fall(shape, dtype):
    rng = np.random.default_rng(0)
    values = (rng.random(shape) ** 8 * (rng.random(shape) < 0.05)).astype(dtype)
    found = read(xt.cumulative_sum(make(values), axis=1))
    assert (np.diff(found) >= 0).all()
    assert_matches(found, Near(np.cumsum(values, 1, np.longdouble).astype(float), found.dtype, 99))


@pytest.mark.parametrize("function", [xt.linalg.vector_norm, xt.mean, xt.var])
@pytest.mark.parametrize("length", [3, 4, 8, 15])
@pytest.mark.usefixtures("on_the_cpu")
def test_a_short_line_has_the_same_bits_in_any_company(function, length):
    x = xt.asarray(np.random.default_rng(0).normal(size=(60, length)))
    assert [function(line).item() for line in x] == function(x, axis=1).tolist()


def wandering(count, top, lines):
    """Lines of exponents below `top`, whose second half cancels the first."""
    rng = np.random.default_rng(count)
    half = rng.integers(top // 2, top, (lines, count // 2))
    return np.concatenate([half, -half], axis=1)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
@pytest.mark.parametrize("shape", [(1, 4), (1, 64), (40, 6), (20, 300), (1, 70_000)])
@pytest.mark.parametrize("order", ["rising first", "falling first", "alternating"])
def test_products_whose_parts_leave_the_range(dtype, shape, order):
    powers = wandering(shape[1], np.finfo(dtype).maxexp - 4, shape[0])
    if order == "alternating":
        powers = powers.reshape(shape[0], 2, -1).mT.reshape(shape)
    powers = -powers if order == "falling first" else powers
    values = scaled(np.ones(shape), powers).astype(dtype)
    values[:, 0] *= -3
    assert_matches(xt.prod(make(values), axis=1), np.full(shape[0], -3, dtype))
    assert_matches(xt.prod(make(values.T.copy()), axis=0), np.full(shape[0], -3, dtype))
    with np.errstate(over="ignore"):
        running = scaled(-3.0, np.cumsum(powers, axis=1)).astype(dtype)
    assert (read(xt.cumulative_prod(make(values), axis=1)) == running).all()
    assert (read(xt.cumulative_prod(make(values.T.copy()), axis=0)) == running.T).all()


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("shape", [(1, 4), (1, 64), (40, 6), (20, 300), (1, 70_000)])
@pytest.mark.parametrize("alternating", [False, True])
def test_sums_whose_parts_overflow(dtype, shape, alternating):
    half = np.random.default_rng(0).integers(64, 128, (shape[0], shape[1] // 2))
    counts = np.stack([half, -half], axis=2 if alternating else 1).reshape(shape)
    counts[:, -1] += 5
    values, totals = (scaled(n * 1.0, 1017).astype(dtype) for n in (counts, counts.cumsum(1)))
    assert_matches(xt.sum(make(values), axis=1), totals[:, -1])
    assert_matches(xt.sum(make(values.T.copy()), axis=0), totals[:, -1])
    assert (read(xt.cumulative_sum(make(values), axis=1)) == totals).all()
    assert (read(xt.cumulative_sum(make(values.T.copy()), axis=0)) == totals.T).all()


def test_special_values_beside_parts_that_leave_the_range():
    inf, nan, big = math.inf, math.nan, 1e308
    lines = [[big, big, -inf, 1], [big, big, nan, 1], [big, big, 0, 1], [big, big, inf, 0]]
    assert_matches(xt.sum(xt.asarray(lines), axis=1), np.array([-inf, nan, inf, inf]))
    assert_matches(xt.prod(xt.asarray(lines), axis=1), np.array([-inf, nan, 0, nan]))
    assert xt.cumulative_sum(xt.asarray([big, big, -big, -big, 1e-300]))[-1] == 1e-300
    assert xt.prod(xt.asarray([5e-324, 5e-324, *[2.0**537] * 4])) == 1
    assert xt.prod(xt.asarray([2.0, 0.5] * 5000)) == 1


def test_the_gradient_of_a_product_whose_parts_leave_the_range():
    values = np.float32([2] * 200 + [0.5] * 200)
    assert_matches(grad(xt.prod)(make(values)), 1 / values)


@pytest.mark.parametrize(("dtype", "size"), [("float32", 2.0**66), ("float64", 2.0**514)])
def test_a_mean_squared_error_whose_largest_square_overflows(dtype, size):
    errors = np.zeros(256, dtype)
    errors[3] = size
    loss = partial(F.mse_loss, target=0.0)
    assert loss(make(errors)) == size / 256 * size
    assert_matches(grad(loss)(make(errors)), errors / 128)


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "float64"])
def test_average_pooling_at_the_top_of_the_range(dtype):
    top = 2.0 ** (ml_dtypes.finfo(xt.result_type(dtype)).maxexp - 1)
    x = xt.full((1, 2, 4, 4), top, dtype=dtype)
    for found in (
        F.avg_pool2d(x, 2),
        F.adaptive_avg_pool2d(x, 3),
        without_kernels()(F.avg_pool2d)(x, 2),
        without_kernels()(F.adaptive_avg_pool2d)(x, 3),
    ):
        assert xt.all(found == top)


@pytest.mark.parametrize("subscripts", ["i,i,i->", "i,j->", "ij,jk,k->i"])
def test_a_half_precision_einsum_is_rounded_once(subscripts):
    inputs = subscripts.partition("->")[0].split(",")
    sizes = [40_000.0] * (len(inputs) - 1) + [2.0**-20]
    operands = [np.full((2,) * len(t), n, np.float16) for t, n in zip(inputs, sizes, strict=True)]
    expected = np.einsum(subscripts, *(x.astype(float) for x in operands))
    found = xt.einsum(subscripts, *map(make, operands))
    assert_matches(found, Near(expected, found.dtype, 1))
