"""Tensors as the core hands them over, and the index spaces that kernels walk."""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

DType: TypeAlias = np.dtype[Any]
Dims: TypeAlias = tuple[int, ...]
Record: TypeAlias = dict[str, int]  # an option of a fused op, by its fields

BOOL, INT64, FLOAT32 = np.dtype(bool), np.dtype(np.int64), np.dtype(np.float32)

# Work on fewer items is bound by the launch, so it shares one general kernel, compiled once.
SMALL = 2**14
# From this many positions on, a walk divides in 64 bits.
LARGE = 2**31
WIDEST_ACCESS = 16  # in bytes

_C_TYPES = {
    "bool": "bool",
    "int8": "signed char",
    "uint8": "unsigned char",
    "int16": "short",
    "uint16": "unsigned short",
    "int32": "int",
    "uint32": "unsigned",
    "int64": "i64",
    "uint64": "u64",
    "float16": "Float16",
    "bfloat16": "BFloat16",
    "float32": "float",
    "float64": "double",
    "complex64": "Complex<float>",
    "complex128": "Complex<double>",
    "float8_e4m3fn": "Float8E4M3FN",
    "float8_e4m3fnuz": "Float8E4M3FNUZ",
    "float8_e5m2": "Float8E5M2",
    "float8_e5m2fnuz": "Float8E5M2FNUZ",
}


@cache
def c_type(dtype: DType) -> str:
    return _C_TYPES[dtype.name]


def is_float8(dtype: DType) -> bool:
    return c_type(dtype).startswith("Float8")


def type_code(dtype: DType) -> int:
    """What `type_code` in map.cuh gives: NumPy's letter for the kind, and the item size."""
    return ord(dtype.kind) << 8 | dtype.itemsize


def working_type(dtype: DType) -> DType:
    """What a real floating dtype is computed in."""
    return FLOAT32 if dtype.itemsize == 2 else dtype


def unsigned(dtype: DType) -> DType:
    return np.dtype(f"u{dtype.itemsize}")


def carrier(dtype: DType) -> str:
    """One type for each size, for kernels that only move items."""
    return "Complex<double>" if dtype.itemsize == 16 else c_type(unsigned(dtype))


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def next_power_of_two(at_least: int) -> int:
    return 1 << max(at_least - 1, 0).bit_length()


def divisor(n: int) -> tuple[int, int]:
    """The members of the kernels' Divisor."""
    shift = (n - 1).bit_length()
    return (2**shift - n << 32) // n + 1, shift


def dense_strides(shape: Dims, itemsize: int) -> Dims:
    return tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def byte_bounds(shape: Dims, strides: Dims, itemsize: int) -> tuple[int, int]:
    """The range of bytes that the elements touch, from the first element's address."""
    if 0 in shape:
        return 0, 0
    reaches = [(extent - 1) * stride for extent, stride in zip(shape, strides, strict=True)]
    return sum(min(r, 0) for r in reaches), sum(max(r, 0) for r in reaches) + itemsize


class Word(NamedTuple):
    """A value that changes from call to call, plus an offset."""

    word: int
    offset: int


class Tensor(NamedTuple):
    """Items at an offset from a word that is a multiple of 16. Strides are in bytes.

    An `immediate` one is a scalar, whose bits are that word and the next.
    """

    word: int
    offset: int
    dtype: DType
    shape: Dims
    strides: Dims
    immediate: bool = False

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def is_contiguous(self) -> bool:
        dense = dense_strides(self.shape, self.dtype.itemsize)
        return all(
            n == 1 or a == b for n, a, b in zip(self.shape, self.strides, dense, strict=True)
        )

    def reshape(self, *shape: int) -> "Tensor":
        """The first items of a contiguous tensor, in this shape."""
        return self._replace(shape=shape, strides=dense_strides(shape, self.dtype.itemsize))

    def broadcast_to(self, shape: Dims) -> "Tensor":
        own = [0 if n == 1 else stride for n, stride in zip(self.shape, self.strides, strict=True)]
        return self._replace(shape=shape, strides=(0,) * (len(shape) - len(own)) + tuple(own))

    def narrow(self, axis: int, start: int, length: int) -> "Tensor":
        shape = list(self.shape)
        shape[axis] = length
        return self._replace(offset=self.offset + start * self.strides[axis], shape=tuple(shape))

    def at(self, position: int) -> "Tensor":
        """One position of the first axis."""
        offset = self.offset + position * self.strides[0]
        return self._replace(offset=offset, shape=self.shape[1:], strides=self.strides[1:])

    def swap(self, first: int, second: int) -> "Tensor":
        shape, strides = list(self.shape), list(self.strides)
        for dims in shape, strides:
            dims[first], dims[second] = dims[second], dims[first]
        return self._replace(shape=tuple(shape), strides=tuple(strides))


