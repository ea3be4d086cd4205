"""Plain array-agnostic code, which every library runs eagerly and unchanged."""

import math
from types import ModuleType
from typing import Any

Array = Any


def _normal_cdf(xp: ModuleType, x: Array) -> Array:
    """Abramowitz and Stegun 26.2.17, since the standard has no erf."""
    t = 1 / (1 + 0.2316419 * xp.abs(x))
    series = 0.31938153 + t * (
        -0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))
    )
    tail = xp.exp(-0.5 * x * x) / math.sqrt(2 * math.pi) * t * series
    return xp.where(x > 0, 1 - tail, tail)


def option_prices(xp: ModuleType, spot: Array, strike: Array, years: Array) -> Array:
    """Black-Scholes prices of European calls."""
    rate, volatility = 0.02, 0.3
    spread = volatility * xp.sqrt(years)
    d1 = (xp.log(spot / strike) + (rate + volatility**2 / 2) * years) / spread
    discounted = strike * xp.exp(-rate * years)
    return spot * _normal_cdf(xp, d1) - discounted * _normal_cdf(xp, d1 - spread)


def stencil(xp: ModuleType, u: Array) -> Array:
    """Five steps of heat diffusion. The grid shrinks, since JAX cannot assign to a slice."""
    for _ in range(5):
        centre = u[1:-1, 1:-1]
        u = centre + 0.2 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * centre)
    return u


def distances(xp: ModuleType, x: Array, y: Array) -> Array:
    return xp.sqrt(xp.sum((x[:, None, :] - y[None, :, :]) ** 2, axis=-1))


def softmax(xp: ModuleType, x: Array) -> Array:
    weights = xp.exp(x - xp.max(x, axis=-1, keepdims=True))
    return weights / xp.sum(weights, axis=-1, keepdims=True)


def n_bodies(xp: ModuleType, position: Array, velocity: Array, mass: Array) -> tuple[Array, Array]:
    """Three steps of softened gravity."""
    dt = 0.001
    for _ in range(3):
        offset = position[None, :, :] - position[:, None, :]
        pull = mass * (xp.sum(offset * offset, axis=-1) + 0.01) ** -1.5
        velocity = velocity + dt * xp.sum(offset * pull[:, :, None], axis=1)
        position = position + dt * velocity
    return position, velocity


def pendulums(xp: ModuleType, angle: Array, speed: Array) -> tuple[Array, Array]:
    """Many steps on a few numbers, so that the cost of a call is all that counts."""
    dt = 0.005
    for _ in range(500):
        speed = speed - dt * (xp.sin(angle) + 0.1 * speed)
        angle = angle + dt * speed
    return angle, speed
