"""The members of NumPy's array that compute. They are installed when one of them is first used."""

import pickle
from collections.abc import Callable
from operator import index
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._namespace.array.methods import add_members
from xtensor._namespace.common.hints import explained
from xtensor._namespace.common.limits import NESTING
from xtensor._namespace.standard.manipulation_functions import flat
from xtensor._native import Array, for_caller
from xtensor._numpy import everything, small_calls  # noqa: F401  (`everything` fills NATIVE)
from xtensor._numpy.calls import NATIVE, host_copies, or_in_numpy
from xtensor._numpy.flags import base_of, flagsobj, set_writeable
from xtensor._numpy.flat import flatiter
from xtensor._numpy.layout_members import method_in_numpy
from xtensor._numpy.results import axis_order

# Each is the function of its name, whose first argument is the array.
_FUNCTIONS = """all any argmax argmin argpartition argsort cumprod cumsum diagonal dot max
    mean min nonzero prod repeat round searchsorted squeeze std sum swapaxes take trace var"""


def _as_method(name: str) -> Callable[..., Any]:
    """A second wrapper of the function, which may so be given the method's name."""
    function: Any = NATIVE[getattr(np, name)]
    method: Callable[..., Any] = or_in_numpy(function.__wrapped__, getattr(np, name))
    # A reduction's errors are explained within, as nothing in front of it may hold its operand.
    return method if name in small_calls.REDUCING else explained(method)


def clip(self: Array, min: Any = None, max: Any = None, out: Any = None, **options: Any) -> Any:
    """The elements, brought within the bounds that are given."""
    if out is not None:  # even as None it would rule out the shortcut
        options["out"] = out
    return for_caller(NATIVE[np.clip](self, min, max, **options))


def choose(self: Array, *choices: Any, out: Any = None, mode: Any = "raise") -> Any:
    """For each element, that of the choice which it numbers. They may be separate arguments."""
    listed = choices[0] if len(choices) == 1 else choices
    return for_caller(NATIVE[np.choose](self, listed, out, mode))


@explained
def compress(self: Array, condition: Any, axis: int | None = None, out: Any = None) -> Any:
    """The slices along an axis at which a vector of conditions is true."""
    return NATIVE[np.compress](condition, self, axis, out)


def conjugate(self: Array, out: Any = None, /) -> Any:
    """The method `conj`."""
    return self.conj() if out is None else NATIVE[np.conjugate](self, out)


def fill(self: Array, value: Any) -> None:
    """Set every element to one value."""
    if isinstance(value, NESTING) or getattr(value, "ndim", None):
        raise ValueError("setting an array element with a sequence.")
    self[...] = value


def put(self: Array, indices: Any, values: Any, mode: Any = "raise") -> None:
    """Set the elements at these flat positions."""
    NATIVE[np.put](self, indices, values, mode)


@explained
def sort(
    self: Array,
    axis: int = -1,
    kind: Any = None,
    order: Any = None,
    *,
    stable: Any = None,
    descending: Any = None,
) -> None:
    """Sort each line along an axis, in place."""
    self[...] = NATIVE[np.sort](
        self, index(axis), kind, order, stable=stable, descending=descending
    )


@explained
def partition(
    self: Array, kth: Any, axis: int = -1, kind: Any = "introselect", order: Any = None
) -> None:
    """Move the elements of these ranks to their sorted places in each line, in place."""
    self[...] = NATIVE[np.partition](self, kth, index(axis), kind, order)


def resize(self: Array, *shape: Any, refcheck: bool = True) -> None:
    """Give this array another shape and size in place. New elements are zero."""
    if not shape or shape[0] is None:
        return
    result = _native.full(
        shape=shape[0] if len(shape) == 1 else shape, value=0, dtype=self.dtype, device=self.device
    )
    if not self.flags.forc:
        raise ValueError("resize only works on single-segment arrays")
    elements, kept = self.ravel("A"), min(self.size, result.size)
    if not self.is_contiguous:
        result = flat(result).reshape(result.shape, order="F")
        _native.make_root(result)
    if result.size == self.size:
        return _native.take_layout(self, elements.reshape(result.shape, order=_order_of(self)))
    if base_of(self) is not None:
        raise ValueError("cannot resize this array: it does not own its data")
    result.ravel("A")[:kept] = elements[:kept]
    del elements
    if refcheck and _native.arrays_on_storage(self) > 1:
        raise ValueError(
            "cannot resize an array that references or is referenced\nby another array in this "
            "way.\nUse the np.resize function or refcheck=False"
        )
    _native.swap_contents(self, result)


