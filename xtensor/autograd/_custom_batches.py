"""Custom functions under `vmap`."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import xtensor as xt
from xtensor import _native
from xtensor._native import Array
from xtensor.autograd._batching import BatchedError, Batching, with_batching
from xtensor.autograd._custom_call import CustomCall, highest_layer
from xtensor.autograd._custom_checks import Watcher
from xtensor.autograd._trees import flatten, tree_map, unflatten


class _Residuals(NamedTuple):
    values: Any
    is_batched: tuple[bool, ...]


class OnBatches(CustomCall):
    """A call on examples as one on their batches, for the layers below. All results are batched."""

    def __init__(self, call: CustomCall, layer: Batching, is_batched: list[bool]) -> None:
        self.name, self.gives_tangent = call.name, call.gives_tangent
        self._call, self._layer, self._is_batched = call, layer, is_batched

    def begin(self) -> None:
        self._call.begin()

    def _run(self, values: Any, body: Callable[[Batching], Any]) -> Any:
        """On the first layer while it can serve, since the function may use its arrays."""
        top = highest_layer(flatten(values))
        if self._layer.is_running and (top is None or top.number < self._layer.number):
            return body(self._layer)
        return with_batching(self._layer.size, body)

    def _examples(self, layer: Batching, values: Any, flags: Iterable[bool] | None = None) -> Any:
        pairs = zip(values, self._is_batched if flags is None else flags, strict=True)
        return [layer.example(x) if is_batched and x is not None else x for x, is_batched in pairs]

    def value(self, arrays: list[Array]) -> Any:
        return self._run(
            arrays, lambda layer: _expanded(layer, self._call.value(self._examples(layer, arrays)))
        )

    def forward(self, arrays: list[Array]) -> Any:
        def body(layer: Batching) -> tuple[Any, _Residuals]:
            result, residuals = self._call.forward(self._examples(layer, arrays))
            flags = tuple([layer.find(x) is not None for x in flatten(residuals)])
            batches = tree_map(lambda x: layer.aligned(x, 0), residuals)
            return _expanded(layer, result), _Residuals(batches, flags)

        return self._run(arrays, body)

    def backward(self, residuals: Any, g: Any, likes: list[Array | None]) -> list[Array | None]:
        def body(layer: Batching) -> list[Array | None]:
            leaves = self._examples(layer, flatten(residuals.values), residuals.is_batched)
            own, seeds = unflatten(residuals.values, leaves), tree_map(layer.example, g)
            parts = self._call.backward(own, seeds, self._examples(layer, likes))
            return [*map(layer.expanded, parts)]

        pairs = zip(self._run((residuals, g, likes), body), self._is_batched, strict=True)
        return [x if is_batched or x is None else xt.sum(x, axis=0) for x, is_batched in pairs]

    def push(self, arrays: list[Array], tangents: list[Array | None], result: Any) -> Any:
        def body(layer: Batching) -> list[Array | None]:
            own, moves = self._examples(layer, arrays), self._examples(layer, tangents)
            pushed = self._call.push(own, moves, tree_map(layer.example, result))
            return [*map(layer.expanded, pushed)]

        return self._run((arrays, tangents), body)


def _expanded(layer: Batching, result: Any) -> Any:
    return tree_map(lambda y: layer.expanded(xt.asarray(y)), result)


def on_examples(function: Callable[..., Any], *trees: Any, may_write: bool = False) -> Any:
    """`function(*trees)`, or if that cannot take the arrays of `vmap`, a loop over the examples.

    It then gets copies, since a call may write to them and fail. `may_write` puts them back.
    """
    values = flatten(trees)
    layer = highest_layer(values)
    if not isinstance(layer, Batching):
        return function(*trees)
    copies = [x.copy() if isinstance(x, Array) else x for x in values]
    watched = [
        (x, copy, Watcher([copy]))
        for x, copy in zip(values, copies, strict=True)
        if may_write and isinstance(x, Array) and not _native.is_readonly(x)
    ]
    try:
        result = function(*unflatten(trees, copies))
    except Exception as error:
        if not _is_from_batching(error):
            raise
    else:
        for x, copy, watcher in watched:
            if watcher.triggered:
                x[...] = copy
        return result

    def one(x: Any, i: int) -> Any:
        if (batch := layer.batch(x)) is None:
            return x.copy() if isinstance(x, Array) else x
        if not layer.size:  # one call tells the shapes and dtypes
            return xt.ones_like(x)
        return batch[i] if may_write else batch[i].copy()

    found = [
        on_examples(function, *unflatten(trees, [one(x, i) for x in values]), may_write=may_write)
        for i in range(max(layer.size, 1))
    ]
    leaves = zip(*map(flatten, found), strict=True)
    return unflatten(found[0], [_joined(layer, parts) for parts in leaves])


def _is_from_batching(error: BaseException | None) -> bool:
    """Other libraries wrap it in errors of their own."""
    while error is not None and not isinstance(error, BatchedError):
        error = error.__cause__ or error.__context__
    return error is not None


def _joined(layer: Batching, parts: tuple[Any, ...]) -> Any:
    if not hasattr(parts[0], "shape") and all(part == parts[0] for part in parts):
        return parts[0]
    return layer.example(xt.stack([*map(xt.asarray, parts)])[: layer.size])
