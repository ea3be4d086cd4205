"""Whether two arrays are equal, or close."""

import math
from typing import Any

from xtensor._namespace.extra import closeness
from xtensor._native import Array, ops, reductions
from xtensor._numpy.calls import native
from xtensor._numpy.casting import warn
from xtensor._numpy.operands import operands, weak_operands

__all__ = ["allclose", "array_equal", "array_equiv", "isclose"]


@native
def isclose(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: Any = False) -> Array:
    """Whether `abs(a - b) <= atol + rtol * abs(b)`. An infinity is close only to itself."""
    x1, x2, relative, absolute = weak_operands(a, b, rtol, atol)
    if any(isinstance(x, float) and not math.isfinite(x) for x in (rtol, atol)):
        warn(f"One of rtol or atol is not valid, atol: {atol}, rtol: {rtol}")
    return closeness.isclose(x1, x2, relative, absolute, bool(equal_nan))


@native
def allclose(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: Any = False) -> bool:
    """Whether `isclose` holds everywhere."""
    x1, x2, relative, absolute = weak_operands(a, b, rtol, atol)
    return bool(reductions.all(isclose(x1, x2, relative, absolute, equal_nan)))


@native
def array_equal(a1: Any, a2: Any, equal_nan: Any = False) -> bool:
    """Whether two arrays have one shape and equal elements."""
    a, b = operands(a1, a2)
    if a.shape != b.shape:
        return False
    return bool(reductions.all((a == b) | (ops.isnan(a) & ops.isnan(b)) if equal_nan else a == b))


@native
def array_equiv(a1: Any, a2: Any) -> bool:
    """Whether two arrays broadcast together, and then have equal elements."""
    a, b = operands(a1, a2)
    extents = zip(reversed(a.shape), reversed(b.shape), strict=False)
    return all(m == n or 1 in (m, n) for m, n in extents) and bool(reductions.all(a == b))
