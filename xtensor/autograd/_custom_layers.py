"""The way of a custom function through the layers of its arguments, from the highest."""

from typing import Any

import xtensor as xt
from xtensor import _native
from xtensor._namespace.array.conversion import as_result
from xtensor._namespace.common.conditions import holds_anywhere
from xtensor._namespace.common.dtypes import is_floating
from xtensor._namespace.standard.creation_functions import broadcast_scalar
from xtensor._native import Array, Node
from xtensor.autograd._batching import BatchedError, Batching
from xtensor.autograd._calls import Output
from xtensor.autograd._custom_batches import OnBatches
from xtensor.autograd._custom_call import CustomCall, NoDerivativeError, highest_layer
from xtensor.autograd._custom_checks import Watcher, probe_like
from xtensor.autograd._graph import BackwardPass, Identity
from xtensor.autograd._layers import Transform, is_differentiated, is_tracked
from xtensor.autograd._live import Live
from xtensor.autograd._saved import freed_graph_error, restore, save, with_history
from xtensor.autograd._tangents import Tangents
from xtensor.autograd._tape import Tape
from xtensor.autograd._trees import flatten, tree_map, unflatten
from xtensor.autograd._writes import TrackedError

# In place of residuals that the backward pass has to find, with their lower histories.
_LATER = object()


class _BatchedAboveError(RuntimeError):
    """The result is batched by a higher layer than the arguments, as it is after a random draw."""

    def __init__(self, call: CustomCall, layer: Batching) -> None:
        super().__init__(f"{call.name} uses a batched array that is not one of its arguments")
        self.layer = layer


def _require_own(call: CustomCall, result: Any, layer: Transform | None = None) -> Any:
    """Raise if the result has a history that no argument gave it, from `layer` upward."""
    arrays = flatten(result)
    if layer is None:
        is_foreign = any(map(is_differentiated, arrays))
    else:
        top = highest_layer(arrays)
        is_foreign = top is not None and top.number >= layer.number
        if is_foreign and isinstance(top, Batching):
            raise _BatchedAboveError(call, top)
    if is_foreign:
        raise RuntimeError(f"{call.name} uses a tracked array that is not one of its arguments")
    return result


def apply(call: CustomCall, arrays: list[Array]) -> Any:
    layer = highest_layer(arrays)
    if layer is None or not any(map(is_tracked, arrays)):
        return _require_own(call, call.value(arrays))
    if isinstance(layer, Batching):
        return _on_batches(layer, call, arrays)
    lower = [layer.below(x) for x in arrays]
    if not layer.records:
        return apply(call, lower)
    call.begin()
    try:
        if isinstance(layer, Tangents):
            return _with_tangents(layer, call, arrays, lower)
        assert isinstance(layer, Tape)
        return _record(layer, call, arrays, lower)
    except _BatchedAboveError as error:
        if not error.layer.is_running:
            raise
        above = error.layer
    return _on_batches(above, call, arrays)


def _on_batches(layer: Batching, call: CustomCall, arrays: list[Array]) -> Any:
    lifted = OnBatches(call, layer, [layer.find(x) is not None for x in arrays])
    return tree_map(layer.example, apply(lifted, [layer.aligned(x, 0) for x in arrays]))


def _as_new(result: Any) -> Any:
    """Copies, since the function may return its argument, or memory that others hold."""
    return tree_map(lambda y: as_result(xt.asarray(y, copy=True)), result)


def _with_tangents(
    layer: Tangents, call: CustomCall, arrays: list[Array], lower: list[Array]
) -> Any:
    if not (layer.transposes or call.gives_tangent):
        raise NoDerivativeError(f"{call.name} has only a backward function")
    result = _as_new(_require_own(call, apply(call, lower), layer))
    tangents = [
        None if t is None else t.value.astype(x.dtype)
        for x, t in zip(arrays, map(layer.tangent_of, arrays), strict=True)
    ]
    pushed = _require_own(call, call.push(lower, tangents, result), layer)
    for y, tangent in zip(flatten(result), pushed, strict=True):
        if tangent is not None:
            layer.attach(y, tangent.copy())
    return result


def _record(tape: Tape, call: CustomCall, arrays: list[Array], lower: list[Array]) -> Any:
    parents, inputs = [*map(tape.node_of, arrays)], save(tape, tuple(arrays))
    if any(map(is_tracked, lower)):
        result, residuals = apply(call, lower), _LATER
    else:
        result, residuals = call.forward(lower)
        _require_own(call, result)
    result = _as_new(_require_own(call, result, tape))
    outputs = flatten(result)
    if not outputs:
        return result
    node = _Recorded(outputs[0], *parents)
    node.call, node.saved = call, (inputs, save(tape, residuals))
    node.zeros = tree_map(lambda y: broadcast_scalar(0, y.shape, y.dtype, y.device), result)
    for place, y in enumerate(outputs):
        if is_floating(y.dtype):
            tape.set(y, Output(y, node, place, len(outputs)))
    return result


class _Recorded(Node):
    __slots__ = ("call", "saved", "zeros")
    call: CustomCall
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
        if residuals is _LATER or any(map(is_differentiated, [*arrays, *seeds])):
            parts = differentiable_backward(self.call, arrays, unflatten(self.zeros, seeds), likes)
        else:
            parts = self.call.backward(residuals, unflatten(self.zeros, seeds), likes)
        for parent, part in zip(self.parents, parts, strict=True):
            if part is not None:
                flow.send(parent, part, False, None)
        if not flow.retain:
            self.saved = None
            self.forget_parents()


def differentiable_backward(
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
        watcher = Watcher([x for x in flatten(residuals) if is_differentiated(x)])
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
            probed = probed or untracked(map(probe_like, seeds))
            if (found := probed[k]) is None or holds_anywhere(found != 0):
                sources = [*arrays, *seeds]
        if any(map(is_differentiated, sources)):
            parts[k] = apply(_Cut(call.name), [part, *sources])
    return parts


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
