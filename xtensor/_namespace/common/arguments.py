"""Checks that several functions share. Each message starts with the function's name."""

from collections.abc import Iterable
from operator import index
from typing import Any

from numpy.exceptions import AxisError

from xtensor._namespace.common.types import Axes
from xtensor._native import MAX_DIMS, Array


def integers(name: str, values: Any) -> tuple[int, ...]:
    """One integer, or a short sequence of them, as a tuple."""
    if type(values) is int:
        return (values,)
    if not isinstance(values, Iterable) or getattr(values, "ndim", 1) == 0:
        return (index(values),)
    result: list[int] = []
    for value in values:
        if len(result) == MAX_DIMS:
            raise ValueError(f"{name}: an array has at most {MAX_DIMS} dimensions")
        result.append(index(value))
    return tuple(result)


def one_axis(name: str, axis: int, ndim: int) -> int:
    """The axis counted from the front."""
    axis = index(axis)
    if not -ndim <= axis < ndim:
        raise AxisError(f"{name}: axis {axis} is out of bounds for array of dimension {ndim}")
    return axis % ndim


def distinct_axes(name: str, axes: Axes | None, ndim: int) -> tuple[int, ...]:
    """The axes counted from the front. None stands for all."""
    if axes is None:
        return tuple(range(ndim))
    result = tuple([one_axis(name, axis, ndim) for axis in integers(name, axes)])
    if len(set(result)) < len(result):
        raise ValueError(f"{name}: an axis is repeated in {axes}")
    return result


def along(axis: int, item: int | slice | None) -> tuple[int | slice | None, ...]:
    """The key that applies `item` to one axis, counted from the front."""
    return (slice(None),) * axis + (item,)


def require_choice(name: str, argument: str, value: object, *choices: object) -> None:
    if value not in choices:
        listed = " or ".join(map(repr, choices))
        raise ValueError(f"{name}: {argument} must be {listed}, not {value!r}")


def require_matrices(name: str, x: Array) -> None:
    if x.ndim < 2:
        raise ValueError(f"{name}: needs at least 2 dimensions, but the shape is {x.shape}")


def require_untracked(name: str, value: object) -> None:
    """For arguments that are read as Python numbers."""
    if isinstance(value, Array) and value.requires_grad:
        raise TypeError(f"{name}: has no derivative by this tracked argument; detach it")
