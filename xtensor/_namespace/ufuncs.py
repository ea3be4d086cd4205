"""NumPy's ufuncs on Arrays, so that `ndarray + x` and `np.float64(2) * x` stay in xtensor."""

from collections.abc import Callable
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._namespace import elementwise
from xtensor._native import Array

# NumPy 2 has the standard's names as aliases. Its reciprocal of integers is another function.
_FORWARDED: dict[np.ufunc, Callable[..., Array]] = {
    getattr(np, name): function
    for name, function in vars(elementwise).items()
    if isinstance(getattr(np, name, None), np.ufunc) and name != "reciprocal"
}


def _for_numpy(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_for_numpy, value))
    return value.__array__() if isinstance(value, Array) else value


def apply_ufunc(self: Array, ufunc: np.ufunc, method: str, /, *inputs: Any, **options: Any) -> Any:
    """Compute a plain call here. Anything else runs in NumPy, on views of the same memory."""
    outputs = options.get("out", ())
    for value in inputs + outputs:
        if not isinstance(value, Array | np.ndarray) and hasattr(value, "__array_ufunc__"):
            return NotImplemented
    if method == "__call__" and ufunc is np.matmul and not options:
        return _native.matmul(*inputs)
    if method == "__call__" and ufunc is np.divmod and not options:
        return elementwise.floor_divide(*inputs), elementwise.remainder(*inputs)
    if method == "__call__" and ufunc in _FORWARDED:
        if not options:
            return _FORWARDED[ufunc](*inputs)
        if list(options) == ["out"] and isinstance(outputs[0], Array):
            return _FORWARDED[ufunc](*inputs, out=outputs[0])
    if method == "at" and isinstance(inputs[0], Array) and _native.is_readonly(inputs[0]):
        raise ValueError(
            f"{ufunc.__name__}.at: the destination is read-only"
        )  # NumPy does not look
    converted = {name: _for_numpy(value) for name, value in options.items()}
    result = getattr(ufunc, method)(*_for_numpy(inputs), **converted)
    return outputs[0] if len(outputs) == 1 else result
