"""Stencils for heat and for viscous flow, which store into slices."""

from types import ModuleType

import numpy as np

from benchmarks.compiled.program import Array, Kernel, Program, Uniform, repeat

JACOBI_STEPS = 10
HEAT_STEPS = 4
BURGERS_STEPS = 10


def jacobi(xp: ModuleType, u: Array) -> Array:
    for _ in range(JACOBI_STEPS):
        u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
    return u


def jacobi_jax(jnp: ModuleType, u: Array) -> tuple[Array]:
    def step(u: Array) -> tuple[Array]:
        mean = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
        return (u.at[1:-1, 1:-1].set(mean),)

    return repeat(JACOBI_STEPS, step, u)


def jacobi_numba(nb: ModuleType) -> Kernel:
    @nb.njit(parallel=True)
    def step(u: Array, new: Array) -> None:
        for i in nb.prange(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                new[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])

    @nb.njit
    def run(u: Array) -> Array:
        new = u.copy()
        for _ in range(JACOBI_STEPS):
            step(u, new)
            u, new = new, u
        return u

    return run


def _heated(u: Array, alpha: float) -> Array:
    centre = u[1:-1, 1:-1, 1:-1]
    return centre + alpha * (
        u[:-2, 1:-1, 1:-1]
        + u[2:, 1:-1, 1:-1]
        + u[1:-1, :-2, 1:-1]
        + u[1:-1, 2:, 1:-1]
        + u[1:-1, 1:-1, :-2]
        + u[1:-1, 1:-1, 2:]
        - 6 * centre
    )


def heat(xp: ModuleType, u: Array, new: Array, alpha: float) -> tuple[Array, ...]:
    """Two buffers take turns."""
    for _ in range(HEAT_STEPS):
        new[1:-1, 1:-1, 1:-1] = _heated(u, alpha)
        u, new = new, u
    return u, new


def heat_jax(jnp: ModuleType, u: Array, new: Array, alpha: float) -> tuple[Array, ...]:
    # Swapping the arrays of a loop's state makes XLA copy them, so one pass takes two steps.
    def two_steps(u: Array, new: Array) -> tuple[Array, Array]:
        new = new.at[1:-1, 1:-1, 1:-1].set(_heated(u, alpha))
        return u.at[1:-1, 1:-1, 1:-1].set(_heated(new, alpha)), new

    return repeat(HEAT_STEPS // 2, two_steps, u, new)


def heat_numba(nb: ModuleType) -> Kernel:
    @nb.njit(parallel=True)
    def step(u: Array, new: Array, alpha: float) -> None:
        for i in nb.prange(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                for k in range(1, u.shape[2] - 1):
                    around = u[i - 1, j, k] + u[i + 1, j, k] + u[i, j - 1, k] + u[i, j + 1, k]
                    around = around + u[i, j, k - 1] + u[i, j, k + 1]
                    new[i, j, k] = u[i, j, k] + alpha * (around - np.float32(6) * u[i, j, k])

    def run(u: Array, new: Array, alpha: float) -> tuple[Array, Array]:
        for _ in range(HEAT_STEPS):
            step(u, new, alpha)
            u, new = new, u
        return u, new

    return run


def _advanced(f: Array, u: Array, v: Array, courant: float, viscosity: float) -> Array:
    """The inside of the field `f` after a step of upwind transport by (u, v), and of diffusion."""
    centre = f[1:-1, 1:-1]
    return (
        centre
        - courant * u[1:-1, 1:-1] * (centre - f[1:-1, :-2])
        - courant * v[1:-1, 1:-1] * (centre - f[:-2, 1:-1])
        + viscosity * (f[1:-1, 2:] - 2 * centre + f[1:-1, :-2])
        + viscosity * (f[2:, 1:-1] - 2 * centre + f[:-2, 1:-1])
    )


def burgers(xp: ModuleType, u: Array, v: Array, courant: float, nu: float) -> tuple[Array, Array]:
    """A flow that enters at the first row and column, and leaves freely at the last."""
    for _ in range(BURGERS_STEPS):
        un = u.copy()
        vn = v.copy()
        u[1:-1, 1:-1] = _advanced(un, un, vn, courant, nu)
        v[1:-1, 1:-1] = _advanced(vn, un, vn, courant, nu)
        for f in u, v:
            f[0, :] = 1
            f[:, 0] = 1
            f[-1, :] = f[-2, :]
            f[:, -1] = f[:, -2]
    return u, v


def burgers_jax(
    jnp: ModuleType, u: Array, v: Array, courant: float, nu: float
) -> tuple[Array, ...]:
    def advance(f: Array, u: Array, v: Array) -> Array:
        f = f.at[1:-1, 1:-1].set(_advanced(f, u, v, courant, nu))
        f = f.at[0, :].set(1).at[:, 0].set(1)
        f = f.at[-1, :].set(f[-2, :])
        return f.at[:, -1].set(f[:, -2])

    return repeat(BURGERS_STEPS, lambda u, v: (advance(u, u, v), advance(v, u, v)), u, v)


def burgers_numba(nb: ModuleType) -> Kernel:
    @nb.njit(parallel=True)
    def advance(new: Array, f: Array, u: Array, v: Array, courant: float, nu: float) -> None:
        rows, columns = f.shape
        for i in nb.prange(1, rows - 1):
            for j in range(1, columns - 1):
                new[i, j] = (
                    f[i, j]
                    - courant * u[i, j] * (f[i, j] - f[i, j - 1])
                    - courant * v[i, j] * (f[i, j] - f[i - 1, j])
                    + nu * (f[i, j + 1] - 2 * f[i, j] + f[i, j - 1])
                    + nu * (f[i + 1, j] - 2 * f[i, j] + f[i - 1, j])
                )
            new[i, 0], new[i, columns - 1] = 1, new[i, columns - 2]
        for j in range(columns):
            new[0, j], new[rows - 1, j] = 1, new[rows - 2, j]

    @nb.njit
    def run(u: Array, v: Array, courant: float, nu: float) -> tuple[Array, Array]:
        new_u, new_v = np.empty_like(u), np.empty_like(v)
        for _ in range(BURGERS_STEPS):
            advance(new_u, u, u, v, courant, nu)
            advance(new_v, v, u, v, courant, nu)
            u, v, new_u, new_v = new_u, new_v, u, v
        return u, v

    return run


PROGRAMS = [
    Program(
        f"Jacobi in place 1024x1024, {JACOBI_STEPS} steps",
        jacobi,
        jacobi_jax,
        jacobi_numba,
        (Uniform((1024, 1024), "float64"),),
        writes=(0,),
    ),
    Program(
        f"heat 256x256x256, {HEAT_STEPS} steps",
        heat,
        heat_jax,
        heat_numba,
        (Uniform((256, 256, 256), "float32"),) * 2,
        scalars=(0.1,),
        writes=(0, 1),
    ),
    Program(
        f"Burgers with copies 512x512, {BURGERS_STEPS} steps",
        burgers,
        burgers_jax,
        burgers_numba,
        (Uniform((512, 512), "float64", 1, 2),) * 2,
        scalars=(0.1, 0.05),
        writes=(0, 1),
    ),
]
