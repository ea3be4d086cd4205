"""Going through arrays that are in memory, a batch at a time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import xtensor as xt
from xtensor import _native
from xtensor._namespace.common.types import ArrayLike
from xtensor._namespace.extra.random_generator import Generator
from xtensor._native import Array
from xtensor.nn._checks import integer, require_generator


@dataclass(frozen=True, eq=False, repr=False)
class Batches:
    """What `batches` returns. Its length is the number of batches, and each pass is an epoch."""

    arrays: tuple[Array, ...]
    batch_size: int
    shuffle: bool
    drop_last: bool
    generator: Generator | None

    def __len__(self) -> int:
        whole, rest = divmod(len(self.arrays[0]), self.batch_size)
        return whole + bool(rest and not self.drop_last)

    def __iter__(self) -> Iterator[Any]:
        size, first = self.batch_size, self.arrays[0]
        if self.shuffle:
            order = (self.generator or xt.random).permutation(len(first), device=first.device)
        else:
            order = xt.arange(len(first), device=first.device)
        orders = {x.device: order.to_device(x.device) for x in self.arrays}
        for start in range(0, len(self) * size, size):
            batch = [
                _native.gather(x, orders[x.device][start : start + size], axis=0, trusted=True)
                for x in self.arrays
            ]
            yield tuple(batch) if len(batch) > 1 else batch[0]


def batches(
    *arrays: ArrayLike,
    batch_size: int,
    shuffle: bool = False,
    drop_last: bool = False,
    generator: Generator | None = None,
) -> Batches:
    """The rows of arrays of one length, `batch_size` at a time, for any number of epochs.

    A batch is a tuple with a part of each array, or for a single array that part. The parts are
    copies, so writing to them leaves the data as it is. With `shuffle`, each pass draws a new order
    from `generator`, by default the shared one. `drop_last` leaves out a last batch that is short.
    """
    if not arrays:
        raise TypeError("batches: needs at least one array")
    require_generator("batches", generator)
    size = integer("batches", "batch_size", batch_size, 1)
    held = tuple([xt.asarray(x) for x in arrays])
    if any(x.ndim == 0 or x.shape[0] != held[0].shape[0] for x in held):
        shapes = ", ".join(str(x.shape) for x in held)
        raise ValueError(f"batches: needs first axes of one length, but the shapes are {shapes}")
    return Batches(held, size, shuffle, drop_last, generator)
