"""Molecular dynamics of a Lennard-Jones crystal in a periodic box, by velocity Verlet."""

import numpy as np

np.random.seed(42)
cells, density, temperature = 4, 0.95, 0.6
dt, steps, cutoff = 0.004, 160, 2.5

basis = np.array([[0, 0, 0], [0.5, 0.5, 0], [0.5, 0, 0.5], [0, 0.5, 0.5]])
corners = np.array([[i, j, k] for i in range(cells) for j in range(cells) for k in range(cells)])
N = len(corners) * len(basis)
L = (N / density) ** (1 / 3)
pos = (corners[:, None, :] + basis).reshape(-1, 3) * L / cells
vel = np.random.randn(N, 3) * np.sqrt(temperature)
vel -= vel.mean(axis=0)


def separations(pos):
    d = pos[:, np.newaxis, :] - pos[np.newaxis, :, :]
    return d - L * np.round(d / L)


def forces(pos):
    d = separations(pos)
    r2 = np.sum(d**2, axis=-1)
    np.fill_diagonal(r2, np.inf)
    inv6 = np.where(r2 < cutoff**2, 1 / r2**3, 0.0)
    strength = 24 * (2 * inv6**2 - inv6) / r2
    potential = 2 * np.sum(inv6**2 - inv6)
    return np.sum(strength[:, :, np.newaxis] * d, axis=1), potential


force, potential = forces(pos)
for step in range(1, steps + 1):
    vel += 0.5 * dt * force
    pos = (pos + dt * vel) % L
    force, potential = forces(pos)
    vel += 0.5 * dt * force
    if step % 40 == 0:
        kinetic = 0.5 * (vel**2).sum()
        print(f"{step:4d}  T = {2 * kinetic / (3 * N):.6g}  E/N = {(kinetic + potential) / N:.6g}")

r = np.linalg.norm(separations(pos), axis=2)[np.triu_indices(N, k=1)]
counts, edges = np.histogram(r, bins=50, range=(0, L / 2))
shells = 4 / 3 * np.pi * np.diff(edges**3)
g = 2 * counts / (N * density * shells)
print(f"first peak of g(r): {g.max():.6g} at r = {edges[g.argmax()]:.6g}")
