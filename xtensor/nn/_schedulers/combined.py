"""Schedulers that are made of others."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import Any

from xtensor.nn._checks import integer, number
from xtensor.nn._optimizer import Optimizer
from xtensor.nn._optimizer_state import require_keys
from xtensor.nn._schedulers.base import LRScheduler
from xtensor.nn._schedulers.plateau import ReduceLROnPlateau


class _Combination(LRScheduler):
    def _adopt(self, schedulers: Iterable[LRScheduler], optimizer: Optimizer | None) -> None:
        name = type(self).__name__
        parts = list(schedulers) if isinstance(schedulers, Iterable) else None
        if parts is None or not all(isinstance(part, LRScheduler) for part in parts):
            raise TypeError(f"{name}: schedulers must be a list of schedulers, not {schedulers!r}")
        if not parts:
            raise ValueError(f"{name}: needs at least one scheduler")
        self._attach(parts[0].optimizer if optimizer is None else optimizer)
        for index, part in enumerate(parts):
            if isinstance(part, ReduceLROnPlateau):
                raise ValueError(f"{name}: ReduceLROnPlateau needs a metric; step it by itself")
            if part.optimizer is not self.optimizer:
                raise ValueError(f"{name}: scheduler {index} belongs to another optimiser")
        self._schedulers = parts

    def state_dict(self) -> dict[str, Any]:
        """A copy of all attributes but the optimiser, with the state of each scheduler."""
        return super().state_dict() | {"_schedulers": [s.state_dict() for s in self._schedulers]}

    def _check_state(self, name: str, state: Any) -> None:
        require_keys(name, "the state dict", state, self.state_dict().keys() - {"_last_lr"})
        if (given := len(state["_schedulers"])) != (own := len(self._schedulers)):
            raise ValueError(f"{name}: the state is for {given} schedulers, but there are {own}")
        for part, saved in zip(self._schedulers, state["_schedulers"], strict=True):
            part._check_state(name, saved)

    def _load(self, state: dict[str, Any]) -> None:
        for part, saved in zip(self._schedulers, state.pop("_schedulers"), strict=True):
            part.load_state_dict(saved)
        super()._load(state)

    def _rewind(self) -> None:
        for part in self._schedulers:
            part._rewind()

    def _take_over(self) -> None:
        for group in self.optimizer.param_groups:
            group["lr"] = group.get("initial_lr", group["lr"])
        self._rewind()
        self._initial_step()


class SequentialLR(_Combination):
    """Runs one scheduler after another, and changes over at the epochs in `milestones`.

    Each starts at its own epoch 0, from the groups' first rates.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        name = "SequentialLR"
        self._adopt(schedulers, optimizer)
        self._milestones = [
            math.ceil(number(name, "a milestone", x, 0, 2.0**63)) for x in milestones
        ]
        if len(self._milestones) != len(self._schedulers) - 1:
            raise ValueError(
                f"{name}: {len(self._schedulers)} schedulers need {len(self._schedulers) - 1} "
                f"milestones, not {len(self._milestones)}"
            )
        if self._milestones != sorted(self._milestones):
            raise ValueError(f"{name}: milestones must be in order, not {self._milestones}")
        steps = integer(name, "last_epoch", last_epoch, -1) + 1
        self._take_over()
        for _ in range(steps):  # a rate may depend on all those before it
            self.step()

    def step(self) -> None:  # type: ignore[override]
        """Step the scheduler whose turn it is."""
        epoch = self.last_epoch + 1
        part = self._scheduler_at(epoch)
        if epoch in self._milestones:
            part._take_over()
        else:
            part.step()
        self.last_epoch, self._last_lr = epoch, self._rates()

    def _scheduler_at(self, epoch: int) -> LRScheduler:
        return self._schedulers[bisect_right(self._milestones, epoch)]

    def _initial_step(self) -> None:
        self._scheduler_at(0)._initial_step()
        self.last_epoch, self._last_lr = 0, self._rates()

    def _load(self, state: dict[str, Any]) -> None:
        # PyTorch keeps milestones with a fraction as they were given.
        super()._load(state | {"_milestones": [math.ceil(x) for x in state["_milestones"]]})


class ChainedScheduler(_Combination):
    """Steps several schedulers of one optimiser at each step, in order."""

    def __init__(
        self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None = None
    ) -> None:
        self._adopt(schedulers, optimizer)
        self._last_lr = self._rates()

    @property
    def last_epoch(self) -> int:  # type: ignore[override]
        """That of the first scheduler."""
        return self._schedulers[0].last_epoch

    def step(self) -> None:  # type: ignore[override]
        """Step each scheduler."""
        for part in self._schedulers:
            part.step()
        self._last_lr = self._rates()

    def _initial_step(self) -> None:
        for part in self._schedulers:
            part._initial_step()
        self._last_lr = self._rates()
