"""Schedules that follow a cosine, or rise and fall once."""

import math
from collections.abc import Sequence
from typing import Any, Literal

from xtensor.nn._checks import integer, number
from xtensor.nn._optimizer import Group, Optimizer
from xtensor.nn._schedulers.base import LRScheduler, require_choice
from xtensor.nn._schedulers.factors import epoch_count


def _cosine(start: float, end: float, share: float) -> float:
    """Half a wave, which is at `start` for a share of 0 and at `end` for one of 1."""
    return end + (start - end) * (1 + math.cos(math.pi * share)) / 2


class CosineAnnealingLR(LRScheduler):
    """Lowers the rates to `eta_min` along half a cosine wave of `T_max` epochs, then rises again.

    Each step scales the rate that it finds, so another scheduler can act beside it.
    """

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        self.T_max = epoch_count("CosineAnnealingLR", "T_max", T_max)
        self.eta_min = number("CosineAnnealingLR", "eta_min", eta_min, 0)
        super().__init__(optimizer, last_epoch)

    def _height(self, epoch: int) -> float:
        # A length of 0 is what remains of a short run after its warm-up, and is never stepped.
        if epoch and not self.T_max:
            raise ValueError("CosineAnnealingLR: cannot step with a T_max of 0")
        return _cosine(1, 0, epoch / self.T_max) if epoch else 1.0

    def get_lr(self) -> list[float]:
        """The rate of each group at `last_epoch`, from its present one."""
        if self._is_initial:
            return self._rates()
        floor, height = self.eta_min, self._height(self.last_epoch)
        if before := self._height(self.last_epoch - 1):
            return [floor + (rate - floor) * (height / before) for rate in self._rates()]
        pairs = zip(self._rates(), self.base_lrs, strict=False)
        return [rate + (base - floor) * height for rate, base in pairs]

    def _get_closed_form_lr(self) -> list[float]:
        floor, height = self.eta_min, self._height(self.last_epoch)
        return [floor + (base - floor) * height for base in self.base_lrs]


