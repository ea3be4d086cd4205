"""Reductions, running totals and differences, against NumPy in double precision."""

import math
from fractions import Fraction
from functools import partial
from itertools import accumulate

import numpy as np
import pytest
from arrays import (
    BOOL,
    COMPLEX,
    DTYPES,
    FLOATS,
    HALVES,
    LAYOUTS,
    Near,
    assert_matches,
    is_floating,
    make,
    promoted,
    real_dtype,
    sample,
    wide,
)
from records import Operand, Record, call, compare, each
from reductions import floating_dtype, reference_total

import xtensor as xt


def _reduction(d, kind=None, **options):
    x = d.array(kind=kind or d.choice(["wild", "ties"]))
    return call(x, axis=d.axes(x.ndim), keepdims=d.flag(), **options)


def _total_arguments(d, product, running):
    shape = d.shape()
    kind = "signs" if product and math.prod(shape) > 8 else "tame"
    x = d.array(shape=shape, kind=kind)
    dtypes = (
        COMPLEX if x.dtype.kind == "c" else FLOATS + COMPLEX if is_floating(x.dtype) else DTYPES
    )
    dtype = d.choice([None, None, d.choice(dtypes)])
    if not running:
        return call(x, axis=d.axes(x.ndim), keepdims=d.flag(), dtype=dtype)
    axis = d.axis(x.ndim) if x.ndim > 1 or (x.ndim and d.flag()) else None
    return call(x, axis=axis, include_initial=d.flag(), dtype=dtype)


def _mean(x, **options):
    scale = np.mean(abs(wide(x)), **options)
    ulps = 1 if x.dtype in HALVES else 8
    return Near(
        np.mean(x.astype(np.result_type(wide(x), np.longdouble)), **options),
        floating_dtype(x.dtype),
        ulps,
        scale,
    )


def _spread(root, x, axis, keepdims, correction):
    precise = x.astype(np.result_type(wide(x), np.longdouble))
    squares = abs(precise - np.mean(precise, axis, keepdims=True)) ** 2
    freedom = np.sum(np.ones(x.shape), axis, keepdims=keepdims) - correction
    values = np.sum(squares, axis, keepdims=keepdims) / np.where(freedom > 0, freedom, np.nan)
    # The rounding of the mean shows where all the elements are equal.
    scale = np.mean(abs(precise), axis, keepdims=keepdims)
    ulps = 1 if x.dtype in HALVES else 16
    return Near(
        np.sqrt(values) if root else values, real_dtype(floating_dtype(x.dtype)), ulps, scale
    )


def _spread_arguments(d):
    return _reduction(d, "tame", correction=d.choice([0, 1, 1.5, 6]))


def _extreme(function, x, **options):
    return Near(function(wide(x) if x.dtype in HALVES else x, **options), x.dtype)


def _extreme_arguments(d):
    x = d.array()
    if x.dtype.kind != "c" and d.flag():
        x = d.array([x.dtype], x.shape, "ties")
    return call(x, axis=d.axes(x.ndim), keepdims=d.flag())


def _position_arguments(d):
    x = d.array(kind=d.choice(["wild", "ties"]))
    return call(x, axis=d.maybe(d.axis(x.ndim)) if x.ndim else None, keepdims=d.flag())


def _widened(function):
    return lambda x, **options: function(wide(x) if x.dtype in HALVES else x, **options)


def _diff_arguments(d):
    x = d.array(min_dims=1, kind="tame")
    axis = d.axis(x.ndim)

    def edge():
        shape = list(x.shape)
        shape[axis] = d.integer(0, 2)
        dtypes = d.choice([[x.dtype], DTYPES])
        return d.choice([None, None, d.array(dtypes, d.choice([shape, ()]), "tame")])

    return call(x, axis=axis, n=d.choice([1, 2, 3, 7]), prepend=edge(), append=edge())


def _diff(x, axis, n, **edges):
    edges = {name: edge for name, edge in edges.items() if edge is not None}
    dtype = promoted(x, *edges.values())
    return np.diff(x.astype(dtype), n, axis, **{k: v.astype(dtype) for k, v in edges.items()})


RECORDS = [
    *[
        Record(
            name,
            partial(_total_arguments, product="prod" in name, running="cumulative" in name),
            partial(reference_total, getattr(np, name)),
        )
        for name in ("sum", "prod", "cumulative_sum", "cumulative_prod")
    ],
    Record("mean", partial(_reduction, kind="tame"), _mean),
    Record("var", _spread_arguments, partial(_spread, False)),
    Record("std", _spread_arguments, partial(_spread, True)),
    Record("max", _extreme_arguments, partial(_extreme, np.max)),
    Record("min", _extreme_arguments, partial(_extreme, np.min)),
    Record("argmax", _position_arguments, _widened(np.argmax)),
    Record("argmin", _position_arguments, _widened(np.argmin)),
    Record("all", _reduction, _widened(np.all)),
    Record("any", _reduction, _widened(np.any)),
    Record("count_nonzero", _reduction, _widened(np.count_nonzero)),
    Record("diff", _diff_arguments, _diff),
]
REFERENCES = {record.name: record.reference for record in RECORDS}


@each(RECORDS)
def test_matches_the_reference(record, data):
    record.check(data)


# Few and many results, of short and long runs: each way that a reduction is cut into tasks.
CUTS = [(70_001,), (7, 15), (8, 16), (17, 300), (2, 40_000), (20_000, 5), (1100, 70), (6, 70, 90)]


