"""One GPU: its compiled kernels, and the memory through which their blocks cooperate."""

import hashlib
import threading
from functools import cache
from pathlib import Path
from typing import Any

from xtensor._core.kernel_cache import cached, timed
from xtensor._cuda import driver

_PACKAGE = Path(__file__).parent.parent
_KERNELS = _PACKAGE / "_cuda" / "kernels"

# A workspace is counters, which every launch leaves at zero, and then room for blocks' totals.
COUNTER_BYTES = 4 * 4096
TOTALS_BYTES = 2**21
MOST_TOTALS = TOTALS_BYTES // 64  # the largest are those of a complex sum
_MOST_WORKSPACES = 8  # of one thread


@cache
def headers() -> dict[str, str]:
    """The kernels' sources, and the op table and scalar maths that the CPU compiles too."""
    found = {path.relative_to(_KERNELS).as_posix(): path for path in _KERNELS.rglob("*.cuh")}
    found |= {f"_ops/{path.name}": path for path in _PACKAGE.glob("_ops/*.h")}
    # A device compiler has the functions of math.h built in.
    return {name: found[name].read_text() for name in sorted(found)} | {"math.h": ""}


@cache
def _toolchain() -> str:
    """All that a binary depends on besides its own source and the device."""
    parts = repr(headers()), Path(driver.__file__).read_text(), driver.compiler_version()
    return hashlib.sha256("".join(parts).encode()).hexdigest()


class _Workspaces(threading.local):
    def __init__(self) -> None:
        self.by_stream: dict[int, tuple[int, object]] = {}


class Gpu:
    def __init__(self, index: int) -> None:
        self.index = index
        _, _, self.capability, self.multiprocessors = driver.properties(index)
        # These all run at once, and with a few loads in flight in each thread keep the memory busy.
        self.resident_blocks = min(4 * self.multiprocessors, 1024)
        self._kernels: dict[str, Any] = {}
        self._workspaces = _Workspaces()

    def kernel(self, source: str, name: str) -> Any:
        if source not in self._kernels:
            with timed():
                binary = cached(
                    f"{_toolchain()} {self.capability} {source}",
                    lambda: driver.compile_kernel(source, headers(), self.capability),
                )
                self._kernels[source] = driver.load_kernel(self.index, binary, name)
        return self._kernels[source]

    def workspace(self) -> tuple[int, object]:
        """An address and its owner. Launches on one stream take turns, so they can share it."""
        known, stream = self._workspaces.by_stream, driver.current_stream(self.index)
        if found := known.get(stream):
            return found
        found = driver.allocate(self.index, COUNTER_BYTES + TOTALS_BYTES)
        driver.clear(self.index, found[0], COUNTER_BYTES)
        # While a graph is being captured, that only records the clearing.
        if not driver.is_capturing(stream):
            if len(known) == _MOST_WORKSPACES:
                known.clear()
            known[stream] = found
        return found
