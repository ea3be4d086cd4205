"""What an argument of a NumPy function holds, found before xtensor is asked to compute with it."""

from collections.abc import Sequence
from enum import StrEnum, auto
from functools import lru_cache
from itertools import chain
from numbers import Number
from typing import Any

import numpy as np

from xtensor._namespace.array.conversion import asarray
from xtensor._namespace.common.limits import NESTING, first_leaf
from xtensor._native import Array


class Kind(StrEnum):
    """Classes of values."""

    INTEGER = auto()  # with bool
    REAL = auto()
    COMPLEX = auto()
    FLOAT8 = auto()  # xtensor stores and moves these, but only NumPy computes with them
    FOREIGN = auto()  # strings, objects, dates, records, long doubles, masked values


REAL_KINDS = frozenset([Kind.INTEGER, Kind.REAL])
COMPUTED_KINDS = REAL_KINDS | {Kind.COMPLEX}
STORED_KINDS = COMPUTED_KINDS | {Kind.FLOAT8}

_ARRAYS = (Array, np.ndarray, np.generic)
_PYTHON_NUMBERS = {bool: Kind.INTEGER, int: Kind.INTEGER, float: Kind.REAL, complex: Kind.COMPLEX}
# By name, because ml_dtypes is imported only when one of its types is first used.
_DTYPES = {
    "bool": Kind.INTEGER,
    **{f"{sign}int{bits}": Kind.INTEGER for sign in ("", "u") for bits in (8, 16, 32, 64)},
    **dict.fromkeys(("float16", "bfloat16", "float32", "float64"), Kind.REAL),
    **dict.fromkeys(("complex64", "complex128"), Kind.COMPLEX),
    **{f"float8_{form}": Kind.FLOAT8 for form in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz")},
}


@lru_cache(maxsize=256)
def _kind_by_name(dtype: np.dtype[Any]) -> Kind:
    return _DTYPES.get(dtype.name, Kind.FOREIGN)


def kind_of_dtype(dtype: Any) -> Kind:
    """The kind of whatever NumPy takes for a dtype. Anything else raises NumPy's error."""
    if isinstance(dtype, str) and dtype in _DTYPES:
        return _DTYPES[dtype]
    return _kind_by_name(np.dtype(dtype))


def kind_of(value: Any) -> Kind:
    """The kind of the array that `value` is, or would be converted to."""
    if type(value) is Array or type(value) is np.ndarray:
        return _kind_by_name(value.dtype)
    if type(value) in _PYTHON_NUMBERS:
        return _PYTHON_NUMBERS[type(value)]
    if isinstance(value, _ARRAYS):
        is_masked = isinstance(value, np.ndarray) and np.ma.is_masked(value)
        return Kind.FOREIGN if is_masked else _kind_by_name(value.dtype)
    if isinstance(value, NESTING):
        return _kind_of_items(value)
    # NumPy cannot read every tensor of another library. A column of Arrow has no dtype, and goes
    # through NumPy because DLPack cannot describe its strings.
    if hasattr(value, "__dlpack__") or hasattr(value, "__cuda_array_interface__"):
        dtype = getattr(value, "dtype", None)
        if dtype is not None or not hasattr(value, "__array__"):
            return _kind_by_name(dtype if isinstance(dtype, np.dtype) else asarray(value).dtype)
    values = np.asarray(value)
    # A DataFrame whose columns differ in kind gives objects, which may all be numbers.
    if values.dtype == object and values.ndim:
        items = values.ravel().tolist()
        if all(type(item) in _PYTHON_NUMBERS or isinstance(item, np.generic) for item in items):
            return _kind_of_items(items)
    return _kind_by_name(values.dtype)


def _kind_of_items(items: Any) -> Kind:
    """Look through nested sequences a level at a time, without handing their Arrays to NumPy."""
    first, depth = first_leaf("asarray", items)
    kinds, level = {Kind.INTEGER}, [items]
    # Whatever lies deeper than the first item is ragged, which the conversion reports.
    for _ in range(depth + getattr(first, "ndim", 0)):
        found = level[0] if len(level) == 1 else list(chain.from_iterable(level))
        types = set(map(type, found))
        if int in types:
            integers = found if len(types) == 1 else [item for item in found if type(item) is int]
            if min(integers) < -(2**63) or max(integers) >= 2**64:
                return Kind.FOREIGN
        if types <= _PYTHON_NUMBERS.keys():
            kinds.update(_PYTHON_NUMBERS[number] for number in types)
            break
        level = [item for item in found if isinstance(item, NESTING)]
        kinds.update(kind_of(item) for item in found if not isinstance(item, NESTING))
    if not kinds <= COMPUTED_KINDS:  # float8 too, which would have to promote with the other items
        return Kind.FOREIGN
    return next(kind for kind in (Kind.COMPLEX, Kind.REAL, Kind.INTEGER) if kind in kinds)


def kind_when_cast(value: Any) -> Kind:
    """`kind_of` for a value that is converted to a given dtype, as numbers of any class can be."""
    kind = kind_of(value)
    if kind is Kind.FOREIGN and (values := np.asarray(value)).dtype == object:
        return Kind.REAL if all(map(is_real, values.flat)) else kind
    return kind


def is_real(value: Any) -> bool:
    """Whether this is one real number, of any class."""
    if isinstance(value, _ARRAYS):
        return value.ndim == 0 and kind_of(value) in REAL_KINDS
    return isinstance(value, Number) and not isinstance(value, complex)


def is_integer(value: Any) -> bool:
    if isinstance(value, _ARRAYS):
        return value.ndim == 0 and value.dtype.kind in "iu"
    return hasattr(value, "__index__")


def are_integers(value: Any) -> bool:
    """Whether this is one integer, or a flat sequence of them."""
    if type(value) in (int, range):
        return True
    if isinstance(value, _ARRAYS) and value.dtype != object:
        return value.ndim <= 1 and value.dtype.kind != "b" and kind_of(value) is Kind.INTEGER
    is_flat = isinstance(value, Sequence) or getattr(value, "ndim", 0) == 1
    return all(map(is_integer, value)) if is_flat else is_integer(value)
