"""Elementwise functions against NumPy, which works in double precision on the promoted operands."""

import itertools
from dataclasses import dataclass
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
    with_float16_rules,
)
from records import SHAPES, Operand, Record, call, compare, each

import xtensor as xt

PYTHON_SCALARS = [True, 0, 2, 3, -1, 127, 1000, 2**63, 2**70, 0.5, 2.0, -0.0, 0.1, 1e300, 1 - 2j]


def _floor_divide(a, b):
    """With an infinity, the standard wants the plain quotient."""
    if not is_floating(a.dtype):
        return a // b
    quotient = a.astype(np.longdouble) // b  # NumPy's is inexact near 2**53
    return np.where(np.isinf(a) | np.isinf(b), a / b, quotient)


def _expm1(x):
    """NumPy's complex expm1 cancels near 0."""
    return (
        np.expm1(x.astype(np.clongdouble)).astype(x.dtype) if x.dtype.kind == "c" else np.expm1(x)
    )


def _sign(x):
    """Both zeros give 0."""
    return np.sign(x) + x.dtype.type(0) if x.dtype != BOOL else np.sign(x)


@dataclass
class Op:
    """A ufunc-like function. Without `ulps` the result is exact, to the sign of a zero."""

    name: str
    ulps: float | None = None
    complex_ulps: float | None = None
    values: object = None  # by default NumPy's ufunc
    types: object = None  # the ufunc whose dtype rule it has, by default its own
    scale: object = None  # of the operands, where an error relative to the result is too strict

    @property
    def ufunc(self):
        return self.types or getattr(np, self.name)

    def dtypes(self, operands):
        """The dtypes of the operands in the computation, and of the result."""
        weak = (int, float, complex)
        given = [type(x) if type(x) in weak else np.asarray(x).dtype for x in operands]
        if self.name == "round":
            return [np.asarray(operands[0]).dtype] * 2
        if self.name == "reciprocal" and not is_floating(np.asarray(operands[0]).dtype):
            return [np.dtype(float)] * 2
        return with_float16_rules(lambda *t: self.ufunc.resolve_dtypes((*t, None)), *given)

    def __call__(self, *operands):
        function = self.values or getattr(np, self.name)
        *inner, dtype = self.dtypes(operands)
        if self.name.startswith("logical"):
            return function(*[np.asarray(x != 0 if np.isscalar(x) else x) for x in operands])
        if not any(map(is_floating, inner)):
            if self.values:
                operands = [np.asarray(x, t) for x, t in zip(operands, inner, strict=True)]
            elif dtype == BOOL and inner[0] != BOOL:
                # NumPy compares any Python integer with an array of integers, but not of bools.
                operands = [x + 0 if getattr(x, "dtype", 0) == BOOL else x for x in operands]
            return function(*operands)
        operands = [float(x) if type(x) is int else x for x in operands]
        # Only a comparison, and a step to a neighbour, round a Python number to a half type.
        rounds = dtype == BOOL or self.name == "nextafter"
        operands = [
            np.asarray(x).astype(t if rounds or type(x) not in (float, complex) else _keeping(x, t))
            for x, t in zip(operands, inner, strict=True)
        ]
        if self.name == "nextafter":
            # As in C, of two equal numbers the second is given.
            return np.where(np.equal(*operands), operands[1], function(*operands))
        operands = list(map(wide, operands))
        values = np.asarray(function(*operands))
        ulps = self.complex_ulps if inner[0].kind == "c" else self.ulps
        if ulps is None:
            return values.astype(dtype)
        return Near(values, dtype, ulps, self.scale(values, *operands) if self.scale else 0)


def _keeping(number, dtype):
    """The dtype in which a Python number meets an array of `dtype`."""
    limits = np.finfo(np.float32)
    sizes = [abs(part) for part in (number.real, number.imag) if 0 < abs(part) < np.inf]
    fits = all(float(limits.tiny) <= size <= float(limits.max) for size in sizes)
    return np.result_type(dtype, np.float32 if fits else np.float64)


def _power_scale(result, base, exponent):
    """exp(exponent * log(base)) magnifies the rounding of its argument."""
    if result.dtype.kind != "c":
        return 0
    return np.nan_to_num(abs(result) * abs(exponent) * (1 + abs(np.log(base))))


def _named(names, *args, **kwargs):
    return [Op(name, *args, **kwargs) for name in names.split()]


OPS = [
    *_named("negative positive conj ceil floor trunc isnan isinf isfinite signbit add subtract"),
    *_named("equal not_equal less less_equal greater greater_equal copysign nextafter remainder"),
    *_named("bitwise_and bitwise_or bitwise_xor bitwise_invert"),
    *_named("bitwise_left_shift bitwise_right_shift"),
    *_named("logical_and logical_or logical_xor logical_not"),
    *_named("abs square multiply divide reciprocal sqrt", None, 4),
    *_named("exp log log2 log10 sin cos tan asin acos atan", 3, 8),
    *_named("sinh cosh tanh asinh acosh atanh atan2 hypot", 3, 8),
    *_named("maximum minimum", 0),
    Op("round", values=lambda x: np.rint(x) if is_floating(x.dtype) else x, types=np.rint),
    Op("sign", None, 4, _sign),
    Op("rsqrt", 2, 8, lambda x: 1 / np.sqrt(x), types=np.sqrt),
    Op("expm1", 3, 8, _expm1),
    Op("log1p", 3, 8, scale=lambda result, x: int(x.dtype.kind == "c")),
    Op("logaddexp", 3, scale=lambda *_: 1),
    Op("floor_divide", 1, values=_floor_divide),
    Op("pow", 3, 8, scale=_power_scale),
]
BY_NAME = {op.name: op for op in OPS}
BINARY = [op for op in OPS if op.ufunc.nin == 2]
every_op = pytest.mark.parametrize("op", OPS, ids=lambda op: op.name)
every_binary_op = pytest.mark.parametrize("op", BINARY, ids=lambda op: op.name)


def accepted(op):
    """The dtypes that `op` takes."""
    found = []
    for dtype in DTYPES:
        try:
            op.dtypes([np.zeros(0, dtype)] * op.ufunc.nin)
        except TypeError:
            continue
        found.append(dtype)
    return found


def draw_operands(op, d, first=None):
    """An Array, and for a binary op a second operand of any sort."""
    dtypes = accepted(op)
    first = d.array(dtypes) if first is None else first
    if op.ufunc.nin == 1:
        return [first]
    form = d.choice(["same", "same", "mixed", "mixed", "python", "scalar", "ndarray", "list"])
    shape = () if form == "scalar" else d.partner(first.shape)
    second = d.array([first.dtype] if form == "same" else dtypes, shape)
    if form == "python":
        second = d.choice(PYTHON_SCALARS[:7] + PYTHON_SCALARS[9:13])
    elif form == "list" and 0 < second.size < 100:
        second = second.tolist()
    elif form in ("scalar", "ndarray"):
        second = second.values[()]
    # Complex arithmetic on infinities is left to the implementation.
    if "c" in [np.asarray(getattr(x, "values", x)).dtype.kind for x in (first, second)]:
        return [
            d.array([x.dtype], x.shape, "tame", writable=True) if hasattr(x, "dtype") else 3
            for x in (first, second)
        ]
    return [first, second]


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
