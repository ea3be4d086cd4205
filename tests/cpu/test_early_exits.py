"""Reductions of bools, which stop at the first item that decides them."""

import numpy as np
import pytest
from arrays import assert_matches, make

import xtensor as xt

pytestmark = pytest.mark.usefixtures("on_the_cpu")

NAMES = ["any", "all", "max", "min", "argmax", "argmin"]
# An exit is sought in the first 2**16 items, or in the first sixteenth if that is more.
PLACES = {
    2**16: [0, 2**16 - 33, 2**16 - 1],
    2**16 + 1: [2**16 - 1, 2**16],
    200_003: [31, 32, 2**16 - 1, 2**16, 200_002],
    16 * 70_001: [70_000, 70_001],
}


def check(raw, **options):
    x = xt.asarray(raw.view(bool))
    for name in NAMES:
        expected = getattr(np, name)(raw != 0, **options)
        assert_matches(getattr(xt, name)(x, **options), expected, f"{name} of {raw.shape}")


def check_one_among_the_others(length, place, byte):
    for usual, odd in [(0, byte), (byte, 0)]:
        raw = np.full(length + 2, odd, np.uint8)[1:-1]  # a read past either end would show
        raw[:] = usual
        if place is not None:
            raw[place] = odd
        check(raw)


@pytest.mark.parametrize("byte", [1, 2, 128, 255])
def test_the_deciding_item_at_each_place_of_a_short_array(byte):
    for length in (1, 2, 31, 32, 33, 71):
        for place in [None, *range(length)]:
            check_one_among_the_others(length, place, byte)


@pytest.mark.parametrize("byte", [1, 128])
@pytest.mark.parametrize("length", PLACES)
def test_the_deciding_item_around_the_end_of_the_search(length, byte):
    for place in [None, *PLACES[length]]:
        check_one_among_the_others(length, place, byte)


@pytest.mark.parametrize("start", [3, 70_000])
def test_the_first_true_byte_wins_whatever_its_value(start):
    raw = np.zeros(start + 100, np.uint8)
    raw[start : start + 4] = 2, 1, 255, 127
    check(raw)
    check(np.where(raw, 0, np.arange(raw.size) % 255 + 1).astype(np.uint8))


def test_axes_that_leave_one_result_or_several():
    raw = np.zeros((1, 50, 1), np.uint8)
    raw[0, 37] = 1
    for values in (raw, 1 - raw):
        for axis in (None, 0, 1, 2):
            check(values, axis=axis)
            check(values, axis=axis, keepdims=True)


def test_positions_follow_the_indices_and_not_the_memory():
    raw = np.zeros((6, 7), np.uint8)
    raw[1, 5] = raw[4, 2] = 1
    for values in (raw, 1 - raw):
        for view in (values.T, values[::-1, ::-1], values[:, 1::2]):
            check(view)


def test_no_items():
    for shape, axis in [((0,), None), ((1, 0), 1), ((0, 3), None)]:
        x = make(np.zeros(shape, bool))
        assert not xt.any(x, axis=axis) and xt.all(x, axis=axis)
        for name in NAMES[2:]:
            with pytest.raises(ValueError):
                getattr(xt, name)(x, axis=axis)
