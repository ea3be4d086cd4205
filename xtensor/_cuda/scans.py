"""Plans for scans, and for mask compaction."""

from xtensor._cuda.plan import THREADS, WARP, Plan, blocks_for
from xtensor._cuda.reductions import fold_of
from xtensor._cuda.tensor import DType, Tensor, c_type, carrier, ceil_div, lines_of

_TOTAL_BYTES = 32  # of the largest running total
_TILE = 16 * THREADS  # a multiple of the kernel's, whatever the dtype
_SHORTEST_FOR_A_WARP, _LONGEST_FOR_A_WARP = 9, 1024


def scan(plan: Plan, op: str, working: DType, out: Tensor, x: Tensor) -> None:
    lines, length = lines_of(out, x), x.shape[-1]
    fold = f"{fold_of(op, working)}, {c_type(x.dtype)}"
    side_by_side = abs(lines.axes[0].strides[0]) < abs(out.strides[-1])
    by_thread = length < _SHORTEST_FOR_A_WARP or (
        side_by_side and lines.size >= plan.gpu.resident_blocks
    )
    if not by_thread and length > _LONGEST_FOR_A_WARP:
        _scan_along(plan, fold, f"WriteTotals<{c_type(out.dtype)}>", out, x, source=None, room=0)
        return
    plan.launch(
        "scan",
        f"ScanLines<{fold}, {c_type(out.dtype)}, {int(not by_thread)}, {lines.c_type}>",
        blocks_for(lines.size * (1 if by_thread else WARP)),
        data=(out, x),
        count=lines.size,
        length=length,
        step=(out.strides[-1], x.strides[-1]),
        lines=lines,
    )


def compact(plan: Plan, out: Tensor, x: Tensor | None, mask: Tensor) -> None:
    sink, flat = f"WriteSelected<{carrier(out.dtype)}>", mask.reshape(mask.size)
    counter = "int" if mask.size < 2**31 else "i64"
    _scan_along(plan, f"Sum<{counter}>, bool", sink, out, flat, x, out.size)


def _scan_along(
    plan: Plan, fold: str, sink: str, out: Tensor, x: Tensor, source: Tensor | None, room: int
) -> None:
    lines, length = lines_of(out, x), x.shape[-1]
    wanted = max(1, plan.gpu.resident_blocks // lines.size)
    segment_length = ceil_div(length, wanted * _TILE) * _TILE
    segments = ceil_div(length, segment_length)
    totals = plan.scratch(lines.size * segments * _TOTAL_BYTES) if segments > 1 else None
    for taker in ["NoteSegments", sink] if segments > 1 else [sink]:
        blocks_per_sm = 2 if room else 4
        plan.launch(
            "scan",
            f"ScanAlong<{fold}, {taker}, {lines.c_type}>",
            lines.size * segments,
            blocks_per_sm,
            data=(out, x),
            totals=totals,
            source=source,
            segments=segments,
            segment_length=segment_length,
            length=length,
            step=(out.strides[-1], x.strides[-1]),
            room=room,
            lines=lines,
        )
