"""Patterns that grow on a grid of cells: a chemical reaction, and the game of life."""

from types import ModuleType

import numpy as np

from benchmarks.compiled.program import Array, Kernel, Program, Uniform, repeat

REACTION_STEPS = 50
GENERATIONS = 4
U_SPREAD, V_SPREAD = 0.16, 0.08

f32 = np.float32


def _react(xp: ModuleType, u: Array, v: Array, feed: float, kill: float) -> tuple[Array, Array]:
    def laplacian(f: Array) -> Array:
        vertical = xp.roll(f, 1, axis=0) + xp.roll(f, -1, axis=0)
        return vertical + xp.roll(f, 1, axis=1) + xp.roll(f, -1, axis=1) - 4 * f

    reaction = u * v * v
    u += U_SPREAD * laplacian(u) - reaction + feed * (1 - u)
    v += V_SPREAD * laplacian(v) + reaction - (feed + kill) * v
    return u, v


def gray_scott(xp: ModuleType, u: Array, v: Array, feed: float, kill: float) -> tuple[Array, ...]:
    for _ in range(REACTION_STEPS):
        _react(xp, u, v, feed, kill)
    return u, v


def gray_scott_jax(
    jnp: ModuleType, u: Array, v: Array, feed: float, kill: float
) -> tuple[Array, ...]:
    return repeat(REACTION_STEPS, lambda u, v: _react(jnp, u, v, feed, kill), u, v)


def gray_scott_numba(nb: ModuleType) -> Kernel:
    @nb.njit(inline="always")
    def cell(
        u: Array, v: Array, i: int, j: int, west: int, east: int, feed: float, kill: float
    ) -> tuple[float, float]:
        north, south = i - 1, (i + 1 if i + 1 < len(u) else 0)
        a, b = u[i, j], v[i, j]
        spread_a = u[north, j] + u[south, j] + u[i, west] + u[i, east] - f32(4) * a
        spread_b = v[north, j] + v[south, j] + v[i, west] + v[i, east] - f32(4) * b
        reaction = a * b * b
        return (
            a + (f32(U_SPREAD) * spread_a - reaction + feed * (f32(1) - a)),
            b + (f32(V_SPREAD) * spread_b + reaction - (feed + kill) * b),
        )

    @nb.njit(parallel=True)
    def step(u: Array, v: Array, new_u: Array, new_v: Array, feed: float, kill: float) -> None:
        last = u.shape[1] - 1
        for row in nb.prange(len(u)):
            i = np.int64(row)  # prange counts without a sign
            # The ends of a row wrap around. They are kept apart, so that the rest is vectorised.
            new_u[i, 0], new_v[i, 0] = cell(u, v, i, 0, last, 1, feed, kill)
            for j in range(1, last):
                new_u[i, j], new_v[i, j] = cell(u, v, i, j, j - 1, j + 1, feed, kill)
            new_u[i, last], new_v[i, last] = cell(u, v, i, last, last - 1, 0, feed, kill)

    @nb.njit
    def run(u: Array, v: Array, feed: float, kill: float) -> tuple[Array, Array]:
        new_u, new_v = np.empty_like(u), np.empty_like(v)
        for _ in range(REACTION_STEPS):
            step(u, v, new_u, new_v, feed, kill)
            u, v, new_u, new_v = new_u, new_v, u, v
        return u, v

    return run


def _alive(board: Array) -> Array:
    neighbours = (
        board[:-2, :-2]
        + board[:-2, 1:-1]
        + board[:-2, 2:]
        + board[1:-1, :-2]
        + board[1:-1, 2:]
        + board[2:, :-2]
        + board[2:, 1:-1]
        + board[2:, 2:]
    )
    return (neighbours == 3) | ((board[1:-1, 1:-1] == 1) & (neighbours == 2))


def life(xp: ModuleType, board: Array) -> Array:
    for _ in range(GENERATIONS):
        board[1:-1, 1:-1] = _alive(board)
    return board


def life_jax(jnp: ModuleType, board: Array) -> tuple[Array]:
    def step(board: Array) -> tuple[Array]:
        return (board.at[1:-1, 1:-1].set(_alive(board).astype(board.dtype)),)

    return repeat(GENERATIONS, step, board)


def life_numba(nb: ModuleType) -> Kernel:
    @nb.njit(parallel=True)
    def step(board: Array, new: Array) -> None:
        for i in nb.prange(1, board.shape[0] - 1):
            for j in range(1, board.shape[1] - 1):
                above = board[i - 1, j - 1] + board[i - 1, j] + board[i - 1, j + 1]
                below = board[i + 1, j - 1] + board[i + 1, j] + board[i + 1, j + 1]
                neighbours = np.uint8(above + board[i, j - 1] + board[i, j + 1] + below)
                new[i, j] = (neighbours == 3) | ((board[i, j] == 1) & (neighbours == 2))

    def run(board: Array) -> Array:
        new = board.copy()
        for _ in range(GENERATIONS):
            step(board, new)
            board, new = new, board
        return board

    return run


PROGRAMS = [
    Program(
        f"Gray-Scott with roll 256x256, {REACTION_STEPS} steps",
        gray_scott,
        gray_scott_jax,
        gray_scott_numba,
        (Uniform((256, 256), "float32", 0.4, 0.6), Uniform((256, 256), "float32", 0.2, 0.3)),
        scalars=(0.035, 0.06),
        writes=(0, 1),
    ),
    Program(
        f"game of life 2048x2048, {GENERATIONS} steps",
        life,
        life_jax,
        life_numba,
        (Uniform((2048, 2048), "uint8", 0, 2),),
        writes=(0,),
    ),
]
