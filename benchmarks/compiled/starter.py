"""A program that is run before the others, so that none is charged for starting a compiler."""

from types import ModuleType

import numpy as np

from benchmarks.compiled.program import Array, Kernel, Program, Uniform


def parabola(xp: ModuleType, x: Array) -> Array:
    return x * x + x


def parabola_numba(nb: ModuleType) -> Kernel:
    @nb.njit(parallel=True)
    def run(x: Array) -> Array:
        y = np.empty_like(x)
        for i in nb.prange(len(x)):
            y[i] = x[i] * x[i] + x[i]
        return y

    return run


STARTER = Program("starter", parabola, parabola, parabola_numba, (Uniform((2**20,), "float64"),))
