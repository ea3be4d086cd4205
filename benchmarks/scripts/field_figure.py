"""Computes the field of a ring of charges, and draws a figure of it with Matplotlib."""

import io

import matplotlib
import matplotlib.pyplot as plt
import numpy as np

matplotlib.use("Agg")
rng = np.random.default_rng(4)
angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
positions = np.column_stack([np.cos(angles), np.sin(angles)]) + rng.normal(0, 0.05, (24, 2))
charges = rng.uniform(0.5, 1.5, 24) * (-1) ** np.arange(24)

x = y = np.linspace(-2, 2, 600)
X, Y = np.meshgrid(x, y)
V = np.zeros_like(X)
for (px, py), q in zip(positions, charges, strict=True):
    V += q / np.sqrt((X - px) ** 2 + (Y - py) ** 2 + 0.01)
Ey, Ex = np.gradient(-V, y, x)
strength = np.hypot(Ex, Ey)

rings = (np.hypot(X, Y) / 0.05).astype(int).ravel()
profile = np.bincount(rings, strength.ravel()) / np.bincount(rings)

fig, axes = plt.subplots(2, 2, figsize=(8, 7))
image = axes[0, 0].imshow(V, extent=(-2, 2, -2, 2), origin="lower", cmap="RdBu_r")
axes[0, 0].scatter(*positions.T, c=np.sign(charges), s=20 * np.abs(charges))
fig.colorbar(image, ax=axes[0, 0], label="potential")
contours = axes[0, 1].contourf(X[::4, ::4], Y[::4, ::4], np.log10(strength[::4, ::4]), levels=10)
few = np.s_[::40, ::40]
axes[0, 1].quiver(X[few], Y[few], (Ex / strength)[few], (Ey / strength)[few])
axes[1, 0].semilogy(0.05 * np.arange(len(profile)), profile, "o-")
axes[1, 0].set(xlabel="radius", ylabel="mean field")
counts, bins, _ = axes[1, 1].hist(V.ravel(), bins=30)

buffer = io.BytesIO()
fig.savefig(buffer, format="png", dpi=80)
buffer.seek(0)
pixels = plt.imread(buffer)

print(f"potential from {V.min():.6g} to {V.max():.6g}")
print(f"the field peaks at {profile.max():.6g} in ring {profile.argmax()}")
print(f"fullest bin: {counts.max():.0f} points from {bins[counts.argmax()]:.6g}")
print("contour levels:", np.round(contours.levels, 2))
print(f"picture of shape {pixels.shape} and brightness {pixels.mean():.4f}")
