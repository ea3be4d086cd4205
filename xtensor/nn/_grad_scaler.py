"""Scaling the loss, so that small gradients survive a backward pass in float16."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

import xtensor as xt
from xtensor._namespace.common.dtypes import widened
from xtensor._namespace.common.types import DeviceLike
from xtensor._native import Array, ops, reductions, set_scalar
from xtensor.nn._checks import integer, number
from xtensor.nn._clipping import gradients_of
from xtensor.nn._optimizer import Optimizer, one_number
from xtensor.nn._optimizer_state import require_keys

_Outputs = TypeVar("_Outputs", bound=Array | Iterable[Any])

# The scale stays where both it and its reciprocal are float32 numbers. From 0 it could not recover.
_SMALLEST, _LARGEST = float(np.finfo(np.float32).tiny), float(np.finfo(np.float32).max)


@dataclass
class _Unscaled:
    """An optimiser whose gradients have been unscaled since the last update."""

    optimizer: Optimizer
    gradients: list[Array]
    are_finite: Array | bool  # on the device until it is needed, since reading it is a wait
    has_stepped: bool = False


class GradScaler:
    """Multiplies the loss by a large scale, and divides the gradients by it before each step.

    A step whose gradients are not all finite is skipped, and the scale is multiplied by
    `backoff_factor`. After `growth_interval` good steps in a row it is multiplied by
    `growth_factor`. If not `enabled`, `step` calls the optimiser and the rest does nothing.
    `device` has no effect: a scaler works wherever the gradients are.
    """

    def __init__(
        self,
        device: DeviceLike = "cuda",
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        if not isinstance(device, str | xt.Device | None):
            raise TypeError(
                f"GradScaler: the device comes first, not {device!r}; give init_scale by name"
            )
        self._enabled = bool(enabled)
        self._scale = _checked_scale("GradScaler", "init_scale", init_scale)
        self.set_growth_factor(growth_factor)
        self.set_backoff_factor(backoff_factor)
        self.set_growth_interval(growth_interval)
        self._growth_tracker = 0  # the good steps since the scale last changed
        self._has_scaled = False
        self._unscaled: list[_Unscaled] = []

    def scale(self, outputs: _Outputs) -> _Outputs:
        """An array, or each one in nested lists and tuples, times the scale, in float32 or more."""
        if not self._enabled:
            return outputs
        scaled: Any
        if isinstance(outputs, Array):
            scaled = outputs.astype(widened(outputs.dtype), copy=False) * self._scale
            self._has_scaled = True
        elif isinstance(outputs, Iterable) and not isinstance(outputs, str | Mapping):
            scaled = (tuple if isinstance(outputs, tuple) else list)(map(self.scale, outputs))
        else:
            raise TypeError(
                f"GradScaler.scale: needs Arrays, or lists of them, not a {type(outputs).__name__}"
            )
        return scaled  # type: ignore[no-any-return]

    def unscale_(self, optimizer: Optimizer) -> None:
        """Divide the optimiser's gradients by the scale now, so as to clip or to look at them.

        Call it at most once between updates, when all gradients have been accumulated.
        """
        if not self._enabled:
            return
        if earlier := self._find(optimizer):
            call = "step" if earlier.has_stepped else "unscale_"
            raise RuntimeError(
                f"GradScaler.unscale_: {call}() has already been called for this optimiser since "
                "the last update()"
            )
        self._unscale("GradScaler.unscale_", optimizer)

    def step(self, optimizer: Optimizer, *args: Any, **kwargs: Any) -> Any:
        """Unscale the gradients if that is yet to do, and if all are finite step the optimiser.

        The result is that of its `step`, which gets the other arguments, or None.
        """
        if not self._enabled:
            return optimizer.step(*args, **kwargs)
        name = "GradScaler.step"
        if kwargs.get("closure") is not None or any(map(callable, args)):
            raise RuntimeError(f"{name}: takes no closure, whose gradients would stay scaled")
        record = self._find(optimizer) or self._unscale(name, optimizer)
        if record.has_stepped:
            raise RuntimeError(
                f"{name}: step() has already been called for this optimiser since the last update()"
            )
        record.are_finite = bool(record.are_finite)
        result = optimizer.step(*args, **kwargs) if record.are_finite else None
        record.has_stepped = True
        return result

    def update(self, new_scale: float | Array | None = None) -> None:
        """End an iteration, after the steps of all optimisers: adapt the scale, or set it."""
        if not self._enabled:
            return
        name = "GradScaler.update"
        if new_scale is not None:
            self._scale = _checked_scale(name, "new_scale", new_scale)
        elif not self._unscaled:
            raise RuntimeError(f"{name}: there has been no step() since the last update()")
        elif not all(record.are_finite for record in self._unscaled):
            self._scale = _in_float32(max(self._scale * self._backoff_factor, _SMALLEST))
            self._growth_tracker = 0
        else:
            self._growth_tracker += 1
            if self._growth_tracker >= self._growth_interval:
                if (grown := self._scale * self._growth_factor) <= _LARGEST:
                    self._scale = _in_float32(grown)
                self._growth_tracker = 0
        self._unscaled = []

    def _find(self, optimizer: Optimizer) -> _Unscaled | None:
        return next((record for record in self._unscaled if record.optimizer is optimizer), None)

    def _unscale(self, name: str, optimizer: Optimizer) -> _Unscaled:
        if not hasattr(optimizer, "param_groups"):
            raise TypeError(f"{name}: needs an Optimizer, not a {type(optimizer).__name__}")
        if not self._has_scaled:
            raise RuntimeError(f"{name}: nothing was scaled; call scaler.scale(loss).backward()")
        pairs = gradients_of(name, [x for group in optimizer.param_groups for x in group["params"]])
        if not pairs:
            raise RuntimeError(f"{name}: no parameter of this optimiser has a gradient")
        if any(g.itemsize == 2 and g.dtype == xt.float16 for _, g in pairs):
            raise ValueError(
                f"{name}: float16 gradients would underflow when unscaled; keep the parameters in "
                "float32, and compute under nn.autocast"
            )
        # Optimisers may share parameters. Each backward pass gives a `grad` that is a new array.
        done = {id(g) for record in self._unscaled for g in record.gradients}
        inverse, device = _in_float32(1 / self._scale), pairs[0][0].device
        gradients, checks = [], []
        for x, g in pairs:
            if not (done and id(x.grad) in done):
                x.grad = g = _times(g, inverse)
                gradients.append(x.grad)
            is_finite = reductions.all(ops.isfinite(g))
            checks.append(is_finite if g.device is device else is_finite.to_device(device))
        self._unscaled.append(_Unscaled(optimizer, gradients, xt.stack(checks).all()))
        return self._unscaled[-1]

    def get_scale(self) -> float:
        """The present scale, or 1 if not enabled. It needs no wait for a device."""
        return self._scale if self._enabled else 1.0

    def is_enabled(self) -> bool:
        """Whether this scaler scales."""
        return self._enabled

    def get_growth_factor(self) -> float:
        """What the scale is multiplied by after `growth_interval` good steps."""
        return self._growth_factor

    def set_growth_factor(self, new_factor: float) -> None:
        """Change the growth factor, which must be above 1."""
        self._growth_factor = _between("growth_factor", new_factor, 1, math.inf)

    def get_backoff_factor(self) -> float:
        """What the scale is multiplied by after a skipped step."""
        return self._backoff_factor

    def set_backoff_factor(self, new_factor: float) -> None:
        """Change the backoff factor, which must be between 0 and 1."""
        self._backoff_factor = _between("backoff_factor", new_factor, 0, 1)

    def get_growth_interval(self) -> int:
        """How many good steps in a row make the scale grow."""
        return self._growth_interval

    def set_growth_interval(self, new_interval: int) -> None:
        """Change the growth interval."""
        self._growth_interval = integer("GradScaler", "growth_interval", new_interval, 1)

    def state_dict(self) -> dict[str, Any]:
        """The scale, the options and the count of good steps. It is empty if not enabled."""
        if not self._enabled:
            return {}
        return {
            "scale": self._scale,
            "growth_factor": self._growth_factor,
            "backoff_factor": self._backoff_factor,
            "growth_interval": self._growth_interval,
            "_growth_tracker": self._growth_tracker,
        }

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take over the state of another scaler, if enabled. If it is unsound, nothing changes."""
        if not self._enabled:
            return
        name = "GradScaler.load_state_dict"
        if isinstance(state_dict, Mapping) and not state_dict:
            raise RuntimeError(f"{name}: the state dict is empty, as that of a disabled scaler is")
        require_keys(name, "the state dict", state_dict, self.state_dict())
        keys = "scale", "growth_factor", "backoff_factor", "growth_interval"
        loaded = GradScaler("cpu", *[state_dict[key] for key in keys])
        loaded._growth_tracker = integer(name, "_growth_tracker", state_dict["_growth_tracker"])
        vars(self).update(vars(loaded), _has_scaled=self._has_scaled, _unscaled=self._unscaled)

    def __getstate__(self) -> dict[str, Any]:
        if self._unscaled:
            raise RuntimeError("GradScaler: cannot be copied between a step() and its update()")
        return vars(self) | {"_unscaled": []}


def _times(g: Array, factor: float) -> Array:
    """A new array, as a gradient that the user has set may be shared or read-only."""
    if g.itemsize == 2:
        return _times(g.astype(xt.float32), factor).astype(g.dtype)
    return set_scalar(ops.multiply(g, factor), False)


def _in_float32(value: float) -> float:
    return float(np.float32(value))


def _checked_scale(name: str, what: str, scale: Any) -> float:
    return _in_float32(number(name, what, one_number(name, what, scale), _SMALLEST, _LARGEST))


def _between(what: str, x: Any, low: float, high: float) -> float:
    if not low < (value := number("GradScaler", what, x)) < high:
        raise ValueError(f"GradScaler: {what} must be above {low} and below {high}, not {value}")
    return value
