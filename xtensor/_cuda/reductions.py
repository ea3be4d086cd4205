"""Plans for reductions."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from xtensor._cuda import driver
from xtensor._cuda.gpu import MOST_TOTALS
from xtensor._cuda.operands import Function, Operand
from xtensor._cuda.plan import THREADS, WARP, Member, Plan
from xtensor._cuda.tensor import (
    INT64,
    SMALL,
    WIDEST_ACCESS,
    Axis,
    Dims,
    DType,
    Tensor,
    Walk,
    Word,
    c_type,
    ceil_div,
    dense_strides,
    next_power_of_two,
)

_BATCH = 4  # packs that a thread reads at once
_MOST_ACROSS = 4  # results of one thread
_LINE_BYTES = 128


def fold_of(op: str, working: DType) -> str:
    """The fold in a row of the table of reductions, in the form that stays in range."""
    return f"Safe<folds::{op}_::Fold<{c_type(working)}>>"


def reduce(
    plan: Plan,
    op: str,
    method: str,
    working: DType,
    out: Tensor,
    x: Tensor,
    axes: Dims,
    divisor_word: int,
    feed: Function | None = None,
) -> None:
    """`method` is that of the reduction's row, as `_ops/reductions.h` describes it.

    With a `feed`, which computes its items, `x` has no memory. The result has the same bits.
    """
    fold, result = fold_of(op, working), c_type(out.dtype)
    members: dict[str, Member] = {"out": out}
    is_centred = method == "central_moment"
    operands = list(feed.operands if feed else [Operand(x, working)])
    if method == "fold":
        job = f"Fold<{fold}, {result}>"
    elif method == "locate":
        in_order = len(Walk(x.shape, (x.strides, _numbers(x.shape, axes)), axes).axes) == 1
        job = f"Locate<{fold}, {int(in_order)}>"
    else:
        job = f"Moment<{c_type(working)}, {fold}, {result}>"
        members["count"] = math.prod(x.shape[axis] for axis in axes)
        members["divisor"] = Word(divisor_word, 0)
    if is_centred:  # the first item of each set is the pivot
        firsts = [y.tensor.broadcast_to(x.shape)._replace(shape=out.shape) for y in operands]
        operands += [Operand(first, y.working) for first, y in zip(firsts, operands, strict=True)]
    if feed is None:
        run_job(plan, "reduce", job, members, out, operands, axes)
        return
    job = f"Fed<{feed.name}, {c_type(working)}, {job}>"
    if is_centred:
        job = f"Pivoted<{', '.join([job, *(c_type(y.working) for y in feed.operands)])}>"
    space = _Space(x, out, axes, method == "locate")
    cut = _cut(plan, space, [Operand(x, working)])
    members = {**feed.members, "job": members}
    _launch(plan, "group", job, members, space, operands, cut, feed.most_items)


def count(plan: Plan, mask: Tensor) -> None:
    """The plan's result is how many items are set."""
    rank, index = len(mask.shape), plan.gpu.index
    total = Tensor(*plan.mailbox(), INT64, (1,) * rank, (0,) * rank)
    reduce(plan, "sum", "fold", INT64, total, mask, tuple(range(rank)), divisor_word=0)
    plan.call(lambda: driver.collect_mail(index, 1)[0])


def _numbers(shape: Dims, axes: Dims) -> Dims:
    """The strides of row-major positions over these axes."""
    return dense_strides(tuple(n if i in axes else 1 for i, n in enumerate(shape)), 1)


def run_job(
    plan: Plan,
    header: str,
    job: str,
    members: Mapping[str, Member],
    out: Tensor,
    operands: Sequence[Operand],
    axes: Dims,
) -> None:
    """Reduce operands that broadcast to the first. The job's results lie as `out` does."""
    space = _Space(operands[0].tensor, out, axes, job.startswith("Locate"))
    batch = _BATCH if len(operands) <= 4 else 2  # as the registers allow
    cut = _cut(plan, space, operands)
    _launch(plan, header, job, members, space, operands, cut, batch * cut.pack, blocks_per_sm=4)


