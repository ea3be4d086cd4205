"""Elementwise functions against NumPy, which works in double precision on the promoted operands."""

import itertools
from functools import partial

import numpy as np
import pytest
from arrays import (
    BOOL,
    COMPLEX,
    DTYPES,
    FLOATS,
    LAYOUTS,
    REAL,
    Near,
    assert_matches,
    is_floating,
    make,
    promoted,
    real_dtype,
    sample,
    special_values,
    wide,
)
from elementwise_ops import BY_NAME, OPS, PYTHON_SCALARS, draw_operands, every_binary_op, every_op
from records import SHAPES, Operand, Record, call, compare, each

import xtensor as xt


def _arguments(op, d):
    operands = draw_operands(op, d)
    return call(*operands[:: d.choice([1, -1])])


def _clip_arguments(d):
    x = d.array(REAL[:-1])

    def bound():
        array = d.array(d.choice([[x.dtype], REAL]), d.partner(x.shape), "ties")
        return d.choice([array, array, None, 1, 3, 2.5])

    return call(x, bound(), bound())


def _clip(x, low, high):
    bounds = [bound for bound in (low, high) if bound is not None]
    floating = any(is_floating(np.asarray(bound).dtype) for bound in bounds)
    if is_floating(x.dtype) or floating:
        common = promoted(x, *bounds)
        dtype = x.dtype if is_floating(x.dtype) else common
        x, low, high = (v if v is None else wide(np.asarray(v, common)) for v in (x, low, high))
        return Near(np.clip(x, low, high).astype(dtype), dtype)
    # A bound that x's dtype cannot hold stops at that dtype's limit.
    info = np.iinfo(x.dtype)
    exact = [v if v is None else np.asarray(v).astype(object) for v in (x, low, high)]
    return np.array(np.clip(np.clip(*exact), info.min, info.max), x.dtype)


def _where_arguments(d):
    shape = d.shape()
    condition = d.array(d.choice([[BOOL], DTYPES]), d.partner(shape), "ties")
    x = d.array(shape=shape)
    y = d.choice([d.array([x.dtype], d.partner(shape)), d.array(shape=shape), True, 3, 0.1, 2j])
    return call(condition, *[x, y][:: d.choice([1, -1])])


def _where(condition, x, y):
    dtype = promoted(x, y)
    return np.where(condition != 0, np.asarray(x).astype(dtype), np.asarray(y).astype(dtype))


RECORDS = [
    *[Record(op.name, partial(_arguments, op), op) for op in OPS],
    Record("clip", _clip_arguments, _clip),
    Record("where", _where_arguments, _where),
    Record("real", lambda d: call(d.array()), view=True),
    Record("imag", lambda d: call(d.array(COMPLEX)), view=True),
]


@each(RECORDS)
def test_matches_the_reference(record, data):
    record.check(data)


@every_op
def test_special_values_of_every_real_dtype(op):
    for dtype in REAL:
        grid = np.meshgrid(*[special_values(dtype)] * op.ufunc.nin)
        compare(getattr(xt, op.name), op, call(*map(Operand, grid)))


@every_op
def test_vector_bodies_and_tails_of_every_dtype(op):
    for dtype in DTYPES:
        operands = [sample((64 * 3 + 47,), dtype, seed=seed) for seed in range(op.ufunc.nin)]
        if op.name == "pow" and dtype.kind == "i":
            operands[1] &= np.iinfo(dtype).max
        compare(getattr(xt, op.name), op, call(*map(Operand, operands)))


@every_binary_op
def test_every_pair_of_dtypes(op):
    left = [sample((5,), dtype, "tame", 1) for dtype in DTYPES]
    right = [np.array([1, 2, 3, 1, 5]).astype(dtype) for dtype in DTYPES]
    for x, y in itertools.product(left, right):
        compare(getattr(xt, op.name), op, call(Operand(x), Operand(y)))


