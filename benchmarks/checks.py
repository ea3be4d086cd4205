"""Compares the result of a library with NumPy's."""

from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.libraries import Library
from benchmarks.row import Row

BLOCK = 2**16  # elements compared at once, which keeps the check in cache


def as_numpy(result: Any, library: Library) -> tuple[np.ndarray, ...]:
    is_several = isinstance(result, tuple | list) and len(result) < 10
    return tuple(map(library.to_numpy, result if is_several else [result]))


def find_fault(parts: tuple[np.ndarray, ...], folder: Path, accumulates: bool) -> str | None:
    """How a result differs from the reference in the folder, if it does."""
    expected = [np.load(path, mmap_mode="r") for path in sorted(folder.iterdir())]
    for got, want in zip(parts, expected, strict=True):
        if fault := difference(got, np.asarray(want), accumulates):
            return fault
    return None


def comparable(row: Row, result: Any, library: Library) -> tuple[np.ndarray, ...]:
    parts = as_numpy(result, library)
    if row.canonical is None:
        return parts
    return row.canonical(parts, *(x.generate(seed) for seed, x in enumerate(row.inputs)))


def difference(got: np.ndarray, want: np.ndarray, accumulates: bool) -> str | None:
    """Floats may differ by 8 eps each or, where errors add up, by sqrt(eps) of the largest."""
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"gave {got.dtype} {got.shape}, not {want.dtype} {want.shape}"
    rtol = atol = 0.0
    if want.dtype.kind in "fc" and want.size:
        eps = np.finfo(want.dtype).eps
        rtol, atol = (0.0, eps**0.5 * np.nanmax(abs(want))) if accumulates else (8 * eps, 0)
    got, want = got.reshape(-1), want.reshape(-1)
    for start in range(0, want.size, BLOCK):
        x, y = got[start : start + BLOCK], want[start : start + BLOCK]
        close = x == y
        if not close.all() and want.dtype.kind in "fc":
            close |= (abs(x - y) <= atol + rtol * abs(y)) | (x != x) & (y != y)
        if not close.all():
            i = close.argmin()
            return f"gave {x[i]}, not {y[i]}, at element {start + i}"
    return None
