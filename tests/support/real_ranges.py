"""Operands that span the whole range of the real functions."""

import numpy as np

TRANSCENDENTAL = [
    *["exp", "expm1", "log", "log1p", "log2", "log10", "sin", "cos", "tan"],
    *["asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"],
]


def edge_values(dtype):
    info = np.finfo(dtype)
    odd = 2 / info.eps - 1  # the largest odd integer
    values = [0, info.smallest_subnormal, info.tiny, 0.5, 1 - info.epsneg, 1, 1 + info.eps, 1.5]
    values += [2, 3, odd / 2, odd, odd + 1, info.max, np.inf, np.nan]
    values = np.array(values, dtype)
    return np.concatenate([values, -values])


def whole_range(dtype, n):
    """Values of every size and both signs, and more where algorithms switch or cancel."""
    rng = np.random.default_rng(0)
    info = np.finfo(dtype)
    overflow, underflow = np.log(info.max), -np.log(info.smallest_subnormal)
    regions = [
        2 ** rng.uniform(info.minexp, info.maxexp, n),
        2 ** rng.uniform(-60, 60, n),
        info.tiny * 2 ** rng.uniform(-info.nmant, 0, n),
        rng.uniform(0, 2, n),
        rng.uniform(0, 25, n),
        rng.uniform(0, underflow + 1, n),
        rng.choice([overflow, underflow], n) + rng.uniform(-1, 1, n),
        1 + rng.uniform(-1, 1, n) * 2 ** rng.uniform(-info.nmant, 0, n),
        np.floor(2 ** rng.uniform(0, 45, n)) * (np.pi / 2),
    ]
    x = np.concatenate(regions).astype(dtype)
    return np.where(rng.random(x.size) < 0.5, x, -x)


def power_operands(dtype, n):
    """Bases of every size, with exponents that spread the results over the whole range."""
    rng = np.random.default_rng(1)
    x = whole_range(dtype, n)
    reach = -np.log(np.finfo(dtype).smallest_subnormal) + 1
    y = rng.uniform(-reach, reach, x.size) / np.log(np.abs(x))
    return x, np.where((x < 0) & (rng.random(x.size) < 0.9), np.rint(y), y).astype(dtype)
