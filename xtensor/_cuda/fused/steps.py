"""The optimisers' steps. A call has a tuple of arrays under each name, one for each parameter."""

from collections.abc import Callable
from functools import partial
from typing import Any

from xtensor._cuda.fused.checks import dense, pack_count
from xtensor._cuda.plan import Member, Plan, blocks_for
from xtensor._cuda.tensor import Tensor, c_type, ceil_div, working_type

_PARAMETERS = 64  # of a launch, whose arguments may take 4 KiB
_PAST_ALL_BLOCKS = 2**32


def _step(
    rule: str,
    state: str,
    options: str,
    plan: Plan,
    p: tuple[Tensor, ...],
    g: tuple[Tensor, ...],
    master: tuple[Tensor | None, ...],
    **rest: Any,
) -> None:
    """`state` and `options` name the arrays and the members of the kernel's rule, in its order."""
    dtype, working = g[0].dtype, working_type(g[0].dtype)
    halved = working != dtype
    # The rule moves a half parameter's master, which is then rounded to the parameter.
    moved = list(zip(master if halved else p, *[rest[name] for name in state.split()], strict=True))
    words = len(moved[0]) + 2 + halved  # of each parameter
    most = _PARAMETERS - halved  # one more address for each leaves room for one fewer
    for first in range(0, len(g), most):
        chosen = range(first, min(first + most, len(g)))
        count = pack_count(*[x for k in chosen for x in (p[k], g[k], *moved[k])])
        starts, blocks = [], 0
        parameters: list[Member] = []
        for k in chosen:
            size = g[k].size
            wide = [dense(x, working, size) for x in moved[k]]
            rounded = [dense(p[k], dtype, size)] if halved else []
            parameters.append((wide, dense(g[k], dtype, size), size, rounded))
            starts.append(blocks)
            blocks += blocks_for(ceil_div(size, count))
        # Larger arguments make a slower launch, and each size is one more kernel to compile.
        room = 16 if len(chosen) <= 16 else most
        spare = room - len(chosen)
        plan.launch(
            "fused/steps",
            f"Steps<{rule}, {c_type(dtype)}, {count}, {room}>",
            blocks,
            rule={name: rest[name] for name in options.split()},
            first_block=starts + [_PAST_ALL_BLOCKS] * (spare + room % 2),
            parameters=parameters + [0] * (words * spare),
        )


KERNELS: dict[str, Callable[..., None]] = {
    "sgd_step": partial(_step, "Sgd", "buffer", "rate momentum dampening decay nesterov first"),
    "adam_step": partial(
        _step, "Adam", "mean square largest", "rate beta1 beta2 eps decay shrink unbias"
    ),
    "rmsprop_step": partial(
        _step, "Rmsprop", "square buffer mean", "rate alpha eps momentum decay"
    ),
}
