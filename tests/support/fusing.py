"""Running code with and without `fuse`, whatever XTENSOR_FUSE says, and comparing the results."""

import textwrap
from contextlib import contextmanager
from pathlib import Path

from arrays import make
from processes import run

import xtensor as xt
from xtensor import _native

# As XTENSOR_FUSE=0, 1 and all.
OFF, ON, ALL = range(3)
# Enough elements for an op to be put off when the mode is ON.
LARGE = 40_000
# For these `pow` becomes an op of its own.
CONSTANT_EXPONENTS = [2, 3, 4, -1, -2, 0.5, -0.5, 1.5]

OPS = {name: getattr(_native.ops, name) for name in dir(_native.ops) if name[0] != "_"}
REDUCTIONS = {
    name: getattr(_native.reductions, name)
    for name in dir(_native.reductions)
    if not name.startswith(("_", "cumulative_"))
}

_PRELUDE = f"""
import os, sys, numpy as np, xtensor as xt
from xtensor._native import is_pending
sys.path.insert(0, {str(Path(__file__).parent)!r})
"""


@contextmanager
def fuse_mode(mode):
    """Sets the mode of the whole process. Work that is pending at the end stays so."""
    before = _native.set_fuse_mode(mode)
    try:
        yield
    finally:
        _native.set_fuse_mode(before)


def stored(values, layout="contiguous"):
    """As `make`, but in xtensor's own memory, and already written."""
    with fuse_mode(OFF):
        x = make(values, layout)
        root = _native.root(x)
        return xt.as_strided(root.copy(), x.shape, x.strides, offset=_native.offset_in_root(x))


def count_groups(function, *args):
    """How many groups a call runs under `fuse`, and its result."""
    _native.flush_all()
    before = xt.fuse.report().groups
    result = xt.fuse(function)(*args)
    return xt.fuse.report().groups - before, result


def run_fused(*parts, mode="1", **environment):
    """What a fresh interpreter prints under XTENSOR_FUSE. It has the usual names imported."""
    program = _PRELUDE + "".join(map(textwrap.dedent, parts))
    return run(program, XTENSOR_FUSE=mode, **environment)
