"""NumPy's FFTs, with the lines of a large array shared among threads."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._cpu.numpy_threads import groups_of_lines, parallel_for_each

# From this size on, NumPy would take fresh pages for each result, which costs as much as the FFT.
_GRAIN = 2**13


def _along_axis(name: str, a: Any, n: int | None, axis: int, norm: str | None) -> Any:
    transform, length = getattr(np.fft, name), a.shape[axis]
    if n is None:
        n = 2 * (length - 1) if name == "irfft" else length
    shape = list(a.shape)
    shape[axis] = n // 2 + 1 if name == "rfft" else n
    if math.prod(shape) < _GRAIN or length == 0:
        return transform(a, n, axis, norm)
    dtype = a.real.dtype if name == "irfft" else np.result_type(a, 1j)
    out = np.asarray(_native.empty(shape=shape, dtype=dtype, device="cpu"))

    def run(lines: tuple[Any, ...]) -> None:
        part = a[lines]
        if length < n and name != "irfft":  # left to pad lines itself, NumPy takes them one by one
            padded = np.zeros((*part.shape[:axis], n, *part.shape[axis + 1 :]), a.dtype)
            padded[tuple(map(slice, part.shape))] = part
            part = padded
        transform(part, n, axis, norm, out[lines])

    parallel_for_each(run, groups_of_lines(out.shape, axis))
    return out


def _along_axes(
    name: str, a: Any, s: Sequence[int] | None, axes: Sequence[int], norm: str | None
) -> Any:
    small = max(a.size, math.prod(s or ())) < _GRAIN
    # An axis that is named twice, or a size of -1, keeps NumPy's own reading.
    if small or len(set(axes)) < len(axes) or -1 in (s or ()):
        return getattr(np.fft, name + "n")(a, s, axes, norm)
    names = [name.replace("r", "")] * (len(axes) - 1) + [name]
    steps = list(zip_longest(names, s or (), axes))
    for step, n, axis in steps if name == "irfft" else reversed(steps):
        a = _along_axis(step, a, n, axis, norm)
    return a


FUNCTIONS = {
    f"fft.{name}{suffix}": partial(along, name)
    for name in ("fft", "ifft", "rfft", "irfft")
    for suffix, along in (("", _along_axis), ("n", _along_axes))
}
