"""`x.flat`: the elements in row-major order, as an iterator that can be subscripted."""

import operator
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._namespace.array.conversion import asarray
from xtensor._namespace.standard.creation_functions import arange
from xtensor._namespace.standard.manipulation_functions import flat, tile
from xtensor._native import Array, for_caller
from xtensor._numpy.assignment import as_assigned

__all__ = ["flatiter"]


def _comparison(name: str) -> Any:
    return lambda self, other: getattr(operator, name)(flat(self.base), other)


class flatiter:
    """Reads and writes the array itself, whatever its strides."""

    __module__ = "xtensor.numpy"

    def __init__(self, base: Array) -> None:
        self.base, self.index = base, 0

    @property
    def coords(self) -> tuple[int, ...]:
        """The position of the next element along each axis."""
        return self._unravelled(self.index) if self.base.ndim else ()

    def _unravelled(self, positions: Any) -> tuple[Any, ...]:
        found = []
        for extent in self.base.shape[:0:-1]:
            positions, last = divmod(positions, max(extent, 1))
            found.append(last)
        return (positions, *found[::-1])

    def _place(self, key: Any) -> tuple[Array, Any]:
        """An array on the same memory, and its key for these elements."""
        x = self.base
        if isinstance(key, tuple):
            if len(key) > 1:
                raise IndexError(
                    "too many indices for flat iterator: flat iterator is 1-dimensional, but "
                    f"{len(key)} were indexed"
                )
            key = key[0] if key else ...
        if key is None or isinstance(key, bool | np.bool_):
            raise IndexError(f"{key} would add an axis, which a flat iterator cannot")
        key = key.copy() if isinstance(key, flatiter) else key
        if x.is_contiguous or x.ndim == 1:
            return flat(x), key
        if isinstance(key, int | np.integer):
            return x, self._unravelled(range(x.size)[key])
        return x, self._unravelled(arange(x.size, device=x.device)[key])

    def __getitem__(self, key: Any) -> Any:
        x, place = self._place(key)
        return for_caller(x[place].copy() if isinstance(place, slice) or place is ... else x[place])

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(key, tuple) and not key:
            raise IndexError("Assigning to a flat iterator with a 0-D index is not supported")
        x, place = self._place(key)
        value = as_assigned(x, value.copy() if isinstance(value, flatiter) else value)
        values = flat(value if isinstance(value, Array) else asarray(value, device=x.device))
        if values.size == 1:
            x[place] = values[0]
        elif values.size:  # they repeat until each place has one
            shape = _native.as_constant(x)[place].shape
            count = int(np.prod(shape))
            if not shape:
                raise ValueError("Error setting single item of array.")
            x[place] = tile(values, -(-count // values.size))[:count].reshape(shape)

    def __delitem__(self, key: Any) -> None:
        raise TypeError("Cannot delete iterator elements")

    def __iter__(self) -> "flatiter":
        return self

    def __next__(self) -> Any:
        if self.index >= self.base.size:
            raise StopIteration
        element = self.base[self.coords]
        self.index += 1
        return for_caller(element)

    def __len__(self) -> int:
        return self.base.size

    def copy(self) -> Array:
        """All the elements, as a vector."""
        return self.base.flatten()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return flat(self.base).__array__(dtype, copy)

    __eq__, __ne__, __lt__, __le__, __gt__, __ge__ = map(
        _comparison, ("eq", "ne", "lt", "le", "gt", "ge")
    )
