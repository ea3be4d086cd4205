"""A GPU as the core sees it: the methods of `_core/backend.h`."""

from functools import lru_cache

import numpy as np

from xtensor._core.device import DLPACK_CUDA, Device, add_device
from xtensor._cuda import driver, elementwise, indexing, matmul, ordering, reductions
from xtensor._cuda.indexing import Index
from xtensor._cuda.launch import PLANS, Gpu, Launch
from xtensor._cuda.runtime import CuPyRuntime
from xtensor._cuda.tensor import INT64, Dims, DType, Tensor

# Far past any card's memory, and near enough to 2**63 for an allocator's rounding to overflow.
_ABSURD_BYTES = 2**56

gpus: dict[int, Gpu] = {}


def open_device(index: int) -> Device:
    gpu = gpus[index] = Gpu(index)
    return add_device(f"cuda:{index}", (DLPACK_CUDA, index), CuPyRuntime(gpu), Kernels(gpu))


@lru_cache(PLANS)
def _plan_random_bits(gpu: Gpu, blocks: int) -> Launch:
    return Launch(gpu, "random", "RandomBits", gpu.blocks_for(blocks), 4, count=blocks)


class Kernels:
    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu

    def allocate(self, nbytes: int) -> tuple[int, object]:
        try:
            return driver.allocate(self.gpu.index, min(nbytes, _ABSURD_BYTES))
        except MemoryError as error:
            message = f"cannot allocate {nbytes} bytes on device cuda:{self.gpu.index}"
            raise MemoryError(message) from error

    def upload(self, to: int, host: int, nbytes: int) -> None:
        driver.upload(self.gpu.index, to, host, nbytes)

    def download(self, host: int, source: int, nbytes: int) -> None:
        driver.download(self.gpu.index, host, source, nbytes)

    def copy_from_peer(self, to: int, source: int, peer: int, nbytes: int) -> None:
        here = self.gpu.index, driver.current_stream(self.gpu.index)
        there = peer, driver.current_stream(peer)
        driver.order_streams(*there, *here)
        driver.copy_peer(self.gpu.index, to, peer, source, nbytes)
        # The source may be written or freed as soon as this returns.
        driver.order_streams(*here, *there)

    def map(
        self, op: str, working: DType, result: DType, out: Tensor, inputs: tuple[Tensor, ...]
    ) -> None:
        if op == "copy":
            elementwise.copy(self.gpu, out, inputs[0])
        else:
            elementwise.apply(self.gpu, f"table::{op}_", working, result, out, *inputs)

    def reduce(
        self, op: str, working: DType, out: Tensor, x: Tensor, axes: Dims, centre: Tensor | None
    ) -> None:
        reductions.reduce(self.gpu, op, working, out, x, axes, centre)

    def scan(self, op: str, working: DType, out: Tensor, x: Tensor) -> None:
        reductions.scan(self.gpu, op, working, out, x)

    def argsort(self, out: Tensor, x: Tensor, descending: bool) -> None:
        ordering.argsort(self.gpu, out, x, "descending" if descending else "ascending")

    def top_k(self, out: Tensor, x: Tensor, largest: bool) -> None:
        ordering.top_k(self.gpu, out, x, "largest_first" if largest else "ascending")

    def search(self, out: Tensor, ordered: Tensor, values: Tensor, right: bool) -> None:
        ordering.search(self.gpu, out, ordered, values, right)

    def gather(self, out: Tensor, x: Tensor, indices: tuple[Index, ...], trusted: bool) -> None:
        indexing.gather(self.gpu, out, x, indices, trusted)

    def scatter(self, x: Tensor, indices: tuple[Index, ...], values: Tensor) -> None:
        indexing.scatter(self.gpu, x, indices, values)

    def accumulate(
        self, op: str, x: Tensor, indices: tuple[Index, ...], values: Tensor, trusted: bool
    ) -> None:
        indexing.accumulate(self.gpu, op, x, indices, values, trusted)

    def random_bits(self, out: Tensor, key: int, stream: int, first: int) -> None:
        _plan_random_bits(self.gpu, out[2][0])(out[0], key, stream, first)

    def count(self, mask: Tensor) -> int:
        rank = len(mask[2])
        total, _owner = self.gpu.temporary((1,) * rank, INT64)
        self.reduce("sum", INT64, total, mask, tuple(range(rank)), None)
        found = np.empty((), INT64)
        self.download(found.ctypes.data, total[0], found.nbytes)
        return int(found)

    def compact(self, out: Tensor, x: Tensor | None, mask: Tensor) -> None:
        reductions.compact(self.gpu, out, x, mask)

    def has_matmul(self, dtype: DType) -> bool:
        return True

    def matmul(self, out: Tensor, a: Tensor, b: Tensor) -> None:
        matmul.matmul(self.gpu, out, a, b)
