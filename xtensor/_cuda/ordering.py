"""argsort, top-k and binary search, on unsigned keys that order as the items do."""

import math
from functools import lru_cache

from xtensor._cuda import driver
from xtensor._cuda.elementwise import apply, copy
from xtensor._cuda.launch import PLANS, THREADS, Gpu, Launch
from xtensor._cuda.tensor import INT64, Dims, DType, Tensor, Walk, c_type, ceil_div, unsigned

# Ranking k items takes k * k steps, so for more a whole sort is quicker.
_MOST_RANKED = 1024
_SHORTEST_SEGMENT = 4096
_LONGEST_SEGMENT = 2**30  # the kernel counts in 32 bits


def argsort(gpu: Gpu, out: Tensor, x: Tensor, order: str) -> None:
    """Fills `out` with the first positions in this Order, as many as it has room for."""
    keys, owner = gpu.temporary(x[2], unsigned(x[1]))
    apply(gpu, f"SortKey<Order::{order}>", x[1], keys[1], keys, x)
    with driver.calling_library(gpu.index):
        view = driver.wrap(gpu.index, keys[0], keys[2], keys[3], keys[1], owner)
        address, found = driver.unwrap(gpu.index, view.argsort(axis=-1, kind="stable"))
    copy(gpu, out, (address, found.dtype, out[2], found.strides))


def top_k(gpu: Gpu, out: Tensor, x: Tensor, order: str) -> None:
    *stack, k = out[2]
    if k > _MOST_RANKED:
        argsort(gpu, out, x, order)
        return
    # Long lines are cut into segments, and the best of each are selected from again.
    positions, segments, owners = 0, 0, []
    while segments != 1:
        select, segments = _plan_select(gpu, order, k, *x[1:])
        keys, keys_owner = gpu.temporary((*stack, segments * k), unsigned(x[1]))
        found, found_owner = gpu.temporary(keys[2], INT64)
        owners += [keys_owner, found_owner]
        select(x[0], positions, keys[0], found[0])
        x, positions, order = keys, found[0], "ascending"
    _plan_rank(gpu, x[1], *out[2:])(out[0], x[0], positions)


def _lines(shape: Dims, strides: Dims) -> Walk:
    lines = Walk(shape, (strides,), range(len(shape) - 1))
    lines.small = True  # a line is located once, so its rank is not worth a kernel
    return lines


@lru_cache(PLANS)
def _plan_select(
    gpu: Gpu, order: str, k: int, dtype: DType, shape: Dims, strides: Dims
) -> tuple[Launch, int]:
    lines, length = _lines(shape, strides), shape[-1]
    useful = min(gpu.resident_blocks // lines.size, length // max(_SHORTEST_SEGMENT, 8 * k))
    segments = max(useful, ceil_div(length, _LONGEST_SEGMENT))
    tasks = lines.size * segments
    launch = Launch(
        gpu,
        "order",
        f"Select<{c_type(dtype)}, Order::{order}, {lines.c_type}>",
        gpu.blocks_for(tasks * THREADS),
        4,
        tasks=tasks,
        segments=segments,
        length=length,
        step=strides[-1],
        k=k,
        lines=lines,
    )
    return launch, segments


@lru_cache(PLANS)
def _plan_rank(gpu: Gpu, key: DType, shape: Dims, strides: Dims) -> Launch:
    lines, count = _lines(shape, strides), math.prod(shape)
    kernel, blocks = f"Rank<{c_type(key)}, {lines.c_type}>", gpu.blocks_for(count)
    return Launch(
        gpu, "order", kernel, blocks, 3, count=count, k=shape[-1], step=strides[-1], lines=lines
    )


def search(gpu: Gpu, out: Tensor, ordered: Tensor, values: Tensor, right: bool) -> None:
    _plan_search(gpu, out[2][0], right, *ordered[1:])(out[0], ordered[0], values[0])


@lru_cache(PLANS)
def _plan_search(
    gpu: Gpu, count: int, right: bool, dtype: DType, shape: Dims, strides: Dims
) -> Launch:
    kernel, blocks = f"Search<{c_type(dtype)}>", gpu.blocks_for(count)
    return Launch(
        gpu, "order", kernel, blocks, 3, count=count, length=shape[0], step=strides[0], right=right
    )
