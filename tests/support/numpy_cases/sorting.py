"""Sorting, searching and sets. Ties and partitions on the CPU are in test_orders.py."""

import numpy as np

from numpy_cases import Case, bools, complexes, floats, integers

NANS = np.array([2.0, np.nan, -1.0, np.nan, 0.5, np.nan])

CASES = [
    Case("sort", floats(3, 4)),
    Case("sort", floats(20, 10).T, 0, "stable"),
    Case("sort", integers(3, 4), None),
    Case("sort", complexes(5)),
    Case("sort", NANS),
    Case("argsort", floats(3, 4), 0),
    Case("argsort", integers(40), kind="mergesort"),
    Case("argsort", integers(4, 9), None, stable=True),
    Case("argsort", complexes(5)),
    Case("argsort", 3),
    Case("sort_complex", floats(5)),
    Case("sort_complex", integers(5, dtype=np.int16)),
    Case("partition", floats(3, 30), 7).seen_through(lambda x: x[:, 7]),
    Case("partition", floats(9, 2), [1, -2], 0).seen_through(lambda x: x[1::6]),
    Case("argpartition", floats(30, 3), 7, 0).seen_through(lambda x: x[7]),
    Case("argpartition", floats(3, 4), np.array([2, 5]), None).seen_through(lambda x: x[2:6:3]),
    Case("lexsort", (floats(12), integers(12, low=0, high=3), bools(12))),
    Case("lexsort", integers(2, 5, 3, low=0, high=3), 0),
    Case("searchsorted", np.arange(9) // 2, integers(2, 3), "right"),
    Case("searchsorted", np.array([0.1, 0.2], np.float32), 0.1, "right"),
    Case("searchsorted", np.array([3, 1, 2]), [2.5, 0], sorter=[1, 2, 0]),
    Case("searchsorted", np.sort(complexes(5)), complexes(3)),
    Case("unique", integers(4, 5)),
    Case("unique", integers(4, 5), True, True, True),
    Case("unique", NANS, True, True, True),
    Case("unique", NANS, return_counts=True, equal_nan=False),
    Case("unique", integers(12, 2, low=0, high=2), True, True, True, 0),
    Case("unique", floats(2, 3, 2), axis=1, return_inverse=True),
    Case("unique", integers(3, 0), True, True, True, 0),
    Case("unique_all", integers(4, 5)),
    Case("unique_counts", NANS),
    Case("unique_inverse", integers(4, 5)),
    Case("unique_values", floats(4, 5)),
    Case("isin", integers(4, 5), [1, 2, -3]),
    Case("isin", integers(4, 5, dtype=np.int8), integers(12, high=3), invert=True),
    Case("isin", np.array([-(2**63), 2**63 - 1, 5]), np.arange(1, 12), kind="table"),
    Case("isin", integers(4, 5) / 2, integers(12)),
    Case("isin", 3, []),
    Case("intersect1d", integers(12), integers(3, 4), return_indices=True),
    Case("intersect1d", np.array([3, 1, 2]), np.array([2, 5, 3]), True),
    Case("union1d", floats(3), integers(2, 2)),
]
for name in "intersect1d", "union1d", "setdiff1d", "setxor1d":
    CASES += [Case(name, integers(12), integers(3, 4, dtype=np.int8)), Case(name, NANS, [np.nan])]
CASES += [Case(name, np.array([3, 1, 2]), [2, 5], True) for name in ("setdiff1d", "setxor1d")]
