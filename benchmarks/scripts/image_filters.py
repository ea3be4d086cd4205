"""Denoising, edge detection and thresholding of a synthetic micrograph."""

import numpy as np

rng = np.random.default_rng(5)
height, width = 1000, 1400
yy, xx = np.ogrid[:height, :width]

scene = np.full((height, width), 50.0) + 0.02 * xx
for _ in range(40):
    cy, cx, radius = rng.integers(height), rng.integers(width), rng.integers(15, 60)
    scene[(yy - cy) ** 2 + (xx - cx) ** 2 < radius**2] = rng.uniform(140, 220)
rgb = scene[..., np.newaxis] * [0.9, 1.0, 0.7] + rng.normal(0, 18, (height, width, 3))
photo = np.clip(rgb, 0, 255).astype(np.uint8)


def convolve(image, kernel):
    kh, kw = kernel.shape
    padded = np.pad(image, ((kh // 2, kh // 2), (kw // 2, kw // 2)), mode="reflect")
    out = np.zeros_like(image)
    for i in range(kh):
        for j in range(kw):
            out += kernel[i, j] * padded[i : i + height, j : j + width]
    return out


def median_filter(image):
    padded = np.pad(image, 1, mode="edge")
    shifts = [padded[i : i + height, j : j + width] for i in range(3) for j in range(3)]
    return np.median(np.stack(shifts), axis=0)


def otsu(image):
    counts, edges = np.histogram(image, bins=256, range=(0, 256))
    below = np.cumsum(counts) / image.size
    moment = np.cumsum(counts * edges[:-1]) / image.size
    between = (moment[-1] * below - moment) ** 2 / (below * (1 - below) + 1e-12)
    return edges[np.argmax(between) + 1]


gray = photo @ np.array([0.299, 0.587, 0.114])
bell = np.exp(-(np.arange(-4, 5) ** 2) / (2 * 1.5**2))
bell /= bell.sum()
smooth = convolve(convolve(gray, bell[None, :]), bell[:, None])
for name, image in [("raw", gray), ("Gaussian", smooth), ("median", median_filter(gray))]:
    error = np.mean((image - 0.9359 * scene) ** 2)
    print(f"{name:9s} PSNR {10 * np.log10(255**2 / error):.6g} dB")

sobel = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]])
gx, gy = convolve(smooth, sobel), convolve(smooth, sobel.T)
magnitude = np.sqrt(gx**2 + gy**2)
edges = magnitude > 0.35 * magnitude.max()
print(f"{edges.sum()} edge pixels, mean direction {np.abs(np.arctan2(gy, gx))[edges].mean():.6g}")
level = otsu(smooth)
print(f"threshold {level}, which covers {100 * (smooth > level).mean():.6g}%")
