"""One call of a function on a tape of its own, and the passes backward through it."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import xtensor as xt
from xtensor import _native
from xtensor._namespace.array.conversion import as_operand
from xtensor._native import Array, Node
from xtensor.autograd._backward import seed_for
from xtensor.autograd._graph import BackwardPass, Identity
from xtensor.autograd._leaves import require_differentiable
from xtensor.autograd._live import Live
from xtensor.autograd._tape import Tape
from xtensor.autograd._trees import flatten, tree_map, unflatten


def own_copy(name: str, argument: Any) -> Array:
    """The root that a transformed function gets for an argument, and may write to."""
    x = as_operand(argument)
    require_differentiable(name, x)
    return _native.reshape(x, shape=x.shape, copy=True)


def split_result(name: str, result: Any, has_aux: bool) -> tuple[Any, Any]:
    """The arrays that a function is differentiated by, and what else it has returned."""
    if has_aux and not (isinstance(result, tuple) and len(result) == 2):
        raise TypeError(f"{name}: with has_aux, the function must return a pair")
    value, aux = result if has_aux else (result, None)
    return tree_map(as_operand, value), aux


class Trace:
    """The tape ends with the call, which leaves no array tracked by it."""

    def __init__(
        self,
        name: str,
        function: Callable[..., Any],
        primals: tuple[Any, ...],
        has_aux: bool = False,
    ) -> None:
        self.name, self.primals = name, primals
        copies = [own_copy(name, x) for x in flatten(primals)]
        self.inputs = [*map(Identity, copies)]
        self.scalars = [*map(_native.is_scalar, copies)]
        tape = Tape()
        try:
            for copy, node in zip(copies, self.inputs, strict=True):
                tape.set(copy, node)
            self.value, self.aux = split_result(
                name, function(*unflatten(primals, copies)), has_aux
            )
            self.results: list[Array] = flatten(self.value)
            self.outputs = [*map(tape.node_of, self.results)]
        finally:
            tape.end()

    def pull_back(self, cotangents: Sequence[Any], retain: bool = True) -> tuple[Any, ...]:
        """The gradients of the arguments, from one for each array of the value."""
        given = zip(self.outputs, self.results, cotangents, strict=True)
        seeds = [(node, seed_for(self.name, y, g), None) for node, y, g in given]
        return tuple(unflatten(self.primals, self.run(seeds, retain)))

    def run(
        self, seeds: Iterable[tuple[Node | None, Array, Live | None]], retain: bool
    ) -> list[Array]:
        """The same as a list, from some outputs, their gradients and what is live of those."""
        used = [(node, g, live) for node, g, live in seeds if node]
        found = BackwardPass(retain).run(used, set(self.inputs))
        gradients = [
            found[x] if x in found else xt.zeros(x.shape, dtype=x.dtype, device=x.device)
            for x in self.inputs
        ]
        return [*map(_native.set_scalar, gradients, self.scalars)]
