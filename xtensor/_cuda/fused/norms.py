"""The norms. Their integers are a Cut of `nn/_fused/norms.py`."""

import math

from xtensor._cuda.fused.call import Call, dense, pack_count
from xtensor._cuda.fused.sets import Sets, run_sets
from xtensor._cuda.operands import Operand
from xtensor._cuda.plan import Member, Plan
from xtensor._cuda.reductions import run_job
from xtensor._cuda.tensor import Tensor, Walk, c_type, working_type


class _Norm:
    """What both passes read, and how they find each item's channel."""

    def __init__(self, call: Call, x: Tensor, standardisers: Tensor, weight: Tensor | None) -> None:
        runs, sets, length, self.channels, self.plane, centred, self.fixed = call.integers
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
            "centred": centred,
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


def _normalise(plan: Plan, call: Call) -> None:
    """y, standardisers, variance, mean, their running forms <- x, variance, mean, weight, bias

    The moments are read if they are fixed, and else may be written.
    """
    (y, standardisers, *_), x = call.results(), call.operands()[0]
    norm = _Norm(call, x, standardisers, call.read[3])
    members: dict[str, Member] = {
        "y": dense(y, x.dtype, x.size),
        "running_variance": dense(call.written[4], working_type(x.dtype), norm.channels),
        "running_mean": dense(call.written[5], working_type(x.dtype), norm.channels),
        "bias": norm.parameter(call.read[4]),
        "variance": norm.moment(call.read[1]),
        "mean": norm.moment(call.read[2]),
        "found_variance": norm.moment(call.written[2]),
        "found_mean": norm.moment(call.written[3]),
        "eps": call.reals[0],
        "momentum": call.reals[1],
        "pitch": norm.sets.pitch,
    }
    norm.run(plan, f"Normalise<{norm.types}, {int(not norm.fixed)}>", members, y, call.read[4])


def _normalise_backward(plan: Plan, call: Call) -> None:
    """dx, (dweight, dbias) <- x, standardisers, weight, g"""
    (dx, sums), (x, standardisers, *_, g) = call.results(), call.operands()
    norm = _Norm(call, x, standardisers, call.read[2])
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


KERNELS = {"normalise": _normalise, "normalise_backward": _normalise_backward}
