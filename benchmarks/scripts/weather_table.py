"""Cleans and summarises readings of weather stations with pandas."""

import numpy as np
import pandas as pd

rng = np.random.default_rng(365)
n, stations = 800_000, 40
station = rng.integers(0, stations, n)
day = rng.integers(0, 365, n)
altitude = rng.uniform(0, 2500, stations)

temperature = 15 - 0.0065 * altitude[station] - 11 * np.cos(2 * np.pi * (day - 15) / 365)
temperature += rng.normal(0, 3, n)
humidity = np.clip(70 - 0.8 * temperature + rng.normal(0, 12, n), 5, 100)
rain = np.where(rng.random(n) < humidity / 250, rng.gamma(0.8, 6, n), 0.0)
temperature[rng.random(n) < 0.01] = np.nan

df = pd.DataFrame(
    {"station": station, "day": day, "temperature": temperature, "humidity": humidity, "rain": rain}
)
print("missing:", df["temperature"].isna().sum())
df = df[~np.isnan(temperature)].copy()

# The dew point, by the Magnus formula.
T = df["temperature"].to_numpy()
g = np.log(df["humidity"].to_numpy() / 100) + 17.62 * T / (243.12 + T)
df["dew_point"] = 243.12 * g / (17.62 - g)
df["zone"] = np.where(altitude[df["station"]] > 1200, "mountain", "lowland")
df["log_rain"] = np.log1p(df["rain"])

season = (df["day"].to_numpy() + 31) % 365 // 92
print(df.groupby(season)[["temperature", "dew_point", "log_rain"]].mean().round(4))
print(df.groupby("zone")["rain"].agg(["count", "mean", "max"]).round(4))

anomaly = df["temperature"] - df.groupby(["station", "day"])["temperature"].transform("mean")
z = np.asarray(anomaly) / np.std(anomaly)
extreme = np.abs(z) > 3
print(f"{extreme.sum()} extremes, with humidity {df.loc[extreme, 'humidity'].mean():.6g}")
print(f"frost on {100 * len(df.iloc[T < 0]) / len(df):.6g}% of days")

means = df.groupby("station")["temperature"].mean()
slope, intercept = np.polyfit(altitude, means.values, 1)
print(f"lapse rate {1000 * slope:.6g} K/km from {intercept:.6g} C")
levels = [0.5, 0.9, 0.99]
wet = rain[rain > 0]
print(pd.DataFrame({"level": levels, "rain": [np.quantile(wet, q) for q in levels]}).round(4))
