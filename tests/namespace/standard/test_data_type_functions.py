"""Casts, promotion and the properties of dtypes."""

import itertools
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from arrays import (
    BOOL,
    COMPLEX,
    DTYPES,
    FLOATS,
    HALVES,
    INTEGERS,
    SIGNED,
    assert_matches,
    is_floating,
    make,
    promoted,
    quiet,
    real_dtype,
    sample,
    special_values,
    wide,
)
from records import Operand, Record, call, compare, each

import xtensor as xt

# These give no arrays, so they have tests of their own below.


def _round_to_half(values, dtype):
    """The nearest number, and of two the even one, found in a list of all that `dtype` has."""
    with quiet():
        grid = wide(np.arange(2**15, dtype=np.uint16).view(dtype))
    grid = grid[np.isfinite(grid)]
    grid = np.append(grid, 2 * grid[-1] - grid[-2])  # where infinity would be
    middles, size = (grid[:-1] + grid[1:]) / 2, np.abs(wide(values))
    bits = np.searchsorted(middles, size)
    ties = np.searchsorted(middles, size, "right") > bits
    up = bits % 2 == 1
    if values.dtype.kind in "iu":  # float64 may have rounded these onto a tie
        for at in map(tuple, np.argwhere(ties)):
            excess = abs(int(values[at])) - Fraction(size[at])
            up[at] = excess > 0 if excess else up[at]
    bits = (bits + (ties & up) + 2**15 * np.signbit(wide(values))).astype(np.uint16)
    return np.where(np.isnan(size), np.array(np.nan, dtype), bits.view(dtype))


def _astype(x, dtype):
    if x.dtype.kind == "c" and dtype.kind not in "cb":
        raise TypeError
    if dtype in HALVES:
        return _round_to_half(x.ravel(), dtype).reshape(x.shape)
    return (wide(x) if x.dtype in HALVES else x).astype(dtype)


def _in_range(values, dtype):
    """Floats that an integer dtype cannot hold have no specified cast."""
    if dtype.kind not in "iu" or not is_floating(values.dtype) or values.dtype.kind == "c":
        return values
    with quiet():
        info, whole = np.iinfo(dtype), np.trunc(wide(values))
    return np.where((whole >= info.min) & (whole < info.max + 1), values, np.zeros_like(values))


def _astype_arguments(d):
    x, dtype = d.array(writable=True), d.choice(DTYPES)
    return call(Operand(_in_range(x.values, dtype), x.layout), dtype)


RECORDS = [Record("astype", _astype_arguments, _astype)]


@each(RECORDS)
def test_matches_the_reference(record, data):
    record.check(data)


@pytest.mark.parametrize("source", DTYPES, ids=str)
def test_every_cast(source):
    powers = 2.0 ** np.array([7, 8, 15, 16, 31, 32, 63, 64])
    edges = np.concatenate([powers, -powers, powers - 0.5, powers * (1 - 2.0**-24), [-0.9, 0.9]])
    with quiet():
        edges = np.append(edges, np.nextafter(powers, 0)).astype(source)
    values = np.concatenate([special_values(source), sample((301,), source), edges])
    for target, layout in itertools.product(DTYPES, ["contiguous", "stepped"]):
        compare(xt.astype, _astype, call(Operand(_in_range(values, target), layout), target))


@pytest.mark.parametrize("half", HALVES, ids=str)
def test_every_half_precision_number_widens_exactly(half):
    every = np.arange(2**16, dtype=np.uint16).view(half)
    for target in [*FLOATS, BOOL, COMPLEX[1]]:
        compare(xt.astype, _astype, call(Operand(every), target))


@pytest.mark.parametrize("half", HALVES, ids=str)
@pytest.mark.parametrize("source", FLOATS[:2], ids=str)
def test_floats_round_once_at_and_beside_every_tie(source, half):
    with quiet():
        grid = wide(np.arange(2**15, dtype=np.uint16).view(half))
    grid = grid[np.isfinite(grid)]
    ties = (grid + np.diff(grid, append=2 * grid[-1] - grid[-2]) / 2).astype(source)
    values = np.concatenate([ties, np.nextafter(ties, 0), -np.nextafter(ties, np.inf)])
    compare(xt.astype, _astype, call(Operand(values), half))
    for value in values[::1999]:
        assert_matches(xt.full((), float(value), dtype=half), _astype(np.array(value), half))