class _Space(NamedTuple):
    """What is reduced. Items are visited in the order in which those of `x` lie."""

    x: Tensor
    out: Tensor
    axes: Dims
    is_numbered: bool  # positions keep axes from merging, so only a job that needs them gets them

    def walks(self, operands: Sequence[Operand]) -> tuple[Walk, Walk]:
        """Over the axes that are kept, and over those that are folded."""
        x, axes = self.x, self.axes
        strides = [operand.tensor.broadcast_to(x.shape).strides for operand in operands]
        others = [axis for axis in range(len(x.shape)) if axis not in axes]
        numbers = _numbers(x.shape, axes) if self.is_numbered else (0,) * len(x.shape)
        kept = Walk(x.shape, (x.strides, *strides, self.out.strides), others, order_by=0)
        folded = Walk(x.shape, (x.strides, *strides, numbers), axes, order_by=0)
        for walk in kept, folded:
            walk.axes = [Axis(extent, steps[1:]) for extent, steps in walk.axes]
            walk.small = x.size < SMALL
        return kept, folded


class _Cut(NamedTuple):
    """How the items are shared among threads and blocks, which settles the order of the sums."""

    across: bool
    pack: int  # items that a thread takes together
    team: int
    parts: int


def _cut(plan: Plan, space: _Space, operands: Sequence[Operand]) -> _Cut:
    """It does not depend on addresses, so it holds as well for an input that is never stored."""
    kept, folded = space.walks(operands)
    itemsize = space.x.dtype.itemsize
    # Neighbouring threads take neighbours in memory: results if those lie closer, else one's items.
    inner_kept, inner_folded = (abs(walk.axes[0].strides[0]) for walk in (kept, folded))
    across = kept.size > 1 and (folded.size == 1 or 0 < inner_kept < inner_folded)
    near, far = (kept, folded) if across else (folded, kept)
    run = near.axes[0].extent
    count = WIDEST_ACCESS // max(operand.tensor.dtype.itemsize for operand in operands)
    count = min(count, _MOST_ACROSS) if across else count
    whole = run % count == 0 or (not across and len(near.axes) == 1 and run > count)
    offsets = [axis.strides[0] for axis in far.axes]
    if near.small or not whole or not near.is_packed(0, itemsize, count, *offsets):
        count = 1
    near.group(0, count, run // count)

    # A team grows until the card is full, but leaves its block a cache line's worth of results.
    results, packs, resident = kept.size, folded.size, plan.gpu.resident_blocks
    beside = min(WARP, _LINE_BYTES // (count * itemsize), next_power_of_two(results))
    least, most = (1, THREADS // beside) if across else (WARP, THREADS)
    wanted = max(least, next_power_of_two(resident * THREADS // results))
    team = min(most, wanted, next_power_of_two(packs // _BATCH))
    groups = ceil_div(results, THREADS // team)
    room = MOST_TOTALS // (results * count if across else results)
    parts = max(1, min(resident // groups, packs // (_BATCH * team), room)) if team == most else 1
    return _Cut(across, count, team, parts)


def _launch(
    plan: Plan,
    header: str,
    job: str,
    members: Mapping[str, Member],
    space: _Space,
    operands: Sequence[Operand],
    cut: _Cut,
    most_items: int,
    blocks_per_sm: int = 0,
) -> None:
    across, count, team, parts = cut
    kept, folded = space.walks(operands)
    near, far = (kept, folded) if across else (folded, kept)
    run, steps = near.axes[0]
    # Operands may have shorter rows than the cut was made for, or too many bytes for the registers.
    width = 1 if count > most_items or (run % count and len(near.axes) > 1) else count
    count = width if across else count  # there it has no bearing on the order of the sums
    is_ragged = width < count
    batch = min(_BATCH, most_items // width, count if is_ragged else _BATCH)
    packs, tail = (folded.size, 0) if across else divmod(folded.size, count)
    types = [
        operand.c_type(
            k,
            near,
            width,
            *(axis.strides[k] for axis in far.axes),
            still=k > 0 and not any(axis.strides[k] for axis in folded.axes),
        )
        for k, operand in enumerate(operands)
    ]
    near.group(0, width, run // width)
    counters, totals = plan.workspace() if parts > 1 else (None, None)
    plan.launch(
        header,
        f"Reduce<{job}, {count}, {int(across)}, {batch}, {int(is_ragged)}, "
        f"{', '.join([kept.c_type, folded.c_type, *types])}>",
        ceil_div(kept.size, THREADS // team) * parts,
        blocks_per_sm,
        job=members,
        operands=[operand.source(step) for operand, step in zip(operands, steps, strict=False)],
        counters=counters,
        totals=totals,
        results=kept.size,
        parts=parts,
        team=team,
        spacing=THREADS // team if across else 1,
        packs=packs,
        tail=tail,
        next=steps[-1],
        kept=kept,
        folded=folded,
    )
