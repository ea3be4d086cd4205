"""How each family of primitives runs on a batch. The batch is always the first axis."""

import math
from functools import partial
from typing import Any, NoReturn

import xtensor as xt
from xtensor import _native
from xtensor._core.primitive import is_written
from xtensor._namespace.common.arguments import distinct_axes, one_axis
from xtensor._namespace.common.conditions import holds_anywhere, holds_everywhere
from xtensor._namespace.extra.random_sampling import numpy_draw, sample
from xtensor._namespace.extra.softmax import log_softmax, softmax
from xtensor._namespace.extra.unstable_orders import argpartition, partition, unstable_argsort
from xtensor._namespace.standard import linalg, linalg_factorisations
from xtensor._namespace.standard.creation_functions import broadcast_scalar
from xtensor._native import Array, reductions
from xtensor.autograd._batching import (
    BATCHING,
    DRAWING,
    BatchedError,
    Batching,
    Draws,
    define_batching,
)
from xtensor.autograd._layers import CONSTANT, AnyPrimitive, Rule, take_view, view_or_none


def looping(layer: Batching, primitive: AnyPrimitive, *operands: Any, **options: Any) -> Any:
    """The rule that calls a primitive once for each example."""
    batches = [
        layer.for_writing(x)
        if isinstance(x, Array) and is_written(primitive, k)
        else layer.batch(x)
        for k, x in enumerate(operands)
    ]
    if not layer.size:  # one call tells the shapes and dtypes
        stand_ins = [
            x if b is None else xt.zeros_like(x) for x, b in zip(operands, batches, strict=True)
        ]
        return stacked(layer, [primitive(*stand_ins, **options)])
    found = [
        primitive(
            *[x if b is None else b[i, ...] for x, b in zip(operands, batches, strict=True)],
            **options,
        )
        for i in range(layer.size)
    ]
    return stacked(layer, found)


def stacked(layer: Batching, found: list[Any]) -> Any:
    """One result from those of all examples. A flag is set if it is for any."""
    first = found[0]
    if type(first) is tuple:
        return tuple([stacked(layer, list(parts)) for parts in zip(*found, strict=True)])
    if not isinstance(first, Array):
        return first if first is None else any(found)
    batch = xt.stack(found)
    return layer.results(batch if layer.size else batch[:0])


def on_leading_axis(
    layer: Batching, primitive: AnyPrimitive, *operands: Any, **options: Any
) -> Any:
    """The rule of a primitive that takes any leading axes, if all its operands have the same."""
    return layer.results(primitive(*map(layer.expanded, operands), **options))


def along_axis(layer: Batching, primitive: AnyPrimitive, *operands: Any, **options: Any) -> Any:
    options["axis"] = one_axis(primitive.name, options["axis"], operands[0].ndim) + 1
    return on_leading_axis(layer, primitive, *operands, **options)


def _over_axes(layer: Batching, primitive: AnyPrimitive, *operands: Any, **options: Any) -> Any:
    axes = [axis + 1 for axis in distinct_axes(primitive.name, options["axis"], operands[0].ndim)]
    options["axis"] = axes[0] if len(axes) == 1 else tuple(axes)
    return on_leading_axis(layer, primitive, *operands, **options)


def _position_of_extreme(
    layer: Batching, primitive: AnyPrimitive, x: Array, *, axis: Any, keepdims: bool
) -> Any:
    if axis is not None:
        return along_axis(layer, primitive, x, axis=axis, keepdims=keepdims)
    found = primitive(_native.reshape(layer.expanded(x), shape=(layer.size, x.size)), axis=1)
    return layer.results(found.reshape(layer.size, *[1] * x.ndim) if keepdims else found)


def _fused(layer: Batching, op: Any, *operands: Any, **options: Any) -> Any:
    if op.notes or op.writes:  # which only its kernel gives, or takes in one step
        return looping(layer, op, *operands, **options)
    return op.equivalent(*operands, **options)


def _cast(layer: Batching, primitive: AnyPrimitive, x: Array, **options: Any) -> Array:
    result = _native.map_batches(layer, primitive, x, **options)
    return _native.set_scalar(result, _native.is_scalar(x))


