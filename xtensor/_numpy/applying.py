"""Calling a function along the axes of an array."""

from collections.abc import Callable
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._namespace.common.arguments import integers, one_axis
from xtensor._namespace.common.types import Axes
from xtensor._namespace.standard.manipulation_functions import moveaxis
from xtensor._native import Array
from xtensor._numpy.calls import native
from xtensor._numpy.operands import Declined, movable
from xtensor._numpy.shapes import expand_dims

__all__ = ["apply_along_axis", "apply_over_axes"]


def _room_for(first: Any, outer: tuple[int, ...], x: Array) -> Any:
    """An array for all results, given the first. It is NumPy's if no Array can hold that."""
    try:
        sample = movable(first, x.device)
    except Declined:
        other = np.asanyarray(first)
        return np.zeros_like(other, shape=outer + other.shape)
    return _native.empty(shape=outer + sample.shape, dtype=sample.dtype, device=sample.device)


@native
def apply_along_axis(
    func1d: Callable[..., Any], axis: int, arr: Any, *args: Any, **kwargs: Any
) -> Any:
    """Call a function on each line along an axis, whose place the axes of its results take.

    The first result decides the shape and the dtype.
    """
    x = movable(arr)
    axis = one_axis("apply_along_axis", axis, x.ndim)
    lines = moveaxis(x, axis, -1)
    outer = lines.shape[:-1]
    if 0 in outer:
        raise ValueError("Cannot apply_along_axis when any iteration dimensions are 0")
    results: Any = None
    for key in np.ndindex(outer):
        value = func1d(lines[key], *args, **kwargs)
        if results is None:
            results = _room_for(value, outer, x)
        results[(*key, ...)] = value
    own = range(len(outer), results.ndim)
    return results.transpose(*range(axis), *own, *range(axis, len(outer))) if outer else results


@native
def apply_over_axes(func: Callable[[Any, int], Any], a: Any, axes: Axes) -> Any:
    """Call `func(result, axis)` for one axis after another. An axis that it drops is put back."""
    result = x = movable(a)
    for axis in integers("apply_over_axes", axes):
        axis += x.ndim * (axis < 0)
        result = func(result, axis)
        if result.ndim == x.ndim - 1:
            result = expand_dims(result, axis)
        if result.ndim != x.ndim:
            raise ValueError("apply_over_axes: function is not returning the correct shape")
    return result
