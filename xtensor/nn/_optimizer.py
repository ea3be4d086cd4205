"""What all optimisers share: groups of parameters, and the state that each parameter has."""

import copy
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, TypeAlias

import xtensor as xt
from xtensor import _native
from xtensor._namespace.common.dtypes import widened
from xtensor._namespace.standard.creation_functions import broadcast_scalar
from xtensor._native import Array
from xtensor.autograd._leaves import clear_grads
from xtensor.autograd._mode import RECORDING
from xtensor.nn._checks import as_floating, integer
from xtensor.nn._state import checked_copy

Group: TypeAlias = dict[str, Any]
State: TypeAlias = dict[str, Any]
Update: TypeAlias = tuple[Array, Array, State]  # a parameter, its gradient and its state
Params: TypeAlias = Iterable[Array] | Iterable[Group]

# The key of the float32 copy that a parameter of a half type has; see `_fused/steps.py`.
MASTER = "master_param"


class Optimizer:
    """The base class of optimisers.

    `params` is parameters, or dicts with some under "params" and options of their own. These groups
    are in `param_groups`, where options such as "lr" can be changed between steps.

    A parameter of a half type has its state in float32, with a copy of itself in which small
    updates add up.
    """

    _counts_steps: ClassVar[bool] = True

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
        # Arrays have no hash. Holding each one keeps its id from being used again.
        self._states: dict[int, tuple[Array, State]] = {}
        for group in given if isinstance(given[0], Mapping) else [{"params": given}]:
            self.add_param_group(group)

    def _check(self, group: Group) -> None:
        """Raise unless the options are sound, and turn those that are numbers into floats."""

    def _state_keys(self, group: Group) -> tuple[str, ...]:
        """The names of the arrays in the state of each parameter of a group."""
        return ()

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
        detached = _native.as_constant
        for group in self.param_groups:
            keys = self._state_keys(group)
            alike: dict[tuple[int, bool], list[Update]] = {}
            for x in group["params"]:
                if (g := x.grad) is None:
                    continue
                state = (self._states.get(id(x)) or self._states.setdefault(id(x), (x, {})))[1]
                first = not state or (len(state) == 1 and MASTER in state)
                _init_state(state, keys, x)
                if self._counts_steps:
                    state["step"] = state.get("step", 0) + 1
                g = -detached(g) if group.get("maximize") else detached(g)
                alike.setdefault((state.get("step", 0), first), []).append((detached(x), g, state))
            for (step, first), updates in alike.items():
                self._update(group, updates, step, first)
        return loss

    def state_dict(self) -> dict[str, Any]:
        """A copy of the "state" and "param_groups", in which parameters are numbered from 0."""
        states, groups, count = {}, [], 0
        for group in self.param_groups:
            numbers = list(range(count, count := count + len(group["params"])))
            groups.append(copy.deepcopy({**group, "params": numbers}))
            for number, x in zip(numbers, group["params"], strict=True):
                if state := self._states.get(id(x), (x, {}))[1]:
                    states[number] = copy.deepcopy(state)
                    _init_state(states[number], self._state_keys(group), x)
        return {"state": states, "param_groups": groups}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take over the options and state of an optimiser with groups like this one's.

        If they do not fit, nothing changes.
        """
        name = f"{type(self).__name__}.load_state_dict"
        _require_keys(name, "the state dict", state_dict, ["state", "param_groups"])
        stored, unused = state_dict["param_groups"], dict(state_dict["state"])
        for saved in stored:
            _require_keys(name, "a group", saved, ["params", *self.defaults])
        own, given = ([len(g["params"]) for g in groups] for groups in (self.param_groups, stored))
        if own != given:
            raise ValueError(f"{name}: the groups have {given} parameters, but must have {own}")
        groups, states = [], {}
        for group, saved in zip(self.param_groups, stored, strict=True):
            groups.append({**copy.deepcopy(dict(saved)), "params": group["params"]})
            self._check(groups[-1])
            for number, x in zip(saved["params"], group["params"], strict=True):
                if state := unused.pop(number, None):
                    states[id(x)] = x, self._restored(name, f"state.{number}", state, groups[-1], x)
        if unused:
            raise ValueError(f"{name}: no parameter has the state with keys {list(unused)}")
        for group, new in zip(self.param_groups, groups, strict=True):
            group.update(new)
        self._states = states

    def _restored(self, name: str, path: str, saved: Any, group: Group, x: Array) -> State:
        _require_keys(name, path, saved, [*self._state_keys(group), *["step"] * self._counts_steps])
        # An array that an option added stays after it is turned off, so allow those of all options.
        known = self._state_keys(dict.fromkeys(group, True))
        state: State = {}
        for key, value in saved.items():
            if key == "step":
                state[key] = integer(name, f"{path}.step", int(value))
            elif key in known or key == MASTER:
                like = broadcast_scalar(0, x.shape, widened(x.dtype), x.device)
                state[key] = checked_copy(name, f"{path}.{key}", value, like)
            else:
                raise ValueError(f"{name}: unexpected key {key!r} in {path}")
        return state

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self._states = {id(x): (x, state) for x, state in self._states.values()}

    def __repr__(self) -> str:
        groups = [{**group, "params": len(group["params"])} for group in self.param_groups]
        return f"{type(self).__name__}({', '.join(map(str, groups))})"


def _init_state(state: State, keys: tuple[str, ...], x: Array) -> None:
    """Make the arrays that are missing, and have the others follow a parameter that has moved."""
    dtype = x.dtype
    if dtype.itemsize == 2:
        dtype, keys = xt.float32, (*keys, MASTER)
    elif MASTER in state:
        del state[MASTER]
    for key in keys:
        held = state.get(key)
        if held is None:
            state[key] = xt.zeros(x.shape, dtype=dtype, device=x.device)
        elif held.dtype is not dtype or held.device is not x.device:
            state[key] = xt.asarray(held, dtype=dtype, device=x.device)


def _require_keys(name: str, what: str, value: Any, keys: list[str]) -> None:
    if not isinstance(value, Mapping):
        raise TypeError(f"{name}: {what} must be a dict, not a {type(value).__name__}")
    if missing := [key for key in keys if key not in value]:
        raise ValueError(f"{name}: {what} lacks the keys {missing}")
