"""Padding as one primitive. Recorded write by write, its backward pass would copy several times."""

from typing import Any, TypeAlias

import xtensor as xt
from xtensor._core.fused import empty_like
from xtensor._core.primitive import primitive
from xtensor._native import Array
from xtensor.autograd._batch_rules import on_leading_axis
from xtensor.autograd._batching import define_batching
from xtensor.autograd._derivatives import Derivatives, Forward
from xtensor.autograd._layers import define
from xtensor.autograd._masking import MOVEMENT

# What is added before and after each of some last axes. A reflected or a circular margin goes
# over its axis at most once.
Widths: TypeAlias = tuple[tuple[int, int], ...]


def _margins(size: int, before: int, after: int, mode: str) -> list[tuple[slice, slice]]:
    """For each margin, where it lies in the padded axis, and what it copies of the plain one."""
    if mode == "reflect":
        sources = slice(before, 0, -1), slice(-2, -2 - after, -1)
    elif mode == "circular":
        sources = slice(size - before, size), slice(after)
    else:
        sources = slice(1), slice(size - 1, size)
    places = slice(before), slice(before + size, None)
    return [(p, s) for p, s, width in zip(places, sources, (before, after), strict=True) if width]


@primitive("pad_ends", "move")
def pad_ends(x: Array, *, widths: Widths, mode: str, value: Any = 0) -> Array:
    sizes = x.shape[-len(widths) :]
    ends = list(zip(sizes, widths, strict=True))
    y = empty_like(x, (*x.shape[: -len(widths)], *[n + sum(pair) for n, pair in ends]))
    inner = [slice(before, before + n) for n, (before, _) in ends]
    y[(..., *inner)] = x
    # From the last axis on, each margin spans those made before it, which makes the corners.
    for axis in reversed(range(len(ends))):
        front, back = (..., *inner[:axis]), (slice(None),) * (len(ends) - 1 - axis)
        plain = y[(*front, inner[axis], *back)]
        for place, source in _margins(sizes[axis], *widths[axis], mode):
            y[(*front, place, *back)] = value if mode == "constant" else plain[(..., source, *back)]
    return y


def _folded(g: Array, widths: Widths, mode: str) -> Array:
    if not widths:
        return g.copy()
    (before, after), rest = widths[0], widths[1:]
    size, back = g.shape[-len(widths)] - before - after, (slice(None),) * len(rest)
    dx = _folded(g[(..., slice(before, before + size), *back)], rest, mode)
    for place, source in _margins(size, before, after, mode) if mode != "constant" else ():
        margin = g[(..., place, *back)]
        if mode == "replicate":
            margin = xt.sum(margin, axis=-len(widths), keepdims=True)
        dx[(..., source, *back)] += _folded(margin, rest, mode) if rest else margin
    return dx


@primitive("fold_ends", "move")
def fold_ends(g: Array, *, widths: Widths, mode: str) -> Array:
    """The transpose of `pad_ends`: each margin is added to what it was copied from."""
    return _folded(g, widths, mode)


define(
    pad_ends,
    Derivatives(x=lambda g, widths, mode: fold_ends(g, widths=widths, mode=mode), masking=MOVEMENT),
)
define(
    fold_ends,
    Derivatives(
        g=lambda g, widths, mode: pad_ends(g, widths=widths, mode=mode), forward=Forward.LINEAR
    ),
)
for _op in pad_ends, fold_ends:
    define_batching(_op, on_leading_axis)
