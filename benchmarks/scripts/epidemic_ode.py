"""An SEIR epidemic in cities linked by travel, integrated by SciPy."""

import numpy as np
from scipy.integrate import solve_ivp

rng = np.random.default_rng(7)
cities = 600
population = rng.lognormal(11, 1, cities)
location = rng.uniform(0, 1000, (cities, 2))

# Travel follows a gravity model.
distance = np.sqrt(((location[:, None] - location[None, :]) ** 2).sum(axis=2))
travel = np.outer(population, population) / (distance + 20) ** 2
np.fill_diagonal(travel, 0)
mixing = 0.95 * np.eye(cities) + 0.05 * travel / travel.sum(axis=1, keepdims=True)


def seir(t, state, beta, sigma, gamma):
    S, E, infectious, _ = state.reshape(4, cities)
    season = 1 + 0.2 * np.cos(2 * np.pi * t / 365)
    infections = beta * season * S * (mixing @ (infectious / population))
    return np.concatenate(
        [-infections, infections - sigma * E, sigma * E - gamma * infectious, gamma * infectious]
    )


start = np.zeros((4, cities))
start[0] = population
start[2, population.argmax()] = 10
days = np.arange(0, 501)

for r0 in [1.5, 2.0, 3.0, 5.0]:
    rates = (r0 / 6, 1 / 4, 1 / 6)
    solution = solve_ivp(seir, (0, 500), start.ravel(), args=rates, t_eval=days, rtol=1e-8)
    S, E, infectious, R = solution.y.reshape(4, cities, -1)
    total = infectious.sum(axis=0)
    peaks = days[infectious.argmax(axis=1)]
    print(f"R0 = {r0}: peak of {total.max():.6g} on day {total.argmax()}")
    print(f"  attack rate {R[:, -1].sum() / population.sum():.6g}")
    print(f"  cities peak on day {np.median(peaks):.0f}, give or take {peaks.std():.4g}")
