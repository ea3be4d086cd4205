"""The ranks of the job, and the rules by which none of them waits for ever.

MPI leaves it undefined what happens if ranks make different calls. So each call here begins by
comparing a description of it among all ranks, in a message of fixed size. Every wait polls from
Python, where it notices Ctrl-C, and a rank that has ended.
"""

import hashlib
import os
import pickle
import struct
import sys
import time
from collections.abc import Callable
from types import TracebackType
from typing import Any, TypeAlias

from xtensor.nn._distributed import job

Task: TypeAlias = Callable[[], None]

_PATIENCE = 0.05  # seconds of waiting, after which a rank looks for ranks that have ended
_NAP = 0.001
_HEADER = struct.Struct("<16sQ")  # the hash and the length of a description
_PLACE = "XTENSOR_RANK_OF"  # tells the children of a rank its number and the size of the job


def _nothing() -> None:
    pass


class World:
    """`with world:` goes round all communication, to note an exception that breaks it off."""

    def __init__(self) -> None:
        try:
            from mpi4py import MPI
        except (ImportError, RuntimeError) as error:
            raise ImportError(
                "nn.distributed: several ranks need mpi4py and an MPI library; install them with "
                "pip install 'xtensor[distributed]' mpich"
            ) from error
        self.mpi = MPI
        # The program's own use of MPI cannot get in the way of these. Buckets have a communicator
        # to themselves, since ranks start them at different points among their other calls.
        self.calls, self.buckets = MPI.COMM_WORLD.Dup(), MPI.COMM_WORLD.Dup()
        self.rank, self.size = self.calls.rank, self.calls.size
        if job.announced_size() not in (None, self.size):
            raise RuntimeError(
                f"nn.distributed: the launcher started {job.announced_size()} ranks, but "
                f"{MPI.get_vendor()[0]} sees {self.size}; use the mpiexec of that library"
            )
        self.pid = os.getpid()
        self._count = 0  # of the calls that this rank has begun
        self._ended: dict[int, int] = {}  # how many calls each rank that has ended completed
        # Its traceback keeps the unfinished requests alive, whose memory MPI may yet write to.
        self._broken_by: BaseException | None = None
        self._mismatch: Exception | None = None

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if error is not self._mismatch and self._broken_by is None:
            self._broken_by = error
        self._mismatch = None

    def mismatch(self, message: str) -> Exception:
        """The error for a difference that all ranks find at once, so that they stay in step."""
        self._mismatch = RuntimeError(message)
        return self._mismatch

    def exchange(self, name: str, details: Any = None, meanwhile: Task = _nothing) -> list[Any]:
        """Begin the call `name`, as all ranks must. Return every rank's `details`.

        `meanwhile` is called again and again until the others have come.
        """
        if self._broken_by:
            raise RuntimeError(
                f"{name}: an exception broke off an earlier exchange, so this rank is out of step "
                "with the others; the job has to end"
            ) from self._broken_by
        self._count += 1
        message = pickle.dumps((name, details))
        header = _HEADER.pack(hashlib.blake2b(message).digest(), len(message))
        headers = self._gather(name, header, meanwhile)
        if headers == header * self.size:
            return [details] * self.size
        longest = max(length for _, length in _HEADER.iter_unpack(headers))
        messages = self._gather(name, message.ljust(longest))
        parts = [messages[start : start + longest] for start in range(0, len(messages), longest)]
        names, reports = zip(*map(pickle.loads, parts), strict=True)
        if (other := first_different(names)) is not None:
            raise self.mismatch(
                f"{name}: rank 0 is in {names[0]}, but rank {other} in {names[other]}; all ranks "
                "must make the same calls, and so take the same number of steps"
            )
        return list(reports)

    def _gather(self, name: str, own: bytes, meanwhile: Task | None = None) -> bytearray:
        gathered = bytearray(len(own) * self.size)
        self.wait(name, self.calls.Iallgather(own, gathered), meanwhile)
        return gathered

    def agree(self, name: str, facts: list[str]) -> None:
        """Begin the call `name`, for which all ranks must have the same `facts`."""
        self.require_same(name, self.exchange(name, facts))

    def require_same(self, name: str, reports: list[list[str]]) -> None:
        if (other := first_different(reports)) is not None:
            pairs = zip(
                [*reports[0], "nothing more"], [*reports[other], "nothing more"], strict=False
            )
            first, second = next(pair for pair in pairs if pair[0] != pair[1])
            raise self.mismatch(f"{name}: rank 0 has {first}, but rank {other} has {second}")

    def wait(self, name: str, request: Any, meanwhile: Task | None = None) -> None:
        """Wait for a request. A long wait for latecomers, which has a `meanwhile`, naps.

        A transfer must not nap, as MPI moves data only while it is polled.
        """
        impatient = time.monotonic() + _PATIENCE
        while not request.Test():
            if meanwhile:
                meanwhile()
            if time.monotonic() > impatient:
                self._hear_of_ends()
                if early := [rank for rank, count in self._ended.items() if count < self._count]:
                    raise RuntimeError(
                        f"{name}: rank {early[0]} has ended, while rank {self.rank} waits for it; "
                        "all ranks must make the same calls, and so have as many batches"
                    )
                if meanwhile:
                    time.sleep(_NAP)
            os.sched_yield()

    def _hear_of_ends(self) -> None:
        while message := self.calls.improbe():
            rank, count = message.recv()
            self._ended[rank] = count

    def leave(self) -> int:
        """Tell the others that this rank has ended, and wait until they have. Return a status."""
        if self.mpi.Is_finalized():
            return 0
        notice = self.rank, -1 if self._broken_by else self._count
        requests = [self.calls.isend(notice, rank) for rank in range(self.size)]
        while len(self._ended) < self.size or not self.mpi.Request.Testall(requests):
            self._hear_of_ends()
            time.sleep(_NAP)
        if not self._broken_by:
            return 0
        # MPI cannot be finalised with an exchange half done.
        print(f"nn.distributed: rank {self.rank} left an exchange unfinished", file=sys.stderr)
        return 1


def first_different(reports: Any) -> int | None:
    """The first rank whose report is not that of rank 0."""
    return next((rank for rank, report in enumerate(reports) if report != reports[0]), None)


# None in a process that has no other ranks to talk to.
WORLD = World() if job.is_rank() else None
if WORLD:
    job.leave = WORLD.leave
    os.environ[_PLACE] = f"{WORLD.rank} {WORLD.size}"
RANK, SIZE = map(int, os.environ.get(_PLACE, "0 1").split())


def world_for(name: str) -> World | None:
    """The world to communicate in, or None if there is only one rank."""
    if SIZE > 1 and (WORLD is None or WORLD.pid != os.getpid()):
        raise RuntimeError(f"{name}: only a rank can communicate, not a process that it started")
    return WORLD if SIZE > 1 else None
