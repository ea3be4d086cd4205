"""Classes of dtypes, and the dtypes that computations use."""

from xtensor._namespace.common.types import DType
from xtensor._namespace.standard.data_types import float32, float64


def is_floating(dtype: DType) -> bool:
    return dtype.kind in "fVc"


def is_half(dtype: DType) -> bool:
    return dtype.itemsize == 2 and dtype.kind in "fV"


def is_float8(dtype: DType) -> bool:
    return dtype.itemsize == 1 and dtype.kind in "fV"


def require_computable(dtype: DType) -> None:
    if is_float8(dtype):
        raise TypeError(f"{dtype} is only for storage; cast it first, as with astype(x, float32)")


def widened(dtype: DType) -> DType:
    """What arithmetic on this dtype is done in."""
    return float32 if is_half(dtype) else dtype


def floating_dtype(dtype: DType) -> DType:
    """The dtype that a function with floating results gives for this one."""
    require_computable(dtype)
    return dtype if is_floating(dtype) else float64
