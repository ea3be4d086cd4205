"""One call of a function in forward mode."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import xtensor as xt
from xtensor import _native
from xtensor._namespace.common.conditions import holds_anywhere
from xtensor._native import Array
from xtensor.autograd._tangents import Tangent, Tangents
from xtensor.autograd._trace import own_copy, split_result
from xtensor.autograd._trees import flatten, unflatten


class Pushforward(NamedTuple):
    value: Any
    tangents: list[Array | None]  # for each array of the value; they may share memory
    aux: Any


def push_forward(
    name: str,
    layer: Tangents,
    function: Callable[..., Any],
    primals: tuple[Any, ...],
    tangents: Sequence[Tangent | None],
    has_aux: bool,
) -> Pushforward:
    """Run the function on copies of its arguments, which have these tangents. It ends the layer."""
    try:
        copies = [own_copy(name, x) for x in flatten(primals)]
        for copy, tangent in zip(copies, tangents, strict=True):
            if tangent:
                layer.attach(copy, tangent.value, tangent.live)
        value, aux = split_result(name, function(*unflatten(primals, copies)), has_aux)
        results = flatten(value)
        found = [tangent.value if tangent else None for tangent in map(layer.tangent_of, results)]
        changes = [*map(layer.probe.tangent_of, results)] if layer.probe and layer.arbitrary else []
    finally:
        layer.finish()
    for y, change in zip(results, changes, strict=False):
        if change and y.size:
            _require_no_change(layer.arbitrary[0], y, change.value)
    return Pushforward(value, found, aux)


def _require_no_change(name: str, y: Array, change: Array) -> None:
    y, change = _native.as_constant(y), _native.as_constant(change)
    noise = math.sqrt(xt.finfo(y).eps)
    if holds_anywhere(abs(change) > noise * (xt.max(abs(y)) + noise)):
        raise RuntimeError(
            f"{name}: the result depends on the arbitrary phase of complex vectors, or on the "
            "vectors that complete the basis, and so has no derivative"
        )
