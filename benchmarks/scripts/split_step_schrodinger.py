"""A wave packet meets a double slit, by the split-step Fourier method."""

import numpy as np

n, length = 256, 40.0
dt, steps = 0.008, 300

x = np.linspace(-length / 2, length / 2, n, endpoint=False)
dx = x[1] - x[0]
X, Y = np.meshgrid(x, x)
k = 2 * np.pi * np.fft.fftfreq(n, d=dx)
KX, KY = np.meshgrid(k, k)

slits = np.abs(np.abs(Y) - 1.5) < 0.6
V = np.where((np.abs(X) < 0.4) & ~slits, 60.0, 0.0)

psi = np.exp(-((X + 6) ** 2 + (Y - 0.3) ** 2) / 8) * np.exp(5j * X)
psi /= np.sqrt(np.sum(np.abs(psi) ** 2) * dx**2)

half_kick = np.exp(-0.5j * V * dt)
drift = np.exp(-0.5j * (KX**2 + KY**2) * dt)


def energy(psi):
    spectrum = np.abs(np.fft.fft2(psi)) ** 2
    kinetic = 0.5 * np.sum((KX**2 + KY**2) * spectrum) / spectrum.sum()
    return kinetic + np.real(np.sum(psi.conj() * V * psi)) * dx**2


for step in range(1, steps + 1):
    psi = half_kick * np.fft.ifft2(drift * np.fft.fft2(half_kick * psi))
    density = np.abs(psi) ** 2
    centre = np.sum(X * density) * dx**2
    if step % 60 == 0:
        print(f"t = {step * dt:.2f}  <x> = {centre:.6g}  E = {energy(psi):.6g}")

print(f"norm {density.sum() * dx**2:.6g}")
print(f"transmitted {density[X > 0.4].sum() * dx**2:.6g}")
screen = density[:, np.searchsorted(x, 5.0)]
print(f"brightest fringe at y = {x[screen.argmax()]:.6g}")
