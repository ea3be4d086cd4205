"""The optimisers' steps, for many parameters at once.

Each is given as (parameter, gradient, *state), and all of these but the gradient are written to.

A parameter of a half type has its state in float32, and one more array at the end: its float32
master. The step moves that and rounds it, so that updates too small for the parameter add up.
Wherever the master does not round to the parameter, as after a write, it starts again from that.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, TypeAlias

import xtensor as xt
from xtensor import _native
from xtensor._native import Array
from xtensor.nn._fused import composite_steps as composite
from xtensor.nn._fused.kernels import CPU, has_kernels

Arrays: TypeAlias = tuple[Any, ...]


def _suited(written: Sequence[Array | None], g: Array) -> bool:
    """Whether a kernel can write in place. What a hook must see goes through the composite."""
    if not has_kernels(g):
        return False
    for x in written:
        if x is not None and (
            not x.is_contiguous or x.data_ptr % x.itemsize or _native.get_hook(_native.root(x))
        ):
            return False
    return not _native.get_hook(_native.root(g))


def _share_memory(parameters: list[Array]) -> bool:
    spans = sorted([(p.data_ptr, p.nbytes) for p in parameters])
    return any(start + size > following for (start, size), (following, _) in pairwise(spans))


def _step(
    name: str,
    parameters: Sequence[Arrays],
    integers: Sequence[int],
    reals: Sequence[float],
    otherwise: Callable[..., None],
) -> None:
    """The CPU's kernels take one parameter, and a GPU's any number of one dtype."""
    batches: dict[object, list[tuple[Array, Arrays, Array]]] = {}
    for p, g, *state in parameters:
        half = p.itemsize == 2
        written = (state[-1], *state[:-1], p) if half else (p, *state)
        suited = _suited(written, g)
        if half and (g.device is CPU or not suited):
            master = state.pop()
            xt.where(master.astype(p.dtype) == p, master, p, out=master)
            _step(name, [(master, g.astype(xt.float32), *state)], integers, reals, otherwise)
            p[...] = master
        elif not suited:
            otherwise(p, g, *state)
        elif g.device is CPU:
            _native.fused(name, written, (g,), integers, reals, False)
        else:
            batches.setdefault((id(g.device), g.dtype), []).append((p, written, g))
    for batch in batches.values():
        in_turn = _share_memory([p for p, _, _ in batch])
        for part in [[one] for one in batch] if in_turn else [batch]:
            arrays = [x for _, written, _ in part for x in written]
            _native.fused(name, arrays, [g for _, _, g in part], integers, reals, False)


def sgd_step(
    parameters: Sequence[Arrays],
    *,
    lr: float,
    momentum: float,
    dampening: float,
    nesterov: bool,
    weight_decay: float,
    first: bool,
) -> None:
    """The state is the momentum's buffer, or None."""

    def otherwise(p: Array, g: Array, buffer: Array | None) -> None:
        composite.sgd_step(p, g, buffer, lr, momentum, dampening, nesterov, weight_decay, first)

    reals = lr, momentum, dampening, weight_decay
    _step("sgd_step", parameters, (nesterov, first), reals, otherwise)


def adam_step(
    parameters: Sequence[Arrays],
    *,
    lr: float,
    beta1: float,
    beta2: float,
    eps: float,
    weight_decay: float,
    decoupled: bool,
    step: int,
) -> None:
    """The state is the mean, the mean square, and the largest of those or None."""
    decay, shrink = (0.0, 1 - lr * weight_decay) if decoupled else (weight_decay, 1.0)
    reals = lr / (1 - beta1**step), beta1, beta2, eps, decay, shrink, 1 / math.sqrt(1 - beta2**step)
    _step("adam_step", parameters, (), reals, lambda *x: composite.adam_step(*x + reals))


def rmsprop_step(
    parameters: Sequence[Arrays],
    *,
    lr: float,
    alpha: float,
    eps: float,
    momentum: float,
    weight_decay: float,
) -> None:
    """The state is the mean square, the momentum's buffer or None, and the mean or None."""
    reals = lr, alpha, eps, momentum, weight_decay
    _step("rmsprop_step", parameters, (), reals, lambda *x: composite.rmsprop_step(*x + reals))
