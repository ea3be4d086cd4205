"""The optimisers' steps in public functions. They write to all their arrays but the gradient.

None has a half type: `steps.py` gives them the float32 master of such a parameter.
"""

import xtensor as xt
from xtensor._native import Array


def _decayed(g: Array, p: Array, weight_decay: float) -> Array:
    return g + weight_decay * p if weight_decay else g


def _update(state: Array, keep: float, addend: Array) -> Array:
    """Write `keep * state + addend` to the state, and return it."""
    value = keep * state + addend
    state[...] = value
    return value


def sgd_step(
    p: Array,
    g: Array,
    buffer: Array | None,
    lr: float,
    momentum: float,
    dampening: float,
    nesterov: bool,
    weight_decay: float,
    first: bool,
) -> None:
    g = _decayed(g, p, weight_decay)
    if buffer is not None:
        if first:
            buffer[...] = velocity = g
        else:
            velocity = _update(buffer, momentum, (1 - dampening) * g)
        g = g + momentum * velocity if nesterov else velocity
    p -= lr * g


def adam_step(
    p: Array,
    g: Array,
    m: Array,
    v: Array,
    v_max: Array | None,
    rate: float,
    beta1: float,
    beta2: float,
    eps: float,
    decay: float,
    shrink: float,
    unbias: float,
) -> None:
    """`rate` and `unbias` hold this step's corrections, and `shrink` the decoupled decay."""
    g = _decayed(g, p, decay)
    mean, square = _update(m, beta1, (1 - beta1) * g), _update(v, beta2, (1 - beta2) * g * g)
    if v_max is not None:
        v_max[...] = square = xt.maximum(v_max, square)
    _update(p, shrink, -rate * mean / (xt.sqrt(square) * unbias + eps))


def rmsprop_step(
    p: Array,
    g: Array,
    square: Array,
    buffer: Array | None,
    mean: Array | None,
    lr: float,
    alpha: float,
    eps: float,
    momentum: float,
    weight_decay: float,
) -> None:
    g = _decayed(g, p, weight_decay)
    variance = _update(square, alpha, (1 - alpha) * g * g)
    if mean is not None:
        centre = _update(mean, alpha, (1 - alpha) * g)
        variance = xt.maximum(variance - centre * centre, 0)  # rounding may take it below 0
    g = g / (xt.sqrt(variance) + eps)
    p -= lr * (g if buffer is None else _update(buffer, momentum, g))
