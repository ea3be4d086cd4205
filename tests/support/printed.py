"""Comparing what two programs print."""

import re

import pytest

_LONG_NUMBER = re.compile(r"-?\d+\.\d{13,}")


def assert_prints_the_same(found, expected):
    """To the letter, but for the last digits of a double that is printed in full."""
    assert _LONG_NUMBER.sub("#", found) == _LONG_NUMBER.sub("#", expected)
    numbers = [list(map(float, _LONG_NUMBER.findall(text))) for text in (found, expected)]
    assert numbers[0] == pytest.approx(numbers[1], rel=1e-14)
