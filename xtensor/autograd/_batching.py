"""The layer of `vmap`. The function sees one example, and the root's slot holds the whole batch.

`batches.cpp` goes between the two, and `_batch_rules.py` has the rules that compute.
"""

from collections.abc import Callable
from operator import attrgetter
from typing import Any, TypeVar

from xtensor import _native
from xtensor._native import Array, Layer, batch_of, example_of, example_of_result
from xtensor.autograd._layers import AnyPrimitive, Passing, Rules, Transform
from xtensor.autograd._mode import RECORDING
from xtensor.autograd._new_batches import new_batches

_Result = TypeVar("_Result")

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
        "this array stands for one example of a vmap that has ended; return it from the function, "
        "or if a custom rule uses it, make it one of that function's arguments"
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
        if (found := batch_of(self, x, 0)) is not None:
            return found
        return _native.broadcast_to(x, shape=(self.size, *x.shape)) if isinstance(x, Array) else x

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
            _native.tell_watchers(x)  # first, so that saved aliases move to copies
            aliases = [y for y in _native.aliases_of(x) if y.size and self.get(y) is None]
            with RECORDING:
                for root, batch in new_batches(self.size, x, aliases, overwritten):
                    self.set(root, batch)
        _native.tell_watchers(x)  # the batch may lie in other memory than the one that they watch
        return batch_of(self, x, 0)  # type: ignore[return-value]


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
        super().__init__(0, DRAWING, True)
        self.batching = batching


def with_batching(size: int, body: Callable[[Batching], _Result], draws: bool = True) -> _Result:
    """Call `body` with a layer that ends with it. Without `draws`, examples share their numbers."""
    layer = Batching(size)
    try:
        if not draws:
            return body(layer)
        with Draws(layer):
            return body(layer)
    finally:
        # Its slots stay, or an array that is left over would pass for the first example.
        layer.rules = _ENDED
