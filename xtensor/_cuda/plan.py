"""A plan: the launches of one call, worked out before any address is known."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

from xtensor import _native
from xtensor._cuda import driver
from xtensor._cuda.gpu import COUNTER_BYTES, Gpu
from xtensor._cuda.tensor import Dims, DType, Tensor, Walk, Word, ceil_div, dense_strides

THREADS = 256
WARP = 32

# What a member of a kernel's struct may be given. None is a null pointer.
Member: TypeAlias = "int | Word | Tensor | Walk | Sequence[Member] | Mapping[str, Member] | None"
Program: TypeAlias = Callable[[bytes], Any]

_ZERO = -1  # the word that constants are offsets from
_SCRATCH_ALIGNMENT = 256
_MOST_PARAMETER_BYTES = 4096  # what every GPU and driver takes


class KernelTooLargeError(ValueError):
    pass


def blocks_for(threads: int) -> int:
    return ceil_div(threads, THREADS)


def entry_name(kernel: str) -> str:
    """What a profiler shows of a kernel: `xtensor_Map_add`, or `xtensor_Sets_Softmax`."""
    family, job = re.findall(r"\w+", kernel + " _")[:2]
    row = re.search(r"(?:table|folds)::(\w+)_", kernel)
    return f"xtensor_{family}_{row[1] if row else job}".rstrip("_")


class Plan:
    def __init__(self, gpu: Gpu, definitions: str = "") -> None:
        """`definitions` is C++ that its kernels need besides their headers."""
        self.gpu, self._definitions = gpu, definitions
        self._steps: list[tuple[Callable[..., object], bool, tuple[int, ...]]] = []
        self._buffers: list[str] = []
        self._scratch_bytes = 0

    def _buffer(self, name: str) -> int:
        if name not in self._buffers:
            self._buffers.append(name)
        return _ZERO - 1 - self._buffers.index(name)

    def scratch(self, nbytes: int) -> Word:
        """Memory for the length of the call. All of a plan's is one allocation."""
        start = ceil_div(self._scratch_bytes, _SCRATCH_ALIGNMENT) * _SCRATCH_ALIGNMENT
        self._scratch_bytes = start + nbytes
        return Word(self._buffer("scratch"), start)

    def temporary(self, shape: Dims, dtype: DType) -> Tensor:
        memory = self.scratch(math.prod(shape) * dtype.itemsize)
        return Tensor(*memory, dtype, shape, dense_strides(shape, dtype.itemsize))

    def zeros(self, shape: Dims, dtype: DType) -> Tensor:
        x = self.temporary(shape, dtype)
        self.call(partial(driver.clear, self.gpu.index), x, x.nbytes)
        return x

    def workspace(self) -> tuple[Word, Word]:
        """Counters that are zero and must be left so, and room for totals, for a single launch."""
        return Word(self._buffer("workspace"), 0), Word(self._buffer("workspace"), COUNTER_BYTES)

    def mailbox(self) -> Word:
        """Host memory that kernels can write. See `driver.mailbox`."""
        return Word(self._buffer("mailbox"), 0)

    def call(self, function: Callable[..., object], *arguments: Member) -> None:
        """Add a call of `function` with these words. The last one's result is the plan's."""
        self._steps.append((function, False, tuple(_flatten(arguments))))

    def launch(
        self, header: str, kernel: str, blocks: int, blocks_per_sm: int = 0, /, **members: Member
    ) -> None:
        """Add a kernel: a struct with these `members`, in order.

        `blocks_per_sm` limits its registers, so that so many blocks fit on a multiprocessor.
        """
        references: list[int] = []  # two numbers for each member of 8 bytes, hence 4 bytes each
        checks = []
        for name, value in _leaves(members):
            checks.append(f"XT_OFFSET(Kernel, {name}) == {4 * len(references)}")
            references += _flatten(value)
        if 4 * len(references) > _MOST_PARAMETER_BYTES:
            raise KernelTooLargeError(f"a kernel cannot take {4 * len(references)} bytes")
        checks.append(f"sizeof(Kernel) == {4 * len(references)}")
        entry = entry_name(kernel)
        loaded = self.gpu.kernel(
            f'#include "{header}.cuh"\n'
            f"using namespace xt::cuda;\n{self._definitions}"
            f"using Kernel = {kernel};\n"
            + "".join(f"static_assert({check});\n" for check in checks)
            + f'extern "C" __global__ void __launch_bounds__({THREADS}, {blocks_per_sm})\n'
            f"{entry}(const __grid_constant__ Kernel kernel) {{ kernel(); }}\n",
            entry,
        )
        self._steps.append((driver.launcher(loaded, blocks, THREADS), True, tuple(references)))

    def finish(self) -> Program:
        index = self.gpu.index
        buffers: dict[str, Callable[[], tuple[int, object]]] = {
            "scratch": partial(driver.allocate, index, self._scratch_bytes),
            "workspace": self.gpu.workspace,
            "mailbox": driver.mailbox,
        }
        return _native.cuda_program(
            self._steps,
            [buffers[name] for name in self._buffers],
            driver.stream_if_current(index),
            partial(driver.run_on, index),
        )


def _leaves(members: Mapping[str, Member], prefix: str = "") -> Iterator[tuple[str, Member]]:
    for name, value in members.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _flatten(value: Member) -> list[int]:
    """A word and an offset from it, for each of the 64-bit values that this stands for."""
    if value is None or isinstance(value, int):
        return [_ZERO, int(value or 0)]
    if isinstance(value, Word | Tensor):
        return [value.word, value.offset]
    items = value.words if isinstance(value, Walk) else value
    return [number for item in items for number in _flatten(item)]
