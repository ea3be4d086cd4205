"""`checkpoint`: saved values that are let go of, and computed again for the backward pass.

The function is called only once. A layer below all others lists the primitives that run within it,
and the backward pass runs those again that lead to a saved value. So random numbers are the same,
side effects happen once, and later changes to weights or modes make no difference.
"""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import ref

from xtensor import _native
from xtensor._core.primitive import is_written
from xtensor._namespace.common import defaults
from xtensor._namespace.common.types import DType, Shape
from xtensor._namespace.extra.random_sampling import sample
from xtensor._native import Array, Layer
from xtensor.autograd._layers import CONSTANT, AnyPrimitive, Rules, view_or_none
from xtensor.autograd._mode import muted
from xtensor.autograd._saved import Saved, restore, save
from xtensor.autograd._view_layouts import position_of, writable_buffer
from xtensor.autograd._wrapping import Parameters, Result, named_like, require_function


class _Place(NamedTuple):
    """Where an array lies in a storage that was made within the region."""

    storage: int
    shape: Shape
    strides: Shape
    offset: int
    dtype: DType

    @classmethod
    def of(cls, x: Array) -> "_Place":
        return cls(_native.storage_serial(x), x.shape, x.strides, position_of(x), x.dtype)


class _Step(NamedTuple):
    primitive: AnyPrimitive
    operands: list[Any]  # each a _Place, a Saved array from outside, or a scalar
    options: Any  # saved
    defaults: list[Any]
    results: list[_Place | None]

    def storages(self, written: bool = False) -> set[int]:
        """Those of the region that it uses, or only those that it writes to."""
        return {
            x.storage
            for k, x in enumerate(self.operands)
            if type(x) is _Place and (not written or is_written(self.primitive, k))
        }


class _Placeholder(NamedTuple):
    """An array without its memory. Its slots hold more of these."""

    place: _Place
    root: _Place
    slots: list[tuple[Any, Any]]


class _Region(Layer):
    __slots__ = (
        "__weakref__",
        "_is_calling",
        "_lock",
        "_placeholders",
        "_saved",
        "_steps",
        "_storages",
    )

    def __init__(self) -> None:
        super().__init__(-1, _RULES, True)
        self._lock = threading.Lock()  # several threads may go backward through it
        self._steps: list[_Step] = []
        self._storages: set[int] = set()  # those whose contents follow from the steps
        self._saved: list[ref[Saved]] = []
        self._placeholders: list[tuple[ref[Saved], _Placeholder]] = []
        self._is_calling = False

    def note_saved(self, saved: Saved) -> None:
        self._saved.append(ref(saved))

    def __call__(self, written: Array) -> bool:
        """As a watcher: memory that changes outside the steps cannot be computed again."""
        if not self._is_calling:
            self._storages.discard(_native.storage_serial(written))
        return not self._is_calling

    def _is_own(self, x: object) -> bool:
        return isinstance(x, Array) and _native.storage_serial(x) in self._storages

    def run(self, primitive: AnyPrimitive, *operands: Any, **options: Any) -> Any:
        if primitive.family == "write" and not self._is_own(operands[0]):
            return self.forward(primitive, *operands, **options)
        sources = [_Place.of(x) if self._is_own(x) else save(self, x) for x in operands]
        first, self._is_calling = _native.next_storage_serial(), True
        try:
            found = self.forward(primitive, *operands, **options)
        finally:
            self._is_calling = False
        results: list[_Place | None] = []
        for y in found if type(found) is tuple else (found,):
            is_new = isinstance(y, Array) and _native.storage_serial(y) >= first
            results.append(_Place.of(y) if is_new and not self._is_own(y) else None)
            if results[-1]:
                self._storages.add(results[-1].storage)
                _native.watch(y, self)
        settings = defaults.current.get().copy()
        self._steps.append(_Step(primitive, sources, save(self, options), settings, results))
        return found

    def reshape(self, primitive: AnyPrimitive, x: Array, *, shape: Any, copy: Any) -> Any:
        if (view := view_or_none(self.forward, x, shape, copy)) is not None:
            return view
        return self.run(primitive, x, shape=shape, copy=True)

    def let_go(self) -> None:
        """Delete the saved values that the steps can bring back, and the steps that none needs."""
        needed: set[int] = set()
        for saved in [saved for weak in self._saved if (saved := weak())]:
            if self._is_own(value := getattr(saved, "value", None)):
                self._placeholders.append((ref(saved), self._placeholder_for(value, needed)))
                saved.recompute = self._recompute
                del saved.value
        steps, self._steps, self._saved = self._steps, [], []
        for step in reversed(steps):
            made = {place.storage for place in step.results if place}
            if not needed.isdisjoint(made | step.storages(written=True)):
                needed |= step.storages()
                self._steps.append(step)
        self._steps.reverse()

    def _placeholder_for(self, x: Any, needed: set[int]) -> Any:
        if not self._is_own(x):
            return x
        needed.add(_native.storage_serial(x))
        slots = [
            (layer, _map_slot(layer, value, lambda part: self._placeholder_for(part, needed)))
            for layer, value in _native.slots_of(x)
        ]
        return _Placeholder(_Place.of(x), _Place.of(_native.root(x)), slots)

    def _recompute(self) -> None:
        with self._lock:
            self._fill_placeholders()

    def _fill_placeholders(self) -> None:
        wanted = [
            (saved, placeholder) for weak, placeholder in self._placeholders if (saved := weak())
        ]
        kept = {storage for _, placeholder in wanted for storage in _storages_of(placeholder)}
        last_uses = {storage: step for step in self._steps for storage in step.storages()}
        memory = _Memory()
        for step in self._steps:
            self._repeat(step, memory)
            for storage in step.storages() - kept:
                if last_uses[storage] is step:
                    del memory[storage]
        for saved, placeholder in wanted:
            saved.value = memory.filled(placeholder)
            _native.watch(saved.value, saved)
        self._steps, self._placeholders = [], []

    def _repeat(self, step: _Step, memory: "_Memory") -> None:
        operands = [memory.view(x) if type(x) is _Place else restore(x) for x in step.operands]
        for k, source in enumerate(step.operands):
            if type(source) is Saved and is_written(step.primitive, k):
                operands[k] = operands[k].copy()  # such as running statistics, which are up to date
        token = defaults.current.set(step.defaults)
        try:
            found = self.forward(step.primitive, *operands, **restore(step.options))
        finally:
            defaults.current.reset(token)
        for place, y in zip(step.results, found if type(found) is tuple else (found,), strict=True):
            if place:
                memory[place.storage] = place, writable_buffer(y, True, y.dtype, place.strides)


