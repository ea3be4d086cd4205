"""The maximum or the average of each window, over the last two axes."""

from functools import partial

import numpy as np

from xtensor._cuda.fused.call import Call, dense
from xtensor._cuda.fused.sweeps import sweeps
from xtensor._cuda.plan import Member, Plan, blocks_for
from xtensor._cuda.tensor import Tensor, Walk, c_type

_SOURCE = np.dtype(np.int32)


def _walk(out: Tensor, x: Tensor) -> Walk:
    """From each item of `out` to its image in `x`, its row and its column."""
    rows, columns = out.shape[-2:]
    images, pixels = out.size // (rows * columns), x.shape[-2] * x.shape[-1]
    dense(x, out.dtype, images * pixels)
    walk = Walk((images, rows, columns), [(pixels, 0, 0), (0, 1, 0), (0, 0, 1)])
    walk.small = True  # which gives every shape one kernel
    return walk


def _maximum(kernel: str, names: str, plan: Plan, call: Call) -> None:
    """y, sources <- x; or dx <- g, sources"""
    out, x, (down, across) = call.results()[0], call.operands()[0], sweeps(call.integers)
    arrays = dict(zip(names.split(), call.results() + call.operands(), strict=True))
    dense(arrays["sources"], _SOURCE, arrays.get("y", x).size)
    walk = _walk(out, x)
    members: dict[str, Member] = {"count": out.size, "down": down.words, "across": across.words}
    plan.launch(
        "fused/images",
        f"{kernel}<{c_type(x.dtype)}, {down.c_type}, {across.c_type}, {walk.c_type}>",
        blocks_for(out.size),
        **arrays,
        **members,
        walk=walk,
    )


def _average(backward: bool, plan: Plan, call: Call) -> None:
    """y <- x; or dx <- g"""
    (out,), (x,), half = call.results(), call.operands(), len(call.integers) // 2
    walk = _walk(out, x)
    plan.launch(
        "fused/images",
        f"AveragePool<{c_type(x.dtype)}, {int(backward)}, {walk.c_type}>",
        blocks_for(out.size),
        out=out,
        given=x,
        count=out.size,
        down=call.integers[:half],
        across=call.integers[half:],
        walk=walk,
    )


KERNELS = {
    "max_pool2d": partial(_maximum, "MaxPool", "y sources x"),
    "max_pool2d_backward": partial(_maximum, "MaxPoolBackward", "dx g sources"),
    "avg_pool2d": partial(_average, False),
    "avg_pool2d_backward": partial(_average, True),
}
