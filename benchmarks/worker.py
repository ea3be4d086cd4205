"""A process for each library, which is stopped whenever it is not its turn."""

import multiprocessing
import os
import signal
import statistics
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib import import_module
from multiprocessing.connection import Connection
from operator import methodcaller
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import numpy as np

from benchmarks.checks import as_numpy, comparable, find_fault
from benchmarks.compiled.program import Program
from benchmarks.compiled.starter import STARTER
from benchmarks.libraries import LIBRARIES
from benchmarks.pyhpc import OceanProgram
from benchmarks.row import Input, Row
from benchmarks.training import CHECKED_STEPS, Exercise
from benchmarks.transforms import Transformed
from benchmarks.warming import warm_up

TURN_SECONDS = 0.02
BATCH_SECONDS = 0.0005  # long enough that reading the clock costs nothing


class WorkError(Exception):
    """A library raised an exception."""


@dataclass(frozen=True)
class Prepared:
    """What a library found in its calls before the timed ones."""

    seconds: float  # of the first call, or under `fuse` of the first after warming up
    fault: str | None
    compile_seconds: float | None = None  # by the count of `fuse`


class Worker:
    """Calls the methods of a `Bench` in another process.

    Thread pools spin for a while after their last task (OpenBLAS's for tens of milliseconds),
    so the process is frozen with SIGSTOP between calls.
    """

    def __init__(self, library: str, device: str = "cpu") -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._library, self.device = library, device
        self._process = context.Process(target=_serve, args=(library, device, theirs))
        self._process.start()
        theirs.close()

    def call(self, method: Callable[..., Any], *args: Any) -> Any:
        os.kill(self._process.pid, signal.SIGCONT)
        self._pipe.send((method, args))
        try:
            reply = self._pipe.recv()
        except EOFError:
            raise SystemExit(f"the {self._library} process died") from None
        os.kill(self._process.pid, signal.SIGSTOP)
        os.waitpid(self._process.pid, os.WUNTRACED)
        if isinstance(reply, WorkError):
            raise reply
        return reply

    def close(self) -> None:
        self._process.kill()
        self._process.join()


