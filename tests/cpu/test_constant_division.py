"""`//` and `%` by one divisor, which the CPU does by multiplying, against division in int64."""

import numpy as np
import pytest
from arrays import assert_matches, make

import xtensor as xt

pytestmark = pytest.mark.usefixtures("on_the_cpu")

WIDER = ["int16", "uint16", "int32", "uint32"]
OPS = [(xt.floor_divide, np.floor_divide), (xt.remainder, np.remainder)]


def exact(reference, x, y):
    """A divisor of 0 gives 0, and the one quotient that is too large wraps."""
    with np.errstate(divide="ignore"):
        return reference(x.astype(np.int64), np.asarray(y, np.int64)).astype(x.dtype)


def check(values, divisor):
    x = make(values)
    for op, reference in OPS:
        assert_matches(op(x, divisor), exact(reference, values, divisor), f"by {divisor}")


def edge_divisors(info):
    near_powers = {2**bit + offset for bit in range(info.bits + 1) for offset in (-2, -1, 0, 1, 2)}
    others = {7, 10, 11, 13, 60, 641, 1000, 6700417, 10**9 + 7, info.max // 3, -7, info.min}
    return sorted(d for d in near_powers | others if info.min <= d <= info.max)


def edge_dividends(rng, info, divisor):
    """Both sides of the multiples: an error of the reciprocal shows first at the largest."""
    size = abs(divisor) or 1
    low, high = info.min // size, info.max // size
    quotients = [low, low + 1, low + 2, -1, 0, 1, high - 1, high, *rng.integers(low, high + 1, 40)]
    values = (np.array(quotients)[:, None] * size + [-1, 0, 1]).ravel()
    return np.clip([*values, info.min, info.max], info.min, info.max).astype(info.dtype)


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_every_byte_by_every_byte(dtype):
    values = np.arange(256).astype(dtype)
    for divisor in values.tolist():
        check(values, divisor)


@pytest.mark.parametrize("dtype", WIDER)
def test_edge_divisors_and_random_ones(dtype):
    rng, info = np.random.default_rng(0), np.iinfo(dtype)
    drawn = rng.integers(2, info.max, 100) >> rng.integers(0, info.bits - 2, 100)
    for divisor in edge_divisors(info) + drawn.tolist():
        check(edge_dividends(rng, info, divisor), divisor)


@pytest.mark.parametrize("dtype", ["int16", "uint16"])
def test_every_dividend_of_16_bits(dtype):
    values = np.arange(2**16).astype(dtype)
    for divisor in (2, 3, 7, 256, 257, 2**14 + 1, np.iinfo(dtype).max):
        check(values, divisor)


@pytest.mark.parametrize("dtype", ["int8", "uint8", *WIDER])
def test_tails_and_results_in_place_of_either_operand(dtype):
    rng, info = np.random.default_rng(0), np.iinfo(dtype)
    for length in (31, 32, 33, 63, 65, 129, 5001):
        values = rng.integers(info.min, info.max, length, dtype, endpoint=True)
        sevens = np.full(length, 7, dtype)
        for op, reference in OPS:
            for layout in ("contiguous", "misaligned", "stepped"):
                for target in (0, 1):
                    operands = make(values, layout), make(sevens, layout)
                    op(*operands, out=operands[target])
                    assert_matches(operands[target], exact(reference, values, 7))
            x = make(sevens)
            assert_matches(op(x, x, out=x), exact(reference, sevens, 7))
            x = make(np.append(sevens[:1], values))
            assert_matches(op(x, x[0], out=x)[1:], exact(reference, values, 7))


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32"])
def test_divisors_that_are_not_all_the_same(dtype):
    values = np.full(70, 100, dtype)
    for op, reference in OPS:
        for place in range(70):
            divisors = np.full(70, 7, dtype)
            divisors[place] = 3
            assert_matches(op(make(values), make(divisors)), exact(reference, values, divisors))
        rows, column = np.tile(values, (9, 1)), np.arange(9, dtype=dtype)[:, None]
        assert_matches(op(make(rows), make(column)), exact(reference, rows, column))
