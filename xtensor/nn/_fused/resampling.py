"""Resampling one axis: each result is a weighted sum of a few nearby pixels, its taps.

That is a product with a banded matrix, and the derivative is one with its transpose. Neither adds
into scattered places, which is slow.
"""

from functools import cached_property, lru_cache, reduce
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

import xtensor as xt
from xtensor import _native
from xtensor._core.fused import empty_like
from xtensor._core.primitive import primitive
from xtensor._namespace.common.arguments import along
from xtensor._namespace.common.types import DeviceLike, DType
from xtensor._native import Array
from xtensor.autograd._batch_rules import on_leading_axis
from xtensor.autograd._batching import define_batching
from xtensor.autograd._derivatives import Derivatives, Forward
from xtensor.autograd._layers import define
from xtensor.autograd._masking import LiveOperands, MaskContext, Masking, by_derivative

Table: TypeAlias = NDArray[Any]

_FEW_TAPS = 16  # up to so many are added one by one, and more by a reduction
_BLOCK = 16  # results that one dense piece of the band gives
_BLOCK_WORK = 4096  # items of the result that repay a call of matmul
_SPARSITY = 32  # matmul beats gathering while at least one in so many of its factors is no zero


class Resampling(Protocol):
    """A description of a map from `size` pixels to `places`."""

    @property
    def size(self) -> int: ...

    @property
    def places(self) -> int: ...

    def __hash__(self) -> int: ...

    def taps(self) -> tuple[Table, Table]:
        """Pixels and weights, as (places, taps). A pixel beyond an end stands for that end."""


class _Band:
    """The matrix, in the forms that suit each way of applying it."""

    def __init__(self, how: Resampling, transposed: bool, dtype: DType, device: DeviceLike) -> None:
        self._dtype, self._device = dtype, device
        pixels, weights = how.taps()
        present = weights != 0  # times zero, an infinity would become NaN
        rows, weights = np.nonzero(present)[0], weights[present]
        columns = np.clip(pixels[present], 0, how.size - 1).astype(np.int64)
        if transposed:
            order = np.argsort(columns, kind="stable")
            rows, columns, weights = columns[order], rows[order], weights[order]
        self.length, width = (how.size, how.places) if transposed else (how.places, how.size)
        counts = np.bincount(rows, minlength=self.length)
        # For the same reason, a row with too few taps repeats its last, and shares out its weight.
        taps = np.arange(counts.max())[:, None]
        entries = np.cumsum(counts) - counts + np.minimum(taps, counts - 1)
        shares = np.where(taps < counts - 1, 1, len(taps) - counts + 1)
        self._columns, self._reached = columns[entries], counts > 0
        self._weights = weights[entries] / shares
        self._copies = bool((self._weights[:, self._reached] == 1).all())
        self.signed = bool(weights.min() < 0)
        self.is_dense = len(taps) > 1 and min(width, width * _BLOCK / self.length) <= (
            _SPARSITY * len(taps)
        )
        # How often each pixel is repeated, if that is all that the untransposed map does.
        times, sources = how.places // how.size, rows if transposed else columns
        repeats = self._copies and np.array_equal(sources, np.arange(how.size).repeat(times))
        self.repeats = times if repeats else 0

    def _array(self, table: Table, dtype: DType | None = None) -> Array:
        return xt.asarray(table, dtype=dtype, device=self._device, copy=True)

    @cached_property
    def taps(self) -> tuple[Array, Array | None, Array | None]:
        """Pixels, weights unless all are 1, and which results have any tap unless all do."""
        return (
            self._array(self._columns),
            None if self._copies else self._array(self._weights, self._dtype),
            None if self._reached.all() else self._array(self._reached),
        )

    @cached_property
    def blocks(self) -> list[tuple[slice, slice, Array]]:
        """Dense pieces, each with its rows and columns."""
        found = []
        for start in range(0, self.length, _BLOCK):
            rows = slice(start, start + _BLOCK)
            columns, weights = self._columns[:, rows], self._weights[:, rows] * self._reached[rows]
            first, count = int(columns.min()), columns.shape[1]
            block = np.zeros((count, columns.max() + 1 - first))
            np.add.at(block, (np.arange(count), columns - first), weights)
            span = slice(first, first + block.shape[1])
            found.append((rows, span, self._array(block, self._dtype)))
        return found


