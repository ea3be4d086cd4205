"""Giving a module's parameters and buffers other memory, as `to` and `assign` do."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import xtensor as xt
from xtensor import _native
from xtensor._namespace.common.dtypes import REAL_FLOATING_KINDS, widened
from xtensor._namespace.common.types import DType
from xtensor._native import Array
from xtensor.autograd._leaves import replace_contents
from xtensor.nn._checks import is_real_float
from xtensor.nn._overlaps import overlapping
from xtensor.nn._parameter import is_unfilled

if TYPE_CHECKING:
    from xtensor.nn._module import Module


def move_members(module: Module, device: xt.Device | None, dtype: DType | None) -> None:
    def moved(x: Array) -> Array:
        if dtype is None or x.dtype.kind not in REAL_FLOATING_KINDS:
            return xt.asarray(x.detach(), device=device)
        wanted = widened(dtype) if id(x) in precise else dtype
        if wanted != x.dtype and is_unfilled(x.detach()):
            return xt.zeros(x.shape, dtype=wanted, device=device or x.device)
        return xt.asarray(x.detach(), dtype=wanted, device=device)

    precise = _precise_buffers(module)
    new = [(x, moved(x)) for x in (*module.parameters(), *module.buffers())]
    _replace(module, {id(x): y for x, y in new if (x.dtype, x.device) != (y.dtype, y.device)})


def assign_members(module: Module, values: Mapping[str, Array]) -> dict[str, Array]:
    """Let the members take over these arrays. The result has those that must be written instead.

    Members that are views of one another keep their memory, so that they stay tied. So does what
    only a subclass's `state_dict` lists.
    """
    members, precise = module._stored_members(), _precise_buffers(module)
    groups = [group for group in overlapping(members) if len({id(members[k]) for k in group}) > 1]
    free = members.keys() - {key for group in groups for key in group}
    keys = {id(members[key]): key for key in values if key in free}
    # What is tied only in the checkpoint must come apart, as it would in a copy.
    taken = {key: values[key] for key in keys.values()}
    repeated = {key for group in overlapping(taken) for key in group[1:]}
    new = {}
    for member, key in keys.items():
        x, dtype = values[key], members[key].dtype
        if is_real_float(dtype) and is_real_float(x.dtype):
            dtype = widened(x.dtype) if member in precise else x.dtype
        new[member] = x.astype(dtype, copy=key in repeated or not _can_be_kept(x))
    _replace(module, new)
    return {key: x for key, x in values.items() if key not in free}


def _can_be_kept(x: Array) -> bool:
    """Whether it is dense and writable, and no other library can write to it."""
    is_dense = (x.is_contiguous or x.T.is_contiguous) and x.flags.aligned
    return is_dense and not _native.is_readonly(x) and not _native.is_shared(x)


def _precise_buffers(module: Module) -> set[int]:
    """The ids of the buffers that stay in float32 or more."""
    return {id(x) for m in module.modules() for k, x in m._own_buffers() if k in m._float32_buffers}


def _replace(module: Module, new: Mapping[int, Array]) -> None:
    """Members are known by their ids. Gradients follow their parameters."""
    # Everything is converted before anything is changed, as memory may run out.
    parameters = [
        (x, y, None if x.grad is None else xt.asarray(x.grad, dtype=y.dtype, device=y.device))
        for x in module.parameters()
        if (y := new.get(id(x))) is not None
    ]
    buffers = [(m, k, x) for m in module.modules() for k, x in m._own_buffers() if id(x) in new]
    for x, values, grad in parameters:
        replace_contents(x, values)
        x.grad = grad
    for owner, name, buffer in buffers:
        vars(owner)[name] = new[id(buffer)]
