"""`ndarray`: the class of Arrays and of NumPy's own arrays alike.

It cannot be Array itself, whose constructor takes data and not a shape, and which a program's
arrays of strings, or those that a library returns, are no instances of.
"""

from functools import wraps
from types import MethodDescriptorType, WrapperDescriptorType, new_class
from typing import TYPE_CHECKING, Any

import numpy as np

from xtensor import _native
from xtensor._native import Array
from xtensor._numpy.calls import in_numpy

__all__ = ["ndarray"]

_METHODS = MethodDescriptorType, WrapperDescriptorType


class _EitherArray(type):
    def __new__(cls, name: str, bases: tuple[type, ...], members: Any, **options: Any) -> Any:
        if not any(isinstance(base, cls) for base in bases):
            return super().__new__(cls, name, bases, members)
        # A program's subclass is one of NumPy's array, with all that NumPy does for those.
        real = tuple(np.ndarray if isinstance(base, cls) else base for base in bases)
        return new_class(name, real, options, lambda body: body.update(members))

    def __instancecheck__(cls, value: Any) -> bool:
        if isinstance(value, Array):
            return not _native.is_scalar(value)
        return isinstance(value, np.ndarray)

    def __subclasscheck__(cls, other: type) -> bool:
        return other is cls or issubclass(other, Array | np.ndarray)

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is Array or other is np.ndarray

    def __hash__(cls) -> int:
        return hash(Array)

    def __getattribute__(cls, name: str) -> Any:
        """A method takes either kind of array, as in `np.ndarray.flatten(x)`."""
        theirs = super().__getattribute__(name)
        if not isinstance(theirs, _METHODS) or not hasattr(Array, name):
            return theirs

        @wraps(theirs)
        def method(x: Any, /, *args: Any, **options: Any) -> Any:
            return (getattr(Array, name) if isinstance(x, Array) else theirs)(x, *args, **options)

        return method

    def __repr__(cls) -> str:
        return repr(np.ndarray)


if TYPE_CHECKING:
    ndarray = Array
else:

    class ndarray(np.ndarray, metaclass=_EitherArray):
        """`ndarray(shape, dtype, ...)` is an uninitialised array, or one on a buffer."""

        __module__ = "xtensor.numpy"

        def __new__(cls, *args: Any, **options: Any) -> Any:
            if cls is ndarray:
                return in_numpy(np.ndarray, args, options)
            return np.ndarray.__new__(cls, *_native.for_numpy(args), **_native.for_numpy(options))
