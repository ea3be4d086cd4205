"""Complex numbers to and from their magnitudes and angles."""

import math

from xtensor import _native
from xtensor._namespace.array.conversion import as_array, as_result, convert
from xtensor._namespace.array.precision import rounded_once
from xtensor._namespace.common.dtypes import floating_dtype
from xtensor._namespace.common.types import ArrayLike
from xtensor._native import Array, ops


def angle(x: ArrayLike, /, deg: bool = False, *, out: Array | None = None) -> Array:
    """The angle from the positive real axis, from -pi to pi, or with `deg` in degrees."""
    if _native.needs_double((x, out), None):
        return rounded_once(angle, x, deg, out=out)
    x = as_array(x)
    x = convert(x, floating_dtype(x.dtype))
    parts = (x.imag, x.real) if x.dtype.kind == "c" else (0, x)
    if deg:
        return ops.multiply(ops.atan2(*parts), 180 / math.pi, out=out)
    return ops.atan2(*parts, out=out)


def polar(abs: ArrayLike, angle: ArrayLike, /, *, out: Array | None = None) -> Array:
    """The complex numbers with these magnitudes, and these angles in radians."""
    if _native.needs_double((abs, angle, out), None):
        return rounded_once(polar, abs, angle, out=out)
    product = ops.multiply(abs, angle)  # for the shape, dtype and device of the two together
    if product.dtype.kind == "c":
        raise TypeError("polar: magnitudes and angles must be real")
    result = _native.empty(
        shape=product.shape, dtype=_native.result_type((product, 1j)), device=product.device
    )
    # Multiplying by 1 brings the angles to the result's precision and device.
    one = _native.full(shape=(), value=1, dtype=result.real.dtype, device=result.device)
    turn = ops.multiply(angle, one)
    ops.multiply(abs, ops.cos(turn), out=result.real)
    ops.multiply(abs, ops.sin(turn), out=result.imag)
    return as_result(result) if out is None else ops.copy(result, out=out)
