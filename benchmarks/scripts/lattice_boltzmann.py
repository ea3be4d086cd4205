"""Laminar flow past a cylinder, by the D2Q9 lattice Boltzmann method."""

import numpy as np

nx, ny = 300, 80
tau, inflow, steps = 0.8, 0.05, 300

cx = np.array([0, 1, 0, -1, 0, 1, -1, -1, 1])
cy = np.array([0, 0, 1, 0, -1, 1, 1, -1, -1])
weights = np.array([4 / 9] + [1 / 9] * 4 + [1 / 36] * 4)
opposite = [0, 3, 4, 1, 2, 7, 8, 5, 6]

X, Y = np.meshgrid(np.arange(nx), np.arange(ny), indexing="ij")
cylinder = (X - nx / 4) ** 2 + (Y - ny / 2 - 1) ** 2 < (ny / 8) ** 2


def equilibrium(rho, ux, uy):
    feq = np.zeros((9, nx, ny))
    speed2 = ux**2 + uy**2
    for i in range(9):
        cu = 3 * (cx[i] * ux + cy[i] * uy)
        feq[i] = rho * weights[i] * (1 + cu + 0.5 * cu**2 - 1.5 * speed2)
    return feq


f = equilibrium(np.ones((nx, ny)), np.full((nx, ny), inflow), np.zeros((nx, ny)))

for step in range(1, steps + 1):
    rho = f.sum(axis=0)
    ux = np.sum(f * cx[:, None, None], axis=0) / rho
    uy = np.sum(f * cy[:, None, None], axis=0) / rho

    post = f - (f - equilibrium(rho, ux, uy)) / tau
    for i in range(9):
        post[i, cylinder] = f[opposite[i], cylinder]
    for i in range(9):
        f[i] = np.roll(np.roll(post[i], cx[i], axis=0), cy[i], axis=1)

    if step % 60 == 0:
        drag = 2 * np.dot(cx, f[:, cylinder].sum(axis=1))
        print(f"step {step}: mean speed {ux[~cylinder].mean():.6g}, momentum in wall {drag:.6g}")

curl = (np.roll(uy, -1, 0) - np.roll(uy, 1, 0)) - (np.roll(ux, -1, 1) - np.roll(ux, 1, 1))
curl[cylinder] = np.nan
print(f"vorticity from {np.nanmin(curl):.6g} to {np.nanmax(curl):.6g}")
print(f"density from {rho[~cylinder].min():.6g} to {rho[~cylinder].max():.6g}")
