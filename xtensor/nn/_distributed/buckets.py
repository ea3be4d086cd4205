"""Averaging gradients in buckets, each of which travels as soon as it is full."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import xtensor as xt
from xtensor._namespace.common.dtypes import widened
from xtensor._native import Array, ops
from xtensor.nn._distributed.collectives import in_groups
from xtensor.nn._distributed.world import World

# A poll takes a collective one step on, and some steps take no time.
_POLLS = 4
# MPICH allocates as much again for each message on its way. One of this size at a time reuses that
# memory, where more would get fresh pages from malloc, which cost more than the sum.
_MESSAGE_BYTES = 8 * 2**20


def _default_size(total: int) -> float:
    """A quarter of the gradients, so that most of them travel during the pass: 1 to 25 MiB."""
    return min(max(total / 4, 2**20), 25 * 2**20)


class _Bucket:
    """The gradients of some parameters of one dtype, end to end. Half types travel as float32."""

    def __init__(self, parameters: list[Array], ranks: int) -> None:
        self.parameters, self.missing = parameters, len(parameters)
        self.dtype, self.device = parameters[0].dtype, parameters[0].device
        self.slices: dict[int, slice] = {}
        self.size = 0
        for x in parameters:
            self.slices[id(x)] = slice(self.size, self.size + x.size)
            self.size += x.size
        # Dividing before the sum costs no pass of its own, and keeps the sum from overflowing.
        self.share = xt.asarray(1 / ranks, dtype=widened(self.dtype), device=self.device)
        self.flat: Any = None

    def put(self, x: Array, terms: list[Array]) -> None:
        if self.flat is None:  # as late as this, it can reuse what the pass has freed
            self.flat = xt.empty(self.size, dtype=self.share.dtype, device=self.device)
        slot = self.flat[self.slices[id(x)]].reshape(x.shape)
        if not terms:
            slot[...] = 0
        else:
            ops.multiply(terms[0].to_device(self.device), self.share, out=slot)
        for term in terms[1:]:
            ops.add(slot, term.to_device(self.device) * self.share, out=slot)
        self.missing -= 1

    def messages(self) -> list[Any]:
        """The full bucket as NumPy arrays, which the sums are to overwrite."""
        self.flat = self.flat.to_device("cpu")
        values, step = self.flat.to_numpy(), _MESSAGE_BYTES // self.flat.itemsize
        return [values[start : start + step] for start in range(0, self.size, step)]

    def means(self) -> Iterator[tuple[Array, Array]]:
        flat = self.flat.astype(self.dtype, copy=False).to_device(self.device)
        self.flat = None
        for x in self.parameters:
            yield x, flat[self.slices[id(x)]].reshape(x.shape).to_device(x.device)


class Buckets:
    """The buckets of one backward pass. All ranks list the same parameters, in one order."""

    def __init__(self, world: World, parameters: Sequence[Array], cap: float | None) -> None:
        self.world = world
        by_dtype: dict[Any, list[tuple[int, int]]] = {}
        for turn, x in enumerate(parameters):
            by_dtype.setdefault(x.dtype, []).append((turn, x.size * widened(x.dtype).itemsize))
        nbytes = _default_size(sum(x.nbytes for x in parameters)) if cap is None else cap
        groups = [group for sized in by_dtype.values() for group in in_groups(sized, nbytes)]
        self.all = [
            _Bucket([parameters[turn] for turn in group], world.size)
            for group in sorted(groups, key=max)
        ]
        self.bucket_of = {id(x): bucket for bucket in self.all for x in bucket.parameters}
        self.unsent = deque(self.all)
        self.messages: deque[Any] = deque()
        self.request = world.mpi.Request()  # for the one message on its way, and false without one

    def put(self, x: Array, g: Array | None) -> None:
        """Add this rank's part for a parameter: its new gradient and its `grad` so far."""
        earlier = x.grad
        terms = [] if g is None else [g]
        self.bucket_of[id(x)].put(x, terms if earlier is None else [*terms, earlier.detach()])
        # MPI matches collectives by their order, so a full bucket waits for those before it.
        while self.unsent and not self.unsent[0].missing:
            self.messages += self.unsent.popleft().messages()

    def make_progress(self) -> None:
        """MPI libraries move a non-blocking collective on only while they are being called."""
        world = self.world
        for _ in range(_POLLS if self.request or self.messages else 0):
            if self.request.Test() and self.messages:
                self.request = world.buckets.Iallreduce(world.mpi.IN_PLACE, self.messages.popleft())

    def means(self) -> list[tuple[Array, Array]]:
        """Wait for all buckets. Each parameter comes with its mean gradient, a view of a bucket."""
        while self.request or self.messages:
            self.world.wait("backward", self.request)
            self.make_progress()
        return [pair for bucket in self.all for pair in bucket.means()]
