"""The two-dimensional Ising model across its transition, with checkerboard updates."""

import numpy as np

rng = np.random.default_rng(1925)
L = 192
warmup, measured = 40, 80
black = np.indices((L, L)).sum(axis=0) % 2 == 0


def neighbour_sum(spins):
    return (
        np.roll(spins, 1, axis=0)
        + np.roll(spins, -1, axis=0)
        + np.roll(spins, 1, axis=1)
        + np.roll(spins, -1, axis=1)
    )


def sweep(spins, beta):
    for colour in (black, ~black):
        cost = 2 * spins * neighbour_sum(spins)
        flip = (rng.random((L, L)) < np.exp(-beta * cost)) & colour
        spins[flip] *= -1


print("   T   energy     |m|      heat capacity  susceptibility")
for T in np.linspace(1.8, 2.8, 6):
    spins = rng.choice([-1, 1], size=(L, L), p=[0.1, 0.9])
    energies, magnetisations = [], []
    for i in range(warmup + measured):
        sweep(spins, 1 / T)
        if i >= warmup:
            energies.append(-0.5 * np.mean(spins * neighbour_sum(spins)))
            magnetisations.append(abs(spins.mean()))
    heat = np.var(energies) * L**2 / T**2
    chi = np.var(magnetisations) * L**2 / T
    print(f"{T:.2f} {np.mean(energies):.6g} {np.mean(magnetisations):.6g} {heat:.6g} {chi:.6g}")
