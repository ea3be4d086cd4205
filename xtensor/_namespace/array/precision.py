"""Composed functions under the default float32: computed as under float64, and rounded once."""

from collections.abc import Callable, Iterable
from types import NoneType
from typing import Any, ParamSpec, TypeVar

import numpy as np

from xtensor import _native
from xtensor._namespace.array.conversion import as_array, asarray, convert
from xtensor._namespace.common.defaults import call_in_double, current
from xtensor._namespace.common.dtypes import DOUBLES, is_float8, is_floating
from xtensor._namespace.common.types import DType
from xtensor._namespace.standard.data_types import complex64, float32, float64
from xtensor._native import Array

_P = ParamSpec("_P")
_Result = TypeVar("_Result")

_WITHOUT_DTYPE = frozenset({bool, int, float, complex, str, NoneType})
_WIDE = DOUBLES | {float32, complex64}
_NO_ARRAYS = (int, float, str, NoneType, type, range, np.generic, np.dtype)


def _dtypes_within(values: Iterable[Any]) -> set[DType]:
    """Those of the arrays, also in lists. An array whose dtype is not NumPy's may hold doubles."""
    found, waiting, seen = set(), list(values), set()
    for x in waiting:
        if isinstance(x, list | tuple):
            if id(x) not in seen and not _WITHOUT_DTYPE.issuperset(map(type, x)):
                seen.add(id(x))
                waiting += x
        elif isinstance(x, Array):
            found.add(x.dtype)
        elif not isinstance(x, _NO_ARRAYS) and (hasattr(x, "__array__") or hasattr(x, "__len__")):
            dtype: Any = getattr(x, "dtype", None)
            is_known = isinstance(dtype, np.dtype) and dtype.name in _native.COMPUTABLE
            found.add(_native.as_dtype(dtype.name) if is_known else float64)
    return found


def _floats(dtypes: set[DType]) -> list[DType]:
    return [dtype for dtype in dtypes if is_floating(dtype) and not is_float8(dtype)]


def _narrowed(result: Any, floats: list[DType]) -> Any:
    if isinstance(result, list | tuple):
        items = [_narrowed(x, floats) for x in result]
        return getattr(result, "_make", type(result))(items)
    is_typed = type(result) is Array or isinstance(result, np.generic)
    if not is_typed or result.dtype not in _WIDE or result.dtype in floats:
        return result
    dtype = _native.result_type((*floats, result.dtype.type(0)))
    if dtype.kind == "c" != result.dtype.kind:  # a real result of complex operands
        dtype = float32
    if dtype.itemsize >= result.itemsize:
        return result
    if isinstance(result, np.generic):
        with np.errstate(all="ignore"):
            return dtype.type(result)
    return _native.set_scalar(convert(result, dtype), _native.is_scalar(result))


def rounded(result: _Result, given: Iterable[Any], *, needs_array: bool = False) -> _Result:
    """`result`, with floats no wider than those of the arrays that it comes from, or than float32.

    With `needs_array`, a result that comes from no array stays as it is.
    """
    if isinstance(result, Array) and result.dtype not in _WIDE:
        return result
    dtypes = _dtypes_within(given)
    if not DOUBLES.isdisjoint(dtypes) or (needs_array and not dtypes):
        return result
    return _narrowed(result, _floats(dtypes))  # type: ignore[no-any-return]


def as_arrays(values: Iterable[Any]) -> list[Array]:
    """Operands of one function as Arrays. A NumPy scalar is no wider than it is for an op."""
    values = tuple(values)  # `tuple` reads the length first, so a huge sequence fails at once
    if current.get()[0] is float64 or {Array}.issuperset(map(type, values)):
        return [as_array(x) for x in values]
    dtypes = _dtypes_within(values)
    if not DOUBLES.isdisjoint(dtypes):
        return call_in_double(as_arrays, values)
    floats = _floats(dtypes)
    return [
        _narrowed(asarray(x), floats) if isinstance(x, np.generic) else as_array(x) for x in values
    ]


def rounded_once(function: Callable[_P, _Result], *args: _P.args, **options: _P.kwargs) -> _Result:
    """For a call of which `_native.needs_double` holds, as it does not within."""
    return rounded(call_in_double(function, *args, **options), (*args, *options.values()))
