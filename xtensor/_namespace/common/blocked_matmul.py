"""Matrix products that the core hands back: those without a kernel, and large ones with a cast."""

import math

from xtensor import _native
from xtensor._namespace.array.conversion import as_result
from xtensor._namespace.common.arguments import along
from xtensor._namespace.common.dtypes import widened
from xtensor._namespace.common.library_calls import library_matmul
from xtensor._namespace.standard.data_types import float64
from xtensor._namespace.standard.manipulation_functions import broadcast_shapes
from xtensor._native import Array, ops

# The side of a block: casting one costs little beside multiplying it.
_CPU_SIDE, _GPU_SIDE = 1024, 4096
# A BLAS may add all the terms of a product in one running sum, which in single precision drifts and
# at 2**24 terms stops growing. So it is given no more than this many.
_MOST_TERMS = 2**16


def fallback_matmul(x1: Array, x2: Array) -> Array:
    """`x1 @ x2`, for shapes that are known to match."""
    if x1.dtype == x2.dtype == widened(x1.dtype):
        return _by_library(x1, x2)
    a, b = x1[None] if x1.ndim == 1 else x1, x2[:, None] if x2.ndim == 1 else x2
    stack = broadcast_shapes(a.shape[:-2], b.shape[:-2])
    a, b = (_native.broadcast_to(x, shape=stack + x.shape[-2:]) for x in (a, b))
    rows, columns = x1.shape[-2:-1], x2.shape[1:][-1:]
    result = _native.empty(
        shape=stack + rows + columns, dtype=_native.result_type((a, b)), device=a.device
    )
    matrices = _native.reshape(result, shape=(*a.shape[:-1], b.shape[-1]), copy=False)
    _multiply_in_blocks(matrices, a, b)
    return as_result(result)


def _by_library(x1: Array, x2: Array) -> Array:
    depth = x1.shape[-1]
    if depth <= _MOST_TERMS or x1.real.itemsize == 8:
        whole: Array = library_matmul(x1, x2)
        return whole
    parts = (slice(i, i + _MOST_TERMS) for i in range(0, depth, _MOST_TERMS))
    products = (library_matmul(x1[..., i], x2[along(max(x2.ndim - 2, 0), i)]) for i in parts)
    total = _native.astype(next(products), dtype=_native.result_type((x1, float64)))
    for product in products:
        ops.add(total, product, out=total)
    return _native.astype(total, dtype=x1.dtype)


def _multiply_in_blocks(out: Array, a: Array, b: Array) -> None:
    """Halve `out` until a block of each operand is small, and add up the blocks' products."""
    *stack, m, n = out.shape
    k, lines = a.shape[-1], math.prod(stack) * max(m, n)
    side = _CPU_SIDE if out.device == "cpu" else _GPU_SIDE
    if lines * max(min(k, side), min(m, n)) > side**2:
        axis = next((i for i, size in enumerate(stack) if size > 1), len(stack) + (n > m))
        for half in slice(out.shape[axis] // 2), slice(out.shape[axis] // 2, None):
            part = along(axis, half)
            left = a if axis == len(stack) + 1 else a[part]
            _multiply_in_blocks(out[part], left, b if axis == len(stack) else b[part])
        return
    working, step = widened(out.dtype), side**2 // lines
    products = (
        a[..., i : i + step].astype(working, copy=False)
        @ b[..., i : i + step, :].astype(working, copy=False)
        for i in range(0, k, step)
    )
    total = next(products)
    for product in products:
        total += product
    out[...] = total
