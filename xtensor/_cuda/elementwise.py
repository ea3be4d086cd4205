"""Plans for the map kernel."""

import struct
from functools import lru_cache

import numpy as np

from xtensor._cuda.launch import PLANS, THREADS, Gpu, Launch
from xtensor._cuda.tensor import (
    DType,
    Tensor,
    Walk,
    broadcast_strides,
    c_type,
    ceil_div,
    is_float8,
    type_code,
)

_WIDEST_ACCESS = 16
_BOOL = np.dtype(bool)
_split_immediate = struct.Struct("2Q").unpack


def apply(gpu: Gpu, function: str, working: DType, result: DType, *operands: Tensor) -> None:
    """operands[0] = function(*operands[1:]), where `function` names a struct of the kernels."""
    words: list[int] = []
    layouts = []
    for data, dtype, shape, strides in operands:
        if type(data) is bytes:
            words += _split_immediate(data.ljust(16, b"\0"))
            layouts.append((None, dtype, shape, strides))
        else:
            words += data, 0
            layouts.append((data % _WIDEST_ACCESS, dtype, shape, strides))
    _plan(gpu, function, working, result, *layouts)(*words, *[0] * (8 - len(words)))


def copy(gpu: Gpu, out: Tensor, x: Tensor) -> None:
    apply(gpu, "table::copy_", x[1], x[1], out, x)


@lru_cache(PLANS)
def _plan(gpu: Gpu, function: str, working: DType, result: DType, *layouts: Tensor) -> Launch:
    """A layout is a tensor with its address modulo 16, or None for an immediate."""
    shape = layouts[0][2]
    strides = [broadcast_strides(*layout[2:], len(shape)) for layout in layouts]
    walk = Walk(shape, strides + [(0,) * len(shape)] * (4 - len(layouts)), order_by=0)
    first = _BOOL if function == "table::where_" else working
    types = ", ".join(map(c_type, (first, working, result)))
    # Float8 is left out of the general kernel, as that would slow the compilation of every op.
    if walk.small and not any(is_float8(layout[1]) for layout in layouts):
        padding = [0] * (4 - len(layouts))
        return Launch(
            gpu,
            "map",
            f"SmallMap<{function}, {types}, {len(layouts) - 1}, {walk.c_type}>",
            ceil_div(walk.size, THREADS),
            8,
            count=walk.size,
            code=[type_code(layout[1]) for layout in layouts] + padding,
            immediate=[layout[0] is None for layout in layouts] + padding,
            walk=walk,
        )

    columns, steps = walk.axes[0]
    widest = max(dtype.itemsize for offset, dtype, _, _ in layouts if offset is not None)
    count = _WIDEST_ACCESS // widest
    if columns < count or not walk.is_packed(0, layouts[0][1].itemsize, count, layouts[0][0]):
        count = 1

    operands = []
    for k, (offset, dtype, _, _) in enumerate(layouts):
        access = "immediate" if offset is None else "strided"
        if offset is not None and count > 1:
            packed = walk.is_packed(k, dtype.itemsize, count, offset)
            access = "packed" if packed else "strided" if steps[k] else "repeated"
        operands.append(f"Operand<{c_type(dtype)}, Access::{access}>")
    operands += [f"Operand<{c_type(working)}, Access::unused>"] * (4 - len(layouts))

    walk.group_innermost(count, ceil_div(columns, count))
    kernel = f"Map<{function}, {types}, {count}, {walk.c_type}, {', '.join(operands)}>"
    blocks = gpu.blocks_for(walk.size)
    return Launch(
        gpu, "map", kernel, blocks, 8, packs=walk.size, columns=columns, step=steps, walk=walk
    )