_short_bands, _long_bands = lru_cache(64, typed=True)(_Band), lru_cache(2, typed=True)(_Band)


def _band(how: Resampling, transposed: bool, dtype: DType, device: DeviceLike) -> _Band:
    """The longer an axis, the fewer of its bands are kept, which bounds their memory."""
    length = max(how.size, how.places)
    find = _short_bands if length <= 2**13 else _long_bands if length <= 2**19 else _Band
    return find(how, transposed, dtype, device)


def _by_gathers(x: Array, axis: int, band: _Band) -> Array:
    pixels, weights, reached = band.taps
    spread = (..., *[None] * (-1 - axis))

    def terms(taps: int | slice) -> Array:
        found = _native.gather(x, pixels[taps], axis=x.ndim + axis, trusted=True)
        if weights is not None:
            found *= weights[taps][spread]
        return found

    if len(pixels) > _FEW_TAPS:
        y = xt.sum(terms(slice(None)), axis=axis - 1)
    else:
        y = terms(0)
        for tap in range(1, len(pixels)):
            y += terms(tap)
    return y if reached is None else xt.where(reached[spread], y, 0)


def _by_products(x: Array, axis: int, band: _Band) -> Array:
    front, back = x.shape[:axis], x.shape[axis:][1:]
    lines = x.reshape(-1, x.shape[axis]) if axis == -1 else x.reshape(*front, x.shape[axis], -1)

    def product(span: slice, block: Array) -> Array:
        return lines[:, span] @ block.T if axis == -1 else block @ lines[..., span, :]

    shape = (*front, band.length, *back)
    if len(band.blocks) == 1:
        return xt.reshape(product(*band.blocks[0][1:]), shape)
    y = empty_like(x, shape)
    results = y.reshape(-1, band.length) if axis == -1 else y.reshape(*front, band.length, -1)
    for rows, span, block in band.blocks:
        results[(..., rows) if axis == -1 else (..., rows, slice(None))] = product(span, block)
    return y


@primitive("resample", "move")
def resample(x: Array, *, axis: int, how: Resampling, transposed: bool = False) -> Array:
    """`axis` counts from the end. What is not floating can only be copied, by single taps of 1."""
    band = _band(how, transposed, x.dtype, x.device)
    if band.repeats and not transposed and axis == -1:
        return xt.repeat(x, band.repeats, axis=axis)
    if 1 < band.repeats <= _FEW_TAPS and transposed and axis != -1:
        every = [along(x.ndim + axis, slice(k, None, band.repeats)) for k in range(band.repeats)]
        return reduce(xt.add, [x[key] for key in every])
    # The zeros of a block would spread a NaN or an infinity. To look for one, a GPU would wait.
    pays = band.is_dense and x.size // x.shape[axis] * _BLOCK >= _BLOCK_WORK
    if pays and x.device == "cpu" and xt.isfinite(xt.sum(x)):
        return _by_products(x, axis, band)
    return _by_gathers(x, axis, band)


def _mask(ctx: MaskContext) -> LiveOperands:
    """Weights of both signs could cancel in the mask, and so leave out a pixel that counts."""
    band = _band(ctx.saved["how"], not ctx.saved["transposed"], ctx.dtype, ctx.device)
    return {} if band.signed else by_derivative(ctx)


define(
    resample,
    Derivatives(
        x=lambda g, axis, how, transposed: resample(
            g, axis=axis, how=how, transposed=not transposed
        ),
        masking=Masking(_mask, clears=False),
        forward=Forward.LINEAR,
    ),
)
define_batching(resample, on_leading_axis)