def _serve(library: str, device: str, pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # glibc maps fresh pages for each large block until it has seen a larger one (up to 32 MiB)
    # freed. Start in the state that a long program reaches, whichever rows are chosen.
    np.empty(31 << 20, np.uint8)
    bench = Bench(library, device)
    while True:
        method, args = pipe.recv()
        try:
            pipe.send(method(bench, *args))
        except Exception as error:
            pipe.send(WorkError(f"{type(error).__name__}: {error}"))


class Bench:
    """Checks and times one row after another with one library."""

    def __init__(self, name: str, device: str) -> None:
        self.name, self.device = name, device
        self.fuse: Any = None  # xtensor's `fuse`, while calls are to run under it
        self.compiler_started = False

    def load(self) -> str:
        """Import the library and describe it."""
        if self.name not in ("numpy", "scipy"):  # whose users would not pay for SciPy's dispatch
            os.environ["SCIPY_ARRAY_API"] = "1"
        self.library = LIBRARIES[self.device][self.name]()
        self.array = lru_cache(4)(self._array)
        return self.library.description

    def _array(self, spec: Input, seed: int) -> Any:
        x = (np.array if spec.is_numpys else self.library.array)(spec.generate(seed))
        return x if spec.shape else x[()]

    def set_fused(self, fused: bool) -> None:
        self.fuse = self.library.xp.fuse if fused else None

    def write_reference(self, row: Row, folder: Path) -> None:
        inputs = [spec.generate(seed)[()] for seed, spec in enumerate(row.inputs)]
        is_single = row.accumulates and any(x.dtype in ("f4", "c8") for x in inputs)
        if is_single:
            inputs = [x.astype(np.result_type(x, float)) for x in inputs]
        result = _timed(*self._bind(row, inputs), row.writes)[1]
        for i, part in enumerate(comparable(row, result, self.library)):
            narrow = {"f": "f4", "c": "c8"}.get(part.dtype.kind) if is_single else None
            np.save(folder / f"{i}.npy", part.astype(narrow or part.dtype, copy=False))

    def write_program_reference(self, program: Program | OceanProgram, folder: Path) -> None:
        # Subnormal numbers, infinities and NaNs would be timed differently from ordinary work.
        with np.errstate(all="raise"):
            result = program.version("numpy", np)(*program.generate())
        for i, part in enumerate(as_numpy(result, self.library)):
            np.save(folder / f"{i}.npy", part)

    def prepare(self, row: Row, folder: Path) -> Prepared:
        """Make the first calls, and check their results."""
        self.library.stop_training()
        code, scope = self._bind(row, [self.array(x, seed) for seed, x in enumerate(row.inputs)])
        self._time(timeit.Timer(code, globals=scope))
        if self.device != "cpu" and not (self.fuse or row.writes):
            self.timer.timeit(1)  # which compiles or loads its kernels

        def check() -> Prepared:
            seconds, result = _timed(code, scope, row.writes)
            parts = comparable(row, result, self.library)
            return Prepared(seconds, find_fault(parts, folder, row.accumulates))

        return self._check_cold_and_hot(check) if self.fuse and not row.writes else check()

    def prepare_program(self, program: Program | OceanProgram, folder: Path) -> Prepared:
        """Make the first calls, which compile, and check their results."""
        self._start_compiler()
        setup, code, scope = self._bind_program(program)

        def check() -> Prepared:
            exec(setup, scope)
            seconds, result = _timed(code, scope)
            return Prepared(seconds, find_fault(as_numpy(result, self.library), folder, True))

        if self.fuse:
            return self._check_cold_and_hot(check)
        # The second call shows whether the first has changed an input that is not copied.
        first, second = check(), check()
        return Prepared(first.seconds, first.fault or second.fault)

    def prepare_training(self, row: Exercise) -> tuple[list[np.ndarray], int | None] | None:
        """If this library trains, take the first steps. Return what to compare, and their peak."""
        if self.library.start_training is None:
            return None
        if self.fuse:
            # Another model warms up, so that the steps that are checked run compiled kernels.
            warm_up(self.fuse, self.fuse(row.start(self.library).step))
        trainer = row.start(self.library)
        scope = {"step": self._fused(trainer.step)}
        code = self.library.expression("step()", {}, scope, False)
        self._time(timeit.Timer(code, globals=scope))
        evidence = self._fused(trainer.evidence)()
        return evidence, self.library.peak_bytes(lambda: self.timer.timeit(CHECKED_STEPS))

    def prepare_transformed(self, row: Transformed) -> tuple[list[np.ndarray], None]:
        """Make the first calls, and return the result to compare."""
        inputs = dict(zip(ascii_lowercase, map(self.library.array, row.generate()), strict=False))
        scope = {"run": self._fused(row.build(self.library.start_transforms())), **inputs}
        code = self.library.expression(f"run({', '.join(inputs)})", inputs, scope, True)
        self._time(timeit.Timer(code, globals=scope))
        if self.fuse:
            warm_up(self.fuse, partial(self.timer.timeit, 1))
        return list(as_numpy(eval(code, scope), self.library)), None

    def turn(self) -> float:
        """The median seconds per call in one round, with making and freeing the result."""
        samples: list[float] = []
        end = time.perf_counter() + TURN_SECONDS
        while not samples or time.perf_counter() < end:
            seconds = self.timer.timeit(self.calls)
            if self.batched and seconds < BATCH_SECONDS:
                self.calls *= 2
            else:
                samples.append(seconds / self.calls)
        # The first batch finds cold caches and sleeping threads.
        return statistics.median(samples[1:] or samples)

    def _time(self, timer: timeit.Timer, batched: bool = True) -> None:
        self.timer, self.batched, self.calls = timer, batched, 1

    def _fused(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """The result outlives the scope of `fuse`, so the work for it cannot be left out."""
        return self.fuse(function) if self.fuse else function

    def _check_cold_and_hot(self, check: Callable[[], Prepared]) -> Prepared:
        """Under `fuse` the first call is interpreted and later ones are compiled."""
        before = self.fuse.report().compile_seconds
        cold = check()
        warm_up(self.fuse, partial(self.timer.timeit, 1))
        hot = check()
        compiling = self.fuse.report().compile_seconds - before
        return Prepared(hot.seconds, cold.fault or hot.fault, compiling)

    def _start_compiler(self) -> None:
        if not self.compiler_started:
            self.compiler_started = True
            self._bind_program(STARTER)
            self.timer.timeit(1)
            if self.fuse:
                warm_up(self.fuse, partial(self.timer.timeit, 1))

    def _bind(self, row: Row, arrays: list[Any]) -> tuple[str, dict[str, Any]]:
        inputs = dict(zip(ascii_lowercase, arrays, strict=False))
        scope = {"xp": self.library.xp, **inputs, **{f.__name__: f for f in row.uses}}
        code = row.spelling(self.name)
        if "np." in code:
            scope["np"] = import_module("xtensor.numpy") if self.name == "xtensor" else np
        if row.writes:
            scope["a"] = scope["a"].copy()
        elif self.fuse:
            scope["fused"], code = self._fused(eval(f"lambda: {code}", scope)), "fused()"
        return self.library.expression(code, inputs, scope, row.jit), scope

    def _bind_program(self, program: Program | OceanProgram) -> tuple[str, str, dict[str, Any]]:
        """Set the timer. Return the statement before each call, the call, and their names."""
        inputs = [self.library.array(x) for x in program.generate()]
        copy = methodcaller("clone" if self.name == "torch" else "copy")
        scope = {
            "run": self._fused(program.version(self.name, self.library.xp)),
            "fresh": lambda: [copy(x) if i in program.writes else x for i, x in enumerate(inputs)],
        }
        setup = f"inputs = {self.library.expression('fresh()', {}, scope, False)}"
        code = self.library.expression("run(*inputs)", {}, scope, False)
        if program.writes:
            # The copies are made and freed off the clock, also where JAX returns them as results.
            self._time(timeit.Timer(f"kept = {code}", setup, globals=scope), batched=False)
        else:
            self._time(timeit.Timer(code, setup, globals=scope))
        return setup, code, scope


def _timed(code: str, scope: dict[str, Any], writes: bool = False) -> tuple[float, Any]:
    start = time.perf_counter()
    result = (exec if writes else eval)(code, scope)
    return time.perf_counter() - start, scope["a"] if writes else result
