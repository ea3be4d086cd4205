"""Principal components of noisy absorption spectra, and a regression on their scores."""

import numpy as np

rng = np.random.default_rng(21)
samples, channels, compounds = 12000, 400, 6
wavelength = np.linspace(400, 900, channels)

centres = rng.uniform(450, 850, (compounds, 3, 1))
widths = rng.uniform(10, 40, (compounds, 3, 1))
pure = np.exp(-0.5 * ((wavelength - centres) / widths) ** 2).sum(axis=1)
concentration = rng.dirichlet(np.ones(compounds), samples)
spectra = concentration @ pure + rng.normal(0, 0.02, (samples, channels))
spectra = spectra * rng.uniform(0.8, 1.2, (samples, 1)) + rng.normal(0, 0.1, (samples, 1))

# The standard normal variate removes each sample's gain and offset.
spectra = (spectra - spectra.mean(axis=1, keepdims=True)) / spectra.std(axis=1, keepdims=True)
centred = spectra - spectra.mean(axis=0)

values, vectors = np.linalg.eigh(np.cov(centred, rowvar=False))
order = np.argsort(values)[::-1]
values, vectors = values[order], vectors[:, order]
explained = values / values.sum()
print("explained variance:", np.round(explained[:6], 5))
print("components for 97%:", np.searchsorted(np.cumsum(explained), 0.97) + 1)

singular = np.linalg.svd(centred[:3000], compute_uv=False)
print(f"largest singular value of the first batch {singular[0]:.6g}")

train = np.arange(samples) % 4 != 0
for rank in (2, 4, 6, 10, 20):
    scores = centred @ vectors[:, :rank]
    residual = centred - scores @ vectors[:, :rank].T
    q = np.sum(residual**2, axis=1)
    outliers = np.flatnonzero(q > q.mean() + 3 * q.std())

    design = np.hstack([np.ones((samples, 1)), scores])
    coefficients, *_ = np.linalg.lstsq(design[train], concentration[train], rcond=None)
    error = np.sqrt(np.mean((design[~train] @ coefficients - concentration[~train]) ** 2))
    print(f"rank {rank:2d}: residual {q.mean():.6g}, {outliers.size} outliers, RMSE {error:.6g}")
