"""Cubed computes with xtensor. It chooses its back end at import, so each test has a process."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"

# `softplus` raises in the worker unless its chunk is an xtensor array.
OUT_OF_CORE = """
import sys, pathlib, out_of_core, numpy as np, zarr

path = pathlib.Path(sys.argv[1]) / "x.zarr"
out_of_core.write_samples(path, (2000, 1000), (100, 500))
x = zarr.open_array(path)[:]
assert x.nbytes == 4 * 4_000_000
means = out_of_core.column_means(path, sys.argv[2], "4MB")
np.testing.assert_allclose(means, np.mean(np.logaddexp(x, 0) * x, axis=0), rtol=1e-12)
"""

OPERATIONS = """
import sys, cubed, cubed.array_api as xp, numpy as np, xtensor

spec = cubed.Spec(work_dir=sys.argv[1], allowed_mem="10MB", executor_name="single-threaded")
values = np.random.default_rng(0).standard_normal((6, 4))
x = xp.asarray(xtensor.asarray(values), chunks=(3, 2), spec=spec)

def checked(chunk):
    assert type(chunk) is xtensor.Array
    return chunk

for call in [
    lambda xp, x: xp.sum(x),
    lambda xp, x: xp.var(x, axis=0),
    lambda xp, x: xp.argmax(x, axis=1),
    lambda xp, x: xp.any(x > 1, axis=0),
    lambda xp, x: xp.cumulative_sum(x, axis=0),
    lambda xp, x: xp.where(x > 0, x, -x) * 2,
    lambda xp, x: xp.astype(x, xp.int32),
    lambda xp, x: x.T @ x,
    lambda xp, x: xp.concat([x, x])[1:9:2, [0, 3]],
    lambda xp, x: xp.expand_dims(xp.flip(x), axis=1),
    lambda xp, x: (cubed if xp is not np else np).nanmean(x, axis=0),
]:
    result = call(xp, x)
    result = cubed.map_blocks(checked, result, dtype=result.dtype).compute()
    np.testing.assert_allclose(result, call(np, values), rtol=1e-12, strict=True)
"""


def run(script, *arguments):
    path = os.pathsep.join(filter(None, [str(EXAMPLES), os.environ.get("PYTHONPATH")]))
    environment = {**os.environ, "PYTHONPATH": path, "CUBED_BACKEND_ARRAY_API_MODULE": "xtensor"}
    command = [sys.executable, "-c", script, *map(str, arguments)]
    subprocess.run(command, env=environment, check=True, timeout=300)


@pytest.mark.parametrize("executor", ["processes", "dask"])
def test_an_array_larger_than_the_allowance(executor, tmp_path):
    run(OUT_OF_CORE, tmp_path, executor)


def test_operations(tmp_path):
    run(OPERATIONS, tmp_path)
