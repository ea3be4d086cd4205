"""Send a wave through two slits with one function: on NumPy, on xtensor, and under `fuse`.

Usage: python examples/ripples.py [picture.png]
"""

import math
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image

import xtensor

Array = Any  # of NumPy or of xtensor

HEIGHT, WIDTH = 480, 720
STEPS = 1100
WALL, SLITS = 200, (slice(190, 205), slice(275, 290))


def simulate(xp: Any) -> Array:
    """Ordinary array code, with a loop, writes to slices and a branch on the data."""
    water = xp.ones((HEIGHT, WIDTH), dtype=xp.float32)
    water[:, WALL : WALL + 4] = 0
    for slit in SLITS:
        water[slit, :] = 1
    height, speed = xp.zeros_like(water), xp.zeros_like(water)
    for step in range(STEPS):
        height[:, 0] = math.sin(step / 6)
        around = height[:-2, 1:-1] + height[2:, 1:-1] + height[1:-1, :-2] + height[1:-1, 2:]
        speed[1:-1, 1:-1] += 0.45 * (around - 4 * height[1:-1, 1:-1])
        height += speed * water
        if step % 100 == 0 and xp.max(xp.abs(height)) > 100:
            raise ArithmeticError("the simulation has become unstable")
    return height


def timed(name: str, function: Callable[[Any], Array], xp: Any) -> np.ndarray:
    """Run twice and print both times, since the first under `fuse` may include compiling."""
    times = []
    for _ in range(2):
        began = time.perf_counter()
        result = function(xp)
        times.append(f"{(time.perf_counter() - began) * 1000:5.0f} ms")
    print(f"  {name:<13}", *times)
    return np.asarray(result)


def main(path: str = "ripples.png") -> None:
    print(f"The same function, {STEPS} steps of a wave on {WIDTH} x {HEIGHT} cells, run twice:")
    expected = timed("NumPy", simulate, np)
    results = (
        timed("xtensor", simulate, xtensor),
        timed("xtensor.fuse", xtensor.fuse(simulate), xtensor),
    )
    print(xtensor.fuse.report())
    if any(result.tobytes() != expected.tobytes() for result in results):
        sys.exit("The results differ.")

    shade = (1 + np.tanh(3 * results[1]))[..., None] / 2
    picture = (1 - shade) * (8, 40, 90) + shade * (190, 235, 255)
    Image.fromarray(picture.astype(np.uint8)).save(path)
    print(f"All three have the same bits. The picture is in {path}")


if __name__ == "__main__":
    main(*sys.argv[1:2])
