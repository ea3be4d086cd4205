"""Checks that several functions share. Each message starts with the function's name."""

from collections.abc import Iterable
from operator import index
from typing import Any

from numpy.exceptions import AxisError

from xtensor._namespace.common.types import Axes
from xtensor._native import MAX_DIMS, Array, as_option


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


def require_option(name: str, value: object) -> None:
    """For an argument that is read as plain values. The layers of an Array may refuse that."""
    if isinstance(value, Array):
        as_option(value, function=name)
