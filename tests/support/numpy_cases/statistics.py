"""Reductions, running totals, means and variances."""

import numpy as np

from numpy_cases import Case, bools, complexes, floats, integers

MASK = np.array([[True, False, True, True], [False, True, True, True], [True, True, True, False]])
CASES = []

for name in "sum", "prod", "max", "amax", "min", "amin", "ptp", "mean", "var", "std", "all", "any":
    CASES += [
        Case(name, floats(3, 4)),
        Case(name, integers(2, 3, 4, dtype=np.int8), (0, 2), keepdims=True),
        Case(name, [[1.5, 2], [0, 4]], -1),
    ]
for name in "sum", "prod", "mean", "var", "std":
    CASES += [
        Case(name, complexes(3, 4), 1, where=MASK),
        Case(name, floats(3, 4), 0, None, floats(4)),
        Case(name, floats(3, 4, dtype=np.float32), 0, np.float64),
        Case(name, floats(3, 4, dtype=np.float16), where=MASK[0]),
        Case(name, integers(3, 4), None, np.int32),
        Case(name, bools(3, 4), 0, np.float32),
        Case(name, floats(0, 3), 0).without_gradient(),
    ]
for name in "sum", "prod", "max", "min":
    CASES += [
        Case(name, floats(3, 4), 1, initial=0.25, where=MASK),
        Case(name, integers(3, 4, dtype=np.int8), 0, initial=2.5),
        Case(name, integers(0, 3), 0, initial=7, keepdims=True),
        Case(name, floats(), 0),
    ]
for name in "var", "std":
    CASES += [
        Case(name, floats(3, 4), 0, ddof=1),
        Case(name, floats(3, 4), 1, correction=1.5, where=MASK),
        Case(name, floats(3, 4), 1, mean=floats(3, 1)),
        Case(name, floats(3, 4), 0, ddof=3).without_gradient(),
        Case(name, complexes(5), dtype=np.complex128),
    ]
for name in "all", "any":
    CASES += [Case(name, bools(3, 4), 1, where=~MASK), Case(name, bools(3, 4), 0, integers(4))]
for name in "argmax", "argmin":
    CASES += [
        Case(name, integers(3, 4)),
        Case(name, complexes(3, 4), 1, keepdims=True).without_gradient(),
        Case(name, integers(3, 4), 0, integers(4)),
        Case(name, 3, -1),
    ]
for name in "cumsum", "cumprod":
    CASES += [
        Case(name, floats(3, 4)),
        Case(name, integers(3, 4, dtype=np.int8), 1),
        Case(name, floats(3, 4), 0, None, floats(3, 4)),
        Case(name, 2, 0, np.float32),
    ]
for name in "cumulative_sum", "cumulative_prod":
    CASES += [Case(name, floats(5)), Case(name, floats(3, 4), axis=1, include_initial=True)]

CASES += [
    Case("count_nonzero", integers(3, 4, low=0, high=2)),
    Case("count_nonzero", bools(3, 4), 0, keepdims=True),
    Case("average", floats(3, 4)),
    Case("average", floats(3, 4), 0, returned=True),
    Case("average", floats(3, 4), 1, floats(4, low=0.5), True),
    Case("average", integers(2, 3, 4), (2, 0), integers(4, 2, low=1), keepdims=True),
    Case("average", floats(5, dtype=np.float32), weights=[1, 2, 3, 4, 5], returned=True),
]

CASES += [
    Case("cov", floats(3, 6)),
    Case("cov", floats(6), integers(6), bias=True),
    Case("cov", complexes(6, 2), rowvar=False, ddof=2),
    Case("cov", floats(2, 5), fweights=integers(5, low=1), aweights=floats(5, low=0.5)),
    Case("cov", floats(6, dtype=np.float32)),
    Case("cov", integers(2, 6), dtype=np.float32),
    Case("cov", floats(2, 3), ddof=3).without_gradient(),
    Case("corrcoef", floats(3, 6)),
    Case("corrcoef", floats(6, 2), floats(6), False),
    Case("corrcoef", integers(6)),
]
