"""Sorts and partitions whose result is only partly specified, along the last axis.

NumPy always arranges the rest in the same way, and programs print it. So on the CPU the arrangement
is NumPy's own. On any other device it is that of a stable sort, which is as valid.
"""

from typing import Any

from xtensor import _native
from xtensor._core.primitive import primitive
from xtensor._namespace.common.library_calls import call_library
from xtensor._namespace.common.limits import retry_if_out_of_memory
from xtensor._namespace.standard.sorting_functions import argsort, sort
from xtensor._native import COMPUTABLE, Array, reductions

# How many elements are searched for ties, to tell whether a stable sort is worth trying.
_SAMPLE = 4096
_SHORT, _LONG = 512, 2**16


def is_arranged_by_numpy(x: Array) -> bool:
    return x.device.type == "cpu" and x.size > 0 and x.dtype.kind != "V"


def _in_library(name: str, x: Array, *options: Any) -> Array:
    runtime = x.device._runtime
    function = runtime.function(name)
    result = call_library(runtime, retry_if_out_of_memory, function, runtime.view(x), *options)
    return runtime.adopt(result)


def _order_without_ties(x: Array) -> Array | None:
    """The positions that sort each line, unless equal elements or NaN leave a choice."""
    order = _native.argsort(x, axis=-1)
    ordered = _native.take_along_axis(x, order, axis=-1, trusted=True)
    return order if reductions.all(ordered[..., :-1] < ordered[..., 1:]) else None


@primitive("unstable_argsort", "search", COMPUTABLE)
def unstable_argsort(x: Array, *, kind: str) -> Array:
    """The positions that sort each line, with ties as NumPy's sort of this `kind` leaves them."""
    if not is_arranged_by_numpy(x):
        return argsort(x)
    # The stable sort is several times quicker than NumPy's on one long line, and on a short one it
    # is done before NumPy has been called.
    is_promising = x.dtype.kind != "c" and (
        x.size <= _SHORT
        or (
            x.ndim == 1
            and x.size >= _LONG
            and _order_without_ties(x[:: -(-x.size // _SAMPLE)]) is not None
        )
    )
    order = _order_without_ties(x) if is_promising else None
    return _in_library("argsort", x, kind) if order is None else order


@primitive("argpartition", "search", COMPUTABLE)
def argpartition(x: Array, *, kth: tuple[int, ...]) -> Array:
    """The positions of a partition, though not of the one that `partition` gives."""
    return _in_library("argpartition", x, kth) if is_arranged_by_numpy(x) else argsort(x)


@primitive("partition", "move", COMPUTABLE)
def partition(x: Array, *, kth: tuple[int, ...]) -> Array:
    """A copy with sorted elements at `kth`, no larger one before each and no smaller one after."""
    return _in_library("partition", x, kth) if is_arranged_by_numpy(x) else sort(x)
