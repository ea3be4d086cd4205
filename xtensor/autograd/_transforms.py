"""Derivatives as functions of functions. They nest, and touch no array's `grad`."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import xtensor as xt
from xtensor import _native
from xtensor._namespace.array.conversion import as_operand
from xtensor._native import Array
from xtensor.autograd._escapes import untracking_afterwards
from xtensor.autograd._graph import BackwardPass, Node, ancestry, node_numbers, track
from xtensor.autograd._implicit_detach import differentiating
from xtensor.autograd._live import Live, from_mask
from xtensor.autograd._mode import recording, recording_as
from xtensor.autograd._tape import TAPE
from xtensor.autograd._trees import flatten, flatten_like, tree_map, unflatten
from xtensor.autograd._variables import detach, require_differentiable, seed_for
from xtensor.autograd._views import node_of

Function = Callable[..., Any]
Argnums = int | Sequence[int]


class Trace:
    """One recorded call of a function, on copies of its arguments."""

    value: Any
    aux: Any
    nested: bool

    def __init__(
        self, name: str, function: Function, primals: tuple[Any, ...], has_aux: bool = False
    ) -> None:
        self.name, self.primals = name, primals
        within, first = recording.get(), next(node_numbers)
        with recording_as(True), untracking_afterwards(first, within):
            copies = [self._input(as_operand(x), within) for x in flatten(primals)]
            self.inputs: list[Node] = [TAPE.get(x) for x in copies]
            self.scalars = [_native.is_scalar(x) for x in copies]
            with differentiating(self.inputs):
                result = function(*unflatten(primals, copies))
            if has_aux and not (isinstance(result, tuple) and len(result) == 2):
                raise TypeError(f"{name}: with has_aux, the function must return a pair")
            self.value, self.aux = result if has_aux else (result, None)
            self.value = tree_map(as_operand, self.value)
            self.outputs = [node_of(y) for y in flatten(self.value)]
            self._survey([*self.outputs, *map(node_of, flatten(self.aux))], first)
        # Results stay tracked only where an outer derivative can reach them.
        self.nested = self.nested and within
        if not self.nested:
            self.value = tree_map(detach, self.value)
            self.aux = tree_map(lambda x: detach(x) if isinstance(x, Array) else x, self.aux)

    def _input(self, x: Array, within: bool) -> Array:
        require_differentiable(self.name, x)
        copy = _native.alias(x).copy()
        track(copy, Node(copy, node_of(x) if within else None))
        return copy

    def _survey(self, ends: list[Node | None], first: int) -> None:
        """Find the nodes between inputs and outputs, and whether any older one leads in."""
        seen = ancestry(ends, first)
        self.nested = any(node.number < first for node in seen)
        self.relevant = set(self.inputs)
        for node in seen:
            # An earlier pass may have freed this node. It stays relevant, so that this one raises.
            lost = not node.parents and not node.is_leaf and node.number > first
            if lost or not self.relevant.isdisjoint(node.parents):
                self.relevant.add(node)

    def pull_back(self, cotangents: Sequence[Any], retain: bool = True) -> tuple[Any, ...]:
        """The gradients of the arguments, from one for each array of the value."""
        given = zip(self.outputs, flatten(self.value), cotangents, strict=True)
        return self.run([(node, seed_for(self.name, y, g), None) for node, y, g in given], retain)

    def run(
        self, seeds: list[tuple[Node | None, Array, Live | None]], retain: bool
    ) -> tuple[Any, ...]:
        """The same, from some of the outputs, their gradients and what is live of those."""
        tracked = recording.get() and (self.nested or any(g.requires_grad for _, g, _ in seeds))
        flow = BackwardPass(retain or tracked, tracked, self.relevant)
        used = [(node, g, live) for node, g, live in seeds if node and node in self.relevant]
        found = flow.run(used, set(self.inputs)) if self.inputs else {}
        gradients = [
            found[x] if x in found else xt.zeros(x.shape, dtype=x.dtype, device=x.device)
            for x in self.inputs
        ]
        return tuple(unflatten(self.primals, map(_native.set_scalar, gradients, self.scalars)))


def _trace_at(
    name: str,
    function: Function,
    argnums: Argnums,
    args: tuple[Any, ...],
    options: dict[str, Any],
    has_aux: bool = False,
) -> Trace:
    places = [argnums] if isinstance(argnums, int) else list(argnums)
    in_range = all(-len(args) <= k < len(args) for k in places)
    if not in_range or len({k % len(args) for k in places}) < len(places):
        raise ValueError(
            f"{name}: argnums={argnums} must name distinct ones of {len(args)} arguments"
        )

    def partial(*chosen: Any) -> Any:
        given = list(args)
        for k, value in zip(places, chosen, strict=True):
            given[k] = value
        return function(*given, **options)

    return Trace(name, partial, tuple(args[k] for k in places), has_aux)


def value_and_grad(function: Function, argnums: Argnums = 0, *, has_aux: bool = False) -> Function:
    """Like `grad`, but the new function returns `(value, gradient)`.

    With `has_aux`, it returns `((value, aux), gradient)`.
    """

    @wraps(function)
    def both(*args: Any, **options: Any) -> tuple[Any, Any]:
        trace = _trace_at("grad", function, argnums, args, options, has_aux)
        if not isinstance(trace.value, Array):
            raise TypeError(
                f"grad: the function must return an array, not {type(trace.value).__name__}"
            )
        gradients = trace.pull_back([None], retain=False)
        value = (trace.value, trace.aux) if has_aux else trace.value
        return value, gradients[0] if isinstance(argnums, int) else gradients

    return both


def grad(function: Function, argnums: Argnums = 0, *, has_aux: bool = False) -> Function:
    """The gradient of a function that returns one real number, by the arguments at `argnums`.

    Those may be arrays, or tuples, lists and dicts of them. With `has_aux`, the function returns
    `(value, aux)` and the new one `(gradient, aux)`.
    """
    both = value_and_grad(function, argnums, has_aux=has_aux)

    @wraps(function)
    def gradient(*args: Any, **options: Any) -> Any:
        value, found = both(*args, **options)
        return (found, value[1]) if has_aux else found

    return gradient


def vjp(function: Function, /, *primals: Any) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """`function(*primals)`, and a function from a gradient of that to a tuple of the primals'."""
    trace = Trace("vjp", function, primals)
    return trace.value, lambda g: trace.pull_back(flatten_like("vjp", g, trace.value))


