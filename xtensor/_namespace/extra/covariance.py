"""Covariance and correlation matrices."""

import math

from xtensor import _native
from xtensor._namespace.array.conversion import as_array, as_result, as_wide_float, beside, convert
from xtensor._namespace.array.precision import rounded_once
from xtensor._namespace.common.conditions import holds_anywhere
from xtensor._namespace.common.scaling import (
    centred,
    l2_norms,
    power_of_two_near,
    scale_of,
    shift_integers,
)
from xtensor._namespace.common.types import ArrayLike
from xtensor._namespace.standard.data_type_functions import finfo
from xtensor._namespace.standard.elementwise_functions import clip
from xtensor._namespace.standard.manipulation_functions import squeeze
from xtensor._namespace.standard.statistical_functions import round_like
from xtensor._native import Array, ops


def _variables(name: str, x: ArrayLike, y: ArrayLike | None, rowvar: bool) -> Array:
    """A matrix with a row for each variable."""
    x = as_array(x)
    parts = []
    for part in (x,) if y is None else (x, beside(x, y)):
        if part.ndim > 2:
            raise ValueError(f"{name}: needs at most 2 dimensions, but the shape is {part.shape}")
        parts.append(part.reshape(1, part.size) if part.ndim < 2 else part if rowvar else part.T)
    if parts[0].shape[1] != parts[-1].shape[1]:
        counts = f"{parts[0].shape[1]} and {parts[1].shape[1]}"
        raise ValueError(f"{name}: x and y have {counts} observations")
    return parts[0] if y is None else _native.concat(*parts, axis=0)


def _weights(argument: str, given: ArrayLike | None, rows: Array) -> Array:
    dtype, count = rows.real.dtype, rows.shape[1]
    if given is None:
        return _native.full(shape=count, value=1, dtype=dtype, device=rows.device)
    weights = convert(beside(rows, given), dtype)
    if weights.shape != (count,):
        raise ValueError(
            f"cov: {argument} of shape {weights.shape} do not fit {count} observations"
        )
    if holds_anywhere(weights < 0):
        raise ValueError(f"cov: {argument} must not be negative")
    if argument == "fweights" and holds_anywhere(weights != ops.round(weights)):
        raise TypeError("cov: fweights must be whole numbers")
    return weights


def _mean_products(offsets: Array, weights: Array | None, divisor: Array | float) -> Array:
    """Long rows are scaled down, as their sums of products could overflow before the division."""
    units = power_of_two_near(ops.maximum(l2_norms(offsets, 1) / finfo(offsets).max ** 0.25, 1))
    offsets = offsets / units
    left = offsets if weights is None else offsets * weights
    sums = left @ (ops.conj(offsets) if offsets.dtype.kind == "c" else offsets).T
    return sums / divisor * units * units.T


def cov(
    x: ArrayLike,
    y: ArrayLike | None = None,
    /,
    *,
    rowvar: bool = True,
    correction: float = 1,
    fweights: ArrayLike | None = None,
    aweights: ArrayLike | None = None,
) -> Array:
    """The covariance matrix of the rows of `x` and `y`, or without `rowvar` of their columns.

    Sums are divided by `N - correction`. `fweights` count repeats of each observation, and
    `aweights` give their importance. One variable alone gives a 0-d array.
    """
    if _native.needs_double((x, y, fweights, aweights), None):
        return rounded_once(
            cov, x, y, rowvar=rowvar, correction=correction, fweights=fweights, aweights=aweights
        )
    given = _variables("cov", x, y, rowvar)
    rows = as_wide_float(shift_integers(given, 1))
    if fweights is None and aweights is None:
        freedom = rows.shape[1] - correction
        result = _mean_products(centred(rows, 1), None, freedom if freedom > 0 else math.nan)
    else:
        importance = _weights("aweights", aweights, rows)
        importance = importance / scale_of(importance, 0)
        weights = _weights("fweights", fweights, rows) * importance
        total = weights.sum()
        for _ in range(2):  # the second round takes out what the rounding of the mean left
            rows = rows - (rows @ (weights / total))[:, None]
        effective = total - correction * (weights @ importance) / total
        result = _mean_products(rows, weights, ops.where(effective > 0, effective, math.nan))
    return as_result(round_like(squeeze(result), given))


def corrcoef(x: ArrayLike, y: ArrayLike | None = None, /, *, rowvar: bool = True) -> Array:
    """Pearson's correlations of the rows of `x` and `y`, or without `rowvar` of their columns."""
    if _native.needs_double((x, y), None):
        return rounded_once(corrcoef, x, y, rowvar=rowvar)
    given = _variables("corrcoef", x, y, rowvar)
    rows = as_wide_float(shift_integers(given, 1))
    matrix = cov(rows / scale_of(rows, 1)).reshape(len(given), len(given))
    spread = ops.sqrt(_native.diagonal(matrix).real)
    result = matrix / spread[:, None] / spread
    result = result if result.dtype.kind == "c" else clip(result, -1, 1)
    return as_result(round_like(squeeze(result), given))
