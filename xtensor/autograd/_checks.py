"""Derivatives against finite differences."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import xtensor as xt
from xtensor._native import Array
from xtensor.autograd._gradients import vjp
from xtensor.autograd._leaves import detach
from xtensor.autograd._mode import no_grad
from xtensor.autograd._trees import flatten, tree_map, unflatten


def check_grads(
    function: Callable[..., Any],
    args: Sequence[Any],
    /,
    order: int = 2,
    *,
    eps: float = 1e-6,
    rtol: float = 1e-5,
    atol: float = 1e-6,
) -> None:
    """Raise AssertionError unless derivatives up to `order` agree with central differences.

    Each array in `args`, which must have double precision, is moved by `eps` in a seeded random
    direction, and the results are weighted at random too.
    """
    if order < 1:
        raise ValueError(f"check_grads: order must be at least 1, not {order}")
    point = tree_map(detach, tuple(args))
    for x in flatten(point):
        if x.dtype not in (xt.float64, xt.complex128):
            raise TypeError(f"check_grads: needs float64 or complex128 arguments, not {x.dtype}")
    rng = np.random.default_rng(0)

    def random_like(x: Array) -> Array:
        real, imag = rng.standard_normal((2, *x.shape))
        return xt.asarray(
            real + 1j * imag if x.dtype.kind == "c" else real, dtype=x.dtype, device=x.device
        )

    for level in range(1, order + 1):
        with no_grad():
            value, pull_back = vjp(function, *point)
            weights = tree_map(random_like, value)
            for k, gradient in enumerate(flatten(pull_back(weights))):
                direction = random_like(gradient)
                ahead, behind = (
                    _weighted(function, point, k, step * direction, weights) for step in (eps, -eps)
                )
                found, expected = _inner(gradient, direction), (ahead - behind) / (2 * eps)
                if not abs(found - expected) <= atol + rtol * abs(expected):
                    raise AssertionError(
                        f"check_grads: derivative {level} by array {k} is {found} in a random "
                        f"direction, but finite differences give {expected}"
                    )
        # The pull-back is the next function, of its seed too.
        function, point = _pulled_back(function), (point, weights)


def _pulled_back(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda point, weights: vjp(function, *point)[1](weights)


def _inner(a: Array, b: Array) -> float:
    return float(xt.sum(xt.real(xt.conj(a) * b)))


def _weighted(function: Callable[..., Any], point: Any, k: int, step: Array, weights: Any) -> float:
    moved = [x + step if i == k else x.copy() for i, x in enumerate(flatten(point))]
    value = tree_map(xt.asarray, function(*unflatten(point, moved)))
    return sum(map(_inner, flatten(weights), flatten(value)))