def _order_of(x: Array) -> str:
    return "C" if list(axis_order(x, "A")) == list(range(x.ndim)) else "F"


def setflags(self: Array, write: Any = None, align: Any = None, uic: Any = None) -> None:
    """Make the array writable or read-only. Alignment is a fact, and cannot be set."""
    if uic or (align is not None and bool(align) != self.flags.aligned):
        raise ValueError("setflags: only the write flag can be changed")
    if write is not None:
        set_writeable(self, write)


def byteswap(self: Array, inplace: bool = False) -> Array:
    """The elements with their bytes in reverse."""
    swapped: Array = method_in_numpy(self, "byteswap", inplace)
    return self if inplace else swapped


def getfield(self: Array, dtype: Any, offset: int = 0) -> Any:
    """A view of a part of each element's bytes, as that dtype."""
    return method_in_numpy(self, "getfield", dtype, offset)


def setfield(self: Array, val: Any, dtype: Any, offset: int = 0) -> None:
    """Write to a part of each element's bytes, as that dtype."""
    method_in_numpy(self, "setfield", val, dtype, offset)


def tofile(self: Array, fid: Any, sep: str = "", format: str = "%s") -> None:
    """Write the elements to a file in row-major order: as bytes, or with `sep` as text."""
    host_copies(self).tofile(fid, sep, format)


def dumps(self: Array) -> bytes:
    """A pickle of the values as NumPy's array."""
    return pickle.dumps(host_copies(self))


def dump(self: Array, file: Any) -> None:
    """Write a pickle of the values, as NumPy's array, to a file or a path."""
    host_copies(self).dump(file)


def wrap(self: Array, array: Any, context: Any = None, return_scalar: bool = False, /) -> Any:
    """A result that was computed from this array in NumPy, as an Array if one can hold it."""
    return array[()] if return_scalar else _native.call_in_numpy(np.asarray, (array,), {})


class _Attribute:
    """Unlike a property, it lets a subclass have an attribute of its own under that name."""

    def __init__(self, read: Callable[[Array], Any]) -> None:
        self._read, self.__doc__ = read, read.__doc__

    def __get__(self, x: Array | None, owner: type) -> Any:
        try:
            return self if x is None else self._read(x)
        except (BufferError, TypeError) as refusal:  # `hasattr` must answer, not raise
            raise AttributeError(str(refusal)) from None


def _data(x: Array) -> memoryview:
    """The memory, by the buffer protocol."""
    try:
        return memoryview(x)
    except (BufferError, TypeError) as refusal:
        raise BufferError(f"{refusal}; for PyTorch's x.data write x.detach()") from None


def _ctypes(x: Array) -> Any:
    """NumPy's handle on the memory, for `ctypes`. The memory then counts as shared for good."""
    view = x.__array__()
    _native.set_shared(x, True)
    return view.ctypes


def _set_flat(self: Array, value: Any) -> None:
    self.flat[:] = value


add_members(
    {
        **{name: _as_method(name) for name in _FUNCTIONS.split()},
        **{m.__name__: m for m in (choose, clip, compress, conjugate, fill, put, sort, partition)},
        **{m.__name__: m for m in (setflags, byteswap, getfield, setfield, tofile, dump, dumps)},
        "resize": resize,
        "__array_wrap__": wrap,
        "base": _Attribute(base_of),
        "ctypes": _Attribute(_ctypes),
        "data": _Attribute(_data),
        "flags": _Attribute(flagsobj),
        "flat": property(flatiter, _set_flat, doc="An iterator that takes flat subscripts too."),
    }
)
