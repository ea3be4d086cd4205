"""Calling a function again as if for the first time."""

from typing import Any

from xtensor import _native
from xtensor._core.primitive import is_written
from xtensor._namespace.extra.random_sampling import numpy_draw
from xtensor._native import Array, Layer
from xtensor.autograd._layers import AnyPrimitive, Passing, Rule


class SameDraws(Layer):
    """Within its one block, generators repeat what the list `drawn` holds, and then add to it."""

    __slots__ = ("drawn", "position")

    def __init__(self, drawn: list[Any], rules: Passing | None = None) -> None:
        super().__init__(0, _DRAWING if rules is None else rules, True)
        self.drawn, self.position = drawn, 0


def _repeat(layer: SameDraws, primitive: AnyPrimitive, **options: Any) -> Any:
    if layer.position == len(layer.drawn):
        layer.drawn.append(layer.forward(primitive, **options))
    result = layer.drawn[layer.position]
    layer.position += 1
    return result.copy() if hasattr(result, "copy") else result


class Reruns:
    """Each call sees the random numbers and the arrays that the first saw.

    So writes to arrays from outside, such as running statistics, take effect once.
    """

    def __init__(self) -> None:
        self._drawn: list[Any] = []
        self._overwritten: dict[Any, tuple[Array, Array]] = {}

    def block(self) -> Layer:
        """The block for the next call. This undoes the writes of the last."""
        while self._overwritten:
            _native.assign(*self._overwritten.popitem()[1])
        return _Undoable(self._drawn, self._overwritten)


class _Undoable(SameDraws):
    __slots__ = ("first_storage", "overwritten")

    def __init__(self, drawn: list[Any], overwritten: dict[Any, tuple[Array, Array]]) -> None:
        super().__init__(drawn, _DRAWING_AND_WRITING)
        self.overwritten, self.first_storage = overwritten, _native.next_storage_serial()


def _write(layer: _Undoable, primitive: AnyPrimitive, *operands: Any, **options: Any) -> Any:
    for k, x in enumerate(operands):
        if isinstance(x, Array) and is_written(primitive, k) and not _native.is_readonly(x):
            storage = _native.storage_serial(x)
            key = storage, _native.storage_extent(x), x.shape, x.strides, x.dtype
            if storage < layer.first_storage and key not in layer.overwritten:
                layer.overwritten[key] = (plain := _native.as_constant(x)), plain.copy()
    return layer.forward(primitive, *operands, **options)


class _AlsoWrites(Passing):
    def __missing__(self, primitive: AnyPrimitive) -> Rule | None:
        return self.setdefault(primitive, _write if primitive.writes else None)


_DRAWING = Passing({_native.next_draw: _repeat, numpy_draw: _repeat})
_DRAWING_AND_WRITING = _AlsoWrites(_DRAWING)
