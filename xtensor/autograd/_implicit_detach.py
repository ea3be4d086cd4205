"""Errors for what would detach an array in silence: `float(x)`, or a copy into a new leaf."""

from collections.abc import Iterator
from typing import Any

from xtensor import _native
from xtensor._native import Array, Node
from xtensor.autograd._layers import FORWARD, REVERSE, AnyPrimitive, Differentiating, layers_of
from xtensor.autograd._tape import TAPE, Tape

_LOST_AS_A_NUMBER = (
    "this array is tracked, and would lose its gradient as a Python number; use xtensor's "
    "functions on it, or x.item() to take the value alone"
)


def is_transformed(x: Array) -> bool:
    """Whether a transform needs the derivative through `x`."""
    return any(
        isinstance(layer, Differentiating) and layer is not TAPE and layer.records
        for layer in layers_of(x)
    )


def detach_for_leaf(name: str, x: Array) -> Array:
    """`x.detach()`, to be copied into a leaf, unless a transform needs the gradient through it."""
    if is_transformed(x):
        raise RuntimeError(
            f"{name}: this array depends on an argument that is being differentiated, and a copy "
            "in a leaf would lose that gradient; compute with the array itself, or detach it"
        )
    return x.detach()


def _history(end: Node | None) -> Iterator[Node]:
    """The nodes that a backward pass from this one would reach, up to those that are `spent`."""
    seen, waiting = set(), [end]
    while waiting:
        node = waiting.pop()
        if node and not node.spent and node not in seen:
            yield node
            seen.add(node)
            waiting += node.parents


def _number_on_tape(tape: Tape, primitive: AnyPrimitive, x: Array) -> Any:
    if tape.records:
        history = []
        for node in _history(tape.node_of(x)):
            if not any(node.parents):
                raise RuntimeError(_LOST_AS_A_NUMBER)
            history.append(node)
        # No leaf was found. Remember that, or each `float(total)` in a loop would walk the whole
        # history of a running total again.
        for node in history:
            node.spent = True
    return tape.forward(primitive, x)


def _number_with_tangent(layer: Differentiating, primitive: AnyPrimitive, x: Array) -> Any:
    if layer.records:
        raise RuntimeError(_LOST_AS_A_NUMBER)
    return layer.forward(primitive, x)


REVERSE.define(_native.implicit_item, _number_on_tape)
FORWARD.define(_native.implicit_item, _number_with_tangent)
