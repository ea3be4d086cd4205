"""Single steps of the recurrent layers, and what those layers share with them."""

from typing import Any, Literal

import numpy as np

from xtensor._namespace.common.arguments import require_choice
from xtensor._namespace.common.types import ArrayLike, DeviceLike, DTypeLike, Shape
from xtensor._native import Array
from xtensor.nn._autocast import raised_by_autocast
from xtensor.nn._checks import integer, layer_input, matching
from xtensor.nn._fused.cells import Cell, Weights
from xtensor.nn._fused.recurrent import run_layer
from xtensor.nn._module import Module
from xtensor.nn._parameter import fill_uniform, new_parameter

Nonlinearity = Literal["tanh", "relu"]


def plain_cell(name: str, nonlinearity: str) -> Cell:
    require_choice(name, "nonlinearity", nonlinearity, "tanh", "relu")
    return Cell.RELU if nonlinearity == "relu" else Cell.TANH


def flag(name: str, what: str, value: Any) -> bool:
    """These follow each other by position, where a rate of dropout is easily misplaced."""
    if not isinstance(value, int | np.bool) or value not in (0, 1):
        raise TypeError(f"{name}: {what} must be True or False, not {value!r}")
    return bool(value)


class _Recurrent(Module):
    """Sets of `Weights`, each under names with a suffix of its own."""

    proj_size = 0

    def __init__(self, input_size: int, hidden_size: int, bias: bool) -> None:
        name = type(self).__name__
        self.input_size = integer(name, "input_size", input_size, 1)
        self.hidden_size = integer(name, "hidden_size", hidden_size, 1)
        self.bias = flag(name, "bias", bias)

    def _shapes(self, cell: Cell, inputs: int) -> list[tuple[str, Shape | None]]:
        units, projected = self.hidden_size, self.proj_size
        width = cell.gates * units
        bias = (width,) if self.bias else None
        return [
            ("weight_ih", (width, inputs)),
            ("weight_hh", (width, projected or units)),
            ("bias_ih", bias),
            ("bias_hh", bias),
            ("weight_hr", (projected, units) if projected else None),
        ]

    def _add_weights(
        self,
        cell: Cell,
        inputs: int,
        suffix: str,
        device: DeviceLike | None,
        dtype: DTypeLike | None,
    ) -> None:
        for key, shape in self._shapes(cell, inputs):
            if shape:
                setattr(
                    self, key + suffix, new_parameter(type(self).__name__, shape, device, dtype)
                )

    def _input(self, given: Any, weight: Array, ndims: tuple[int, ...]) -> Array:
        name = type(self).__name__
        # A state that is rounded to a half type at each step stops growing.
        x = layer_input(name, raised_by_autocast(given), raised_by_autocast(weight))
        if x.ndim not in ndims or x.shape[-1] != self.input_size:
            raise ValueError(
                f"{name}: needs an input with {' or '.join(map(str, ndims))} axes, the last of "
                f"{self.input_size} features, not one of shape {x.shape}"
            )
        return x

    def _state(self, cell: Cell, hx: Any, x: Array, leading: Shape) -> list[Array]:
        """The parts of a state that was given, each of which has these leading axes."""
        if hx is None:
            return []
        name, parts = type(self).__name__, [("hx", hx, self.hidden_size)]
        if cell is Cell.LSTM:
            if not isinstance(hx, tuple | list) or len(hx) != 2:
                raise TypeError(f"{name}: hx must be a pair of arrays (h_0, c_0)")
            parts = [
                ("h_0", hx[0], self.proj_size or self.hidden_size),
                ("c_0", hx[1], self.hidden_size),
            ]
        elif isinstance(hx, tuple) and any(isinstance(part, Array) for part in hx):
            raise TypeError(f"{name}: hx must be one array; only an LSTM takes a pair")
        state = []
        for what, given, width in parts:
            state.append(part := matching(name, what, raised_by_autocast(given), x))
            if part.shape != (*leading, width):
                raise ValueError(
                    f"{name}: {what} has shape {part.shape}, but must be {(*leading, width)}"
                )
        return state

    def reset_parameters(self) -> None:
        """Draw new starting values, uniform within `±hidden_size ** -0.5`."""
        bound = self.hidden_size**-0.5
        for x in self.parameters(recurse=False):
            fill_uniform(x, -bound, bound)

    def extra_repr(self) -> str:
        """The sizes, and the settings that are not the defaults."""
        usual = {"proj_size": 0, "num_layers": 1, "nonlinearity": "tanh", "bias": True}
        usual |= {"batch_first": False, "dropout": 0, "bidirectional": False}
        changed = [f"{k}={x!r}" for k, y in usual.items() if (x := getattr(self, k, y)) != y]
        return ", ".join([str(self.input_size), str(self.hidden_size), *changed])


def weights_of(layer: _Recurrent, cell: Cell, x: Array, suffix: str) -> Weights:
    """Those that take the rows `x`. They are checked, as a program may have replaced them."""
    name, found = type(layer).__name__, []
    for key, shape in layer._shapes(cell, x.shape[1]):
        weight = getattr(layer, key + suffix) if shape else None
        if weight is not None or (shape and len(shape) == 2):
            weight = matching(name, key + suffix, raised_by_autocast(weight), x)
            if weight.shape != shape:
                raise ValueError(f"{name}: {key}{suffix} has shape {weight.shape}, not {shape}")
        found.append(weight)
    return Weights(*found)  # type: ignore[arg-type]


class _SingleStep(_Recurrent):
    weight_ih: Array
    weight_hh: Array
    bias_ih: Array | None = None
    bias_hh: Array | None = None

    def _build(self, cell: Cell, device: DeviceLike | None, dtype: DTypeLike | None) -> None:
        self._add_weights(cell, self.input_size, "", device, dtype)
        self.reset_parameters()

    def _step(self, cell: Cell, input: ArrayLike, hx: Any) -> list[Array]:
        x = self._input(input, self.weight_ih, (1, 2))
        state, is_batched = self._state(cell, hx, x, x.shape[:-1]), x.ndim == 2
        if not is_batched:
            x, state = x[None], [part[None] for part in state]
        _, *last = run_layer(cell, x, None, len(x), state, weights_of(self, cell, x, ""))
        return last if is_batched else [part[0] for part in last]


class RNNCell(_SingleStep):
    """One step of an `RNN`, for an input (batch, input_size) or (input_size,)."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: Nonlinearity = "tanh",
        device: DeviceLike | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias)
        self.nonlinearity = nonlinearity
        self._build(plain_cell("RNNCell", nonlinearity), device, dtype)

    def forward(self, input: ArrayLike, hx: ArrayLike | None = None) -> Array:
        return self._step(plain_cell("RNNCell", self.nonlinearity), input, hx)[0]


class LSTMCell(_SingleStep):
    """One step of an `LSTM`. It takes the state `(h, c)`, by default zeros, and gives the next."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: DeviceLike | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias)
        self._build(Cell.LSTM, device, dtype)

    def forward(
        self, input: ArrayLike, hx: tuple[ArrayLike, ArrayLike] | None = None
    ) -> tuple[Array, Array]:
        h, c = self._step(Cell.LSTM, input, hx)
        return h, c


class GRUCell(_SingleStep):
    """One step of a `GRU`. It takes the state, by default zeros, and gives the next."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: DeviceLike | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias)
        self._build(Cell.GRU, device, dtype)

    def forward(self, input: ArrayLike, hx: ArrayLike | None = None) -> Array:
        return self._step(Cell.GRU, input, hx)[0]
