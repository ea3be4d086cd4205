"""Classes of dtypes, and the dtypes that computations use."""

from xtensor._namespace.common.defaults import default_float
from xtensor._namespace.common.types import DType
from xtensor._namespace.standard.data_types import complex128, float32, float64

DOUBLES = frozenset({float64, complex128})
# NumPy's codes for the kinds of dtypes. bfloat16 and most float8 types are a "V", as raw bytes are.
REAL_FLOATING_KINDS = "fV"
_FLOATING_KINDS = REAL_FLOATING_KINDS + "c"


def is_floating(dtype: DType) -> bool:
    return dtype.kind in _FLOATING_KINDS


def is_half(dtype: DType) -> bool:
    return dtype.itemsize == 2 and dtype.kind in REAL_FLOATING_KINDS


def is_float8(dtype: DType) -> bool:
    return dtype.itemsize == 1 and dtype.kind in REAL_FLOATING_KINDS


def require_computable(dtype: DType) -> None:
    if is_float8(dtype):
        raise TypeError(f"{dtype} is only for storage; cast it first, as with astype(x, float32)")


def widened(dtype: DType) -> DType:
    """The dtype that arithmetic is done in: float32 for half types, and else the same."""
    return float32 if is_half(dtype) else dtype


def floating_dtype(dtype: DType) -> DType:
    """The dtype that a function with floating results gives for this one."""
    require_computable(dtype)
    return dtype if is_floating(dtype) else default_float()
