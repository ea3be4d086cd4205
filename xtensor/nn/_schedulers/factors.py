"""Schedules that multiply whatever rate they find, so that several can act on one optimiser."""

import math
import sys
from collections import Counter
from collections.abc import Iterable
from typing import Any, ClassVar

from xtensor.nn._checks import number
from xtensor.nn._optimizer import Optimizer
from xtensor.nn._schedulers.base import LRScheduler


def epoch_count(name: str, what: str, x: Any, low: int = 0) -> float:
    """A number of epochs. It need not be whole, since it is often a share of the total."""
    value = number(name, what, x, low)
    return int(value) if value.is_integer() else value


def _gamma(name: str, gamma: float) -> float:
    number(name, "gamma", gamma, 0)
    return number(name, "gamma", gamma, 0, sys.float_info.max)


class _FactorSchedule(LRScheduler):
    # Whether building one at a later `last_epoch` makes that epoch's change, as PyTorch's does.
    _changes_when_resumed: ClassVar[bool] = True

    def _factor(self, epoch: int) -> float:
        """The rate at an epoch over the base rate."""
        raise NotImplementedError

    def _change(self, epoch: int) -> float | None:
        """The factor over that of the epoch before, or None if that was 0."""
        before = self._factor(epoch - 1)
        return self._factor(epoch) / before if before else None

    def get_lr(self) -> list[float]:
        """The rate of each group at `last_epoch`, from its present one."""
        epoch, rates = self.last_epoch, self._rates()
        if epoch and self._is_initial:
            # A checkpoint from after the scheduler's step has this epoch's rates already.
            is_current = all(map(math.isclose, rates, self._get_closed_form_lr()))
            if is_current or not self._changes_when_resumed:
                return rates
        change = self._change(epoch) if epoch else self._factor(0)
        return self._get_closed_form_lr() if change is None else [rate * change for rate in rates]

    def _get_closed_form_lr(self) -> list[float]:
        return [base * self._factor(self.last_epoch) for base in self.base_lrs]


class StepLR(_FactorSchedule):
    """Multiplies the rates by `gamma` every `step_size` epochs."""

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.step_size = epoch_count("StepLR", "step_size", step_size, 1)
        self.gamma = _gamma("StepLR", gamma)
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return math.pow(self.gamma, epoch // self.step_size)

    def _change(self, epoch: int) -> float:
        return self.gamma if epoch % self.step_size < 1 else 1.0


class MultiStepLR(_FactorSchedule):
    """Multiplies the rates by `gamma` at each of the epochs in `milestones`."""

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        self.milestones = _counted(milestones)
        self.gamma = _gamma("MultiStepLR", gamma)
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return math.pow(self.gamma, sum(n for at, n in self.milestones.items() if at <= epoch))

    def _change(self, epoch: int) -> float:
        return math.pow(self.gamma, self.milestones[epoch])

    def _load(self, state: dict[str, Any]) -> None:
        super()._load(state | {"milestones": _counted(state["milestones"])})


def _counted(milestones: Iterable[int]) -> Counter[int]:
    """How often each epoch is a milestone. From a file, a Counter comes as a plain dict."""
    if not isinstance(milestones, Iterable):
        raise TypeError(f"MultiStepLR: milestones must be a list of epochs, not {milestones!r}")
    given = Counter(milestones).elements() if isinstance(milestones, dict) else milestones
    return Counter(math.ceil(number("MultiStepLR", "a milestone", x, 0, 2.0**63)) for x in given)


class ExponentialLR(_FactorSchedule):
    """Multiplies the rates by `gamma` at every epoch."""

    _changes_when_resumed = False

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = _gamma("ExponentialLR", gamma)
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return math.pow(self.gamma, epoch)

    def _change(self, epoch: int) -> float:
        return self.gamma


class ConstantLR(_FactorSchedule):
    """Scales the rates by `factor` for the first `total_iters` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        factor: float = 1.0 / 3,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        self.factor = number("ConstantLR", "factor", factor, 0, 1)
        self.total_iters = epoch_count("ConstantLR", "total_iters", total_iters)
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.factor if epoch < self.total_iters else 1.0


class LinearLR(_FactorSchedule):
    """Scales the rates by a factor that goes from `start_factor` to `end_factor` in a line.

    It gets there after `total_iters` epochs, and stays.
    """

    _changes_when_resumed = False

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1.0 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        self.start_factor = number("LinearLR", "start_factor", start_factor, 0, 1)
        if not self.start_factor:
            raise ValueError("LinearLR: start_factor must be above 0, as each step multiplies")
        self.end_factor = number("LinearLR", "end_factor", end_factor, 0, 1)
        self.total_iters = epoch_count("LinearLR", "total_iters", total_iters)
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        if epoch >= self.total_iters:
            return self.end_factor
        return self.start_factor + (self.end_factor - self.start_factor) * epoch / self.total_iters

    def _change(self, epoch: int) -> float | None:
        return 1.0 if epoch - 1 >= self.total_iters else super()._change(epoch)
