"""Plans for gather, scatter and accumulation."""

import math
from typing import TypeAlias

import numpy as np

from xtensor._cuda import driver
from xtensor._cuda.plan import Plan, blocks_for
from xtensor._cuda.tensor import (
    INT64,
    WIDEST_ACCESS,
    Dims,
    Tensor,
    Walk,
    c_type,
    carrier,
    dense_strides,
)

# Positions, and the extent, stride and number of the axis that they address.
Index: TypeAlias = tuple[Tensor, int, int, int]

_LOCKS = 4096  # as kLocks in atomic.cuh
_MOVES = ("gather", "claim", "scatter")


def gather(plan: Plan, out: Tensor, x: Tensor, indices: tuple[Index, ...], trusted: bool) -> None:
    _launch(plan, "gather", out, x, indices, trusted=trusted)


def accumulate(
    plan: Plan, op: str, x: Tensor, indices: tuple[Index, ...], values: Tensor, trusted: bool
) -> None:
    needs_locks = op != "sum" and x.dtype.itemsize == 16  # too wide for one atomic operation
    locks = plan.zeros((_LOCKS,), np.dtype(np.uint32)) if needs_locks else None
    _launch(plan, op, values, x, indices, trusted=trusted, table=locks)


def scatter(plan: Plan, x: Tensor, indices: tuple[Index, ...], values: Tensor) -> None:
    writes = math.prod(_block(x))
    places = math.prod(extent for _, extent, _, _ in indices)
    bits = min(writes, places).bit_length() + 1 if writes > 1 else 0
    claims = plan.zeros((2**bits, 2), INT64) if bits else None
    for step in ["claim", "scatter"] if bits else ["scatter"]:
        _launch(plan, step, values, x, indices, trusted=True, table=claims, claim_bits=bits)


def _block(x: Tensor) -> Dims:
    """The shape of the positions: the axes along which only they move the indexed side."""
    return tuple(1 if stride else n for n, stride in zip(x.shape, x.strides, strict=True))


def _widen(walk: Walk, plain: Tensor, x: Tensor, indices: tuple[Index, ...]) -> str:
    """Move contiguous rows in the widest items that they allow, and return that type."""
    itemsize, steps = x.dtype.itemsize, [stride for _, _, stride, _ in indices]
    extent, strides = walk.axes[0]
    count = 1 if any(strides[2:]) else math.gcd(extent, WIDEST_ACCESS // itemsize)
    while count > 1 and not (
        walk.is_packed(0, itemsize, count, plain.offset)
        and walk.is_packed(1, itemsize, count, x.offset, *steps)
    ):
        count //= 2
    walk.group(0, count)
    return carrier(np.dtype(f"V{count * itemsize}"))


def _launch(
    plan: Plan,
    step: str,
    plain: Tensor,
    x: Tensor,
    indices: tuple[Index, ...],
    *,
    trusted: bool,
    table: Tensor | None = None,
    claim_bits: int = 0,
) -> None:
    """Unless the positions are trusted, the plan waits to hear of any that is out of bounds."""
    block = _block(x)
    numbers = tuple(s * (n > 1) for n, s in zip(block, dense_strides(block, 1), strict=True))
    operands = plain.strides, x.strides, numbers, *(given.strides for given, *_ in indices)
    walk = Walk(block if step == "claim" else x.shape, operands)
    item = _widen(walk, plain, x, indices) if step in _MOVES else c_type(x.dtype)
    plan.launch(
        "index",
        f"Indexed<Step::{step}, {item}, {len(indices)}, {walk.c_type}>",
        blocks_for(walk.size),
        plain=plain,
        indexed=x,
        table=table,
        reports=None if trusted else plan.mailbox(),
        count=walk.size,
        claim_bits=claim_bits,
        indices=[
            (given, given.dtype.itemsize * (-1 if given.dtype.kind == "i" else 1), extent, stride)
            for given, extent, stride, _ in indices
        ],
        walk=walk,
    )
    if trusted:
        return
    device = plan.gpu.index

    def check() -> None:
        reports = driver.collect_mail(device, 2 * len(indices))
        if any(reports):
            k = reports[::2].index(1)
            _, extent, _, axis = indices[k]
            raise IndexError(
                f"index {reports[2 * k + 1]} is out of bounds for axis {axis} with size {extent}"
            )

    plan.call(check)
