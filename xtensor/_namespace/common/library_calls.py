"""Primitives that a device's array library computes, on views of xtensor's memory."""

from collections.abc import Callable
from contextvars import copy_context
from functools import partial
from typing import Any

from numpy.linalg import LinAlgError

from xtensor._core.device import Runtime
from xtensor._namespace.array.conversion import as_result, convert
from xtensor._namespace.common.dtypes import floating_dtype, widened
from xtensor._namespace.common.limits import with_room
from xtensor._native import Array, Primitive

_LIBRARY_DTYPES = "float32", "float64", "complex64", "complex128"
# Each library has its own words for these.
_FAILURES = {
    "linalg.cholesky": "a matrix is not positive definite",
    "linalg.inv": "a matrix is singular",
    "linalg.solve": "a matrix is singular",
}


def call_library(runtime: Runtime, function: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """Call a function in the context that a device's library needs."""

    def call() -> Any:
        with runtime.calling():
            return function(*args, **options)

    # Ctrl-C can keep `np.errstate` from restoring its setting, so it gets a copy to change.
    return copy_context().run(call)


def _compute(name: str, *arrays: Array, **options: Any) -> Any:
    devices = [x.device for x in arrays]
    if devices[0] is not devices[-1]:
        raise ValueError(
            f"{name}: operands are on different devices, {devices[0]} and {devices[-1]}"
        )
    runtime = devices[0]._runtime
    function = runtime.function(name)
    try:
        result = call_library(runtime, with_room, function, *map(runtime.view, arrays), **options)
    except LinAlgError as error:
        raise LinAlgError(f"{name}: {_FAILURES.get(name, error)}") from error
    if isinstance(result, tuple):
        return tuple([as_result(runtime.adopt(part)) for part in result])
    return as_result(runtime.adopt(result))


def library_primitive(
    name: str, *options: str, operands: tuple[str, ...] = ("a",)
) -> "Primitive[..., Any]":
    """The library's function of this name, as a primitive that gives an Array or a tuple of them.

    Its options are the function's keywords.
    """

    compute = partial(_compute, name)
    return Primitive(name, compute, "library", operands, options, {}, _LIBRARY_DTYPES, ())


def for_library(x: Array) -> Array:
    """`x` in a dtype that LAPACK and FFTs take: half types as float32, integers as float64."""
    return convert(x, widened(floating_dtype(x.dtype)))


def library_matmul(a: Array, b: Array) -> Array:
    """Part of the primitive `matmul`, for dtypes without a kernel."""
    product: Array = _compute("matmul", a, b)
    return product
