"""Padding the last axes. The widths come as PyTorch has them: the last axis first."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, ClassVar

import xtensor as xt
from xtensor._namespace.common.arguments import require_choice, require_option
from xtensor._namespace.common.types import ArrayLike
from xtensor._native import Array
from xtensor.nn._checks import integer
from xtensor.nn._fused.padding import Widths, pad_ends
from xtensor.nn._module import Module

# In the other modes, one end may copy what a negative width takes from the other.
_CROPPED_FIRST = "constant", "circular"


def _widths(name: str, x: Array, given: Sequence[int]) -> Widths:
    """What is added before and after each of the last axes, in the order of the axes."""
    if not hasattr(given, "__len__"):
        raise TypeError(f"{name}: the padding must be a sequence of integers, not {given!r}")
    flat = [integer(name, "the padding", n, -(2**63)) for n in given]
    if len(flat) % 2 or len(flat) > 2 * x.ndim:
        raise ValueError(
            f"{name}: the padding must have two numbers for each of some last axes of shape "
            f"{x.shape}, but is {tuple(flat)}"
        )
    return tuple(zip(flat[-2::-2], flat[::-2], strict=True))


def _check_axis(name: str, mode: str, size: int, before: int, after: int) -> None:
    left = size + min(before, 0) + min(after, 0)
    if (left if mode in _CROPPED_FIRST else size + before + after) < 0:
        raise ValueError(f"{name}: a padding of {before, after} crops more than all {size} items")
    most = max(size - 1, 0) if mode == "reflect" else left if mode == "circular" else 0
    if max(before, after) > most and mode != "constant" and (mode != "replicate" or not size):
        raise ValueError(
            f"{name}: mode {mode!r} can add at most {most} to either end of {size} items, but the "
            f"padding is {before, after}"
        )


def _fill(name: str, value: Any, x: Array) -> Any:
    """A Python number that `x` can hold."""
    require_option(name, value)
    fill = value.tolist() if hasattr(value, "tolist") else value
    if not isinstance(fill, Real) and not (isinstance(fill, complex) and x.dtype.kind == "c"):
        raise TypeError(f"{name}: value must be a number that suits {x.dtype}, not {value!r}")
    if x.dtype.kind in "iu" and not xt.iinfo(x.dtype).min <= value <= xt.iinfo(x.dtype).max:
        raise ValueError(f"{name}: {x.dtype} cannot hold the value {value}")
    return fill


def _cropped(x: Array, widths: Widths) -> Array:
    ends = zip(x.shape[-len(widths) :], widths, strict=True)
    return x[(..., *[slice(max(-before, 0), n + min(after, 0)) for n, (before, after) in ends])]


def _pad(
    name: str, input: ArrayLike, given: Sequence[int], mode: str, value: float | None
) -> Array:
    require_choice(name, "mode", mode, "constant", "reflect", "replicate", "circular")
    x = xt.asarray(input)
    fill = 0 if value is None else _fill(name, value, x)
    if mode != "constant" and fill:
        raise ValueError(f"{name}: mode {mode!r} takes no value, but got {value}")
    if not (widths := _widths(name, x, given)):
        return x.copy()
    for size, (before, after) in zip(x.shape[-len(widths) :], widths, strict=True):
        _check_axis(name, mode, size, before, after)
    added = tuple([(max(before, 0), max(after, 0)) for before, after in widths])
    if added == widths or mode in _CROPPED_FIRST:
        x = x if added == widths else _cropped(x, widths)
        return pad_ends(x, widths=added, mode=mode, value=fill)
    return _cropped(pad_ends(x, widths=added, mode=mode), widths).copy()


def pad(
    input: ArrayLike, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Array:
    """A copy with wider last axes. `pad` is (left, right, top, bottom, ...); negative ones crop.

    `mode` is "constant", which fills with `value` or 0, "reflect", "replicate" or "circular".
    """
    return _pad("pad", input, pad, mode, value)


class _Pad(Module):
    _repr_fields = "padding"
    _mode: ClassVar[str]
    _rank: ClassVar[int]
    value: float = 0.0

    def __init__(self, padding: int | Sequence[int]) -> None:
        count = 2 * self._rank
        self.padding = tuple(padding) if isinstance(padding, Sequence) else (padding,) * count
        if len(self.padding) % 2 or len(self.padding) > count:
            raise ValueError(
                f"{type(self).__name__}: padding must be one integer or {count}, not {padding}"
            )

    def forward(self, input: ArrayLike) -> Array:
        return _pad(type(self).__name__, input, self.padding, self._mode, self.value)


class _ConstantPad(_Pad):
    _repr_fields = "padding value"
    _mode = "constant"

    def __init__(self, padding: int | Sequence[int], value: float) -> None:
        super().__init__(padding)
        self.value = value


class ZeroPad1d(_Pad):
    """`functional.pad` of the last axis, with zeros."""

    _mode, _rank = "constant", 1


class ZeroPad2d(_Pad):
    """`functional.pad` of the last two axes, with zeros."""

    _mode, _rank = "constant", 2


class ZeroPad3d(_Pad):
    """`functional.pad` of the last three axes, with zeros."""

    _mode, _rank = "constant", 3


class ConstantPad1d(_ConstantPad):
    """`functional.pad` of the last axis, with `value`."""

    _rank = 1


class ConstantPad2d(_ConstantPad):
    """`functional.pad` of the last two axes, with `value`."""

    _rank = 2


class ConstantPad3d(_ConstantPad):
    """`functional.pad` of the last three axes, with `value`."""

    _rank = 3


class ReflectionPad1d(_Pad):
    """`functional.pad` of the last axis, by mirroring about the outermost items."""

    _mode, _rank = "reflect", 1


class ReflectionPad2d(_Pad):
    """`functional.pad` of the last two axes, by mirroring about the outermost items."""

    _mode, _rank = "reflect", 2


class ReflectionPad3d(_Pad):
    """`functional.pad` of the last three axes, by mirroring about the outermost items."""

    _mode, _rank = "reflect", 3


class ReplicationPad1d(_Pad):
    """`functional.pad` of the last axis, by repeating the outermost items."""

    _mode, _rank = "replicate", 1


class ReplicationPad2d(_Pad):
    """`functional.pad` of the last two axes, by repeating the outermost items."""

    _mode, _rank = "replicate", 2


class ReplicationPad3d(_Pad):
    """`functional.pad` of the last three axes, by repeating the outermost items."""

    _mode, _rank = "replicate", 3


class CircularPad1d(_Pad):
    """`functional.pad` of the last axis, with items from the opposite end."""

    _mode, _rank = "circular", 1


class CircularPad2d(_Pad):
    """`functional.pad` of the last two axes, with items from the opposite end."""

    _mode, _rank = "circular", 2


class CircularPad3d(_Pad):
    """`functional.pad` of the last three axes, with items from the opposite end."""

    _mode, _rank = "circular", 3
