"""NumPy's ufuncs and functions, called on Arrays.

What xtensor has, it computes, so that `ndarray + x` and `np.sum(x, 0)` stay in xtensor. The rest
runs in NumPy, on views of the same memory. So does a call that xtensor answers with a TypeError:
NumPy may know the argument or the dtype, and else it raises its own.
"""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._namespace.array.numpy_adapters import ADAPTERS, Adapter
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


def _in_numpy(function: Callable[..., Any], args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    result = function(*_for_numpy(args), **{k: _for_numpy(value) for k, value in options.items()})
    out = options.get("out")
    if isinstance(out, tuple):
        return tuple(new if old is None else old for old, new in zip(out, result, strict=True))
    return out if isinstance(out, Array) else result


def _forward(
    ours: Adapter | None, theirs: Callable[..., Any], args: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    if ours is None or isinstance(options.get("out"), np.ndarray):
        return _in_numpy(theirs, args, options)
    unset = [name for name in ("out", "dtype") if options.get(name) is None]
    try:
        return ours(*args, **{name: value for name, value in options.items() if name not in unset})
    except TypeError:
        # Within this block, so that an array which NumPy cannot read shows both reasons.
        return _in_numpy(theirs, args, options)


def _means_more(value: object) -> bool:
    """Whether this is an ndarray of a subclass that computes or wraps results in its own way."""
    if type(value) is np.ndarray or not isinstance(value, np.ndarray):
        return False
    overrides = type(value).__array_ufunc__ is not np.ndarray.__array_ufunc__
    return overrides or value.__array_priority__ > 0


def apply_ufunc(self: Array, ufunc: np.ufunc, method: str, /, *inputs: Any, **options: Any) -> Any:
    outputs = options.get("out", ())
    for value in inputs + outputs:
        if not isinstance(value, Array | np.ndarray) and hasattr(value, "__array_ufunc__"):
            return NotImplemented
    if len(outputs) == 1:
        options["out"] = outputs[0]
    # NumPy's `at` ignores the read-only flag, and would write.
    if method == "at" and isinstance(inputs[0], Array) and _native.is_readonly(inputs[0]):
        raise ValueError(f"{ufunc.__name__}.at: the destination is read-only")
    plain = method == "__call__" and not any(map(_means_more, inputs))
    ours = _UFUNCS.get(ufunc) if plain else None
    return _forward(ours, getattr(ufunc, method), inputs, options)


def apply_function(
    self: Array,
    function: Callable[..., Any],
    types: Collection[Any],
    args: tuple[Any, ...],
    options: dict[str, Any],
    /,
) -> Any:
    others = [kind for kind in types if kind is not np.ndarray and not issubclass(kind, Array)]
    if any(kind.__array_function__ is not np.ndarray.__array_function__ for kind in others):
        return NotImplemented
    # This skips the dispatch, which an Array inside some other container would start again.
    theirs = getattr(function, "_implementation", function)
    # What is left of the others are subclasses of ndarray, which may mean more, as a mask does.
    return _forward(None if others else ADAPTERS.get(function), theirs, args, options)
