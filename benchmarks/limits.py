"""The targets that are no ratio to a peer, and the machine's ceilings, as a Markdown table."""

import os
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from typing import Any

import xtensor as xt
from benchmarks.memory import resident_peak
from benchmarks.training import transformer

Line = tuple[str, str, str]  # what, measured, target
MIB = 2**20


def _seconds(code: str, **names: object) -> float:
    timer = timeit.Timer(code, globals={"xt": xt, **names})
    return median(timer.repeat(7, 1)[2:])


def _random(*shape: int, dtype: str = "float32") -> xt.Array:
    return xt.random.Generator(0).normal(size=shape, dtype=dtype)


def _in_a_new_process(program: str, **variables: str) -> list[float]:
    command = [sys.executable, "-c", program]
    return list(map(float, subprocess.check_output(command, env=os.environ | variables).split()))


def ceilings() -> Iterator[Line]:
    x, m = _random(2**26), _random(2048, 2048)
    yield (
        "a copy of 256 MiB, read and written",
        f"{2 * x.nbytes / _seconds('x.copy()', x=x) / 1e9:.0f} GB/s",
        "",
    )
    yield "a maximum of 256 MiB", f"{x.nbytes / _seconds('x.max()', x=x) / 1e9:.0f} GB/s", ""
    yield (
        "float32 matmul of side 2048",
        f"{2 * 2048**3 / _seconds('m @ m', m=m) / 1e9:.0f} GFLOP/s",
        "",
    )


_ALTERNATING = """
import timeit, numpy as np, xtensor as xt
a = np.random.default_rng(0).random((384, 384), "float32")
x = xt.random.normal(size=2**20, dtype="float32")
for code in "a @ a", "xt.sum(xt.exp(x) * x)", "a @ a; xt.sum(xt.exp(x) * x)":
    print(sorted(timeit.repeat(code, number=100, repeat=5, globals=globals()))[2])
"""


def beside_numpy() -> Iterator[Line]:
    apart = sum(_in_a_new_process(_ALTERNATING, OMP_NUM_THREADS="1")[:2])
    ratio = _in_a_new_process(_ALTERNATING)[2] / apart
    yield (
        "alternating with NumPy's matmul, over the two apart on one thread",
        f"{ratio:.2f}×",
        "1.5×",
    )


def growth() -> Iterator[Line]:
    small, large = _random(2**24), _random(10 * 2**24)
    for code in (
        "x + x",
        "xt.exp(x)",
        "xt.sum(x)",
        "xt.cumulative_sum(x)",
        "x[x > 0]",
        "xt.top_k(x, 9)",
    ):
        ratio = _seconds(code, x=large) / _seconds(code, x=small)
        yield f"`{code}` on ten times 2\\*\\*24 elements", f"{ratio:.1f}×", "12×"


def scratch() -> Iterator[Line]:
    x = _random(4096, 4096)
    names = {"xt": xt, "x": x, "i": xt.astype(x, "int32"), "v": _random(4096, dtype="float64")}
    for code in (
        "x.T + v",
        "xt.where(i, x, v)",
        "xt.var(i, axis=0)",
        "xt.cumulative_sum(i, axis=0)",
        "x @ v",
        "v[i]",
    ):
        nbytes = eval(code, names).nbytes
        xt.empty_cache()
        extra = (resident_peak(partial(eval, code, names)) or 0) - nbytes
        yield (
            f"scratch of `{code}`, on 64 MiB of mixed dtypes",
            f"{max(extra, 0) / MIB:.0f} MiB",
            "constant",
        )


def checkpointing() -> Iterator[Line]:
    blocks = [transformer(xt.nn, 256, 4) for _ in range(12)]
    tokens = _random(8, 256, 256)

    def step(wrap: Callable[..., Any]) -> None:
        x = tokens
        for block in blocks:
            x = wrap(block.transform)(x)
        xt.mean(x * x).backward()
        for block in blocks:
            block.zero_grad()

    peaks, times = [], []
    for wrap in lambda function: function, xt.autograd.checkpoint:
        times.append(_seconds("step(wrap)", step=step, wrap=wrap))
        xt.empty_cache()
        peaks.append((resident_peak(partial(step, wrap)) or 0) / MIB)
    what = "12 transformer blocks of width 256 on 8×256 tokens"
    found = f"{peaks[1]:.0f} MiB, from {peaks[0]:.0f}"
    yield f"peak of a training pass with `checkpoint`, {what}", found, "half"
    yield "its time, over that without", f"{times[1] / times[0]:.2f}×", ""


_LOADING = """
import contextlib, os, xtensor as xt
from benchmarks.limits import language_model
from benchmarks.memory import resident, resident_peak

def load():
    global model
    lean = bool(os.environ["LEAN"])
    with xt.nn.skip_init() if lean else contextlib.nullcontext():
        model = language_model()
    model.load_state_dict(xt.nn.load(os.environ["WEIGHTS"]), assign=lean)

xt.nn.Linear(1, 1)
before = resident()
print(resident_peak(load))
del model
print(resident() - before)
"""


def language_model() -> Any:
    """With the layers of DistilGPT2."""
    blocks = [transformer(xt.nn, 768, 12) for _ in range(6)]
    return xt.nn.ModuleList([xt.nn.Embedding(50257, 768), *blocks])


def loading() -> Iterator[Line]:
    state = language_model().state_dict()
    size = sum(x.nbytes for x in state.values())
    with tempfile.TemporaryDirectory() as folder:
        xt.nn.save(state, path := f"{folder}/weights")
        peak, left = _in_a_new_process(_LOADING, WEIGHTS=path, LEAN="1")
        plain, _ = _in_a_new_process(_LOADING, WEIGHTS=path, LEAN="")
    what = f"peak of building and loading a model of {size / MIB:.0f} MiB, over its weights"
    yield f"{what}, with `skip_init` and `assign`", f"{peak / size:.2f}×", "1.2×"
    yield "the same without those two", f"{plain / size:.2f}×", ""
    yield "memory that is kept after `del model`", f"{left / MIB:.0f} MiB", ""


def start() -> Iterator[Line]:
    program = "import time, numpy; t = time.time(); import xtensor; print(time.time() - t)"
    with tempfile.TemporaryDirectory() as folder:
        compiled = {"PYTHONPYCACHEPREFIX": folder, "PYTHONDONTWRITEBYTECODE": ""}
        seconds = median(_in_a_new_process(program, **compiled)[0] for _ in range(7))
    yield "`import xtensor`, after NumPy", f"{1000 * seconds:.0f} ms", "50 ms"


def main() -> None:
    print("| What | Measured | Target |\n|---|--:|--:|")
    for lines in ceilings, beside_numpy, growth, scratch, checkpointing, loading, start:
        for line in lines():
            print(f"| {' | '.join(line)} |", flush=True)


if __name__ == "__main__":
    main()
