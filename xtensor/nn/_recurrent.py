"""Recurrent layers."""

import warnings
from collections.abc import Callable
from typing import Any

import xtensor as xt
from xtensor._namespace.common.conditions import holds_anywhere
from xtensor._namespace.common.types import ArrayLike, DeviceLike, DTypeLike
from xtensor._native import Array
from xtensor.autograd import BatchedError
from xtensor.nn._checks import as_indices, integer, number
from xtensor.nn._fused.cells import Cell, Weights
from xtensor.nn._fused.recurrent import run_layer, run_masked_layer
from xtensor.nn._layers import dropout as drop_out
from xtensor.nn._packing import PackedSequence, Packing, steps_and_batch
from xtensor.nn._recurrent_cells import Nonlinearity, _Recurrent, flag, plain_cell, weights_of

_CELLS = {"RNN_TANH": Cell.TANH, "RNN_RELU": Cell.RELU, "LSTM": Cell.LSTM, "GRU": Cell.GRU}


class RNNBase(_Recurrent):
    """What `RNN`, `LSTM` and `GRU` share. `mode` is "RNN_TANH", "RNN_RELU", "LSTM" or "GRU".

    Each of `num_layers` reads the output of the one before, after `dropout`. A `bidirectional`
    layer also reads each sequence from its end, and joins the features of both directions.
    """

    weight_ih_l0: Array

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: DeviceLike | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias)
        name = type(self).__name__
        if mode not in _CELLS:
            raise ValueError(f"{name}: mode must be one of {', '.join(_CELLS)}, not {mode!r}")
        self.mode = mode
        self.num_layers = integer(name, "num_layers", num_layers, 1)
        self.batch_first = flag(name, "batch_first", batch_first)
        if isinstance(dropout, bool):
            raise TypeError(f"{name}: dropout must be a probability, not {dropout}")
        self.dropout = number(name, "dropout", dropout, 0, 1)
        self.bidirectional = flag(name, "bidirectional", bidirectional)
        self.proj_size = integer(name, "proj_size", proj_size)
        if self.proj_size and (mode != "LSTM" or self.proj_size >= self.hidden_size):
            raise ValueError(f"{name}: proj_size is for an LSTM, and must be below hidden_size")
        if self.dropout and self.num_layers == 1:
            message = f"{name}: dropout acts between layers, so with one layer it does nothing"
            warnings.warn(message, stacklevel=3)
        inputs = self.input_size
        for layer in range(self.num_layers):
            for suffix in self._suffixes(layer):
                self._add_weights(_CELLS[mode], inputs, suffix, device, dtype)
            inputs = (1 + self.bidirectional) * (self.proj_size or self.hidden_size)
        self.reset_parameters()

    def _suffixes(self, layer: int) -> list[str]:
        return [f"_l{layer}", f"_l{layer}_reverse"] if self.bidirectional else [f"_l{layer}"]

    @property
    def all_weights(self) -> list[list[Array]]:
        """The parameters of each layer and direction."""
        return [
            [getattr(self, key + suffix) for key in Weights._fields if hasattr(self, key + suffix)]
            for layer in range(self.num_layers)
            for suffix in self._suffixes(layer)
        ]

    def flatten_parameters(self) -> None:
        """Nothing: the weights are read where they lie."""

    def forward(
        self,
        input: ArrayLike | PackedSequence,
        hx: ArrayLike | tuple[ArrayLike, ArrayLike] | None = None,
        *,
        lengths: ArrayLike | None = None,
    ) -> tuple[Any, Any]:
        """The last layer's output at every step, and the last state of every layer and direction.

        The input is (steps, batch, features), with `batch_first` (batch, steps, features), or
        (steps, features), or packed. The state is (layers * directions, batch, features) and by
        default zeros; an LSTM has a pair of them. With `lengths`, each sequence ends at its own:
        what lies beyond is never read, and the output there is zero.
        """
        if isinstance(input, tuple) and hasattr(input, "batch_sizes"):  # also PyTorch's
            if lengths is not None:
                raise ValueError(f"{type(self).__name__}: a packed input has its own lengths")
            y, last = self._on_packed(input, hx)
        else:
            x = self._input(input, self.weight_ih_l0, (2, 3))
            y, last = (self._on_batch if x.ndim == 3 else self._on_one)(x, hx, lengths)
        return y, tuple(last) if len(last) == 2 else last[0]

    def _initial(self, hx: Any, x: Array, *batch: int) -> list[Array]:
        count = self.num_layers * (1 + self.bidirectional)
        return self._state(_CELLS[self.mode], hx, x, (count, *batch))

    def _on_packed(self, packed: Any, hx: Any) -> tuple[Any, list[Array]]:
        packing = Packing.of_packed(type(self).__name__, packed)
        x = self._input(packed.data, self.weight_ih_l0, (2,))
        y, last = self._run_packed(x, packing, self._initial(hx, x, len(packing.lengths)))
        return PackedSequence(y, *packed[1:]), last

    def _on_one(self, x: Array, hx: Any, lengths: Any) -> tuple[Any, list[Array]]:
        state = [part[:, None] for part in self._initial(hx, x)]
        lengths = None if lengths is None else xt.asarray(lengths).reshape(-1)
        y, last = self._run_padded(x[:, None], state, lengths, batch_first=False)
        return y[:, 0], [part[:, 0] for part in last]

    def _on_batch(self, x: Array, hx: Any, lengths: Any) -> tuple[Any, list[Array]]:
        state = self._initial(hx, x, x.shape[0 if self.batch_first else 1])
        return self._run_padded(x, state, lengths, self.batch_first)

    def _run_padded(
        self, x: Array, state: list[Array], lengths: Any, batch_first: bool
    ) -> tuple[Array, list[Array]]:
        name, present = type(self).__name__, None
        steps, batch = steps_and_batch(name, x, batch_first)
        if lengths is not None:
            try:
                packing = Packing.of_lengths(name, lengths, steps, batch, shortest=0)
            except BatchedError:  # they differ between the examples of a vmap
                present = _present(name, lengths, x, steps, batch)
            else:
                y, last = self._run_packed(packing.pack(x, batch_first), packing, state)
                return packing.pad(y, steps, batch_first), last
        rows = (xt.swapaxes(x, 0, 1) if batch_first else x).reshape(steps * batch, self.input_size)
        run = run_layer if present is None else run_masked_layer
        y, last = self._run_layers(run, rows, present, batch, state)
        y = y.reshape(steps, batch, y.shape[1])
        return xt.swapaxes(y, 0, 1) if batch_first else y, last

    def _run_packed(
        self, x: Array, packing: Packing, state: list[Array]
    ) -> tuple[Array, list[Array]]:
        state = [packing.sort(part, 1) for part in state]
        y, last = self._run_layers(run_layer, x, packing.batch_sizes(), len(packing.lengths), state)
        return y, [packing.unsort(part, 1) for part in last]

    def _run_layers(
        self,
        run: Callable[..., list[Array]],
        x: Array,
        layout: Array | None,
        batch: int,
        state: list[Array],
    ) -> tuple[Array, list[Array]]:
        """`layout` tells `run` which sequence each row of `x` belongs to."""
        cell, last = _CELLS[self.mode], list[list[Array]]()
        for layer in range(self.num_layers):
            if layer and self.dropout:
                x = drop_out(x, self.dropout, self.training)
            outputs = []
            for direction, suffix in enumerate(self._suffixes(layer)):
                own, weights = (
                    [part[len(last)] for part in state],
                    weights_of(self, cell, x, suffix),
                )
                y, *ends = run(cell, x, layout, batch, own, weights, direction == 1)
                outputs.append(y)
                last.append(ends)
            x = xt.concat(outputs, axis=1) if self.bidirectional else outputs[0]
        return x, [xt.stack(parts) for parts in zip(*last, strict=True)]


