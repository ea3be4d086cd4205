"""The schedule that watches a metric."""

import math
from collections.abc import Sequence
from typing import Literal, SupportsFloat

from xtensor.nn._checks import number
from xtensor.nn._optimizer import Optimizer, one_number
from xtensor.nn._schedulers.base import LRScheduler, require_choice
from xtensor.nn._schedulers.factors import epoch_count


class ReduceLROnPlateau(LRScheduler):
    """Multiplies the rates by `factor` when a metric has not improved for over `patience` epochs.

    To improve is to pass the best value by `threshold`, as a share of it or with
    `threshold_mode="abs"` as an amount. After a cut, `cooldown` epochs do not count. No rate goes
    below `min_lr`, and none is cut by `eps` or less.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        mode: Literal["min", "max"] = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: Literal["rel", "abs"] = "rel",
        cooldown: int = 0,
        min_lr: float | Sequence[float] = 0,
        eps: float = 1e-8,
    ) -> None:
        name = "ReduceLROnPlateau"
        self._attach(optimizer)
        require_choice(name, "mode", mode, "min", "max")
        require_choice(name, "threshold_mode", threshold_mode, "rel", "abs")
        self.mode, self.threshold_mode = mode, threshold_mode
        self.factor = number(name, "factor", factor, 0)
        if self.factor >= 1:
            raise ValueError(f"{name}: factor must be below 1, not {self.factor}")
        self.patience = epoch_count(name, "patience", patience)
        self.cooldown = epoch_count(name, "cooldown", cooldown)
        self.threshold, self.eps = number(name, "threshold", threshold), number(name, "eps", eps, 0)
        self.min_lrs = self._numbers_per_group("min_lr", min_lr)
        # For groups that are added later.
        self.default_min_lr = None if isinstance(min_lr, list | tuple) else self.min_lrs[0]
        self.best = self.mode_worse = math.inf if mode == "min" else -math.inf
        self.last_epoch = self.num_bad_epochs = 0
        self.cooldown_counter: float = 0
        self._last_lr = self._rates()

    @property
    def in_cooldown(self) -> bool:
        """Whether the last cut was too recent for an epoch to count."""
        return self.cooldown_counter > 0

    def step(self, metrics: SupportsFloat, epoch: int | None = None) -> None:  # type: ignore[override]
        """Take this epoch's metric, a number or an array of one element, which may be tracked."""
        value, rates = one_number("ReduceLROnPlateau.step", "metrics", metrics), self._rates()
        if len(self.min_lrs) != len(rates):
            floor = self.min_lrs if self.default_min_lr is None else self.default_min_lr
            self.min_lrs = self._per_group("min_lrs", floor)
        self.last_epoch = self.last_epoch + 1 if epoch is None else self._as_epoch(epoch)
        if self._is_better(value):
            self.best, self.num_bad_epochs = value, 0
        else:
            self.num_bad_epochs += 1
        if self.in_cooldown:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown_counter - 1, 0
        if self.num_bad_epochs > self.patience:
            rates = list(map(self._reduced, rates, self.min_lrs))
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
        self._set_rates(rates)

    def _is_better(self, value: float) -> bool:
        margin = -self.threshold if self.mode == "min" else self.threshold
        bar = self.best * (1 + margin) if self.threshold_mode == "rel" else self.best + margin
        return value < bar if self.mode == "min" else value > bar

    def _reduced(self, rate: float, floor: float) -> float:
        lower = max(rate * self.factor, floor)
        return lower if rate - lower > self.eps else rate