def _alias(layer: Batching, primitive: AnyPrimitive, x: Array) -> Array:
    result: Array = layer.forward(primitive, x)
    layer.set(result, primitive(layer.batch(x)))
    return result


def _reshape(layer: Batching, primitive: AnyPrimitive, x: Array, *, shape: Any, copy: Any) -> Array:
    if (view := view_or_none(partial(take_view, layer), x, shape, copy)) is not None:
        return view
    if type(shape) is not tuple or shape != x.shape:
        shape = primitive(broadcast_scalar(0, x.shape, x.dtype, x.device), shape=shape).shape
    result = layer.example(primitive(layer.batch(x), shape=(layer.size, *shape), copy=True))
    return _native.set_scalar(result, _native.is_scalar(x))


def _element(layer: Batching, primitive: AnyPrimitive, x: Array, *, key: object) -> Array:
    return layer.example(layer.expanded(layer.forward(_native.index, x, key=key)).copy())


def _fitted(layer: Batching, values: Any, ndim: int) -> Any:
    """Values to assign to so many axes, without the further leading ones of extent 1."""
    if (extra := getattr(values, "ndim", 0) - ndim) > 0:
        if math.prod(values.shape[:extra]) != 1:
            raise ValueError(f"cannot broadcast a value of shape {values.shape} to {ndim} axes")
        values = values[(0,) * extra + (...,)]
    return layer.aligned(values, ndim)


def _assign(layer: Batching, primitive: AnyPrimitive, x: Array, values: Any) -> None:
    source = _fitted(layer, values, x.ndim)
    if isinstance(values, Array) and values.shape != x.shape:  # a check, with one example's shapes
        layer.forward(_native.broadcast_to, values, shape=values.shape[: -x.ndim or None] + x.shape)
    fits = not isinstance(values, Array) or (values.dtype, values.device) == (x.dtype, x.device)
    primitive(layer.for_writing(x, overwritten=fits), source)


class _Positions:
    """Arrays of positions for consecutive axes of an example, as those of a batch.

    If any is batched, they also pick the example, whose axis then comes just before theirs.
    """

    def __init__(self, layer: Batching, x: Array, indices: tuple[Any, ...], axis: int) -> None:
        axis = one_axis("index", axis, x.ndim)
        if axis + len(indices) > x.ndim:
            raise IndexError(f"too many indices for an array of shape {x.shape}")
        block = max(getattr(positions, "ndim", 0) for positions in indices)
        self.ndim = x.ndim - len(indices) + block  # of what they select from an example
        self.indices = [layer.aligned(positions, block) for positions in indices]
        is_batched = any(layer.find(positions) is not None for positions in indices)
        self.place, self.axis = (axis, axis) if is_batched else (0, axis + 1)
        self.examples = []
        if is_batched:
            self.examples = [xt.arange(layer.size, device=x.device).reshape(-1, *[1] * block)]

    def placed(self, batch: Any) -> Any:
        """With the batch's axis where these positions need it."""
        if not self.place or not getattr(batch, "ndim", 0):
            return batch
        return xt.moveaxis(batch, 0, self.place)

    def values(self, layer: Batching, values: Any) -> Any:
        found = _fitted(layer, values, self.ndim)
        if self.place and isinstance(found, Array):
            found = self.placed(found[(None,) * (self.ndim + 1 - found.ndim)])
        return found

    def result(self, layer: Batching, found: Array) -> Any:
        return layer.results(xt.moveaxis(found, self.place, 0) if self.place else found)


def _gather(
    layer: Batching, primitive: AnyPrimitive, x: Array, *indices: Any, axis: int, trusted: bool
) -> Any:
    at, batch = _Positions(layer, x, indices, axis), layer.batch(x)
    if batch is None:
        return at.result(layer, primitive(x, *at.indices, axis=at.axis, trusted=trusted))
    found = primitive(at.placed(batch), *at.examples, *at.indices, axis=at.axis, trusted=trusted)
    return at.result(layer, found)


def _scatter(
    layer: Batching, primitive: AnyPrimitive, x: Array, values: Any, *indices: Any, axis: int
) -> None:
    at = _Positions(layer, x, indices, axis)
    source = at.values(layer, values)
    primitive(at.placed(layer.for_writing(x)), source, *at.examples, *at.indices, axis=at.axis)


