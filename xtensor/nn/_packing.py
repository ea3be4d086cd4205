"""Sequences of different lengths, padded to the longest or packed without gaps."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, Self

import numpy as np

import xtensor as xt
from xtensor._namespace.common.arguments import require_choice
from xtensor._namespace.common.types import ArrayLike, DeviceLike, DTypeLike
from xtensor._native import Array
from xtensor.nn._checks import as_indices, integer, matching


class _Fields(NamedTuple):
    data: Array
    batch_sizes: Array
    sorted_indices: Array | None
    unsorted_indices: Array | None


class PackedSequence(_Fields):
    """The first item of every sequence, then the second of those that have one, and so on.

    `batch_sizes`, which is on the CPU, counts the items of each step. The sequences are in order
    of falling length: `sorted_indices` has the place of each in the batch that they came from, and
    `unsorted_indices` leads back. Both are None if the batch was in that order.
    """

    __slots__ = ()

    def __new__(
        cls,
        data: ArrayLike,
        batch_sizes: ArrayLike,
        sorted_indices: ArrayLike | None = None,
        unsorted_indices: ArrayLike | None = None,
    ) -> Self:
        name, items = "PackedSequence", xt.asarray(data)
        order, back = (
            None if x is None else as_indices(name, "the indices", x, items, "data")
            for x in (sorted_indices, unsorted_indices)
        )
        if order is not None and back is None:
            back = xt.argsort(order)
        return super().__new__(cls, items, xt.asarray(batch_sizes, device="cpu"), order, back)

    def to(self, device: DeviceLike | None = None, dtype: DTypeLike | None = None) -> Self:
        """The same sequences on another device or with another dtype."""
        if dtype is None and not isinstance(device, str | xt.Device | None):
            device, dtype = None, device
        data = xt.asarray(self.data, dtype=dtype, device=device)
        indices = (None if x is None else x.to_device(data.device) for x in self[2:])
        return type(self)(data, self.batch_sizes, *indices)


def _on_host(name: str, what: str, values: Any) -> np.ndarray:
    """A row of integers."""
    listed = np.array(values.tolist() if hasattr(values, "tolist") else values)
    if listed.size and listed.dtype.kind not in "iu":
        raise TypeError(f"{name}: {what} must be integers, not {listed.dtype}")
    if listed.ndim != 1:
        raise ValueError(f"{name}: {what} must have one axis, not the shape {listed.shape}")
    return listed.astype(np.int64)


class Packing(NamedTuple):
    """Where the rows of packed sequences lie when they are padded. This is all on the host."""

    lengths: np.ndarray  # in falling order
    order: np.ndarray | None  # the place of each in the padded batch, unless that is its own

    @classmethod
    def of_lengths(cls, name: str, given: Any, steps: int, batch: int, shortest: int) -> Self:
        lengths = _on_host(name, "lengths", given)
        if len(lengths) != batch:
            raise ValueError(f"{name}: there are {len(lengths)} lengths for {batch} sequences")
        if (wrong := lengths[(lengths < shortest) | (lengths > steps)]).size:
            raise ValueError(
                f"{name}: lengths must be from {shortest} to the input's {steps} steps, "
                f"not {wrong[0]}"
            )
        if (lengths[:-1] >= lengths[1:]).all():
            return cls(lengths, None)
        order = np.argsort(-lengths, kind="stable")
        return cls(lengths[order], order)

    @classmethod
    def of_packed(cls, name: str, packed: Any) -> Self:
        """Of xtensor's PackedSequence or PyTorch's."""
        if not hasattr(packed, "batch_sizes"):
            raise TypeError(f"{name}: needs a PackedSequence, not {type(packed).__name__}")
        sizes, rows = _on_host(name, "batch_sizes", packed.batch_sizes), len(packed.data)
        if (
            not ((sizes > 0) & (sizes <= rows)).all()
            or (np.diff(sizes) > 0).any()
            or sizes.sum() != rows
        ):
            raise ValueError(
                f"{name}: batch_sizes must be positive, never rise, and add up to the {rows} rows "
                f"of the data, but are {sizes}"
            )
        lengths = _count_above(sizes)
        if packed.sorted_indices is None:
            return cls(lengths, None)
        order = _on_host(name, "sorted_indices", packed.sorted_indices)
        if not np.array_equal(np.sort(order), np.arange(len(lengths))):
            raise ValueError(
                f"{name}: sorted_indices {order} do not order {len(lengths)} sequences"
            )
        return cls(lengths, order)

    def batch_sizes(self) -> Array:
        return xt.asarray(_count_above(self.lengths), device="cpu", copy=True)

    def given_lengths(self) -> Array:
        return self.unsort(xt.asarray(self.lengths, device="cpu", copy=True), 0)

    def _places(self, batch_first: bool) -> tuple[np.ndarray, np.ndarray]:
        steps, sequences = np.nonzero(
            np.arange(self.lengths.max(initial=0))[:, None] < self.lengths
        )
        sequences = sequences if self.order is None else self.order[sequences]
        return (sequences, steps) if batch_first else (steps, sequences)

    def pack(self, padded: Array, batch_first: bool) -> Array:
        return padded[self._places(batch_first)]

    def pad(self, rows: Array, steps: int, batch_first: bool, value: float = 0) -> Array:
        shape = (len(self.lengths), steps) if batch_first else (steps, len(self.lengths))
        padded = _filled((*shape, *rows.shape[1:]), value, rows)
        padded[self._places(batch_first)] = rows
        return padded

    def sort(self, x: Array, axis: int) -> Array:
        """From the order of the padded batch to that of falling length."""
        return x if self.order is None else xt.take(x, self.order, axis=axis)

    def unsort(self, x: Array, axis: int) -> Array:
        return x if self.order is None else xt.take(x, np.argsort(self.order), axis=axis)


def _count_above(falling: np.ndarray) -> np.ndarray:
    """How many exceed 0, 1, and so on. That makes batch sizes of lengths, and lengths of those."""
    return np.searchsorted(-falling, -np.arange(falling.max(initial=0)))


def _filled(shape: tuple[int, ...], value: float, like: Array) -> Array:
    return xt.full(shape, value, dtype=like.dtype, device=like.device)


def steps_and_batch(name: str, x: Array, batch_first: bool) -> tuple[int, int]:
    if x.ndim < 2:
        raise ValueError(f"{name}: input needs axes for steps and sequences, but is {x.shape}")
    return (x.shape[1], x.shape[0]) if batch_first else (x.shape[0], x.shape[1])


def _pack(name: str, x: Array, lengths: Any, batch_first: bool, is_sorted: bool) -> PackedSequence:
    steps, batch = steps_and_batch(name, x, batch_first)
    packing = Packing.of_lengths(name, lengths, steps, batch, shortest=1)
    if is_sorted and packing.order is not None:
        raise ValueError(
            f"{name}: the longest sequences must come first, or pass enforce_sorted=False"
        )
    order = np.arange(batch) if packing.order is None and not is_sorted else packing.order
    return PackedSequence(packing.pack(x, batch_first), packing.batch_sizes(), order)


def pack_padded_sequence(
    input: ArrayLike, lengths: ArrayLike, batch_first: bool = False, enforce_sorted: bool = True
) -> PackedSequence:
    """Leave out the padding of an input (steps, batch, ...), or (batch, steps, ...).

    With `enforce_sorted`, lengths that are not in falling order are a ValueError.
    """
    return _pack("pack_padded_sequence", xt.asarray(input), lengths, batch_first, enforce_sorted)


def pad_packed_sequence(
    sequence: PackedSequence,
    batch_first: bool = False,
    padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[Array, Array]:
    """The sequences in their first order, padded to `total_length` or the longest, and their
    lengths, which are on the CPU.
    """
    name = "pad_packed_sequence"
    packing, steps = Packing.of_packed(name, sequence), len(sequence.batch_sizes)
    if total_length is not None:
        steps = integer(name, "total_length", total_length, steps)
    _require_fit(name, padding_value, rows := xt.asarray(sequence.data))
    return packing.pad(rows, steps, batch_first, padding_value), packing.given_lengths()


def _alike(name: str, sequences: Iterable[ArrayLike]) -> list[Array]:
    """Arrays of one dtype and device. Lists take those on, unless that would cut fractions off."""
    given = list(sequences)
    if not given:
        raise ValueError(f"{name}: needs at least one sequence")
    arrays = [xt.asarray(x) for x in given]
    typed = [x for x, source in zip(arrays, given, strict=True) if hasattr(source, "dtype")]
    like = (typed or sorted(arrays, key=lambda x: (not x.size, "cfiub".find(x.dtype.kind))))[0]
    for i, (x, source) in enumerate(zip(arrays, given, strict=True)):
        if x.shape == (0,):
            arrays[i] = _filled((0, *like.shape[1:]), 0, like)
        elif not x.ndim or x.shape[1:] != like.shape[1:]:
            raise ValueError(
                f"{name}: sequence {i} has shape {x.shape}, but needs a length and then "
                f"{like.shape[1:]}"
            )
        else:
            is_cut = x.dtype.kind in "fc" and like.dtype.kind in "biu"
            arrays[i] = matching(name, f"sequence {i}", x if is_cut else source, like, "another")
    return arrays


def _require_fit(name: str, value: float, like: Array) -> None:
    if like.dtype.kind in "biu" and value % 1:
        raise ValueError(f"{name}: padding_value {value} does not fit sequences of {like.dtype}")


def _pad(arrays: list[Array], batch_first: bool, value: float, at_left: bool = False) -> Array:
    steps = max(map(len, arrays))
    padded = _filled((len(arrays), steps, *arrays[0].shape[1:]), value, arrays[0])
    for i, x in enumerate(arrays):
        first = steps - len(x) if at_left else 0
        padded[i, first : first + len(x)] = x
    return padded if batch_first else xt.ascontiguousarray(xt.swapaxes(padded, 0, 1))


def pad_sequence(
    sequences: Iterable[ArrayLike],
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: Literal["right", "left"] = "right",
) -> Array:
    """Arrays (length, ...) as one, (longest, batch, ...) or (batch, longest, ...)."""
    require_choice("pad_sequence", "padding_side", padding_side, "right", "left")
    arrays = _alike("pad_sequence", sequences)
    _require_fit("pad_sequence", padding_value, arrays[0])
    return _pad(arrays, batch_first, padding_value, padding_side == "left")


def pack_sequence(sequences: Iterable[ArrayLike], enforce_sorted: bool = True) -> PackedSequence:
    """Pack arrays (length, ...). With `enforce_sorted`, the longest must come first."""
    arrays = _alike("pack_sequence", sequences)
    return _pack("pack_sequence", _pad(arrays, True, 0), [*map(len, arrays)], True, enforce_sorted)


def unpad_sequence(
    padded_sequences: ArrayLike, lengths: ArrayLike, batch_first: bool = False
) -> list[Array]:
    """Views of the sequences without their padding, which undoes `pad_sequence`."""
    name, x = "unpad_sequence", xt.asarray(padded_sequences)
    packing = Packing.of_lengths(name, lengths, *steps_and_batch(name, x, batch_first), shortest=0)
    counts = packing.given_lengths().tolist()
    return [x[i, :n] if batch_first else x[:n, i] for i, n in enumerate(counts)]


def unpack_sequence(packed_sequences: PackedSequence) -> list[Array]:
    """The sequences in their first order, which undoes `pack_sequence`."""
    return unpad_sequence(*pad_packed_sequence(packed_sequences, True), True)
