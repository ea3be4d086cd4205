"""A GPU as the core sees it: the methods of `_core/backend.h`.

Those of kernels are planners, as `_core/python_plans.h` describes: each gives a program.
"""

from collections.abc import Callable
from typing import Any

from xtensor._core.device import DLPACK_CUDA, Device, add_device
from xtensor._cuda import (
    driver,
    elementwise,
    fused,
    groups,
    indexing,
    matmul,
    reductions,
    scans,
    searching,
    sorting,
)
from xtensor._cuda.deferred import DeferredWork
from xtensor._cuda.gpu import Gpu
from xtensor._cuda.plan import Plan, Program, blocks_for
from xtensor._cuda.runtime import CuPyRuntime
from xtensor._cuda.tensor import DType, Tensor, Word

backends: dict[int, "Kernels"] = {}


def open_device(index: int) -> Device:
    kernels = backends[index] = Kernels(Gpu(index))
    return add_device(f"cuda:{index}", (DLPACK_CUDA, index), CuPyRuntime(index), kernels)


def _planner(add_steps: Callable[..., None]) -> Callable[..., Program]:
    def method(self: "Kernels", *described: Any) -> Program:
        plan = Plan(self.gpu)
        add_steps(plan, *described)
        return plan.finish()

    return method


def _map(
    plan: Plan, op: str, working: DType, result: DType, out: Tensor, inputs: tuple[Tensor, ...]
) -> None:
    if op == "copy":
        elementwise.copy(plan, out, *inputs)
    else:
        elementwise.apply(plan, op, working, result, out, *inputs)


def _argsort(plan: Plan, out: Tensor, x: Tensor, descending: bool) -> None:
    sorting.sort(plan, out, x, "descending" if descending else "ascending", positions=True)


def _sort(plan: Plan, out: Tensor, x: Tensor, descending: bool) -> None:
    sorting.sort(plan, out, x, "descending" if descending else "ascending", positions=False)


def _fused(plan: Plan, name: str, arguments: dict[str, Any]) -> None:
    fused.KERNELS[name](plan, **arguments)


def _top_k(plan: Plan, out: Tensor, x: Tensor, largest: bool) -> None:
    searching.top_k(plan, out, x, "largest_first" if largest else "ascending")


def _random_bits(plan: Plan, out: Tensor, *words: int) -> None:
    key, stream, first = (Word(word, 0) for word in words)
    count = out.shape[0]
    plan.launch(
        "random",
        "RandomBits",
        blocks_for(count),
        out=out,
        key=key,
        stream=stream,
        first=first,
        count=count,
    )


class Kernels:
    tensor = Tensor

    def __init__(self, gpu: Gpu) -> None:
        self.gpu, self.index = gpu, gpu.index
        self.plans: dict[bytes, Program | None] = {}
        deferred, compiler = DeferredWork(gpu.index), groups.Compiler(gpu)
        self.fuses, self.issue = deferred.is_allowed, deferred.issue
        self.allocate_deferred = deferred.allocate
        self.group, self.reduce_group = compiler.map, compiler.reduce

    def scalar(self, word: int) -> Word:
        return Word(word, 0)

    def allocate(self, nbytes: int) -> tuple[int, object]:
        return driver.allocate(self.index, nbytes)

    def upload(self, to: int, host: int, nbytes: int) -> None:
        driver.upload(self.index, to, host, nbytes)

    def download(self, host: int, source: int, nbytes: int) -> None:
        driver.download(self.index, host, source, nbytes)

    def copy_from_peer(self, to: int, source: int, peer: int, nbytes: int) -> None:
        here = self.index, driver.current_stream(self.index)
        there = peer, driver.current_stream(peer)
        driver.order_streams(*there, *here)
        driver.copy_peer(self.index, to, peer, source, nbytes)
        # The source may be written or freed as soon as this returns.
        driver.order_streams(*here, *there)

    def has_matmul(self, dtype: DType) -> bool:
        return True

    def has_sort(self) -> bool:
        return True

    def has_fused(self, name: str, dtype: DType) -> bool:
        return name in fused.KERNELS and dtype.kind != "c"

    map = _planner(_map)
    reduce = _planner(reductions.reduce)
    scan = _planner(scans.scan)
    argsort = _planner(_argsort)
    sort = _planner(_sort)
    top_k = _planner(_top_k)
    search = _planner(searching.search)
    gather = _planner(indexing.gather)
    scatter = _planner(indexing.scatter)
    accumulate = _planner(indexing.accumulate)
    random_bits = _planner(_random_bits)
    count = _planner(reductions.count)
    compact = _planner(scans.compact)
    matmul = _planner(matmul.matmul)
    fused = _planner(_fused)
