"""`x.flags`: what NumPy says of an array's memory."""

import math
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._native import Array
from xtensor._numpy.results import is_fortran

_LETTERS = {
    "C": "c_contiguous",
    "F": "f_contiguous",
    "O": "owndata",
    "W": "writeable",
    "A": "aligned",
    "X": "writebackifcopy",
    "B": "behaved",
    "CA": "carray",
    "FA": "farray",
}
# The bits of `num`, in the order of the printed form.
_BITS = {"C": 1, "F": 2, "O": 4, "W": 0x400, "A": 0x100, "X": 0x2000}


def base_of(x: Array) -> Any:
    """The array whose memory this one is a view of, or None."""
    if (root := _native.root(x)) is not x:
        return root
    lender = _native.lender(x)
    owner = lender.base if isinstance(lender, np.ndarray) else None
    return lender if owner is None else owner


def set_writeable(x: Array, writeable: Any) -> None:
    source = _native.lender(x) if _native.root(x) is x else _native.root(x)
    if writeable and source is not None and not getattr(source, "flags", x.flags).writeable:
        raise ValueError("cannot set WRITEABLE flag to True of this array")
    _native.set_readonly(x, not writeable)


class flagsobj:
    """The layout of an array, and whether it can be written to, which can be set."""

    __slots__ = ("_array",)
    writebackifcopy = False

    def __init__(self, array: Array) -> None:
        self._array = array

    c_contiguous = contiguous = property(lambda self: self._array.is_contiguous)
    f_contiguous = fortran = property(lambda self: is_fortran(self._array))
    owndata = property(lambda self: base_of(self._array) is None)
    writeable = property(
        lambda self: not _native.is_readonly(self._array),
        lambda self, value: set_writeable(self._array, value),
    )
    behaved = property(lambda self: self.aligned and self.writeable)
    carray = property(lambda self: self.behaved and self.c_contiguous)
    farray = property(lambda self: self.behaved and self.fnc)
    fnc = property(lambda self: self.f_contiguous and not self.c_contiguous)
    forc = property(lambda self: self.f_contiguous or self.c_contiguous)
    num = property(lambda self: sum(bit for letter, bit in _BITS.items() if self[letter]))

    @property
    def aligned(self) -> bool:
        x = self._array
        steps = [stride for extent, stride in zip(x.shape, x.strides, strict=True) if extent > 1]
        return x.size == 0 or math.gcd(_native.address(x), *steps) % x.dtype.alignment == 0

    def __getitem__(self, key: str) -> Any:
        return getattr(self, self._attribute(key))

    def __setitem__(self, key: str, value: Any) -> None:
        if self._attribute(key) != "writeable":
            raise KeyError(f"of the flags only WRITEABLE can be set, not {key}")
        self.writeable = value

    def _attribute(self, key: Any) -> str:
        text = key.decode() if isinstance(key, bytes) else key
        name = _LETTERS.get(text, str(text).lower())
        if not (isinstance(text, str) and text.isupper() and hasattr(self, name)):
            raise KeyError("Unknown flag")
        return name

    def __eq__(self, other: object) -> bool:
        return bool(self.num == getattr(other, "num", None))

    def __repr__(self) -> str:
        return "".join(f"  {_LETTERS[letter].upper()} : {self[letter]}\n" for letter in _BITS)
