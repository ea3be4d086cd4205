"""The composite form of a backward kernel, from that of its forward op."""

from collections.abc import Callable

from xtensor._native import Array
from xtensor.autograd import vjp


def pull_back(composite: Callable[..., Array], g: Array, *operands: Array) -> tuple[Array, ...]:
    """The gradients of `composite(*operands)`, in a form that can be differentiated again."""
    return vjp(composite, *operands)[1](g)
