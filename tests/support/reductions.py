"""What the references of sums, means and spreads have in common."""

import math

import numpy as np
from arrays import DTYPES, HALVES, Near, is_floating, wide


def floating_dtype(dtype):
    return dtype if is_floating(dtype) else np.dtype(float)


def ulps_for(dtype, otherwise=16):
    return 1 if dtype in HALVES else otherwise


def draw_with_gaps(d, dtypes=DTYPES):
    x = d.array(dtypes, kind="tame", writable=True)
    if is_floating(x.dtype):
        x.values[d.rng().random(x.shape) < d.choice([0.2, 0.0, 0.9])] = np.nan
    return x


def reference_total(function, x, dtype=None, **options):
    if not is_floating(x.dtype if dtype is None else dtype):
        return function(x, dtype=dtype, **options)
    dtype = x.dtype if dtype is None else dtype
    x = wide(x.astype(dtype))
    # Running totals are added in order, so their error grows with the length.
    ulps = 8 + (math.sqrt(x.size) if "include_initial" in options and dtype not in HALVES else 0)
    if dtype in HALVES and "sum" in function.__name__:
        return Near(function(x, **options), dtype, 1, function(abs(x), **options) / 256)
    return Near(function(x, **options), dtype, ulps, function(abs(x), **options))
