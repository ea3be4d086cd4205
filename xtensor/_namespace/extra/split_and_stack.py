"""NumPy's everyday ways to cut and join arrays."""

from collections.abc import Sequence
from itertools import pairwise
from operator import index
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._namespace.array.conversion import as_array
from xtensor._namespace.array.precision import as_arrays
from xtensor._namespace.common.arguments import along, one_axis
from xtensor._namespace.common.limits import ARRAY_BYTES, require_memory
from xtensor._namespace.common.types import ArrayLike
from xtensor._native import Array


def swapaxes(x: ArrayLike, axis1: int, axis2: int, /) -> Array:
    """A view with two axes exchanged."""
    x = as_array(x)
    first, second = one_axis("swapaxes", axis1, x.ndim), one_axis("swapaxes", axis2, x.ndim)
    order = list(range(x.ndim))
    order[first], order[second] = second, first
    return _native.permute_dims(x, axes=order)


def _split(name: str, x: Array, cuts: Any, axis: int) -> tuple[Array, ...]:
    axis = one_axis(name, axis, x.ndim)
    if hasattr(cuts, "tolist"):
        cuts = cuts.tolist()
    if isinstance(cuts, Sequence):
        require_memory(name, len(cuts), ARRAY_BYTES)
        edges = [0, *map(index, cuts), x.shape[axis]]
    else:
        if index(cuts) < 1:
            raise ValueError(f"{name}: needs at least 1 section, not {cuts}")
        size, longer = divmod(x.shape[axis], cuts)
        if longer and name == "split":
            raise ValueError(f"split: {x.shape[axis]} elements make no {cuts} equal sections")
        require_memory(name, index(cuts), ARRAY_BYTES)
        edges = (np.arange(cuts + 1) * size + np.arange(cuts + 1).clip(0, longer)).tolist()
    return tuple(_native.index(x, key=along(axis, slice(*bounds))) for bounds in pairwise(edges))


def split(x: ArrayLike, indices_or_sections: ArrayLike, /, axis: int = 0) -> tuple[Array, ...]:
    """Views of so many equal sections along an axis, or of those between the given positions."""
    return _split("split", as_array(x), indices_or_sections, axis)


def array_split(
    x: ArrayLike, indices_or_sections: ArrayLike, /, axis: int = 0
) -> tuple[Array, ...]:
    """`split`, except that the first sections may be one element longer than the rest."""
    return _split("array_split", as_array(x), indices_or_sections, axis)


def _at_least(ndim: int, arrays: Sequence[ArrayLike]) -> tuple[Array, ...]:
    return tuple(x[(None,) * (ndim - x.ndim) + (...,)] for x in as_arrays(arrays))


def hstack(arrays: Sequence[ArrayLike], /) -> Array:
    """Join along the second axis, or vectors and numbers end to end."""
    parts = _at_least(1, arrays)
    return _native.concat(parts, axis=int(bool(parts) and parts[0].ndim > 1))


def vstack(arrays: Sequence[ArrayLike], /) -> Array:
    """Join along the first axis. A vector counts as one row."""
    return _native.concat(_at_least(2, arrays), axis=0)