class CosineAnnealingWarmRestarts(LRScheduler):
    """Lowers the rates to `eta_min` along half a cosine wave, and then starts again at the top.

    The first wave takes `T_0` epochs, and each further one `T_mult` times as many as the last.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0.0,
        last_epoch: int = -1,
    ) -> None:
        name = "CosineAnnealingWarmRestarts"
        self.T_0 = self.T_i = integer(name, "T_0", T_0, 1)  # T_i is the present wave's length
        self.T_mult = integer(name, "T_mult", T_mult, 1)
        self.eta_min = number(name, "eta_min", eta_min, 0)
        self.T_cur: float = 0  # how far that wave has got
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        """The rate of each group at this point of the wave."""
        return [_cosine(base, self.eta_min, self.T_cur / self.T_i) for base in self.base_lrs]

    def step(self, epoch: float | None = None) -> None:
        """Set the rates for the next epoch, or for `epoch`, which may have a fraction."""
        if epoch is None and not self._is_initial:
            now = self.last_epoch + 1
            self.T_cur += 1
            if self.T_cur >= self.T_i:
                self.T_cur, self.T_i = self.T_cur - self.T_i, self.T_i * self.T_mult
        else:
            now = self.last_epoch + 1 if epoch is None else self._as_epoch(epoch)
            self.T_cur, self.T_i = now % self.T_0 if self.T_mult == 1 else now, self.T_0
            while self.T_cur >= self.T_i:
                self.T_cur, self.T_i = self.T_cur - self.T_i, self.T_i * self.T_mult
        self._update_lr(math.floor(now))

    def _take_over(self) -> None:
        self.step(0)


def _phase(end_step: float, rates: tuple[str, str], momenta: tuple[str, str]) -> dict[str, Any]:
    """A part of the cycle: where it ends, and the options of a group between which it moves."""
    keys = "end_step", "start_lr", "end_lr", "start_momentum", "end_momentum"
    return dict(zip(keys, (end_step, *rates, *momenta), strict=True))


def _phases(total: int, share: float, three_phase: bool) -> list[dict[str, Any]]:
    high, low = "max_momentum", "base_momentum"
    rise = _phase(share * total - 1, ("initial_lr", "max_lr"), (high, low))
    if not three_phase:
        return [rise, _phase(total - 1, ("max_lr", "min_lr"), (low, high))]
    fall = _phase(2 * share * total - 2, ("max_lr", "initial_lr"), (low, high))
    return [rise, fall, _phase(total - 1, ("initial_lr", "min_lr"), (high, high))]


class OneCycleLR(LRScheduler):
    """Raises the rates to `max_lr` over the share `pct_start` of all steps, and then lowers them.

    Step it after each batch, `total_steps` or `epochs * steps_per_epoch` times. The rates start at
    `max_lr / div_factor`, and end `final_div_factor` times lower than that. With `three_phase` they
    first fall back as fast as they rose. With `cycle_momentum` the momentum, or Adam's first beta,
    goes the other way, between `max_momentum` and `base_momentum`.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: float | Sequence[float],
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: Literal["cos", "linear"] = "cos",
        cycle_momentum: bool = True,
        base_momentum: float | Sequence[float] = 0.85,
        max_momentum: float | Sequence[float] = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        name = "OneCycleLR"
        self._attach(optimizer)
        if total_steps is None:
            if epochs is None or steps_per_epoch is None:
                raise ValueError(f"{name}: needs total_steps, or epochs and steps_per_epoch")
            total_steps = integer(name, "epochs", epochs, 1)
            total_steps *= integer(name, "steps_per_epoch", steps_per_epoch, 1)
        self.total_steps = integer(name, "total_steps", total_steps, 1)
        share = number(name, "pct_start", pct_start, 0, 1)
        self._schedule_phases = _phases(self.total_steps, share, three_phase)
        require_choice(name, "anneal_strategy", anneal_strategy, "cos", "linear")
        self._anneal_func_type = anneal_strategy
        self.cycle_momentum = bool(cycle_momentum)
        first = number(name, "div_factor", div_factor, 0)
        last = number(name, "final_div_factor", final_div_factor, 0)
        if not (first and last):
            raise ValueError(f"{name}: div_factor and final_div_factor must be above 0")
        options = {"max_lr": self._numbers_per_group("max_lr", max_lr)}
        options["initial_lr"] = [rate / first for rate in options["max_lr"]]
        options["min_lr"] = [rate / last for rate in options["initial_lr"]]
        if cycle_momentum:
            self.use_beta1 = "betas" in optimizer.defaults
            if not self.use_beta1 and "momentum" not in optimizer.defaults:
                raise ValueError(
                    f"{name}: {type(optimizer).__name__} has no momentum or betas to cycle; pass "
                    "cycle_momentum=False"
                )
            options["max_momentum"] = self._numbers_per_group("max_momentum", max_momentum)
            options["base_momentum"] = self._numbers_per_group("base_momentum", base_momentum)
        for key, values in options.items():
            if integer(name, "last_epoch", last_epoch, -1) == -1:
                for group, value in zip(optimizer.param_groups, values, strict=True):
                    group[key] = value
            else:
                self._require_resumed(key)
        super().__init__(optimizer, last_epoch)

    def _value(self, group: Group, option: str) -> float:
        """The "lr" or the "momentum" of a group at this step."""
        start = 0.0
        for phase in self._schedule_phases:
            if self.last_epoch <= phase["end_step"] or phase is self._schedule_phases[-1]:
                break
            start = phase["end_step"]
        length = phase["end_step"] - start
        share = (self.last_epoch - start) / length if length else 1.0
        first, last = group[phase[f"start_{option}"]], group[phase[f"end_{option}"]]
        if self._anneal_func_type == "cos":
            return _cosine(first, last, share)
        return float(first + (last - first) * share)

    def get_lr(self) -> list[float]:
        """The rate of each group at `last_epoch`. It also sets their momenta."""
        if self.last_epoch > self.total_steps:
            raise ValueError(
                f"OneCycleLR: this is step {self.last_epoch}, but total_steps is {self.total_steps}"
            )
        groups = self.optimizer.param_groups[: len(self.base_lrs)]
        for group in groups if self.cycle_momentum else ():
            if self.use_beta1:
                group["betas"] = (self._value(group, "momentum"), *group["betas"][1:])
            else:
                group["momentum"] = self._value(group, "momentum")
        return [self._value(group, "lr") for group in groups]

    def _repeat_last_step(self) -> None:
        if self.last_epoch >= 0:  # else it has yet to have its turn in a sequence
            self.get_lr()
        super()._repeat_last_step()
