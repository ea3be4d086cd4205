"""What a fused kernel may assume of its arrays."""

from typing import overload

from xtensor._cuda.tensor import WIDEST_ACCESS, DType, Tensor


@overload
def dense(x: Tensor, dtype: DType, size: int) -> Tensor: ...
@overload
def dense(x: Tensor | None, dtype: DType, size: int) -> Tensor | None: ...
def dense(x: Tensor | None, dtype: DType, size: int) -> Tensor | None:
    """`x`, once it is sure to hold what a kernel will take it to."""
    if x and not (x.dtype == dtype and x.size == size and x.is_contiguous):
        raise ValueError(
            f"expected {size} contiguous items of {dtype}, not an array of {x.dtype} with shape "
            f"{x.shape}"
        )
    return x


def pack_count(*arrays: Tensor | None) -> int:
    """How many items of each dense array one access can take."""
    given = [x for x in arrays if x]
    count = WIDEST_ACCESS // max(x.dtype.itemsize for x in given)
    return 1 if any(x.offset % (count * x.dtype.itemsize) for x in given) else count
