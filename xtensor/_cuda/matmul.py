"""Matrix products: cuBLAS for floating dtypes, and a kernel of our own for the rest."""

import ctypes
import math

from xtensor._cuda import driver
from xtensor._cuda.elementwise import copy
from xtensor._cuda.plan import Plan
from xtensor._cuda.tensor import FLOAT32, Matrices, Tensor, Walk, c_type, ceil_div

BLAS_LIMIT = 2**31  # cuBLAS takes 32-bit sizes
_TILE = 16
# Copying so many bytes takes as long as one more call of cuBLAS.
BYTES_OF_A_CALL = 2**23

# For a name that is not set, `os.environ` takes several times as long.
_getenv = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.c_char_p)(("getenv", ctypes.pythonapi))


def matmul(plan: Plan, out: Tensor, a: Tensor, b: Tensor) -> None:
    *stack, m, n = out.shape
    if out.dtype.kind in "biu" or max(math.prod(stack), m, n, a.shape[-1]) >= BLAS_LIMIT:
        _multiply_tiles(plan, out, a, b)
    else:
        multiply(plan, out, a, b)


def multiply(plan: Plan, out: Tensor, a: Tensor, b: Tensor, accumulate: bool = False) -> None:
    """`out = a @ b`, or `+=`, in cuBLAS. `out` has rows, and may be float32 for half operands."""
    *stack, m, n = out.shape
    batches, k = math.prod(stack), a.shape[-1]
    if batches > 1 and not any(b.strides[:-2]) and batches * m < BLAS_LIMIT:
        # One matrix on the right of a stack whose rows are evenly spaced: a single product.
        rows = Walk(a.shape[:-1], (a.strides[:-1], out.strides[:-1])).axes
        if len(rows) == 1:
            batches, m, steps = 1, batches * m, rows[0].strides
            a = a._replace(shape=(m, k), strides=(steps[0], a.strides[-1]))
            out = out._replace(shape=(m, n), strides=(steps[1], out.strides[-1]))
            b = b._replace(shape=(k, n), strides=b.strides[-2:])
    uneven = [x for x in (a, b) if not _layout(x) and _layout(_first_matrix(x))]
    if uneven and sum(x.nbytes for x in uneven) > BYTES_OF_A_CALL * out.shape[0]:
        for i in range(out.shape[0]):
            multiply(plan, out.at(i), a.at(i), b.at(i), accumulate)
        return
    a, b = for_blas(plan, a), for_blas(plan, b)
    # cuBLAS is column-major, and so sees every matrix transposed: out.T = b.T @ a.T.
    right, left, result = (layout for x in (b, a, out) if (layout := _layout(x)))
    gemm = driver.gemm(plan.gpu.index, (batches, n, m, k), right, left, result, accumulate)
    if a.dtype == FLOAT32:
        plan.call(lambda b, a, c: gemm(b, a, c, _getenv(b"XTENSOR_CUDA_TF32") == b"1"), b, a, out)
    else:
        plan.call(gemm, b, a, out, False)


def for_blas(plan: Plan, x: Tensor) -> Tensor:
    """`x`, or a dense copy of it if cuBLAS cannot read it as it lies."""
    if _layout(x):
        return x
    source = x if any(x.strides[:-2]) else _first_matrix(x)
    dense = plan.temporary(source.shape, x.dtype)
    copy(plan, dense, source)
    return dense.broadcast_to(x.shape)


def _first_matrix(x: Tensor) -> Tensor:
    return x._replace(shape=x.shape[-2:], strides=x.strides[-2:])


def _layout(x: Tensor) -> Matrices | None:
    """How cuBLAS sees the transposes of x's matrices, if it can."""
    itemsize, stack = x.dtype.itemsize, Walk(x.shape[:-2], (x.strides[:-2],)).axes
    if len(stack) > 1 or stack[0].strides[0] < 0:
        return None
    for inner, outer in (-1, -2), (-2, -1):
        leading = x.strides[outer] // itemsize if x.shape[outer] > 1 else x.shape[inner]
        contiguous = x.shape[inner] == 1 or x.strides[inner] == itemsize
        if contiguous and x.shape[inner] <= leading < BLAS_LIMIT:
            return Matrices(x.dtype, inner == -2, leading, stack[0].strides[0] // itemsize)
    return None


def _multiply_tiles(plan: Plan, out: Tensor, a: Tensor, b: Tensor) -> None:
    m, n = out.shape[-2:]
    batches = Walk(out.shape, (out.strides, a.strides, b.strides), range(len(out.shape) - 2))
    tasks = batches.size * ceil_div(m, _TILE) * ceil_div(n, _TILE)
    plan.launch(
        "matmul",
        f"Matmul<{c_type(out.dtype)}, {batches.c_type}>",
        min(tasks, 64 * plan.gpu.resident_blocks),
        data=(out, a, b),
        tasks=tasks,
        m=m,
        n=n,
        k=a.shape[-1],
        a_step=a.strides[-2:],
        b_step=b.strides[-2:],
        batches=batches,
    )