def _present(name: str, lengths: Array, x: Array, steps: int, batch: int) -> Array:
    """A column that tells which rows of a padded input belong to their sequences."""
    ends = as_indices(name, "lengths", lengths.to_device(x.device), x)
    if ends.shape != (batch,) or holds_anywhere((ends < 0) | (ends > steps)):
        raise ValueError(f"{name}: needs {batch} lengths from 0 to the input's {steps} steps")
    return (xt.arange(steps, device=x.device)[:, None] < ends).reshape(steps * batch, 1)


class RNN(RNNBase):
    """Elman's network: `h = tanh(weight_ih @ x + bias_ih + weight_hh @ h + bias_hh)`, or relu."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: Nonlinearity = "tanh",
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        device: DeviceLike | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        mode, self.nonlinearity = f"RNN_{plain_cell('RNN', nonlinearity).name}", nonlinearity
        options = num_layers, bias, batch_first, dropout, bidirectional
        super().__init__(mode, input_size, hidden_size, *options, device=device, dtype=dtype)


class LSTM(RNNBase):
    """Long short-term memory, whose state is a pair `(h, c)`.

    The rows of a weight are those of the input gate, the forget gate, the candidate and the output
    gate. With `proj_size`, `weight_hr` maps each `h` to so many features.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: DeviceLike | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        options = num_layers, bias, batch_first, dropout, bidirectional, proj_size
        super().__init__("LSTM", input_size, hidden_size, *options, device, dtype)


class GRU(RNNBase):
    """Gated recurrent units.

    The rows of a weight are those of the reset gate, the update gate and the candidate. The reset
    gate scales the state's share of the candidate after its weights and bias.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        device: DeviceLike | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        options = num_layers, bias, batch_first, dropout, bidirectional
        super().__init__("GRU", input_size, hidden_size, *options, device=device, dtype=dtype)
