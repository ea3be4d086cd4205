"""What calls on a GPU cost in launches, waits, memory and the host's time. It needs no GPU.

xtensor's real planners and call path run over a driver that does nothing, for a card with 132
multiprocessors. So the times leave out those of CuPy's pool, the CUDA driver and cuBLAS.
"""

import sys
import timeit
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from types import ModuleType
from typing import Any

from benchmarks.groups import nn
from benchmarks.libraries import LIBRARIES

_ADDRESS = 2**40
_WARMING = 10  # calls, by which `fuse` has compiled its groups
_APART = 2**36  # more than any array here takes


def _idle_driver(counts: Counter[str]) -> ModuleType:
    """A call of cuBLAS, and one that clears memory, each count as a launch."""
    driver: Any = ModuleType("xtensor._cuda.driver")

    def launch(*arguments: object) -> None:
        counts["launches"] += 1

    def wait(*arguments: object) -> None:
        counts["waits"] += 1

    def allocate(index: int, nbytes: int) -> tuple[int, None]:
        counts["bytes"] += nbytes
        counts["blocks"] += 1
        return _ADDRESS + counts["blocks"] % 2**24 * _APART, None

    driver.__file__ = __file__
    driver.device_count = lambda: 1
    driver.properties = lambda index: ("no GPU", 2**36, (9, 0), 132)
    driver.launcher = driver.gemm = lambda *described: launch
    driver.clear, driver.allocate = launch, allocate
    driver.download = driver.synchronize = wait
    driver.upload = driver.run_on = lambda *arguments: None
    driver.mailbox = lambda: (_ADDRESS, None)
    driver.collect_mail = lambda index, count: wait() or [0] * count
    driver.current_stream = lambda index: 1
    driver.is_capturing = lambda stream: False
    driver.stream_if_current = lambda index: lambda: 1
    return driver


def costs() -> dict[str, tuple[Counter[str], float]]:
    """The counts and the seconds of each call, once its plans are made."""
    import xtensor as xt

    counts: Counter[str] = Counter()
    sys.modules["xtensor._cuda.driver"] = xt._cuda.driver = _idle_driver(counts)
    from xtensor._cuda.gpu import Gpu

    xt._native.set_fuse_mode(0)  # each row says whether it is fused
    Gpu.kernel = lambda self, source, name: None
    # Drawing real data would only take time.
    library = replace(
        LIBRARIES["cuda"]["xtensor"](), array=lambda x: xt.empty(x.shape, dtype=x.dtype)
    )
    small = xt.empty((8, 8), dtype=xt.float32)
    large, other = (xt.empty(2**24, dtype=xt.float32) for _ in range(2))

    def chain(x: xt.Array) -> xt.Array:
        return 0.5 * x * (1 + xt.tanh(0.8 * (x + 0.04 * x**3)))

    def error(x: xt.Array, y: xt.Array) -> xt.Array:
        return xt.mean((x - y) ** 2)

    calls: dict[str, Callable[[], object]] = {
        "a small add": partial(small.__add__, small),
        "a small matmul": partial(small.__matmul__, small),
        "a small softmax": partial(xt.nn.functional.softmax, small, -1),
        "a chain of 8 ops on 16M items": partial(chain, large),
        "a chain of 8 ops on 16M items, fused": partial(xt.fuse(chain), large),
        "a mean squared error of 16M items": partial(error, large, other),
        "a mean squared error of 16M items, fused": partial(xt.fuse(error), large, other),
        **{row.name: row.start(library).step for row in nn()},
    }
    found = {}
    for name, call in calls.items():
        for _ in range(_WARMING):
            call()
        before = counts.copy()
        call()
        found[name] = counts - before, min(timeit.repeat(call, number=100, repeat=7)) / 100
    return found


def main() -> None:
    print("| Call | Launches | Waits | Allocated (MiB) | Host (µs) |\n|---|--:|--:|--:|--:|")
    for name, (counts, seconds) in costs().items():
        cells = counts["launches"], counts["waits"], f"{counts['bytes'] / 2**20:,.0f}"
        print("|", name, *(f"| {cell}" for cell in cells), f"| {seconds * 1e6:,.1f} |")


if __name__ == "__main__":
    main()
