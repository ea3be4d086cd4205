"""Errors for what would detach an array in silence: `float(x)`, or a copy into a new leaf."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from xtensor import _native
from xtensor._native import Array
from xtensor.autograd._graph import Node
from xtensor.autograd._mode import recording
from xtensor.autograd._tape import AnyPrimitive, define, forward
from xtensor.autograd._views import node_of

# The inputs of the running transforms. All threads share this, as a transformed function may start
# threads of its own.
_transform_inputs: set[Node] = set()


@contextmanager
def differentiating(arguments: Collection[Node]) -> Iterator[None]:
    """The block in which a transform runs its function on these arguments."""
    try:
        _transform_inputs.update(arguments)
        yield
    finally:
        _transform_inputs.difference_update(arguments)


def _history(x: Array) -> Iterator[Node]:
    """The nodes that a backward pass from `x` would reach, up to those that are `spent`."""
    seen, waiting = set(), [node_of(x)]
    while waiting:
        node = waiting.pop()
        if node and not node.spent and node not in seen:
            yield node
            seen.add(node)
            waiting += node.parents


def detach_for_leaf(name: str, x: Array) -> Array:
    """`x.detach()`, to be copied into a leaf, unless a transform needs the gradient through it."""
    if _transform_inputs and recording.get() and not _transform_inputs.isdisjoint(_history(x)):
        raise RuntimeError(
            f"{name}: this array depends on an argument that is being differentiated, and a copy "
            "in a leaf would lose that gradient; compute with the array itself, or detach it"
        )
    return x.detach()


def _implicit_item_rule(primitive: AnyPrimitive, x: Array) -> Any:
    if recording.get():
        history = []
        for node in _history(x):
            if not any(node.parents):
                raise RuntimeError(
                    "this array is tracked, and would lose its gradient as a Python number; use "
                    "xtensor's functions on it, or x.item() to take the value alone"
                )
            history.append(node)
        # No leaf was found. Remember that, or each `float(total)` in a loop would walk the whole
        # history of a running total again.
        for node in history:
            node.spent = True
    return forward(primitive, x)


define(_native.implicit_item, _implicit_item_rule)
