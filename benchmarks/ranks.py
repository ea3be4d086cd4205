"""A training step on two ranks beside one, on the same joined batch, as a Markdown table."""

import json
import os
import subprocess
import sys
import time
from contextlib import nullcontext
from pathlib import Path
from statistics import median
from typing import Any

import xtensor as xt
from benchmarks.training import CLASSES, Training, cnn, mlp, transformer
from xtensor import nn

ROUNDS, SECONDS = 3, 0.4
_SGD, _ADAM = {"lr": 1e-3, "momentum": 0.9}, {"lr": 1e-4}
ROWS = [
    Training(
        "MLP 784-1024-1024, batch 256, Adam", mlp, (784, 1024, 1024), (256, 784), "Adam", _ADAM
    ),
    Training(
        "CNN 32-64-128, 32 images 32x32, SGD", cnn, (3, 32, 64, 128), (32, 3, 32, 32), "SGD", _SGD
    ),
    Training(
        "transformer block 256, 8x256 tokens, AdamW",
        transformer,
        (256, 4),
        (8, 256, 256),
        "AdamW",
        _ADAM,
    ),
]


def _time_steps(row: Training) -> dict[str, float]:
    """The seconds that this rank takes for a step: with averaging, and under `no_sync`."""
    distributed = nn.distributed
    rank, ranks = distributed.rank(), distributed.world_size()
    xt.random.seed(0)
    model = distributed.DistributedDataParallel(row.network(nn, *row.sizes))
    optimizer = getattr(nn.optim, row.optimizer)(model.parameters(), **row.options)
    x = xt.random.normal(size=row.batch, dtype=xt.float32)[rank::ranks].copy()
    labels = xt.random.integers(CLASSES, size=len(model(x)))

    def step(block: Any) -> float:
        distributed.barrier()
        start = time.perf_counter()
        with block():
            nn.functional.cross_entropy(model(x), labels).backward()
        optimizer.step()
        optimizer.zero_grad()
        return distributed.all_reduce(time.perf_counter() - start, "max").item()

    # The two kinds take turns, so that a change in the machine's load meets both. The weights of
    # the ranks drift apart under `no_sync`, which does not change the work.
    blocks = {"step": nullcontext} | ({"alone": model.no_sync} if ranks > 1 else {})
    times: dict[str, list[float]] = {kind: [] for kind in blocks}
    while sum(times["step"][3:]) < SECONDS:
        for kind, block in blocks.items():
            times[kind].append(step(block))
    found = {kind: median(seconds[3:]) for kind, seconds in times.items()}
    return found | {"bytes": sum(x.nbytes for x in model.parameters())}


def _measure(*launcher: str, **variables: str) -> list[dict[str, float]]:
    command = [*launcher, sys.executable, "-m", "benchmarks.ranks", "--worker"]
    return json.loads(subprocess.check_output(command, env=os.environ | variables))


def main() -> None:
    mpiexec = str(Path(sys.executable).with_name("mpiexec"))
    rounds = [
        (_measure(OMP_NUM_THREADS="1"), _measure(), _measure(mpiexec, "-n", "2"))
        for _ in range(ROUNDS)
    ]
    cores = xt.get_num_threads()
    print(
        f"| Step | Gradients | One rank, 1 core | One rank, {cores} cores "
        f"| Two ranks, {cores} cores | Of that, averaging | Two ranks beside 1 core |\n"
        "|---|--:|--:|--:|--:|--:|--:|"
    )
    for k, row in enumerate(ROWS):
        one, every, two = (median(found[way][k]["step"] for found in rounds) for way in range(3))
        cost = median(paired[k]["step"] - paired[k]["alone"] for _, _, paired in rounds)
        times = " | ".join(f"{1000 * seconds:.1f} ms" for seconds in (one, every, two, cost))
        size = rounds[0][0][k]["bytes"] / 2**20
        print(f"| {row.name} | {size:.1f} MiB | {times} | {one / two:.2f}× as fast |")


def work() -> None:
    found = [_time_steps(row) for row in ROWS]
    if nn.distributed.rank() == 0:
        print(json.dumps(found))


if __name__ == "__main__":
    work() if "--worker" in sys.argv else main()
