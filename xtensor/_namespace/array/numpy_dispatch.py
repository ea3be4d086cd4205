"""NumPy's ufuncs and functions, called on Arrays.

What xtensor has, it computes, so that `ndarray + x` and `np.sum(x, 0)` stay in xtensor. It declines
a call that has no adapter, that the adapter does not accept, or that it answers with
NotImplemented. Such a call runs in NumPy, on views of the same memory. An exception is never a way
to decline, so each one reaches the caller.
"""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._namespace.array.numpy_adapters import ADAPTERS, TAKE_FLOAT8
from xtensor._namespace.array.numpy_binding import Adapter, accepts
from xtensor._namespace.array.numpy_operands import COMPUTED_KINDS, STORED_KINDS
from xtensor._namespace.standard import elementwise_functions, linear_algebra_functions
from xtensor._native import Array

# NumPy 2 has the standard's names as aliases. Its reciprocal of integers is another function.
_UFUNCS: dict[object, Adapter] = {
    getattr(np, name): function
    for name, function in vars(elementwise_functions).items()
    if isinstance(getattr(np, name, None), np.ufunc) and name != "reciprocal"
} | {
    np.matmul: linear_algebra_functions.matmul,
    np.vecdot: linear_algebra_functions.vecdot,
    np.divmod: lambda a, b: (
        elementwise_functions.floor_divide(a, b),
        elementwise_functions.remainder(a, b),
    ),
}


def _for_numpy(value: Any) -> Any:
    if type(value) in (tuple, list):
        return type(value)(map(_for_numpy, value))
    return value.__array__() if isinstance(value, Array) else value


def _name(function: Any) -> str:
    owner = getattr(function, "__self__", None)
    if isinstance(owner, np.ufunc):
        return f"{owner.__name__}.{function.__name__}".removesuffix(".__call__")
    return str(getattr(function, "__name__", function))


def _in_numpy(function: Callable[..., Any], args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    try:
        views, named = _for_numpy(args), {k: _for_numpy(value) for k, value in options.items()}
    except Exception as error:
        error.add_note(
            f"xtensor does not compute NumPy's {_name(function)} with these arguments and dtypes, "
            "so it passed the call to NumPy"
        )
        raise
    result = function(*views, **named)
    out = options.get("out")
    if isinstance(out, tuple):
        return tuple(new if old is None else old for old, new in zip(out, result, strict=True))
    return out if isinstance(out, Array) else result


def _forward(
    ours: Adapter | None, theirs: Callable[..., Any], args: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    if ours is not None:
        given = options and {
            name: value
            for name, value in options.items()
            if value is not None or name not in ("out", "dtype")
        }
        if accepts(ours, STORED_KINDS if ours in TAKE_FLOAT8 else COMPUTED_KINDS, args, given):
            result = ours(*args, **given)
            if result is not NotImplemented:
                return result
    return _in_numpy(theirs, args, options)


def _means_more(value: np.ndarray[Any, Any]) -> bool:
    """Whether this subclass of ndarray computes or wraps results in its own way."""
    overrides = type(value).__array_ufunc__ is not np.ndarray.__array_ufunc__
    return overrides or value.__array_priority__ > 0


def apply_ufunc(self: Array, ufunc: np.ufunc, method: str, /, *inputs: Any, **options: Any) -> Any:
    outputs = options.get("out", ())
    ours = _UFUNCS.get(ufunc) if method == "__call__" else None
    for value in inputs + outputs:
        if type(value) is np.ndarray or isinstance(value, Array):
            continue
        if isinstance(value, np.ndarray):
            ours = None if _means_more(value) else ours
        elif hasattr(value, "__array_ufunc__"):
            return NotImplemented
    if len(outputs) == 1:
        options["out"] = outputs[0]
    # NumPy's `at` ignores the read-only flag, and would write.
    if method == "at" and isinstance(inputs[0], Array) and _native.is_readonly(inputs[0]):
        raise ValueError(f"{ufunc.__name__}.at: the destination is read-only")
    return _forward(ours, getattr(ufunc, method), inputs, options)


def apply_function(
    self: Array,
    function: Callable[..., Any],
    types: Collection[Any],
    args: tuple[Any, ...],
    options: dict[str, Any],
    /,
) -> Any:
    ours = ADAPTERS.get(function)
    for kind in types:
        if kind is not np.ndarray and not issubclass(kind, Array):
            if kind.__array_function__ is not np.ndarray.__array_function__:
                return NotImplemented
            ours = None  # a subclass of ndarray may mean more, as a mask does
    # This skips the dispatch, which an Array inside some other container would start again.
    theirs = getattr(function, "_implementation", function)
    return _forward(ours, theirs, args, options)
