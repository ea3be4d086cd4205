"""Flow in a lid-driven cavity, by Chorin's projection with Jacobi sweeps for the pressure."""

import numpy as np

n = 129
steps, sweeps = 150, 40
rho, nu, dt = 1.0, 0.05, 2e-4
h = 1 / (n - 1)


def ddx(f):
    return (f[1:-1, 2:] - f[1:-1, :-2]) / (2 * h)


def ddy(f):
    return (f[2:, 1:-1] - f[:-2, 1:-1]) / (2 * h)


def laplacian(f):
    return (f[1:-1, 2:] + f[1:-1, :-2] + f[2:, 1:-1] + f[:-2, 1:-1] - 4 * f[1:-1, 1:-1]) / h**2


def solve_pressure(p, source):
    for _ in range(sweeps):
        pn = p.copy()
        neighbours = pn[1:-1, 2:] + pn[1:-1, :-2] + pn[2:, 1:-1] + pn[:-2, 1:-1]
        p[1:-1, 1:-1] = 0.25 * (neighbours - h**2 * source)
        p[:, -1] = p[:, -2]
        p[:, 0] = p[:, 1]
        p[0, :] = p[1, :]
        p[-1, :] = 0
    return p


u = np.zeros((n, n))
v = np.zeros((n, n))
p = np.zeros((n, n))
u[-1, :] = 1.0
inner = np.s_[1:-1, 1:-1]

for step in range(1, steps + 1):
    du = -u[inner] * ddx(u) - v[inner] * ddy(u) + nu * laplacian(u)
    dv = -u[inner] * ddx(v) - v[inner] * ddy(v) + nu * laplacian(v)
    u[inner] += dt * du
    v[inner] += dt * dv
    p = solve_pressure(p, rho / dt * (ddx(u) + ddy(v)))
    u[inner] -= dt / rho * ddx(p)
    v[inner] -= dt / rho * ddy(p)
    if step % 30 == 0:
        print(f"step {step}: kinetic energy {0.5 * np.sum(u**2 + v**2) * h**2:.6g}")

vorticity = ddx(v) - ddy(u)
print(f"largest vorticity {np.abs(vorticity).max():.6g}")
print(f"strongest backflow on the centre line {u[:, n // 2].min():.6g}")
