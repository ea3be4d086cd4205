"""NumPy's own ufuncs and functions, called on Arrays. They are those of xtensor.numpy."""

from collections.abc import Callable, Collection
from functools import cache
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._namespace.array.methods import add_members, is_called_by
from xtensor._native import Array
from xtensor._numpy import everything  # noqa: F401  (fills NATIVE)
from xtensor._numpy.calls import NATIVE, in_numpy, numpy_can_read, or_in_numpy

_LOCATING = np.argmax, np.argmin, np.nanargmax, np.nanargmin
# With these SciPy converts what a callback has returned, and then relies on having NumPy's array.
_CONVERTING = np.atleast_1d, np.atleast_2d


def apply_ufunc(self: Array, ufunc: np.ufunc, method: str, /, *inputs: Any, **options: Any) -> Any:
    """The core's `__array_ufunc__` leaves all but the plainest calls to this."""
    for value in inputs + options.get("out", ()):
        if not isinstance(value, Array | np.ndarray) and hasattr(value, "__array_ufunc__"):
            return NotImplemented
    ours = NATIVE.get(ufunc)
    if ours is None:
        return in_numpy(getattr(ufunc, method), inputs, options)
    call = ours if method == "__call__" else getattr(ours, method)
    return _native.for_caller(call(*inputs, **options))


@cache
def _native_without_dispatch(function: Any) -> Callable[..., Any]:
    ours: Any = NATIVE[function]
    return or_in_numpy(ours.__wrapped__, _without_dispatch(function))  # type: ignore[no-any-return]


def _without_dispatch(function: Any) -> Any:
    """An Array inside some other container would start the dispatch again."""
    return getattr(function, "_implementation", function)


def apply_function(
    self: Array,
    function: Callable[..., Any],
    types: Collection[Any],
    args: tuple[Any, ...],
    options: dict[str, Any],
    /,
) -> Any:
    for kind in types:
        is_known = kind is np.ndarray or issubclass(kind, Array)
        if not is_known and kind.__array_function__ is not np.ndarray.__array_function__:
            return NotImplemented
    if function in _CONVERTING and is_called_by("scipy") and numpy_can_read(args):
        return function(*map(np.asarray, args))
    if function not in NATIVE:
        return in_numpy(_without_dispatch(function), args, options)
    result = _native_without_dispatch(function)(*args, **options)
    # xarray goes on to use a position as a subscript, and takes only NumPy's scalar for one.
    if function in _LOCATING and type(result) is Array and is_called_by("xarray"):
        return result if result.ndim else np.intp(result.item())
    return result


add_members({"__array_function__": apply_function, "_apply_ufunc": apply_ufunc})
