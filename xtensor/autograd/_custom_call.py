"""One call of a function with a custom derivative, as the layers see it."""

from collections.abc import Iterable
from typing import Any

from xtensor._native import Array
from xtensor.autograd._layers import Transform, layers_of


class NoDerivativeError(RuntimeError):
    """A custom rule would have to be differentiated or transposed, and cannot be."""


class CustomCall:
    """A function of a list of arrays, with its derivative. It returns a tree."""

    name: str
    # Whether the user has given the tangent. Else `push` is a transpose, which need not exist.
    gives_tangent = True

    def begin(self) -> None:
        """Called before it is first differentiated."""

    def value(self, arrays: list[Array]) -> Any:
        raise NotImplementedError

    def forward(self, arrays: list[Array]) -> tuple[Any, Any]:
        """The value, and the residuals for `backward`."""
        return self.value(arrays), None

    def backward(self, residuals: Any, g: Any, likes: list[Array | None]) -> list[Array | None]:
        """The gradients. `likes` has an array with the shape of each that is wanted, or None."""
        raise NotImplementedError

    def push(
        self, arrays: list[Array], tangents: list[Array | None], result: Any
    ) -> list[Array | None]:
        """The tangent of each array of the result."""
        raise NotImplementedError


def highest_layer(values: Iterable[Any]) -> Transform | None:
    tops = [layer for x in values if (layer := next(layers_of(x), None)) is not None]
    return max(tops, key=lambda layer: layer.number, default=None)
