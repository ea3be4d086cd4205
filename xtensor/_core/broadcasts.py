"""Working on a broadcast array without making its repeats."""

from typing import Any

from xtensor import _native
from xtensor._native import Array


def distinct(x: Array) -> Array:
    """A view without the repeats, which broadcasts to `x`."""
    if 0 not in x.strides:
        return x
    return x[tuple([slice(None if stride else 1) for stride in x.strides])]


def cast_distinct(x: Array, dtype: Any) -> Array:
    """A copy of `x` in a dtype, which is broadcast as `x` is."""
    copy = _native.astype(distinct(x), dtype=dtype)
    return copy if copy.shape == x.shape else _native.broadcast_to(copy, shape=x.shape)


def cast_from(x: Any, source: Any, target: Any) -> Any:
    """`cast_distinct` of an array of the dtype `source`. Any other value is left as it is."""
    return cast_distinct(x, target) if isinstance(x, Array) and x.dtype == source else x
