"""Operands with ties and special values, and the stable order that they should sort into."""

import numpy as np
from arrays import DTYPES, HALVES, wide


def comparable(x):
    return wide(x) if x.dtype in HALVES else x


def draw_mixed(d, dtypes=DTYPES, shape=None, min_dims=0):
    return d.array(dtypes, shape, d.choice(["ties", "wild"]), min_dims)


def stable_argsort(x, axis=-1, descending=False):
    if axis is None:
        x, axis = x.ravel(), 0
    if not descending:
        return np.argsort(comparable(x), axis, stable=True)
    return x.shape[axis] - 1 - np.flip(stable_argsort(np.flip(x, axis), axis), axis)


def stable_sort(x, axis=-1, descending=False):
    return np.take_along_axis(x, stable_argsort(x, axis, descending), axis)