def _moved(x: Array, own: _Place, place: _Place) -> Array:
    """From an array that lies at `own`, the one at another place in its storage."""
    if place == own:
        return x
    shape, strides, offset = place.shape, place.strides, place.offset - own.offset
    return _native.as_strided(x, shape=shape, strides=strides, offset=offset, dtype=place.dtype)


class _Memory(dict[int, tuple[_Place, Array]]):
    """For each storage: where the array lay that it was made for, and that array made again."""

    def view(self, place: _Place) -> Array:
        first, x = self[place.storage]
        return _moved(x, first, place)

    def filled(self, placeholder: Any) -> Any:
        if type(placeholder) is not _Placeholder:
            return placeholder
        if not placeholder.slots:
            return _native.alias(self.view(placeholder.place))
        root = _native.alias(self.view(placeholder.root))
        x = _moved(root, placeholder.root, placeholder.place)
        for layer, value in placeholder.slots:
            layer.set(root, _map_slot(layer, value, self.filled))
        return x


def _map_slot(layer: Any, value: Any, function: Callable[[Any], Any]) -> Any:
    return layer.map_slot(value, function) if hasattr(layer, "map_slot") else value


def _storages_of(placeholder: Any) -> list[int]:
    found = []
    if type(placeholder) is _Placeholder:
        found.append(placeholder.place.storage)
        for layer, value in placeholder.slots:
            _map_slot(layer, value, lambda part: found.extend(_storages_of(part)))
    return found


_RULES = Rules()
_RULES.otherwise = _Region.run
for _family in "view", "read", "exchange", "draw":
    _RULES.define(_family, CONSTANT)
_RULES.define(sample, _Region.run)
_RULES.define(_native.reshape, _Region.reshape)


def checkpoint(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """A function with the same results and gradients, which keeps none of its values in between.

    The backward pass computes them again, with the same random numbers. That takes about one more
    forward pass, and saves memory where a model is a chain of such functions.
    """
    require_function("checkpoint", function)

    def call(*args: Any, **options: Any) -> Any:
        if muted.get() == _native.next_layer_number():  # nothing records
            return function(*args, **options)
        with _Region() as region:
            result = function(*args, **options)
        region.let_go()
        return result

    return named_like(function, call)