class Matrices(NamedTuple):
    """A stack as cuBLAS takes it: column-major, with distances in items."""

    dtype: DType
    transposed: bool
    leading: int
    between: int


class Axis(NamedTuple):
    extent: int
    strides: Dims  # one for each operand


class Walk:
    """Axes that several operands share, the innermost first, merged where all step evenly."""

    def __init__(
        self,
        shape: Dims,
        strides: Sequence[Dims],
        axes: Iterable[int] | None = None,
        order_by: int | None = None,
    ) -> None:
        chosen = sorted(range(len(shape)) if axes is None else axes, reverse=True)
        found = [Axis(shape[i], tuple(s[i] for s in strides)) for i in chosen if shape[i] != 1]
        if order_by is not None:
            found.sort(key=lambda axis: abs(axis.strides[order_by]) or math.inf)
        self.axes = found[:1] or [Axis(1, (0,) * len(strides))]
        for axis in found[1:]:
            inner = self.axes[-1]
            if axis.strides == tuple(inner.extent * stride for stride in inner.strides):
                self.axes[-1] = Axis(inner.extent * axis.extent, inner.strides)
            else:
                self.axes.append(axis)
        self.small = self.size < SMALL

    @property
    def size(self) -> int:
        return math.prod(axis.extent for axis in self.axes)

    def is_packed(self, operand: int, itemsize: int, count: int, *offsets: int) -> bool:
        """Whether `count` neighbours can be the widest accesses, from any of these offsets."""
        outer = [axis.strides[operand] for axis in self.axes[1:]]
        aligned = all(n % min(count * itemsize, WIDEST_ACCESS) == 0 for n in (*outer, *offsets))
        return aligned and self.axes[0].strides[operand] == itemsize

    def group(self, axis: int, count: int, groups: int | None = None) -> None:
        """Step along an axis `count` items at a time, by default until all are covered."""
        extent, strides = self.axes[axis]
        steps = tuple(count * stride for stride in strides)
        self.axes[axis] = Axis(groups or ceil_div(extent, count), steps)

    def _padded(self) -> list[Axis]:
        # Few ranks are compiled, so that similar layouts share a kernel.
        rank = len(self.axes)
        rank = rank if rank <= 2 and not self.small else 4 * ceil_div(rank, 4)
        return self.axes + [Axis(1, (0,) * len(self.axes[0].strides))] * (rank - len(self.axes))

    @property
    def c_type(self) -> str:
        large = "true" if self.size >= LARGE else "false"
        return f"Walk<{len(self.axes[0].strides)}, {len(self._padded())}, {large}>"

    @property
    def words(self) -> list[int]:
        """The members of the kernels' Walk."""
        axes = self._padded()
        extents = [axis.extent for axis in axes]
        divisors = [word for extent in extents for word in divisor(extent)]
        return extents + divisors + [stride for axis in axes for stride in axis.strides]


def lines_of(*tensors: Tensor, ordered: bool = True) -> Walk:
    """All axes but the last: `ordered` as the first tensor's lie in memory, or else row-major."""
    shape, strides = tensors[0].shape, [x.strides for x in tensors]
    lines = Walk(shape, strides, range(len(shape) - 1), 0 if ordered else None)
    lines.small = True  # a line is located once, so its rank is not worth a kernel
    return lines
