"""The linear algebra of the main namespace, all of it through `matmul`."""

import math
from collections.abc import Sequence
from operator import index

from xtensor import _native
from xtensor._namespace.array.conversion import among, as_array, as_result, beside, convert
from xtensor._namespace.common.arguments import distinct_axes, one_axis
from xtensor._namespace.common.defaults import CPU
from xtensor._namespace.common.dtypes import is_half, widened
from xtensor._namespace.common.shortcuts import Shortcut
from xtensor._namespace.common.types import PYTHON_SCALARS, ArrayLike, Axes, Scalar
from xtensor._namespace.standard.manipulation_functions import broadcast_shapes, moveaxis
from xtensor._native import Array, ops, reductions


def matmul(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The matrix product `x1 @ x2`. Stacks broadcast, and a vector loses its axis."""
    return _native.matmul(x1, x2)


def addmm(
    c: ArrayLike, a: ArrayLike, b: ArrayLike, /, *, alpha: Scalar = 1, beta: Scalar = 1
) -> Array:
    """`beta * c + alpha * (a @ b)`. `c` broadcasts to the product; a `beta` of 0 ignores it."""
    # A factor that is an Array is never skipped: its layers must see it used.
    scales, weighs = (isinstance(factor, Array) or factor != 1 for factor in (alpha, beta))
    if not isinstance(a, Array):
        a = among((b, c), a, b.device if isinstance(b, Array) else None)
    b = beside(a, b)
    own = _native.result_type((a, b))
    if scales and is_half(own):  # the product may fit only once it is scaled
        a, b = (convert(x, widened(own)) for x in (a, b))
    product = _native.matmul(a, b)
    if type(c) not in PYTHON_SCALARS:
        c = beside(product, c)
        if broadcast_shapes(c.shape, product.shape) != product.shape:
            raise ValueError(f"addmm: shape {c.shape} does not broadcast to {product.shape}")
    dtype = _native.result_type((own, c, *[alpha] * int(scales), *[beta] * int(weighs)))
    result = convert(product, widened(dtype) if scales or weighs else dtype)
    if scales:
        result *= alpha
    if not weighs:
        result += c
    elif isinstance(beta, Array) or beta != 0:
        result += convert(beside(result, c, result.dtype), result.dtype) * beta
    return convert(result, dtype)


def matrix_transpose(x: ArrayLike, /) -> Array:
    """A view with the last two axes swapped."""
    return as_array(x).mT


def _other_axes(x: Array, axes: tuple[int, ...]) -> tuple[int, ...]:
    return tuple([axis for axis in range(x.ndim) if axis not in axes])


def tensordot(x1: ArrayLike, x2: ArrayLike, /, *, axes: int | Sequence[Axes] = 2) -> Array:
    """Sum products over pairs of axes: two lists of them, or x1's last and x2's first `axes`."""
    x1 = among((x2,), x1)
    x2 = beside(x1, x2)
    if type(axes) is int or not isinstance(axes, Sequence):
        if index(axes) < 0:
            raise ValueError(f"tensordot: axes must not be negative, but is {axes}")
        axes = range(-axes, 0), range(axes)
    first, second = axes
    summed1 = distinct_axes("tensordot", first, x1.ndim)
    summed2 = distinct_axes("tensordot", second, x2.ndim)
    inner = [x1.shape[i] for i in summed1]
    if inner != [x2.shape[i] for i in summed2]:
        raise ValueError(
            f"tensordot: axes {summed1} of shape {x1.shape} do not match axes {summed2} of shape "
            f"{x2.shape}"
        )
    left = _native.permute_dims(x1, axes=_other_axes(x1, summed1) + summed1)
    right = _native.permute_dims(x2, axes=summed2 + _other_axes(x2, summed2))
    rows, columns = left.shape[: left.ndim - len(inner)], right.shape[len(inner) :]
    left = _native.reshape(left, shape=(math.prod(rows), math.prod(inner)))
    right = _native.reshape(right, shape=(math.prod(inner), math.prod(columns)))
    return as_result(_native.reshape(left @ right, shape=rows + columns))


@Shortcut("vector_dot", x1=..., x2=...)
def vecdot(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Array:
    """Dot products of the vectors along an axis, with `x1` conjugated. Other axes broadcast."""
    left, right = paired_vectors("vecdot", x1, x2, axis)
    if left.dtype.kind == "c":
        left = ops.conj(left)
    # Making matrices of the vectors takes a spare dimension.
    if max(left.ndim, right.ndim) < _native.MAX_DIMS and not _are_columns(left, right):
        return as_result((left[..., None, :] @ right[..., None])[..., 0, 0])
    dtype = _native.result_type((left, right))
    products = convert(left, widened(dtype)) * right
    return convert(reductions.sum(products, axis=-1, dtype=products.dtype), dtype)


def _are_columns(left: Array, right: Array) -> bool:
    """Whether these vectors lie side by side. On a CPU, matmul would gather each one alone."""
    if left.shape != right.shape or left.size == left.shape[-1] or left.device is not CPU:
        return False
    return all(abs(x.strides[-1]) > x.itemsize for x in (left, right))


def paired_vectors(name: str, x1: ArrayLike, x2: ArrayLike, axis: int) -> tuple[Array, Array]:
    """Both operands with that axis last. It must be equally long in both."""
    x1 = among((x2,), x1)
    x2 = beside(x1, x2)
    if axis == -1 and x1.ndim and x2.ndim:
        left, right = x1, x2
    else:
        left, right = (moveaxis(x, one_axis(name, axis, x.ndim), -1) for x in (x1, x2))
    if left.shape[-1] != right.shape[-1]:
        raise ValueError(f"{name}: shapes {x1.shape} and {x2.shape} differ along axis {axis}")
    return left, right
