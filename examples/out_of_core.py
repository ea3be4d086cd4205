"""Compute on a Zarr array that is larger than the memory allowed: Cubed plans, xtensor computes.

Usage: python examples/out_of_core.py [processes | dask]
"""

import os

# Cubed reads this as it is imported, here and in each worker.
os.environ["CUBED_BACKEND_ARRAY_API_MODULE"] = "xtensor"

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cubed
import cubed.array_api as xp
import numpy as np
import zarr
from distributed import LocalCluster

import xtensor

SHAPE, CHUNKS = (8000, 4000), (500, 1000)  # 256 MB in chunks of 4 MB
ALLOWED = "40MB"  # for each task; Cubed refuses a plan that could need more


def write_samples(path: Path, shape: tuple[int, int], chunks: tuple[int, int]) -> None:
    """Random numbers, written a band at a time."""
    stored = zarr.create_array(path, shape=shape, chunks=chunks, dtype="float64", compressors=None)
    random = np.random.default_rng(0)
    for start in range(0, shape[0], chunks[0]):
        stored[start : start + chunks[0]] = random.standard_normal((chunks[0], shape[1]))


def softplus(chunk: xtensor.Array) -> xtensor.Array:
    """Any function of xtensor arrays can be mapped over the chunks."""
    if not isinstance(chunk, xtensor.Array):
        raise TypeError(
            f"Cubed passed a {type(chunk)}: it was imported before its back end was set"
        )
    return xtensor.logaddexp(chunk, 0.0)


@contextmanager
def executor(name: str) -> Iterator[dict[str, Any]]:
    """The options that select an executor, with the cluster that it needs."""
    if name == "processes":
        yield {"executor_name": name, "executor_options": {"max_workers": 2}}
        return
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",  # Dask serves its status here even with no dashboard
        scheduler_kwargs={"dashboard": False},
    ) as cluster:
        client = {"address": cluster.scheduler_address}
        yield {"executor_name": name, "executor_options": {"compute_kwargs": client}}


def column_means(path: Path, name: str, allowed: str) -> Any:
    """The mean of softplus(x) * x down each column."""
    with executor(name) as options:
        spec = cubed.Spec(work_dir=str(path.parent), allowed_mem=allowed, **options)
        x = cubed.from_zarr(path, spec=spec)
        return xp.mean(cubed.map_blocks(softplus, x, dtype=x.dtype) * x, axis=0).compute()


def main() -> None:
    names = sys.argv[1:] or ["processes", "dask"]
    if not set(names) <= {"processes", "dask"}:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "samples.zarr"
        write_samples(path, SHAPE, CHUNKS)
        print(f"{zarr.open_array(path).nbytes / 1e6:.0f} MB of data, {ALLOWED} allowed for a task")
        for name in names:
            means = column_means(path, name, ALLOWED)
            print(f"{name}: {means.size} means, averaging {means.mean():.4f} (1/2 in the limit)")


if __name__ == "__main__":
    main()
