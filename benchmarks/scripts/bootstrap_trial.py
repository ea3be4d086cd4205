"""Bootstrap intervals and a permutation test for a trial with two arms."""

import numpy as np

rng = np.random.default_rng(2024)
n, resamples = 1000, 6000
control = rng.lognormal(3.0, 0.5, n)
treated = rng.lognormal(3.06, 0.5, n)
age = 40 + 0.3 * treated + rng.normal(0, 8, n)


def resample(values):
    return values[rng.integers(0, len(values), size=(resamples, len(values)))]


def report(name, estimate, replicates):
    low, high = np.percentile(replicates, [2.5, 97.5])
    error = replicates.std(ddof=1)
    print(f"{name:22s} {estimate:.6g}  se {error:.6g}  95% [{low:.6g}, {high:.6g}]")


a, b = resample(control), resample(treated)
report("difference of means", treated.mean() - control.mean(), b.mean(axis=1) - a.mean(axis=1))
report(
    "ratio of medians",
    np.median(treated) / np.median(control),
    np.median(b, axis=1) / np.median(a, axis=1),
)
report("variation", treated.std() / treated.mean(), b.std(axis=1) / b.mean(axis=1))

# Pairs are resampled together for the correlation.
rows = rng.integers(0, n, size=(resamples, n))
u = treated[rows] - treated[rows].mean(axis=1, keepdims=True)
v = age[rows] - age[rows].mean(axis=1, keepdims=True)
r = (u * v).sum(axis=1) / np.sqrt((u**2).sum(axis=1) * (v**2).sum(axis=1))
report("correlation with age", np.corrcoef(treated, age)[0, 1], r)

pooled = np.concatenate([control, treated])
observed = treated.mean() - control.mean()
null = np.zeros(3000)
for i in range(len(null)):
    shuffled = rng.permutation(pooled)
    null[i] = shuffled[n:].mean() - shuffled[:n].mean()
print(f"permutation test: p = {np.mean(np.abs(null) >= abs(observed)):.4g}")
