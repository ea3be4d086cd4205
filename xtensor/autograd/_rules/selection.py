"""Gathers, accumulating scatters and sorts."""

from typing import Any

import xtensor as xt
from xtensor import _native
from xtensor._namespace.common.types import Shape
from xtensor._namespace.extra.scatter import key_along_axis
from xtensor._namespace.standard import sorting_functions
from xtensor._namespace.standard.creation_functions import constant
from xtensor._native import Array
from xtensor.autograd._calls import define, mark_constant, substitute
from xtensor.autograd._graph import RECORDERS
from xtensor.autograd._rules.elementwise import conj


def _gather(g: Array, shape: Shape, indices: Any, axis: int) -> Array:
    return _native.accumulate(constant(0, shape, g.dtype, g.device), indices, axis, g, "sum", True)


def _take_along_axis(g: Array, shape: Shape, positions: Array, axis: int) -> Array:
    return _gather(
        g,
        shape,
        key_along_axis("backward", constant(0, shape, g.dtype, g.device), positions, axis),
        0,
    )


def _compress(g: Array, shape: Shape, mask: Array) -> Array:
    result = xt.zeros(shape, dtype=g.dtype, device=g.device)
    result[xt.astype(mask, xt.bool, copy=False)] = g
    return result


def _accumulate(
    g: Array, x: Array, indices: Any, axis: int, values: Any, op: str
) -> tuple[Array, Array]:
    def at(places: Array) -> Array:
        return _native.gather(places, indices, axis, True)

    def into(start: Array, terms: Array, how: str) -> Array:
        return _native.accumulate(start, indices, axis, terms, how, True)

    values = xt.asarray(values, dtype=g.dtype, device=g.device)
    if op != "prod":
        best = into(x, values, op)
        kept, won = (x == best) | xt.isnan(x), (values == at(best)) | xt.isnan(values)
        share = g / into(xt.astype(kept, g.dtype), won, "sum")
        return xt.where(kept, share, 0), xt.where(won, at(share), 0)
    # The product of the others is that of the nonzero ones, times any other zero. One such zero is
    # kept as a sum, since the second derivative depends on it.
    zero, zeros = values == 0, constant(0, x.shape, g.dtype, g.device)
    nonzero, vanishing = xt.where(zero, 1, values), xt.where(zero, values, 0)
    count = at(into(xt.zeros(x.shape, dtype=xt.int64, device=g.device), zero, "sum")) - zero
    factor = xt.where(count == 1, at(into(zeros, vanishing, "sum")) - vanishing, count == 0)
    others = at(into(x, nonzero, "prod")) / nonzero * factor
    return g * conj(into(constant(1, x.shape, g.dtype, g.device), values, "prod")), at(g) * conj(
        others
    )


def _record_accumulate(primitive: Any, args: tuple[Any, ...]) -> Any:
    """A sum saves only its positions."""
    return (_summing if args[4] == "sum" else _combining)(primitive, args)


def _sort(x: Array, axis: int, descending: bool) -> Array:
    return _native.take_along_axis(x, _native.argsort(x, axis, descending), axis, True)


_ACCUMULATE = "x indices axis values op trusted"
_combining = define(_native.accumulate, _ACCUMULATE, x__values=_accumulate)
_summing = define(
    _native.accumulate,
    _ACCUMULATE,
    x=lambda g: g,
    values=lambda g, indices, axis: _native.gather(g, indices, axis, True),
)
RECORDERS[_native.accumulate] = _record_accumulate
define(_native.gather, "x indices axis trusted", x=_gather)
define(_native.take_along_axis, "x positions axis trusted", x=_take_along_axis)
define(_native.compress, "x mask", x=_compress)
substitute(sorting_functions.sort_values, _sort)
mark_constant(_native.argsort, _native.top_k, _native.searchsorted, _native.flatnonzero)