def _accumulate(
    layer: Batching, primitive: AnyPrimitive, x: Array, values: Any, *indices: Any, **options: Any
) -> Any:
    at = _Positions(layer, x, indices, options["axis"])
    operands = at.placed(layer.expanded(x)), at.values(layer, values), *at.examples, *at.indices
    return at.result(layer, primitive(*operands, **options | {"axis": at.axis}))


def _compress(layer: Batching, primitive: AnyPrimitive, x: Array, mask: Array) -> Any:
    if mask.shape != x.shape:
        raise IndexError(f"a mask of shape {mask.shape} does not match shape {x.shape}")
    lines = _native.reshape(layer.expanded(x), shape=(layer.size, x.size))
    return layer.results(_native.gather(lines, _native.flatnonzero(mask), axis=1, trusted=True))


def _searchsorted(
    layer: Batching, primitive: AnyPrimitive, ordered: Array, values: Any, *, right: bool
) -> Any:
    if layer.find(ordered) is None:
        return layer.results(primitive(ordered, layer.batch(values), right=right))
    return looping(layer, primitive, ordered, values, right=right)


def _product(layer: Batching, primitive: AnyPrimitive, a: Any, b: Any) -> Any:
    shapes: list[Any] = [getattr(a, "shape", ()), getattr(b, "shape", ())]
    if not all(shapes) or shapes[0][-1] != shapes[1][-2:][0]:
        return layer.forward(primitive, a, b)  # which raises, with the shapes of one example
    left, right = layer.batch(a), layer.batch(b)
    if primitive is _native.matmul:
        if right is None and b.ndim <= 2:
            return layer.results(primitive(left, b))
        if left is None and a.ndim <= 2 and b.ndim == 1:
            return layer.results(primitive(right, a.T))
    rows, columns = a if a.ndim > 1 else a[None], b if b.ndim > 1 else b[:, None]
    ndim = max(rows.ndim, columns.ndim)
    found = primitive(layer.aligned(rows, ndim), layer.aligned(columns, ndim))
    if min(a.ndim, b.ndim) == 1:
        found = found[..., 0 if a.ndim == 1 else slice(None), 0 if b.ndim == 1 else slice(None)]
    return layer.results(found)


def _library(layer: Batching, primitive: AnyPrimitive, a: Array, **options: Any) -> Any:
    if "axis" in options:
        return along_axis(layer, primitive, a, **options)
    if "axes" in options:
        options["axes"] = tuple([one_axis(primitive.name, i, a.ndim) + 1 for i in options["axes"]])
    return on_leading_axis(layer, primitive, a, **options)


def _solve(layer: Batching, primitive: AnyPrimitive, a: Array, b: Array) -> Any:
    solve, columns = linalg_factorisations.solve, b if b.ndim > 1 else b[:, None]
    ndim = max(a.ndim, columns.ndim)
    if layer.find(a) is None and ndim == 2:  # one factorisation serves all examples
        rows, count = columns.shape
        joined = xt.moveaxis(layer.expanded(columns), 0, 1).reshape(rows, layer.size * count)
        found = xt.moveaxis(solve(a, joined).reshape(rows, layer.size, count), 1, 0)
    else:
        found = solve(layer.aligned(a, ndim), layer.aligned(columns, ndim))
    return layer.results(found if b.ndim > 1 else found[..., 0])


def _pseudo_inverse(layer: Batching, primitive: AnyPrimitive, a: Array, rtol: Any) -> Any:
    return layer.results(primitive(layer.expanded(a), layer.aligned(rtol, a.ndim - 2)))


def _least_squares(
    layer: Batching, primitive: AnyPrimitive, a: Array, b: Array, rtol: Any, *, by_library: bool
) -> Any:
    if by_library or a.ndim < b.ndim:
        return looping(layer, primitive, a, b, rtol, by_library=by_library)
    operands = layer.expanded(a), layer.aligned(b, a.ndim), layer.aligned(rtol, a.ndim - 2)
    return layer.results(primitive(*operands))


def _of_all_examples(layer: Batching, primitive: AnyPrimitive, mask: Array) -> Any:
    return primitive(layer.batch(mask))


