"""From the bytes of a file to Arrays."""

import sys
from typing import IO

import numpy as np

import xtensor as xt
from xtensor._namespace.common.types import DType
from xtensor._native import Array

# A zip member is read through a temporary of the size asked for.
_PIECE = 2**22


def read_values(file: IO[bytes], nbytes: int, dtype: DType, byteorder: str) -> Array:
    """The next bytes of a file as a vector on the CPU, in this machine's byte order."""
    raw = xt.empty(nbytes, dtype=xt.uint8, device="cpu")
    room, done = np.asarray(raw), 0
    while done < nbytes:
        count = file.readinto(room[done : done + _PIECE])  # type: ignore[attr-defined]
        if not count:
            raise ValueError("it is cut short")
        done += count
    whole = nbytes - nbytes % dtype.itemsize
    if byteorder != sys.byteorder:
        room[:whole].view(dtype).byteswap(inplace=True)
    return raw[:whole].view(dtype)


def are_counts(values: object) -> bool:
    """Whether this can be a shape, or strides or offsets that are not negative."""
    return isinstance(values, list | tuple) and all(
        type(n) is int and 0 <= n < 2**63 for n in values
    )
