"""What all schedulers share. Their attributes are their state, so the names are PyTorch's."""

from collections.abc import Callable, Mapping, Sequence
from types import FunctionType, MethodType
from typing import Any

from xtensor.nn._checks import integer, number
from xtensor.nn._optimizer import Optimizer, one_number
from xtensor.nn._optimizer_state import map_leaves, require_keys


class LRScheduler:
    """The base class of schedulers. A subclass defines `get_lr`, and its attributes are its state.

    `last_epoch` counts the calls of `step`, and `base_lrs` has each group's first rate, which the
    group keeps under "initial_lr". Building a scheduler sets the rates for `last_epoch + 1`.
    """

    _get_lr_called_within_step = False
    _is_initial = False  # whether this is the step that building takes
    _step_count = 0  # with that one; many a subclass reads it in `get_lr`
    _last_lr: Sequence[float] = ()  # a subclass with a `step` of its own may never set it

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        self._attach(optimizer)
        self.last_epoch = integer(type(self).__name__, "last_epoch", last_epoch, -1)
        if last_epoch != -1:
            self._require_resumed("initial_lr")
        for group in optimizer.param_groups:
            group.setdefault("initial_lr", group["lr"])
        self.base_lrs: list[float] = [group["initial_lr"] for group in optimizer.param_groups]
        self._initial_step()

    def get_lr(self) -> list[float]:
        """The rate of each group at `last_epoch`. Only `step` should call it."""
        raise NotImplementedError(f"{type(self).__name__} defines no get_lr method")

    def get_last_lr(self) -> list[float]:
        """The rate that each group had after this scheduler's last step."""
        return list(self._last_lr)

    def step(self, epoch: float | None = None) -> None:
        """Set the rates for the next epoch, or for `epoch`. Call it after the optimiser's step."""
        self._update_lr(None if epoch is None else self._as_epoch(epoch), steps=1)

    def state_dict(self) -> dict[str, Any]:
        """A copy of all attributes but the optimiser."""
        return {key: _copied(value) for key, value in vars(self).items() if key != "optimizer"}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Go on from where a scheduler like this one was. If it does not fit, nothing changes.

        The optimiser's own state may be loaded at any time: before or after this, or before this
        scheduler is built. If it is not loaded, the optimiser gets the scheduler's last rates.
        """
        self._check_state(f"{type(self).__name__}.load_state_dict", state_dict)
        self._load(_copied(dict(state_dict)))
        if (options := self.optimizer._resumed_options) is None:
            self._repeat_last_step()
        else:
            for group, before in zip(self.optimizer.param_groups, options, strict=False):
                group.update(before)

    def _attach(self, optimizer: Optimizer) -> None:
        """Take the optimiser, before anything in it is changed."""
        if not isinstance(optimizer, Optimizer):
            raise TypeError(
                f"{type(self).__name__}: needs an Optimizer, not a {type(optimizer).__name__}"
            )
        self.optimizer = optimizer
        if optimizer._resumed_options == []:
            optimizer._resumed_options = [
                {key: value for key, value in group.items() if key != "params"}
                for group in optimizer.param_groups
            ]

    def _require_resumed(self, key: str) -> None:
        if not all(key in group for group in self.optimizer.param_groups):
            raise KeyError(
                f"{type(self).__name__}: to start at a last_epoch other than -1, each group needs "
                f"{key!r}; load the optimiser's state first"
            )

    def _as_epoch(self, epoch: float) -> Any:
        value = number(f"{type(self).__name__}.step", "epoch", epoch, 0, 2.0**63)
        return int(value) if value.is_integer() else value

    def _per_group(self, what: str, value: Any) -> list[Any]:
        """One value for all groups, or one for each."""
        count = len(self.optimizer.param_groups)
        if not isinstance(value, list | tuple):
            return [value] * count
        if len(value) != count:
            raise ValueError(
                f"{type(self).__name__}: {what} has {len(value)} values, but the optimiser has "
                f"{count} groups"
            )
        return list(value)

    def _numbers_per_group(self, what: str, value: Any) -> list[float]:
        return [number(type(self).__name__, what, x, 0) for x in self._per_group(what, value)]

    def _rates(self) -> list[float]:
        return [group["lr"] for group in self.optimizer.param_groups]

    def _set_rates(self, rates: Sequence[float]) -> None:
        name = type(self).__name__
        rates = [one_number(name, "a rate", rate) for rate in rates]
        if len(rates) != (count := len(self.optimizer.param_groups)):
            raise ValueError(
                f"{name}: there are {len(rates)} rates for {count} groups; get_lr must give one "
                "for each, and groups must be added before the scheduler is built"
            )
        for group, rate in zip(self.optimizer.param_groups, rates, strict=True):
            group["lr"] = rate
        self._last_lr = rates
        if not self._is_initial:
            self.optimizer._resumed_options = None

    def _update_lr(self, epoch: int | None, steps: int = 0) -> None:
        """Move on by one epoch, or jump to one, by the closed form of the rates if there is one."""
        before = self.last_epoch, self._step_count
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self._step_count += steps
        self._get_lr_called_within_step = True
        try:
            closed_form = None if epoch is None else getattr(self, "_get_closed_form_lr", None)
            self._set_rates((closed_form or self.get_lr)())
        except BaseException:
            self.last_epoch, self._step_count = before
            raise
        finally:
            self._get_lr_called_within_step = False

    def _initial_step(self) -> None:
        self._step_count, self._is_initial = 0, True
        try:
            self.step()
        finally:
            self._is_initial = False

    def _rewind(self) -> None:
        """Go back to before the initial step."""
        self.last_epoch = -1

    def _take_over(self) -> None:
        """Start at epoch 0 after another scheduler."""
        self._update_lr(0)

    def _check_state(self, name: str, state: Any) -> None:
        # Older versions of PyTorch lack "default_min_lr", and some of the private attributes.
        keys = [key for key in self.state_dict() if key[0] != "_" and key != "default_min_lr"]
        require_keys(name, "the state dict", state, keys)
        groups = len(self.optimizer.param_groups)
        count = len(state.get("_last_lr", self._rates()))
        if count not in (groups, len(self._last_lr)):  # a group may be newer than the last step
            raise ValueError(f"{name}: the state is for {count} groups, but there are {groups}")

    def _load(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def _repeat_last_step(self) -> None:
        """Give the optimiser the options that the last step gave."""
        for group, rate in zip(self.optimizer.param_groups, self._last_lr, strict=False):
            group["lr"] = rate


def require_choice(name: str, what: str, value: object, *choices: str) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name}: {what} must be {' or '.join(map(repr, choices))}, not {value!r}")


def _copied(value: Any) -> Any:
    """Of containers only: a subclass may hold objects that lead to the optimiser."""
    return map_leaves(lambda leaf: leaf, value)


class LambdaLR(LRScheduler):
    """Sets each rate to the first one times `lr_lambda(epoch)`, which may be a list, by groups.

    The state has the attributes of callable objects, but nothing of functions.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        lr_lambda: Callable[[int], float] | Sequence[Callable[[int], float]],
        last_epoch: int = -1,
    ) -> None:
        self._attach(optimizer)
        self.lr_lambdas = self._per_group("lr_lambda", lr_lambda)
        if not all(map(callable, self.lr_lambdas)):
            raise TypeError(f"LambdaLR: lr_lambda must be a function, not {lr_lambda!r}")
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        """The rate of each group at `last_epoch`."""
        pairs = zip(self.base_lrs, self.lr_lambdas, strict=False)
        return [base * factor(self.last_epoch) for base, factor in pairs]

    def state_dict(self) -> dict[str, Any]:
        """A copy of all attributes but the optimiser and the functions."""
        attributes = [
            None if isinstance(f, FunctionType | MethodType) else getattr(f, "__dict__", None)
            for f in self.lr_lambdas
        ]
        return super().state_dict() | {"lr_lambdas": _copied(attributes)}

    def _load(self, state: dict[str, Any]) -> None:
        for function, attributes in zip(self.lr_lambdas, state.pop("lr_lambdas"), strict=True):
            if attributes:
                vars(function).update(attributes)
        super()._load(state)
