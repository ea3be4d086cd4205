"""Histograms and their kin. A bin holds its left edge, and the last one also its right."""

from collections.abc import Sized
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._namespace.array.conversion import convert
from xtensor._namespace.extra import scatter
from xtensor._namespace.standard.data_types import float64, int64, uint8
from xtensor._namespace.standard.manipulation_functions import flat
from xtensor._native import Array, ops, reductions
from xtensor._numpy.bin_counts import totals_in_bins, totals_in_grid
from xtensor._numpy.bin_edges import count_or_edges, edges_for, outer_edges
from xtensor._numpy.calls import native
from xtensor._numpy.casting import require_cast, warn
from xtensor._numpy.operands import Declined, device_among, operand, operands
from xtensor._numpy.ranges import linspace

__all__ = ["bincount", "digitize", "histogram", "histogram2d", "histogram_bin_edges", "histogramdd"]


def _real(value: Any, device: Any) -> Array:
    x = operand(value, device)
    if x.dtype.kind == "c":
        raise Declined
    return x


def _values_and_weights(a: Any, bins: Any, weights: Any) -> tuple[Array, Array | None]:
    device = device_among((a, bins, weights))
    x, shares = _real(a, device), None if weights is None else operand(weights, device)
    if x.dtype.kind == "b":
        warn("Converting input from bool to uint8 for compatibility.")
        x = convert(x, uint8)
    if shares is not None and shares.shape != x.shape:
        raise ValueError(f"weights should have the same shape as a, {x.shape}, not {shares.shape}")
    return flat(x), None if shares is None else flat(shares)


def _densities(totals: Array, edges: list[Array]) -> Array:
    result = totals
    for axis, bounds in enumerate(edges):
        widths = convert(bounds[1:] - bounds[:-1], float64)
        result = result / widths[(..., *[None] * (len(edges) - 1 - axis))]
    return result / reductions.sum(totals)


@native
def histogram_bin_edges(a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> Array:
    """The edges that `histogram` would use."""
    x, shares = _values_and_weights(a, bins, weights)
    return edges_for(x, bins, range, shares is not None)


@native
def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: bool | None = None, weights: Any = None
) -> tuple[Array, Array]:
    """The number, weight or probability density of the values in each bin, and the bins' edges.

    `bins` is the edges, the number of equal bins across `range`, or the name of a rule that
    chooses that number. The range is by default that of the values.
    """
    x, shares = _values_and_weights(a, bins, weights)
    edges = edges_for(x, bins, range, shares is not None)
    totals = totals_in_bins(x, edges, shares)
    return _densities(totals, [edges]) if density else totals, edges


def _grid(columns: list[Array], bins: Any, limits: Any) -> list[Array]:
    count = len(columns)
    bins = bins if _length(bins) is not None else [bins] * count
    if len(bins) != count:
        raise ValueError(f"bins has {len(bins)} entries, but the sample has {count} dimensions")
    if limits is not None and len(limits) != count:
        raise ValueError("range argument must have one entry per dimension")
    grid = []
    for axis, x in enumerate(columns):
        given = count_or_edges(x, bins[axis], f"bins[{axis}]")
        if isinstance(given, int):
            ends = outer_edges(x, None if limits is None else limits[axis])
            given = linspace(*ends, given + 1, device=x.device)
        grid.append(given)
    return grid


def _length(bins: Any) -> int | None:
    return len(bins) if isinstance(bins, Sized) and getattr(bins, "ndim", 1) != 0 else None


def _histogram_of_points(
    sample: Any, bins: Any, limits: Any, density: bool | None, weights: Any
) -> tuple[Array, list[Array]]:
    points = _real(sample, device_among((sample, weights)))
    shares = None if weights is None else operand(weights, points.device)
    if points.ndim > 2:
        raise ValueError(
            f"histogramdd: needs at most 2 dimensions, but the shape is {points.shape}"
        )
    columns = (
        [flat(points)]
        if points.ndim < 2
        else list(points.T if hasattr(sample, "shape") else points)
    )
    edges = _grid(columns, bins, limits)
    if shares is not None:
        shares = _bincount_weights(shares, columns[0])
    totals = _native.astype(totals_in_grid(columns, edges, shares), dtype=float64)
    return _densities(totals, edges) if density else totals, edges


@native
def histogramdd(
    sample: Any, bins: Any = 10, range: Any = None, density: bool | None = None, weights: Any = None
) -> tuple[Array, list[Array]]:
    """`histogram` of points, with `bins` and `range` for each dimension. The totals are float64.

    The points are the rows of an array, or else `sample` has a vector for each coordinate.
    """
    return _histogram_of_points(sample, bins, range, density, weights)


@native
def histogram2d(
    x: Any,
    y: Any,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: Any = None,
) -> tuple[Array, Array, Array]:
    """`histogramdd` of two coordinates. One vector of edges may serve both."""
    x, y = operands(x, y)
    if len(x) != len(y):
        raise ValueError(f"x and y must have the same length, not {len(x)} and {len(y)}")
    bins = bins if _length(bins) in (None, 1, 2) else [bins, bins]
    totals, (across, down) = _histogram_of_points([x, y], bins, range, density, weights)
    return totals, across, down


def _bincount_weights(weights: Array, x: Array) -> Array:
    require_cast(weights.dtype, np.dtype(float), "safe")
    if weights.shape != x.shape:
        raise ValueError(
            f"weights of shape {weights.shape} and {x.size} values don't have the same length"
        )
    return convert(weights, float64)


@native
def bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> Array:
    """How often each of 0, 1, ... occurs in a vector, or the sum of its weights as float64."""
    values, *shares = operands(x) if weights is None else operands(x, weights)
    if values.ndim != 1:
        fault = "object too deep" if values.ndim else "object of too small depth"
        raise ValueError(f"bincount: {fault} for desired array: {values.shape} is no vector")
    if values.dtype.kind == "f" and isinstance(x, list | tuple):
        if values.size:
            warn("Non-integer input passed to bincount, which will be an error", DeprecationWarning)
        values = convert(values, int64)
    if minlength is None:
        raise TypeError("bincount: use 0 instead of None for minlength")
    if not shares or not values.size:
        return scatter.bincount(values, None, minlength)
    return scatter.bincount(values, _bincount_weights(shares[0], values), minlength)


@native
def digitize(x: Any, bins: Any, right: bool = False) -> Array:
    """How many of the rising or falling edges `bins` each value has passed.

    A value on an edge goes to the bin of larger values, or with `right` to that of smaller ones.
    """
    values, edges = operands(x, bins)
    if "c" in (values.dtype.kind, edges.dtype.kind):
        raise TypeError("digitize: x and bins may not be complex")
    if edges.ndim != 1:
        raise ValueError(f"digitize: bins must be a vector, but has shape {edges.shape}")
    if not reductions.any(edges[1:] < edges[:-1]):
        return _native.searchsorted(edges, values, right=not right)
    if reductions.any(edges[1:] > edges[:-1]):
        raise ValueError("bins must be monotonically increasing or decreasing")
    return ops.subtract(edges.size, _native.searchsorted(edges[::-1], values, right=not right))
