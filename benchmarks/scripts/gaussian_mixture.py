"""Clusters found by k-means, and refined as a Gaussian mixture by expectation-maximisation."""

import numpy as np

rng = np.random.default_rng(8)
k, d, per_cluster = 6, 5, 6000
blobs = []
for centre in rng.normal(0, 2.5, (k, d)):
    A = rng.normal(0, 0.5, (d, d))
    blobs.append(centre + rng.standard_normal((per_cluster, d)) @ (A + np.eye(d)))
X = np.vstack(blobs)
X = (X - X.mean(0)) / X.std(0)


def kmeans(X, k, iterations=20):
    centres = X[rng.choice(len(X), k, replace=False)]
    for _ in range(iterations):
        distances = np.linalg.norm(X[:, None, :] - centres[None, :, :], axis=2)
        labels = distances.argmin(axis=1)
        centres = np.array([X[labels == j].mean(axis=0) for j in range(k)])
    return centres, labels, (distances.min(axis=1) ** 2).sum()


def log_density(X, mean, covariance):
    diff = X - mean
    mahalanobis = np.sum(diff @ np.linalg.inv(covariance) * diff, axis=1)
    return -0.5 * (mahalanobis + np.linalg.slogdet(covariance)[1] + d * np.log(2 * np.pi))


means, labels, inertia = kmeans(X, k)
print(f"k-means: inertia {inertia:.6g}, sizes {np.bincount(labels)}")
covariances = np.array([np.cov(X[labels == j].T) for j in range(k)])
weights = np.bincount(labels) / len(X)

for iteration in range(1, 31):
    logp = np.column_stack([log_density(X, means[j], covariances[j]) for j in range(k)])
    logp += np.log(weights)
    top = logp.max(axis=1, keepdims=True)
    total = top + np.log(np.exp(logp - top).sum(axis=1, keepdims=True))
    responsibility = np.exp(logp - total)

    counts = responsibility.sum(axis=0)
    weights = counts / len(X)
    means = responsibility.T @ X / counts[:, None]
    for j in range(k):
        diff = X - means[j]
        covariances[j] = (responsibility[:, j, None] * diff).T @ diff / counts[j]
    if iteration % 10 == 0:
        print(f"iteration {iteration}: log-likelihood {total.mean():.6g}")

print("weights:", np.sort(weights).round(5))
