"""Operands and references for products of vectors and matrices."""

import numpy as np
from arrays import DTYPES, HALVES, Near, is_floating, promoted, wide
from records import call


def draw_pair(d, first, second, dtypes=DTYPES):
    x = d.array(dtypes, first, "tame")
    return x, d.array(d.choice([[x.dtype], dtypes]), second, "tame")


def draw_side(d):
    return d.choice([3, 2, 1, 5, 0, 17, 40])


def product(function, x, y, **options):
    dtype = promoted(x, y)
    x, y = x.astype(dtype), y.astype(dtype)
    if not is_floating(dtype):
        return function(x, y, **options)
    if function is np.linalg.cross:
        scale = abs(wide(x)).max(initial=0) * abs(wide(y)).max(initial=0)
    else:
        scale = function(abs(wide(x)), abs(wide(y)), **options)
    return Near(function(wide(x), wide(y), **options), dtype, 1 if dtype in HALVES else 8, scale)


def draw_vectors(d, length, dtypes=DTYPES):
    before, after = d.small_shape(0, 2), d.small_shape(0, 1)
    pair = draw_pair(d, (*before, length, *after), (*d.partner(before), length, *after), dtypes)
    return call(*pair, axis=-1 - len(after))
