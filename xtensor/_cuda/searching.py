"""Plans for top-k and binary search."""

from xtensor._cuda.elementwise import copy
from xtensor._cuda.plan import WARP, Plan, blocks_for
from xtensor._cuda.sorting import sort
from xtensor._cuda.tensor import INT64, Tensor, c_type, ceil_div, lines_of, unsigned

# Ranking k items takes k * k steps, so for more a whole sort is quicker.
_MOST_RANKED = 1024
_SHORTEST_SEGMENT = 4096
_LONGEST_SEGMENT = 2**30  # the kernels count in 32 bits


def top_k(plan: Plan, out: Tensor, x: Tensor, order: str) -> None:
    k, length = out.shape[-1], x.shape[-1]
    enough_lines = x.size // length >= plan.gpu.resident_blocks and length <= _LONGEST_SEGMENT
    if k <= WARP and (length <= _SHORTEST_SEGMENT or enough_lines):
        _select_few(plan, out, x, order)
    elif k <= _MOST_RANKED:
        _select_and_rank(plan, out, x, order)
    else:
        whole = plan.temporary(x.shape, INT64)
        sort(plan, whole, x, order, positions=True)
        copy(plan, out, whole.narrow(-1, 0, k))


def _select_few(plan: Plan, out: Tensor, x: Tensor, order: str) -> None:
    lines = lines_of(out, x)
    plan.launch(
        "order",
        f"SelectFew<{c_type(x.dtype)}, Order::{order}, {lines.c_type}>",
        blocks_for(lines.size * WARP),
        data=(out, x),
        count=lines.size,
        length=x.shape[-1],
        k=out.shape[-1],
        step=(out.strides[-1], x.strides[-1]),
        lines=lines,
    )


def _select_and_rank(plan: Plan, out: Tensor, x: Tensor, order: str) -> None:
    """Long lines are cut into segments, and the best of each are selected from again."""
    *stack, k = out.shape
    positions, segments = None, 0
    while segments != 1:
        lines, length = lines_of(x, ordered=False), x.shape[-1]
        room = 2 * plan.gpu.resident_blocks // lines.size
        useful = min(room, length // max(_SHORTEST_SEGMENT, 8 * k))
        segments = max(useful, ceil_div(length, _LONGEST_SEGMENT))
        keys = plan.temporary((*stack, segments * k), unsigned(x.dtype))
        found = plan.temporary(keys.shape, INT64)
        plan.launch(
            "order",
            f"Select<{c_type(x.dtype)}, Order::{order}, {lines.c_type}>",
            lines.size * segments,
            data=(x, positions, keys, found),
            tasks=lines.size * segments,
            segments=segments,
            length=length,
            step=x.strides[-1],
            k=k,
            lines=lines,
        )
        x, positions, order = keys, found, "ascending"
    lines = lines_of(out, ordered=False)
    plan.launch(
        "order",
        f"Rank<{c_type(x.dtype)}, {lines.c_type}>",
        blocks_for(out.size),
        data=(out, x, positions),
        count=out.size,
        k=k,
        step=out.strides[-1],
        lines=lines,
    )


def search(plan: Plan, out: Tensor, ordered: Tensor, values: Tensor, right: bool) -> None:
    plan.launch(
        "order",
        f"Search<{c_type(ordered.dtype)}>",
        blocks_for(out.size),
        data=(out, ordered, values),
        count=out.size,
        length=ordered.shape[0],
        step=ordered.strides[0],
        right=right,
    )
