"""Products of vectors, matrices and tensors, but for those that are ufuncs."""

import math
from collections.abc import Iterable
from operator import index
from typing import Any

from xtensor import _native
from xtensor._namespace.array.conversion import convert
from xtensor._namespace.common.arguments import one_axis
from xtensor._namespace.standard import linear_algebra_functions
from xtensor._namespace.standard.manipulation_functions import moveaxis
from xtensor._native import Array, matmul, ops, reshape
from xtensor._numpy.calls import native
from xtensor._numpy.casting import warn
from xtensor._numpy.operands import destination, operands
from xtensor._numpy.results import into

__all__ = ["cross", "dot", "inner", "kron", "outer", "polyval", "tensordot", "vdot"]


def _contracted(name: str, a: Array, b: Array, axis: int) -> Array:
    """The sums of products over the last axis of `a` and this one of `b`, counted from the end."""
    if not a.ndim or not b.ndim:
        return ops.multiply(a, b)
    axis = max(axis, -b.ndim)
    if a.shape[-1] != b.shape[axis]:
        raise ValueError(
            f"{name}: shapes {a.shape} and {b.shape} not aligned: {a.shape[-1]} != {b.shape[axis]}"
        )
    if b.ndim <= 2:
        return matmul(a, b.T if axis == -1 else b)
    return linear_algebra_functions.tensordot(a, b, axes=(-1, axis))


@native
def dot(a: Any, b: Any, out: Any = None) -> Array:
    """The sums of products over the last axis of `a` and the last but one, or only one, of `b`.

    `out` must have the result's shape and dtype, and lie in row-major order.
    """
    # Items of one byte may be float8, which is declined.
    is_usual = type(a) is type(b) is Array and out is None and a.itemsize > 1 < b.itemsize
    if is_usual and a.ndim and 0 < b.ndim < 3:
        return matmul(a, b)
    a, b = operands(a, b)
    if out is None:
        return _contracted("dot", a, b, -2)
    target = destination(out)
    dtype = _native.result_type((a, b))
    if target.dtype != dtype or not target.is_contiguous:
        raise ValueError(f"dot: output array is not acceptable: it must be {dtype}, in C order")
    result: Array = into(out, _contracted("dot", a, b, -2))
    return result


@native
def inner(a: Any, b: Any, /) -> Array:
    """The sums of products over the last axes of both."""
    a, b = operands(a, b)
    return _contracted("inner", a, b, -1)


@native
def vdot(a: Any, b: Any, /) -> Array:
    """The sum of the products of all elements, with those of `a` conjugated."""
    a, b = operands(a, b)
    if a.size != b.size:
        raise ValueError(f"vdot: the arrays differ in size: {a.size} != {b.size}")
    a, b = reshape(a, shape=-1), reshape(b, shape=-1)
    return matmul(ops.conj(a) if a.dtype.kind == "c" else a, b)


@native
def outer(a: Any, b: Any, out: Any = None) -> Array:
    """The matrix of the products of each element of `a` with each of `b`."""
    a, b = operands(a, b)
    column, row = reshape(a, shape=(a.size, 1)), reshape(b, shape=(1, b.size))
    if out is None:
        return ops.multiply(column, row)
    ops.multiply(column, row, out=destination(out))
    result: Array = out
    return result


@native
def tensordot(a: Any, b: Any, axes: Any = 2) -> Array:
    """Sum products over pairs of axes: two lists of them, or a's last and b's first `axes`."""
    a, b = operands(a, b)
    is_pair = isinstance(axes, Iterable) and getattr(axes, "shape", None) != ()
    axes = tuple(axes) if is_pair else max(index(axes), 0)
    return _native.set_scalar(linear_algebra_functions.tensordot(a, b, axes=axes), False)


@native
def kron(a: Any, b: Any) -> Array:
    """The Kronecker product: a block `a[i, j, ...] * b` for each element of `a`."""
    a, b = operands(a, b)
    if not a.ndim or not b.ndim:
        return ops.multiply(a, b)
    blocks, within = (1,) * (b.ndim - a.ndim) + a.shape, (1,) * (a.ndim - b.ndim) + b.shape
    # Axes of one element are left out, so that twice the dimensions still fit an array.
    sides = [
        side
        for m, n in zip(blocks, within, strict=True)
        for side in ((m, 1), (1, n))
        if math.prod(side) != 1
    ]
    left, right = (reshape(x, shape=[side[k] for side in sides] or 1) for k, x in enumerate((a, b)))
    return reshape(left * right, shape=[m * n for m, n in zip(blocks, within, strict=True)])


def _components(x: Array, axis: int, name: str, dtype: Any) -> list[Array]:
    axis = one_axis(name, axis, x.ndim)
    if x.shape[axis] not in (2, 3):
        raise ValueError(
            f"cross: incompatible dimensions: a vector has {x.shape[axis]} elements, not 2 or 3"
        )
    x = convert(x if axis == x.ndim - 1 else moveaxis(x, axis, -1), dtype)
    return [x[..., i] for i in range(x.shape[-1])]


@native
def cross(
    a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Array:
    """Cross products of the vectors along `axisa` and `axisb`, laid along `axisc`.

    `axis` sets all three. A vector of two elements lies in the plane, and two such vectors give
    only the third component.
    """
    a, b = operands(a, b)
    if axis is not None:
        axisa = axisb = axisc = axis
    if not a.ndim or not b.ndim:
        raise ValueError("cross: At least one array has zero dimension")
    dtype = _native.result_type((a, b))
    u, v = _components(a, axisa, "axisa", dtype), _components(b, axisb, "axisb", dtype)
    if len(u) + len(v) < 6:
        message = "Arrays of 2-dimensional vectors are deprecated: give each a third element"
        warn(message, DeprecationWarning)
    z = u[0] * v[1] - u[1] * v[0]
    if len(u) == len(v) == 2:
        return _native.set_scalar(z, False)
    if len(u) == 2:
        x, y = u[1] * v[2], -(u[0] * v[2])
    elif len(v) == 2:
        x, y = -(u[2] * v[1]), u[2] * v[0]
    else:
        x, y = u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2]
    result = _native.concat(x[..., None], y[..., None], z[..., None], axis=z.ndim)
    axisc = one_axis("axisc", axisc, result.ndim)
    return result if axisc == z.ndim else moveaxis(result, -1, axisc)


@native
def polyval(p: Any, x: Any) -> Array:
    """The polynomial with the coefficients `p`, highest power first, at `x`."""
    p, x = operands(p, x)
    y = _native.full(shape=x.shape, value=False, dtype=x.dtype, device=x.device)
    for coefficient in p:
        y = y * x + coefficient
    return y
