"""Primitives that a device's array library computes, on views of xtensor's memory."""

from collections.abc import Callable
from contextvars import copy_context
from typing import Any

from numpy.linalg import LinAlgError

from xtensor._core.device import Runtime
from xtensor._namespace.array.conversion import as_result, convert
from xtensor._namespace.common.dtypes import floating_dtype, widened
from xtensor._namespace.common.limits import with_room
from xtensor._native import Array, Primitive

# The keywords that each function of a library is called with.
LIBRARY_CALLS: dict[str, tuple[str, ...]] = {}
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


def library_primitive(name: str, *keywords: str) -> "Primitive[Any]":
    """The library's function of this name, as a primitive.

    It takes floating arrays and then one option for each of `keywords`, and gives an Array or a
    tuple of them.
    """

    def compute(*args: Any) -> Any:
        count = len(args) - len(keywords)
        arrays, options = args[:count], dict(zip(keywords, args[count:], strict=True))
        devices = [x.device for x in arrays]
        if devices[0] is not devices[-1]:
            raise ValueError(
                f"{name}: operands are on different devices, {devices[0]} and {devices[-1]}"
            )
        runtime = devices[0]._runtime
        function = runtime.function(name)
        try:
            result = call_library(
                runtime, with_room, function, *map(runtime.view, arrays), **options
            )
        except LinAlgError as error:
            raise LinAlgError(f"{name}: {_FAILURES.get(name, error)}") from error
        if isinstance(result, tuple):
            return tuple([as_result(runtime.adopt(part)) for part in result])
        return as_result(runtime.adopt(result))

    LIBRARY_CALLS[name] = keywords
    return Primitive(name, compute)


def for_library(x: Array) -> Array:
    """`x` in a dtype that LAPACK and FFTs take: half types as float32, integers as float64."""
    return convert(x, widened(floating_dtype(x.dtype)), None, None)


library_matmul = library_primitive("matmul")