@pytest.mark.parametrize("source", [*SIGNED[:2], *INTEGERS[4:6]], ids=str)
@pytest.mark.parametrize(("target", "digits"), [(HALVES[1], 8), (FLOATS[1], 24)], ids=str)
def test_integers_round_once_beside_ties(source, target, digits):
    sign = -1 if source.kind == "i" else 1
    for top in range(digits + 1, int(np.iinfo(source).max).bit_length()):
        low, step = 2**top, 2 ** (top - digits + 1)
        values = [low + step // 2 + offset for offset in (-1, 0, 1, step - 1, step, step + 1)]
        rounded = [low + step * count for count in (0, 0, 1, 1, 2, 2)]
        for factor in (1, sign):
            expected = (factor * np.array(rounded, float)).astype(target)
            assert_matches(xt.astype(make(np.array(values, source) * factor), target), expected)


def test_astype_copies_unless_told_not_to():
    x = make([1.0])
    assert xt.astype(x, xt.float64) is not x
    assert xt.astype(x, xt.float64, copy=False) is x
    assert_matches(xt.astype(x, xt.int8, copy=False), np.array([1], np.int8))


@pytest.mark.covers("can_cast", "result_type")
def test_result_type_and_can_cast_of_every_pair():
    for first, second in itertools.product(DTYPES, repeat=2):
        expected = promoted(first, second)
        assert xt.result_type(first, second) == expected
        assert xt.result_type(make(np.zeros((), first)), second.type(0)) == expected
        assert xt.can_cast(first, second) == (expected == second)
        assert xt.can_cast(make(np.zeros(1, first)), second) == (expected == second)


def test_result_type_of_every_triple():
    for dtypes in itertools.product(DTYPES, repeat=3):
        assert xt.result_type(*dtypes) == promoted(*dtypes), dtypes


def test_result_type_with_python_scalars():
    scalars = [True, 1, 1.0, 1j]
    for items in itertools.product(DTYPES + scalars, scalars):
        assert xt.result_type(*items) == xt.result_type(*items[::-1]) == promoted(*items), items


@pytest.mark.covers("finfo")
@pytest.mark.parametrize("dtype", FLOATS + COMPLEX, ids=str)
def test_finfo(dtype):
    expected = ml_dtypes.finfo(real_dtype(dtype))
    for info in xt.finfo(dtype), xt.finfo(make(np.zeros(1, dtype))):
        assert (info.bits, info.dtype) == (expected.bits, expected.dtype)
        for field in ("eps", "max", "min", "smallest_normal"):
            assert type(getattr(info, field)) is float
            assert getattr(info, field) == float(getattr(expected, field))


@pytest.mark.covers("iinfo")
@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_iinfo(dtype):
    expected = np.iinfo(dtype)
    for info in xt.iinfo(dtype), xt.iinfo(make(np.zeros(1, dtype))):
        assert (info.bits, info.min, info.max) == (expected.bits, expected.min, expected.max)
        assert info.dtype == dtype


@pytest.mark.covers("isdtype")
def test_isdtype():
    kinds = ["bool", "signed integer", "unsigned integer", "integral", "real floating"]
    kinds += ["complex floating", "numeric", ("bool", xt.int8), (), xt.float32]
    for dtype, kind in itertools.product(DTYPES, kinds):
        assert xt.isdtype(dtype, kind) is np.isdtype(np.float16 if dtype in HALVES else dtype, kind)


def test_constants():
    assert (xt.e, xt.pi, xt.inf, xt.newaxis) == (np.e, np.pi, np.inf, None)
    assert np.isnan(xt.nan)
    assert [getattr(xt, dtype.name) for dtype in DTYPES] == DTYPES
