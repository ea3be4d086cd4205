"""One layer and direction of an RNN, LSTM or GRU, over whole packed sequences."""

from collections import namedtuple
from typing import Any

import xtensor as xt
from xtensor._core.fused import empty_like, fused_op
from xtensor._namespace.common.conditions import holds_everywhere
from xtensor._native import Array, as_constant, reshape
from xtensor.autograd import vjp
from xtensor.autograd._batch_rules import looping
from xtensor.autograd._batching import define_batching
from xtensor.autograd._derivatives import Joint, KernelDerivatives, to_float32
from xtensor.autograd._layers import Rules, Transform, define
from xtensor.autograd._live import from_mask, mask_of
from xtensor.autograd._masking import LiveOperands, MaskContext, Masking
from xtensor.nn._fused.cells import Cell, Weights, in_order, unroll

# Which operands need a gradient.
Wanted = namedtuple("Wanted", "x h_0 c_0 weight_ih weight_hh bias_ih bias_hh weight_hr")
_GRADIENTS = tuple(f"d{name}" for name in Wanted._fields)


def _state_widths(cell: Cell, weight_hh: Array) -> tuple[int, ...]:
    """Of `h`, and for an LSTM of `c`."""
    width, outputs = weight_hh.shape
    return (outputs, width // 4) if cell is Cell.LSTM else (outputs,)


def _initial_state(
    cell: Cell, batch: int, weight_hh: Array, h_0: Array | None = None, c_0: Array | None = None
) -> list[Array]:
    """With zeros for what is not given."""
    like: dict[str, Any] = {"dtype": weight_hh.dtype, "device": weight_hh.device}
    pairs = zip((h_0, c_0), _state_widths(cell, weight_hh), strict=False)
    return [xt.zeros((batch, n), **like) if part is None else part for part, n in pairs]


def _step_sizes(sizes: Array | None, rows: int, batch: int) -> list[int]:
    return [batch] * (rows // max(batch, 1)) if sizes is None else sizes.tolist()


def _split(states: Array, rows: int, batch: int, widths: tuple[int, ...]) -> list[Array]:
    """Views of the output and of the parts of the last state."""
    end = rows * widths[0]
    parts = [reshape(states[:end], shape=(rows, widths[0]))]
    for width in widths:
        parts.append(reshape(states[end : (end := end + batch * width)], shape=(batch, width)))
    return parts


def _results(
    x: Array, *others: Any, cell: Cell, batch: int, reverse: bool, takes_notes: bool
) -> dict[str, Array | None]:
    weight_hh, rows = others[3], len(x)
    widths = _state_widths(cell, weight_hh)
    states = empty_like(x, rows * widths[0] + batch * sum(widths))
    if not takes_notes or cell.gates == 1:
        return {"states": states, "gates": None, "cells": None}
    gates, cells = empty_like(x, (rows, len(weight_hh))), empty_like(x, (rows, widths[-1]))
    return {"states": states, "gates": gates, "cells": cells}


@fused_op(outputs=("states",), notes=("gates", "cells"), allocate=_results)
def recurrence(
    x: Array,
    h_0: Array | None,
    c_0: Array | None,
    weight_ih: Array,
    weight_hh: Array,
    bias_ih: Array | None,
    bias_hh: Array | None,
    weight_hr: Array | None,
    sizes: Array | None,
    *,
    cell: Cell,
    batch: int,
    reverse: bool,
    takes_notes: bool = False,
) -> Array:
    """The results of `unroll` one after the other, as an op with notes has only one output.

    `sizes` is on the CPU, or None if all sequences have one length.
    """
    weights = Weights(weight_ih, weight_hh, bias_ih, bias_hh, weight_hr)
    state = _initial_state(cell, batch, weight_hh, h_0, c_0)
    found = unroll(cell, x, _step_sizes(sizes, len(x), batch), state, weights, reverse)
    return xt.concat(found, axis=None)


def _backward_results(g: Array, *operands: Any, wanted: Wanted, **options: Any) -> dict[str, Any]:
    given = zip(_GRADIENTS, operands, wanted, strict=False)
    return {name: empty_like(x) if is_wanted else None for name, x, is_wanted in given}


@fused_op(outputs=_GRADIENTS, allocate=_backward_results)
def recurrence_backward(
    g: Array,
    x: Array,
    h_0: Array | None,
    c_0: Array | None,
    weight_ih: Array,
    weight_hh: Array,
    bias_ih: Array | None,
    bias_hh: Array | None,
    weight_hr: Array | None,
    sizes: Array | None,
    states: Array,
    gates: Array | None,
    cells: Array | None,
    *,
    cell: Cell,
    batch: int,
    reverse: bool,
    wanted: Wanted,
) -> tuple[Array | None, ...]:
    operands = x, h_0, c_0, weight_ih, weight_hh, bias_ih, bias_hh, weight_hr

    def forward(*varied: Array | None) -> Any:
        given = [old if new is None else new for old, new in zip(operands, varied, strict=True)]
        return recurrence.composite(*given, sizes, cell=cell, batch=batch, reverse=reverse)

    chosen = [own if is_wanted else None for own, is_wanted in zip(operands, wanted, strict=True)]
    return vjp(forward, *chosen)[1](g)


def _backward(
    g: Array,
    x: Array,
    h_0: Any,
    c_0: Any,
    weight_ih: Array,
    weight_hh: Array,
    bias_ih: Any,
    bias_hh: Any,
    weight_hr: Any,
    sizes: Any,
    y: Array,
    gates: Any,
    cells: Any,
    cell: Cell,
    batch: int,
    reverse: bool,
    wanted: tuple[bool, ...],
) -> Any:
    operands = x, h_0, c_0, weight_ih, weight_hh, bias_ih, bias_hh, weight_hr, sizes
    options = {"cell": cell, "batch": batch, "reverse": reverse, "wanted": Wanted(*wanted)}
    return recurrence_backward(g, *operands, y, gates, cells, **options)


def _mask(ctx: MaskContext) -> LiveOperands:
    """A row is live if its output is, or a later row of its sequence, or the last state."""
    saved = ctx.saved
    # The search goes step by step, so it is made only if there is something to keep out.
    total = xt.sum(as_constant(saved["x"])) + xt.sum(as_constant(saved["y"]))
    if holds_everywhere(xt.isfinite(total)) or (mask := mask_of(ctx.live)) is None:
        return {}
    rows, batch = len(saved["x"]), saved["batch"]
    widths = _state_widths(saved["cell"], saved["weight_hh"])
    parts = _split(xt.broadcast_to(mask, ctx.shape), rows, batch, widths)
    live_rows, *last = (xt.any(part, axis=1, keepdims=True) for part in parts)
    sequences = last[0] | last[-1]
    for step in in_order(_step_sizes(saved["sizes"], rows, batch), not saved["reverse"]):
        live_rows[step] |= sequences[: step.stop - step.start]
        sequences[: step.stop - step.start] = live_rows[step]
    masks = dict.fromkeys(("x", "gates", "cells"), live_rows) | {"h_0": sequences, "c_0": sequences}
    spread = map(xt.broadcast_to, (live_rows, sequences, sequences), [x.shape for x in parts])
    for name, own in (*masks.items(), ("y", xt.concat([*spread], axis=None))):
        ctx.clear(name, own)
    return {name: from_mask(masks[name]) for name in ("x", "h_0", "c_0")}


class _WithNotes(KernelDerivatives):
    """The notes are five times the size of an LSTM's output, so only a recorded call takes them."""

    def for_table(self, table: Rules, primitive: Any) -> Any:
        recording = super().for_table(table, primitive)

        def rule(layer: Transform, op: Any, *operands: Any, **options: Any) -> Any:
            if not layer.records:
                return layer.forward(op, *operands, **options)
            return recording(layer, op, *operands, **options | {"takes_notes": True})

        return rule


define(
    recurrence, _WithNotes(Joint(Wanted._fields, _backward), masking=Masking(_mask, by_lines=True))
)
define_batching(recurrence_backward, looping)


def run_layer(
    cell: Cell,
    x: Array,
    sizes: Array | None,
    batch: int,
    state: list[Array],
    weights: Weights,
    reverse: bool = False,
) -> list[Array]:
    """As `unroll`, but an empty `state` stands for zeros. The results are views of one array."""
    h_0, c_0, *_ = *state, None, None
    states = recurrence(x, h_0, c_0, *weights, sizes, cell=cell, batch=batch, reverse=reverse)[0]
    return _split(states, len(x), batch, _state_widths(cell, weights.weight_hh))


def run_masked_layer(
    cell: Cell,
    x: Array,
    present: Array,
    batch: int,
    state: list[Array],
    weights: Weights,
    reverse: bool = False,
) -> list[Array]:
    """`run_layer` without a kernel, on padded sequences whose lengths cannot be read."""
    dtype = x.dtype
    x, state, wide = to_float32([xt.where(present, x, 0), state, [*weights]])
    weights, sizes = Weights(*wide), _step_sizes(None, len(x), batch)
    initial = _initial_state(cell, batch, weights.weight_hh, *state)
    y, *last = unroll(cell, x, sizes, initial, weights, reverse, present)
    return [part.astype(dtype, copy=False) for part in (xt.where(present, y, 0), *last)]
