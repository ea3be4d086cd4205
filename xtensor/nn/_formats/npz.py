"""The files of `numpy.savez` and `numpy.savez_compressed`."""

from tokenize import TokenError
from typing import IO, Any
from zipfile import ZipFile

import numpy as np

import xtensor as xt


def read(archive: ZipFile, device: xt.Device) -> dict[str, Any]:
    state = {}
    for name in archive.namelist():
        key = name.removesuffix(".npy")
        with archive.open(name) as member:
            state[key] = _read_member(member, key, device)
    return state


def _read_member(member: IO[bytes], key: str, device: xt.Device) -> Any:
    try:
        values = np.lib.format.read_array(member, allow_pickle=False)
    except (ValueError, TypeError, SyntaxError, TokenError, OverflowError) as error:
        raise ValueError(f"{key!r} is damaged, or holds pickled objects: {error}") from None
    # The checksum is verified at the end, which a shape that is too small would never reach.
    if member.read(1):
        raise ValueError(f"{key!r} is damaged: it is longer than its shape says")
    if values.dtype.kind == "U":
        return values.tolist()
    try:
        # Nothing else holds this memory, so autograd need not guard against writes to it.
        x = xt.Device("cpu")._runtime.adopt(
            values.astype(values.dtype.newbyteorder("="), copy=False)
        )
    except TypeError:
        raise ValueError(
            f"{key!r} has dtype {values.dtype}, which xtensor lacks; read it with numpy.load"
        ) from None
    return x.to_device(device)
