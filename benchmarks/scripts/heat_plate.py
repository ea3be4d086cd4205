"""Heat conduction in a plate with a hot disc, by explicit finite differences."""

import numpy as np

width = height = 0.1  # metres
diffusivity = 4.2e-6  # steel
nx = ny = 400
steps = 500
t_cool, t_hot = 300.0, 700.0

dx, dy = width / nx, height / ny
dt = 0.9 * dx**2 * dy**2 / (2 * diffusivity * (dx**2 + dy**2))

x = np.linspace(0, width, nx)
y = np.linspace(0, height, ny)
X, Y = np.meshgrid(x, y, indexing="ij")

u = t_cool * np.ones((nx, ny))
u[(X - 0.04) ** 2 + (Y - 0.055) ** 2 < 0.015**2] = t_hot


def step(u):
    new = u.copy()
    uxx = (u[2:, 1:-1] - 2 * u[1:-1, 1:-1] + u[:-2, 1:-1]) / dx**2
    uyy = (u[1:-1, 2:] - 2 * u[1:-1, 1:-1] + u[1:-1, :-2]) / dy**2
    new[1:-1, 1:-1] = u[1:-1, 1:-1] + diffusivity * dt * (uxx + uyy)
    # The left and right edges are insulated.
    new[0, :] = new[1, :]
    new[-1, :] = new[-2, :]
    return new


for n in range(1, steps + 1):
    u = step(u)
    if n % 100 == 0:
        print(f"t = {n * dt:.4f} s   max {u.max():.6g} K   std {u.std():.6g} K")

gx, gy = np.gradient(u, dx, dy)
flux = np.hypot(gx, gy)
print(f"steepest gradient: {flux.max():.6g} K/m")
print(f"area above 400 K: {np.count_nonzero(u > 400) * dx * dy * 1e4:.6g} cm^2")
print("profile:", np.round(u[100:260:20, ny // 2], 3))
