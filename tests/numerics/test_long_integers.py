"""64-bit integers keep every digit. The oracle is Python, whose comparisons are exact."""

import bisect
import itertools
import math

import pytest

import xtensor as xt

NEAR_EDGES = sorted(
    {e + d for e in (-(2**63), -(2**53), 0, 2**53, 2**62, 2**63, 2**64) for d in range(-3, 4)}
)
DTYPES = ["int8", "uint8", "int64", "uint64", "float32", "float64"]


def edges(dtype):
    if xt.isdtype(dtype, "integral"):
        limits = xt.iinfo(dtype)
        return xt.asarray([n for n in NEAR_EDGES if limits.min <= n <= limits.max], dtype=dtype)
    return xt.asarray(
        sorted([*map(float, NEAR_EDGES), -0.5, 1.5, -math.inf, math.inf]), dtype=dtype
    )


@pytest.mark.parametrize(("first", "second"), list(itertools.product(DTYPES, DTYPES)))
def test_searches_between_any_two_dtypes(first, second):
    ordered, values = edges(first)[1::2], edges(second)
    listed = ordered.tolist()
    for side, search in ("left", bisect.bisect_left), ("right", bisect.bisect_right):
        expected = [search(listed, value) for value in values.tolist()]
        assert xt.searchsorted(ordered, values, side=side).tolist() == expected
    expected = [value in listed for value in values.tolist()]
    assert xt.isin(values, ordered).tolist() == expected
    assert (~xt.isin(values, ordered, invert=True)).tolist() == expected


def test_searches_for_python_numbers():
    x = xt.arange(2**62, 2**62 + 4, dtype=xt.uint64)
    assert xt.searchsorted(x, xt.asarray([2**62 + 2])).tolist() == [2]
    assert xt.searchsorted(x, [2**62 + 2, -1]).tolist() == [2, 0]
    assert [int(xt.searchsorted(x, n)) for n in (2**62 + 2, -1, 2**70, math.nan)] == [2, 0, 4, 4]
    assert xt.isin(x, [2**62 + 2, -1]).tolist() == [False, False, True, False]
    assert xt.isin(x, [2**62 + 2, 2**63]).tolist() == [False, False, True, False]
    assert xt.searchsorted(x, [2**62 + 2, 2**63]).tolist() == [2, 4]


@pytest.mark.parametrize(
    ("first", "last", "dtype"),
    [
        (0, 2**62 + 1, "int64"),
        (2**63 - 1, -(2**63), "int64"),
        (2**62, 2**62 + 5, "int64"),
        (1, 2**64 - 1, "uint64"),
        (255, 0, "uint8"),
        (-7, 100, "int8"),
    ],
)
@pytest.mark.parametrize("endpoint", [True, False])
def test_linspace_of_integers(first, last, dtype, endpoint):
    for num in 0, 1, 2, 7, 50:
        expected = [first + i * (last - first) // max(1, num - endpoint) for i in range(num)]
        found = xt.linspace(first, last, num, dtype=dtype, endpoint=endpoint)
        assert (found.dtype, found.tolist()) == (dtype, expected)


def test_the_ends_of_a_linspace():
    assert xt.linspace(0.5, 2**62 + 1, 2, dtype=xt.int64).tolist() == [0, 2**62 + 1]
    assert xt.linspace(0, 256, 2, dtype=xt.uint8, endpoint=False).tolist() == [0, 128]
    with pytest.raises(OverflowError, match="linspace: 256 is out of bounds for uint8"):
        xt.linspace(0, 256, 2, dtype=xt.uint8)


def test_relatives_that_took_a_detour_through_floats():
    large = 2**62 + 1
    x = xt.asarray([large, large + 2])
    assert xt.asarray([[1], [2**63 + 1]]).tolist() == [[1], [2**63 + 1]]
    assert xt.arange(large, large + 2, 1.0, dtype=xt.int64).tolist() == [large, large + 1]
    assert xt.diff(x.astype(xt.uint64), prepend=large).tolist() == [0, 2]
    assert xt.isclose(x, x + xt.asarray([1, 2]), rtol=0, atol=1).tolist() == [True, False]
    assert xt.isclose(x.astype(xt.uint64), large, rtol=0).tolist() == [True, False]
    assert not xt.isclose(xt.asarray(2**64 - 1), -1)
    assert [float(f(x)) for f in (xt.var, xt.std, xt.nanvar, xt.nanstd, xt.cov)] == [1, 1, 1, 1, 2]
    assert float(xt.std(xt.asarray([-(2**63), 2**63 - 1]))) == 2**63
