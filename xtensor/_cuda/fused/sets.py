"""Plans for the kernel that folds each set of items to a total, and then maps the set by it."""

from collections.abc import Mapping
from typing import NamedTuple

from xtensor._cuda.gpu import MOST_TOTALS
from xtensor._cuda.plan import THREADS, Member, Plan
from xtensor._cuda.tensor import Walk, ceil_div, next_power_of_two

_PACKS_OF_A_THREAD = 4
_PACKS_OF_A_PART = 8 * THREADS


class Sets(NamedTuple):
    """Dense arrays of (runs, number, pitch), of whose last axis the first `length` are used."""

    runs: int
    number: int
    length: int
    pitch: int


def run_sets(
    plan: Plan, header: str, job: str, members: Mapping[str, Member], sets: Sets, count: int
) -> None:
    """A thread takes `count` neighbours at once. That must divide the length of several runs."""
    ragged = bool(sets.length % count or sets.pitch % count)
    size = sets.runs * sets.length
    pieces = Walk((sets.runs, ceil_div(sets.length, count)), [(sets.number * sets.pitch, count)])
    pieces.small = False
    resident, packs = plan.gpu.resident_blocks, size // count
    team = min(THREADS, next_power_of_two(packs // _PACKS_OF_A_THREAD))
    parts = min(packs // _PACKS_OF_A_PART, MOST_TOTALS // sets.number)
    # One block keeps up with a few parts, and spares the waiting.
    parts = parts if sets.number < resident and parts > 4 else 1
    lag = min(parts + resident // 2, sets.number * parts)
    counters, totals = plan.workspace() if parts > 1 else (None, None)
    blocks_per_sm = 4
    plan.launch(
        f"fused/{header}",
        f"Sets<{job}, {count}, {int(ragged)}, {int(parts > 1)}, {pieces.c_type}>",
        2 * (sets.number * parts + lag) if parts > 1 else ceil_div(sets.number, THREADS // team),
        blocks_per_sm,
        job=members,
        counters=counters,
        totals=totals,
        sets=sets.number,
        size=size,
        pitch=sets.pitch,
        team=team,
        parts=parts,
        lag=lag,
        pieces=pieces,
    )
