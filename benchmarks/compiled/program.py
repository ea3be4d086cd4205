"""The record that declares one program of the compiled group, and its random inputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

Array = Any
Kernel = Callable[..., Any]


@dataclass(frozen=True)
class Uniform:
    """Random data in [low, high)."""

    shape: tuple[int, ...]
    dtype: str
    low: float = 0.0
    high: float = 1.0
    ascending: bool = False

    def generate(self, seed: int) -> np.ndarray:
        values = np.random.default_rng(seed).uniform(self.low, self.high, self.shape)
        return (np.sort(values) if self.ascending else values).astype(self.dtype, copy=False)


@dataclass(frozen=True)
class Program:
    """One program in three versions, which all take the inputs and then the scalars."""

    title: str
    source: Kernel  # takes the namespace first, which is NumPy or xtensor
    jax: Kernel  # takes jax.numpy first, and is put under jax.jit
    numba: Callable[[ModuleType], Kernel]  # takes the module numba, and gives the function
    inputs: tuple[Uniform, ...]
    scalars: tuple[float, ...] = ()
    # Positions of the inputs that are overwritten. Each call gets new copies, which JAX may reuse.
    writes: Sequence[int] = ()
    # If the program ends in a reduction, the number of elements that go into it.
    reduced: int = 0

    @property
    def name(self) -> str:
        return f"{self.title}, {self.inputs[0].dtype}"

    def generate(self) -> list[np.ndarray]:
        return [spec.generate(seed) for seed, spec in enumerate(self.inputs)]

    def version(self, library: str, xp: ModuleType) -> Kernel:
        """The function of the inputs that a library runs."""
        scalars = self.scalars
        if library == "numba":
            import numba

            # Numba takes a Python float for a float64, which would widen a float32 loop.
            scalars = tuple(map(np.dtype(self.inputs[0].dtype).type, scalars))
            function = self.numba(numba)
        else:
            function = partial(self.jax if library == "jax" else self.source, xp)

        def run(*inputs: Array) -> Any:
            return function(*inputs, *scalars)

        if library == "jax":
            import jax

            return jax.jit(run, donate_argnums=tuple(self.writes))
        return run


def repeat(times: int, step: Kernel, *state: Array) -> tuple[Array, ...]:
    """JAX's loop over time: `step` takes the arrays of the state and gives the next ones."""
    from jax import lax

    return lax.fori_loop(0, times, lambda _, arrays: step(*arrays), state)
