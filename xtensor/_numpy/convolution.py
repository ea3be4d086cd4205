"""Convolution and correlation of vectors, as products of sliding windows with the kernel."""

from operator import index
from typing import Any

from xtensor import _native
from xtensor._namespace.array.conversion import convert
from xtensor._namespace.common.conditions import holds_everywhere
from xtensor._namespace.common.dtypes import widened
from xtensor._namespace.common.slabs import slab_size
from xtensor._native import Array, ops, reductions
from xtensor._numpy.calls import native
from xtensor._numpy.operands import operands

__all__ = ["convolve", "correlate"]

_MODES = "valid", "same", "full"
# A derivative or a GPU's product copies the windows, so it gets this many slabs of them at a time.
_SLABS_PER_PIECE = 16
# Up to this many taps, the CPU does better to add multiples of whole shifted signals.
_FEW_TAPS = 16


def _margins(name: str, mode: Any, taps: int) -> tuple[int, int]:
    """By how many places the kernel overhangs the signal, at the start and at the end."""
    if not isinstance(mode, str) and 0 <= index(mode) < len(_MODES):
        mode = _MODES[mode]
    if mode == "valid":
        return 0, 0
    if mode == "same":
        return taps // 2, (taps - 1) // 2
    if mode == "full":
        return taps - 1, taps - 1
    raise ValueError(f"{name}: mode must be one of 'valid', 'same', or 'full' (got {mode!r})")


def _padded(x: Array, before: int, after: int) -> Array:
    if not before and not after:
        return x if x.is_contiguous else x.copy()
    zeros = _native.full(shape=max(before, after), value=False, dtype=x.dtype, device=x.device)
    return _native.concat(zeros[:before], x, zeros[:after], axis=0)


def _windows(x: Array, first: int, count: int, taps: int) -> Array:
    step = x.itemsize
    return _native.as_strided(x, shape=(count, taps), strides=(step, step), offset=first * step)


def _slide_real(signal: Array, kernel: Array, before: int, after: int) -> Array:
    padded, taps = _padded(signal, before, after), kernel.size
    count, rows = padded.size - taps + 1, _SLABS_PER_PIECE * slab_size(signal.device) // taps + 1
    # A tap that overhangs the signal must add nothing, but zero times infinity is NaN.
    inside = None
    if before + after and kernel.dtype.kind == "f" and not holds_everywhere(ops.isfinite(kernel)):
        inside = _padded(
            _native.full(shape=signal.size, value=True, device=signal.device), before, after
        )
    elif taps <= _FEW_TAPS and signal.device == "cpu":
        # With the last shift first, the rows cannot be taken for the columns of dot products.
        step = signal.itemsize
        shifted = _native.as_strided(
            padded, shape=(taps, count), strides=(-step, step), offset=(taps - 1) * step
        )
        return _native.matmul(kernel[::-1], shifted)
    pieces = []
    for start in range(0, count, rows):
        stop = min(start + rows, count)
        # The other taps meet only the padding.
        low, high = max(before - stop + 1, 0), min(before + signal.size - start, taps)
        extent = start + low, stop - start, high - low
        windows, weights = _windows(padded, *extent), kernel[low:high]
        if inside is None:
            pieces.append(_native.matmul(windows, weights))
        else:
            terms = windows * ops.where(_windows(inside, *extent), weights, 0)
            pieces.append(reductions.sum(terms, axis=1))
    return pieces[0] if len(pieces) == 1 else _native.concat(*pieces, axis=0)


def _slide(signal: Array, kernel: Array, before: int, after: int) -> Array:
    """The sum of products with the kernel, which is not the longer, at each of its places."""
    dtype = _native.result_type((signal, kernel))
    if dtype.kind != "c":
        working = widened(dtype)
        if signal.dtype == kernel.dtype == working:
            return _slide_real(signal, kernel, before, after)
        result = _slide_real(convert(signal, working), convert(kernel, working), before, after)
        return convert(result, dtype)
    # Only real products read overlapping windows in place.
    x, k = convert(signal, dtype), convert(kernel, dtype)
    rr, ri, ir, ii = (
        _slide_real(part, weights, before, after)
        for part in (x.real, x.imag)
        for weights in (k.real, k.imag)
    )
    result = _native.empty(shape=rr.shape, dtype=dtype, device=rr.device)
    result.real, result.imag = rr - ii, ri + ir
    return result


def _require_vectors(name: str, a: Array, v: Array) -> None:
    for argument, x in ("a", a), ("v", v):
        if x.ndim != 1:
            raise ValueError(f"{name}: {argument} must have one dimension, not shape {x.shape}")
        if not x.size:
            raise ValueError(f"{name}: {argument} cannot be empty")


@native
def convolve(a: Any, v: Any, mode: Any = "full") -> Array:
    """The linear convolution of two vectors.

    "full" gives every place at which they meet, "valid" those at which the shorter lies wholly
    within the longer, and "same" as many around the middle as the longer has elements.
    """
    a, v = operands(a, v)
    a, v = a if a.ndim else a[None], v if v.ndim else v[None]
    _require_vectors("convolve", a, v)
    if a.size < v.size:
        a, v = v, a
    return _slide(a, v[::-1], *_margins("convolve", mode, v.size))


@native
def correlate(a: Any, v: Any, mode: Any = "valid") -> Array:
    """`sum(a[n + k] * conj(v[n]))` for each shift `k` that the mode takes, as in `convolve`."""
    a, v = operands(a, v)
    _require_vectors("correlate", a, v)
    before, after = _margins("correlate", mode, min(a.size, v.size))
    v = ops.conj(v) if v.dtype.kind == "c" else v
    if a.size < v.size:
        return _slide(v[::-1], a[::-1], after, before)
    return _slide(a, v, before, after)
