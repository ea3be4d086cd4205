"""A reduction that computes its input on the way rounds as one that reads it from memory."""

import numpy as np
import pytest
from arrays import DTYPES, assert_matches, read, sample, threads
from fusing import ALL, ON, REDUCTIONS, fuse_mode, stored

import xtensor as xt
from xtensor import _native

pytestmark = pytest.mark.usefixtures("on_the_cpu")

# Shapes and axes, by the way that _cpu/reduce.cpp takes for them.
PATHS = {
    "a few items": ((13,), None),
    "one call": ((5000,), None),
    "the longest single call": ((32767,), None),
    "a long line in parts": ((70_001,), None),
    "lines within a block": ((37, 301), 1),
    "lines of several blocks": ((70, 2100), 1),
    "a few lines in parts": ((3, 33_001), 1),
    "short lines": ((3001, 3), 1),
    "lines of a vector": ((700, 16), 1),
    "across a few rows": ((5, 2500), 0),
    "across several blocks": ((300, 290), 0),
    "across in parts": ((2100, 21), 0),
    "interleaved lines": ((11_001, 3), 0),
    "the middle axis": ((7, 270, 19), 1),
    "the outer axes": ((20, 9, 33), (0, 2)),
    "the inner axes": ((9, 20, 33), (1, 2)),
    "the first axes": ((20, 17, 33), (0, 1)),
    "no axis": ((90, 100), ()),
}

each_path = pytest.mark.parametrize(("shape", "axis"), PATHS.values(), ids=PATHS)


def takes(name, dtype, axis):
    if name.startswith("arg") and isinstance(axis, tuple):
        return False
    return dtype.name in REDUCTIONS[name].dtypes


def check(chain, axis, names=REDUCTIONS, **options):
    """`chain` makes the input anew for each reduction, so that nothing else refers to it."""
    x = chain()
    names = [name for name in names if takes(name, x.dtype, axis)]
    with fuse_mode(ALL), threads(3):
        results = [REDUCTIONS[name](chain(), axis=axis, **options) for name in names]
        assert _native.is_pending(results[-1]) or x.dtype.kind == "c"
        _native.flush_all()
    for name, result in zip(names, results, strict=True):
        expected = REDUCTIONS[name](x, axis=axis, **options)
        assert_matches(result, read(expected), f"{name} of {x.dtype} with {options}")
        assert result.strides == expected.strides


@each_path
@pytest.mark.parametrize("dtype", ["float64", "float32", "bfloat16", "complex128", "int16", "bool"])
def test_every_reduction(shape, axis, dtype):
    a, b = (stored(sample(shape, dtype, "tame", seed)) for seed in (0, 1))
    check(lambda: a * b + a, axis)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_with_ties_and_special_values(dtype):
    for kind in "ties", "wild":
        x = stored(sample((300, 290), dtype, kind))
        for axis in None, 0, 1:
            check(lambda x=x: xt.maximum(x, x[:, :1]), axis)


@each_path
def test_products_that_stay_in_range(shape, axis):
    x = stored(sample(shape, "float64", "tame"))
    check(lambda: 1 + x / 1024, axis, ["prod"])
    check(lambda: 1 + x.astype(xt.float32) / 1024, axis, ["prod"])


@each_path
@pytest.mark.parametrize("layout", ["transposed", "padded", "reversed"])
def test_inputs_in_other_orders(shape, axis, layout):
    x = stored(sample(shape, "float64", "tame"), layout)
    names = "sum", "argmax", "var"
    check(lambda: x * 3 - 1, axis, names)
    check(lambda: (x * 3 - 1).T, axis, names)
    check(lambda: (x * 3 - 1)[..., 1:], axis, names)
    check(lambda: xt.flip(x * 3 - 1), axis, names)


@each_path
def test_casts_on_the_way(shape, axis):
    for source, dtype in ("int8", "float32"), ("float32", "float64"), ("float64", "float16"):
        x = stored(sample(shape, source, "tame"))
        check(lambda x=x: x + x * x, axis, ["sum", "prod", "mean", "norm", "std"], dtype=dtype)


@each_path
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_totals_that_leave_the_range_on_the_way(shape, axis, dtype):
    info, x = np.finfo(dtype), stored(sample(shape, dtype, "tame"))
    names = "sum", "prod", "mean", "norm", "var"
    for scale in info.max / 8, info.tiny:
        check(lambda scale=scale: x * float(scale) + 0, axis, names)


@each_path
def test_an_overflow_in_the_chain_is_not_taken_for_one_of_the_sum(shape, axis):
    x = stored(sample(shape, "float64", "tame"))
    check(lambda: xt.minimum(abs(x) * 1e308 * 4, x), axis, ["sum", "prod"])


@each_path
def test_an_update_is_made_once_though_its_reduction_starts_again(shape, axis):
    values = sample(shape, "float64", "tame") * 1e307
    x = stored(values)
    with fuse_mode(ALL):
        x *= 2
        kept = x + 1e307
        total, spread = xt.sum(kept, axis=axis), xt.var(x, axis=axis)
        _native.flush_all()
    assert_matches((x, kept), (values * 2, values * 2 + 1e307))
    assert_matches((total, spread), read((xt.sum(kept, axis=axis), xt.var(x, axis=axis))))


@each_path
@pytest.mark.parametrize("name", ["sum", "prod", "mean", "norm", "argmax"])
def test_like_reductions_of_which_one_leaves_the_range(shape, axis, name):
    x = stored(sample(shape, "float64", "tame"))
    axis = None if name == "argmax" and isinstance(axis, tuple) else axis

    def totals():
        common = 1 + x / 1024
        return [REDUCTIONS[name](common * y, axis=axis) for y in (1, 1e308, x, 1e-308, -1)]

    with fuse_mode(ALL), threads(3):
        results = totals()
        _native.flush_all()
    assert_matches(tuple(results), read(tuple(totals())))


def test_the_bits_do_not_depend_on_the_threads():
    x = stored(sample((300_001,), "float64", "tame"))
    expected = read(xt.sum(xt.sin(x) * x))
    for count in 1, 2, 5:
        with fuse_mode(ON), threads(count):
            assert_matches(xt.sum(xt.sin(x) * x), expected)
