"""The recurrent cells, and their run over a sequence, as compositions."""

from collections.abc import Sequence
from enum import IntEnum
from itertools import accumulate
from typing import NamedTuple

import xtensor as xt
from xtensor._native import Array, ops
from xtensor.nn._fused.activations import relu
from xtensor.nn._fused.linear import linear


class Cell(IntEnum):
    """As in `_cpu/fused/cells.h`."""

    TANH = 0
    RELU = 1
    LSTM = 2
    GRU = 3

    @property
    def gates(self) -> int:
        return (1, 1, 4, 3)[self]


class Weights(NamedTuple):
    """Of one layer and direction, in the order of a state dict."""

    weight_ih: Array
    weight_hh: Array
    bias_ih: Array | None
    bias_hh: Array | None
    weight_hr: Array | None


def _advance(cell: Cell, of_input: Array, state: list[Array], weights: Weights) -> list[Array]:
    """The next state, which is `[h, c]` for an LSTM and else `[h]`."""
    of_state = linear(state[0], weights.weight_hh, weights.bias_hh)
    units = of_state.shape[1] // cell.gates
    if cell is Cell.GRU:
        gates = ops.expit(of_input[:, : 2 * units] + of_state[:, : 2 * units])
        reset, update = gates[:, :units], gates[:, units:]
        candidate = ops.tanh(of_input[:, 2 * units :] + reset * of_state[:, 2 * units :])
        return [candidate + update * (state[0] - candidate)]
    total = of_input + of_state
    if cell is not Cell.LSTM:
        return [relu(total) if cell is Cell.RELU else ops.tanh(total)]
    gates = ops.expit(total)  # one call for three gates saves more than the fourth wastes
    admit, forget, output = (gates[:, k * units : (k + 1) * units] for k in (0, 1, 3))
    c = forget * state[1] + admit * ops.tanh(total[:, 2 * units : 3 * units])
    h = output * ops.tanh(c)
    return [h if weights.weight_hr is None else linear(h, weights.weight_hr, None), c]


def in_order(sizes: Sequence[int], reverse: bool) -> list[slice]:
    """The rows of each step of packed sequences, in the order in which the steps are taken."""
    steps = [slice(end - size, end) for size, end in zip(sizes, accumulate(sizes), strict=True)]
    return steps[::-1] if reverse else steps


def unroll(
    cell: Cell,
    x: Array,
    sizes: Sequence[int],
    state: list[Array],
    weights: Weights,
    reverse: bool,
    present: Array | None = None,
) -> list[Array]:
    """The output for each row of `x`, and then the parts of the last state.

    Step t has a row for each of the first `sizes[t]` sequences. `present` is a column of bools:
    a row for which it is false leaves the state as it is.
    """
    of_input, outputs = linear(x, weights.weight_ih, weights.bias_ih), []
    for rows in in_order(sizes, reverse):
        size = rows.stop - rows.start
        is_whole = size == len(state[0])
        old = state if is_whole else [part[:size] for part in state]
        new = _advance(cell, of_input[rows], old, weights)
        outputs.append(new[0])
        if present is not None:
            new = [xt.where(present[rows], *pair) for pair in zip(new, old, strict=True)]
        if not is_whole:
            new = [xt.concat([own, part[size:]]) for own, part in zip(new, state, strict=True)]
        state = new
    if not outputs:  # empty, but tracked if the input or the weights are
        return [of_input[:, : state[0].shape[1]], *state]
    return [xt.concat(outputs[::-1] if reverse else outputs), *state]
