"""What all optimisers share: groups of parameters, and the state that each parameter has."""

import copy
import math
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, TypeAlias

from xtensor import _native
from xtensor._namespace.common.dtypes import widened
from xtensor._namespace.standard.creation_functions import broadcast_scalar
from xtensor._native import Array
from xtensor.autograd._leaves import clear_grads
from xtensor.autograd._mode import RECORDING
from xtensor.nn._checks import as_floating, integer, number
from xtensor.nn._optimizer_state import (
    MASTER,
    ParameterStates,
    State,
    complete_state,
    require_keys,
    restored,
)
from xtensor.nn._state import checked_copy

Group: TypeAlias = dict[str, Any]
Update: TypeAlias = tuple[Array, Array, State]  # a parameter, its gradient and its state
Params: TypeAlias = Iterable[Array] | Iterable[Group]


class Optimizer:
    """The base class of optimisers.

    `params` is parameters, or dicts with some under "params" and options of their own. These groups
    are in `param_groups`, where options such as "lr" can be changed between steps.

    `state[p]` is the dict of what the optimiser remembers of the parameter `p`. A subclass defines
    `step`, and whatever that keeps there is saved, loaded and moved with the parameter.

    The optimisers of `nn.optim` keep the state of a parameter of a half type in float32, with a
    copy of the parameter in which small updates add up.
    """

    _counts_steps: ClassVar[bool] = True
    # A scheduler that is built after `load_state_dict` overwrites the rates that were loaded. From
    # the load until a scheduler steps this is a list, to which that one first copies the options.
    _resumed_options: list[Group] | None = None

    def __init__(self, params: Params, defaults: dict[str, Any]) -> None:
        name = type(self).__name__
        if isinstance(params, Array | Mapping | set) or not isinstance(params, Iterable):
            raise TypeError(
                f"{name}: params must be a sequence of arrays or of dicts, such as "
                f"model.parameters(), not a {type(params).__name__}"
            )
        given: list[Any] = list(params)
        if not given:
            raise ValueError(f"{name}: there are no parameters to optimise")
        self.defaults = defaults
        self.param_groups: list[Group] = []
        self.state = ParameterStates()
        for group in given if isinstance(given[0], Mapping) else [{"params": given}]:
            self.add_param_group(group)

    def _check(self, group: Group) -> None:
        """Raise unless the options are sound, and turn those that are numbers into floats."""

    def _state_keys(self, group: Group) -> tuple[str, ...]:
        """The names of the arrays in the state of each parameter of a group."""
        return ()

    def _start_value(self, group: Group) -> float:
        """What those arrays hold before the first step."""
        return 0.0

    def _update(self, group: Group, updates: list[Update], step: int, first: bool) -> None:
        """Update parameters that are all at the same step, or all at their first."""
        raise NotImplementedError(f"{type(self).__name__} defines no step method")

    def add_param_group(self, param_group: Group) -> None:
        """Optimise more parameters: those under "params". The other items are their options."""
        name = type(self).__name__
        if not isinstance(param_group, Mapping) or "params" not in param_group:
            raise TypeError(f"{name}: a group must be a dict with the key 'params'")
        given = param_group["params"]
        params = [given] if isinstance(given, Array) else list(given)
        seen = {id(x) for group in self.param_groups for x in group["params"]}
        for x in params:
            if not isinstance(x, Array):
                raise TypeError(f"{name}: can only optimise Arrays, not a {type(x).__name__}")
            if not as_floating(name, x, "parameter").is_leaf or _native.is_readonly(x):
                raise ValueError(
                    f"{name}: can only optimise writable leaves; wrap it in a Parameter"
                )
            if id(x) in seen:
                raise ValueError(f"{name}: a parameter of shape {x.shape} is given twice")
            seen.add(id(x))
        group = {**self.defaults, **param_group, "params": params}
        self._check(group)
        self.param_groups.append(group)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop the parameters' gradients, or if not `set_to_none` replace them with zeros."""
        for group in self.param_groups:
            clear_grads(group["params"], set_to_none)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update each parameter that has a gradient. `closure` runs first, and gives the result."""
        loss = None
        if closure is not None:
            with RECORDING:
                loss = closure()
        for group in self.param_groups:
            self._check(group)
        detached, states, counts_steps = _native.as_constant, self.state, self._counts_steps
        for group in self.param_groups:
            keys, maximize = self._state_keys(group), group.get("maximize")
            start = self._start_value(group)
            alike: dict[tuple[int, bool], list[Update]] = {}
            for x in group["params"]:
                if (g := x.grad) is None:
                    continue
                state, step = states[x] if keys or x.itemsize == 2 else {}, 0
                first = not keys or keys[0] not in state
                complete_state(state, keys, x, start)
                if counts_steps:
                    state["step"] = step = state.get("step", 0) + 1
                g = -detached(g) if maximize else detached(g)
                alike.setdefault((step, first), []).append((detached(x), g, state))
            for (step, first), updates in alike.items():
                self._update(group, updates, step, first)
        return loss

    def state_dict(self) -> dict[str, Any]:
        """A copy of the "state" and "param_groups", in which parameters are numbered from 0."""
        states: dict[int | str, Any] = {}
        groups, count = [], 0
        for group in self.param_groups:
            numbers = list(range(count, count := count + len(group["params"])))
            groups.append(copy.deepcopy({**group, "params": numbers}))
            for index, x in zip(numbers, group["params"], strict=True):
                state = self.state.get(x, {})
                if isinstance(state, dict) and not state:
                    continue
                states[index] = copy.deepcopy(state)
                if self._knows_its_state():
                    keys, start = self._state_keys(group), self._start_value(group)
                    complete_state(states[index], keys, x, start)
        for key in self.state:
            if isinstance(key, str):
                states[key] = copy.deepcopy(self.state[key])
            elif not isinstance(key, Array):
                raise TypeError(
                    f"{type(self).__name__}.state_dict: the keys of the state must be parameters "
                    f"or strings, not {key!r}"
                )
        return {"state": states, "param_groups": groups}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take over the options and state of an optimiser with groups like this one's.

        If they do not fit, nothing changes.
        """
        name = f"{type(self).__name__}.load_state_dict"
        require_keys(name, "the state dict", state_dict, ["state", "param_groups"])
        stored, unused = state_dict["param_groups"], dict(state_dict["state"])
        for saved in stored:
            require_keys(name, "a group", saved, ["params", *self.defaults])
        own, given = ([len(g["params"]) for g in groups] for groups in (self.param_groups, stored))
        if own != given:
            raise ValueError(f"{name}: the groups have {given} parameters, but must have {own}")
        groups, states = [], ParameterStates()
        for group, saved in zip(self.param_groups, stored, strict=True):
            groups.append(self._restored_group(saved, group["params"]))
            for index, x in zip(saved["params"], group["params"], strict=True):
                state = unused.pop(index, {})
                if not isinstance(state, Mapping) or state:
                    states[x] = self._restored(name, f"state.{index}", state, groups[-1], x)
        if not self._knows_its_state():
            for key in [key for key in unused if isinstance(key, str)]:
                first = next(x for group in groups for x in group["params"])
                states[key] = restored(unused.pop(key), first)
        if unused:
            raise ValueError(f"{name}: no parameter has the state with keys {list(unused)}")
        for group, new in zip(self.param_groups, groups, strict=True):
            group.update(new)
        self.state.clear()  # in place, as an optimiser that wraps this one may share it
        self.state.update(states)
        self._resumed_options = []

    def _knows_its_state(self) -> bool:
        """A subclass with a `step` of its own may keep anything."""
        return type(self).step is Optimizer.step

    def _restored_group(self, saved: Group, params: list[Array]) -> Group:
        group = {**copy.deepcopy(dict(saved)), "params": params}
        # A schedule that has run out may leave a rate below zero, which only a step must refuse.
        if "initial_lr" in group and isinstance(rate := group["lr"], float) and rate < 0:
            self._check(group := group | {"lr": 0.0})
            return group | {"lr": rate}
        self._check(group)
        return group

    def _restored(self, name: str, path: str, saved: Any, group: Group, x: Array) -> Any:
        # An array that an option added stays after it is turned off, so allow those of all options.
        known, strict = self._state_keys(dict.fromkeys(group, True)), self._knows_its_state()
        if not known:
            return restored(saved, x)
        needed = [*self._state_keys(group), *["step"] * self._counts_steps]
        require_keys(name, path, saved, needed if strict else [])
        state: State = {}
        for key, value in saved.items():
            if key == "step":
                state[key] = integer(name, f"{path}.step", int(value))
            elif key in known or key == MASTER:
                like = broadcast_scalar(0, x.shape, widened(x.dtype), x.device)
                state[key] = checked_copy(name, f"{path}.{key}", value, like)
            elif strict:
                raise ValueError(f"{name}: unexpected key {key!r} in {path}")
            else:
                state[key] = restored(value, x)
        return state

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        if "state" not in vars(self):  # older pickles have pairs of a parameter and its state
            self.state = ParameterStates()
            self.state.update(vars(self).pop("_states", {}).values())

    def __repr__(self) -> str:
        groups = [{**group, "params": len(group["params"])} for group in self.param_groups]
        return f"{type(self).__name__}({', '.join(map(str, groups))})"


def require_non_negative(name: str, group: Group, *keys: str) -> None:
    """Check options of a group, and turn them into floats."""
    for key in keys:
        value = group[key]
        if type(value) is not float or not 0 <= value <= sys.float_info.max:
            group[key] = number(name, key, value, low=0)
            number(name, key, value, low=0, high=sys.float_info.max)  # refuses infinity


def one_number(name: str, what: str, x: Any) -> float:
    """The value of a number, or of an array of one element, which may be tracked. NaN is one."""
    if math.prod(shape := getattr(x, "shape", ())) != 1:
        raise ValueError(f"{name}: {what} must be one number, not an array of shape {tuple(shape)}")
    if not hasattr(x, "__float__"):
        raise TypeError(f"{name}: {what} must be a number, not {x!r}")
    return float(x.item() if hasattr(x, "item") else x)
