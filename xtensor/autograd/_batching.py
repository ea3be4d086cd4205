"""The layer of `vmap`. The function sees one example, and the root's slot holds the whole batch.

`batches.cpp` goes between the two, and `_batch_rules.py` has the rules that compute.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from operator import attrgetter
from typing import Any

import xtensor as xt
from xtensor import _native
from xtensor._native import Array, Layer, batch_of, example_of, example_of_result
from xtensor.autograd._layers import AnyPrimitive, Passing, Rules, Transform
from xtensor.autograd._mode import RECORDING
from xtensor.autograd._view_layouts import byte_range, new_buffer

BATCHING = Rules()
define_batching = BATCHING.define
# The rules of the primitives that draw, which concern `vmap` even if no operand is batched.
DRAWING = Passing()


class BatchedError(BufferError, RuntimeError):
    """What is asked of an array would differ between the examples of `vmap`.

    DLPack asks for a BufferError where that is an export.
    """


def _refuse_escaped(layer: Layer, primitive: AnyPrimitive, *operands: Any, **options: Any) -> None:
    raise BatchedError(
        "this array stands for one example of a vmap that has ended; return it from the function"
    )


_ENDED = Rules()
_ENDED.otherwise = _refuse_escaped


class Batching(Transform):
    __slots__ = ("_first_storage", "keeps_notes", "size")

    def __init__(self, size: int) -> None:
        super().__init__(0, BATCHING)
        self.size, self._first_storage = size, _native.next_storage_serial()
        self.keeps_notes = size > 0  # no kernel takes empty arrays

    @property
    def is_running(self) -> bool:
        return self.rules is BATCHING

    def map_slot(self, value: Array, function: Callable[[Any], Any]) -> Any:
        return function(value)

    def batch(self, x: object, ndim: int = 0) -> Array | None:
        """The batch that `x` stands for, if any. Its examples get leading axes up to `ndim`."""
        return batch_of(self, x, ndim)

    def aligned(self, x: Any, ndim: int) -> Any:
        """The same, or else `x` as it broadcasts against such a batch."""
        found = batch_of(self, x, ndim)
        return x if found is None else found

    def expanded(self, x: Any) -> Any:
        """The batch, in which an array that is not batched is repeated."""
        if (found := batch_of(self, x, 0)) is not None or not isinstance(x, Array):
            return x if found is None else found
        return _native.broadcast_to(x, shape=(self.size, *x.shape))

    def example(self, batch: Array) -> Array:
        """What stands for each element of `batch`, on the same memory."""
        return example_of(self, batch)

    def results(self, found: Any) -> Any:
        """The same for what a primitive has computed from batches."""
        if type(found) is tuple:
            return tuple(map(self.results, found))
        return example_of_result(self, found) if isinstance(found, Array) else found

    def merged(self, x: Any) -> Any:
        """The rows of all examples in one array. Anything but an array stays as it is."""
        if not isinstance(x, Array):
            return x
        return _native.reshape(self.expanded(x), shape=(self.size * len(x), *x.shape[1:]))

    def split(self, found: Any, rows: int) -> Any:
        """`results` for what has been computed from such arrays, of so many rows each."""
        if type(found) is tuple:
            return tuple([self.split(part, rows) for part in found])
        if not isinstance(found, Array):
            return found
        return self.results(_native.reshape(found, shape=(self.size, rows, *found.shape[1:])))

    def is_from_outside(self, x: Array) -> bool:
        return _native.storage_serial(x) < self._first_storage

    def for_writing(self, x: Array, overwritten: bool = False) -> Array:
        """The batch of `x`, which is about to be written to. A root without one takes it on."""
        if self.find(x) is None:
            if _native.is_readonly(x):
                self.forward(_native.assign, x, False)  # which raises the usual error
            if self.is_from_outside(x) or _native.is_held_by_others(x):
                raise BatchedError(
                    "vmap: each example would write its own values to one array from outside the "
                    "function; make the array inside, or pass one for each example"
                )
            _native.tell_watchers(x)
            with RECORDING:
                self._take_on(x, overwritten)
        _native.tell_watchers(x)
        return batch_of(self, x, 0)  # type: ignore[return-value]

    def _take_on(self, x: Array, overwritten: bool) -> None:
        """Give a batch to the root of `x`, and to the other roots on its memory."""
        root = _native.root(x)
        others = [y for y in _native.aliases_of(root) if y.size and self.get(y) is None]
        widest = (
            max(root, *[y for y in others if _contains(y, root)], key=_extent) if others else root
        )
        low, high = byte_range(widest.shape, widest.strides, widest.dtype)
        shape, strides = (self.size, *widest.shape), (high - low, *widest.strides)
        whole = new_buffer(shape, strides, widest.dtype, widest.device, zeroed=False)
        if others or not (overwritten and x.nbytes == root.nbytes):
            _native.assign(whole, widest)
        batches = [(widest, whole)]
        for y in root, *others:
            if y is widest or not _meet(y, widest):
                continue
            if not _contains(widest, y):
                raise BatchedError("vmap: cannot write to an array that overlaps a detached one")
            part = _native.as_strided(
                whole,
                shape=(self.size, *y.shape),
                strides=(high - low, *y.strides),
                offset=_position(y) - _position(widest),
                dtype=y.dtype,
            )
            batches.append((y, part := _native.as_constant(part)))
            if not _native.is_readonly(y):
                _native.assign(part, y)  # for its history, and for what lies in the other's gaps
        for y, batch in batches:
            self.set(y, batch)


def _position(x: Array) -> int:
    return -_native.storage_extent(x)[0]


def _bounds(x: Array) -> tuple[int, int]:
    low, high = byte_range(x.shape, x.strides, x.dtype)
    return _position(x) + low, _position(x) + high


def _extent(x: Array) -> int:
    low, high = _bounds(x)
    return 0 if _native.overlaps_itself(x.shape, x.strides, x.dtype) else high - low


def _contains(x: Array, y: Array) -> bool:
    (low, high), (start, stop) = _bounds(x), _bounds(y)
    return low <= start and stop <= high


def _meet(x: Array, y: Array) -> bool:
    (low, high), (start, stop) = _bounds(x), _bounds(y)
    return low < stop and start < high


def add_in_place(total: Array, term: Array) -> None:
    """`total += term`, without the temporary sum that a layer would be shown."""
    slots = _native.slots_of(total)[:1] + _native.slots_of(term)[:1]
    layer = max([layer for layer, _ in slots], key=attrgetter("number"), default=None)
    if isinstance(layer, Batching) and layer.is_running:
        add_in_place(layer.for_writing(total), layer.aligned(term, total.ndim))
    else:
        _native.ops.add(total, term, out=total)


class Draws(Layer):
    """Switched on beside a Batching, so that each example gets random numbers of its own."""

    __slots__ = ("batching",)

    def __init__(self, batching: Batching) -> None:
        super().__init__(0, DRAWING)
        self.batching = batching


@contextmanager
def batching(size: int, draws: bool = True) -> Iterator[Batching]:
    """A layer for the length of a block. Without `draws`, all examples get the same numbers."""
    layer = Batching(size)
    beside = Draws(layer) if draws else None
    try:
        if beside is None:
            yield layer
        else:
            with beside:
                yield layer
    finally:
        # Its slots stay, or an array that is left over would pass for the first example.
        layer.rules = _ENDED
        if beside is not None:
            beside.end()


def looping(layer: Batching, primitive: AnyPrimitive, *operands: Any, **options: Any) -> Any:
    """The rule that calls a primitive once for each example."""
    names = primitive.operands
    batches = [
        layer.for_writing(x)
        if isinstance(x, Array) and names[k % len(names)] in primitive.writes
        else layer.batch(x)
        for k, x in enumerate(operands)
    ]
    if not layer.size:  # one call tells the shapes and dtypes
        stand_ins = [
            x if b is None else xt.zeros_like(x) for x, b in zip(operands, batches, strict=True)
        ]
        return stacked(layer, [primitive(*stand_ins, **options)])
    found = [
        primitive(
            *[x if b is None else b[i, ...] for x, b in zip(operands, batches, strict=True)],
            **options,
        )
        for i in range(layer.size)
    ]
    return stacked(layer, found)


def stacked(layer: Batching, found: list[Any]) -> Any:
    """One result from those of all examples. A flag is set if it is for any."""
    first = found[0]
    if type(first) is tuple:
        return tuple([stacked(layer, list(parts)) for parts in zip(*found, strict=True)])
    if not isinstance(first, Array):
        return first if first is None else any(found)
    batch = xt.stack(found)
    return layer.results(batch if layer.size else batch[:0])
