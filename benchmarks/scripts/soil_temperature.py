"""Seasonal heat flow into layered soil: implicit steps, with the Thomas algorithm in loops."""

import numpy as np


def thomas(lower, diagonal, upper, rhs):
    n = len(rhs)
    c, d, x = np.zeros(n), np.zeros(n), np.zeros(n)
    c[0] = upper[0] / diagonal[0]
    d[0] = rhs[0] / diagonal[0]
    for i in range(1, n):
        pivot = diagonal[i] - lower[i] * c[i - 1]
        c[i] = upper[i] / pivot
        d[i] = (rhs[i] - lower[i] * d[i - 1]) / pivot
    x[-1] = d[-1]
    for i in range(n - 2, -1, -1):
        x[i] = d[i] - c[i] * x[i + 1]
    return x


rng = np.random.default_rng(9)
nodes, days = 400, 1460
depth = np.linspace(0, 12, nodes)
dz = depth[1] - depth[0]
kappa = np.interp(depth, [0, 1, 4, 12], [0.03, 0.05, 0.09, 0.11])  # square metres a day
air = 6 - 14 * np.cos(2 * np.pi * np.arange(days) / 365) + rng.normal(0, 2.5, days)

lower, diagonal, upper = np.zeros(nodes), np.ones(nodes), np.zeros(nodes)
for i in range(1, nodes - 1):
    lower[i] = -0.5 * (kappa[i - 1] + kappa[i]) / dz**2
    upper[i] = -0.5 * (kappa[i + 1] + kappa[i]) / dz**2
    diagonal[i] = 1 - lower[i] - upper[i]

T = np.full(nodes, 6.0)
history = np.zeros((days, nodes))
for day in range(days):
    T[0] = air[day]
    T = thomas(lower, diagonal, upper, T)
    history[day] = T

year = history[-365:]
print(f"frost reaches {depth[(year < 0).any(axis=0)].max():.6g} m")
for i in range(20, 200, 40):
    print(f"{depth[i]:.2f} m: range {np.ptp(year[:, i]):.6g} K, warmest day {year[:, i].argmax()}")
