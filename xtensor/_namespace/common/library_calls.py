"""Primitives that a device's array library computes, on views of xtensor's memory."""

from collections.abc import Callable
from contextvars import copy_context
from functools import partial
from typing import Any

from numpy.linalg import LinAlgError

from xtensor import _native
from xtensor._core.device import Runtime
from xtensor._namespace.array.conversion import as_result
from xtensor._namespace.common.limits import retry_if_out_of_memory
from xtensor._native import Array, Primitive

_LIBRARY_DTYPES = "float32", "float64", "complex64", "complex128"
# NumPy and CuPy word these errors differently, and a message must not depend on the device.
_FAILURES = {
    "linalg.cholesky": "a matrix is not positive definite",
    "linalg.inv": "a matrix is singular",
    "linalg.solve": "a matrix is singular",
}


def _call_within(runtime: Runtime, function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    with runtime.calling():
        return function(*args)


def call_library(runtime: Runtime, function: Callable[..., Any], *args: Any) -> Any:
    """Call a function in the context that a device's library needs."""
    # Ctrl-C can keep `np.errstate` from restoring its setting, so it gets a copy to change.
    return copy_context().run(_call_within, runtime, function, args)


def call_by_name(name: str, *arrays: Array, any_sign: bool = False, **options: Any) -> Any:
    """The library's function of this name. Only a primitive may call it, as no layer sees it.

    `any_sign` is for the CPU's own `eigh`, whose vectors need not have the signs of LAPACK's.
    """
    device, other = arrays[0].device, arrays[-1].device
    if device is not other:
        raise ValueError(f"{name}: operands are on different devices, {device} and {other}")
    runtime = device._runtime
    call = partial(runtime.function(name), *map(runtime.view, arrays), **options)
    try:
        result = call_library(runtime, retry_if_out_of_memory, call)
    except LinAlgError as error:
        raise LinAlgError(f"{name}: {_FAILURES.get(name, error)}") from error
    if isinstance(result, tuple):
        return tuple(map(as_result, map(runtime.adopt, result)))
    return as_result(runtime.adopt(result))


def _redo_doubtful(
    compute: Callable[..., Any], results: Any, doubtful: Array, *stacks: Array, **options: Any
) -> None:
    """Have the library compute the matrices of a stack that the CPU's routine has doubts about."""
    again = compute(*[x[doubtful] if x.ndim > 1 else x for x in stacks], **options)
    if not isinstance(results, tuple):
        results, again = (results,), (again,)
    for result, part in zip(results, again, strict=True):
        result[doubtful] = part


def library_primitive(
    name: str, *options: str, operands: tuple[str, ...] = ("a",)
) -> "Primitive[..., Any]":
    """The library's function of this name, as a primitive that gives an Array or a tuple of them.

    Its options are the function's keywords. The CPU has routines of its own for some such calls.
    """
    compute = partial(call_by_name, name)
    made = Primitive(name, compute, "library", operands, options, {}, _LIBRARY_DTYPES, ())
    _native.try_cpu_routine_first(made, _redo_doubtful)
    return made


def library_matmul(a: Array, b: Array) -> Array:
    """Part of the primitive `matmul`, for dtypes without a kernel."""
    product: Array = call_by_name("matmul", a, b)
    return product
