"""Whether `fuse` is ever a loss: each of its costs beside its limit, as Markdown tables."""

import argparse
import multiprocessing
import os
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from statistics import median
from typing import Any

import xtensor as xt
from benchmarks.compiled import PROGRAMS
from benchmarks.compiled.program import Program
from benchmarks.programs import pendulums
from benchmarks.report import markdown_table
from benchmarks.warming import warm_up

FIRST_CALL_LIMIT = 1.3
TINY_OPS_LIMIT = 1.1
MIB = 2**20


@dataclass(frozen=True)
class Kernels:
    """How many kernels a process compiled for one program."""

    at_first: int
    for_new_sizes: int
    for_new_scalars: int | None


class Calls:
    """Calls of a program, each on new copies of the inputs that it overwrites."""

    def __init__(self, program: Program, fused: bool = True) -> None:
        self.writes = program.writes
        self.inputs = [xt.asarray(x, copy=True) for x in program.generate()]
        function = program.version("xtensor", xt)
        self.function = xt.fuse(function) if fused else function

    def next(self) -> Callable[[], Any]:
        inputs = [x.copy() if i in self.writes else x for i, x in enumerate(self.inputs)]
        return partial(self.function, *inputs)

    def warm_up(self) -> int:
        """Return the number of kernels that it compiles."""
        before = xt.fuse.report().compiled
        warm_up(xt.fuse, lambda: self.next()())
        return xt.fuse.report().compiled - before


@contextmanager
def _empty_cache_folder() -> Iterator[None]:
    """For the processes that are started inside."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XTENSOR_CACHE_DIR"] = folder
        yield


def _in_a_new_process(function: Callable[..., Any], *args: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def _alone(function: Callable[..., Any], *args: object) -> Any:
    with _empty_cache_folder():
        return _in_a_new_process(function, *args)


def _first_call_seconds(program: Program, fused: bool) -> float:
    calls = Calls(program, fused)
    call = calls.next()
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def _resized(program: Program) -> Program:
    """A little larger, and odd. Three coordinates stay three."""

    def grown(shape: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(n if n <= 3 else (n + n // 16) | 1 for n in shape)

    return replace(program, inputs=tuple(replace(x, shape=grown(x.shape)) for x in program.inputs))


def _first_process(program: Program) -> Kernels:
    rescaled = replace(program, scalars=tuple(0.97 * x for x in program.scalars))
    return Kernels(
        at_first=Calls(program).warm_up(),
        for_new_sizes=Calls(_resized(program)).warm_up(),
        for_new_scalars=Calls(rescaled).warm_up() if program.scalars else None,
    )


def _second_process(program: Program) -> tuple[int, int]:
    return Calls(program).warm_up(), xt.fuse.report().loaded


def _tiny_ops_ratio() -> float:
    angle, speed = xt.linspace(0, 1, 16), xt.linspace(1, 2, 16)
    eager = partial(pendulums, xt, angle, speed)
    fused = partial(xt.fuse(pendulums), xt, angle, speed)
    warm_up(xt.fuse, fused)
    return median(
        timeit.timeit(fused, number=5) / timeit.timeit(eager, number=5) for _ in range(31)
    )


def _scratch_bytes(calls: Calls) -> int:
    """The peak of one call, beyond its inputs and its result."""
    call = calls.next()
    xt.empty_cache()
    before = xt.memory_stats().allocated
    result = call()
    return max(xt.memory_stats().peak - before - result.nbytes, 0)


def _scratch_eager_cold_and_hot(program: Program) -> tuple[int, int, int]:
    eager = _scratch_bytes(Calls(program, fused=False))
    calls = Calls(program)
    cold = _scratch_bytes(calls)
    calls.warm_up()
    return eager, cold, _scratch_bytes(calls)


def _marked(figure: str, holds: bool) -> str:
    return figure if holds else f"{figure} (miss)"


def _none_expected(count: int | None) -> str:
    return "-" if count is None else _marked(str(count), count == 0)


def compiling(programs: list[Program], rounds: int) -> str:
    def line(program: Program) -> list[str]:
        first_call = partial(_alone, _first_call_seconds, program)
        ratio = median(first_call(True) / first_call(False) for _ in range(rounds))
        with _empty_cache_folder():
            kernels = _in_a_new_process(_first_process, program)
            compiled, loaded = _in_a_new_process(_second_process, program)
        return [
            program.name,
            _marked(f"{ratio:.2f}×", ratio <= FIRST_CALL_LIMIT),
            str(kernels.at_first),
            _none_expected(kernels.for_new_sizes),
            _none_expected(kernels.for_new_scalars),
            _none_expected(compiled),
            str(loaded),
        ]

    head = [
        "Program",
        f"first call over eager's (limit {FIRST_CALL_LIMIT}×)",
        "kernels compiled",
        "for new sizes (limit 0)",
        "for new scalars (limit 0)",
        "by a second process (limit 0)",
        "which loaded",
    ]
    return markdown_table(head, [line(program) for program in programs])


def tiny_ops() -> str:
    ratio = _alone(_tiny_ops_ratio)
    figure = _marked(f"{ratio:.2f}×", ratio <= TINY_OPS_LIMIT)
    line = ["500 steps on 16 elements", figure, f"{TINY_OPS_LIMIT}×"]
    return markdown_table(["Tiny ops", "time over eager's", "limit"], [line])


def reductions(programs: list[Program]) -> str:
    def line(program: Program) -> list[str]:
        eager, *fused = _alone(_scratch_eager_cold_and_hot, program)
        limit = program.reduced * xt.finfo(program.inputs[0].dtype).bits // 8
        cells = [_marked(f"{peak / MIB:.2f}", peak < limit) for peak in fused]
        return [program.name, f"{eager / MIB:.2f}", *cells, f"{limit / MIB:.2f}"]

    head = [
        "Peak MiB beyond inputs and result",
        "eager",
        "first call",
        "compiled",
        "limit: under what goes into the reduction",
    ]
    return markdown_table(head, [line(program) for program in programs])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fuse_costs", description=__doc__)
    add = parser.add_argument
    add("-k", default="", metavar="TEXT", help="only programs whose name contains this")
    add("--rounds", type=int, default=5, help="pairs of first calls per program (default: 5)")
    args = parser.parse_args()
    programs = [program for program in PROGRAMS if args.k in program.name]
    if not programs:
        parser.error(f"no program's name contains {args.k!r}")
    if args.rounds < 1:
        parser.error(f"--rounds must be at least 1, not {args.rounds}")
    os.environ.pop("XTENSOR_FUSE", None)  # which would fuse the eager calls too
    print(compiling(programs, args.rounds), flush=True)
    print(tiny_ops(), end="", flush=True)
    if reducing := [program for program in programs if program.reduced]:
        print(f"\n{reductions(reducing)}", end="")


if __name__ == "__main__":
    main()
