"""Loops over time on many systems that do not touch each other."""

from types import ModuleType

from benchmarks.compiled.program import Array, Kernel, Program, Uniform, repeat

LORENZ_STEPS = 50
BOUNCE_STEPS = 10
GRAVITY = 9.81


def _lorenz_step(x: Array, y: Array, z: Array, dt: float) -> tuple[Array, Array, Array]:
    dx = 10 * (y - x)
    dy = x * (28 - z) - y
    dz = x * y - 8 / 3 * z
    return x + dt * dx, y + dt * dy, z + dt * dz


def lorenz(xp: ModuleType, x: Array, y: Array, z: Array, dt: float) -> tuple[Array, ...]:
    for _ in range(LORENZ_STEPS):
        x, y, z = _lorenz_step(x, y, z, dt)
    return x, y, z


def lorenz_jax(jnp: ModuleType, x: Array, y: Array, z: Array, dt: float) -> tuple[Array, ...]:
    return repeat(LORENZ_STEPS, lambda x, y, z: _lorenz_step(x, y, z, dt), x, y, z)


def lorenz_numba(nb: ModuleType) -> Kernel:
    step = nb.njit(_lorenz_step)

    # With time as the inner loop, each step would wait for the last, and nothing be vectorised.
    @nb.njit(parallel=True)
    def run(x0: Array, y0: Array, z0: Array, dt: float) -> tuple[Array, ...]:
        x, y, z = x0.copy(), y0.copy(), z0.copy()
        for _ in range(LORENZ_STEPS):
            for i in nb.prange(len(x)):
                x[i], y[i], z[i] = step(x[i], y[i], z[i], dt)
        return x, y, z

    return run


def bounce(xp: ModuleType, y: Array, v: Array, dt: float, kept: float) -> tuple[Array, Array]:
    """Balls fall, and keep a part of their speed when they hit the floor."""
    for _ in range(BOUNCE_STEPS):
        v -= GRAVITY * dt
        y += v * dt
        hit = y < 0
        y[hit] = 0
        v[hit] *= -kept
    return y, v


def bounce_jax(jnp: ModuleType, y: Array, v: Array, dt: float, kept: float) -> tuple[Array, ...]:
    def step(y: Array, v: Array) -> tuple[Array, Array]:
        v = v - GRAVITY * dt
        y = y + v * dt
        return jnp.where(y < 0, 0, y), jnp.where(y < 0, -kept * v, v)

    return repeat(BOUNCE_STEPS, step, y, v)


def bounce_numba(nb: ModuleType) -> Kernel:
    @nb.njit(parallel=True)
    def run(y: Array, v: Array, dt: float, kept: float) -> tuple[Array, Array]:
        for i in nb.prange(len(y)):
            height, speed = y[i], v[i]
            for _ in range(BOUNCE_STEPS):
                speed -= GRAVITY * dt
                height += speed * dt
                if height < 0:
                    height, speed = 0.0, -kept * speed
            y[i], v[i] = height, speed
        return y, v

    return run


PROGRAMS = [
    Program(
        f"Lorenz systems 2**16, {LORENZ_STEPS} steps",
        lorenz,
        lorenz_jax,
        lorenz_numba,
        (Uniform((2**16,), "float64", -15, 15),) * 2 + (Uniform((2**16,), "float64", 10, 40),),
        scalars=(0.005,),
    ),
    Program(
        f"bouncing with masks 2**18, {BOUNCE_STEPS} steps",
        bounce,
        bounce_jax,
        bounce_numba,
        (Uniform((2**18,), "float64", 0, 2), Uniform((2**18,), "float64", -3, 3)),
        scalars=(0.05, 0.8),
        writes=(0, 1),
    ),
]
