"""From the bytes of a file to Arrays."""

import sys
from typing import IO, Any

import numpy as np

import xtensor as xt
from xtensor._namespace.common.limits import retry_if_out_of_memory
from xtensor._namespace.common.types import DType
from xtensor._native import Array

# A zip member is read through a temporary of the size asked for.
_PIECE = 2**22


def read_values(file: IO[bytes], nbytes: int, dtype: DType, byteorder: str) -> Any:
    """The next bytes of a file as a NumPy vector in this machine's byte order."""
    raw = retry_if_out_of_memory(np.empty, nbytes, np.uint8)
    done = 0
    while done < nbytes:
        count = file.readinto(raw[done : done + _PIECE])  # type: ignore[attr-defined]
        if not count:
            raise ValueError("it is cut short")
        done += count
    values = raw[: nbytes - nbytes % dtype.itemsize].view(dtype)
    return values if byteorder == sys.byteorder else values.byteswap(inplace=True)


def adopt(values: Any) -> Array:
    """An Array on a NumPy array that nothing else holds, which autograd therefore need not copy."""
    return xt.Device("cpu")._runtime.adopt(values)


def are_counts(values: object) -> bool:
    """Whether this can be a shape, or strides or offsets that are not negative."""
    return isinstance(values, list | tuple) and all(
        type(n) is int and 0 <= n < 2**63 for n in values
    )
