"""Bounding the size of gradients."""

import math
from collections.abc import Iterable

import xtensor as xt
from xtensor._namespace.common.dtypes import widened
from xtensor._native import Array, as_constant, reductions
from xtensor.nn._checks import as_floating, number


def gradients_of(name: str, parameters: Array | Iterable[Array]) -> list[tuple[Array, Array]]:
    """Each parameter that has a gradient with elements, once, and that gradient, untracked."""
    given = [parameters] if isinstance(parameters, Array) else list(parameters)
    if not all(isinstance(x, Array) for x in given):
        raise TypeError(f"{name}: parameters must be Arrays, as model.parameters() gives")
    distinct = {id(x): x for x in given}.values()
    return [(x, as_constant(g)) for x in distinct if (g := x.grad) is not None and x.size]


def _norm(g: Array, order: float) -> Array:
    """In float64, since the norm of a gradient can be too large for that gradient's dtype."""
    if order == 2 and g.dtype.kind != "c":
        return reductions.norm(g, dtype=xt.float64)
    return xt.linalg.vector_norm(g.astype(xt.result_type(g, xt.float64), copy=False), ord=order)


def clip_grad_norm_(
    parameters: Array | Iterable[Array],
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
) -> Array:
    """Scale the gradients down so that their norm, taken as one vector, is at most `max_norm`.

    The result is the norm from before. With `error_if_nonfinite`, an infinite or NaN norm is a
    RuntimeError, and no gradient changes.
    """
    name = "clip_grad_norm_"
    limit, order = number(name, "max_norm", max_norm, 0), number(name, "norm_type", norm_type)
    if order <= 0:
        raise ValueError(f"{name}: norm_type must be positive, not {order}")
    pairs = gradients_of(name, parameters)
    if not pairs:
        return xt.zeros((), dtype=xt.float32)
    norms = [_norm(g, order).to_device(pairs[0][0].device) for _, g in pairs]
    total = xt.linalg.vector_norm(xt.stack(norms), ord=order)
    if error_if_nonfinite and not math.isfinite(total):
        raise RuntimeError(f"{name}: the norm of the gradients is {float(total)}")
    factor = xt.minimum(limit / (total + 1e-6), 1)
    for x, g in pairs:
        # A new array, as a gradient that the user has set may be shared or read-only.
        x.grad = xt.multiply(g, factor.to_device(g.device), out=xt.empty_like(g))
    return total.astype(xt.result_type(*[widened(g.real.dtype) for _, g in pairs]), copy=False)


def clip_grad_value_(parameters: Array | Iterable[Array], clip_value: float) -> None:
    """Bring each element of the gradients into the range from `-clip_value` to `clip_value`."""
    name = "clip_grad_value_"
    limit = number(name, "clip_value", clip_value, 0)
    pairs = gradients_of(name, parameters)
    for _, g in pairs:
        as_floating(name, g, "gradient")
    for x, g in pairs:
        x.grad = xt.clip(g, -limit, limit, out=xt.empty_like(g))
