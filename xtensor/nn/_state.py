"""Overwriting the arrays of a module or an optimiser: all of them, or after an error none."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import xtensor as xt
from xtensor import _native
from xtensor._native import Array
from xtensor.autograd._cuts import values_of


class IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]


def fitted(name: str, key: str, value: Any, like: Array) -> Array:
    """A copy of a stored value, ready to take the place of `like`."""
    try:
        x = values_of(key, xt.asarray(value, device=like.device))
        if x.dtype.kind in "fV" and like.dtype.kind in "iu" and not xt.all(x == xt.trunc(x)):
            raise TypeError(f"{like.dtype} holds no fractions")
        x = x.astype(like.dtype)
    except (TypeError, ValueError, RuntimeError, BufferError) as error:
        raise TypeError(f"{name}: cannot load {key!r}: {error}") from error
    if x.shape != like.shape:
        raise ValueError(f"{name}: {key!r} has shape {x.shape}, but must have shape {like.shape}")
    return x


def load_into(
    owner: str, targets: dict[str, Array], state: Mapping[str, Any], strict: bool
) -> IncompatibleKeys:
    name = f"{owner}.load_state_dict"
    if not isinstance(state, Mapping):
        raise TypeError(f"{name}: needs a dict, as nn.load gives, not a {type(state).__name__}")
    # Older checkpoints have no batch counters, and PyTorch does not miss them either.
    missing = [k for k in targets if k not in state and k.split(".")[-1] != "num_batches_tracked"]
    unexpected = [key for key in state if key not in targets]
    if strict and (missing or unexpected):
        faults = {"missing": missing, "unexpected": unexpected}
        listed = "; ".join(f"{kind} keys {keys}" for kind, keys in faults.items() if keys)
        raise ValueError(f"{name}: {listed}")
    values = {key: fitted(name, key, state[key], x) for key, x in targets.items() if key in state}
    for key in values:
        if _native.is_readonly(targets[key]):
            raise ValueError(f"{name}: {key!r} is read-only in the module")
    for key, value in values.items():
        targets[key][...] = value
    return IncompatibleKeys(missing, unexpected)


def clear_grads(parameters: Iterable[Array], set_to_none: bool) -> None:
    for x in parameters:
        leaf = _native.get_hook(x)
        if leaf is not None and leaf.grad is not None:
            leaf.grad = None if set_to_none else xt.zeros_like(x)
