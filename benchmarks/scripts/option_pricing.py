"""Monte Carlo prices of European, Asian, barrier and American options."""

import numpy as np

np.random.seed(123)
S0, K, r, sigma, T = 100.0, 105.0, 0.04, 0.25, 1.0
paths, steps = 80_000, 100
dt = T / steps
discount = np.exp(-r * T)

z = np.random.standard_normal((steps, paths // 2))
z = np.concatenate((z, -z), axis=1)  # antithetic pairs
log_returns = (r - 0.5 * sigma**2) * dt + sigma * np.sqrt(dt) * z
S = S0 * np.exp(np.cumsum(log_returns, axis=0))
S = np.vstack([np.full(paths, S0), S])


def report(name, payoff):
    print(f"{name:16s} {payoff.mean():.6g} +- {payoff.std() / np.sqrt(paths):.4g}")


call = discount * np.maximum(S[-1] - K, 0)
report("European call", call)
report("Asian call", discount * np.maximum(S[1:].mean(axis=0) - K, 0))
report("geometric Asian", discount * np.maximum(np.exp(np.log(S[1:]).mean(axis=0)) - K, 0))
report("up-and-out call", call * (S.max(axis=0) < 140))
report("lookback call", discount * (S[-1] - S.min(axis=0)))

# Longstaff and Schwartz: regress the value of waiting on the price, backwards in time.
value = np.maximum(K - S[-1], 0)
for t in range(steps - 2, 0, -2):
    value *= np.exp(-2 * r * dt)
    exercise = np.maximum(K - S[t], 0)
    in_money = exercise > 0
    coefficients = np.polyfit(S[t, in_money] / K, value[in_money], 2)
    waiting = np.polyval(coefficients, S[t] / K)
    value = np.where(in_money & (exercise > waiting), exercise, value)
report("American put", value * np.exp(-2 * r * dt))

drawdown = 1 - S / np.maximum.accumulate(S, axis=0)
print(f"median of the worst drawdown {np.median(drawdown.max(axis=0)):.6g}")