@every_binary_op
def test_python_scalars_take_the_arrays_dtype(op):
    for dtype, scalar in itertools.product(DTYPES, PYTHON_SCALARS):
        # Complex arithmetic that leads to infinities is left to the implementation.
        if dtype.kind == "c" and not 0 < abs(scalar) < 100:
            continue
        x = Operand(np.array([1, 2, 5]).astype(dtype))
        compare(getattr(xt, op.name), op, call(*[x, scalar][:: -1 if scalar in (3, 0.5) else 1]))


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_every_layout_at_every_threshold(shape):
    for dtypes in [("int8", "int8"), ("float32", "float32"), ("int16", "complex128")]:
        x, y = (sample(shape, dtype, "tame", seed) for seed, dtype in enumerate(dtypes))
        expected = x - y
        for i, layout in enumerate(LAYOUTS):
            left, right = make(x, layout), make(y, LAYOUTS[2 * i % 7])
            out = make(np.zeros_like(expected), LAYOUTS[3 * i % 7])
            assert_matches(left - right, expected, layout)
            assert_matches(xt.subtract(left, right, out=out), expected, layout)


@pytest.mark.parametrize(
    "name", ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]
)
def test_signed_and_unsigned_64_bit_integers_compare_exactly(name):
    signed = np.array([-(2**63), -1, 0, 2**53 + 1, 2**63 - 1])[:, None]
    unsigned = np.array([0, 2**53, 2**53 + 1, 2**63 - 1, 2**63, 2**64 - 1], np.uint64)
    for x, y in [(signed, unsigned), (unsigned, signed), (unsigned, np.int8(-1))]:
        expected = getattr(np, name)(x.astype(object), np.asarray(y).astype(object))
        assert_matches(getattr(xt, name)(make(x), y), expected)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_floor_divide_follows_the_standard_at_infinities_and_zeros(dtype):
    inf = np.inf
    rows = [(inf, 2, inf), (inf, -2, -inf), (1, inf, 0), (1, -inf, -0.0), (-1, inf, -0.0)]
    rows += [(0, 2, 0), (-0.0, 2, -0.0), (0, -2, -0.0), (-1, -inf, 0), (inf, inf, np.nan)]
    x, y, expected = np.array(rows).astype(dtype).T
    assert_matches(make(x) // make(y), expected)


@pytest.mark.parametrize("dtype", FLOATS[2:], ids=str)
@pytest.mark.parametrize("name", ["sqrt", "exp", "log", "sin", "round", "abs", "isfinite"])
def test_every_half_precision_number(name, dtype):
    every = np.arange(2**16, dtype=np.uint16).view(dtype)
    compare(getattr(xt, name), BY_NAME[name], call(Operand(every)))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_the_imaginary_part_of_anything(dtype):
    x = sample((3,), dtype)
    assert_matches(xt.imag(make(x)), wide(x).imag.astype(real_dtype(dtype)))


def test_clip_gives_the_upper_bound_where_the_bounds_cross():
    assert_matches(xt.clip(make([0, 5, 9]), 7, 2), np.array([2, 2, 2]))


def test_clip_orders_complex_numbers_as_numpy_does():
    z = np.array([1j, 2 + 5j, 9])
    assert_matches(xt.clip(make(z), 1, 2 + 1j), np.clip(z, 1, 2 + 1j))


def test_clip_keeps_64_bit_integers_exact_beside_bounds_of_the_other_sign():
    x = np.array([0, 2**63 + 1, 2**64 - 1], np.uint64)
    assert_matches(xt.clip(make(x), make(-1)), x)
    assert_matches(xt.clip(make([-5, 2**62 + 1]), max=np.uint64(2**63)), np.array([-5, 2**62 + 1]))


def test_clip_takes_python_integers_beyond_the_dtype():
    x = np.array([-128, 0, 127], np.int8)
    assert_matches(xt.clip(make(x), -1000, 1000), x)
    assert_matches(xt.clip(make(x), -1000, 0.5), np.array([-128, 0, 0.5]))


@pytest.mark.parametrize("dtype", ["int64", "uint64", "int32", "uint32", "int16", "uint16"])
def test_floor_division_at_the_edge_of_what_a_float_holds(dtype):
    rng, info = np.random.default_rng(0), np.iinfo(dtype)
    for top in {min(info.max, 2**bits) for bits in (52, 53, 54)}:
        divisors = rng.choice([1, -1] if info.min else [1], 600) * 2 ** rng.uniform(0, 15, 600)
        b = divisors.astype(dtype)
        a = np.array(
            [(top - 1) // abs(n) * abs(n) - k % 2 for k, n in enumerate(b.tolist())], dtype
        )
        assert_matches(divmod(make(a), make(b)), divmod(a, b))
