"""The maximum or the average of each window, over the last two axes."""

from collections.abc import Callable

import numpy as np

from xtensor._cuda.fused.checks import dense
from xtensor._cuda.fused.sweeps import Sweep
from xtensor._cuda.plan import Member, Plan, blocks_for
from xtensor._cuda.tensor import Record, Tensor, Walk, c_type, ceil_div

_SOURCE = np.dtype(np.int32)
_STRIP = 4  # pixels of a thread, going back


def _walk(out: Tensor, x: Tensor) -> Walk:
    """From each item of `out` to its image in `x`, its row and its column."""
    rows, columns = out.shape[-2:]
    images, pixels = out.size // (rows * columns), x.shape[-2] * x.shape[-1]
    dense(x, out.dtype, images * pixels)
    walk = Walk((images, rows, columns), [(pixels, 0, 0), (0, 1, 0), (0, 0, 1)])
    walk.small = True  # which gives every shape one kernel
    return walk


def _maximum(
    plan: Plan, kernel: str, walk: Walk, down: Sweep, across: Sweep, **arrays: Tensor
) -> None:
    """`kernel` lacks its last template arguments."""
    plan.launch(
        "fused/images",
        f"{kernel}, {down.c_type}, {across.c_type}, {walk.c_type}>",
        blocks_for(walk.size),
        **arrays,
        count=walk.size,
        down=down.words,
        across=across.words,
        walk=walk,
    )


def _max_pool(
    plan: Plan, y: Tensor, sources: Tensor, x: Tensor, down: Record, across: Record
) -> None:
    kernel, sources = f"MaxPool<{c_type(x.dtype)}", dense(sources, _SOURCE, y.size)
    _maximum(plan, kernel, _walk(y, x), Sweep(**down), Sweep(**across), y=y, sources=sources, x=x)


def _max_pool_backward(
    plan: Plan, dx: Tensor, g: Tensor, sources: Tensor, down: Record, across: Record
) -> None:
    (rows, columns), places = dx.shape[-2:], g.shape[-2] * g.shape[-1]
    images, strip = dx.size // (rows * columns), _STRIP if rows >= _STRIP else 1
    walk = Walk(
        (images, ceil_div(rows, strip), columns),
        [(places, 0, 0), (rows * columns, strip * columns, 1), (0, strip, 0), (0, 0, 1)],
    )
    walk.small = True
    g, sources = dense(g, dx.dtype, images * places), dense(sources, _SOURCE, g.size)
    kernel = f"MaxPoolBackward<{c_type(g.dtype)}, {strip}"
    _maximum(plan, kernel, walk, Sweep(**down), Sweep(**across), dx=dx, g=g, sources=sources)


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
