"""Truth tests and differences."""

from operator import index
from typing import Never

from xtensor import _native
from xtensor._namespace.array.conversion import as_array, beside
from xtensor._namespace.array.precision import rounded_once
from xtensor._namespace.common.arguments import along, one_axis
from xtensor._namespace.common.hints import hides_misplaced, misplaced_error
from xtensor._namespace.common.types import ArrayLike, Axes
from xtensor._namespace.standard.data_types import uint64
from xtensor._native import Array, ops, reductions


@hides_misplaced
def all(
    x: ArrayLike, /, *misplaced: Never, axis: Axes | None = None, keepdims: bool = False
) -> Array:
    """Whether no element is zero or false."""
    if misplaced:
        raise misplaced_error("all", misplaced)
    return reductions.all(x, axis=axis, keepdims=keepdims)


@hides_misplaced
def any(
    x: ArrayLike, /, *misplaced: Never, axis: Axes | None = None, keepdims: bool = False
) -> Array:
    """Whether some element is nonzero or true."""
    if misplaced:
        raise misplaced_error("any", misplaced)
    return reductions.any(x, axis=axis, keepdims=keepdims)


@hides_misplaced
def diff(
    x: ArrayLike,
    /,
    n: int = 1,
    *misplaced: Never,
    axis: int = -1,
    prepend: ArrayLike | None = None,
    append: ArrayLike | None = None,
) -> Array:
    """Differences of neighbours along an axis, taken `n` times, after extending either end."""
    if misplaced:
        raise misplaced_error("diff", misplaced)
    if not (prepend is append is None) and _native.needs_double((x, prepend, append), None):
        return rounded_once(diff, x, axis=axis, n=n, prepend=prepend, append=append)
    x = as_array(x)
    axis = one_axis("diff", axis, x.ndim)
    if index(n) < 0:
        raise ValueError(f"diff: n must not be negative, but is {n}")
    if prepend is not None or append is not None or n == 0:
        edge = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
        given = [part for part in (prepend, x, append) if part is not None]
        # As int64, a Python integer would take uint64 to float64.
        own = x.dtype if x.dtype == uint64 else None
        parts = [beside(x, p, own if type(p) is int and p >= 0 else None) for p in given]
        for part in parts:
            if part.ndim not in (0, x.ndim):
                raise ValueError(f"diff: shape {part.shape} cannot extend shape {x.shape}")
        parts = [p if p.ndim else _native.broadcast_to(p, shape=edge) for p in parts]
        x = _native.concat(*parts, axis=axis)
    difference = ops.not_equal if x.dtype.kind == "b" else ops.subtract
    if x.size == 0 and n > 1:  # the axis may be of any length, as it takes no memory
        x, n = x[along(axis, slice(n - 1, None))], 1
    for _ in range(min(n, x.shape[axis])):
        x = difference(x[along(axis, slice(1, None))], x[along(axis, slice(-1))])
    return x