@pytest.mark.parametrize("shape", CUTS, ids=str)
@pytest.mark.parametrize("name", ["sum", "max", "argmin", "any", "cumulative_sum"])
def test_every_way_to_cut_the_work(name, shape):
    axes = list(range(len(shape)))
    axes += [] if "cum" in name else [None] + [(0, -1)] * (len(shape) > 2 and name != "argmin")
    for i, dtype in enumerate(["float32", "int16"]):
        values = sample(shape, dtype, "tame").round()
        for layout in LAYOUTS[i::2]:
            x = make(values, layout)
            for axis in axes:
                expected = getattr(np, name)(values, axis=axis)
                assert_matches(
                    getattr(xt, name)(x, axis=axis), Near(expected, expected.dtype), (layout, axis)
                )


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_one_odd_element_is_found_wherever_it_is(dtype):
    odd_values = [1, np.nan] if is_floating(dtype) else [1]
    for size in (5, 67, 300):
        for odd in odd_values:
            rows = np.where(np.eye(size), odd, 0).astype(dtype)
            for x, axis in (make(rows), 0), (make(rows), 1):
                assert_matches(xt.argmax(x, axis=axis), np.arange(size))
                assert_matches(xt.max(x, axis=axis), np.full(size, odd).astype(dtype))
                assert_matches(xt.any(x, axis=axis), np.ones(size, BOOL))
                assert_matches(xt.all(x == 0, axis=axis), np.zeros(size, BOOL))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("name", ["max", "min", "argmax", "argmin"])
def test_extremes_of_arrays_that_hold_one_limit_throughout(name, dtype):
    if dtype.kind in "iu":
        limits = [np.iinfo(dtype).min, np.iinfo(dtype).max]
    else:
        limits = [False, True] if dtype == BOOL else [-np.inf, np.inf, np.nan]
    for limit in limits:
        for axis in (None, 0, 1):
            x = Operand(np.full((20, 70), limit, dtype))
            compare(getattr(xt, name), REFERENCES[name], call(x, axis=axis))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("size", [3, 100, 5000, 70_000])
def test_totals_keep_infinities_and_nan(size, dtype):
    inf, nan = np.inf, np.nan
    for first, last, total in [(inf, 1, inf), (1, -inf, -inf), (inf, -inf, nan), (1, nan, nan)]:
        values = np.zeros(size, dtype)
        values[0], values[-1] = first, last
        x, expected = make(values), np.array(total, dtype)
        for result in xt.sum(x), xt.mean(x), xt.cumulative_sum(x)[-1]:
            assert_matches(result, expected)
        assert_matches(xt.var(x), np.array(nan, dtype))
        if size < 10_000:
            columns = make(np.repeat(values[:, None], 20, axis=1))
            assert_matches(xt.sum(columns, axis=0), np.full(20, total, dtype))


@pytest.mark.parametrize("axis", [0, 1])
def test_single_precision_errors_do_not_grow_with_the_length(axis):
    values = np.moveaxis(1000 + sample((300_000, 3), np.float32, "tame"), 0, axis)
    for name, ulps in [("sum", 4), ("mean", 4), ("var", 16)]:
        expected = getattr(np, name)(wide(values), axis=axis)
        assert_matches(getattr(xt, name)(make(values), axis=axis), Near(expected, np.float32, ulps))


@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_half_precision_totals_are_taken_in_more(dtype):
    ones = xt.ones(2**13, dtype=dtype)
    assert_matches(xt.sum(ones), np.array(2**13, dtype))
    assert_matches(xt.cumulative_sum(ones), np.arange(1.0, 2**13 + 1).astype(dtype))
    assert_matches(xt.mean(ones * 2**14), np.array(2**14, dtype))
    assert_matches(xt.std(make(np.array([-1024, 1024], dtype))), np.array(1024, dtype))


def test_integer_totals_wrap_but_means_do_not():
    values = np.full(100, 2**62 + 1)
    assert_matches(xt.sum(make(values)), np.sum(values))
    assert_matches(xt.prod(make(values)), np.prod(values))
    assert_matches(xt.mean(make(values)), np.array(2.0**62))


def test_a_dtype_applies_to_each_element_before_it_is_added():
    x = make([0.75, 0.75, 1.75])
    assert_matches(xt.sum(x, dtype=xt.int32), np.array(1, np.int32))
    assert_matches(xt.cumulative_sum(x, dtype=xt.int8), np.array([0, 0, 1], np.int8))
    assert_matches(xt.sum(make([1, -1]), dtype=xt.bool), np.array(True))


def test_a_long_complex_sum_is_as_accurate_as_a_real_one():
    assert_matches(xt.sum(xt.full(2048, 0.1 + 0.1j)), Near(2048 * (0.1 + 0.1j), complex, 2))


@pytest.mark.usefixtures("on_the_cpu")
def test_variances_of_an_array_that_is_taken_in_slabs():
    x = np.arange(5000.0)[:, None, None] * np.arange(900.0).reshape(3, 300)
    assert_matches(xt.var(make(x), axis=(2, 1)), Near(np.var(x, axis=(1, 2)), float, 16))


SPREAD_OUT = 10.0 ** np.random.default_rng(0).uniform(-20, 0, 5000)


def test_running_sums_of_numbers_of_all_sizes():
    exact = [float(total) for total in accumulate(map(Fraction, SPREAD_OUT))]
    assert_matches(xt.cumulative_sum(make(SPREAD_OUT)), Near(exact, float, 16))


@pytest.mark.usefixtures("on_the_cpu")  # a GPU reaches neighbouring sums through different trees
def test_running_sums_of_positive_numbers_never_fall():
    sums = xt.cumulative_sum(make(SPREAD_OUT))
    assert xt.all(sums[1:] >= sums[:-1])
