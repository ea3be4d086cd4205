"""The record that declares one row of a table, and its random inputs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import numpy as np

Kind = Literal["normal", "positive", "mask", "sparse", "index", "sorted", "gaps", "definite"]


@dataclass(frozen=True)
class Input:
    """Random data. The kinds are: standard normal, or integers over a hundred values; in [0.5, 2);
    half true; one in a thousand true; positions below the size; normal and in order; normal with a
    tenth NaN; and well-conditioned positive definite matrices. Without axes it is a scalar.
    """

    shape: tuple[int, ...]
    dtype: str = "float64"
    kind: Kind = "normal"
    is_numpys: bool = False  # it stays NumPy's array for every library

    def generate(self, seed: int) -> np.ndarray:
        if self.kind == "definite":
            a = Input(self.shape).generate(seed)
            return (a @ a.mT + self.shape[-1] * np.eye(self.shape[-1])).astype(self.dtype)
        return _draw(self.kind, math.prod(self.shape), self.dtype, seed).reshape(self.shape)


@lru_cache(maxsize=6)
def _draw(kind: Kind, size: int, dtype: str, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    match kind:
        case "normal" if dtype.startswith("complex"):
            return rng.standard_normal(2 * size).view(complex).astype(dtype)
        case "normal" | "positive" if "int" in dtype:
            least = 1 if kind == "positive" or dtype.startswith("u") else -50
            return rng.integers(least, least + 100, size, dtype)
        case "normal" if dtype == "float16":
            return rng.standard_normal(size).astype(dtype)
        case "normal":
            return rng.standard_normal(size, dtype)
        case "positive":
            return 0.5 + 1.5 * rng.random(size, dtype)
        case "mask":
            return rng.integers(2, size=size, dtype=bool)
        case "sparse":
            return rng.random(size) < 0.001
        case "sorted":
            return np.sort(rng.standard_normal(size))
        case "gaps":
            return np.where(rng.random(size) < 0.1, np.nan, rng.standard_normal(size))
        case _:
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
    scipy: str | None = None
    uses: tuple[Callable[..., Any], ...] = ()
    jit: bool = True
    # Rounding errors add up, so the reference is computed in float64 and the tolerance is wider.
    accumulates: bool = False
    # Maps (result, *inputs) to the arrays to compare, where several results are right.
    canonical: Callable[..., tuple[np.ndarray, ...]] | None = None
    without: tuple[str, ...] = ()  # libraries that are left out
    writes: bool = False  # the code is a statement, and the result is what it leaves in `a`
    bytes_moved: int = 0  # if given, the bandwidth is reported too

    def spelling(self, library: str) -> str:
        return getattr(self, library, None) or (library == "cupy" and self.numpy) or self.code
