"""Histograms and their kin."""

import numpy as np

from numpy_cases import Case, bools, floats, integers

CASES = [
    Case("histogram", floats(5, 8)),
    Case("histogram", integers(40), 6, (-3, 3)),
    Case("histogram", np.arange(31, dtype=np.float32) / 10, 30),
    Case(
        "histogram", floats(40), np.array([-1, 0, 0.5, 3]), density=True, weights=floats(40, low=0)
    ),
    Case("histogram", integers(40), [-5, 0, 0, 5], weights=integers(40, dtype=np.int16)),
    Case("histogram", [1, np.nan, np.inf, 2], 2, (0, 2)),
    Case("histogram", [2, 2], 3),
    Case("histogram", []),
    Case("histogram_bin_edges", floats(20), 4),
    Case("histogram_bin_edges", floats(60), "fd", (-1, 1)),
    Case("histogram2d", floats(30), floats(30), 3),
    Case("histogram2d", floats(30), integers(30), [2, [-9, 0, 4]], density=True),
    Case("histogram2d", floats(30), floats(30), [-1, 0, 1], weights=floats(30)),
    Case("histogramdd", floats(30, 3), (2, 3, 1), [None, (-1, 1), None]),
    Case("histogramdd", [integers(30), integers(30)], 2, weights=integers(30)),
    Case("histogramdd", floats(9, dtype=np.float32)),
    Case("bincount", integers(20, low=0)),
    Case("bincount", integers(20, low=0, dtype=np.uint8), floats(20), 12),
    Case("bincount", bools(5), integers(5)),
    Case("bincount", [], minlength=2),
]
for rule in "auto", "doane", "fd", "rice", "scott", "sqrt", "sturges":
    CASES += [Case("histogram", floats(100) ** 3, rule).without_gradient()]
    CASES += [Case("histogram_bin_edges", integers(64, dtype=np.int8) * 14, rule)]
CASES += [Case("histogram", floats(50) ** 3, "stone").without_gradient()]
for edges in [-3, 0, 0, 4], [4, 0, -3]:
    CASES += [Case("digitize", integers(4, 5), edges, right) for right in (False, True)]