def jvp(function: Function, primals: Sequence[Any], tangents: Sequence[Any], /) -> tuple[Any, Any]:
    """`function(*primals)`, and its derivative in the direction `tangents`."""
    if not isinstance(primals, tuple | list):
        raise TypeError(f"jvp: primals must be a tuple of arguments, not {type(primals).__name__}")
    trace = Trace("jvp", function, tuple(primals))
    directions = flatten_like("jvp", tangents, tuple(primals))
    tracked = trace.nested or any(getattr(t, "requires_grad", False) for t in directions)
    # The pull-back is linear in its seed, and its own pull-back is the push-forward.
    with recording_as(recording.get() and tracked):
        # Any seed would do, but zeros slip past the rules' checks for what has no derivative.
        seeds = tuple(map(xt.ones_like, flatten(trace.value)))
        pushed = Trace("jvp", lambda *g: trace.pull_back(g), seeds).pull_back(directions)
    return trace.value, unflatten(trace.value, pushed)


def jacobian(function: Function, argnums: Argnums = 0) -> Function:
    """All first derivatives of a real array: the result's axes, then the argument's.

    Containers nest in the same order: those of the result, then those of the argument.
    """

    @wraps(function)
    def derivatives(*args: Any, **options: Any) -> Any:
        trace = _trace_at("jacobian", function, argnums, args, options)
        pairs = zip(flatten(trace.value), trace.outputs, strict=True)
        found = [_derivatives_of(y, node, trace) for y, node in pairs]
        return unflatten(trace.value, [x[0] if isinstance(argnums, int) else x for x in found])

    return derivatives


def _derivatives_of(y: Array, node: Node | None, trace: Trace) -> Any:
    if y.dtype.kind == "c":
        raise TypeError("jacobian: the result is complex; take its real and imaginary parts")
    places, rows = xt.arange(y.size, device=y.device).reshape(y.shape), []
    for i in range(y.size):
        chosen = places == i  # a selection, so an infinite slope in another row does not reach this
        seed = node, chosen.astype(y.dtype), from_mask(chosen)
        rows.append(flatten(trace.run([seed], retain=True)))
    blocks = [
        xt.stack([row[k] for row in rows]).reshape(y.shape + x.shape)
        if rows
        else xt.zeros(y.shape + x.shape, dtype=x.dtype, device=x.device)
        for k, x in enumerate(trace.inputs)
    ]
    return unflatten(trace.primals, blocks)


def hessian(function: Function, argnums: int = 0) -> Function:
    """All second derivatives of one real number by one argument: its containers and axes twice."""
    if not isinstance(argnums, int):
        raise TypeError(f"hessian: argnums must be one integer, not {argnums}")
    return jacobian(grad(function, argnums), argnums)
