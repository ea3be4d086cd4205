"""The optimisers' steps. A call lists the arrays of many parameters, one after the other.

Those of a half parameter start with its float32 master, and end with the parameter itself.
"""

from functools import partial

from xtensor._cuda.fused.call import Call, dense, pack_count
from xtensor._cuda.plan import Member, Plan, blocks_for
from xtensor._cuda.tensor import c_type, ceil_div, working_type

_PARAMETERS = 64  # of a launch, whose arguments may take 4 KiB
_PAST_ALL_BLOCKS = 2**32


def _step(rule: str, plan: Plan, call: Call) -> None:
    gradients = call.operands()
    dtype, each = gradients[0].dtype, len(call.written) // len(gradients)
    working = working_type(dtype)
    halved = working != dtype
    most = _PARAMETERS - halved  # one more address for each leaves room for one fewer
    for first in range(0, len(gradients), most):
        chosen = gradients[first : first + most]
        written = call.written[first * each : (first + len(chosen)) * each]
        count = pack_count(*chosen, *written)
        starts, blocks = [], 0
        parameters: list[Member] = []
        for k, g in enumerate(chosen):
            own = written[k * each : (k + 1) * each]
            wide = [dense(x, working, g.size) for x in own[: each - halved]]
            rounded = [dense(x, dtype, g.size) for x in own[each - halved :]]
            parameters.append((wide, dense(g, dtype, g.size), g.size, rounded))
            starts.append(blocks)
            blocks += blocks_for(ceil_div(g.size, count))
        # Larger arguments make a slower launch, and each size is one more kernel to compile.
        room = 16 if len(chosen) <= 16 else most
        spare = room - len(chosen)
        plan.launch(
            "fused/steps",
            f"Steps<{rule}, {c_type(dtype)}, {count}, {room}>",
            blocks,
            rule=(call.reals, call.integers),
            first_block=starts + [_PAST_ALL_BLOCKS] * (spare + room % 2),
            parameters=parameters + [0] * ((each + 2) * spare),
        )


KERNELS = {f"{rule.lower()}_step": partial(_step, rule) for rule in ("Sgd", "Adam", "Rmsprop")}
