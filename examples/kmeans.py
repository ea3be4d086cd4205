"""Reduce a photograph to 32 colours with one k-means function, on NumPy and on xtensor.

Usage: python examples/kmeans.py [picture.png]
"""

import sys
import time
from typing import Any

import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_image

import xtensor

Array = Any  # of any library that follows the Array API standard

COLOURS = 32
STEPS = 8


def quantise(image: Array, palette: Array) -> tuple[Array, Array]:
    """Improve a palette by k-means. Return the image painted with it, and the palette."""
    xp = image.__array_namespace__()
    pixels = xp.astype(xp.reshape(image, (-1, 3)), palette.dtype)

    def nearest(palette: Array) -> Array:
        # |pixel - colour|^2, less the |pixel|^2 that is the same for every colour.
        return xp.argmin(xp.sum(palette**2, axis=1) - pixels @ (2 * palette.T), axis=1)

    for _ in range(STEPS):
        members = xp.astype(xp.arange(palette.shape[0])[:, None] == nearest(palette), pixels.dtype)
        counts = xp.sum(members, axis=1, keepdims=True)
        palette = xp.where(counts > 0, members @ pixels / xp.maximum(counts, 1), palette)

    painted = xp.take(xp.astype(xp.round(palette), xp.uint8), nearest(palette), axis=0)
    return xp.reshape(painted, image.shape), palette


def timed(name: str, image: Array, start: Array) -> tuple[Array, Array]:
    """Quantise twice and print the better time, since the first run also pays for warming up."""
    seconds = []
    for _ in range(2):
        began = time.perf_counter()
        result = quantise(image, start)
        seconds.append(time.perf_counter() - began)
    print(f"  {name:<8} {min(seconds) * 1000:5.0f} ms")
    return result


def main(path: str = "kmeans.png") -> None:
    photo = load_sample_image("china.jpg").copy()  # the sample itself is read-only
    image = xtensor.from_dlpack(photo, copy=False)
    print(f"A {photo.shape[1]} x {photo.shape[0]} photograph goes to xtensor through DLPack.")
    before = int(image[0, 0, 0])
    photo[0, 0, 0] = 255 - before
    print(f"  NumPy changes a {before} to {photo[0, 0, 0]}, and xtensor sees {int(image[0, 0, 0])}")
    photo[0, 0, 0] = before

    start = np.random.default_rng(0).choice(photo.reshape(-1, 3), COLOURS).astype(np.float64)
    print(f"The same k-means function, {COLOURS} colours, {STEPS} steps, better of two runs:")
    expected, expected_palette = timed("NumPy", photo, start)
    painted, palette = timed("xtensor", image, xtensor.from_dlpack(start))

    result = np.from_dlpack(painted, copy=False)
    shared = np.shares_memory(result, np.from_dlpack(painted))
    print(f"The result comes back through DLPack. Memory shared: {shared}")

    # Rounding may send a pixel that lies midway between two colours to either of them.
    differing = np.any(result != expected, axis=-1)
    gap = np.max(np.abs(np.from_dlpack(palette) - expected_palette))
    print(f"{differing.sum()} of {differing.size:,} pixels differ; the palettes by {gap:.1g}.")
    if not (differing.mean() < 1e-3 and gap < 0.1):
        sys.exit("NumPy and xtensor disagree.")

    Image.fromarray(np.concatenate([photo, result], axis=1)).save(path)
    print(f"They agree. The original and the quantised picture are in {path}")


if __name__ == "__main__":
    main(*sys.argv[1:2])
