"""Copies of saved values, shared among all who save the same elements of one storage."""

from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import xtensor as xt
from xtensor import _native
from xtensor._core.broadcasts import distinct
from xtensor._namespace.common.types import DType, Shape
from xtensor._native import Array, reductions

_SMALL_BYTES = 1024  # copying so little is cheaper than looking for an earlier copy
# Comparing on a GPU waits for it, so there that is only done once copies have begun to pile up.
_COPIES_BEFORE_A_WAIT = 4


class _Place(NamedTuple):
    """Where an array lies in its storage."""

    shape: Shape
    strides: Shape
    offset: int
    dtype: DType


class Snapshot:
    """`value` holds the copy. The snapshot must be kept for others to find it."""

    __slots__ = ("__weakref__", "nbytes", "series", "value")

    def __init__(self, value: Array, series: "_Series", nbytes: int) -> None:
        self.value, self.series, self.nbytes = value, series, nbytes
        series.nbytes += nbytes

    def __del__(self) -> None:
        self.series.nbytes -= self.nbytes


class _Series:
    """The living snapshots of one storage, by their _Place. A copy of all of it is under None."""

    def __init__(self) -> None:
        self.snapshots: WeakValueDictionary[Any, Snapshot] = WeakValueDictionary()
        self.nbytes = 0  # of the snapshots that have a _Place


_all_series: WeakValueDictionary[Any, _Series] = WeakValueDictionary()


def snapshot(x: Array, version: int | None) -> tuple[Array, Snapshot | None]:
    """A copy of `x`, and what to keep with it.

    Calls with one `version` of a storage see the same contents. Without one, others may have
    written to the memory, so an earlier copy is compared with it.
    """
    if x.nbytes <= _SMALL_BYTES:
        return compact_copy(x), None
    offset, nbytes = _native.storage_extent(x)
    whole = _native.as_strided(x, shape=(nbytes,), strides=(1,), offset=offset, dtype=xt.uint8)
    key = x.device, _native.address(whole), whole.size, version
    series = _all_series.get(key) or _all_series.setdefault(key, _Series())
    place = _Place(x.shape, x.strides, -offset, x.dtype)
    piled_up = series.nbytes >= _COPIES_BEFORE_A_WAIT * x.nbytes or None in series.snapshots
    if version is not None or x.device == "cpu" or piled_up:
        for own in place, None:
            if earlier := series.snapshots.get(own):
                value = (
                    earlier.value if own else _native.as_strided(earlier.value, **place._asdict())
                )
                if version is not None or _same_bits(value, x):
                    return _native.alias(value), earlier
    # Copies of overlapping slices can add up to more than the storage. From then on, one copy of
    # all of it serves every later slice.
    if series.nbytes > whole.size > x.nbytes and place not in series.snapshots:
        series = _all_series[key] = _Series()
        made = series.snapshots[None] = Snapshot(compact_copy(whole), series, 0)
        return _native.alias(_native.as_strided(made.value, **place._asdict())), made
    made = series.snapshots[place] = Snapshot(compact_copy(x), series, distinct(x).nbytes)
    return made.value, made


def compact_copy(x: Array) -> Array:
    """A copy that is broadcast as `x` is."""
    if 0 in x.strides:
        return _native.broadcast_to(distinct(x).copy(), shape=x.shape)
    return _native.ops.copy(x)


def _same_bits(a: Array, b: Array) -> bool:
    """`==` would tell a NaN from itself, and not 0 from -0."""
    if a.dtype.kind == "c":
        return _same_bits(a.real, b.real) and _same_bits(a.imag, b.imag)
    bits = f"u{a.itemsize}"
    return bool(reductions.all(distinct(a).view(bits) == distinct(b).view(bits)))
