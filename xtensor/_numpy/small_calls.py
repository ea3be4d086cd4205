"""Which native functions have a shorter way for their usual or small calls than their Python."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import numpy as np
from numpy._core import _multiarray_umath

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
    **dict.fromkeys(("max", "amax"), Shortcut(reductions.max, **_AXIS)),
    **dict.fromkeys(("min", "amin"), Shortcut(reductions.min, **_AXIS)),
}
_SHORTCUTS = REDUCING | {
    "append": Shortcut("append", arr=..., values=...),
    "arange": Shortcut("arange", start_or_stop=..., stop=None, step=1),
    "array": Shortcut("new_from", object=...),
    "asanyarray": Shortcut("as_array", a=...),
    "asarray": Shortcut("as_array", a=...),
    "clip": Shortcut("clip", a=..., a_min=..., a_max=...),
    "column_stack": Shortcut("stack_lines", tup=..., axis=1),
    "concatenate": Shortcut("concat", arrays=..., axis=0),
    "copy": Shortcut("new_from", a=...),
    "dot": Shortcut("dot", a=..., b=...),
    "empty": Shortcut(_native.empty, shape=..., dtype=float64),
    "empty_like": Shortcut("filled_like", prototype=..., value=None),
    "nonzero": Shortcut("nonzero", a=...),
    "ones": Shortcut(_native.full, shape=..., value=1.0, dtype=float64),
    "ones_like": Shortcut("filled_like", a=..., value=1),
    "ravel": Shortcut("ravel", a=...),
    "reshape": Shortcut(_native.reshape, a=..., shape=...),
    "sort": Shortcut("sort", a=..., axis=-1, stable=None),
    "stack": Shortcut("stack", arrays=..., axis=0),
    "transpose": Shortcut("transpose", a=...),
    "vdot": Shortcut("vector_dot", a=..., b=...),
    "vstack": Shortcut("stack_lines", tup=..., axis=0),
    "where": Shortcut(ops.where, condition=..., x=..., y=...),
    "zeros": Shortcut(_native.full, shape=..., value=0.0, dtype=float64),
    "zeros_like": Shortcut("filled_like", a=..., value=0),
}

# On few elements these run in NumPy, whose C is quicker than their Python. `Twin::Kind` in
# `_core/shortcuts/shortcuts.h` says what the kinds mean.
_TWINS = {
    "moving": """argpartition argsort choose compress delete indices insert lexsort partition
        ravel_multi_index repeat searchsorted take unique unravel_index""",
    "computing": """bincount convolve correlate einsum fft.fftfreq fft.rfftfreq interp
        ufunc.reduceat""",
    "updating": "place put putmask ufunc.at",
    "viewing": "flip moveaxis split squeeze swapaxes",
}
_KINDS = {name: kind for kind, names in _TWINS.items() for name in names.split()}
_MAY_WARN = "fft.fftfreq fft.rfftfreq insert place put putmask ufunc.at ufunc.reduceat"
# What NumPy's function of each name would call for such arguments.
_METHODS = "argpartition argsort repeat searchsorted squeeze swapaxes take"
_DIRECT: dict[str, Any] = {name: getattr(np.ndarray, name) for name in _METHODS.split()} | {
    "correlate": _multiarray_umath.correlate2,
    "einsum": _multiarray_umath.c_einsum,
    "interp": _multiarray_umath.interp,
}


def has_short_way(name: str) -> bool:
    return name in _SHORTCUTS or name in _KINDS


def attach(quick: Callable[..., Any], function: Callable[..., Any], name: str) -> None:
    """Give `quick`, which stands for `function`, the short ways of this NumPy name."""
    if name in _SHORTCUTS:
        _SHORTCUTS[name].attach(quick, function)
    if name in _KINDS:
        theirs = _DIRECT.get(name) or attrgetter(name)(np)
        _native.set_twin(
            quick,
            getattr(theirs, "_implementation", theirs),
            _KINDS[name],
            name in _MAY_WARN.split(),
        )
