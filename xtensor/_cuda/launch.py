"""From a kernel's template arguments and sizes to something that can be launched."""

import hashlib
import math
import struct
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from xtensor._cuda import driver
from xtensor._cuda.cache import cached
from xtensor._cuda.tensor import Dims, DType, Tensor, Walk, ceil_div, dense_strides

THREADS = 256
# How many plans each kind of kernel remembers, so that a repeated call only packs its addresses.
PLANS = 1024

_PACKAGE = Path(__file__).parent.parent
_SHARED_HEADERS = (
    "apply",
    "complex",
    "convert",
    "fold",
    "order",
    "philox",
    "real",
    "special",
    "table",
)


@cache
def headers() -> dict[str, str]:
    """The kernels' sources, and the op table and scalar maths that the CPU compiles too."""
    found = {path.name: path.read_text() for path in sorted(_PACKAGE.glob("_cuda/kernels/*.cuh"))}
    for name in _SHARED_HEADERS:
        found[f"_ops/{name}.h"] = (_PACKAGE / "_ops" / f"{name}.h").read_text()
    return found | {"math.h": ""}  # a device compiler has these functions built in


@cache
def _toolchain() -> str:
    """All that a binary depends on besides its own source and the device."""
    parts = repr(headers()), Path(driver.__file__).read_text(), driver.compiler_version()
    return hashlib.sha256("".join(parts).encode()).hexdigest()


class Gpu:
    """One device, and the kernels that are loaded on it."""

    def __init__(self, index: int) -> None:
        self.index = index
        _, _, self.capability, multiprocessors = driver.properties(index)
        self.resident_blocks = 8 * multiprocessors
        self.launches = 0
        self._kernels: dict[str, Any] = {}

    def kernel(self, source: str) -> Any:
        if source not in self._kernels:
            binary = cached(
                f"{_toolchain()} {self.capability} {source}",
                lambda: driver.compile_kernel(source, headers(), self.capability),
            )
            self._kernels[source] = driver.load_kernel(self.index, binary)
        return self._kernels[source]

    def blocks_for(self, threads: int) -> int:
        """Kernels loop over what a grid of this many blocks does not cover."""
        return min(ceil_div(threads, THREADS), 32 * self.resident_blocks)

    def temporary(self, shape: Dims, dtype: DType) -> tuple[Tensor, object]:
        """A dense tensor and its owner, which may go as soon as the last use has been queued."""
        address, owner = driver.allocate(self.index, math.prod(shape) * dtype.itemsize)
        return (address, dtype, shape, dense_strides(shape, dtype.itemsize)), owner


class Launch:
    """A kernel with all its arguments but the addresses. `members` follow `data` in its struct."""

    def __init__(
        self,
        gpu: Gpu,
        header: str,
        kernel: str,
        blocks: int,
        addresses: int,
        **members: int | Sequence[int] | Walk,
    ) -> None:
        words: list[int] = []
        checks = []
        for name, value in members.items():
            checks.append(f"XT_OFFSET(Kernel, {name}) == {8 * (addresses + len(words))}")
            listed = value.words if isinstance(value, Walk) else value
            words += [listed] if isinstance(listed, int) else listed
        checks.append(f"sizeof(Kernel) == {8 * (addresses + len(words))}")
        self._gpu, self._blocks = gpu, blocks
        self._pack = struct.Struct(f"{addresses}Q").pack
        self._sizes = struct.pack(f"{len(words)}q", *words)
        self._kernel = gpu.kernel(
            f'#include "{header}.cuh"\n'
            f"using namespace xt::cuda;\n"
            f"using Kernel = {kernel};\n"
            + "".join(f"static_assert({check});\n" for check in checks)
            + f'extern "C" __global__ void __launch_bounds__({THREADS})\n'
            "run(const __grid_constant__ Kernel kernel) { kernel(); }\n"
        )

    def __call__(self, *addresses: int) -> None:
        self._gpu.launches += 1
        arguments = self._pack(*addresses) + self._sizes
        driver.launch(self._gpu.index, self._kernel, self._blocks, THREADS, arguments)
