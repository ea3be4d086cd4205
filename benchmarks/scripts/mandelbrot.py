"""Escape times of the Mandelbrot set and of a Julia set, and a box-counting dimension."""

import numpy as np


def plane(left, right, bottom, top, width, height):
    real = np.linspace(left, right, width)
    imaginary = np.linspace(bottom, top, height)
    return real[np.newaxis, :] + 1j * imaginary[:, np.newaxis]


def escape_times(z, c, limit):
    z = z.copy()
    c = np.broadcast_to(c, z.shape)
    times = np.full(z.shape, limit, dtype=int)
    active = np.ones(z.shape, dtype=bool)
    for i in range(limit):
        z[active] = z[active] ** 2 + c[active]
        escaped = active & (np.abs(z) > 2)
        times[escaped] = i
        active &= ~escaped
    return times


def box_dimension(inside):
    sizes = 2 ** np.arange(1, 6)
    counts = []
    for size in sizes:
        boxes = inside.reshape(inside.shape[0] // size, size, -1, size)
        counts.append(np.sum(boxes.any(axis=(1, 3)) & ~boxes.all(axis=(1, 3))))
    return -np.polyfit(np.log(sizes), np.log(counts), 1)[0]


limit = 100
c = plane(-2.1, 0.7, -1.2, 1.2, 896, 768)
times = escape_times(np.zeros_like(c), c, limit)
print(f"Mandelbrot: area {np.mean(times == limit) * 2.8 * 2.4:.6g}")
print(f"  mean escape time {times[times < limit].mean():.6g}")
print(f"  dimension of the edge {box_dimension(times == limit):.5g}")

times = escape_times(plane(-1.6, 1.6, -1.2, 1.2, 640, 480), -0.123 + 0.745j, limit)
print(f"Julia: area {np.mean(times == limit) * 3.2 * 2.4:.6g}")
print("  pixels by escape time:", np.bincount(times.ravel())[:10])
