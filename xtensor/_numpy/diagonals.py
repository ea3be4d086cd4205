"""The diagonals and triangles of matrices."""

from operator import index
from typing import Any

from xtensor import _native
from xtensor._namespace.common.arguments import one_axis
from xtensor._namespace.extra import numpy_aliases
from xtensor._namespace.standard.manipulation_functions import flat, moveaxis
from xtensor._native import Array, ops, reductions
from xtensor._numpy.calls import native
from xtensor._numpy.casting import cast
from xtensor._numpy.creation import lower_triangle
from xtensor._numpy.elements import as_elements, read_only
from xtensor._numpy.operands import destination, movable, operand, optional_dtype
from xtensor._numpy.ranges import counting
from xtensor._numpy.repetition import cycled
from xtensor._numpy.results import into

__all__ = [
    "diag",
    "diag_indices",
    "diag_indices_from",
    "diagflat",
    "diagonal",
    "fill_diagonal",
    "trace",
    "tril",
    "tril_indices",
    "tril_indices_from",
    "triu",
    "triu_indices",
    "triu_indices_from",
]


def _diagonal(name: str, x: Array, offset: int, axis1: int, axis2: int) -> Array:
    if x.ndim < 2:
        raise ValueError(f"{name}: needs an array of at least two dimensions, not {x.shape}")
    axes = one_axis(f"{name}: axis1", axis1, x.ndim), one_axis(f"{name}: axis2", axis2, x.ndim)
    if axes[0] == axes[1]:
        raise ValueError(f"{name}: axis1 and axis2 cannot be the same")
    if axes != (x.ndim - 2, x.ndim - 1):
        x = moveaxis(x, axes, (-2, -1))
    return _native.diagonal(x, offset=index(offset))


@native
def diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """A read-only view of the diagonals between two axes, which run along its last axis."""
    return read_only(_diagonal("diagonal", movable(a), offset, axis1, axis2))


@native
def trace(
    a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None, out: Any = None
) -> Any:
    """The sums of the diagonals between two axes."""
    x, dtype = operand(a), optional_dtype(dtype)
    if out is not None:
        target = destination(out)
        dtype = _native.result_type((x, target)) if dtype is None else dtype
    lines = cast(_diagonal("trace", x, offset, axis1, axis2), dtype)
    return into(out, reductions.sum(lines, axis=-1, dtype=dtype))


@native
def diag(v: Any, k: int = 0) -> Array:
    """A matrix with a vector on diagonal `k`, or a read-only view of that diagonal of a matrix."""
    x = movable(v)
    result = numpy_aliases.diag(x, k)
    return result if x.ndim == 1 else read_only(result)


@native
def diagflat(v: Any, k: int = 0) -> Array:
    """A matrix with all the elements on diagonal `k`, and zeros elsewhere."""
    return numpy_aliases.diag(flat(movable(v)), k)


def _mask_for(name: str, x: Array, k: int) -> Array:
    """The lower triangle of each matrix. A vector stands for a square matrix of equal rows."""
    if x.ndim == 0:
        raise TypeError(f"{name}: a 0-d array has no triangle")
    return lower_triangle(x.shape[-min(x.ndim, 2)], x.shape[-1], k, x.device)


@native
def tril(m: Any, k: int = 0) -> Array:
    """Each matrix with zeros above diagonal `k`."""
    x = movable(m)
    return ops.where(_mask_for("tril", x, k), x, False)


@native
def triu(m: Any, k: int = 0) -> Array:
    """Each matrix with zeros below diagonal `k`."""
    x = movable(m)
    return ops.where(_mask_for("triu", x, index(k) - 1), False, x)


def _require_cube(name: str, x: Array, any_matrix: bool = False) -> None:
    if x.ndim < 2:
        raise ValueError(f"{name}: the array must be at least 2-d, not of shape {x.shape}")
    if len(set(x.shape)) > 1 and not (any_matrix and x.ndim == 2):
        raise ValueError(f"{name}: all dimensions must be of equal length, unlike {x.shape}")


@native
def fill_diagonal(a: Any, val: Any, wrap: bool = False) -> None:
    """Write `val`, repeated as needed, on the main diagonal.

    With `wrap`, the diagonal of a tall matrix starts again one row after it has met the edge.
    """
    x = destination(a)
    values = as_elements(val, x.dtype, x.device)
    _require_cube("fill_diagonal", x, any_matrix=True)
    if not (values.size and x.size):
        return
    if wrap and x.ndim == 2:
        rows, columns = x.shape
        places = counting(rows - rows // (columns + 1), x.device) * (columns + 1)
        x[places // columns, places % columns] = cycled(values, places.size)
        return
    while x.ndim > 1:
        x = _native.diagonal(x)
    _native.assign(x, cycled(values, x.size) if values.ndim else values)


@native
def diag_indices(n: int, ndim: int = 2) -> tuple[Array, ...]:
    """The subscript of the main diagonal of an array with `ndim` axes of length `n`."""
    return (counting(max(index(n), 0), None),) * ndim


@native
def diag_indices_from(arr: Any) -> tuple[Array, ...]:
    """The subscript of the main diagonal of an array whose axes are equally long."""
    x = movable(arr)
    _require_cube("diag_indices_from", x)
    return (counting(x.shape[0], x.device),) * x.ndim


def _triangle(upper: bool, rows: int, columns: int, k: int, device: Any) -> tuple[Array, ...]:
    mask = lower_triangle(rows, columns, index(k) - upper, device)
    mask = ~mask if upper else mask
    lines = counting(len(mask), device)[:, None], counting(mask.shape[1], device)
    return tuple([_native.broadcast_to(line, shape=mask.shape)[mask] for line in lines])


def _triangle_of(name: str, upper: bool, arr: Any, k: int) -> tuple[Array, ...]:
    x = movable(arr)
    if x.ndim != 2:
        raise ValueError(f"{name}: input array must be 2-d, not of shape {x.shape}")
    return _triangle(upper, x.shape[0], x.shape[1], k, x.device)


@native
def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Array, ...]:
    """The rows and columns of what lies on and below diagonal `k` of an n by m matrix."""
    return _triangle(False, n, n if m is None else m, k, None)


@native
def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Array, ...]:
    """The rows and columns of what lies on and above diagonal `k` of an n by m matrix."""
    return _triangle(True, n, n if m is None else m, k, None)


@native
def tril_indices_from(arr: Any, k: int = 0) -> tuple[Array, ...]:
    """`tril_indices` for the shape of a matrix."""
    return _triangle_of("tril_indices_from", False, arr, k)


@native
def triu_indices_from(arr: Any, k: int = 0) -> tuple[Array, ...]:
    """`triu_indices` for the shape of a matrix."""
    return _triangle_of("triu_indices_from", True, arr, k)
