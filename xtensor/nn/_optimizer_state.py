"""What an optimiser remembers of each parameter, and how that is moved and loaded."""

import copy
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from typing import Any, TypeAlias

import numpy as np

import xtensor as xt
from xtensor._namespace.common.dtypes import widened
from xtensor._namespace.common.types import DType
from xtensor._native import Array
from xtensor.nn._checks import is_real_float

State: TypeAlias = dict[str, Any]

# The key of the float32 copy that a parameter of a half type has; see `_fused/steps.py`.
MASTER = "master_param"


class ParameterStates(MutableMapping[Any, Any]):
    """The type of `optimizer.state`: a dict for each parameter, which is empty at first.

    Parameters are told apart by identity. When one has moved to another dtype or device, the
    arrays in its dict follow, but stay in float32 or more. A string may be a key too, for what
    belongs to no parameter.
    """

    def __init__(self) -> None:
        # The key, its state, and the parameter's dtype and device when that was last asked for.
        # Holding an array keeps its id from being used again.
        self._entries: dict[object, tuple[Any, Any, DType | None, xt.Device | None]] = {}

    def __getitem__(self, key: Any) -> Any:
        entry = self._entries.get(id(key)) or self._entries.get(_slot(key))
        if entry is None:
            self[key] = {}
            return self[key]
        _, state, dtype, device = entry
        if dtype is not None and (key.dtype is not dtype or key.device is not device):
            self[key] = state = _moved(state, dtype, key)
        return state

    def __setitem__(self, key: Any, state: Any) -> None:
        dtype, device = (key.dtype, key.device) if isinstance(key, Array) else (None, None)
        self._entries[_slot(key)] = key, state, dtype, device

    def __delitem__(self, key: Any) -> None:
        if self._entries.pop(_slot(key), None) is None:
            raise KeyError(key)

    def __contains__(self, key: object) -> bool:
        return _slot(key) in self._entries

    def __iter__(self) -> Iterator[Any]:
        return (entry[0] for entry in self._entries.values())

    def __len__(self) -> int:
        return len(self._entries)

    # The inherited forms of these three wait for a KeyError, which never comes.
    def get(self, key: Any, default: Any = None) -> Any:
        """The state of a parameter, or `default` if it has none."""
        return self[key] if key in self else default  # noqa: SIM401

    def setdefault(self, key: Any, default: Any = None) -> Any:
        """The state of a parameter, which becomes `default` if it has none."""
        self[key] = state = self.get(key, default)
        return state

    def pop(self, key: Any, *default: Any) -> Any:
        """Take out the state of a parameter. If it has none: `default`, or else a KeyError."""
        if default and key not in self:
            return default[0]
        state = self.get(key)
        del self[key]
        return state

    def clear(self) -> None:
        """Forget all states, so that the optimiser starts afresh."""
        self._entries.clear()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (), None, None, iter(self.items())

    def __repr__(self) -> str:
        return "{" + ", ".join(f"{key!r}: {state!r}" for key, state in self.items()) + "}"


def _slot(key: object) -> object:
    return id(key) if isinstance(key, Array) else (key,)  # in a tuple, no number passes for an id


def _moved(state: Any, old: DType, x: Array) -> Any:
    """The state of a parameter that had the dtype `old`. A dict stays the same object."""

    def move(value: Any) -> Any:
        if not isinstance(value, Array):
            return value
        follows = old != x.dtype and value.dtype in (old, widened(old))
        return xt.asarray(value, dtype=widened(x.dtype) if follows else None, device=x.device)

    if not isinstance(state, dict):
        return map_leaves(move, state)
    state.update(map_leaves(move, state))
    return state


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    """A copy of nested containers, in which `function` has replaced whatever is no container."""
    if isinstance(value, tuple):
        rebuild = getattr(value, "_make", tuple)
        return rebuild([map_leaves(function, item) for item in value])
    if not isinstance(value, dict | list | deque):
        return function(value)
    twin = copy.copy(value)  # which keeps a deque's length, and a defaultdict's default
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        twin[key] = map_leaves(function, item)
    return twin


def restored(saved: Any, x: Array) -> Any:
    """A copy of a state of unknown form, with its arrays on the device of the parameter `x`.

    Floating arrays get at least its precision. None loses any, as that may have been chosen.
    """

    def load(value: Any) -> Any:
        if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
            return copy.deepcopy(value)
        array = xt.asarray(value, device=x.device).detach()
        widens = is_real_float(array.dtype) and (array.ndim or not x.ndim)
        return array.astype(xt.result_type(array.dtype, x.dtype) if widens else array.dtype)

    return map_leaves(load, saved)


def complete_state(state: State, keys: tuple[str, ...], x: Array, start: float = 0.0) -> None:
    """Make the arrays that are missing, and give the others the dtype and device that they need."""
    dtype, device = x.dtype, x.device
    if dtype.itemsize == 2:
        dtype = xt.float32
        if MASTER not in state:
            state[MASTER] = x.detach().astype(dtype)
        keys = (*keys, MASTER)
    elif MASTER in state:
        del state[MASTER]
    for key in keys:
        held = state.get(key)
        if held is None:
            state[key] = xt.full(x.shape, start, dtype=dtype, device=device)
        elif held.dtype is not dtype or held.device is not device:
            state[key] = xt.asarray(held, dtype=dtype, device=device)


def require_keys(name: str, what: str, value: Any, keys: Iterable[str]) -> None:
    if not isinstance(value, Mapping):
        raise TypeError(f"{name}: {what} must be a dict, not a {type(value).__name__}")
    if missing := [key for key in keys if key not in value]:
        raise ValueError(f"{name}: {what} lacks the keys {missing}")
