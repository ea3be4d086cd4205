"""A process for each library, which is stopped whenever it is not its turn."""

import multiprocessing
import os
import signal
import statistics
import time
import timeit
from collections.abc import Callable
from functools import lru_cache
from multiprocessing.connection import Connection
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import numpy as np

from benchmarks.libraries import LIBRARIES, Library
from benchmarks.row import Row
from benchmarks.training import CHECKED_STEPS, Exercise

TURN_SECONDS = 0.02
BATCH_SECONDS = 0.0005  # long enough that reading the clock costs nothing
BLOCK = 2**16  # elements compared at once, which keeps the check in cache


class WorkError(Exception):
    """A library raised an exception."""


class Worker:
    """Calls the methods of a `Bench` in another process.

    Thread pools spin for a while after their last task (OpenBLAS's for tens of milliseconds),
    so the process is frozen with SIGSTOP between calls.
    """

    def __init__(self, library: str, device: str = "cpu") -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._library = library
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

    def load(self) -> str:
        """Import the library and describe it."""
        if self.name != "numpy":  # whose users would not pay for SciPy's dispatch
            os.environ["SCIPY_ARRAY_API"] = "1"
        self.library = LIBRARIES[self.device][self.name]()
        self.array = lru_cache(4)(lambda spec, seed: self.library.array(spec.generate(seed)))
        return self.library.description

    def write_reference(self, row: Row, folder: Path) -> None:
        inputs = [spec.generate(seed) for seed, spec in enumerate(row.inputs)]
        if row.accumulates:
            inputs = [x.astype(np.float64, copy=False) for x in inputs]
        result = eval(*self._bind(row, inputs))
        for i, part in enumerate(_comparable(row, result, self.library)):
            dtype = row.inputs[0].dtype if row.accumulates else part.dtype
            np.save(folder / f"{i}.npy", part.astype(dtype, copy=False))

    def prepare(self, row: Row, folder: Path) -> tuple[float, str | None]:
        """Make the first call. Return its time, and what is wrong with its result if anything."""
        self.library.stop_training()
        code, scope = self._bind(row, [self.array(x, seed) for seed, x in enumerate(row.inputs)])
        self.timer, self.calls = timeit.Timer(code, globals=scope), 1
        start = time.perf_counter()
        result = eval(code, scope)
        seconds = time.perf_counter() - start
        expected = [np.load(path, mmap_mode="r") for path in sorted(folder.iterdir())]
        for got, want in zip(_comparable(row, result, self.library), expected, strict=True):
            if fault := difference(got, np.asarray(want), row.accumulates):
                return seconds, fault
        return seconds, None

    def prepare_training(self, row: Exercise) -> tuple[list[np.ndarray], int | None] | None:
        """If this library trains, take the first steps. Return what to compare, and their peak."""
        if self.library.start_training is None:
            return None
        trainer = row.start(self.library)
        scope = {"step": trainer.step}
        code = self.library.expression("step()", {}, scope, False)
        self.timer, self.calls = timeit.Timer(code, globals=scope), 1
        evidence = trainer.evidence()
        return evidence, self.library.peak_bytes(lambda: self.timer.timeit(CHECKED_STEPS))

    def turn(self) -> float:
        """The median seconds per call in one round, with making and freeing the result."""
        samples: list[float] = []
        end = time.perf_counter() + TURN_SECONDS
        while not samples or time.perf_counter() < end:
            seconds = self.timer.timeit(self.calls)
            if seconds < BATCH_SECONDS:
                self.calls *= 2
            else:
                samples.append(seconds / self.calls)
        # The first batch finds cold caches and sleeping threads.
        return statistics.median(samples[1:] or samples)

    def _bind(self, row: Row, arrays: list[Any]) -> tuple[str, dict[str, Any]]:
        inputs = dict(zip(ascii_lowercase, arrays, strict=False))
        scope = {"xp": self.library.xp, **inputs, **{f.__name__: f for f in row.uses}}
        return self.library.expression(row.spelling(self.name), inputs, scope, row.jit), scope


def _comparable(row: Row, result: Any, library: Library) -> tuple[np.ndarray, ...]:
    parts = tuple(map(library.to_numpy, result if isinstance(result, tuple | list) else [result]))
    if row.canonical is None:
        return parts
    return row.canonical(parts, *(x.generate(seed) for seed, x in enumerate(row.inputs)))


def difference(got: np.ndarray, want: np.ndarray, accumulates: bool) -> str | None:
    """Floats may differ by 8 eps each or, where errors add up, by sqrt(eps) of the largest."""
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"gave {got.dtype} {got.shape}, not {want.dtype} {want.shape}"
    rtol = atol = 0.0
    if want.dtype.kind == "f":
        eps = np.finfo(want.dtype).eps
        rtol, atol = (0.0, eps**0.5 * max(want.max(), -want.min())) if accumulates else (8 * eps, 0)
    got, want = got.reshape(-1), want.reshape(-1)
    for start in range(0, want.size, BLOCK):
        x, y = got[start : start + BLOCK], want[start : start + BLOCK]
        close = x == y
        if not close.all() and want.dtype.kind == "f":
            close = abs(x - y) <= atol + rtol * abs(y)
        if not close.all():
            i = close.argmin()
            return f"gave {x[i]}, not {y[i]}, at element {start + i}"
    return None
