"""Long elementwise formulas."""

import math
from types import ModuleType

import numpy as np

from benchmarks.compiled.program import Array, Kernel, Program, Uniform
from benchmarks.programs import option_prices

f32 = np.float32


def option_prices_numba(nb: ModuleType) -> Kernel:
    @nb.njit(error_model="numpy")
    def normal_cdf(x: float) -> float:
        t = f32(1) / (f32(1) + f32(0.2316419) * abs(x))
        series = f32(1.781477937) + t * (f32(-1.821255978) + t * f32(1.330274429))
        series = f32(0.31938153) + t * (f32(-0.356563782) + t * series)
        tail = math.exp(f32(-0.5) * x * x) / f32(math.sqrt(2 * math.pi)) * t * series
        return f32(1) - tail if x > 0 else tail

    @nb.njit(parallel=True)
    def run(spot: Array, strike: Array, years: Array) -> Array:
        rate, volatility = f32(0.02), f32(0.3)
        drift = rate + volatility * volatility / f32(2)
        price = np.empty_like(spot)
        for i in nb.prange(len(spot)):
            spread = volatility * math.sqrt(years[i])
            d1 = (math.log(spot[i] / strike[i]) + drift * years[i]) / spread
            discounted = strike[i] * math.exp(-rate * years[i])
            price[i] = spot[i] * normal_cdf(d1) - discounted * normal_cdf(d1 - spread)
        return price

    return run


def haversine(xp: ModuleType, lat: Array, lon: Array, lat0: float, lon0: float) -> Array:
    """Kilometres from one place to many, given in degrees."""
    lat, lon = lat * (math.pi / 180), lon * (math.pi / 180)
    lat0, lon0 = math.radians(lat0), math.radians(lon0)
    a = xp.sin((lat - lat0) / 2) ** 2 + math.cos(lat0) * xp.cos(lat) * xp.sin((lon - lon0) / 2) ** 2
    return 2 * 6371.0 * xp.asin(xp.sqrt(a))


def haversine_numba(nb: ModuleType) -> Kernel:
    @nb.njit(parallel=True)
    def run(lat: Array, lon: Array, lat0: float, lon0: float) -> Array:
        phi0, lambda0 = math.radians(lat0), math.radians(lon0)
        cos0 = math.cos(phi0)
        distance = np.empty_like(lat)
        for i in nb.prange(len(lat)):
            phi = math.radians(lat[i])
            north = math.sin((phi - phi0) / 2)
            east = math.sin((math.radians(lon[i]) - lambda0) / 2)
            a = north**2 + cos0 * math.cos(phi) * east**2
            distance[i] = 2 * 6371.0 * math.asin(math.sqrt(a))
        return distance

    return run


def _mackenzie(t: Array, salinity: Array, depth: Array) -> Array:
    return (
        1448.96
        + 4.591 * t
        - 5.304e-2 * t**2
        + 2.374e-4 * t**3
        + 1.340 * (salinity - 35)
        + 1.630e-2 * depth
        + 1.675e-7 * depth**2
        - 1.025e-2 * t * (salinity - 35)
        - 7.139e-13 * t * depth**3
    )


def sound_speed(xp: ModuleType, t: Array, salinity: Array, depth: Array) -> Array:
    """Mackenzie's polynomial for sea water, with its powers written as in the paper."""
    return _mackenzie(t, salinity, depth)


def sound_speed_numba(nb: ModuleType) -> Kernel:
    formula = nb.njit(_mackenzie)

    @nb.njit(parallel=True)
    def run(t: Array, salinity: Array, depth: Array) -> Array:
        speed = np.empty_like(t)
        for i in nb.prange(len(t)):
            speed[i] = formula(t[i], salinity[i], depth[i])
        return speed

    return run


def water_density(xp: ModuleType, t: Array) -> Array:
    """Kell's rational function of the temperature, in Horner's form."""
    high = -46.170461e-6 + t * (105.56302e-9 - t * 280.54253e-12)
    return (999.83952 + t * (16.945176 + t * (-7.9870401e-3 + t * high))) / (1 + 16.87985e-3 * t)


def water_density_numba(nb: ModuleType) -> Kernel:
    @nb.njit(parallel=True)
    def run(temperature: Array) -> Array:
        density = np.empty_like(temperature)
        for i in nb.prange(len(temperature)):
            t = temperature[i]
            high = f32(-46.170461e-6) + t * (f32(105.56302e-9) - t * f32(280.54253e-12))
            above = f32(999.83952) + t * (f32(16.945176) + t * (f32(-7.9870401e-3) + t * high))
            density[i] = above / (f32(1) + f32(16.87985e-3) * t)
        return density

    return run


BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8
# Adam's corrections for bias at its tenth step.
BIAS1, BIAS2 = 1 - BETA1**10, 1 - BETA2**10


def adam(xp: ModuleType, w: Array, m: Array, v: Array, g: Array, rate: float) -> tuple[Array, ...]:
    m *= BETA1
    m += (1 - BETA1) * g
    v *= BETA2
    v += (1 - BETA2) * g**2
    w -= rate * (m / BIAS1) / (xp.sqrt(v / BIAS2) + EPSILON)
    return w, m, v


def adam_numba(nb: ModuleType) -> Kernel:
    @nb.njit(parallel=True)
    def run(w: Array, m: Array, v: Array, g: Array, rate: float) -> tuple[Array, ...]:
        for i in nb.prange(len(w)):
            mean = f32(BETA1) * m[i] + f32(1 - BETA1) * g[i]
            square = f32(BETA2) * v[i] + f32(1 - BETA2) * g[i] * g[i]
            m[i], v[i] = mean, square
            w[i] -= rate * (mean / f32(BIAS1)) / (math.sqrt(square / f32(BIAS2)) + f32(EPSILON))
        return w, m, v

    return run


def _vectors(power: int, dtype: str, *ranges: tuple[float, float]) -> tuple[Uniform, ...]:
    return tuple(Uniform((2**power,), dtype, low, high) for low, high in ranges)


PROGRAMS = [
    Program(
        "Black-Scholes 2**22",
        option_prices,
        option_prices,
        option_prices_numba,
        _vectors(22, "float32", (60, 140), (80, 120), (0.25, 3)),
    ),
    Program(
        "haversine 2**20",
        haversine,
        haversine,
        haversine_numba,
        _vectors(20, "float64", (-90, 90), (-180, 180)),
        scalars=(48.86, 2.35),
    ),
    Program(
        "polynomial with powers 2**16",
        sound_speed,
        sound_speed,
        sound_speed_numba,
        _vectors(16, "float64", (2, 30), (25, 40), (0, 8000)),
    ),
    Program(
        "rational function 2**24",
        water_density,
        water_density,
        water_density_numba,
        _vectors(24, "float32", (0, 100)),
    ),
    Program(
        "Adam in place 2**22",
        adam,
        adam,
        adam_numba,
        _vectors(22, "float32", (-0.05, 0.05), (-0.1, 0.1), (1e-4, 1e-3), (-0.3, 0.3)),
        scalars=(1e-3,),
        writes=(0, 1, 2),
    ),
]
