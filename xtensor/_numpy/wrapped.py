"""Names that run in NumPy, but whose results are no plain arrays that the core could convert."""

from typing import Any

import numpy as np

from xtensor import _native
from xtensor._numpy.calls import in_numpy

__all__ = ["load", "vectorize"]


class vectorize(np.vectorize):
    """A function of scalars, applied to each element. It runs in NumPy, and gives Arrays."""

    __module__ = "xtensor.numpy"  # type: ignore[assignment]

    def __call__(self, *args: Any, **options: Any) -> Any:
        return in_numpy(super().__call__, args, options)


class NpzFile(np.lib.npyio.NpzFile):
    def __getitem__(self, key: str) -> Any:
        return _native.call_in_numpy(super().__getitem__, (key,), {})


def load(*args: Any, **options: Any) -> Any:
    """NumPy's `load`. The arrays of an archive are Arrays too."""
    loaded = in_numpy(np.load, args, options)
    if type(loaded) is np.lib.npyio.NpzFile:
        loaded.__class__ = NpzFile
    return loaded


load.__wrapped__ = np.load  # type: ignore[attr-defined]
