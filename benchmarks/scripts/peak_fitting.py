"""Fits two peaks and a background to each row of a series of spectra, with SciPy."""

import numpy as np
from scipy.optimize import curve_fit

rng = np.random.default_rng(77)
energy = np.linspace(0, 100, 4000)
temperatures = np.linspace(100, 400, 100)


def model(x, a1, x1, w1, a2, x2, w2, level, decay):
    gaussian = a1 * np.exp(-0.5 * ((x - x1) / w1) ** 2)
    lorentzian = a2 / (1 + ((x - x2) / w2) ** 2)
    return gaussian + lorentzian + level * np.exp(-x / decay)


expected = [
    model(energy, 900 * np.exp(-T / 300), 35 + 0.01 * T, 3, 400, 55, 2 + T / 200, 200, 80)
    for T in temperatures
]
spectra = rng.poisson(np.array(expected)).astype(float)

fits, errors, chi2 = [], [], []
for counts in spectra:
    sigma = np.sqrt(np.maximum(counts, 1))
    guess = [counts.max(), 37, 2, 300, 54, 3, counts[:50].mean(), 60]
    best, covariance = curve_fit(model, energy, counts, p0=guess, sigma=sigma, absolute_sigma=True)
    fits.append(best)
    errors.append(np.sqrt(np.diag(covariance)))
    chi2.append(np.sum(((counts - model(energy, *best)) / sigma) ** 2) / (len(counts) - len(best)))
fits, errors = np.array(fits), np.array(errors)

print(f"reduced chi-square {np.mean(chi2):.6g} +- {np.std(chi2):.4g}")
shift, origin = np.polyfit(temperatures, fits[:, 1], 1, w=1 / errors[:, 1])
print(f"the first peak moves by {shift:.5g} per kelvin from {origin:.6g}")
rate = np.polyfit(temperatures, np.log(fits[:, 0]), 1)[0]
print(f"it fades over {-1 / rate:.5g} K")
print(f"the second peak is at {np.average(fits[:, 4], weights=errors[:, 4] ** -2):.6g}")
