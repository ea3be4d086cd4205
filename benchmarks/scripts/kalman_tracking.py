"""A Kalman filter and a smoother that track a target, one row of measurements at a time."""

import numpy as np

rng = np.random.default_rng(60)
steps, dt = 12000, 0.1
F = np.array([[1, 0, dt, 0], [0, 1, 0, dt], [0, 0, 0.99, 0], [0, 0, 0, 0.99]])
H = np.eye(2, 4)
Q = np.diag([1e-4, 1e-4, 0.02, 0.02])
R = np.array([[1.0, 0.3], [0.3, 2.0]])

truth = np.zeros((steps, 4))
kicks = rng.standard_normal((steps, 4)) * np.sqrt(np.diag(Q))
for t in range(1, steps):
    truth[t] = F @ truth[t - 1] + kicks[t]
measurements = truth @ H.T + rng.standard_normal((steps, 2)) @ np.linalg.cholesky(R).T
measurements[rng.random(steps) < 0.05] = np.nan  # dropouts

x, P = np.zeros(4), 10 * np.eye(4)
means, covariances = [], []
log_likelihood = 0.0
for z in measurements:
    x = F @ x
    P = F @ P @ F.T + Q
    if not np.isnan(z).any():
        innovation = z - H @ x
        S = H @ P @ H.T + R
        S_inverse = np.linalg.inv(S)
        K = P @ H.T @ S_inverse
        x = x + K @ innovation
        P = (np.eye(4) - K @ H) @ P
        log_likelihood -= 0.5 * (innovation @ S_inverse @ innovation + np.log(np.linalg.det(S)))
    means.append(x)
    covariances.append(P)
filtered = np.array(means)

smoothed = filtered.copy()
for t in range(steps - 2, -1, -1):
    P = covariances[t]
    gain = np.linalg.solve(F @ P @ F.T + Q, F @ P).T
    smoothed[t] += gain @ (smoothed[t + 1] - F @ filtered[t])

for name, estimate in [("measured", measurements), ("filtered", filtered), ("smoothed", smoothed)]:
    print(f"{name}: RMS error {np.sqrt(np.nanmean((estimate[:, :2] - truth[:, :2]) ** 2)):.6g}")
print(f"log-likelihood {log_likelihood:.6g}")
print("final variances:", np.diag(covariances[-1]).round(5))
