"""Stencils for waves, which keep several fields."""

from types import ModuleType

import numpy as np

from benchmarks.compiled.program import Array, Kernel, Program, Uniform, repeat

WAVE_STEPS = 6
FDTD_STEPS = 10


def _next_wave(old: Array, u: Array, courant2: float) -> Array:
    centre = u[1:-1, 1:-1]
    laplacian = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * centre
    return 2 * centre - old[1:-1, 1:-1] + courant2 * laplacian


def wave(xp: ModuleType, old: Array, u: Array, new: Array, courant2: float) -> tuple[Array, ...]:
    """Three buffers take turns as the past, the present and the future."""
    for _ in range(WAVE_STEPS):
        new[1:-1, 1:-1] = _next_wave(old, u, courant2)
        old, u, new = u, new, old
    return old, u, new


def wave_jax(
    jnp: ModuleType, old: Array, u: Array, new: Array, courant2: float
) -> tuple[Array, ...]:
    # After three steps each buffer is back in its place, so that XLA need not copy them.
    def three_steps(old: Array, u: Array, new: Array) -> tuple[Array, ...]:
        for _ in range(3):
            old, u, new = u, new.at[1:-1, 1:-1].set(_next_wave(old, u, courant2)), old
        return old, u, new

    return repeat(WAVE_STEPS // 3, three_steps, old, u, new)


def wave_numba(nb: ModuleType) -> Kernel:
    @nb.njit(parallel=True)
    def step(old: Array, u: Array, new: Array, courant2: float) -> None:
        for i in nb.prange(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                around = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]
                laplacian = around - np.float32(4) * u[i, j]
                new[i, j] = np.float32(2) * u[i, j] - old[i, j] + courant2 * laplacian

    def run(old: Array, u: Array, new: Array, courant2: float) -> tuple[Array, ...]:
        for _ in range(WAVE_STEPS):
            step(old, u, new, courant2)
            old, u, new = u, new, old
        return old, u, new

    return run


def fdtd(xp: ModuleType, ez: Array, hx: Array, hy: Array, c: float) -> tuple[Array, ...]:
    """Maxwell's equations on Yee's staggered grid."""
    for _ in range(FDTD_STEPS):
        hx[:, :-1] -= c * (ez[:, 1:] - ez[:, :-1])
        hy[:-1, :] += c * (ez[1:, :] - ez[:-1, :])
        ez[1:, 1:] += c * (hy[1:, 1:] - hy[:-1, 1:] - hx[1:, 1:] + hx[1:, :-1])
    return ez, hx, hy


def fdtd_jax(jnp: ModuleType, ez: Array, hx: Array, hy: Array, c: float) -> tuple[Array, ...]:
    def step(ez: Array, hx: Array, hy: Array) -> tuple[Array, ...]:
        hx = hx.at[:, :-1].set(hx[:, :-1] - c * (ez[:, 1:] - ez[:, :-1]))
        hy = hy.at[:-1, :].set(hy[:-1, :] + c * (ez[1:, :] - ez[:-1, :]))
        curl = hy[1:, 1:] - hy[:-1, 1:] - hx[1:, 1:] + hx[1:, :-1]
        return ez.at[1:, 1:].set(ez[1:, 1:] + c * curl), hx, hy

    return repeat(FDTD_STEPS, step, ez, hx, hy)


def fdtd_numba(nb: ModuleType) -> Kernel:
    @nb.njit(parallel=True)
    def run(ez: Array, hx: Array, hy: Array, c: float) -> tuple[Array, ...]:
        rows, columns = ez.shape
        for _ in range(FDTD_STEPS):
            for i in nb.prange(rows):
                for j in range(columns - 1):
                    hx[i, j] -= c * (ez[i, j + 1] - ez[i, j])
                if i < rows - 1:
                    for j in range(columns):
                        hy[i, j] += c * (ez[i + 1, j] - ez[i, j])
            for i in nb.prange(1, rows):
                for j in range(1, columns):
                    ez[i, j] += c * (hy[i, j] - hy[i - 1, j] - hx[i, j] + hx[i, j - 1])
        return ez, hx, hy

    return run


PROGRAMS = [
    Program(
        f"wave 2048x2048, {WAVE_STEPS} steps",
        wave,
        wave_jax,
        wave_numba,
        (Uniform((2048, 2048), "float32", -1, 1),) * 3,
        scalars=(0.2,),
        writes=(0, 1, 2),
    ),
    Program(
        f"FDTD 1000x1000, {FDTD_STEPS} steps",
        fdtd,
        fdtd_jax,
        fdtd_numba,
        (Uniform((1000, 1000), "float64", -1, 1),) * 3,
        scalars=(0.6,),
        writes=(0, 1, 2),
    ),
]
