"""Matrix products: cuBLAS for floating dtypes, and a kernel of our own for the rest."""

import math
import os
from functools import lru_cache

from xtensor._cuda import driver
from xtensor._cuda.elementwise import copy
from xtensor._cuda.launch import PLANS, THREADS, Gpu, Launch
from xtensor._cuda.tensor import Dims, DType, Tensor, Walk, c_type, ceil_div

BLAS_LIMIT = 2**31  # cuBLAS takes 32-bit sizes
_TILE = 16


def matmul(gpu: Gpu, out: Tensor, a: Tensor, b: Tensor) -> None:
    dtype, (*stack, m, n), k = out[1], out[2], a[2][-1]
    batches = math.prod(stack)
    if dtype.kind in "biu" or max(batches, m, n, k) >= BLAS_LIMIT:
        _plan_tiles(gpu, dtype, out[2], k, out[3], a[3], b[3])(out[0], a[0], b[0])
        return
    if batches > 1 and not any(b[3][:-2]) and batches * m < BLAS_LIMIT:
        # One matrix on the right of a stack whose rows are evenly spaced: a single product.
        rows = Walk(a[2][:-1], (a[3][:-1],)).axes
        if len(rows) == 1:
            batches, m = 1, batches * m
            a = a[0], dtype, (m, k), (rows[0].strides[0], a[3][-1])
            b = b[0], dtype, (k, n), b[3][-2:]
    (left, _left_owner), (right, _right_owner) = _blas_operand(gpu, a), _blas_operand(gpu, b)
    tf32 = dtype.name == "float32" and os.environ.get("XTENSOR_CUDA_TF32") == "1"
    # cuBLAS is column-major, and so sees every matrix transposed: out.T = b.T @ a.T.
    driver.gemm(gpu.index, dtype, (batches, n, m, k), right, left, out[0], tf32)


def _blas_operand(gpu: Gpu, x: Tensor) -> tuple[tuple[int, bool, int, int], object]:
    """`x` as `driver.gemm` takes it, and the owner of a dense copy if one was needed."""
    if layout := _blas_layout(x[1].itemsize, x[2], x[3]):
        return (x[0], *layout), None
    shared = not any(x[3][:-2])
    if shared:
        x = x[0], x[1], x[2][-2:], x[3][-2:]
    dense, owner = gpu.temporary(x[2], x[1])
    copy(gpu, dense, x)
    rows, columns = x[2][-2:]
    return (dense[0], False, columns, 0 if shared else rows * columns), owner


@lru_cache(PLANS)
def _blas_layout(itemsize: int, shape: Dims, strides: Dims) -> tuple[bool, int, int] | None:
    """Whether it is column-major, its leading dimension, and the items between matrices."""
    stack = Walk(shape[:-2], (strides[:-2],)).axes
    if len(stack) > 1 or stack[0].strides[0] < 0:
        return None
    for inner, outer in (-1, -2), (-2, -1):
        leading = strides[outer] // itemsize if shape[outer] > 1 else shape[inner]
        if (shape[inner] == 1 or strides[inner] == itemsize) and shape[
            inner
        ] <= leading < BLAS_LIMIT:
            return inner == -2, leading, stack[0].strides[0] // itemsize
    return None


@lru_cache(PLANS)
def _plan_tiles(gpu: Gpu, dtype: DType, shape: Dims, k: int, *strides: Dims) -> Launch:
    m, n = shape[-2:]
    batches = Walk(shape, strides, range(len(shape) - 2))
    tasks = batches.size * ceil_div(m, _TILE) * ceil_div(n, _TILE)
    return Launch(
        gpu,
        "matmul",
        f"Matmul<{c_type(dtype)}, {batches.c_type}>",
        gpu.blocks_for(tasks * THREADS),
        3,
        tasks=tasks,
        m=m,
        n=n,
        k=k,
        a_step=strides[1][-2:],
        b_step=strides[2][-2:],
        batches=batches,
    )
