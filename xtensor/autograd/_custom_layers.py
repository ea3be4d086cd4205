"""The way of a custom function through the layers of its arguments, from the highest."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import xtensor as xt
from xtensor import _native
from xtensor._namespace.array.conversion import as_result
from xtensor._namespace.common.conditions import holds_anywhere
from xtensor._namespace.common.dtypes import is_floating
from xtensor._namespace.standard.creation_functions import broadcast_scalar
from xtensor._native import Array, Node
from xtensor.autograd._batching import BatchedError, Batching, batching
from xtensor.autograd._calls import Output
from xtensor.autograd._draws import same_draws
from xtensor.autograd._graph import BackwardPass, Identity
from xtensor.autograd._layers import Transform, is_differentiated, is_tracked, layers_of
from xtensor.autograd._live import Live
from xtensor.autograd._saved import freed_graph_error, restore, save, with_history
from xtensor.autograd._tangents import Tangents
from xtensor.autograd._tape import Tape
from xtensor.autograd._trace import Trace
from xtensor.autograd._trees import flatten, tree_map, unflatten
from xtensor.autograd._writes import TrackedError


class NoDerivativeError(RuntimeError):
    """A custom backward function would have to be differentiated, and cannot be."""


class CustomCall:
    """A function of a list of arrays, with its derivative. It returns a tree."""

    name: str

    def require_rule(self) -> None:
        """Raise if the derivative has not been given."""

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
        """The tangent of each array of the result. By default `backward` is transposed."""
        likes = [None if t is None else x for x, t in zip(arrays, tangents, strict=True)]
        zeros = [xt.zeros_like(y) for y in flatten(result)]

        def gradients(*seeds: Any) -> list[Array | None]:
            g = [zero if seed is None else seed for zero, seed in zip(zeros, seeds, strict=True)]
            return _differentiable_backward(self, arrays, unflatten(result, g), likes)

        seeds = tuple([zero if is_floating(zero.dtype) else None for zero in zeros])
        trace = Trace(self.name, gradients, seeds)
        used = [t for t, part in zip(tangents, trace.value, strict=True) if part is not None]
        return list(trace.pull_back(used))


def _highest(values: Any) -> Transform | None:
    tops = [layer for x in values for layer in [next(layers_of(x), None)] if layer is not None]
    return max(tops, key=lambda layer: layer.number, default=None)


def _require_own(call: CustomCall, result: Any, layer: Transform | None = None) -> Any:
    """Raise if the result has a history, or a batch above `layer`, that no argument gave it."""
    arrays = flatten(result)
    if layer is None:
        cause = "tracked" if any(map(is_differentiated, arrays)) else None
    else:
        top = _highest(arrays)
        kind = "batched" if isinstance(top, Batching) else "tracked"
        cause = kind if top is not None and top.number >= layer.number else None
    if cause:
        raise RuntimeError(f"{call.name} uses a {cause} array that is not one of its arguments")
    return result


def apply(call: CustomCall, arrays: list[Array]) -> Any:
    layer = _highest(arrays)
    if layer is None or not any(map(is_tracked, arrays)):
        return _require_own(call, call.value(arrays))
    if isinstance(layer, Batching):
        batches = [layer.aligned(x, 0) for x in arrays]
        lifted = _OnBatches(call, layer, [layer.find(x) is not None for x in arrays])
        return tree_map(layer.example, apply(lifted, batches))
    lower = [layer.below(x) for x in arrays]
    if not layer.records:
        return apply(call, lower)
    call.require_rule()
    if isinstance(layer, Tangents):
        return _with_tangents(layer, call, arrays, lower)
    assert isinstance(layer, Tape)
    return _record(layer, call, arrays, lower)


def _as_new(result: Any) -> Any:
    """Copies, since the function may return its argument, or memory that others hold."""
    return tree_map(lambda y: as_result(xt.asarray(y, copy=True)), result)


def _with_tangents(
    layer: Tangents, call: CustomCall, arrays: list[Array], lower: list[Array]
) -> Any:
    drawn: list[Any] = []
    with same_draws(drawn):
        result = _as_new(_require_own(call, apply(call, lower), layer))
    tangents = [
        None if t is None else t.value.astype(x.dtype)
        for x, t in zip(arrays, map(layer.tangent_of, arrays), strict=True)
    ]
    with same_draws(drawn):
        pushed = _require_own(call, call.push(lower, tangents, result), layer)
    for y, tangent in zip(flatten(result), pushed, strict=True):
        if tangent is not None:
            layer.attach(y, tangent.copy())
    return result


def _record(tape: Tape, call: CustomCall, arrays: list[Array], lower: list[Array]) -> Any:
    parents, inputs = [*map(tape.node_of, arrays)], save(tape, tuple(arrays))
    drawn: list[Any] = []
    residuals: tuple[Any, ...] = ()  # with lower histories, they are found in the backward pass
    with same_draws(drawn):
        if any(map(is_tracked, lower)):
            result = apply(call, lower)
        else:
            result, *found = call.forward(lower)
            residuals = tuple(found)
            _require_own(call, result)
    result = _as_new(_require_own(call, result, tape))
    outputs = flatten(result)
    if not outputs:
        return result
    node = _Recorded(outputs[0], *parents)
    node.call, node.saved, node.drawn = call, (inputs, save(tape, residuals)), drawn
    node.zeros = tree_map(lambda y: broadcast_scalar(0, y.shape, y.dtype, y.device), result)
    for place, y in enumerate(outputs):
        if is_floating(y.dtype):
            tape.set(y, Output(y, node, place, len(outputs)))
    return result


class _Recorded(Node):
    __slots__ = ("call", "drawn", "saved", "zeros")
    call: CustomCall
    drawn: list[Any]
    saved: Any
    zeros: Any  # the result, as zeros that take no memory

    def propagate(
        self, g: list[Array | None], owned: bool, live: Live | None, flow: BackwardPass
    ) -> None:
        if self.saved is None:
            raise freed_graph_error()
        inputs, residuals = restore(self.saved)
        pairs = list(zip(inputs, self.parents, strict=True))
        arrays = [with_history(x, node) if node and flow.differentiable else x for x, node in pairs]
        likes = [x if flow.wanted(node) else None for x, node in pairs]
        # Copies, since the function may write to them and other nodes hold the same arrays.
        seeds = [
            (zero if part is None else part).astype(zero.dtype)
            for zero, part in zip(flatten(self.zeros), g, strict=True)
        ]
        if residuals and not any(map(is_differentiated, [*arrays, *seeds])):
            parts = self.call.backward(residuals[0], unflatten(self.zeros, seeds), likes)
        else:
            with same_draws(self.drawn):
                parts = _differentiable_backward(
                    self.call, arrays, unflatten(self.zeros, seeds), likes
                )
        for parent, part in zip(self.parents, parts, strict=True):
            if part is not None:
                flow.send(parent, part, False, None)
        if not flow.retain:
            self.saved = None
            self.forget_parents()


def _differentiable_backward(
    call: CustomCall, arrays: list[Array], g: Any, likes: list[Array | None]
) -> list[Array | None]:
    """The gradients, made to raise when they are differentiated if the call cut their history.

    A gradient is linear in the seeds. So unless it is always zero, it must descend from them.
    """
    seeds, probe = flatten(g), Tape()

    def untracked(seeds: Any) -> list[Array | None]:
        residuals = call.forward([_native.as_constant(x).copy() for x in arrays])[1]
        given = [_native.as_constant(seed).copy() for seed in seeds]
        return call.backward(residuals, unflatten(g, given), likes)

    try:
        residuals = call.forward([x.copy() for x in arrays])[1]
        watcher = _Watcher([x for x in flatten(residuals) if is_differentiated(x)])
        marked = [seed.copy() for seed in seeds]
        for x in marked:
            probe.set(x, Identity(x) if is_floating(x.dtype) else None)
        parts = call.backward(residuals, unflatten(g, marked), likes)
        descends, cut = [probe.find(part) is not None for part in parts], watcher.triggered
    except (TrackedError, BatchedError):  # it hands them to another library
        parts, descends, cut = untracked(seeds), [False] * len(likes), True
    finally:
        probe.end()
    probed: list[Array | None] = []
    for k, part in enumerate(parts):
        if part is None:
            continue
        sources = arrays if cut else []
        if not descends[k]:
            probed = probed or untracked(map(_without_pattern, seeds))
            if (found := probed[k]) is None or holds_anywhere(found != 0):
                sources = [*arrays, *seeds]
        if any(map(is_differentiated, sources)):
            parts[k] = apply(_Cut(call.name), [part, *sources])
    return parts


def _without_pattern(x: Array) -> Array:
    """Values like `x` that no gradient is likely to cancel."""
    steps = xt.arange(1, x.size + 1, dtype=xt.float64, device=x.device)
    return (1.5 + xt.sin(steps * steps)).reshape(x.shape).astype(x.dtype)


class _Watcher:
    """Notes whether the memory of some arrays is exported or written to."""

    def __init__(self, arrays: list[Array]) -> None:
        self.triggered = False
        for x in arrays:
            _native.watch(x, self)

    def __call__(self, written: Array) -> bool:
        self.triggered = True
        return True  # no need to be told again


class _Cut(CustomCall):
    """Its first argument, which also depends on the others in a way that was not recorded."""

    def __init__(self, name: str) -> None:
        self.name = name

    def value(self, arrays: list[Array]) -> Any:
        return arrays[0]

    def _only_first(self, first: Any, moving: list[Array | None]) -> Any:
        if any(x is not None for x in moving[1:]):
            raise NoDerivativeError(
                f"the backward of {self.name} computes outside xtensor or on detached arrays, so "
                "it has no derivative, which jvp and higher derivatives need; write it with "
                "xtensor's functions, or give it a custom_vjp of its own"
            )
        return first

    def backward(self, residuals: Any, g: Any, likes: list[Array | None]) -> list[Array | None]:
        return [self._only_first(g, likes), *likes[1:]]

    def push(
        self, arrays: list[Array], tangents: list[Array | None], result: Any
    ) -> list[Array | None]:
        return [self._only_first(tangents[0], tangents)]


class _OnBatches(CustomCall):
    """A call on examples as one on their batches, for the layers below. All results are batched."""

    def __init__(self, call: CustomCall, layer: Batching, is_batched: list[bool]) -> None:
        self.name, self._call, self._layer, self._is_batched = call.name, call, layer, is_batched
        self.require_rule = call.require_rule  # type: ignore[method-assign]

    def _running(self, values: Any) -> AbstractContextManager[Batching]:
        """The first layer while it can serve, since the function may use its arrays."""
        top = _highest(flatten(values))
        if self._layer.is_running and (top is None or top.number < self._layer.number):
            return nullcontext(self._layer)
        return batching(self._layer.size)

    def _examples(self, layer: Batching, values: Any, flags: Any = None) -> Iterator[Any]:
        for x, is_batched in zip(values, self._is_batched if flags is None else flags, strict=True):
            yield layer.example(x) if is_batched and x is not None else x

    def value(self, arrays: list[Array]) -> Any:
        with self._running(arrays) as layer:
            return _expanded(layer, self._call.value([*self._examples(layer, arrays)]))

    def forward(self, arrays: list[Array]) -> tuple[Any, Any]:
        with self._running(arrays) as layer:
            result, residuals = self._call.forward([*self._examples(layer, arrays)])
            flags = tuple([layer.find(x) is not None for x in flatten(residuals)])
            return _expanded(layer, result), (
                tree_map(lambda x: layer.aligned(x, 0), residuals),
                flags,
            )

    def backward(self, residuals: Any, g: Any, likes: list[Array | None]) -> list[Array | None]:
        with self._running((residuals, g, likes)) as layer:
            own = unflatten(
                residuals[0], self._examples(layer, flatten(residuals[0]), residuals[1])
            )
            parts = self._call.backward(
                own, tree_map(layer.example, g), [*self._examples(layer, likes)]
            )
            batches = [*map(layer.expanded, parts)]
        return [
            x if is_batched or x is None else xt.sum(x, axis=0)
            for x, is_batched in zip(batches, self._is_batched, strict=True)
        ]

    def push(
        self, arrays: list[Array], tangents: list[Array | None], result: Any
    ) -> list[Array | None]:
        with self._running((arrays, tangents)) as layer:
            own, moves = ([*self._examples(layer, values)] for values in (arrays, tangents))
            return [
                *map(layer.expanded, self._call.push(own, moves, tree_map(layer.example, result)))
            ]


def _expanded(layer: Batching, result: Any) -> Any:
    return tree_map(lambda y: layer.expanded(xt.asarray(y)), result)


def on_examples(function: Callable[..., Any], *trees: Any) -> Any:
    """`function(*trees)`, or if that cannot take the arrays of `vmap`, a loop over the examples."""
    values = flatten(trees)
    layer = _highest(values)
    if not isinstance(layer, Batching):
        return function(*trees)

    def arguments(i: int | None) -> Any:
        """Those of one example or of all, as copies, since a call may write to them and fail."""
        own = [x if i is None or layer.find(x) is None else layer.expanded(x)[i] for x in values]
        return unflatten(trees, [x.copy() if isinstance(x, Array) else x for x in own])

    try:
        return function(*arguments(None))
    except Exception as error:  # other libraries wrap a BatchedError in their own
        if isinstance(error, TrackedError) or not layer.size:
            raise
    found = [on_examples(function, *arguments(i)) for i in range(layer.size)]
    leaves = zip(*map(flatten, found), strict=True)
    return unflatten(found[0], [_joined(layer, parts) for parts in leaves])


def _joined(layer: Batching, parts: tuple[Any, ...]) -> Any:
    if not hasattr(parts[0], "shape") and all(part == parts[0] for part in parts):
        return parts[0]
    return layer.example(xt.stack([*map(xt.asarray, parts)]))
