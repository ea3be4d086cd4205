"""Bayesian robust regression, sampled by random-walk Metropolis."""

import numpy as np

rng = np.random.default_rng(11)
n = 2000
x = rng.uniform(-3, 3, n)
y = 1.5 + 0.8 * x + 0.5 * rng.standard_t(4, n)


def log_posterior(theta):
    intercept, slope, log_sigma = theta
    z = (y - intercept - slope * x) / np.exp(log_sigma)
    likelihood = -n * log_sigma - 2.5 * np.sum(np.log1p(z**2 / 4))
    return likelihood - 0.5 * np.sum(theta**2) / 100


def sample(start, draws, step):
    chain = np.empty((draws, len(start)))
    current = np.array(start, dtype=float)
    current_logp = log_posterior(current)
    accepted = 0
    for i in range(draws):
        proposal = current + step * rng.standard_normal(len(current))
        logp = log_posterior(proposal)
        if np.log(rng.random()) < logp - current_logp:
            current, current_logp = proposal, logp
            accepted += 1
        chain[i] = current
    return chain, accepted / draws


def autocorrelation(series, lag):
    centred = series - series.mean()
    return centred[:-lag] @ centred[lag:] / (centred @ centred)


chain, acceptance = sample([1, 1, 0], 24000, np.array([0.018, 0.01, 0.028]))
chain = chain[4000:]
print(f"acceptance {acceptance:.4f}")
for name, values in zip(["intercept", "slope", "log sigma"], chain.T, strict=True):
    low, high = np.percentile(values, [2.5, 97.5])
    print(f"{name:10s} {values.mean():.6g} +- {values.std():.4g}  [{low:.6g}, {high:.6g}]")
    print(f"{'':10s} autocorrelation at lag 5: {autocorrelation(values, 5):.4g}")
