"""Comparison within a tolerance."""

from typing import Any

from xtensor import _native
from xtensor._namespace.array.conversion import among, asarray, beside, convert
from xtensor._namespace.common.defaults import resolve_device
from xtensor._namespace.common.dtypes import widened
from xtensor._namespace.common.slabs import map_slabs
from xtensor._namespace.common.types import ArrayLike
from xtensor._namespace.standard import data_types
from xtensor._namespace.standard.manipulation_functions import broadcast_shapes
from xtensor._native import Array, ops, reductions


def _is_integer(x: object) -> bool:
    return isinstance(x, int) or (isinstance(x, Array) and x.dtype.kind in "iu")


def _integer_distance(x1: Any, x2: Any, rough: Array) -> Array:
    """`abs(x1 - x2)` of integers, where `rough` is that distance after rounding them to floats.

    A small distance is taken exactly in int64, where it is right even if the operands wrap.
    """
    a, b = (
        convert(x, data_types.int64) if isinstance(x, Array) else (x + 2**63) % 2**64 - 2**63
        for x in (x1, x2)
    )
    return ops.where(rough < 2**53, abs(beside(rough, a - b)), rough)


def isclose(
    x1: ArrayLike,
    x2: ArrayLike,
    /,
    rtol: ArrayLike = 1e-5,
    atol: ArrayLike = 1e-8,
    equal_nan: bool = False,
    *,
    out: Array | None = None,
) -> Array:
    """Whether `abs(x1 - x2) <= atol + rtol * abs(x2)`. An infinity is close only to itself."""
    device = resolve_device(next((x.device for x in (x1, x2) if isinstance(x, Array)), None))
    given: list[Any] = [
        x if isinstance(x, Array | int | float | complex) else among((x1, x2), x, device)
        for x in (x1, x2, rtol, atol)
    ]
    dtype = _native.common_dtype((*given[:2], 1.0))

    def compare(x1: Any, x2: Any, rtol: Any, atol: Any) -> Array:
        a, b = (asarray(x, dtype=dtype, device=getattr(x, "device", device)) for x in (x1, x2))
        a, b = (convert(x, widened(dtype)) for x in (a, b))
        distance = abs(a - b)
        if _is_integer(x1) and _is_integer(x2):
            distance = _integer_distance(x1, x2, distance)
            return ops.logical_or(distance <= abs(b) * rtol + atol, distance == 0)
        close = (distance <= abs(b) * rtol + atol) & ops.isfinite(b)
        if equal_nan:
            close = close | (ops.isnan(a) & ops.isnan(b))
        return ops.logical_or(close, a == b)

    shapes = {x.shape for x in given if isinstance(x, Array)}
    shape = shapes.pop() if len(shapes) == 1 else broadcast_shapes(*shapes)
    result = map_slabs(compare, shape, data_types.bool, device, *given)
    return result if out is None else ops.logical_or(result, False, out=out)


def allclose(
    x1: ArrayLike,
    x2: ArrayLike,
    /,
    rtol: ArrayLike = 1e-5,
    atol: ArrayLike = 1e-8,
    equal_nan: bool = False,
) -> bool:
    """Whether `isclose` holds everywhere, as a Python bool."""
    return bool(reductions.all(isclose(x1, x2, rtol, atol, equal_nan)))
