"""Which arrays have kernels, how one is run, and the way round them for higher derivatives."""

from collections.abc import Callable, Sequence
from typing import Any

import xtensor as xt
from xtensor import _native
from xtensor._native import Array
from xtensor.autograd import vjp

CPU = xt.Device("cpu")


def on_cpu(x: Array) -> bool:
    """Whether every kernel takes `x`."""
    return x.device is CPU and x.size > 0


def on_any_device(x: Array) -> bool:
    """Whether the kernels of softmax and the norms take `x`."""
    return x.size > 0 and (x.device is CPU or hasattr(x.device._runtime, "fused"))


def like(x: Array, shape: int | tuple[int, ...] | None = None) -> Array:
    return _native.empty(x.shape if shape is None else shape, x.dtype, x.device)


def run(
    name: str,
    written: Sequence[Any],
    read: Sequence[Array | None],
    integers: Sequence[int] = (),
    reals: Sequence[float] = (),
) -> Array:
    """Fill the contiguous arrays `written`, and return the first. No hook sees this."""
    first: Array = written[0]
    if first.device is CPU:
        _native.fused(name, written, read, integers, reals, False)
    else:
        runtime: Any = first.device._runtime
        runtime.fused(name, written, read, integers, reals)
    return first


def pull_back(
    composite: Callable[..., Array], g: Array, wanted: Sequence[object], *operands: Array | None
) -> list[Array | None]:
    """The gradients of `composite(*operands)`, in a form that can be differentiated again."""

    def of_wanted(*chosen: Array) -> Array:
        rest = iter(chosen)
        return composite(*[next(rest) if w else x for x, w in zip(operands, wanted, strict=True)])

    found = iter(vjp(of_wanted, *[x for x, w in zip(operands, wanted, strict=True) if w])[1](g))
    return [next(found) if w else None for w in wanted]
