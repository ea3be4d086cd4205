"""Fit two peaks on a fading background with SciPy's least squares and an exact Jacobian.

Usage: python examples/curve_fit.py [picture.png]
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import least_squares

import xtensor as xt
from xtensor.autograd import jacfwd, vmap

NAMES = "height 1", "centre 1", "width 1", "height 2", "centre 2", "width 2", "background", "decay"
TRUTH = 3.0, 4.0, 0.5, 1.8, 5.6, 0.9, 2.0, 0.25
GUESS = 2.0, 3.5, 1.0, 2.0, 6.5, 1.0, 1.0, 0.1
NOISE = 0.12


def peak(shape: xt.Array, t: xt.Array) -> xt.Array:
    height, centre, width = shape
    return height * xt.exp(-(((t - centre) / width) ** 2) / 2)


def model(p: xt.Array, t: xt.Array) -> xt.Array:
    peaks = vmap(peak, in_axes=(0, None))(p[:6].reshape(2, 3), t)
    return peaks.sum(axis=0) + p[6] * xt.exp(-p[7] * t)


def main(path: str = "curve_fit.png") -> np.ndarray:
    t = xt.linspace(0, 10, 400)
    measured = xt.random.Generator(0).normal(model(xt.asarray(TRUTH), t), NOISE)

    def residuals(p: np.ndarray) -> xt.Array:
        return (model(xt.asarray(p), t) - measured) / NOISE

    rough = least_squares(residuals, GUESS)
    fit = least_squares(residuals, GUESS, jac=jacfwd(residuals))
    gap = np.abs(rough.jac - np.asarray(jacfwd(residuals)(rough.x))).max()
    print(f"{fit.njev} exact Jacobians. SciPy's finite differences are off by up to {gap:.1g}.")
    covariance = np.linalg.inv(fit.jac.T @ fit.jac)
    for name, value, error, truth in zip(
        NAMES, fit.x, np.diag(covariance) ** 0.5, TRUTH, strict=True
    ):
        print(f"  {name:<10} {value:6.3f} ± {error:.3f}   (made with {truth})")

    # The same Jacobian carries the parameters' errors over to the curve.
    curve = np.asarray(model(xt.asarray(fit.x), t))
    band = 2 * NOISE * np.einsum("ij,jk,ik->i", fit.jac, covariance, fit.jac) ** 0.5
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    axes.plot(t, measured, ".", color="0.6", markersize=3, label="measured")
    axes.plot(t, model(xt.asarray(GUESS), t), ":", color="0.3", label="first guess")
    axes.plot(t, curve, label="fit")
    axes.fill_between(t, curve - band, curve + band, alpha=0.3, label="two standard errors")
    axes.set(xlabel="time", ylabel="signal")
    axes.legend(frameon=False)
    figure.savefig(path, dpi=120)
    print(f"The picture is in {path}")
    return fit.x


if __name__ == "__main__":
    main(*sys.argv[1:2])
