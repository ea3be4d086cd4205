"""Plans for reductions."""

import math
from collections.abc import Mapping, Sequence

from xtensor._cuda import driver
from xtensor._cuda.gpu import MOST_TOTALS
from xtensor._cuda.operands import WIDEST_ACCESS, Operand
from xtensor._cuda.plan import THREADS, WARP, Member, Plan
from xtensor._cuda.tensor import (
    INT64,
    SMALL,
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
) -> None:
    """`method` is that of the reduction's row, as `_ops/reductions.h` describes it."""
    fold, result = fold_of(op, working), c_type(out.dtype)
    members: dict[str, Member] = {"out": out}
    operands = [Operand(x, working)]
    if method == "fold":
        job = f"Fold<{fold}, {result}>"
    elif method == "locate":
        in_order = len(Walk(x.shape, (x.strides, _numbers(x.shape, axes)), axes).axes) == 1
        job = f"Locate<{fold}, {int(in_order)}>"
    else:
        job = f"Moment<{c_type(working)}, {fold}, {result}>"
        members["count"] = math.prod(x.shape[axis] for axis in axes)
        members["divisor"] = Word(divisor_word, 0)
        if method == "central_moment":  # the first item of each set is the pivot
            operands.append(Operand(x._replace(shape=out.shape), working))
    run_job(plan, "reduce", job, members, out, operands, axes)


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
    x = operands[0].tensor
    strides = [operand.tensor.broadcast_to(x.shape).strides for operand in operands]
    others = [axis for axis in range(len(x.shape)) if axis not in axes]
    kept = Walk(x.shape, (*strides, out.strides), others, order_by=0)
    # Positions keep axes from merging, so only a job that needs them gets them.
    numbers = _numbers(x.shape, axes) if job.startswith("Locate") else (0,) * len(x.shape)
    folded = Walk(x.shape, (*strides, numbers), axes, order_by=0)
    kept.small = folded.small = x.size < SMALL

    # Neighbouring threads take neighbours in memory: results if those lie closer, else one's items.
    inner_kept, inner_folded = (abs(walk.axes[0].strides[0]) for walk in (kept, folded))
    across = kept.size > 1 and (folded.size == 1 or 0 < inner_kept < inner_folded)
    near, far = (kept, folded) if across else (folded, kept)
    run, steps = near.axes[0]
    offsets = [[axis.strides[k] for axis in far.axes] for k in range(len(operands))]
    count = WIDEST_ACCESS // max(operand.tensor.dtype.itemsize for operand in operands)
    count = min(count, _MOST_ACROSS) if across else count
    whole = run % count == 0 or (not across and len(near.axes) == 1 and run > count)
    if (
        near.small
        or not whole
        or not near.is_packed(0, x.dtype.itemsize, count, x.offset, *offsets[0])
    ):
        count = 1
    stills = [
        k > 0 and not any(axis.strides[k] for axis in folded.axes) for k in range(len(operands))
    ]
    types = [
        operand.c_type(k, near, count, *offsets[k], still=stills[k])
        for k, operand in enumerate(operands)
    ]
    near.group(0, count, run // count)

    # A team grows until the card is full, but leaves its block a cache line's worth of results.
    results, packs, resident = kept.size, folded.size, plan.gpu.resident_blocks
    beside = min(WARP, _LINE_BYTES // (count * x.dtype.itemsize), next_power_of_two(results))
    least, most = (1, THREADS // beside) if across else (WARP, THREADS)
    wanted = max(least, next_power_of_two(resident * THREADS // results))
    team = min(most, wanted, next_power_of_two(packs // _BATCH))
    groups = ceil_div(results, THREADS // team)
    room = MOST_TOTALS // (results * count if across else results)
    parts = max(1, min(resident // groups, packs // (_BATCH * team), room)) if team == most else 1
    counters, totals = plan.workspace() if parts > 1 else (None, None)
    blocks_per_sm = 4
    plan.launch(
        header,
        f"Reduce<{job}, {count}, {int(across)}, {', '.join([kept.c_type, folded.c_type, *types])}>",
        groups * parts,
        blocks_per_sm,
        job=members,
        operands=[operand.source(step) for operand, step in zip(operands, steps, strict=False)],
        counters=counters,
        totals=totals,
        results=results,
        parts=parts,
        team=team,
        spacing=THREADS // team if across else 1,
        packs=packs,
        tail=run % count,
        next=steps[-1],
        kept=kept,
        folded=folded,
    )
