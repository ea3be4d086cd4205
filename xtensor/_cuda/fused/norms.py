"""The norms. `cut` is a Cut of `nn/_fused/norms.py`."""

import math
from collections.abc import Callable

from xtensor._cuda.fused.checks import dense, pack_count
from xtensor._cuda.fused.sets import Sets, run_sets
from xtensor._cuda.operands import Operand
from xtensor._cuda.plan import Member, Plan
from xtensor._cuda.reductions import run_job
from xtensor._cuda.tensor import Record, Tensor, Walk, Word, c_type, working_type


class _Norm:
    """What both passes read, and how they find each item's channel."""

    def __init__(
        self, cut: Record, x: Tensor, standardisers: Tensor, weight: Tensor | None
    ) -> None:
        runs, sets, length = cut["runs"], cut["sets"], cut["length"]
        self.channels, self.plane, self.fixed = cut["channels"], cut["plane"], cut["fixed"]
        self.sets = Sets(runs, sets, length, length)
        self.x = dense(x, x.dtype, runs * sets * length)
        self.weight = self.parameter(weight)
        self.sets_are_channels = (sets, length) == (self.channels, self.plane)
        self.kind = "set" if self.sets_are_channels else "item" if self.plane == 1 else "run"
        rows = x.size // (self.channels * self.plane)
        places = Walk((rows, self.channels, self.plane), [(0, 1, 0)])
        places.small = False
        self.types = f"{c_type(x.dtype)}, Channel::of_{self.kind}, {places.c_type}"
        self.members: dict[str, Member] = {
            "x": x,
            "standardisers": dense(standardisers, working_type(x.dtype), 4 * sets),
            "weight": weight,
            "size": runs * length,
            "centred": cut["centred"],
            "fixed": self.fixed,
            "channels": places,
        }

    def parameter(self, given: Tensor | None) -> Tensor | None:
        return dense(given, self.x.dtype, self.channels)

    def moment(self, given: Tensor | None) -> Tensor | None:
        return dense(given, working_type(self.x.dtype), self.sets.number)

    def run(self, plan: Plan, job: str, members: dict[str, Member], *arrays: Tensor | None) -> None:
        """No pack may straddle two sets, or two channels unless each item has its own."""
        piece = self.sets.length if self.kind == "item" else self.plane
        count = math.gcd(piece, pack_count(self.x, self.weight, *arrays))
        run_sets(plan, "norms", job, {**members, "in": self.members}, self.sets, count)


def _normalise(
    plan: Plan,
    y: Tensor,
    standardisers: Tensor,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor | None,
    variance: Tensor | None,
    running_mean: Tensor | None,
    running_variance: Tensor | None,
    cut: Record,
    eps: Word,
    momentum: Word,
) -> None:
    norm = _Norm(cut, x, standardisers, weight)
    members: dict[str, Member] = {
        "y": dense(y, x.dtype, x.size),
        "running_variance": norm.moment(running_variance),
        "running_mean": norm.moment(running_mean),
        "bias": norm.parameter(bias),
        "variance": norm.moment(variance),
        "mean": norm.moment(mean),
        "eps": eps,
        "momentum": momentum,
        "pitch": norm.sets.pitch,
    }
    norm.run(plan, f"Normalise<{norm.types}, {int(not norm.fixed)}>", members, y, bias)


def _normalise_backward(
    plan: Plan,
    dx: Tensor,
    sums: Tensor,
    g: Tensor,
    x: Tensor,
    standardisers: Tensor,
    weight: Tensor | None,
    cut: Record,
    eps: Word,
) -> None:
    norm = _Norm(cut, x, standardisers, weight)
    sums = dense(sums, x.dtype, 2 * norm.channels).reshape(2, norm.channels)
    parameters: dict[str, Member] = {"by_weight": sums.at(0), "by_bias": sums.at(1)}
    members = {"dx": dense(dx, x.dtype, x.size), **parameters, "g": dense(g, x.dtype, x.size)}
    norm.run(plan, f"NormaliseBackward<{norm.types}>", members, dx, g)
    if norm.sets_are_channels:
        return
    within = norm.sets.length // norm.plane  # channels of one set
    groups = norm.channels // within
    shape = norm.sets.number // groups, groups, within, norm.plane
    inputs = [g.reshape(*shape), x.reshape(*shape)]
    by_member = standardisers.reshape(1, *shape[:2], 1, 4).swap(0, -1)
    inputs += [by_member.at(k) for k in range(4)]
    run_job(
        plan,
        "fused/norms",
        f"AffineBackward<{c_type(x.dtype)}>",
        parameters,
        sums.at(0).reshape(1, groups, within, 1),
        [Operand(given, working_type(x.dtype)) for given in inputs],
        (0, 3),
    )


KERNELS: dict[str, Callable[..., None]] = {
    "normalise": _normalise,
    "normalise_backward": _normalise_backward,
}
