"""The optimisers' steps, for many parameters at once.

A parameter of a half type has its state in float32, and a float32 master. The step moves that and
rounds it, so that updates too small for the parameter add up. Wherever the master does not round to
the parameter, as after a write, it starts again from that.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from itertools import pairwise
from typing import Any

import xtensor as xt
from xtensor import _native
from xtensor._core.fused import FusedOp
from xtensor._core.primitive import signature_of
from xtensor._namespace.common.defaults import CPU
from xtensor._namespace.extra import fusion
from xtensor._native import Array


class OptimizerStep(FusedOp):
    """A fused op whose operands are any number of groups: (p, g, *state, master or None).

    It writes to all of them but the gradient `g`. The composite takes one group without its master.
    """

    def __init__(self, composite: Callable[..., None]) -> None:
        declared = signature_of(composite)
        group = *declared.operands, "master"
        super().__init__(
            composite,
            outputs=(),
            allocate=lambda *operands, **options: {},
            supports=self._are_apart,
            writes=tuple(name for name in group if name != "g"),
            signature=declared._replace(operands=(*group, "...")),
        )

    def update(self, groups: Sequence[Sequence[Array | None]], **options: Any) -> None:
        """Step all the groups, with one call for each device and dtype."""
        alike: dict[object, list[Array | None]] = {}
        device = dtype = None
        for group in groups:
            p: Any = group[0]
            if p.device is not device or p.dtype is not dtype:
                device, dtype = p.device, p.dtype
                operands = alike.setdefault((id(device), dtype), [])
            operands.extend(group)
        for operands in alike.values():
            self(*operands, **options)

    def _are_apart(self, *operands: Array, **options: Any) -> bool:
        """A GPU updates all parameters at once, so those that share memory would race there."""
        return operands[0].device is CPU or not _share_memory(operands[:: len(self.operands)])

    def equivalent(self, *operands: Any, **options: Any) -> None:
        width = len(self.operands)
        on_cpu_in_half = operands[0].itemsize == 2 and operands[0].device is CPU
        if len(operands) == width or on_cpu_in_half:
            for first in range(0, len(operands), width):
                self._step_without_kernel(*operands[first : first + width], **options)
        else:  # in halves, so that the groups that a kernel takes stay together
            middle = len(operands) // width // 2 * width
            self(*operands[:middle], **options)
            self(*operands[middle:], **options)

    def _step_without_kernel(self, *group: Any, **options: Any) -> None:
        p, g, *state, master = group
        if master is None:
            self.composite(p, g, *state, **options)
            return
        self(refreshed(master, p), g.astype(xt.float32), *state, None, **options)
        p[...] = master


def refreshed(master: Array, p: Array) -> Array:
    """The master, which has started again from `p` wherever it did not round to that."""
    return xt.where(master.astype(p.dtype) == p, master, p, out=master)


def fused_if_allowed() -> AbstractContextManager[None]:
    """A `fuse` block, unless the caller has turned that off."""
    return xt.fuse(enabled=fusion._enabled.get() is not False)


def step_each(rule: Callable[..., None], groups: Sequence[Sequence[Any]], **options: float) -> None:
    """`OptimizerStep.update` for a rule that has no kernel. Fused, it is one pass over memory."""
    with fused_if_allowed():
        for p, g, *state, master in groups:
            if master is None:
                rule(p, g, *state, **options)
            else:
                rule(refreshed(master, p), g.astype(xt.float32), *state, **options)
                p[...] = master


def _share_memory(parameters: Sequence[Array]) -> bool:
    spans = sorted([(_native.address(p), p.nbytes) for p in parameters])
    return any(start + size > following for (start, size), (following, _) in pairwise(spans))


def _decayed(g: Array, p: Array, decay: float) -> Array:
    return g + decay * p if decay else g


def _decay_and_add(state: Array, keep: float, addend: Array) -> Array:
    """Write `keep * state + addend` to the state, and return it."""
    value = keep * state + addend
    state[...] = value
    return value


@OptimizerStep
def sgd_step(
    p: Array,
    g: Array,
    buffer: Array | None,
    *,
    rate: float,
    momentum: float,
    dampening: float,
    decay: float,
    nesterov: bool,
    first: bool,
) -> None:
    g = _decayed(g, p, decay)
    if buffer is not None:
        if first:
            buffer[...] = velocity = g
        else:
            velocity = _decay_and_add(buffer, momentum, (1 - dampening) * g)
        g = g + momentum * velocity if nesterov else velocity
    p[...] = p - rate * g


@OptimizerStep
def adam_step(
    p: Array,
    g: Array,
    mean: Array,
    square: Array,
    largest: Array | None,
    *,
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
    mean = _decay_and_add(mean, beta1, (1 - beta1) * g)
    square = _decay_and_add(square, beta2, (1 - beta2) * g * g)
    if largest is not None:
        largest[...] = square = xt.maximum(largest, square)
    _decay_and_add(p, shrink, -rate * mean / (xt.sqrt(square) * unbias + eps))


@OptimizerStep
def rmsprop_step(
    p: Array,
    g: Array,
    square: Array,
    buffer: Array | None,
    mean: Array | None,
    *,
    rate: float,
    alpha: float,
    eps: float,
    momentum: float,
    decay: float,
) -> None:
    g = _decayed(g, p, decay)
    variance = _decay_and_add(square, alpha, (1 - alpha) * g * g)
    if mean is not None:
        centre = _decay_and_add(mean, alpha, (1 - alpha) * g)
        variance = xt.maximum(variance - centre * centre, 0)  # rounding may take it below 0
    g = g / (xt.sqrt(variance) + eps)
    p[...] = p - rate * (g if buffer is None else _decay_and_add(buffer, momentum, g))


def adagrad_step(
    p: Array, g: Array, squares: Array, *, rate: float, eps: float, decay: float
) -> None:
    g = _decayed(g, p, decay)
    xt.add(squares, g * g, out=squares)
    xt.subtract(p, rate * (g / (xt.sqrt(squares) + eps)), out=p)


def adadelta_step(
    p: Array,
    g: Array,
    square: Array,
    update_square: Array,
    *,
    rate: float,
    rho: float,
    eps: float,
    decay: float,
) -> None:
    g = _decayed(g, p, decay)
    xt.add(rho * square, (1 - rho) * g * g, out=square)
    update = xt.sqrt(update_square + eps) / xt.sqrt(square + eps) * g
    xt.add(rho * update_square, (1 - rho) * update * update, out=update_square)
    xt.subtract(p, rate * update, out=p)
