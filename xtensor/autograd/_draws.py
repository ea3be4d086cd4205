"""Running a function again with the random numbers that it drew the first time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from xtensor import _native
from xtensor._namespace.extra.random_sampling import numpy_draw
from xtensor._native import Layer
from xtensor.autograd._layers import AnyPrimitive, Passing


class _Repeating(Layer):
    __slots__ = ("drawn", "position")

    def __init__(self, drawn: list[Any]) -> None:
        super().__init__(0, _RULES)
        self.drawn, self.position = drawn, 0


def _repeat(layer: _Repeating, primitive: AnyPrimitive, **options: Any) -> Any:
    if layer.position == len(layer.drawn):
        layer.drawn.append(layer.forward(primitive, **options))
    result = layer.drawn[layer.position]
    layer.position += 1
    return result.copy() if hasattr(result, "copy") else result


_RULES = Passing({_native.next_draw: _repeat, numpy_draw: _repeat})


@contextmanager
def same_draws(drawn: list[Any]) -> Iterator[None]:
    """Within the block, generators repeat what this list holds, and then add to it."""
    layer = _Repeating(drawn)
    try:
        with layer:
            yield
    finally:
        layer.end()
