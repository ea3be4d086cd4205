"""Chains that end in a reduction."""

import math
from types import ModuleType

import numpy as np

from benchmarks.compiled.program import Array, Kernel, Program, Uniform
from benchmarks.programs import distances


def log_likelihood(
    xp: ModuleType, x: Array, y: Array, error: Array, slope: float, noise: float
) -> Array:
    """Of a line through points that have errors of their own, and a shared one."""
    variance = error**2 + noise**2
    return -0.5 * xp.sum((y - slope * x) ** 2 / variance + xp.log(2 * math.pi * variance))


def log_likelihood_numba(nb: ModuleType) -> Kernel:
    @nb.njit(parallel=True)
    def run(x: Array, y: Array, error: Array, slope: float, noise: float) -> float:
        total = 0.0
        for i in nb.prange(len(x)):
            variance = error[i] ** 2 + noise**2
            total += (y[i] - slope * x[i]) ** 2 / variance + math.log(2 * math.pi * variance)
        return -0.5 * total

    return run


def column_errors(xp: ModuleType, truth: Array, guess: Array, floor: float) -> Array:
    """The root mean square of the relative error, in each column."""
    return xp.sqrt(xp.mean(((guess - truth) / (xp.abs(truth) + floor)) ** 2, axis=0))


def column_errors_numba(nb: ModuleType) -> Kernel:
    @nb.njit(parallel=True)
    def add_up(truth: Array, guess: Array, floor: float, sums: Array) -> None:
        rows, parts = len(truth), len(sums)
        for part in nb.prange(parts):
            for i in range(rows * part // parts, rows * (part + 1) // parts):
                for j in range(truth.shape[1]):
                    error = (guess[i, j] - truth[i, j]) / (abs(truth[i, j]) + floor)
                    sums[part, j] += error * error

    def run(truth: Array, guess: Array, floor: float) -> Array:
        # Each thread adds whole rows into sums of its own, so that memory is read in order.
        sums = np.zeros((nb.get_num_threads(), truth.shape[1]), truth.dtype)
        add_up(truth, guess, floor, sums)
        return np.sqrt(sums.sum(axis=0) / len(truth))

    return run


def distances_numba(nb: ModuleType) -> Kernel:
    @nb.njit(parallel=True)
    def run(x: Array, y: Array) -> Array:
        result = np.empty((len(x), len(y)), x.dtype)
        for i in nb.prange(len(x)):
            for j in range(len(y)):
                total = np.float32(0)
                for k in range(x.shape[1]):
                    gap = x[i, k] - y[j, k]
                    total += gap * gap
                result[i, j] = math.sqrt(total)
        return result

    return run


def gravity(xp: ModuleType, position: Array, mass: Array, softening: float) -> Array:
    """The acceleration of each body towards all the others."""
    x, y, z = position[:, 0:1], position[:, 1:2], position[:, 2:3]
    dx, dy, dz = x.T - x, y.T - y, z.T - z
    r2 = dx**2 + dy**2 + dz**2 + softening**2
    pull = mass / (r2 * xp.sqrt(r2))
    return xp.stack([xp.sum(d * pull, axis=1) for d in (dx, dy, dz)], axis=1)


def gravity_numba(nb: ModuleType) -> Kernel:
    @nb.njit(parallel=True)
    def run(position: Array, mass: Array, softening: float) -> Array:
        acceleration = np.empty_like(position)
        for i in nb.prange(len(mass)):
            ax = ay = az = 0.0
            for j in range(len(mass)):
                dx = position[j, 0] - position[i, 0]
                dy = position[j, 1] - position[i, 1]
                dz = position[j, 2] - position[i, 2]
                r2 = dx**2 + dy**2 + dz**2 + softening**2
                pull = mass[j] / (r2 * math.sqrt(r2))
                ax, ay, az = ax + dx * pull, ay + dy * pull, az + dz * pull
            acceleration[i, 0], acceleration[i, 1], acceleration[i, 2] = ax, ay, az
        return acceleration

    return run


PROGRAMS = [
    Program(
        "log-likelihood 2**22",
        log_likelihood,
        log_likelihood,
        log_likelihood_numba,
        (Uniform((2**22,), "float64", -1, 1),) * 2 + (Uniform((2**22,), "float64", 0.1, 0.5),),
        scalars=(0.7, 0.3),
        reduced=2**22,
    ),
    Program(
        "errors by column 4096x4096",
        column_errors,
        column_errors,
        column_errors_numba,
        (Uniform((4096, 4096), "float32", -1, 1),) * 2,
        scalars=(0.1,),
        reduced=4096**2,
    ),
    Program(
        "distances 1000x500x16",
        distances,
        distances,
        distances_numba,
        (Uniform((1000, 16), "float32"), Uniform((500, 16), "float32")),
        reduced=1000 * 500 * 16,
    ),
    Program(
        "n bodies 1024x1024",
        gravity,
        gravity,
        gravity_numba,
        (Uniform((1024, 3), "float64", -1, 1), Uniform((1024,), "float64", 0.5, 2)),
        scalars=(0.1,),
        reduced=1024**2,
    ),
]
