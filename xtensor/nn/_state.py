"""Overwriting the arrays of a module or an optimiser: all of them, or after an error none."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import xtensor as xt
from xtensor import _native
from xtensor._namespace.common.defaults import in_double
from xtensor._namespace.common.dtypes import REAL_FLOATING_KINDS
from xtensor._native import Array
from xtensor.autograd._implicit_detach import detach_for_leaf
from xtensor.nn._overlaps import covers, find_conflict, lying_in, overlapping, same_elements


class IncompatibleKeys(NamedTuple):
    """What `load_state_dict` found no value for, and what it found no place for."""

    missing_keys: list[str]
    unexpected_keys: list[str]


def _checked(name: str, key: str, value: Any, like: Array) -> Array:
    """A stored value as an array that can be cast to take the place of `like`."""
    try:
        x = detach_for_leaf(key, value if isinstance(value, Array) else _as_array(value))
        truncates = x.dtype.kind in REAL_FLOATING_KINDS and like.dtype.kind in "iu"
        if truncates and not xt.all(x == xt.trunc(x)):
            raise TypeError(f"{like.dtype} holds no fractions")
        xt.empty(0, dtype=x.dtype, device="cpu").astype(like.dtype)
    except (TypeError, ValueError, RuntimeError, BufferError) as error:
        raise TypeError(f"{name}: cannot load {key!r}: {error}") from error
    if x.shape != like.shape:
        raise ValueError(f"{name}: {key!r} has shape {x.shape}, but must have shape {like.shape}")
    return x if hasattr(value, "dtype") else _converted(x, like)


@in_double
def _as_array(value: Any) -> Array:
    """Another library's array where it lies, or Python's numbers in their full precision."""
    return xt.asarray(value, device=None if hasattr(value, "__dlpack__") else "cpu")


def _converted(x: Array, like: Array) -> Array:
    return x.to_device(like.device).astype(like.dtype, copy=False)


def checked_copy(name: str, key: str, value: Any, like: Array) -> Array:
    """A copy of a stored value, ready to take the place of `like`."""
    return _checked(name, key, value, like).to_device(like.device).astype(like.dtype)


def checked_state(
    name: str, targets: dict[str, Array], state: Mapping[str, Any], strict: bool
) -> tuple[dict[str, Array], IncompatibleKeys]:
    """The value for each target that gets one, which is a copy only if it lies in a target."""
    if not isinstance(state, Mapping):
        raise TypeError(f"{name}: needs a dict, as nn.load gives, not a {type(state).__name__}")
    tied = overlapping(targets)
    missing = _missing(targets, state, tied)
    unexpected = [key for key in state if key not in targets]
    if strict and (missing or unexpected):
        faults = {"missing": missing, "unexpected": unexpected}
        listed = "; ".join(f"{kind} keys {keys}" for kind, keys in faults.items() if keys)
        raise ValueError(f"{name}: {listed}")
    values = {key: _checked(name, key, state[key], x) for key, x in targets.items() if key in state}
    for key in values:
        if _native.is_readonly(targets[key]):
            raise ValueError(f"{name}: {key!r} is read-only in the module")
    for group in tied:
        given = _without_repeats([key for key in group if key in state], targets, state)
        if len(given) < 2:
            continue
        cast = {key: _converted(values[key], targets[key]) for key in given}
        if conflict := find_conflict(given, targets, cast):
            raise ValueError(
                "{}: {!r} and {!r} are tied in the module, but differ in the state dict; "
                "untie them, or leave one out".format(name, *conflict)
            )
    for key in lying_in(values, targets):
        values[key] = values[key].copy()
    return values, IncompatibleKeys(missing, unexpected)


def write_all(targets: Mapping[str, Array], values: Mapping[str, Array]) -> None:
    # The largest comes first: if there is no memory to move it, nothing has been written.
    for key in sorted(values, key=lambda key: -values[key].nbytes):
        targets[key][...] = _converted(values[key], targets[key])


def _missing(
    targets: dict[str, Array], state: Mapping[str, Any], tied: list[list[str]]
) -> list[str]:
    """The keys that get no value. Files often store tied weights under only one of their names."""
    filled = set(state)
    for group in tied:
        given = [targets[key] for key in group if key in state]
        absent = [key for key in group if key not in state]
        filled.update(key for key in absent if any(covers(x, targets[key]) for x in given))
    # Older checkpoints have no batch counters, and PyTorch does not miss them either.
    return [k for k in targets if k not in filled and k.split(".")[-1] != "num_batches_tracked"]


def _without_repeats(
    keys: list[str], targets: dict[str, Array], state: Mapping[str, Any]
) -> list[str]:
    """Leave out what is tied in the state too: it cannot differ, and a GPU would be waited for."""
    kept: list[str] = []
    for key in keys:
        if not any(all(same_elements(d[key], d[k]) for d in (targets, state)) for k in kept):
            kept.append(key)
    return kept
