"""Plans for the map kernels."""

from collections.abc import Sequence

from xtensor._cuda.operands import Function, Operand
from xtensor._cuda.plan import THREADS, Plan, blocks_for
from xtensor._cuda.tensor import (
    BOOL,
    WIDEST_ACCESS,
    Axis,
    DType,
    Tensor,
    Walk,
    c_type,
    ceil_div,
    is_float8,
    type_code,
)

_TILE_PACKS, _TILE_ROWS = 8, 32  # as in map.cuh
_BYTES_IN_FLIGHT = 32  # of each thread


def apply(plan: Plan, op: str, working: DType, result: DType, out: Tensor, *inputs: Tensor) -> None:
    """A row of the op table."""
    types = [BOOL if op == "where" else working, working, working]
    operands = [Operand(x, dtype) for x, dtype in zip(inputs, types, strict=False)]
    function, walk = f"Tabled<table::{op}_, {c_type(result)}>", _walk(out, operands)
    # Float8 is left out of the general kernel, as that would slow the compilation of every op.
    if walk.small and not any(is_float8(x.dtype) for x in (out, *inputs)):
        _small_map(plan, function, walk, out, operands)
    else:
        _map(plan, "map", Function(function, operands), walk, out)


def copy(plan: Plan, out: Tensor, x: Tensor) -> None:
    apply(plan, "copy", x.dtype, x.dtype, out, x)


def map_function(plan: Plan, header: str, function: Function, out: Tensor) -> None:
    _map(plan, header, function, _walk(out, function.operands), out)


def _walk(out: Tensor, operands: Sequence[Operand]) -> Walk:
    strides = [x.tensor.broadcast_to(out.shape).strides for x in operands]
    return Walk(out.shape, [out.strides, *strides], order_by=0)


def _small_map(
    plan: Plan, function: str, walk: Walk, out: Tensor, operands: Sequence[Operand]
) -> None:
    tensors = [out, *(x.tensor for x in operands)]
    types = [
        f"Operand<{k}, {c_type(x.working)}, {c_type(x.working)}, Access::strided>"
        for k, x in enumerate(operands, 1)
    ]
    plan.launch(
        "map",
        f"SmallMap<{function}, {walk.c_type}, {', '.join(types)}>",
        blocks_for(walk.size),
        operands=[(out, 0), *(x.source(0) for x in operands)],
        count=walk.size,
        code=[type_code(x.dtype) for x in tensors],
        immediate=[x.immediate for x in tensors],
        walk=walk,
    )


def _transposed_axis(walk: Walk, operands: Sequence[Operand]) -> int | None:
    """An outer axis along which an operand is contiguous, though not along the innermost."""
    for k, x in enumerate(operands, 1):
        itemsize = x.tensor.dtype.itemsize
        if abs(walk.axes[0].strides[k]) > itemsize and walk.axes[0].extent >= 2 * _TILE_PACKS:
            for place, axis in enumerate(walk.axes):
                if abs(axis.strides[k]) == itemsize and axis.extent >= _TILE_ROWS // 2:
                    return place
    return None


def _map(plan: Plan, header: str, function: Function, walk: Walk, out: Tensor) -> None:
    operands = function.operands
    columns, steps = walk.axes[0]
    sizes = [x.tensor.dtype.itemsize for x in operands if not x.tensor.immediate]
    count = min(WIDEST_ACCESS // max([out.dtype.itemsize, *sizes]), function.most_items)
    if columns < count or not walk.is_packed(0, out.dtype.itemsize, count, out.offset):
        count = 1
    types = [x.c_type(k, walk, count) for k, x in enumerate(operands, 1)]
    read = sum(x.tensor.dtype.itemsize * count for k, x in enumerate(operands, 1) if steps[k])
    batch = max(1, min(_BYTES_IN_FLIGHT // max(read, 8), function.most_items // count))

    across = _transposed_axis(walk, operands)
    rows = Axis(1, (0,) * len(steps))
    if across:
        walk.axes.insert(1, rows := walk.axes.pop(across))
        walk.group(1, _TILE_ROWS)
    walk.group(0, count * (_TILE_PACKS if across else 1))
    threads = walk.size * (THREADS if across else 1)
    plan.launch(
        header,
        f"Map<{function.name}, {count}, {batch}, {int(bool(across))}, {walk.c_type}, "
        f"{c_type(out.dtype)}, {', '.join(types)}>",
        ceil_div(threads, batch * THREADS),
        0,
        **function.members,
        operands=[(out, 0), *(x.source(step) for x, step in zip(operands, steps[1:], strict=True))],
        positions=walk.size,
        columns=columns,
        rows=rows.extent,
        pack_step=[count * step for step in steps],
        row_step=rows.strides,
        walk=walk,
    )
