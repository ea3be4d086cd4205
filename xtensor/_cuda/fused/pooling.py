"""The maximum or the average of each window, over the last two axes."""

from collections.abc import Callable

import numpy as np

from xtensor._cuda.fused.checks import dense
from xtensor._cuda.fused.sweeps import Sweep
from xtensor._cuda.plan import Member, Plan, blocks_for
from xtensor._cuda.tensor import Record, Tensor, Walk, c_type

_SOURCE = np.dtype(np.int32)


def _walk(out: Tensor, x: Tensor) -> Walk:
    """From each item of `out` to its image in `x`, its row and its column."""
    rows, columns = out.shape[-2:]
    images, pixels = out.size // (rows * columns), x.shape[-2] * x.shape[-1]
    dense(x, out.dtype, images * pixels)
    walk = Walk((images, rows, columns), [(pixels, 0, 0), (0, 1, 0), (0, 0, 1)])
    walk.small = True  # which gives every shape one kernel
    return walk


def _maximum(
    kernel: str,
    plan: Plan,
    out: Tensor,
    x: Tensor,
    arrays: dict[str, Member],
    down: Sweep,
    across: Sweep,
) -> None:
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


def _max_pool(
    plan: Plan, y: Tensor, sources: Tensor, x: Tensor, down: Record, across: Record
) -> None:
    arrays: dict[str, Member] = {"y": y, "sources": dense(sources, _SOURCE, y.size), "x": x}
    _maximum("MaxPool", plan, y, x, arrays, Sweep(**down), Sweep(**across))


def _max_pool_backward(
    plan: Plan, dx: Tensor, g: Tensor, sources: Tensor, down: Record, across: Record
) -> None:
    arrays: dict[str, Member] = {"dx": dx, "g": g, "sources": dense(sources, _SOURCE, g.size)}
    _maximum("MaxPoolBackward", plan, dx, g, arrays, Sweep(**down), Sweep(**across))


def _average(
    backward: bool, plan: Plan, out: Tensor, x: Tensor, down: Record, across: Record
) -> None:
    """The records have the members of `Windows` in _ops/windows.h."""
    walk = _walk(out, x)
    plan.launch(
        "fused/images",
        f"AveragePool<{c_type(x.dtype)}, {int(backward)}, {walk.c_type}>",
        blocks_for(out.size),
        out=out,
        given=x,
        count=out.size,
        down=dict[str, Member](down),
        across=dict[str, Member](across),
        walk=walk,
    )


KERNELS: dict[str, Callable[..., None]] = {
    "max_pool2d": _max_pool,
    "max_pool2d_backward": _max_pool_backward,
    "avg_pool2d": lambda plan, y, x, **windows: _average(False, plan, y, x, **windows),
    "avg_pool2d_backward": lambda plan, dx, g, **windows: _average(True, plan, dx, g, **windows),
}
