"""Covariance and correlation matrices."""

import math
from typing import Any

from xtensor import _native
from xtensor._namespace.array.conversion import convert
from xtensor._namespace.common.conditions import holds_anywhere, holds_everywhere
from xtensor._namespace.common.dtypes import is_floating
from xtensor._namespace.extra import covariance
from xtensor._namespace.standard.data_types import float64
from xtensor._native import Array, ops, reductions
from xtensor._numpy.calls import native
from xtensor._numpy.casting import cast, warn
from xtensor._numpy.operands import device_among, held_dtype, operand
from xtensor._numpy.statistics import NO_FREEDOM

__all__ = ["corrcoef", "cov"]


def _variables(m: Any, y: Any, rowvar: bool, dtype: Any) -> Array:
    """A matrix with a row for each variable, in the dtype of the result."""
    device = device_among((m, y))
    parts = [operand(m, device)] if y is None else [operand(m, device), operand(y, device)]
    dtype = _native.result_type((*parts, float64)) if dtype is None else held_dtype(dtype)
    if not is_floating(dtype):
        raise TypeError(f"the dtype of a covariance must be floating, not {dtype}")
    rows = []
    for name, part in zip("my", parts, strict=False):
        if part.ndim > 2:
            raise ValueError(f"{name} has more than 2 dimensions: its shape is {part.shape}")
        # NumPy takes a `y` of one row for one variable, whatever `rowvar` says.
        is_row = part.ndim < 2 or (name == "y" and len(part) == 1)
        rows.append(
            cast(part.reshape(1, part.size) if is_row else part if rowvar else part.T, dtype)
        )
    return rows[0] if y is None or not len(rows[0]) else _native.concat(*rows, axis=0)


def _weights(name: str, given: Any, rows: Array) -> Array | None:
    if given is None:
        return None
    weights = convert(operand(given, rows.device), float64)
    if name == "fweights" and holds_anywhere(weights != ops.round(weights)):
        raise TypeError("fweights must be integer")
    if weights.shape != rows.shape[1:]:
        raise RuntimeError(
            f"{name} of shape {weights.shape} do not fit {rows.shape[1]} observations"
        )
    return weights


def _freedom(count: int, ddof: int, repeats: Array | None, importance: Array | None) -> Any:
    """The divisor of the sums of products."""
    if importance is None:
        return (count if repeats is None else reductions.sum(repeats)) - ddof
    weights = importance if repeats is None else repeats * importance
    total = reductions.sum(weights)
    if not holds_everywhere(total):
        raise ZeroDivisionError("cov: the weights sum to zero, and cannot be normalized")
    return total - ddof * reductions.sum(weights / total * importance)


@native
def cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> Array:
    """The covariance matrix of the rows of `m` and `y`, or without `rowvar` of their columns.

    Sums are divided by `N - ddof`, where `ddof` is by default 1, or 0 with `bias`. `fweights`
    count repeats of each observation, and `aweights` give their importance.
    """
    rows = _variables(m, y, rowvar, dtype)
    if ddof is not None and ddof != int(ddof):
        raise ValueError(f"ddof must be integer, but is {ddof}")
    if not len(rows):
        return _native.empty(shape=(0, 0), dtype=float64, device=rows.device)
    correction = int(not bias if ddof is None else ddof)
    repeats, importance = _weights("fweights", fweights, rows), _weights("aweights", aweights, rows)
    is_free = bool(_freedom(rows.shape[1], correction, repeats, importance) > 0)
    result = covariance.cov(
        rows, correction=correction if is_free else 0, fweights=repeats, aweights=importance
    )
    if not is_free:
        warn(NO_FREEDOM)
        result = result * math.inf
    return _native.set_scalar(result, False)


@native
def corrcoef(x: Any, y: Any = None, rowvar: bool = True, *, dtype: Any = None) -> Array:
    """Pearson's correlations of the rows of `x` and `y`, or without `rowvar` of their columns."""
    rows = _variables(x, y, rowvar, dtype)
    if not len(rows):
        return _native.empty(shape=(0, 0), dtype=float64, device=rows.device)
    if rows.shape[1] < 2:
        warn(NO_FREEDOM)
    return covariance.corrcoef(rows)
