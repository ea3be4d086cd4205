"""Medians, quantiles, and the functions that skip NaN."""

import numpy as np

from numpy_cases import Case, bools, complexes, floats, integers
from xtensor._numpy.quantile_methods import RULES


def holed(*shape, dtype=np.float64):
    x = floats(*shape, dtype=dtype)
    x.flat[1::5] = np.nan
    return x


CASES = [
    Case("median", floats(3, 4)),
    Case("median", integers(3, 4, 5), (0, 2), keepdims=True),
    Case("median", holed(4, 3), 1, floats(4)),
    Case("median", complexes(6)),
    Case("median", bools(5)),
    Case("median", floats(0, 2), 0).without_gradient(),
    Case("median", floats(2, 2500), 1),
    Case("median", holed(2501)).without_gradient(),
    Case("nanmedian", holed(4, 6), 1),
    Case("nanmedian", holed(3000, dtype=np.float32)),
    Case("nanmedian", holed(1, 3), 0, keepdims=True),
    Case("quantile", floats(3, 5), floats(2, 2, low=0, high=1), 1, keepdims=True),
    Case("quantile", floats(7, dtype=np.float32), 0.3),
    Case("quantile", floats(7, dtype=np.float32), [0.3]),
    Case("quantile", integers(7), 1),
    Case("quantile", holed(4, 3), [0.1, 0.8], 1, floats(2, 4)),
    Case("percentile", integers(3000, low=0, high=9000), 12.3),
    Case("percentile", floats(3000), 100, method="lower"),
    Case("percentile", floats(3, 4, dtype=np.float16), 40, (0, 1)),
    Case("nanpercentile", holed(4, 6), [10, 75], 0),
    Case("nanpercentile", integers(4, 6), 30),
]
for method in RULES:
    CASES += [
        Case("quantile", integers(2, 8), [k / 16 for k in range(17)], 1, method=method),
        Case("nanquantile", holed(3, 7), [0, 0.25, 0.4, 0.5, 1], 1, method=method),
    ]
for name, weights in ("quantile", [0, 2, 1, 0]), ("nanquantile", integers(4, 4, low=1)):
    CASES += [Case(name, holed(4, 4), [0, 0.5, 1], 1, method="inverted_cdf", weights=weights)]

for name in "nansum", "nanprod", "nanmax", "nanmin", "nanmean", "nanvar", "nanstd":
    CASES += [
        Case(name, holed(3, 4)),
        Case(name, holed(3, 4, dtype=np.float32), 1, keepdims=True),
        Case(name, holed(1, 3), 0, out=floats(3)).without_gradient(),
        Case(name, holed(3, 4) + 1j * floats(3, 4), 0),
        Case(name, integers(3, 4, dtype=np.int8), -1),
    ]
SOME = [True, True, False, True]
for name in "nansum", "nanprod", "nanmax", "nanmin":
    CASES += [Case(name, holed(3, 4), 1, initial=0.5, where=SOME)]
for name in "nanmean", "nanvar", "nanstd":
    CASES += [Case(name, holed(3, 4), 1, where=SOME), Case(name, holed(3, 4), 0, np.float32)]
for name in "nanvar", "nanstd":
    CASES += [Case(name, holed(3, 4), 0, ddof=2), Case(name, holed(3, 4), 1, mean=floats(3, 1))]
for name in "nanargmax", "nanargmin", "nancumsum", "nancumprod":
    CASES += [Case(name, holed(3, 4)), Case(name, holed(3, 4), 0), Case(name, integers(3, 4), 1)]
