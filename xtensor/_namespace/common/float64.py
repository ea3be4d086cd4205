"""The public `float64`: NumPy's dtype in every way, except that it does not equal None.

NumPy reads None as float64, so `np.dtype("f8") == None`. Array-agnostic code that compares a dtype
with an absent one then takes the wrong branch; array-api-tests does, in `test_can_cast`. NumPy's
dtypes cannot be subclassed, hence this stand-in. Arrays report the real dtype, which equals it.
"""

from typing import Any, cast

from xtensor._namespace.common.types import DType
from xtensor._namespace.standard import data_types


class _Float64:
    # NumPy takes any object with one of these as a dtype. From 2.4 it asks for the second first.
    dtype = __numpy_dtype__ = data_types.float64
    __class__ = cast(Any, type(data_types.float64))  # for isinstance

    def __getattr__(self, name: str) -> Any:
        return getattr(self.dtype, name)

    def __eq__(self, other: object) -> bool:
        return other is not None and self.dtype == other

    def __hash__(self) -> int:
        return hash(self.dtype)

    def __reduce__(self) -> str | tuple[Any, ...]:
        return self.dtype.__reduce__()

    def __repr__(self) -> str:
        return repr(self.dtype)

    def __str__(self) -> str:
        return str(self.dtype)


float64 = cast(DType, _Float64())
