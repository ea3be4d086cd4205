"""Probes that tell whether a custom rule may be transposed, or has cut a history."""

from collections.abc import Iterable
from typing import Any

import xtensor as xt
from xtensor import _native
from xtensor._namespace.array.conversion import as_wide_float
from xtensor._namespace.common.conditions import holds_anywhere
from xtensor._native import Array

# A probe is made large, so that a rule which clips shows itself.
_LARGE, _LARGE_IF_HALF = 2.0**20, 2.0**3


def probe_like(x: Array) -> Array:
    """Values without a pattern, which no gradient is likely to cancel."""
    steps = xt.arange(1, x.size + 1, dtype=xt.float64, device=x.device)
    values = (1.5 + xt.sin(steps * steps)).reshape(x.shape)
    if x.dtype.kind in "biu":
        return xt.zeros_like(x)
    return (values * -(_LARGE_IF_HALF if x.itemsize == 2 else _LARGE)).astype(x.dtype)


def are_transposes(given: Any, pushed: Any, probes: Any, pulled: Any) -> bool:
    """Whether `<probes, pushed>` is `<given, pulled>`, as it is if one linear map has made `pushed`
    of `given`, and its transpose `pulled` of `probes`. Each is a list, with None for zero.
    """
    gap = size = xt.zeros(())
    noise = 0.0
    for sign, firsts, seconds in (1, probes, pushed), (-1, given, pulled):
        for a, b in _pairs(firsts, seconds):
            noise = max(noise, 8 * xt.finfo(b).eps ** 0.5)
            terms = xt.real(xt.conj(as_wide_float(a)) * as_wide_float(b)).to_device(gap.device)
            gap, size = gap + sign * xt.sum(terms), size + xt.sum(abs(terms))
    # A slope that is itself rounding noise has no relative accuracy.
    floor = noise**2 * _total(probes, gap) * _total(given, gap) / 64
    return not holds_anywhere(abs(gap) > max(noise, 1e-3) * size + floor)


def _pairs(firsts: Iterable[Any], seconds: Iterable[Any]) -> list[tuple[Array, Array]]:
    return [
        (_native.as_constant(a), _native.as_constant(b))
        for a, b in zip(firsts, seconds, strict=True)
        if a is not None and b is not None and b.dtype.kind not in "biu"
    ]


def _total(arrays: Any, zero: Array) -> Any:
    """The sum of their largest magnitudes."""
    sizes = [xt.max(abs(as_wide_float(a))) for a, _ in _pairs(arrays, arrays) if a.size]
    return sum(size.to_device(zero.device) for size in sizes)


class Watcher:
    """Notes whether the memory of some arrays is exported or written to."""

    def __init__(self, arrays: Iterable[Array]) -> None:
        self.triggered = False
        for x in arrays:
            _native.watch(x, self)

    def __call__(self, written: Array) -> bool:
        self.triggered = True
        return True  # no need to be told again
