"""The potential of random charges in a grounded box, by matrix-free conjugate gradients."""

import numpy as np


def apply_operator(u, h):
    """The negative Laplacian, with zeros beyond the edges."""
    padded = np.pad(u, 1)
    neighbours = padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]
    return (4 * u - neighbours) / h**2


def conjugate_gradients(b, h, tolerance=1e-10, most=5000):
    x = np.zeros_like(b)
    r = b.copy()
    p = r.copy()
    rs = np.vdot(r, r)
    goal = tolerance * np.linalg.norm(b)
    for _ in range(most):
        Ap = apply_operator(p, h)
        alpha = rs / np.sum(p * Ap)
        x += alpha * p
        r -= alpha * Ap
        rs, previous = np.vdot(r, r), rs
        if np.sqrt(rs) < goal:
            return x
        p = r + (rs / previous) * p
    raise RuntimeError("no convergence")


def main():
    rng = np.random.default_rng(3)
    n = 320
    h = 1 / (n + 1)
    y, x = np.mgrid[1 : n + 1, 1 : n + 1] * h
    charge = np.zeros((n, n))
    for (x0, y0), q in zip(rng.uniform(0.2, 0.8, (12, 2)), rng.normal(1, 2, 12), strict=True):
        charge += q * np.exp(-((x - x0) ** 2 + (y - y0) ** 2) / 0.002)

    phi = conjugate_gradients(charge, h)
    print("solved:", np.allclose(apply_operator(phi, h), charge, atol=1e-6))
    print(f"energy {0.5 * (phi * charge).sum() * h**2:.6g}")
    row, column = np.unravel_index(np.argmax(phi), phi.shape)
    print(f"highest potential {phi[row, column]:.6g} in cell ({row}, {column})")


if __name__ == "__main__":
    main()
