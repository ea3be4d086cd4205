"""The record that declares one row of a table, and its random inputs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import numpy as np

Kind = Literal["normal", "positive", "mask", "index"]


@dataclass(frozen=True)
class Input:
    """Random data: standard normal, in [0.5, 2), half true, or positions below its own size."""

    shape: tuple[int, ...]
    dtype: str = "float64"
    kind: Kind = "normal"

    def generate(self, seed: int) -> np.ndarray:
        return _draw(self.kind, math.prod(self.shape), self.dtype, seed).reshape(self.shape)


@lru_cache(maxsize=6)
def _draw(kind: Kind, size: int, dtype: str, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    match kind:
        case "normal":
            return rng.standard_normal(size, dtype)
        case "positive":
            return 0.5 + 1.5 * rng.random(size, dtype)
        case "mask":
            return rng.integers(2, size=size, dtype=bool)
        case "index":
            return rng.integers(size, size=size)


@dataclass(frozen=True)
class Row:
    """One piece of work.

    `code` is an expression in the namespace `xp`, the inputs `a`, `b`, `c`, ... and the functions
    in `uses`. It is text so that it can be compiled into the timing loop, with no call around it.
    """

    name: str
    code: str
    inputs: tuple[Input, ...]
    # A library's own spelling, where that is faster than the standard's or the only one.
    numpy: str | None = None
    torch: str | None = None
    jax: str | None = None
    cupy: str | None = None  # by default NumPy's
    uses: tuple[Callable[..., Any], ...] = ()
    jit: bool = True
    # Rounding errors add up, so the reference is computed in float64 and the tolerance is wider.
    accumulates: bool = False
    # Maps (result, *inputs) to the arrays to compare, where several results are right.
    canonical: Callable[..., tuple[np.ndarray, ...]] | None = None
    without: tuple[str, ...] = ()  # libraries that are left out
    bytes_moved: int = 0  # if given, the bandwidth is reported too

    def spelling(self, library: str) -> str:
        return getattr(self, library, None) or (library == "cupy" and self.numpy) or self.code
