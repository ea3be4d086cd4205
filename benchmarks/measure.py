"""Alternating rounds on one row."""

import tempfile
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.checks import difference
from benchmarks.compiled.program import Program
from benchmarks.libraries import COMPILERS
from benchmarks.pyhpc import OceanProgram
from benchmarks.row import Row
from benchmarks.script_runs import Script, printed_difference
from benchmarks.training import Exercise
from benchmarks.transforms import Transformed
from benchmarks.worker import TURN_SECONDS, Bench, Prepared, Worker, WorkError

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
    compile_seconds: dict[str, float] = field(default_factory=dict)
    cold_seconds: float | None = None  # of a script's first run, with no kernel on disk
    only_shown: tuple[str, ...] = ()  # libraries that are timed, but are no peers for the ratio
    may_raise: bool = False  # the code is someone else's, and may need what xtensor lacks

    @property
    def seconds(self) -> dict[str, float]:
        return {library: median(times) for library, times in self.rounds.items() if times}

    @property
    def fastest_peer(self) -> str | None:
        others = "xtensor", *self.only_shown
        peers = {name: seconds for name, seconds in self.seconds.items() if name not in others}
        return min(peers, key=peers.__getitem__, default=None)

    @property
    def ratio(self) -> float | None:
        """The fastest peer's time over xtensor's. A wrong xtensor result earns none."""
        if self.fastest_peer is None or "xtensor" not in self.seconds or "xtensor" in self.faults:
            return None
        return self.seconds[self.fastest_peer] / self.seconds["xtensor"]

    @property
    def failed(self) -> bool:
        """Whether xtensor gave a wrong result, or none where it must give one."""
        return "xtensor" in self.faults and ("xtensor" in self.rounds or not self.may_raise)


def measure(
    row: Row | Exercise | Program | OceanProgram | Script | Transformed,
    workers: dict[str, Worker],
    referee: Worker,
    rounds: int,
) -> Result:
    if isinstance(row, Script):
        return _measure_script(row, list(workers), rounds)
    if isinstance(row, Program | OceanProgram):
        return _measure_program(row, workers, referee, rounds)
    if isinstance(row, Row):
        result = _check(row, workers, referee)
    elif isinstance(row, Transformed):
        result = _compare(row, workers, Bench.prepare_transformed)
        result.only_shown = "fused", "jax"
    else:
        result = _compare(row, workers, Bench.prepare_training)
    _alternate(result, lambda name: workers[name].call(Bench.turn), rounds)
    return result


def _measure_program(
    program: Program | OceanProgram, workers: dict[str, Worker], referee: Worker, rounds: int
) -> Result:
    foreign = isinstance(program, OceanProgram)
    result = Result(program.name, 0, only_shown=("numpy",), may_raise=foreign)
    with tempfile.TemporaryDirectory() as folder:
        referee.call(Bench.write_program_reference, program, Path(folder))
        first = _prepare(result, workers, Bench.prepare_program, program, Path(folder))
    _alternate(result, lambda name: workers[name].call(Bench.turn), rounds)
    for name in COMPILERS:
        if name in first:
            result.compile_seconds[name] = max(first[name] - result.seconds[name], 0)
    return result


def _measure_script(script: Script, libraries: list[str], rounds: int) -> Result:
    """Untimed runs give NumPy's output and fill the cache of kernels. Every run is checked."""
    result = Result(script.name, 0)
    with tempfile.TemporaryDirectory() as folder:
        reference = script.run("numpy", Path(folder))
        if reference.error:
            raise SystemExit(f"with NumPy, {script.name} {reference.error}")

        def turn(name: str) -> float:
            outcome = script.run(name, Path(folder))
            if fault := outcome.error or printed_difference(outcome.printed, reference.printed):
                result.faults.setdefault(name, fault)
            return outcome.seconds

        if "xtensor" in libraries:
            result.cold_seconds = turn("xtensor")
        result.rounds = {name: [] for name in libraries if name not in result.faults}
        _alternate(result, turn, rounds)
    if result.cold_seconds is not None and "xtensor" in result.seconds:
        result.compile_seconds["xtensor"] = max(result.cold_seconds - result.seconds["xtensor"], 0)
    return result


def _alternate(result: Result, turn: Callable[[str], float], rounds: int) -> None:
    running = list(result.rounds)
    deadline = time.perf_counter() + ROW_SECONDS
    for number in range(rounds):
        for name in running:
            if len(result.rounds[name]) <= number:
                result.rounds[name].append(turn(name))
        if number + 1 >= MIN_ROUNDS and time.perf_counter() > deadline:
            break
        # Both sides of the ratio always stay, however far apart they are.
        if peer := result.fastest_peer:
            best = result.seconds[peer]
            limit = min(HOPELESS * best, max(best, LONG_CALL_SECONDS))
            if number > 0 or limit > TURN_SECONDS:  # one hiccup can spoil a short first round
                running = [n for n in running if n == "xtensor" or min(result.rounds[n]) <= limit]
        running = running[1:] + running[:1]


def _check(row: Row, workers: dict[str, Worker], referee: Worker) -> Result:
    result = Result(row.name, row.bytes_moved)
    workers = {name: worker for name, worker in workers.items() if name not in row.without}
    with tempfile.TemporaryDirectory() as folder:
        referee.call(Bench.write_reference, row, Path(folder))
        first = _prepare(result, workers, Bench.prepare, row, Path(folder))
    for name, seconds in first.items():
        if row.jit and seconds > LONG_CALL_SECONDS:
            result.rounds[name].append(seconds)
    return result


def _call_each(
    workers: dict[str, Worker], method: Callable[..., object], *args: object
) -> dict[str, Future[Any]]:
    """Libraries on a GPU compile and check side by side, as they leave the cores idle."""
    on_a_gpu = sum(worker.device != "cpu" for worker in workers.values())
    with ThreadPoolExecutor(max(on_a_gpu, 1)) as pool:
        return {name: pool.submit(worker.call, method, *args) for name, worker in workers.items()}


def _prepare(
    result: Result, workers: dict[str, Worker], method: Callable[..., Prepared], *args: object
) -> dict[str, float]:
    """Warm each library up and check its result. Return the time of each one's first call.

    An inaccurate peer is noted but still competes.
    """
    first = {}
    for name, call in _call_each(workers, method, *args).items():
        try:
            prepared = call.result()
        except WorkError as error:
            result.faults[name] = f"raised {error}"
            continue
        result.rounds[name], first[name] = [], prepared.seconds
        if prepared.fault:
            result.faults[name] = prepared.fault
        if prepared.compile_seconds is not None:
            result.compile_seconds[name] = prepared.compile_seconds
    return first


def _compare(
    row: Exercise | Transformed, workers: dict[str, Worker], prepare: Callable[..., object]
) -> Result:
    """NumPy cannot train, so xtensor's gradients and losses are checked against PyTorch's."""
    result, evidence = Result(row.name, 0), {}
    for name, call in _call_each(workers, prepare, row).items():
        try:
            found = call.result()
        except WorkError as error:
            result.faults[name], found = f"raised {error}", None
        if found:
            result.rounds[name], (evidence[name], peak) = [], found
            if peak is not None:
                result.peak_bytes[name] = peak
    for name in evidence.keys() & {"xtensor", "fused"}:
        for got, want in zip(evidence[name], evidence.get("torch", ()), strict=False):
            if fault := difference(got, want, True):
                result.faults["xtensor"] = fault
    return result