def _as_option(layer: Batching, primitive: AnyPrimitive, x: Array, *, function: str) -> Array:
    """Lower layers may refuse. Reading the values is refused when it comes to that."""
    primitive(layer.batch(x), function=function)
    return x


def _refuse_value(layer: Batching, primitive: AnyPrimitive, x: Array, **options: Any) -> NoReturn:
    raise BatchedError(
        "this array has other values in each example of vmap, so Python cannot branch on it or "
        "take it as a number, a size or a list; choose between results with xt.where"
    )


def _refuse_shape(layer: Batching, primitive: AnyPrimitive, x: Array) -> NoReturn:
    raise BatchedError(
        "the shape of this result would differ between the examples of vmap; keep the whole shape, "
        "and mask it with xt.where"
    )


def _refuse_export(layer: Batching, primitive: AnyPrimitive, x: Array) -> NoReturn:
    raise BatchedError(
        "this array stands for all the examples of vmap, so no other library can take it; compute "
        "with xtensor's functions, or wrap the call in a custom_vjp, which runs on each example"
    )


def _random_bits(
    draws: Draws, primitive: AnyPrimitive, *, blocks: int, first: int, **stream: Any
) -> Any:
    """The examples take turns, so each block has one place however a draw is cut into calls."""
    layer = draws.batching
    bits = draws.forward(primitive, blocks=blocks * layer.size, first=first * layer.size, **stream)
    return layer.results(xt.swapaxes(bits.reshape(blocks, layer.size, 4), 0, 1))


def _sample(layer: Batching, primitive: AnyPrimitive, *parameters: Any, **options: Any) -> Any:
    lifted = [layer.aligned(x, len(options["shape"])) for x in parameters]
    options["shape"] = layer.size, *options["shape"]
    return layer.results(layer.forward(primitive, *lifted, **options))


def _sample_for_each(draws: Draws, primitive: AnyPrimitive, *operands: Any, **options: Any) -> Any:
    return _sample(draws.batching, primitive, *operands, **options)


def _numpy_draw(draws: Draws, primitive: AnyPrimitive, *, call: Any) -> Any:
    layer = draws.batching
    found = [draws.forward(primitive, call=call) for _ in range(max(layer.size, 1))]
    return stacked(layer, [xt.asarray(x) for x in found])


BATCHING.otherwise = looping
define_batching("creation", CONSTANT)
define_batching("draw", CONSTANT)
define_batching("map", _native.map_batches)
define_batching("reduce", _over_axes)
define_batching("scan", along_axis)
define_batching("view", take_view)
define_batching("product", _product)
define_batching("library", _library)
define_batching("fused", _fused)
define_batching("read", _refuse_value)
define_batching("exchange", _refuse_export)
_OWN_RULES: dict[Rule, list[AnyPrimitive]] = {
    _cast: [_native.astype, _native.transfer],
    _position_of_extreme: [reductions.argmax, reductions.argmin],
    _over_axes: [softmax, log_softmax],
    _alias: [_native.alias, _native.as_constant],
    _reshape: [_native.reshape],
    _element: [_native.element],
    along_axis: [
        _native.sort,
        _native.argsort,
        _native.top_k,
        _native.concat,
        _native.take_along_axis,
    ],
    on_leading_axis: [partition, argpartition, unstable_argsort],
    _assign: [_native.assign],
    _scatter: [_native.scatter],
    _gather: [_native.gather],
    _accumulate: [_native.accumulate],
    _compress: [_native.compress],
    _refuse_shape: [_native.flatnonzero],
    _searchsorted: [_native.searchsorted],
    _solve: [linalg_factorisations.library_solve],
    _pseudo_inverse: [linalg.pseudo_inverse],
    _least_squares: [linalg.least_squares],
    _of_all_examples: [holds_anywhere, holds_everywhere],
    _as_option: [_native.as_option],
    _sample: [sample],
}
for _rule, _primitives in _OWN_RULES.items():
    for _primitive in _primitives:
        define_batching(_primitive, _rule)
DRAWING.update(
    {_native.random_bits: _random_bits, sample: _sample_for_each, numpy_draw: _numpy_draw}
)
