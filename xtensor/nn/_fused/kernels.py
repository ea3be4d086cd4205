"""Which arrays have kernels, how one is run, and the way round them for higher derivatives."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, cast

import xtensor as xt
from xtensor import _native
from xtensor._native import Array
from xtensor.autograd import vjp
from xtensor.nn._fused.composite import Function, widened

CPU = xt.Device("cpu")


def has_kernels(x: Array) -> bool:
    """Whether the kernels take `x`."""
    return x.size > 0 and (x.device is CPU or bool(x.device._runtime.kernels))


def widened_on_cpu(function: Function) -> Function:
    """A GPU's kernels read and write half types, and the CPU's do not."""
    wide = widened(function)

    @wraps(function)
    def call(*args: Any) -> Any:
        return (function if args[0].itemsize > 2 or args[0].device is not CPU else wide)(*args)

    return cast(Function, call)


def working_like(x: Array, shape: int | tuple[int, ...]) -> Array:
    """Room for what a kernel keeps in the precision that it computes `x` in."""
    return _native.empty(shape, x.dtype if x.itemsize > 2 else xt.float32, x.device)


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
    _native.fused(name, written, read, integers, reals, False)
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
