"""Plans for reductions, scans and mask compaction."""

import math
from functools import lru_cache

from xtensor._cuda import driver
from xtensor._cuda.launch import PLANS, THREADS, Gpu, Launch
from xtensor._cuda.tensor import (
    SMALL,
    Dims,
    DType,
    Tensor,
    Walk,
    c_type,
    carrier,
    ceil_div,
    dense_strides,
    power_of_two,
)

_WARP = 32
_STATE_BYTES = 32  # of the largest running total
_SCAN_TILE = 8 * THREADS

_FOLDS = {
    "sum": "Sum<{}>",
    "prod": "Product<{}>",
    "deviation": "Deviation<{}>",
    **dict.fromkeys(["max", "any", "argmax"], "Extreme<{}, true>"),
    **dict.fromkeys(["min", "all", "argmin"], "Extreme<{}, false>"),
}
_STATES = {op: f"{'Winner' if 'arg' in op else 'Total'}<{fold}>" for op, fold in _FOLDS.items()}


def reduce(
    gpu: Gpu, op: str, working: DType, out: Tensor, x: Tensor, axes: Dims, centre: Tensor | None
) -> None:
    layout = (x[0] % 16, *x[1:])
    fold, merge, nbytes = _plan_reduce(
        gpu, op, working, layout, out[1], out[3], (centre or out)[3], axes
    )
    totals, _owner = driver.allocate(gpu.index, nbytes) if merge else (0, None)
    fold(x[0], out[0], centre[0] if centre else 0, totals)
    if merge:
        merge(out[0], totals)


@lru_cache(PLANS)
def _plan_reduce(
    gpu: Gpu,
    op: str,
    working: DType,
    x: Tensor,
    result: DType,
    out_strides: Dims,
    centre_strides: Dims,
    axes: Dims,
) -> tuple[Launch, Launch | None, int]:
    offset, dtype, shape, strides = x
    others = [axis for axis in range(len(shape)) if axis not in axes]
    kept = Walk(shape, (strides, out_strides, centre_strides), others, order_by=0)
    numbers = dense_strides(tuple(n if i in axes else 1 for i, n in enumerate(shape)), 1)
    folded = Walk(shape, (strides, numbers if op.startswith("arg") else strides), axes, order_by=0)
    results, (run, (step, numbering)) = kept.size, folded.axes[0]
    kept.small = folded.small = results * folded.size < SMALL

    # Neighbouring threads take neighbours in memory: results if those lie closer, else one's items.
    across = kept.axes[0].extent > 1 and abs(kept.axes[0].strides[0]) < abs(step)
    count = 16 // dtype.itemsize
    starts = offset, *(axis.strides[0] for axis in kept.axes)
    whole = run >= count and (run % count == 0 or len(folded.axes) == 1)
    if folded.small or not whole or not folded.is_packed(0, dtype.itemsize, count, *starts):
        count = 1
    folded.group_innermost(count, run // count)

    most = THREADS // min(_WARP, power_of_two(results)) if across else THREADS
    team = min(most, power_of_two(folded.size // 4))
    groups = ceil_div(results, THREADS // team)
    parts = max(1, min(gpu.resident_blocks // groups, folded.size // (16 * team)))
    state, out = _STATES[op].format(c_type(working)), c_type(result)
    fold = Launch(
        gpu,
        "reduce",
        f"Reduce<{state}, {c_type(working)}, {c_type(dtype)}, {out}, {count}, {kept.c_type}, "
        f"{folded.c_type}>",
        gpu.blocks_for(groups * THREADS) * parts,
        4,
        results=results,
        parts=parts,
        team=team,
        spacing=THREADS // team if across else 1,
        packs=folded.size,
        tail=run % count,
        numbering=numbering,
        kept=kept,
        folded=folded,
    )
    if parts == 1:
        return fold, None, 0
    kernel, blocks = (
        f"MergeParts<{state}, {out}, {kept.c_type}>",
        ceil_div(results * _WARP, THREADS),
    )
    merge = Launch(gpu, "reduce", kernel, blocks, 2, results=results, parts=parts, kept=kept)
    return fold, merge, results * parts * _STATE_BYTES


def scan(gpu: Gpu, op: str, working: DType, out: Tensor, x: Tensor) -> None:
    _run_scan(gpu, _plan_scan(gpu, op, working, out[1:], x[1:]), out[0], x[0], 0)


def compact(gpu: Gpu, out: Tensor, x: Tensor | None, mask: Tensor) -> None:
    plan = _plan_compact(gpu, out[1], out[2][0], math.prod(mask[2]))
    _run_scan(gpu, plan, out[0], mask[0], x[0] if x else 0)


def _run_scan(gpu: Gpu, plan: tuple[list[Launch], int], out: int, x: int, source: int) -> None:
    passes, nbytes = plan
    totals, _owner = driver.allocate(gpu.index, nbytes) if nbytes else (0, None)
    for launch in passes:
        launch(out, x, totals, source)


@lru_cache(PLANS)
def _plan_scan(
    gpu: Gpu, op: str, working: DType, out: tuple[DType, Dims, Dims], x: tuple[DType, Dims, Dims]
) -> tuple[list[Launch], int]:
    (result, shape, out_strides), (dtype, _, strides) = out, x
    lines = Walk(shape, (out_strides, strides), range(len(shape) - 1), order_by=0)
    lines.small = True  # a line is located once, so its rank is not worth a kernel
    fold = f"{_FOLDS[op].format(c_type(working))}, {c_type(dtype)}"
    length, steps = shape[-1], (out_strides[-1], strides[-1])
    side_by_side = abs(lines.axes[0].strides[0]) < abs(steps[0])
    if length > _WARP and not (side_by_side and lines.size >= gpu.resident_blocks):
        sink = f"WriteTotals<{c_type(working)}, {c_type(result)}>"
        return _plan_along(gpu, fold, sink, lines, length, steps, 0)
    launch = Launch(
        gpu,
        "scan",
        f"ScanAcross<{fold}, {c_type(result)}, {lines.c_type}>",
        gpu.blocks_for(lines.size),
        4,
        count=lines.size,
        length=length,
        step=steps,
        lines=lines,
    )
    return [launch], 0


@lru_cache(PLANS)
def _plan_compact(gpu: Gpu, dtype: DType, room: int, length: int) -> tuple[list[Launch], int]:
    sink = f"WriteSelected<{carrier(dtype)}>"
    return _plan_along(gpu, "Sum<i64>, bool", sink, Walk((), ((), ())), length, (0, 1), room)


def _plan_along(
    gpu: Gpu, fold: str, sink: str, lines: Walk, length: int, steps: tuple[int, int], room: int
) -> tuple[list[Launch], int]:
    wanted = max(1, gpu.resident_blocks // lines.size)
    segment_length = ceil_div(length, wanted * _SCAN_TILE) * _SCAN_TILE
    segments = ceil_div(length, segment_length)
    tasks = lines.size * segments
    passes = [
        Launch(
            gpu,
            "scan",
            f"ScanAlong<{fold}, {taker}, {lines.c_type}>",
            gpu.blocks_for(tasks * THREADS),
            4,
            tasks=tasks,
            segments=segments,
            segment_length=segment_length,
            length=length,
            step=steps,
            room=room,
            lines=lines,
        )
        for taker in ["NoteSegments", sink][segments == 1 :]
    ]
    return passes, tasks * _STATE_BYTES * (segments > 1)
