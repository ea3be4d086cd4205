"""Alternating rounds on one row."""

import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from benchmarks.row import Row
from benchmarks.training import Exercise
from benchmarks.worker import TURN_SECONDS, Bench, Worker, WorkError, difference

ROW_SECONDS = 1.5  # once a row's rounds have taken this long, it stops after MIN_ROUNDS
MIN_ROUNDS = 3
HOPELESS = 3  # a peer this many times slower than the fastest peer gets no more rounds
# A kernel this slow needs no warm-up, and of the peers this slow only the fastest is repeated.
LONG_CALL_SECONDS = 1.0


@dataclass
class Result:
    name: str
    bytes_moved: int
    rounds: dict[str, list[float]] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)
    peak_bytes: dict[str, int] = field(default_factory=dict)

    @property
    def seconds(self) -> dict[str, float]:
        return {library: median(times) for library, times in self.rounds.items() if times}

    @property
    def fastest_peer(self) -> str | None:
        peers = {name: seconds for name, seconds in self.seconds.items() if name != "xtensor"}
        return min(peers, key=peers.__getitem__, default=None)

    @property
    def ratio(self) -> float | None:
        """The fastest peer's time over xtensor's. A wrong xtensor result earns none."""
        if self.fastest_peer is None or "xtensor" not in self.seconds or "xtensor" in self.faults:
            return None
        return self.seconds[self.fastest_peer] / self.seconds["xtensor"]


def measure(
    row: Row | Exercise, workers: dict[str, Worker], referee: Worker, rounds: int
) -> Result:
    result = _check(row, workers, referee) if isinstance(row, Row) else _compare(row, workers)
    running = list(result.rounds)
    deadline = time.perf_counter() + ROW_SECONDS
    for number in range(rounds):
        for name in running:
            if len(result.rounds[name]) <= number:
                result.rounds[name].append(workers[name].call(Bench.turn))
        if number + 1 >= MIN_ROUNDS and time.perf_counter() > deadline:
            break
        # Both sides of the ratio always stay, however far apart they are.
        if peer := result.fastest_peer:
            best = result.seconds[peer]
            limit = min(HOPELESS * best, max(best, LONG_CALL_SECONDS))
            if number > 0 or limit > TURN_SECONDS:  # one hiccup can spoil a short first round
                running = [n for n in running if n == "xtensor" or min(result.rounds[n]) <= limit]
        running = running[1:] + running[:1]
    return result


def _check(row: Row, workers: dict[str, Worker], referee: Worker) -> Result:
    """Warm each library up and check its result. An inaccurate peer is noted but still competes."""
    result = Result(row.name, row.bytes_moved)
    with tempfile.TemporaryDirectory() as folder:
        referee.call(Bench.write_reference, row, Path(folder))
        for name, worker in workers.items():
            if name in row.without:
                continue
            try:
                seconds, fault = worker.call(Bench.prepare, row, Path(folder))
            except WorkError as error:
                fault = f"raised {error}"
            else:
                result.rounds[name] = [seconds] if row.jit and seconds > LONG_CALL_SECONDS else []
            if fault:
                result.faults[name] = fault
    return result


def _compare(row: Exercise, workers: dict[str, Worker]) -> Result:
    """NumPy cannot train, so xtensor's gradients and losses are checked against PyTorch's."""
    result, evidence = Result(row.name, 0), {}
    for name, worker in workers.items():
        try:
            found = worker.call(Bench.prepare_training, row)
        except WorkError as error:
            result.faults[name], found = f"raised {error}", None
        if found:
            result.rounds[name], (evidence[name], peak) = [], found
            if peak is not None:
                result.peak_bytes[name] = peak
    for got, want in zip(evidence.get("xtensor", ()), evidence.get("torch", ()), strict=False):
        if fault := difference(got, want, True):
            result.faults["xtensor"] = fault
    return result
