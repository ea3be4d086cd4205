"""Which native functions have a shorter way for their usual or small calls than their Python."""

from collections.abc import Callable
from enum import IntFlag
from operator import attrgetter
from typing import Any

import numpy as np
from numpy._core import _multiarray_umath  # type: ignore[attr-defined]

from xtensor import _native
from xtensor._namespace.common.shortcuts import Shortcut
from xtensor._namespace.standard.data_types import float64
from xtensor._native import ops, reductions

_AXIS: dict[str, Any] = {"a": ..., "axis": None, "keepdims": False}
# Their result may be a scalar, which the runner has computed at once.
REDUCING = {
    "all": Shortcut(reductions.all, **_AXIS),
    "any": Shortcut(reductions.any, **_AXIS),
    "argmax": Shortcut(reductions.argmax, **_AXIS),
    "argmin": Shortcut(reductions.argmin, **_AXIS),
    "count_nonzero": Shortcut("count_nonzero", a=...),
    "mean": Shortcut(reductions.mean, **_AXIS),
    "prod": Shortcut(reductions.prod, **_AXIS),
    "std": Shortcut(reductions.std, **_AXIS),
    "sum": Shortcut(reductions.sum, **_AXIS),
    "var": Shortcut(reductions.var, **_AXIS),
    "ufunc.reduce": Shortcut("reduce", self=..., array=..., axis=0, keepdims=False),
    **dict.fromkeys(("max", "amax"), Shortcut(reductions.max, **_AXIS)),
    **dict.fromkeys(("min", "amin"), Shortcut(reductions.min, **_AXIS)),
}
_SHORTCUTS = REDUCING | {
    "append": Shortcut("append", arr=..., values=...),
    "arange": Shortcut("arange", start_or_stop=..., stop=None, step=1),
    "array": Shortcut("new_from", object=..., dtype=None),
    "asanyarray": Shortcut("as_array", a=..., dtype=None),
    "asarray": Shortcut("as_array", a=..., dtype=None),
    "clip": Shortcut("clip", a=..., a_min=..., a_max=...),
    "column_stack": Shortcut("stack_lines", tup=..., axis=1),
    "concatenate": Shortcut("concat", arrays=..., axis=0),
    "copy": Shortcut("new_from", a=..., dtype=None),
    "dot": Shortcut("dot", a=..., b=...),
    "empty": Shortcut(_native.empty, shape=..., dtype=float64),
    "empty_like": Shortcut("filled_like", prototype=..., value=None),
    "full": Shortcut("full", shape=..., fill_value=...),
    "hstack": Shortcut("hstack", tup=...),
    "nonzero": Shortcut("nonzero", a=...),
    "ones": Shortcut(_native.full, shape=..., value=1.0, dtype=float64),
    "ones_like": Shortcut("filled_like", a=..., value=1),
    "ravel": Shortcut("ravel", a=...),
    "reshape": Shortcut(_native.reshape, a=..., shape=...),
    "sort": Shortcut("sort", a=..., axis=-1, stable=None),
    "stack": Shortcut("stack", arrays=..., axis=0),
    "transpose": Shortcut("transpose", a=...),
    "ufunc.accumulate": Shortcut("accumulate", self=..., array=..., axis=0),
    "vdot": Shortcut("vector_dot", a=..., b=...),
    "vstack": Shortcut("stack_lines", tup=..., axis=0),
    "where": Shortcut(ops.where, condition=..., x=..., y=...),
    "zeros": Shortcut(_native.full, shape=..., value=0.0, dtype=float64),
    "zeros_like": Shortcut("filled_like", a=..., value=0),
}


class _Trait(IntFlag):
    """`Twin::Trait` of `_core/shortcuts/shortcuts.h`, which says what each means."""

    NONE, ROUNDS, WARNS, COUNTS, VIEWS, UPDATES, SCATTERS, MULTIPLIES = 0, 1, 2, 4, 8, 16, 32, 64


# Up to so many elements these run in NumPy, whose C is quicker than their Python.
_TWINS = {
    name: (traits, most)
    for traits, most, names in [
        (_Trait.NONE, 4096, "argpartition argsort compress delete lexsort partition take unique"),
        (_Trait.NONE, 1024, "isneginf isposinf ravel ravel_multi_index searchsorted unravel_index"),
        (_Trait.WARNS, 1024, "array asanyarray asarray ascontiguousarray asfortranarray choose"),
        (_Trait.WARNS, 1024, "append concatenate copy fix insert"),
        (_Trait.COUNTS, 4096, "repeat"),
        (_Trait.COUNTS | _Trait.ROUNDS, 4096, "bincount"),
        (_Trait.COUNTS | _Trait.WARNS, 64, "arange empty full indices ones zeros"),
        (_Trait.COUNTS | _Trait.WARNS, 64, "fft.fftfreq fft.rfftfreq"),
        (_Trait.NONE, 8192, "interp"),
        (_Trait.ROUNDS | _Trait.MULTIPLIES, 4096, "convolve correlate einsum"),
        (_Trait.ROUNDS | _Trait.WARNS, 1024, "ufunc.accumulate ufunc.reduce"),
        (_Trait.ROUNDS | _Trait.WARNS, 2**16, "ufunc.reduceat"),
        (_Trait.UPDATES | _Trait.WARNS, 1024, "copyto fill_diagonal place put putmask"),
        (_Trait.SCATTERS, 2**16, "ufunc.at"),
        (_Trait.VIEWS, 64, "flip moveaxis rollaxis rot90 split squeeze swapaxes"),
    ]
    for name in names.split()
}
# What NumPy's function of each name would call for such arguments.
_METHODS = "argpartition argsort repeat searchsorted squeeze swapaxes take"
_DIRECT: dict[str, Any] = {name: getattr(np.ndarray, name) for name in _METHODS.split()} | {
    "correlate": _multiarray_umath.correlate2,
    "einsum": _multiarray_umath.c_einsum,
    "interp": _multiarray_umath.interp,
}


def has_short_way(name: str) -> bool:
    return name in _SHORTCUTS or name in _TWINS


def attach(quick: Callable[..., Any], function: Callable[..., Any], name: str) -> None:
    """Give `quick`, which stands for `function`, the short ways of this NumPy name."""
    if name in _SHORTCUTS:
        _SHORTCUTS[name].attach(quick, function)
    if name in _TWINS:
        theirs = _DIRECT.get(name) or attrgetter(name)(np)
        _native.set_twin(quick, getattr(theirs, "_implementation", theirs), *_TWINS[name])
