"""Updates of the elements that meet a condition, by a boolean index or by `where`."""

from types import ModuleType

import numpy as np

from benchmarks.compiled.program import Array, Kernel, Program, Uniform, repeat

ITERATIONS = 30


def calibrate(xp: ModuleType, x: Array, drift: Array, limit: float) -> Array:
    """Correct the readings of a sensor in place."""
    x[x < 0] = 0
    warm = drift > 0.5
    x[warm] += 0.1 * drift[warm]
    x[x > limit] = limit
    return x


def calibrate_jax(jnp: ModuleType, x: Array, drift: Array, limit: float) -> Array:
    x = jnp.where(x < 0, 0, x)
    x = jnp.where(drift > 0.5, x + 0.1 * drift, x)
    return jnp.where(x > limit, limit, x)


def calibrate_numba(nb: ModuleType) -> Kernel:
    @nb.njit(parallel=True)
    def run(x: Array, drift: Array, limit: float) -> Array:
        for i in nb.prange(len(x)):
            reading = max(x[i], np.float32(0))
            if drift[i] > np.float32(0.5):
                reading += np.float32(0.1) * drift[i]
            x[i] = min(reading, limit)
        return x

    return run


def _iterate(xp: ModuleType, c: Array, z: Array, counts: Array) -> tuple[Array, Array]:
    inside = z.real**2 + z.imag**2 <= 4
    return xp.where(inside, z * z + c, z), counts + inside


def mandelbrot(xp: ModuleType, x: Array, y: Array) -> Array:
    c = x[None, :] + 1j * y[:, None]
    z, counts = xp.zeros_like(c), xp.zeros(c.shape, dtype=xp.int32)
    for _ in range(ITERATIONS):
        z, counts = _iterate(xp, c, z, counts)
    return counts


def mandelbrot_jax(jnp: ModuleType, x: Array, y: Array) -> Array:
    c = x[None, :] + 1j * y[:, None]
    start = jnp.zeros_like(c), jnp.zeros(c.shape, dtype=jnp.int32)
    return repeat(ITERATIONS, lambda z, counts: _iterate(jnp, c, z, counts), *start)[1]


def mandelbrot_numba(nb: ModuleType) -> Kernel:
    # A loop can leave a point as soon as it escapes, which array code cannot.
    @nb.njit(parallel=True)
    def run(x: Array, y: Array) -> Array:
        counts = np.empty((len(y), len(x)), np.int32)
        for i in nb.prange(len(y)):
            for j in range(len(x)):
                c, z, count = complex(x[j], y[i]), 0j, 0
                while count < ITERATIONS and z.real**2 + z.imag**2 <= 4:
                    z = z * z + c
                    count += 1
                counts[i, j] = count
        return counts

    return run


PROGRAMS = [
    Program(
        "masked stores 2**22",
        calibrate,
        calibrate_jax,
        calibrate_numba,
        (Uniform((2**22,), "float32", -0.2, 1.2), Uniform((2**22,), "float32")),
        scalars=(0.95,),
        writes=(0,),
    ),
    Program(
        f"Mandelbrot with where 512x512, {ITERATIONS} steps",
        mandelbrot,
        mandelbrot_jax,
        mandelbrot_numba,
        (
            Uniform((512,), "float64", -2, 0.6, ascending=True),
            Uniform((512,), "float64", -1.2, 1.2, ascending=True),
        ),
    ),
]
