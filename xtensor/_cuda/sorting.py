"""Plans for stable sorts along the last axis. An `order` is an Order of _ops/order.h."""

import numpy as np

from xtensor._cuda.plan import THREADS, Plan
from xtensor._cuda.tensor import INT64, Tensor, c_type, ceil_div, lines_of

_LONGEST_SHORT = 2048  # as kItems in sort.cuh
_DIGITS = 256
_BLOCKS_PER_SM = 3
_COUNTED_AT_ONCE = 8 * THREADS
# From this length on, positions travel in 64 bits.
WIDE_POSITIONS = 2**32


def sort(plan: Plan, out: Tensor, x: Tensor, order: str, positions: bool) -> None:
    """Fill `out` with the items in order, or with their `positions`."""
    types = f"{c_type(x.dtype)}, Order::{order}"
    if x.shape[-1] <= _LONGEST_SHORT:
        _sort_short(plan, types, out, x, positions)
    else:
        _radix_sort(plan, types, out, x, positions)


def _sort_short(plan: Plan, types: str, out: Tensor, x: Tensor, positions: bool) -> None:
    lines, bits = lines_of(out, x), (x.shape[-1] - 1).bit_length()
    plan.launch(
        "sort",
        f"SortShort<{types}, {int(positions)}, {lines.c_type}>",
        ceil_div(lines.size, _LONGEST_SHORT >> bits),
        data=(out, x),
        count=lines.size,
        length=x.shape[-1],
        bits=bits,
        step=(out.strides[-1], x.strides[-1]),
        lines=lines,
    )


def _radix_sort(plan: Plan, types: str, out: Tensor, x: Tensor, positions: bool) -> None:
    length, passes = x.shape[-1], x.dtype.itemsize
    count = x.size // length
    # A thread's items, and the tiles that it looks back at once. Smaller tiles spread a small array
    # over more of the card.
    run, back = (16, 4) if x.size >= 8 * THREADS * plan.gpu.resident_blocks else (4, 8)
    dense = all(y.strides[-1] == y.dtype.itemsize for y in (x, out))
    tiles = ceil_div(length, run * THREADS)
    counts = plan.zeros((count * (passes + tiles), _DIGITS), INT64)
    notes = counts.at(count * passes)

    # Counts are added up from 32 bits.
    busy = min(plan.gpu.resident_blocks // count, ceil_div(length, _COUNTED_AT_ONCE))
    segments, lines = max(busy, ceil_div(length, 2**31)), lines_of(x, ordered=False)
    plan.launch(
        "sort",
        f"CountDigits<{types}, {lines.c_type}>",
        count * segments,
        counts=counts,
        items=x,
        segments=segments,
        length=length,
        step=x.strides[-1],
        lines=lines,
    )

    # Where each pass writes. They alternate, so that the last one ends in `out`.
    position = np.dtype(np.uint32 if length < WIDE_POSITIONS else np.uint64)
    spares = range(min(passes - 1, 2 if positions else 1))
    items = [plan.temporary(x.shape, x.dtype) for _ in spares]
    places = [plan.temporary(x.shape, position) for _ in spares if positions]
    source: tuple[Tensor | None, Tensor | None] = x, None
    for byte in range(passes):
        left = passes - 1 - byte
        target: tuple[Tensor | None, Tensor | None]
        if positions:
            target = (items[byte % 2], places[byte % 2]) if left else (None, out)
        else:
            target = items[0] if left % 2 else out, None
        given = [tensor or x for tensor in (*target, *source)]
        lines = lines_of(*given, ordered=False)
        carried = c_type(position) if positions else "bool"
        plan.launch(
            "sort",
            f"SortByDigit<{types}, {carried}, {run}, {back}, {int(dense)}, {lines.c_type}>",
            count * tiles,
            _BLOCKS_PER_SM,
            data=(*target, *source),
            counts=counts,
            notes=notes,
            counter=plan.workspace()[0],
            byte=byte,
            tiles=tiles,
            length=length,
            step=[tensor.strides[-1] for tensor in given],
            lines=lines,
        )
        source = target
