"""Plans for gather, scatter and accumulation."""

import math
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from xtensor._cuda import driver
from xtensor._cuda.launch import PLANS, Gpu, Launch
from xtensor._cuda.tensor import Dims, DType, Tensor, Walk, c_type, carrier, dense_strides

# Positions, and the extent, stride and number of the axis that they address.
Index: TypeAlias = tuple[Tensor, int, int, int]

_CLAIM_BYTES = 16
_LOCK_BYTES = 4 * 4096  # as kLocks in atomic.cuh
_MOVES = ("gather", "claim", "scatter")


def gather(gpu: Gpu, out: Tensor, x: Tensor, indices: tuple[Index, ...], trusted: bool) -> None:
    launch = _plan(gpu, "gather", out[1:], x[3], _layouts(indices), 0)
    _run_checked(gpu, launch, (out[0], x[0], 0), indices, trusted)


def accumulate(
    gpu: Gpu, op: str, x: Tensor, indices: tuple[Index, ...], values: Tensor, trusted: bool
) -> None:
    locks, _owner = 0, None
    if op != "sum" and x[1].itemsize == 16:
        locks, _owner = driver.allocate(gpu.index, _LOCK_BYTES)
        driver.clear(gpu.index, locks, _LOCK_BYTES)
    launch = _plan(gpu, op, values[1:], x[3], _layouts(indices), 0)
    _run_checked(gpu, launch, (values[0], x[0], locks), indices, trusted)


def _run_checked(
    gpu: Gpu, launch: Launch, data: tuple[int, int, int], indices: tuple[Index, ...], trusted: bool
) -> None:
    """Launch, and unless the positions are trusted, wait to hear of any that is out of bounds."""
    positions = [index[0][0] for index in indices]
    if trusted:
        launch(*data, 0, *positions)
        return
    found = np.empty(2, np.int64)
    report, _owner = driver.allocate(gpu.index, found.nbytes)
    driver.clear(gpu.index, report, found.nbytes)
    launch(*data, report, *positions)
    driver.download(gpu.index, found.ctypes.data, report, found.nbytes)
    if found[0]:
        _, extent, _, axis = indices[found[0] - 1]
        raise IndexError(f"index {found[1]} is out of bounds for axis {axis} with size {extent}")


def scatter(gpu: Gpu, x: Tensor, indices: tuple[Index, ...], values: Tensor) -> None:
    writes = math.prod(_block(x[2], x[3]))
    places = math.prod(index[1] for index in indices)
    bits = min(writes, places).bit_length() + 1 if writes > 1 else 0
    claims, _owner = driver.allocate(gpu.index, _CLAIM_BYTES << bits)
    if bits:
        driver.clear(gpu.index, claims, _CLAIM_BYTES << bits)
    for step in ["claim", "scatter"][not bits :]:
        launch = _plan(gpu, step, values[1:], x[3], _layouts(indices), bits)
        launch(values[0], x[0], claims, 0, *[index[0][0] for index in indices])


def _layouts(indices: tuple[Index, ...]) -> tuple[tuple[Dims, int, int], ...]:
    return tuple((positions[3], extent, stride) for positions, extent, stride, _ in indices)


def _block(shape: Dims, strides: Dims) -> Dims:
    """The shape of the positions: the axes along which only they move the indexed side."""
    return tuple(1 if stride else extent for extent, stride in zip(shape, strides, strict=True))


@lru_cache(PLANS)
def _plan(
    gpu: Gpu,
    step: str,
    plain: tuple[DType, Dims, Dims],
    strides: Dims,
    indices: tuple[tuple[Dims, int, int], ...],
    claim_bits: int,
) -> Launch:
    dtype, shape, plain_strides = plain
    block = _block(shape, strides)
    numbers = tuple(s * (n > 1) for n, s in zip(block, dense_strides(block, 1), strict=True))
    position_strides, extents, steps = zip(*indices, strict=True)
    operands = plain_strides, strides, numbers, *position_strides
    walk = Walk(block if step == "claim" else shape, operands)
    item = carrier(dtype) if step in _MOVES else c_type(dtype)
    return Launch(
        gpu,
        "index",
        f"Indexed<Step::{step}, {item}, {len(indices)}, {walk.c_type}>",
        gpu.blocks_for(walk.size),
        4 + len(indices),
        count=walk.size,
        claim_bits=claim_bits,
        extent=extents,
        stride=steps,
        walk=walk,
    )
